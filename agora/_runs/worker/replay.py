"""What happens when a resumed handler departs from its run's record.

A handler that is unchanged reaches every recorded effect before it comes to a new one. So a new
effect, while recorded ones are still unreached, shows that the earlier attempt went another way:
a step was inserted, removed or renamed, or a loop has other items. To go on could do something
twice. The same holds for a handler that ends while recorded effects are unreached.

Such a handler is held where it is. Another of its threads or asyncio tasks may be about to reach
those effects, so it first waits a moment in silence. After that the run has *diverged*: it is
`waiting`, and says why. One of three things ends the wait:

- The process stops, and the run is replayed by other code, which may match the record.
- An operator cancels the run.
- An operator accepts the change. The unreached effects are then no longer expected.

A question that has no answer is weaker evidence, since nothing came of it. It holds back a new
step, but gives way to a new question or to the handler's return, and is then withdrawn.

A repeatable step that was cut off is entered again. Inside it the same check is made, against those
of its own entries that are not repeatable.

An async handler may start a child or publish without an `await`. It cannot be held there, since
that would stop the event loop that all async tasks share. So the effect is *postponed*: the handler
gets an error, and may start nothing more. When it has ended, the hold is made on the run's own
thread, and after that the run is queued for a fresh replay, in which the effect may begin.
"""

import functools
import hashlib
from collections.abc import Callable

from agora import _json
from agora._errors import ErrorCode, TaskError, printable
from agora._loops import on_task_loop
from agora._runs.state.change import Change
from agora._runs.state.outages import log
from agora._runs.worker.execution import Execution
from agora._runs.worker.journal import split_name

#: How long the handler's other threads get to reach their part of the record.
SETTLE_SECONDS = 1
_NAMES_SHOWN = 5


def short_hash(value: object) -> str:
    """Make an id for a question or a divergence that is the same in every attempt."""
    return hashlib.sha256(_json.dumps(value)).hexdigest()[:24]


def warn_if_repeated(execution: Execution, name: str, what: str) -> None:
    """Log a warning if only its count sets an entry apart from an earlier one."""
    _, _, count = split_name(name)
    if count == 2 and execution.run.durable:
        _warn_once(execution.run.receiver, execution.run.task, what)


@functools.lru_cache(maxsize=1024)
def _warn_once(receiver: str, task: str, what: str) -> None:
    log.warning(
        "The durable task %s of %s uses %s more than once. A resumed run matches these by their "
        "order alone, so if that changes, as it does in a loop over a set, results go to the wrong "
        'items. Put the item in each, as in ctx.step(f"pay {name}", ...).',
        task,
        printable(receiver),
        what,
    )


def before_effect(execution: Execution, name: str) -> None:
    """Wait until a step, child or publication that is not in the record may begin."""
    _check_not_postponed(execution)
    if execution.journal.scope:
        _hold(execution, name, functools.partial(_consequential, execution))
    else:
        _hold(execution, name, execution.journal.expected)


def before_start(execution: Execution, name: str, digest: str) -> None:
    """Do as `before_effect` for a child or a publication, and then note its input."""
    journal = execution.journal
    note_input = functools.partial(journal.keep_input, name, {"digest": digest})

    def hold_and_note() -> None:
        _hold(execution, name, journal.expected)
        note_input()

    if on_task_loop():
        if journal.replaying and execution.postponed is None:
            execution.postponed = hold_and_note
        _check_not_postponed(execution)
    else:
        before_effect(execution, name)
    note_input()


def before_question(execution: Execution, name: str) -> None:
    """Wait until a question that is not in the record may be asked, and withdraw old ones."""
    _check_not_postponed(execution)
    consequential = functools.partial(_consequential, execution)
    _hold(execution, name, consequential)
    if not execution.stop.wait_until(lambda: not _unanswered(execution), SETTLE_SECONDS):
        withdraw_unasked(execution)
        _hold(execution, name, consequential)  # one of them may have been answered just in time


def before_ending(execution: Execution, *, failed: bool) -> None:
    """Wait until the run may end as its handler did. After a postponed effect, it may not."""
    if execution.postponed is not None:
        execution.postponed()
        execution.queue_again()
    elif failed:
        _hold(execution, "raised an error", execution.journal.expected)
    else:
        _hold(execution, "returned", functools.partial(_consequential, execution))


