"""Learnt bindings, and their place in the store."""

import hashlib
import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from agora import _json
from agora._errors import printable
from agora._learning.bindings.plain_words import in_plain_words
from agora._store.base import Store

KIND = "binding"
#: How long a binding is used from memory before the store is asked whether it has changed.
RECHECK_SECONDS = 1
#: The kinds of record that are kept on the way to a binding, under the id that it will have.
PROGRESS = "progress"
PROPOSAL = "proposal"
#: The last binding that a model proposed, and that a check refused. A person may approve it.
REFUSED = "refused"
LEARNING_KINDS = (PROGRESS, PROPOSAL, REFUSED)
#: The fields that release 0.1.0 does not know.
_LATER_FIELDS = ("example", "checks", "failed_checks", "relies_on")


def key_of(*parts: Any) -> str:
    """Return a short hash of some JSON values, for use as a key in the store."""
    return hashlib.sha256(_json.dumps(parts)).hexdigest()[:16]


@dataclass(frozen=True, kw_only=True)
class Binding:
    """How one task is carried to one peer. `str` gives it in plain words.

    Attributes:
        side: Which end holds it.
        task: The sender's task id; on a receiver, the protocol's name.
        target: The receiver's URL; on a receiver, its own name.
        rung: How calls are made.
        fingerprint: A hash of this end's schemas. When they change, the binding no longer applies.
        protocol: The hash of the document, or of the typed tasks, that the calls use.
        document: That document's text, if it is prose.
        mapping: On the mapped rung, which field goes where.
        routine: On the routine rung, the Python that runs in the sandbox.
        arguments: The arguments that a sender's routine was tested with. It is given no others.
        calls: The receiver's tasks that the mapping or routine calls.
        example: A worked example that the routine reproduces, on which it can be tried again.
        checks: The names of the checks that it passed.
        failed_checks: The reason for each check that it failed. It runs only if a person approves.
        relies_on: For each task in `calls`, what it takes to be true of that task.
        approval: "pending" while it waits for approval, and then the verdict.
    """

    side: Literal["sender", "receiver"] = "sender"
    task: str
    target: str
    rung: Literal["direct", "mapped", "routine", "protocol"]
    fingerprint: str
    protocol: str
    document: str | None = None
    mapping: dict[str, Any] | None = None
    routine: str | None = None
    arguments: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    example: dict[str, Any] | None = None
    checks: tuple[str, ...] = ()
    failed_checks: dict[str, str] = field(default_factory=dict, hash=False)
    relies_on: dict[str, dict[str, str]] = field(default_factory=dict, hash=False)
    approval: Literal["approved", "denied", "pending"] | None = None

    def __str__(self) -> str:
        return in_plain_words(vars(self))

    @property
    def id(self) -> str:
        """The short name by which `agora bindings` knows it."""
        if self.side == "sender":
            return key_of(self.fingerprint, self.target)
        return key_of(self.fingerprint, self.target, self.protocol)


def went_stale(binding: Binding, why: str) -> str:
    """Return the message for a binding that no longer applies, and that no model can replace."""
    return (
        f"The stored binding {binding.id} for {printable(binding.task)} went stale: {why}. "
        "A docstring counts, since it may state units. Undo the change, or learn the binding "
        "again with a model, then export and import it with agora bindings."
    )


def as_record(binding: Binding) -> dict[str, Any]:
    """Return a binding as the store holds it. Later fields are left out while they are empty."""
    fields = asdict(binding)
    return {name: value for name, value in fields.items() if value or name not in _LATER_FIELDS}


def from_record(record: dict[str, Any]) -> Binding:
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in record.items()
    }
    return Binding(**fields)


class BindingStore:
    """Reads and writes the bindings in a store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        #: For `recent`, by id: a routine's binding, and when to read it again.
        self._cached_routines: dict[str, tuple[Binding, float]] = {}

    def get(self, binding_id: str) -> Binding | None:
        record = self._store.get(KIND, binding_id)
        return None if record is None else from_record(record)

    def recent(self, binding_id: str) -> Binding | None:
        """Do as `get` does, but show another process's change to a routine up to a second late."""
        binding, stale_at = self._cached_routines.get(binding_id, (None, 0))
        if time.monotonic() < stale_at:
            return binding
        binding = self.get(binding_id)
        if binding is not None and binding.routine:
            self._cached_routines[binding_id] = (binding, time.monotonic() + RECHECK_SECONDS)
        return binding

    def all(self) -> list[Binding]:
        return [from_record(record) for record in self._store.values(KIND).values()]

    def named(self, side: str, name: str) -> list[Binding]:
        """Return a sender's bindings for one task id, or those of the receiver with that name."""
        records = self._store.values(KIND, f"{side}:{name}")
        return [from_record(record) for record in records.values()]

    def save(self, binding: Binding) -> None:
        name = binding.task if binding.side == "sender" else binding.target
        self._store.put(KIND, binding.id, as_record(binding), owner=f"{binding.side}:{name}")
        self._cached_routines = {}

    def refused(self, binding_id: str) -> Binding | None:
        """Return the last proposal for that id which a check refused, if there is one."""
        record = self._store.get(REFUSED, binding_id)
        return None if record is None else from_record(record)

    def save_refused(self, binding: Binding) -> None:
        self._store.put(REFUSED, binding.id, as_record(binding))

    def approve(self, binding: Binding) -> None:
        """Store a binding with a person's approval, and drop the record of its refusal."""
        with self._store.transaction(binding.id):
            self.forget(binding)
            self.save(replace(binding, approval="approved"))

    def forget(self, binding: Binding, *, keep_progress: bool = False) -> None:
        """Delete a binding and, unless `keep_progress`, what was recorded on the way to it."""
        with self._store.transaction(binding.id):
            self._store.delete(KIND, binding.id)
            if not keep_progress:
                for kind in LEARNING_KINDS:
                    self._store.delete(kind, binding.id)
        self._cached_routines = {}
