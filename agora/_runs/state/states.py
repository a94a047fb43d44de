"""The states of a run, and every way from one to another."""

from typing import Literal

Status = Literal[
    "queued", "running", "waiting", "completed", "failed", "cancelled", "timed_out", "incomplete"
]

# A state with no row is final. Entering one emits the run's last event, under the state's name.
TRANSITIONS: dict[Status, dict[Status, str]] = {
    "queued": {
        "running": "a worker has a slot for it, and it is first at its address",
        "cancelled": "a cancel arrives",
        "timed_out": "its deadline passes",
        "failed": "nothing can handle it",
    },
    "running": {
        "waiting": "the handler waits for a time, an answer, a reply, a child or an operator",
        "completed": "the handler returns",
        "incomplete": "a budget runs out",
        "cancelled": "the handler has seen a cancel, and ends",
        "timed_out": "its deadline passes",
        "failed": "the handler raises; or its worker dies, and it is not durable",
        "queued": "its worker dies, and it is durable",
    },
    "waiting": {
        "running": "what it waited for arrives, and a slot is free",
        "cancelled": "a cancel arrives",
        "timed_out": "its deadline passes",
        "failed": "the store fails; or its worker dies, and it is not durable",
        "queued": "its worker dies, and it is durable; or it was suspended, and wakes",
    },
}

FINAL: tuple[Status, ...] = ("completed", "failed", "cancelled", "timed_out", "incomplete")

#: Kinds of event that record a control.
CONTROL_KINDS = ("cancel_requested", "steering", "approval_resolved", "divergence_resolved")
#: Kinds that only the runtime emits, so that a reader can trust them.
RESERVED_KINDS = frozenset(
    (*FINAL, *CONTROL_KINDS, "queued", "started", "resumed", "approval_requested")
)
