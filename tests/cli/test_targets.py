"""The commands on an OpenAPI service and on an MCP server."""

import json
import shlex
import sys

import pytest
import yaml

import agora
from tests.support import ROOT
from tests.support.fake_api import NUMBER, operation, parameter, record, specification
from tests.support.processes import cli, free_port, run_python

BINARY = {"application/octet-stream": {}}
MCP_SERVER = ROOT / "tests/mcp/official_server.py"
SHOP = specification(
    {
        "/stock/{sku}": {
            "get": operation(
                "stockLevel",
                parameter("sku", "path"),
                parameter("page[size]", schema=NUMBER),
                returns=record(["units"], units=NUMBER),
                summary="Count a product.",
            ),
            "put": operation(
                "stockPhoto",
                requestBody={"content": BINARY},
                responses={"200": {"content": BINARY}},
            ),
            "post": operation("broken", body={"$ref": "#/gone"}),
        }
    }
)


def test_inspect_lists_operations_and_says_why_one_is_left_out(fake_api):
    url = fake_api(SHOP).url
    done = cli("inspect", url)
    assert done.stdout.splitlines()[:2] == [
        "stockLevel(sku: string, page[size]?: integer) -> {units: integer}",
        "    Count a product.",
    ]
    assert "broken cannot be read: $ref #/gone points at nothing" in done.stderr
    listed = json.loads(cli("inspect", url, "--json", "--only", "stock*").stdout)
    assert [task["id"] for task in listed["tasks"]] == ["stockLevel", "stockPhoto"]
    assert cli("inspect", url, "--only", "stok").exit_code == 2


def test_call_takes_a_file_with_a_base_url_and_headers(fake_api, tmp_path):
    api = fake_api(None, (200, {"units": None}), (200, b"\xff\x00"), (404, {"message": "Gone"}))
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump(SHOP))
    (tmp_path / "photo").write_bytes(b"\xfb\xff")
    assert "pass --base-url" in cli("call", "shop.yaml", "stock_level", "sku=007").stderr

    command = ["call", "shop.yaml", "--base-url", api.url, "--header", "Tenant: red"]
    done = cli(*command, "stock_level", "sku=007", "page_size=5")
    assert json.loads(done.stdout) == {"units": None}
    assert (api.last.path, api.last.pairs) == ("/stock/007", [("page[size]", "5")])
    assert api.last.headers["Tenant"] == "red"

    assert cli(*command, "stockPhoto", "sku=1", "body=@photo").stdout_bytes == b"\xff\x00"
    assert api.last.body == b"\xfb\xff"
    assert "write it as @PATH" in cli(*command, "stockPhoto", "sku=1", "body=test").stderr
    failed = cli(*command, "stock_level", "sku=1")
    assert (failed.exit_code, "HTTP 404: Gone" in failed.stderr) == (1, True)


def test_an_mcp_server_is_listed_called_and_given_stubs(spawn, tmp_path):
    port = free_port()
    spawn(MCP_SERVER, port).expect("Uvicorn running")
    url = f"http://127.0.0.1:{port}/mcp"
    assert "add(a: integer, b: integer) -> integer" in cli("inspect", url).stdout
    command = shlex.join([sys.executable, str(MCP_SERVER)])
    assert run_python("-m", "agora", "call", "--mcp", command, "add", "a=1", "b=2").stdout == "3\n"

    (tmp_path / "tools.py").write_text(cli("stubs", url, "--only", "add").stdout)
    checked = run_python("-m", "mypy", "--strict", tmp_path / "tools.py", cwd=ROOT)
    assert checked.returncode == 0, checked.stdout
    program = f"import agora, tools; print(tools.add.at(agora.mcp.RemoteServer({url!r}))(2, 3))"
    assert run_python("-c", program).stdout == "5\n"


def test_an_openapi_service_is_served_as_mcp_tools(fake_api, sender, cleanup):
    api = fake_api(SHOP, (200, {"units": None}))
    command = [sys.executable, "-m", "agora", "mcp", api.url, "--token", "t"]
    server = cleanup.enter_context(agora.mcp.RemoteServer(command))
    assert sender.execute_task("stockLevel", {"input_schema": {}}, {"sku": "a"}, server) == {
        "units": None
    }
    assert api.last.headers["Authorization"] == "Bearer t"


@pytest.mark.parametrize("target", [["shop.json"], ["--mcp", "python server.py"]])
def test_no_clients_token_is_passed_on_to_another_kind_of_target(target):
    done = cli("mcp", "--http", *target)
    assert (done.exit_code, "must be an Agora receiver" in done.stderr) == (2, True)
