"""A durable run that is resumed by other code than began it."""

import asyncio
import json
import logging
import random
import threading
import urllib.error
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
import requests

import agora
from tests.support import fails
from tests.support.processes import Served, cli
from tests.support.runs import kinds, outcome, until


@pytest.fixture
def store(tmp_path):
    """The engines differ only in how they hand a run on, which one test here covers on both."""
    return str(tmp_path / "runs.db")


def job() -> Any: ...


class Service:
    """One durable task, `job`, whose code is replaced by each deploy."""

    def __init__(self, store, sender, cleanup):
        self.store, self.sender, self.cleanup = store, sender, cleanup
        self.receiver = self.run = None
        self.effects = []

    def deploy(self, handler, *others, **options):
        """Stop the old code and start the new. Returns the run, which the first deploy starts."""
        if self.receiver:
            self.receiver.shutdown(timeout=0)
        self.receiver = agora.Receiver(store=self.store, **options)
        self.cleanup.callback(self.receiver.shutdown, timeout=0)
        self.receiver.task(handler, task_id="job", durable=True)
        for other in others:
            self.receiver.task(other, durable=True)
        self.url = self.cleanup.enter_context(agora.ReceiverServer(self.receiver).start(port=0)).url
        token = next(iter(options.get("auth", [None])))
        if self.run is None:
            self.run = self.sender.task(job).at(self.url, token=token).start()
        self.run = self.sender.attach(self.url, self.run.id, token=token)
        return self.run

    def effect(self, ctx, name, what=None):
        def work():
            self.effects.append(what or name)
            return what or name

        return ctx.step(name, work)

    def doing(self, *names):
        """A handler that takes those steps, and asks a question in place of a name with a `?`."""

        def job(ctx: agora.Context) -> list[str]:
            return [ctx.ask(n, ["yes"]) if "?" in n else self.effect(ctx, n) for n in names]

        return job

    def view(self):
        return requests.get(f"{self.url}/runs/{self.run.id}").json()["body"]


@pytest.fixture
def service(store, sender, cleanup):
    return Service(store, sender, cleanup)


def finish(run):
    run.controller().answer(until(run, "approval_requested")["id"], "yes")
    return outcome(run.result(timeout=60))


@pytest.fixture
def diverged(service):
    """A run that paid ann and bob, under code whose steps now have other names."""
    until(service.deploy(service.doing("pay ann", "pay bob", "Done?")), "approval_requested")
    run = service.deploy(service.doing("pay ann", "transfer bob", "Done?"))
    until(run, "diverged")
    return run


def test_a_renamed_step_holds_the_run_and_says_so(service, diverged, caplog):
    divergence = until(diverged, "diverged")
    assert divergence["step"] == "transfer bob"
    assert "'transfer bob'" in divergence["message"] and "'pay bob'" in divergence["message"]
    assert (service.view()["status"], service.view()["divergence"]) == ("waiting", divergence)
    (warning,) = [r.getMessage() for r in caplog.get_records("setup") if r.levelname == "WARNING"]
    assert diverged.id in warning and "'transfer bob'" in warning
    for place in (service.url, service.store):
        assert "diverged: The handler came to the step 'transfer bob'" in (
            cli("runs", "list", place).stdout
        )
    assert service.receiver.wait_for_idle(60)
    assert service.effects == ["pay ann", "pay bob"]


def test_it_goes_on_when_the_old_code_returns(service, diverged):
    run = service.deploy(service.doing("pay ann", "pay bob", "Done?"))
    assert finish(run) == ("completed", ["pay ann", "pay bob", "yes"])
    assert service.effects == ["pay ann", "pay bob"]
    assert "divergence" not in service.view()


def test_an_answer_does_not_release_it(service, diverged):
    diverged.controller().answer(until(diverged, "approval_requested")["id"], "yes")
    assert service.receiver.wait_for_idle(60)
    assert (diverged.status, service.effects) == ("waiting", ["pay ann", "pay bob"])


@pytest.mark.parametrize("place", ["url", "store"])
def test_an_operator_can_cancel_it(service, diverged, place):
    assert cli("runs", "cancel", getattr(service, place), diverged.id).exit_code == 0
    assert outcome(diverged.result(timeout=60)) == ("cancelled", "cancelled")
    assert service.effects == ["pay ann", "pay bob"]


