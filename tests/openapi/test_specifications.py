"""Reading specifications as people publish them, and refusing those that pass the limits."""

import copy
import json
from typing import Literal

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

import agora
from tests.support import fails
from tests.support.fake_api import NUMBER, TEXT, operation, parameter, record, specification

NOTES = """\
openapi: 3.0
info: {title: Notes, version: 2030-01-01}
x-common: &common {in: query, required: true}
x-text: &text {schema: {type: string, enum: [2030-01-01, no, 01]}}
paths:
  /notes:
    get:
      operationId: find
      parameters:
      - <<: [*common, *text]
        name: day
      responses:
        200:
          description: Café
          content: {application/json: {schema: {type: integer}}}
"""


def schemas_of(spec):
    with agora.openapi.RemoteServer(spec) as api:
        return {tool.__name__: tool.__wrapped__.schema["input_schema"] for tool in api.tools()}


def with_schemas(paths, version="3.0.3", **schemas):
    return specification(paths, version, components={"schemas": schemas})


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_is_read_as_it_is_saved(fake_api, connect, sender, tmp_path, encoding, newline):
    path = tmp_path / "notes.yaml"
    path.write_text(NOTES, encoding=encoding, newline=newline)
    api = fake_api(None, (200, 3))

    @sender.task
    def find(day: Literal["2030-01-01", "no", "01"]) -> int: ...

    assert find("01", target=connect(path, base_url=api.url)) == 3
    assert api.last.query == "day=01"


def test_a_dict_from_a_yaml_loader_is_read(fake_api, connect, call):
    api = fake_api(None, (200, 3))
    assert call(connect(yaml.safe_load(NOTES), base_url=api.url), "find", day="2030-01-01") == 3


@pytest.mark.parametrize("version", ["3.0.3", "3.1.0"])
def test_the_dialects_of_schemas_are_converted_both_ways(fake_api, sender, connect, version):
    pet = {
        "allOf": [
            record(id={**NUMBER, "readOnly": True}, password={**TEXT, "writeOnly": True}),
            record(
                ["id", "password", "size"],
                size={"type": "string", "enum": ["s", "l"], "nullable": True},
                age={**NUMBER, "minimum": 0, "exclusiveMinimum": True},
                mate={**ref("Pet"), "nullable": True},
                odd={"type": "text", "enum": [], "required": True, "minLength": "3"},
            ),
        ]
    }
    paths = {"/pets": {"post": operation("add", body=ref("Pet"), returns=ref("Pet"))}}
    api = fake_api(with_schemas(paths, version, Pet=pet), (200, {"id": 1, "size": None}))

    class Pet(BaseModel):
        id: int
        size: Literal["s", "l"] | None

    class Leak(BaseModel):
        password: str

    @sender.task
    def add(password: str, size: Literal["s"] | None) -> Pet: ...

    @sender.task(task_id="add")
    def leak(password: str, size: Literal["s"]) -> Leak: ...

    assert add("x", None, target=api.url) == Pet(id=1, size=None)
    assert api.last.json == {"password": "x", "size": None}
    with fails("no_matching_task", "result.password: the receiver does not return it"):
        leak("x", "s", target=api.url)

    (tool,) = connect(api.url).tools()
    tool(password="x", size="s", age=1, mate=None, odd=[])
    for wrong in ({"age": 0}, {"id": 1}, {"size": "m"}, {"mate": {"age": 0}}):
        with fails("invalid_input"):
            tool(**{"password": "x", "size": "s", **wrong})


def test_an_operation_with_no_id_of_its_own_is_named_by_its_method_and_path():
    paths = {
        "/users/{id}/api-keys": {"get": {}, "delete": operation("twice")},
        "/users": {"get": operation("twice"), "post": operation("get_users")},
    }
    assert list(schemas_of(specification(paths))) == [
        "get_users_by_id_api_keys",
        "delete_users_by_id_api_keys",
        "get_users_2",
        "get_users",
    ]


