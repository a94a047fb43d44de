import itertools
import threading
import time

import psycopg
import pytest
import requests
from pydantic import BaseModel

import agora
from examples.cluster.postgres import Postgres
from tests.support import fails
from tests.support.runs import Gate, until

COUNTER = "name: counter\ndescription: Counts.\nmultiround: true\n---\nAnswers with a count."


class Count(BaseModel):
    n: int = 0


class Counter(agora.Task):
    state: Count

    @agora.on_message
    def add(self, amount: int) -> int:
        self.state.n += amount
        return self.state.n


def ask(ctx: agora.Context) -> str:
    return ctx.ask("Go?", ["yes"])


def ping() -> int:
    return 1


def count(body: str, ctx: agora.Context) -> str:
    ctx.conversation["n"] = ctx.conversation.get("n", 0) + 1
    return str(ctx.conversation["n"])


@pytest.fixture
def replica(cleanup):
    def make(store, **options):
        receiver = agora.Receiver(store=store, tools=[ask, ping], **options)
        receiver.protocol(COUNTER)(count)
        Counter.register(receiver, "counter")
        cleanup.callback(receiver.shutdown, timeout=0)
        return receiver

    return make


def test_no_request_needs_to_come_back_to_the_same_replica(
    replica, postgres, serve, sender, fake_peer
):
    urls = itertools.cycle([serve(replica(postgres)), serve(replica(postgres, accept_only=True))])

    def balance(request):
        """Each request goes to the other replica, and each stream is cut after one event."""
        kept = {
            k: v for k, v in request.headers.items() if k in ("Idempotency-Key", "Last-Event-ID")
        }
        url = next(urls) + request.path
        with requests.request(
            request.method, url, json=request.json, headers=kept, stream=True
        ) as reply:
            if reply.status_code != 200 or "stream" not in reply.headers["Content-Type"]:
                return reply.status_code, reply.content
            lines = reply.iter_lines(chunk_size=None)
            first = next((line for line in lines if line.startswith(b"data")), b"")
            return 200, first + b"\n\n", {"Content-Type": "text/event-stream"}

    url, events = fake_peer(balance).url, []
    start = sender.task(ask).at(url, idempotency_key="k").start
    run = start()
    for event in run.events():
        events.append(event.sequence)
        if event.kind == "approval_requested":
            run.controller().answer(event.data["id"], "yes")
    assert (events, run.result().output, start().id) == ([1, 2, 3, 4, 5], "yes", run.id)
    with sender.conversation(url, protocol=COUNTER) as talk:
        assert [talk("x") for _ in range(3)] == ["1", "2", "3"]
    to = agora.AgentId("counter", "a")
    assert [sender.send_message(1, to, target=url).output for _ in range(3)] == [1, 2, 3]


def test_a_bound_instance_gets_its_messages_in_its_own_process(replica, postgres, sender):
    front, other = replica(postgres, accept_only=True), replica(postgres)
    other.wait_for_idle()
    vip = Counter.bind(front, to := agora.AgentId("counter", "vip"))
    assert [sender.send_message(2, to, target=front).output for _ in range(3)] == [2, 4, 6]
    assert vip.state.n == 6


def test_two_applications_share_a_database_by_name_or_by_schema(replica, postgres, sender):
    apps = [replica(postgres), replica(postgres, name="other"), replica(postgres + "b")]
    to = agora.AgentId("counter", "a")
    results = [sender.send_message(5, to, target=app, idempotency_key="k") for app in apps]
    assert [result.output for result in results] == [5, 5, 5]
    for app in apps[1:]:
        with fails("not_found"):
            sender.attach(app, results[0].run_id)


@pytest.mark.parametrize("table", ["procrastinate_jobs", "events"])
def test_a_run_and_its_job_are_stored_together_or_not_at_all(
    replica, postgres, serve, sender, table
):
    receiver, (url, _, schema) = replica(postgres), postgres.partition("?schema=")
    assert requests.get(f"{serve(receiver)}/readyz").ok  # so the tables are there
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(f"SET search_path = {schema}; ALTER TABLE {table} ADD CHECK (false)")
        with fails("store_error"):
            sender.task(ping).at(receiver).start()
        counts = "SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM procrastinate_jobs)"
        assert db.execute(counts).fetchone() == (0, 0)


def test_with_the_database_down_plain_calls_go_on_and_all_recovers(
    postgres_server, replica, serve, sender
):
    with Postgres() as database:
        receiver, gate = replica(database.url), Gate()

        @receiver
        def slow(ctx: agora.Context) -> str:
            gate.wait()
            ctx.progress(1)
            return "survived"

        url = serve(receiver)
        running, waiting = (sender.task(task).at(url).start() for task in (slow, ask))
        request = until(waiting, "approval_requested")
        gate.reached()
        database.stop()
        gate.open()

        with agora.Sender(timeout=20) as newcomer:
            assert newcomer.task(ping)(target=url) == 1
            with fails("unavailable") as caught:
                newcomer.task(ping).at(url).start()
        assert caught.value.retryable
        assert [requests.get(f"{url}/{x}").status_code for x in ("healthz", "readyz")] == [200, 503]

        database.start()
        waiting.controller().answer(request["id"], "yes")
        assert [run.result(timeout=60).output for run in (running, waiting)] == ["survived", "yes"]
        while not requests.get(f"{url}/readyz").ok:
            time.sleep(0.05)
        assert sender.task(ping).at(url).start().result().output == 1
        receiver.shutdown()


def test_a_draining_replica_leaves_other_replicas_runs_alone(replica, postgres, sender):
    draining, front, gate = replica(postgres), replica(postgres, accept_only=True), Gate()

    class Slow(agora.Task):
        @agora.on_message
        def hold(self, _: int) -> None:
            gate.wait()

    Slow.register(draining, "slow")
    draining.subscribe("t", "slow")
    for _ in range(2):
        sender.publish_message(1, agora.TopicId("t", "k"), target=draining)
    gate.reached()
    (stopping := threading.Thread(target=draining.shutdown, args=(1.5,))).start()
    with fails("unavailable"):
        while sender.task(ping)(target=draining):
            pass
    run = sender.task(ping).at(front).start()
    stopping.join()
    gate.open()
    assert run.status == "queued"
