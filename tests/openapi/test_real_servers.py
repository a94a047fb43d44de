"""FastAPI, httpbin and Gitea, each with the specification that it really publishes."""

import importlib
import json
from datetime import date
from decimal import Decimal
from typing import Annotated, Any

import fastapi
import pytest
from fastapi.security import APIKeyHeader
from pydantic import BaseModel
from requests.auth import HTTPDigestAuth

import agora
from examples.gitea.server import Gitea
from tests.conftest import require
from tests.support import ROOT, environments, fails
from tests.support.processes import cli, run_python
from tests.support.wsgi import serve_asgi

HTTPBIN = """
from httpbin import app
from werkzeug.serving import make_server
server = make_server("127.0.0.1", 0, app, threaded=True)
print(f"http://127.0.0.1:{server.port}")
server.serve_forever()
"""


class Note(BaseModel):
    title: str | None = "Untitled"
    due: date | None = None


def test_fastapi(cleanup, connect, sender):
    key = fastapi.Depends(APIKeyHeader(name="X-Key"))
    app = fastapi.FastAPI(dependencies=[key])

    @app.patch("/notes/{id}", operation_id="editNote")
    def patch(id: int, note: Note, tags: Annotated[list[str], fastapi.Query()]) -> dict[str, Any]:
        return {"id": id, "tags": tags, **note.model_dump(exclude_unset=True)}

    @app.post("/files/{path:path}", operation_id="upload")
    def post(
        path: str, file: fastapi.UploadFile, note: Annotated[str, fastapi.Form()]
    ) -> list[str]:
        return [path, file.filename, file.file.read().hex(), note]

    @sender.task
    def edit_note(
        id: int, tags: list[str], title: str | None = None, due: date | None = None
    ) -> dict: ...

    @sender.task
    def upload(path: str, file: bytes, file_filename: str, note: str) -> list[str]: ...

    url = serve_asgi(app, cleanup)
    api = connect(url, token="k")
    edited = edit_note(7, ["a,b", "é"], due=date(2030, 1, 2), target=api)
    assert edited == {"id": 7, "tags": ["a,b", "é"], "due": "2030-01-02"}
    assert upload("a/b c", b"\xff", "é.bin", "hi", target=api) == ["a/b c", "é.bin", "ff", "hi"]
    with fails("unauthorized", "Not authenticated", agora.TaskError):
        edit_note(7, ["a"], target=url)


def test_fastapis_own_ids_decimals_and_optional_bodies(cleanup, sender):
    app = fastapi.FastAPI()

    @app.post("/pay/{user_id}")
    def pay(amount: Decimal, note: Note | None = None) -> str:
        return f"{amount} {note}"

    url = serve_asgi(app, cleanup)
    assert "amount: Decimal" in cli("stubs", url).stdout
    assert cli("call", url, "pay", "user_id=a", "amount=1.10").stdout == "1.10 None\n"


def test_the_demo_calls_an_ordinary_service():
    done = run_python(ROOT / "examples/library/demo.py")
    assert done.stdout.splitlines()[1:] == [
        "By Austen: Emma and Persuasion",
        "Emma is due back on 22 March",
        "A coded error, conflict: Emma is on loan.",
    ], done.stderr


@environments.patient
def test_httpbin(spawn, connect, sender, call):
    url = spawn("-c", HTTPBIN, program=environments.httpbin()).url()

    @sender.task
    def get_bytes_by_n(n: int) -> bytes: ...

    @sender.task
    def get_robots_txt() -> str: ...

    assert (
        call(url, "get_anything_by_anything", anything="a b?")["url"] == f"{url}/anything/a%20b%3F"
    )
    assert len(get_bytes_by_n(100, target=url)) == 100
    assert get_robots_txt(target=url).startswith("User-agent")
    assert call(url, "get_gzip")["gzipped"] is True
    assert call(url, "get_redirect_by_n", n=2)["url"] == f"{url}/get"
    assert call(connect(url, token="t"), "get_bearer") == {"authenticated": True, "token": "t"}
    with fails("task_failed", "HTTP 418", agora.TaskError):
        call(url, "post_status_by_codes", codes="418")

    account = {"user": "ann", "passwd": "pw"}
    basic = connect(url, token=("ann", "pw"))
    assert call(basic, "get_basic_auth_by_user_by_passwd", **account)["user"] == "ann"
    digest = connect(url, auth=HTTPDigestAuth("ann", "pw"))
    assert (
        call(digest, "get_digest_auth_by_qop_by_user_by_passwd", qop="auth", **account)["user"]
        == "ann"
    )


def test_gitea_through_generated_stubs(gitea, connect, tmp_path, monkeypatch):
    wanted = [
        "createCurrentUserRepo",
        "issueCreateIssue*",
        "issueGetIssue",
        "repo*File",
        "repoDelete",
    ]
    made = cli("stubs", gitea.url, *(word for name in wanted for word in ("--only", name)))
    (tmp_path / "gitea_stubs.py").write_text(made.stdout)
    checked = run_python("-m", "mypy", "--strict", tmp_path / "gitea_stubs.py", cwd=ROOT)
    assert checked.returncode == 0, checked.stdout
    monkeypatch.syspath_prepend(tmp_path)
    stubs = importlib.import_module("gitea_stubs")
    api = connect(f"{gitea.url}/swagger.v1.json", token=gitea.token)

    repo = stubs.createCurrentUserRepo.at(api)(name="stubs", auto_init=True, private=True)
    place = (gitea.user, repo.name)
    issue = stubs.issueCreateIssue.at(api)(*place, title="Crème brûlée", body="Too sweet.")
    stubs.issueCreateIssueAttachment.at(api)(*place, issue.number, b"\xff\x00", name="a.png")
    stubs.repoCreateFile.at(api)(*place, "docs/a b.json", content="eyJhIjogMX0=")

    read_back = stubs.issueGetIssue.at(gitea.url, token=gitea.token)(*place, issue.number)
    assert (read_back.title, read_back.assignee) == ("Crème brûlée", None)
    assert [(asset.name, asset.size) for asset in read_back.assets] == [("a.png", 2)]
    assert stubs.repoGetRawFile.at(api)(*place, "docs/a b.json") == b'{"a": 1}'
    with fails("not_found", kind=agora.TaskError):
        stubs.issueGetIssue.at(gitea.url)(*place, issue.number)
    assert stubs.repoDelete.at(api)(*place) is None


@pytest.mark.parametrize("path", ["", "/api/v1", "/api/swagger"])
def test_gitea_is_found_by_any_of_its_urls(gitea, path):
    done = cli("call", gitea.url + path, "userGetCurrent", "--token", gitea.token)
    assert json.loads(done.stdout)["login"] == gitea.user


def test_reviewed_bindings_run_against_gitea_with_no_model():
    require(Gitea.program(), "gitea, which `make gitea` installs")
    done = run_python("-m", "examples.gitea.demo", cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.splitlines()[2:] == [
        "63 issues are open.",
        "With a label: [Issue(number=7, title='Task 7', labels=['urgent'])]",
        "The routine for add_label stopped: ValueError: no label named urgnet.",
    ]