@pytest.mark.parametrize(
    ("broken", "why"),
    [
        (operation("bad", body=ref("Gone")), "Gone points at nothing"),
        (operation("bad", body=ref("Loop")), "leads back to itself|refers to itself"),
        (operation("bad", {"$ref": "#/paths/~1bad/post/parameters/0"}), "leads back to itself"),
        (operation("bad", parameter("a", "matrix")), "'a' is not in the path"),
        (operation("bad", body={"$ref": "other.json"}), "other.json was not read: HTTP 404"),
    ],
)
def test_an_operation_that_cannot_be_read_fails_alone(fake_api, call, broken, why):
    paths = {"/bad": {"post": broken}, "/good": {"get": operation("good", returns=ref("Gone"))}}
    api = fake_api(with_schemas(paths, Loop=ref("Loop")), (200, 1))
    api.files = {"/other.json": (404, b"")}
    with fails("no_matching_task", f"bad cannot be read: .*({why})"):
        call(api.url, "bad")
    assert call(api.url, "good") == 1


@pytest.mark.parametrize(
    ("more", "base_url", "path"),
    [
        ({"servers": [{"url": "/v1/"}]}, "", "/v1/a"),
        ({"servers": [{"url": "v1"}]}, "", "/specs/v1/a"),
        ({"servers": [{"url": "https://api.invalid/v1"}]}, "", "/v1/a"),
        ({"servers": [{"url": "https://api.invalid/v1"}]}, "/beta", "/beta/a"),
        ({"servers": [{"url": "//{h}/{v}", "variables": {"v": {"default": 2}}}]}, "", "/2/a"),
        ({"swagger": "2.0", "host": "api.invalid", "basePath": "/v1"}, "", "/v1/a"),
        ({}, "", "/a"),
    ],
)
def test_a_specification_gives_the_base_path(fake_api, connect, call, more, base_url, path):
    spec = specification({"/a": {"get": operation("do")}}, more.get("swagger", "3.1.0"), **more)
    api = fake_api(spec, spec_path="/specs/shop")
    call(connect(f"{api.url}/specs/shop", base_url=api.url + base_url), "do")
    assert api.last.path == path


def test_a_file_does_not_choose_where_calls_go(fake_api, connect, call):
    api = fake_api(None)
    spec = specification({"/a": {"get": operation("do")}}, servers=[{"url": api.url}])
    with fails("invalid_setting", f"pass base_url=.* It names {api.url}"):
        call(connect(spec), "do")
    assert api.requests == []


