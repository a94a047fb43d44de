"""Starting runs, which become children when a run's handler starts them.

A child, here or on another receiver, has at most its parent's deadline and is cancelled with it.
Its start is an effect in the parent's journal, so a resumed parent finds the same child again.
"""

import hashlib
import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from agora import _clock
from agora._errors import printable
from agora._runs.client.child import Child
from agora._runs.client.handle import RunHandle
from agora._runs.client.interface import RunAccess
from agora._runs.state.record import RunSnapshot
from agora._runs.worker import replay
from agora._runs.worker.execution import Execution, active
from agora._runs.worker.step_errors import record_error, replay_error
from agora._wire.runs import MAX_ANCESTORS, RunOptions

T = TypeVar("T")

#: Starts a run with those options, and waits about that many seconds for its end.
Begin = Callable[[RunOptions, float], RunSnapshot]


def launch(
    access: RunAccess,
    label: str,
    content: bytes,
    begin: Begin,
    options: RunOptions,
    decode: Callable[[Any], T],
    *,
    wait: float = 0,
) -> RunHandle[T]:
    """Start a run and return its handle. If a run's handler is calling, it starts as a child.

    Args:
        label: What is being started. With `content`, it lets a resumed parent find the child.
        content: The run's input.
        wait: Above zero if the caller will not go on before the run has ended.
    """
    parent = active()
    if parent is None:
        return RunHandle(access, begin(options, wait), decode)

    def start(name: str, is_repeat: bool) -> RunSnapshot:
        inherited = _inherited(parent, name, options, is_awaited=wait > 0)
        return begin(inherited._replace(may_have_started=is_repeat), 0)

    name, snapshot, is_recalled = _start_once(parent, f"child {label}", content, start)
    return Child(parent, name, access, snapshot, decode, resumed=is_recalled)


def launch_detached(
    label: str, content: bytes, begin: Callable[[RunOptions], Any], options: RunOptions
) -> Any:
    """Start runs that nobody waits for. A resumed run gets the same JSON back, and starts none."""
    parent = active()
    if parent is None:
        return begin(options)

    def start(name: str, is_repeat: bool) -> dict[str, Any]:
        key = options.key or _idempotency_key(parent, name)
        depth = parent.details.get("depth", 0) + 1
        return {"result": begin(options._replace(key=key, depth=depth))}

    _, entry, _ = _start_once(parent, label, content, start)
    return entry["result"]


def _start_once(
    parent: Execution, label: str, content: bytes, start: Callable[[str, bool], dict[str, Any]]
) -> tuple[str, dict[str, Any], bool]:
    """Call `start` with a name for its entry, unless an earlier attempt has with that input.

    `start` is also told whether an earlier attempt called it and was cut off.

    Returns the name, the entry, and whether the entry is an earlier attempt's.
    """
    parent.stop.check()
    journal = parent.journal
    digest = hashlib.sha256(content).hexdigest()[:16]
    if threading.get_ident() != parent.thread:
        label += f" {digest}"  # an entry with no noted input has only its name to go by
    name = journal.name_by_input(label, digest)
    if (entry := journal.recall(name)) is not None:
        return name, entry, True

    note = journal.recall_input(name)
    if note is None:
        replay.before_start(parent, name, digest)
    elif "error" in note:
        raise replay_error(note)
    try:
        entry = start(name, note is not None)
    except Exception as error:
        # The handler may catch this and go on, and then a replay must take the same way.
        if not parent.stop.was_seen:
            failure = record_error(error, f"The {printable(label)} could not be started.")
            journal.keep_input(name, {"digest": digest, **failure})
        raise
    journal.keep(name, entry)
    return name, entry, False


def _idempotency_key(parent: Execution, name: str) -> str | None:
    """Make the key that covers a crash between starting a run and recording that it started."""
    if not parent.run.durable:
        return None
    return hashlib.sha256((parent.run_id + name).encode()).hexdigest()


def _inherited(
    parent: Execution, name: str, options: RunOptions, *, is_awaited: bool
) -> RunOptions:
    """Add to a child's options what it takes from its parent."""
    seconds_left = max(parent.run.deadline - _clock.now(), 0.001)
    ancestors = []
    if is_awaited:
        ancestors = [*parent.details.get("ancestors", ()), parent.run_id]
    return options._replace(
        key=options.key or _idempotency_key(parent, name),
        timeout=min(options.timeout or math.inf, seconds_left),
        parent=parent.run_id,
        ancestors=ancestors[-MAX_ANCESTORS:],
        depth=parent.details.get("depth", 0) + 1,
    )
