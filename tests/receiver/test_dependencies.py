import asyncio
import contextlib
import contextvars
import sqlite3
import threading
from typing import Annotated

import anyio
import fastapi
import pytest
import requests

import agora
from agora import Depends
from agora.testing import ScriptedModel
from tests.support import fails, post_task


def providers(log):
    """One provider of each kind. Those that can clean up write to the log when they do."""

    def plain():
        return "db"

    async def coroutine():
        return "db"

    def generator():
        try:
            yield "db"
            log.append("commit")
        except Exception as error:
            log.append(f"rollback {type(error).__name__}")
            raise

    async def async_generator():
        with contextlib.contextmanager(generator)() as db:
            yield db

    return {
        "plain": plain,
        "coroutine": coroutine,
        "generator": generator,
        "async_generator": async_generator,
        "manager": contextlib.contextmanager(generator),
        "async_manager": contextlib.asynccontextmanager(async_generator),
    }


YIELDING = ["generator", "async_generator", "manager", "async_manager"]


@pytest.mark.parametrize("kind", ["plain", "coroutine", *YIELDING])
def test_each_kind_of_provider_serves_sync_and_async_tasks(remote, kind):
    log = []
    provider = providers(log)[kind]

    def greet(name: str, db: Annotated[str, Depends(provider)]) -> str:
        return f"{name} {db}"

    async def greet_later(name: str, db: str = Depends(provider)) -> str:
        return f"{name} {db}"

    assert remote(greet)("ann") == "ann db"
    assert asyncio.run(remote(greet_later)("bo")) == "bo db"
    assert log == (["commit"] * 2 if kind in YIELDING else [])


@pytest.mark.parametrize("kind", YIELDING)
@pytest.mark.parametrize(
    ("outcome", "code", "seen"),
    [("crash", "task_failed", "KeyError"), ("refuse", "no", "TaskError")],
)
def test_a_provider_sees_the_tasks_own_exception(remote, kind, outcome, code, seen):
    log = []

    def work(db: Annotated[str, Depends(providers(log)[kind])]) -> int:
        raise KeyError("secret") if outcome == "crash" else agora.TaskError("No.", code="no")

    with fails(code):
        remote(work)()
    assert log == [f"rollback {seen}"]


def test_a_result_that_cannot_be_sent_is_not_committed(remote):
    log = []

    def work(db: Annotated[str, Depends(providers(log)["generator"])]) -> int:
        return "many"

    with fails("invalid_output"):
        remote(work)()
    assert [line.split()[0] for line in log] == ["rollback"]


def test_a_commit_that_fails_fails_the_call_and_rolls_back_the_outer_provider(remote):
    log = []
    outer = providers(log)["generator"]

    def inner(db: Annotated[str, Depends(outer)]):
        yield db
        raise OSError("disk full")

    def work(db: Annotated[str, Depends(inner)]) -> int:
        return 1

    with fails("task_failed") as caught:
        remote(work)()
    assert "disk full" not in str(caught.value)
    assert log == ["rollback OSError"]


def test_a_provider_cannot_swallow_a_failure(remote):
    def careless():
        with contextlib.suppress(Exception):
            yield 1

    def work(one: Annotated[int, Depends(careless)]) -> int | None:
        raise agora.TaskError("No.", code="no")

    with fails("no"):
        remote(work)()


def test_a_provider_is_made_once_for_each_call_and_cleaned_up_in_reverse(remote):
    log = []

    def session():
        log.append("open")
        yield object()
        log.append("close")

    class Users:
        def __init__(self, db: Annotated[object, Depends(session)], ctx: agora.Context):
            self.db = db
            self.ctx = ctx

    async def audit(db: Annotated[object, Depends(session)]):
        yield db
        log.append("flush")

    def work(
        users: Annotated[Users, Depends(Users)],
        trail: Annotated[object, Depends(audit)],
        ctx: agora.Context,
    ) -> bool:
        return users.db is trail and users.ctx is ctx

    stub = remote(work)
    assert stub() and stub()
    assert log == ["open", "flush", "close"] * 2


def test_a_dependency_is_in_no_schema_and_no_caller_can_set_it(receiver, url):
    @receiver
    def whoami(user: Annotated[str, Depends(lambda: "ann")]) -> str:
        return user

    @receiver(input_schema={"type": "object"})
    def loose(user: Annotated[str, Depends(lambda: "ann")], **others) -> str:
        return user

    assert "user" not in requests.get(f"{url}/wellknown").text
    for task in ("whoami", "loose"):
        assert post_task(url, task, {"user": "root"})["error"]["code"] == "invalid_input"
        assert post_task(url, task, {}) == {"result": "ann"}