def _check_not_postponed(execution: Execution) -> None:
    if execution.postponed is not None:
        raise TaskError("The handler will be called again.", code=ErrorCode.CANCELLED)


def withdraw_unasked(execution: Execution) -> None:
    """Withdraw the open questions, in this scope, that this attempt has not asked again."""
    if not (unasked := _unanswered(execution)):
        return

    def withdraw(change: Change) -> None:
        for name in unasked:
            change.close_request(short_hash(name), None)

    execution.write(withdraw)
    execution.retrying(execution.refresh)
    withdrawn = unasked & _unanswered(execution)
    execution.journal.dismiss(withdrawn)
    execution.journal.mark_reached(withdrawn)


def _unanswered(execution: Execution) -> set[str]:
    """Return the names of the recorded questions that are unreached and have no answer."""
    return {
        name
        for name in execution.journal.unreached()
        if _is_question(name) and not execution.inbox.is_settled(short_hash(name))
    }


def _consequential(execution: Execution) -> set[str]:
    """Return the expected effects, apart from questions that have no answer."""
    return execution.journal.expected() - _unanswered(execution)


def _hold(execution: Execution, reached: str, missed: Callable[[], set[str]]) -> None:
    """Wait for as long as the handler has missed recorded effects.

    Args:
        reached: The name of the effect that the handler is about to begin, or how it has ended.
        missed: Returns the names of the recorded effects that should have come first.
    """
    if not missed() or execution.stop.wait_until(lambda: not missed(), SETTLE_SECONDS):
        return
    with execution.waiting(), execution.reporting:  # several threads may be held at once
        if names := missed():
            _diverge(execution, _describe_divergence(reached, names), missed)


def _diverge(
    execution: Execution, divergence: dict[str, str], missed: Callable[[], set[str]]
) -> None:
    """Report a divergence, and wait until it is accepted or the record is reached after all."""

    def is_accepted() -> bool:
        return divergence["id"] in execution.inbox.accepted

    if not is_accepted():  # an attempt may have stopped just after the operator accepted it
        log.warning(
            "The run %s of %s waits for an operator. %s",
            execution.run_id,
            execution.run.task,
            divergence["message"],
        )
        execution.write(lambda change: change.open_divergence(divergence))
        try:
            execution.stop.wait_until(lambda: is_accepted() or not missed())
        finally:
            if not (is_accepted() or execution.stop.reason or execution.stop.is_finished):
                execution.write(lambda change: change.close_divergence(accepted=False))
    if is_accepted():
        execution.journal.dismiss(execution.journal.expected())


def _describe_divergence(reached: str, names: set[str]) -> dict[str, str]:
    missed = sorted(names, key=lambda name: (_is_question(name), split_name(name)))
    descriptions = list(dict.fromkeys(_describe(name) for name in missed))
    shown = ", ".join(descriptions[:_NAMES_SHOWN])
    if len(descriptions) > _NAMES_SHOWN:
        shown += f" and {len(descriptions) - _NAMES_SHOWN:,} more"
    is_effect = reached.startswith("[")
    if is_effect:
        what_happened = f"came to {_describe(reached)}, which is not in its record,"
        differing = reached
    else:
        what_happened = reached
        differing = missed[0]
    message = (
        f"The handler {what_happened} without having reached what it did before: {shown}. "
        "Its code, or the data that steers it, has changed. Restore the old code, cancel the run, "
        "or accept the change, which may do that work a second time."
    )
    _, label, _ = split_name(differing)
    step = "a question" if _is_question(differing) else label.removeprefix("step ")
    return {"id": short_hash([reached, missed]), "step": step, "message": message}


def _is_question(name: str) -> bool:
    _, label, _ = split_name(name)
    return label.startswith("ask ")


def _describe(name: str) -> str:
    """Put an entry's name in words, such as `the step 'pay' (use 2)`."""
    if _is_question(name):
        return "a question"
    _, label, count = split_name(name)
    kind, _, own = label.partition(" ")
    noun = {"step": "step", "child": "child run", "publish": "publication", "sleep": "sleep"}[kind]
    use = f" (use {count})" if count > 1 else ""
    return f"the {noun} '{printable(own, 300)}'{use}"