def test_an_accepted_change_stays_accepted(service, diverged):
    assert cli("runs", "accept", service.url, diverged.id).exit_code == 0
    assert until(diverged, "divergence_resolved")["accepted"] is True
    assert service.receiver.wait_for_idle(60)
    again = cli("runs", "accept", service.url, diverged.id)
    assert again.exit_code != 0 and "does not wait for a change" in again.stderr
    run = service.deploy(service.doing("pay ann", "transfer bob", "Done?"))
    assert finish(run) == ("completed", ["pay ann", "transfer bob", "yes"])
    assert service.effects == ["pay ann", "pay bob", "transfer bob"]
    assert kinds(run).count("diverged") == 1


def test_only_the_divergence_that_is_shown_can_be_accepted(service, diverged):
    control = {"id": "c", "kind": "accept", "request": "another"}
    reply = requests.post(f"{service.url}/runs/{diverged.id}/controls", json=control)
    assert (reply.status_code, service.view()["status"]) == (409, "waiting")


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_with_auth_only_whoever_holds_the_store_can_accept(service, engine, request):
    if engine == "postgres":
        service.store = request.getfixturevalue("postgres")
    auth = {"bobs-token": "bob"}
    until(service.deploy(service.doing("pay", "Done?"), auth=auth), "approval_requested")
    run = service.deploy(service.doing("transfer", "Done?"), auth=auth)
    until(run, "diverged")
    refused = cli("runs", "accept", service.url, run.id, "--token", "bobs-token")
    assert refused.exit_code != 0 and f"agora runs accept STORE {run.id}" in refused.stderr
    assert service.effects == ["pay"]
    assert cli("runs", "accept", service.store, run.id).exit_code == 0
    assert finish(run) == ("completed", ["transfer", "yes"])


def test_a_store_that_is_not_there_is_not_made():
    done = cli("runs", "list", "missing.db")
    assert done.exit_code != 0 and "no store" in done.stderr
    assert not Path("missing.db").exists()


def test_a_loop_with_one_more_item_pays_nobody_twice(service, caplog):
    def paying(*people):
        def job(ctx: agora.Context) -> str:
            for person in people:
                service.effect(ctx, "pay in a loop", person)
            return ctx.ask("Done?", ["yes"])

        return job

    until(service.deploy(paying("ann", "bob")), "approval_requested")
    divergence = until(service.deploy(paying("zed", "ann", "bob")), "diverged")
    assert "'pay in a loop' (use 3)" in divergence["message"]
    assert service.effects == ["ann", "bob"]
    assert caplog.text.count("uses the step name 'pay in a loop' more than once") == 1


def test_a_handler_that_ends_short_of_its_record_is_held(service):
    until(service.deploy(service.doing("reserve", "pay", "Done?")), "approval_requested")
    assert (
        "The handler returned"
        in until(service.deploy(service.doing("reserve")), "diverged")["message"]
    )


def test_a_bad_deploy_does_not_fail_the_runs_that_it_resumes(service):
    def broken(ctx: agora.Context) -> list[str]:
        raise NameError("a slip")

    until(service.deploy(service.doing("pay", "Done?")), "approval_requested")
    assert "raised an error" in until(service.deploy(broken), "diverged")["message"]
    assert finish(service.deploy(service.doing("pay", "Done?"))) == ("completed", ["pay", "yes"])


def test_steps_may_change_places_and_new_ones_may_follow(service):
    until(service.deploy(service.doing("a", "b", "Done?")), "approval_requested")
    run = service.deploy(service.doing("b", "a", "Done?", "c"))
    assert finish(run) == ("completed", ["b", "a", "yes", "c"])
    assert service.effects == ["a", "b", "c"]


def test_concurrent_steps_resume_in_any_order(service):
    stuck = threading.Event()

    async def job(ctx: agora.Context) -> list[str]:
        async def quick():
            await service.effect(ctx, "a")
            while not stuck.is_set():
                await asyncio.sleep(0.01)
            return await service.effect(ctx, "new")

        async def slow():
            await asyncio.sleep(0.1)
            await service.effect(ctx, "b")
            return await ctx.ask("Done?", ["yes"])

        return list(await asyncio.gather(quick(), slow()))

    until(service.deploy(job), "approval_requested")
    service.receiver.shutdown(timeout=0)
    stuck.set()
    assert finish(service.deploy(job)) == ("completed", ["new", "yes"])
    assert sorted(service.effects) == ["a", "b", "new"]


def test_what_was_reached_after_an_accepted_change_is_checked_again(service):
    until(service.deploy(service.doing("pay", "Done?")), "approval_requested")
    run = service.deploy(service.doing("log", "pay", "Done?"))
    until(run, "diverged")
    assert cli("runs", "accept", service.url, run.id).exit_code == 0
    assert service.receiver.wait_for_idle(60)
    run = service.deploy(service.doing("log", "transfer", "Done?"))
    assert any(event.data.get("step") == "transfer" for event in run.events())
    assert service.effects == ["pay", "log"]