def test_bad_arguments_open_nothing(receiver, url):
    opened = []

    @receiver
    def work(n: int, db: Annotated[None, Depends(lambda: opened.append(1))]) -> int:
        return n

    assert post_task(url, "work", {"n": "x"})["error"]["code"] == "invalid_input"
    assert opened == []


def test_an_override_replaces_a_provider_at_any_depth(receiver, remote):
    log = []

    def database():
        return "real"

    def users(db: Annotated[str, Depends(database)]):
        return db

    def work(db: Annotated[str, Depends(users)]) -> str:
        return db

    stub = remote(work)
    receiver.overrides[database] = providers(log)["async_generator"]
    assert (stub(), log) == ("db", ["commit"])
    receiver.overrides.clear()
    assert stub() == "real"


def test_a_sync_provider_and_task_share_a_thread_even_under_async_middleware(receiver, remote):
    @receiver.middleware
    async def passing(call, proceed):
        return await proceed()

    def connection():
        with contextlib.closing(sqlite3.connect(":memory:")) as db:
            yield db

    def work(db: Annotated[sqlite3.Connection, Depends(connection)]) -> int:
        return db.execute("SELECT 7").fetchone()[0]

    assert remote(work)() == 7


def test_an_async_provider_ends_in_the_asyncio_task_in_which_it_began(remote):
    tenant = contextvars.ContextVar("tenant", default="nobody")

    async def scoped():
        token = tenant.set("acme")
        async with anyio.create_task_group():
            yield
        tenant.reset(token)

    def work(_: Annotated[None, Depends(scoped)]) -> str:
        return tenant.get()

    def other() -> str:
        return tenant.get()

    assert (remote(work)(), remote(other)()) == ("acme", "nobody")


@pytest.mark.parametrize("kind", ["generator", "async_generator"])
def test_a_cancelled_run_is_rolled_back(remote, kind):
    log = []
    began = threading.Event()

    async def work(db: Annotated[str, Depends(providers(log)[kind])]) -> None:
        began.set()
        await asyncio.Event().wait()

    run = asyncio.run(remote(work).start())
    assert began.wait(10)
    run.controller().cancel()
    assert run.result(10).status == "cancelled"
    assert log == ["rollback TaskError"]


def test_an_agents_tool_gets_its_dependencies(receiver):
    log = []

    def balance(db: Annotated[str, Depends(providers(log)["generator"])]) -> str:
        """Read the balance."""
        return db

    model = ScriptedModel(agora.ToolCall("balance", {}), lambda ask: ask.messages[-1]["content"])
    agent = agora.Agent("teller", does="Reads balances.", model=model, tools=[balance])
    receiver.add(agent)
    assert "db" in agent.run("How much?").result(10).output
    assert log == ["commit"]


def test_a_provider_that_needs_an_argument_is_refused_when_the_task_is_defined(receiver):
    def account(account_id: int):
        return account_id

    def header(agent: str = fastapi.Header("")):
        return agent

    for provider, name in ((account, "account_id"), (header, "agent")):

        def work(account_id: int, found: Annotated[int, Depends(provider)]) -> int: ...

        with fails("invalid_schema", f"'{name}' of the provider"):
            receiver(work)
    with fails("invalid_schema", "do not call it"):
        Depends("db")


def test_a_marker_that_cannot_be_read_never_becomes_an_argument(receiver):
    def bare(role: Annotated[str, Depends] = "guest") -> None: ...

    def unresolved(role: "Annotated[str, Depends(missing)]" = "guest") -> None: ...  # noqa: F821

    def aliased(role: "Missing" = "guest"): ...  # noqa: F821

    def uses(role: Annotated[str, Depends(aliased)]) -> None: ...

    with fails("invalid_schema", "needs a provider"):
        receiver(bare)
    with fails("invalid_schema", "cannot be resolved"):
        receiver(input_schema={"type": "object"})(unresolved)
    with fails("invalid_schema", "cannot be resolved"):
        receiver(uses)


def test_a_provider_is_cleaned_up_after_its_task_group_has_failed(remote):
    log = []
    failed = threading.Event()

    async def fail():
        asyncio.get_running_loop().call_later(0.01, failed.set)
        raise OSError

    async def with_helper():
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(fail())
                yield
        finally:
            await asyncio.sleep(0)
            log.append("closed")

    def work(_: Annotated[None, Depends(with_helper)]) -> None:
        failed.wait(10)

    with fails("task_failed"):
        remote(work)()
    assert log == ["closed"]
