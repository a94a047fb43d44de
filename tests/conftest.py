import contextlib
import gc
import os
import secrets
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, settings

import agora
from examples.cluster.postgres import Postgres
from examples.gitea.server import Gitea
from tests.support import ROOT
from tests.support.databases import PgBouncer, SmallDisk
from tests.support.fake_api import FakeApi
from tests.support.fake_peer import FakePeer
from tests.support.processes import Process

FIRST_RELEASE = "a5aa5e820d6ad985fd97cd328130c2b9c520b11e"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


#: A test that uses one of these is slow, and so is one that asks for a store on PostgreSQL.
SLOW_FIXTURES = {"browser", "gitea", "postgres_server", "sources", "spawn"}
SLOW_STORES = ("postgres", "pgbouncer")
#: So are the tests at these paths, which run other libraries as peers, or start many processes.
SLOW_PATHS = (
    "tests/a2a/test_calling",
    "tests/a2a/test_serving",
    "tests/cli/test_stubs",
    "tests/compat/test_frameworks",
    "tests/conformance/test_command",
    "tests/conformance/test_node",
    "tests/conformance/test_receivers",
    "tests/conformance/test_senders",
    "tests/interop/",
    "tests/mcp/",
    "tests/openapi/test_real_servers",
    "tests/receiver/test_crowding",
    "tests/receiver/test_exiting",
    "tests/release/test_installing",
    "tests/release/test_peers",
    "tests/runs/test_crashes",
    "tests/runs/test_shortages",
    "tests/test_docs",
    "tests/test_tutorial",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if (
            SLOW_FIXTURES & set(item.fixturenames)
            or parameters.get("store") in SLOW_STORES
            or item.nodeid.startswith(SLOW_PATHS)
        ):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the developer's proxies, keys, tokens or stores."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("AGORA_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(cleanup):
    def start(receiver, **options):
        return cleanup.enter_context(agora.ReceiverServer(receiver, **options).start(port=0)).url

    return start


@pytest.fixture
def receiver():
    return agora.Receiver()


@pytest.fixture
def url(receiver, serve):
    return serve(receiver)


@pytest.fixture
def sender():
    with agora.Sender(timeout=30) as sender:
        yield sender


@pytest.fixture
def remote(receiver, sender, url):
    """Serve a function, and return a stub that calls it over HTTP."""

    def both_ends(function, **options):
        return sender.task(**options)(receiver.task(**options)(function)).at(url)

    return both_ends


@pytest.fixture
def fake_peer(cleanup):
    return lambda *args, **kwargs: cleanup.enter_context(FakePeer(*args, **kwargs))


@pytest.fixture
def fake_api(cleanup):
    return lambda *args, **kwargs: cleanup.enter_context(FakeApi(*args, **kwargs))


@pytest.fixture
def spawn(cleanup):
    return lambda *args, **kwargs: cleanup.enter_context(Process(*args, **kwargs))


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """The folder that holds each version's package. The old one comes from the history."""
    old = tmp_path_factory.mktemp("release")
    archive = old / "agora.tar"
    command = ["git", "archive", "--output", archive, FIRST_RELEASE, "agora"]
    if not shutil.which("git") or subprocess.run(command, cwd=ROOT).returncode:
        pytest.skip("this is not a git checkout with its history")
    subprocess.run(["tar", "-xf", archive], cwd=old, check=True)
    return {"old": old, "new": ROOT}


def require(is_there, what):
    """Skip a test that needs what this machine lacks, but never in CI."""
    if is_there:
        return
    if os.environ.get("REQUIRE_POSTGRES"):
        pytest.fail(f"This test needs {what}.")
    pytest.skip(f"it needs {what}")


@pytest.fixture(scope="session")
def gitea():
    require(Gitea.program(), "gitea, which `make gitea` installs")
    with Gitea() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    require(Postgres.programs(), "PostgreSQL's initdb")
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """The URL of a new, empty store."""
    return f"{postgres_server.url}?schema=s{secrets.token_hex(8)}"


@pytest.fixture
def through(cleanup):
    """Gives the URL of a store as reached by a route: `direct`, or one of PgBouncer's modes."""

    def reach(route, url):
        if route == "direct":
            return url
        require(PgBouncer.program(), "pgbouncer")
        return cleanup.enter_context(PgBouncer(url, route)).url

    return reach


@pytest.fixture
def small_disk(postgres_server, cleanup):
    require(SmallDisk.can_be_made(), "`unshare`, and the right to make a user namespace")
    return cleanup.enter_context(SmallDisk())


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """Both engines keep one contract, so what uses this runs under each.

    A test may also ask for `memory`, or for `pgbouncer`: PostgreSQL behind a pooler in transaction
    mode, which is the harder of the two modes that work.
    """
    if request.param == "memory":
        yield ":memory:"
    elif request.param == "sqlite":
        yield str(tmp_path / "runs.db")
    else:
        route = "direct" if request.param == "postgres" else "transaction"
        yield request.getfixturevalue("through")(route, request.getfixturevalue("postgres"))
        gc.collect()  # its receivers' connections