def publishing(service, *, is_first):
    """An async handler whose two branches take a step and publish, with no `await` for that."""

    async def job(ctx: agora.Context) -> str:
        async def publish():
            if is_first:
                ctx.publish_message("news", agora.TopicId("news", "all"))
                service.effects.append("published")

        async def pay():
            await asyncio.sleep(0.05)
            await service.effect(ctx, "pay")
            return await ctx.ask("Done?", ["yes"])

        return (await asyncio.gather(publish(), pay()))[1]

    return job


def test_a_publication_waits_for_the_other_branches_without_blocking_them(service):
    until(service.deploy(publishing(service, is_first=False)), "approval_requested")
    run = service.deploy(publishing(service, is_first=True))
    assert finish(run) == ("completed", "yes")
    assert service.effects == ["pay", "published"]


def test_a_held_publication_leaves_other_async_tasks_running(service):
    async def job(ctx: agora.Context) -> str:
        ctx.publish_message("news", agora.TopicId("news", "all"))
        return await service.effect(ctx, "after")

    async def ping() -> int:
        return 1

    until(service.deploy(service.doing("pay", "Done?")), "approval_requested")
    run = service.deploy(job, ping)
    assert "publication" in until(run, "diverged")["message"]
    assert asyncio.run(service.sender.task(ping).at(service.url)()) == 1
    assert cli("runs", "accept", service.url, run.id).exit_code == 0
    assert outcome(run.result(timeout=60)) == ("completed", "after")


@pytest.mark.parametrize("is_repeatable", [False, True])
def test_a_step_inside_a_repeatable_one_is_checked_unless_it_is_repeatable(service, is_repeatable):
    def nesting(name):
        def job(ctx: agora.Context) -> str:
            def outer():
                ctx.step(name, lambda: service.effects.append(name), repeatable=is_repeatable)
                return ctx.ask("Done?", ["yes"])

            return ctx.step("outer", outer, repeatable=True)

        return job

    until(service.deploy(nesting("pay")), "approval_requested")
    run = service.deploy(nesting("transfer"))
    if is_repeatable:
        assert finish(run) == ("completed", "yes")
    else:
        assert until(run, "diverged")["step"] == "transfer"
        assert service.effects == ["pay"]


def test_the_steps_that_a_pool_took_inside_a_finished_step_are_not_missed(service):
    def job(ctx: agora.Context) -> str:
        def batch():
            with ThreadPoolExecutor() as pool:
                return list(pool.map(lambda name: service.effect(ctx, name), ["ann", "bob"]))

        ctx.step("batch", batch)
        ctx.ask("Done?", ["yes"])
        return service.effect(ctx, "report")

    until(service.deploy(job), "approval_requested")
    assert finish(service.deploy(job)) == ("completed", "report")
    assert sorted(service.effects) == ["ann", "bob", "report"]


def test_a_question_that_is_repeated_gets_a_warning(service, caplog):
    run = service.deploy(service.doing("Pay this one?", "Pay this one?"))
    for event in run.events():
        if event.kind == "approval_requested":
            run.controller().answer(event.data["id"], "yes")
    assert caplog.text.count("uses the question 'Pay this one?' more than once") == 1


def test_a_reworded_question_replaces_the_old_one(service):
    old = until(service.deploy(service.doing("pay", "Done?")), "approval_requested")
    run = service.deploy(service.doing("pay", "Finished?"))
    new = next(e.data for e in run.events() if e.data.get("prompt") == "Finished?")
    assert service.view()["requests"] == [new]
    with fails("conflict"):
        run.controller().answer(old["id"], "yes")
    run.controller().answer(new["id"], "yes")
    assert outcome(run.result(timeout=60)) == ("completed", ["pay", "yes"])


def with_receipt(service):
    def job(ctx: agora.Context) -> list[str]:
        done = [service.effect(ctx, "pay")]
        if ctx.patched("send-receipt"):
            done.append(service.effect(ctx, "receipt"))
        return [*done, ctx.ask("Done?", ["yes"]), str(ctx.patched("send-receipt"))]

    return job


def test_a_run_that_had_passed_a_patch_keeps_the_old_way(service):
    until(service.deploy(service.doing("pay", "Done?")), "approval_requested")
    assert finish(service.deploy(with_receipt(service))) == ("completed", ["pay", "yes", "False"])


def test_a_new_run_takes_a_patch_and_keeps_it_across_a_restart(service):
    until(service.deploy(with_receipt(service)), "approval_requested")
    run = service.deploy(with_receipt(service))
    assert finish(run) == ("completed", ["pay", "receipt", "yes", "True"])
    assert service.effects == ["pay", "receipt"]


