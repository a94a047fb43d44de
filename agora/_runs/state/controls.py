"""What each control does to a run, and who may send it.

A run's owner may send any control, but cannot answer a question whose `approvers` leave it out.
Anyone else may only answer, and only a question that names them.
"""

from agora import _clock, _json
from agora._errors import ErrorCode, NotExecutedError, printable
from agora._runs.state.change import Change, cancelled
from agora._runs.state.record import Ending
from agora._wire.runs import Control

MAX_CONTROLS = 10_000


def approver_note(name: str) -> str:
    """Return the name of the note which says that a run has put a question to that caller."""
    return f"approver {name}"


def apply_control(change: Change, control: Control, sender: str) -> bool:
    """Apply a control, or raise if it cannot be. Return False if it had nothing to do."""
    run = change.run
    if control.kind == "cancel":
        return _cancel(change)
    if control.kind == "answer":
        _answer(change, control, sender)
    elif run.ended:
        raise _conflict(f"The run has ended ({run.status}).")
    elif control.kind == "steer":
        if run.controls >= MAX_CONTROLS:
            raise NotExecutedError(
                f"The run has had {MAX_CONTROLS:,} controls.", code=ErrorCode.TOO_LARGE, status=413
            )
        change.emit("steering", _json.text_of({"text": control.text}))
    else:
        if run.divergence is None or run.divergence["id"] != control.request:
            raise _conflict(f"The run has no divergence {printable(control.request, 80)!r}.")
        change.close_divergence(accepted=True)
    return True


def _cancel(change: Change) -> bool:
    run = change.run
    if run.ended or run.cancelling:
        return False
    run.cancelling = 1
    change.emit("cancel_requested")
    # One that has only just woken may have children to cancel, so its handler must be called.
    if run.status == "queued" and "awaits" not in run.read_details():
        change.end(Ending("cancelled", error=cancelled()))
    change.hasten()
    return True


def _answer(change: Change, control: Control, sender: str) -> None:
    run = change.run
    is_owner = sender == run.caller
    if run.ended and is_owner:
        raise _conflict(f"The run has ended ({run.status}).")
    question = next((each for each in run.questions if each["id"] == control.request), None)
    may_answer = question is not None and sender in run.answerers(question)
    if question is None or not (may_answer or is_owner):
        raise _conflict(f"The run has no open request {printable(control.request, 80)!r}.")
    if not may_answer:
        names = printable(", ".join(run.answerers(question)))
        raise NotExecutedError(
            f"Only its approvers may answer that question: {names}.",
            code=ErrorCode.FORBIDDEN,
            status=403,
        )
    if has_expired(question.get("expires")):
        raise _conflict("The time to answer that question has passed.")
    _check_option(control.option, question["options"])
    by = {"by": sender} if sender else {}
    change.close_request(control.request, control.option, **by)
    change.hasten()


def has_expired(expires: object) -> bool:
    """Say whether a question's `expires`, which it may lack, has passed."""
    return isinstance(expires, int | float) and expires <= _clock.now()


def _check_option(option: str, options: list[str]) -> None:
    if options and option not in options:
        choices = printable(", ".join(options))
        why = f"{printable(option, 80)!r} is not an option; choose from {choices}."
    elif not option:
        why = "The answer is empty."
    else:
        return
    raise NotExecutedError(why, code=ErrorCode.INVALID_INPUT, status=400)


def _conflict(message: str) -> NotExecutedError:
    return NotExecutedError(message, code=ErrorCode.CONFLICT, status=409)