def test_files_beside_a_local_one_are_read_and_no_others(tmp_path, caplog):
    def takes(name, reference):
        return {"post": operation(name, body={"$ref": reference})}

    files = {
        "secret.json": record(key=TEXT),
        "api/paths/pets.yaml": takes("add", "../models/all.json#/Pet"),
        "api/models/all.json": {
            "Pet": record(tag={"$ref": "#/Tag"}),
            "Tag": {"$ref": "../api.yaml#/x"},
        },
        "api/api.yaml": specification(
            {
                "/pets": {"$ref": "paths/pets.yaml"},
                "/up": takes("up", "../secret.json"),
                "/link": takes("link", "link.json"),
            },
            x=NUMBER,
        ),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write = json.dumps if name.endswith("json") else yaml.safe_dump
        (tmp_path / name).write_text(write(content))
    (tmp_path / "api/link.json").symlink_to(tmp_path / "secret.json")

    with agora.openapi.RemoteServer("api/api.yaml") as api:
        (add,) = api.tools()
        with fails("invalid_input", "tag: the value is not of type 'integer'"):
            add(tag="x")
    assert caplog.text.count("only JSON and YAML files in the specification's folder") == 2


def laughs():
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    return "\n".join(["openapi: 3.0.0", "a0: &a0 [x]", *lines])


@pytest.mark.parametrize(
    ("make", "code", "why"),
    [
        (laughs, "too_large", "over 2,000,000 values"),
        (lambda: '{"a":' * 5000, "too_large", "200 levels"),
        (lambda: "a: " + "[" * 500, "too_large", "64 levels"),
        (lambda: " " * 2**25 + "{}", "too_large", "over 32 MiB"),
        (
            lambda: json.dumps(specification({f"/{n}": {"get": {}} for n in range(20_001)})),
            "too_large",
            "over 20,000 operations",
        ),
        (lambda: "", "invalid_document", 'no "openapi" or "swagger" key'),
        (lambda: "swagger: '1.2'", "invalid_document", "its version is 1.2"),
        (lambda: '{"openapi": "3.0.0",\n}', "invalid_document", "line 2"),
    ],
)
def test_a_specification_that_cannot_be_used_is_refused_with_the_cause(tmp_path, make, code, why):
    (tmp_path / "api.yaml").write_text(make())
    with fails(code, f"api.yaml cannot be used: .*{why}"):
        agora.openapi.RemoteServer("api.yaml")


def test_a_dict_that_expands_without_end_is_refused():
    endless = {"openapi": "3.0.0"}
    endless["paths"] = endless
    for spec in (endless, yaml.safe_load(laughs())):
        with fails("too_large"):
            agora.openapi.RemoteServer(spec)


@pytest.mark.parametrize(
    ("options", "code", "why"),
    [
        ({"spec": "missing.yaml"}, "invalid_target", "No such file"),
        ({"spec": "ftp://localhost/a.json"}, "invalid_target", "not an http"),
        ({"spec": 5}, "invalid_target", "a URL, a path or a dict"),
        ({"token": "a\nb"}, "invalid_setting", "one line"),
        ({"auth": "secret"}, "invalid_setting", "auth object"),
        ({"reads": "find"}, "invalid_setting", "list of ids"),
        ({"reads": ["fnd"]}, "invalid_setting", "'fnd', which is no operation"),
    ],
)
def test_a_bad_setting_is_named(options, code, why):
    with fails(code, why):
        agora.openapi.RemoteServer(**{"spec": yaml.safe_load(NOTES), **options}).tools()


def places(data, path=()):
    children = data.items() if isinstance(data, dict) else enumerate(data)
    for key, value in children:
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def rich_specification(version):
    upload = {"schema": record(file={"format": "binary"}, a=ref("A")), "encoding": {"a": {}}}
    put = operation(
        "put",
        parameter("id", "path", style="simple", explode=False),
        parameter("a", "formData" if version == "2.0" else "cookie", type="array", items=TEXT),
        returns=ref("A"),
        requestBody={"content": {"multipart/form-data": upload}},
        security=[{"key": ["x"]}],
        consumes=["multipart/form-data"],
    )
    schema = {"allOf": [record(["b"], b={"oneOf": [ref("A"), {"enum": [1], "nullable": True}]})]}
    schemes = {"key": {"type": "apiKey", "in": "header", "name": "k", "description": "A key"}}
    return specification(
        {"/a/{id}": {"put": put}},
        version,
        servers=[{"url": "/{v}", "variables": {"v": {"default": "1"}}}],
        components={"schemas": {"A": schema}, "securitySchemes": schemes},
    )


@pytest.mark.parametrize("version", ["2.0", "3.1.0"])
def test_any_damage_gives_a_coded_error_or_a_call(fake_api, sender, version):
    whole = rich_specification(version)
    api = fake_api(None)
    junk = [None, True, 5, "", "x\n", "#/", "//[", [], [None], [[]], {}, {"$ref": "#"}, {"a": 1}]

    @settings(max_examples=300)
    @given(st.sampled_from(list(places(whole))), st.sampled_from(junk))
    def check(place, value):
        spec = holder = copy.deepcopy(whole)
        for key in place[:-1]:
            holder = holder[key]
        holder[place[-1]] = value
        try:
            with agora.openapi.RemoteServer(spec, base_url=api.url, token="t") as target:
                for tool in target.tools():
                    tool(id="1")
        except agora.AgoraError as error:
            assert error.code != "internal"

    check()
    assert len(api.calls) > 100
