"""The JSON object in a run's `details` column. Its keys are part of the store's format."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict


class RunDetails(TypedDict, total=False):
    """What a run's handler needs besides its input, and the facts that have no column."""

    #: For a message, its address: `{"type": ..., "key": ...}`.
    recipient: dict[str, str]
    #: For a message, the name of its type, which picks the method.
    type: str
    #: For a message, the outline of its unset fields.
    unset: dict[str, Any]

    #: How many runs are above this one.
    depth: int
    #: The ids of the nearest runs that cannot end before this one.
    ancestors: Sequence[str]
    #: What the receiver's `auth` had found out about the caller when the run was started.
    claims: Mapping[str, Any]
    #: The headers that continue its caller's trace.
    trace: dict[str, str]

    #: Whether it gives up its thread while it waits.
    suspends: bool
    #: The child for which it was last suspended, if it was for one.
    awaits: str | None

    #: For a plain call with no key: nobody could answer a question.
    unattended: bool
    #: For a plain call with a key: when its caller stops waiting, in Unix seconds.
    patience: float
    #: Its `Base64Bytes` arguments have one layer of encoding. Release 0.1.0 stored two.
    base64Once: bool

    #: The session that its caller named. An agent continues that session's transcript.
    sessionId: str
    #: For an agent, its share of its parent's budget.
    budget: Mapping[str, float]
    #: For an agent that only this receiver's own runs may start.
    unlisted: bool
    #: For an agent that the receiver's owner started, who may see a failure's own text.
    forOwner: bool

    #: Where a replay departed from the record: `id`, `step`, `message`, and the `attempt`.
    divergence: dict[str, str]
    #: The outline of the output's unset fields.
    outputUnset: dict[str, Any]
