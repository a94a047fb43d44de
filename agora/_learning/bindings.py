"""Learnt bindings, and their place in the store."""

import hashlib
import time
from dataclasses import asdict, dataclass
from typing import Any, Literal

from agora import _json
from agora._errors import printable
from agora._store.base import Store

KIND = "binding"
RECHECK_SECONDS = 1
#: What is recorded on the way to a binding, under the id that it has or will have.
PROGRESS, PROPOSAL = TRAIL = ("progress", "proposal")


def key_of(*parts: Any) -> str:
    return hashlib.sha256(_json.dumps(parts)).hexdigest()[:16]


@dataclass(frozen=True, kw_only=True)
class Binding:
    """What a model worked out about one task and one peer.

    Attributes:
        side: Which end holds it.
        task: The sender's task id; on a receiver, the protocol's name.
        target: The receiver's URL; on a receiver, its own name.
        rung: How calls are made.
        fingerprint: Of this end's schemas. When they change, the binding no longer applies.
        protocol: The hash of the document that the calls use.
        document: That document's text, if it is prose.
        mapping: On the mapped rung, which field goes where.
        routine: On the routine rung, the Python that runs in the sandbox.
        arguments: Those that a sender's routine was tested with. It is given no others.
        calls: The receiver's tasks that the mapping or routine calls.
        approval: What the approval callback said, if one has seen it.
    """

    side: Literal["sender", "receiver"] = "sender"
    task: str
    target: str
    rung: Literal["mapped", "routine", "protocol"]
    fingerprint: str
    protocol: str
    document: str | None = None
    mapping: dict[str, Any] | None = None
    routine: str | None = None
    arguments: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    approval: Literal["approved", "denied"] | None = None

    @property
    def id(self) -> str:
        """The short name by which `agora bindings` knows it."""
        if self.side == "sender":
            return key_of(self.fingerprint, self.target)
        return key_of(self.fingerprint, self.target, self.protocol)


def went_stale(binding: Binding, why: str) -> str:
    return (
        f"The stored binding {binding.id} for {printable(binding.task)} went stale: {why}. "
        "A docstring counts, since it may state units. Undo the change, or learn the binding "
        "again with a model, then export and import it with agora bindings."
    )


def _from_record(record: dict[str, Any]) -> Binding:
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in record.items()}
    return Binding(**fields)


class Bindings:
    def __init__(self, store: Store) -> None:
        self._store = store
        #: By id: a routine's binding, and when to read it again.
        self._routines: dict[str, tuple[Binding, float]] = {}

    def get(self, binding_id: str) -> Binding | None:
        record = self._store.get(KIND, binding_id)
        return None if record is None else _from_record(record)

    def recent(self, binding_id: str) -> Binding | None:
        """`get`, except that another process's change to a routine may show a moment late."""
        binding, stale_at = self._routines.get(binding_id, (None, 0))
        if time.monotonic() >= stale_at and (binding := self.get(binding_id)) and binding.routine:
            self._routines[binding_id] = binding, time.monotonic() + RECHECK_SECONDS
        return binding

    def all(self) -> list[Binding]:
        return [_from_record(record) for record in self._store.values(KIND).values()]

    def named(self, side: str, name: str) -> list[Binding]:
        """A sender's bindings for one task id, or all those of the receiver with that name."""
        return [_from_record(r) for r in self._store.values(KIND, f"{side}:{name}").values()]

    def save(self, binding: Binding) -> None:
        name = binding.task if binding.side == "sender" else binding.target
        self._store.put(KIND, binding.id, asdict(binding), owner=f"{binding.side}:{name}")
        self._routines = {}

    def forget(self, binding: Binding, *, keep_progress: bool = False) -> None:
        """Drop it, and what was recorded on the way to it."""
        with self._store.transaction(binding.id):
            for kind in (KIND,) if keep_progress else (KIND, *TRAIL):
                self._store.delete(kind, binding.id)
        self._routines = {}