def test_an_old_run_takes_a_patch_that_is_still_ahead_of_it(service):
    def job(ctx: agora.Context) -> list[str]:
        return [ctx.ask("Done?", ["yes"]), str(ctx.patched("later"))]

    until(service.deploy(service.doing("Done?")), "approval_requested")
    assert finish(service.deploy(job)) == ("completed", ["yes", "True"])


def test_outside_a_run_every_patch_is_taken():
    assert agora.Context().patched("anything") is True
    with fails("invalid_output"):
        agora.Context().patched("")


def paying_by_children(service, *people):
    def pay(person: str) -> str:
        service.effects.append(person)
        return f"paid {person}"

    def job(ctx: agora.Context) -> dict[str, str]:
        child = service.sender.task(pay).at(service.receiver)
        paid = {person: child.start(person).result().output for person in people}
        ctx.ask("Done?", ["yes"])
        return paid

    return job, pay


def test_a_child_is_found_again_by_its_input(service):
    until(service.deploy(*paying_by_children(service, "ann", "bob")), "approval_requested")
    run = service.deploy(*paying_by_children(service, "bob", "ann"))
    assert finish(run) == ("completed", {"ann": "paid ann", "bob": "paid bob"})
    assert service.effects == ["ann", "bob"]


def test_a_child_with_other_input_is_a_divergence(service):
    until(service.deploy(*paying_by_children(service, "ann")), "approval_requested")
    run = service.deploy(*paying_by_children(service, "zed"))
    assert "child run 'pay'" in until(run, "diverged")["message"]
    assert service.effects == ["ann"]


def test_cancelling_a_queued_parent_in_the_store_reaches_its_children(service):
    def child(ctx: agora.Context) -> str:
        return ctx.ask("Go?", ["yes"])

    def job(ctx: agora.Context) -> None:
        service.sender.task(child).at(service.receiver).start().result()

    def statuses():
        listed = json.loads(cli("runs", "list", service.store, "--json").stdout)
        return [run["status"] for run in listed["runs"]]

    run = service.deploy(job, child)
    until(run, "approval_requested")
    service.receiver.shutdown(timeout=0)
    assert statuses() == ["queued", "queued"]
    assert cli("runs", "cancel", service.store, run.id).exit_code == 0
    assert statuses() == ["cancelled", "cancelled"]


def test_a_child_that_could_not_start_fails_the_same_way_again(service):
    def pay() -> str:
        return "paid"

    def job(ctx: agora.Context) -> list[str]:
        try:
            way = service.sender.task(pay).at(service.receiver).start().result().output
        except agora.AgoraError as error:
            way = service.effect(ctx, f"pay by hand after {error.code}")
        return [way, ctx.ask("Done?", ["yes"])]

    until(service.deploy(job), "approval_requested")
    assert finish(service.deploy(job, pay)) == (
        "completed",
        ["pay by hand after no_matching_task", "yes"],
    )


def test_a_childs_question_that_was_answered_meanwhile_leaves_the_parent(service, serve, cleanup):
    elsewhere = agora.Receiver(name="elsewhere", store=":memory:")
    cleanup.callback(elsewhere.shutdown, timeout=0)
    url = serve(elsewhere)

    @elsewhere
    def check(ctx: agora.Context) -> str:
        return ctx.ask("Child?", ["yes"])

    def job(ctx: agora.Context) -> str:
        service.sender.task(check).at(url).start().result()
        return ctx.ask("Parent?", ["yes"])

    child = service.sender.attach(url, until(service.deploy(job), "approval_requested")["run"])
    service.receiver.shutdown(timeout=0)
    assert finish(child) == ("completed", "yes")
    asked = next(e.data for e in service.deploy(job).events() if e.data.get("prompt") == "Parent?")
    assert service.view()["requests"] == [asked]


class Declined(Exception):
    def __init__(self, bank, *, reason):
        super().__init__(f"{bank} said: {reason}")
        self.reason = reason


FAILURES = [
    (ConnectionResetError(104, "reset"), ConnectionError, "errno"),
    (KeyError("card"), LookupError, "args"),
    (Declined("The bank", reason="stolen"), Declined, "reason"),
    (json.JSONDecodeError("odd", "{", 1), ValueError, "pos"),
    (ExceptionGroup("both", [KeyError("a"), OSError("b")]), ExceptionGroup, "message"),
    (urllib.error.HTTPError("http://127.0.0.1", 404, "Gone", {}, None), OSError, "status"),
    (agora.TaskError("No.", code="declined", retryable=True), agora.TaskError, "retryable"),
]


@pytest.mark.parametrize(("failure", "kind", "attribute"), FAILURES)
def test_a_steps_exception_is_caught_by_the_same_clause_on_a_replay(
    service, failure, kind, attribute
):
    caught = []

    def charge():
        service.effects.append("charge")
        raise failure

    def job(ctx: agora.Context) -> str:
        try:
            ctx.step("card", charge)
        except kind as error:
            caught.append(error)
        return ctx.ask("Done?", ["yes"])

    until(service.deploy(job), "approval_requested")
    assert finish(service.deploy(job)) == ("completed", "yes")
    _, replayed = caught
    assert isinstance(replayed, agora.TaskError) and isinstance(replayed, type(failure))
    assert str(replayed) == str(failure)
    assert getattr(replayed, attribute) == getattr(failure, attribute)
    assert service.effects == ["charge"]


def test_a_replayed_exception_keeps_its_text_from_the_caller(service, caplog):
    def charge():
        raise OSError("the password is hunter2")

    def job(ctx: agora.Context) -> None:
        try:
            ctx.step("card", charge)
        finally:
            ctx.ask("Done?", ["yes"])

    until(service.deploy(job), "approval_requested")
    run = service.deploy(job)
    with caplog.at_level(logging.ERROR):
        assert finish(run) == ("failed", "task_failed")
    assert "hunter2" not in json.dumps(service.view())
    assert "hunter2" in caplog.text


def test_no_module_is_imported_because_the_store_names_it(service, monkeypatch, tmp_path):
    (tmp_path / "planted.py").write_text("open('imported', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    caught = []

    def charge():
        raise type("Planted", (TimeoutError,), {"__module__": "planted"})("late")

    def job(ctx: agora.Context) -> str:
        try:
            ctx.step("card", charge)
        except TimeoutError as error:
            caught.append(str(error))
        return ctx.ask("Done?", ["yes"])

    until(service.deploy(job), "approval_requested")
    assert finish(service.deploy(job)) == ("completed", "yes")
    assert caught == ["late", "late"] and not Path("imported").exists()


def edited(plan, chance):
    """Insert, remove, rename or move some of a plan's steps. Each is a name and an effect."""
    plan = [list(step) for step in plan]
    for number in range(chance.randint(1, 3)):
        edit = chance.choice(["insert", "remove", "rename", "move"])
        place = chance.randrange(len(plan))
        if edit == "insert":
            plan.insert(chance.randint(0, len(plan)), [f"added {number}", f"added-{number}"])
        elif edit == "remove":
            del plan[place]
        elif edit == "rename":
            plan[place][0] += " renamed"
        else:
            plan.insert(chance.randrange(len(plan)), plan.pop(place))
    return plan


def test_random_edits_across_a_kill_repeat_no_effect_and_misplace_no_result(spawn, store, sender):
    @sender.task
    def planned(name: str) -> dict[str, str]: ...

    def deploy(plans):
        Path("plans.json").write_text(json.dumps(plans))

    def effects():
        return Counter(Path("effects.log").read_text().split())

    def settled(run):
        return next(e.kind for e in run.events() if e.kind in ("diverged", "completed", "failed"))

    chance = random.Random(13)
    old = {
        f"r{run}": [[f"step {n}", f"effect-{n}"] for n in range(chance.randint(4, 8))]
        for run in range(60)
    }
    new = {name: edited(plan, chance) for name, plan in old.items()}
    done = {name: chance.randint(0, len(plan)) for name, plan in old.items()}
    deploy({name: [*plan[: done[name]], None] for name, plan in old.items()})
    server = Served(spawn, Path(__file__).with_name("planned_app.py"), store)
    runs = {name: planned.at(server.url).start(name) for name in old}
    for run in runs.values():
        until(run, "paused")

    before_the_kill = effects()
    deploy(new)
    server.restart()
    held = {name for name, run in runs.items() if settled(run) == "diverged"}
    for name in old:
        # A run goes on exactly if the new code begins with the recorded steps, in any order.
        is_safe = sorted(new[name][: done[name]]) == sorted(old[name][: done[name]])
        assert (name not in held) == is_safe, (old[name], done[name], new[name])
    assert 15 < len(held) < 45
    assert not {effect.partition(":")[0] for effect in effects() - before_the_kill} & held

    deploy(old)
    server.restart()
    for name, run in runs.items():
        plan = old[name] if name in held else new[name]
        assert run.result(timeout=60).output == {step: f"{name}:{what}" for step, what in plan}
    assert max(effects().values()) == 1
