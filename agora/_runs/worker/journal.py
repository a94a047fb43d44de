"""The record of what a durable run has done, so that a resumed handler does none of it again.

A resumed handler starts from its first line. Each time it comes to an *effect* (a step, a sleep, a
child run, a publication or a question), it works out that effect's name and looks the name up. If
the journal has an entry, the handler gets what it got before. If not, the effect is new.

A name must therefore come out the same in every attempt. It is the effect's label and a count of
that label's uses, such as `step pay #2`, in a JSON array after the names of the steps that enclose
it: `["step order #1", "step pay #2"]`. Counting each label apart lets independent effects come in
any order. A child or a publication has no label of the user's choosing, so the journal also notes
a digest of its input, and finds it again by that.

The journal knows which of its entries this attempt has *not reached* yet. While there are any, the
handler is replaying. `replay.py` decides what happens if it tries to do something new then.

The journal is kept as notes, each a name and JSON text. These are the kinds:

| Name | Holds |
| --- | --- |
| `["step pay #1"]` | That the effect began, and its outcome once it has one |
| `input ["child pay #1"]` | The digest of its input, and the error if it could not be started |
| `steering 7` | Where the handler was when it read the steering event with that number |
| `patch NAME` | What `ctx.patched(NAME)` returned |
| `dismissed ["step pay #1"]` | Whether the handler is no longer expected to reach that entry |
"""

import contextlib
import contextvars
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from agora import _json
from agora._errors import ErrorCode, TaskError, printable

#: The names of the steps that enclose some code, outermost first.
Scope = tuple[str, ...]

#: How the labels of effects begin. Other entries only note that an event was emitted.
_EFFECTS = ("step ", "child ", "publish ", "ask ", "sleep ")

_current_scope: contextvars.ContextVar[tuple["Journal | None", Scope]] = contextvars.ContextVar(
    "scope", default=(None, ())
)


def split_name(name: str) -> tuple[Scope, str, int]:
    """Split an entry's name into its scope, its label, and which use of that label it is."""
    *scope, own = _json.loads(name)
    label, _, count = own.rpartition(" #")
    return tuple(scope), label, int(count)


class Journal:
    """One attempt's view of a run's record.

    Args:
        notes: What earlier attempts wrote.
        save: Writes a note. It is None for a run that is not durable, whose journal only hands
            out names.
        on_progress: Called whenever there are fewer entries left to reach.
    """

    def __init__(
        self,
        notes: dict[str, str],
        save: Callable[[str, str], None] | None,
        on_progress: Callable[[], None],
    ) -> None:
        self._save = save
        self._on_progress = on_progress
        self._lock = threading.Lock()
        self._entries = {name: text for name, text in notes.items() if name.startswith("[")}
        self._inputs = _notes_of_kind(notes, "input ")
        self._steered = _notes_of_kind(notes, "steering ")
        self._patches: dict[str, bool] = _notes_of_kind(notes, "patch ")
        #: For each answer that was to be passed down to a child, whether it is known to have been.
        self.passed: dict[str, bool] = _notes_of_kind(notes, "passed ")
        dismissals = _notes_of_kind(notes, "dismissed ")
        self._dismissed = {name for name, is_dismissed in dismissals.items() if is_dismissed}

        #: How many top-level names this attempt has taken.
        self._position = 0
        self._uses: Counter[tuple[Scope, str]] = Counter()
        #: The thread or asyncio task that uses each label.
        self._users: dict[tuple[Scope, str], object] = {}
        #: The names taken by threads that have no scope, such as those of a handler's own pool.
        self._unscoped: list[str] = []
        self._unreached: dict[Scope, set[str]] = defaultdict(set)
        #: The unreached entries with each scope, label and digest, latest first.
        self._by_input: dict[tuple[Scope, str, str], list[str]] = defaultdict(list)
        for name in sorted({*self._entries, *self._inputs}, key=split_name, reverse=True):
            scope, label, _ = split_name(name)
            is_harmless = bool(scope) and _json.loads(notes.get(name, "{}")).get("repeatable")
            if label.startswith(_EFFECTS) and not is_harmless:
                self._unreached[scope].add(name)
            if name in self._inputs:
                self._by_input[scope, label, self._inputs[name]["digest"]].append(name)

    @property
    def scope(self) -> Scope:
        """The steps that enclose the code that is running."""
        journal, scope = _current_scope.get()
        return scope if journal is self else ()

    def enter(self) -> None:
        """Mark this context as the handler's own, at the top level."""
        _current_scope.set((self, ()))

    @contextlib.contextmanager
    def within(self, name: str, failures: int = 0) -> Iterator[list[str]]:
        """Name whatever the block does as part of that step, on its try after so many failures.

        A thread pool does not inherit the scope, so what it does for the step is named as if at
        the top level. When the block ends, the list that it was given holds those names.
        """
        enclosed: list[str] = []
        first = len(self._unscoped)
        may_enclose = self._has_scope()
        *outer, own = _json.loads(name)
        if failures:
            own += f" retry {failures}"
        token = _current_scope.set((self, (*outer, own)))
        try:
            yield enclosed
        finally:
            _current_scope.reset(token)
            if may_enclose:
                enclosed += self._unscoped[first:]

    def _has_scope(self) -> bool:
        journal, _ = _current_scope.get()
        return journal is self

    def name(self, label: str, user: object = None) -> str:
        """Take the name for the next use of a label.

        Args:
            user: The thread or asyncio task. Two that shared a label could swap their counts.
        """
        scope = self.scope
        with self._lock:
            if self._save and self._users.setdefault((scope, label), user) is not user:
                raise TaskError(
                    f"The {printable(label)} is used by two threads or asyncio tasks, which a "
                    "resumed run could not tell apart. Give each its own name.",
                    code=ErrorCode.CONFLICT,
                )
            self._advance(scope)
            return self._next_name(scope, label)

    def name_by_input(self, label: str, digest: str) -> str:
        """Take the name of the entry that had this input, or else a name that had no other.

        An entry from a release that noted no input is matched by its count alone.
        """
        scope = self.scope
        with self._lock:
            self._advance(scope)
            if recorded := self._by_input.get((scope, label, digest)):
                return recorded.pop()
            name = self._next_name(scope, label)
            while name in self._inputs:
                name = self._next_name(scope, label)
            return name

    def skip_past(self, names: Iterable[str]) -> None:
        """Count these names as taken, so that a step's next try does not replay its last."""
        with self._lock:
            for name in names:
                scope, label, count = split_name(name)
                self._uses[scope, label] = max(self._uses[scope, label], count)

    def _advance(self, scope: Scope) -> None:
        if not scope:
            self._position += 1

    def _next_name(self, scope: Scope, label: str) -> str:
        self._uses[scope, label] += 1
        return _json.text_of([*scope, f"{label} #{self._uses[scope, label]}"])

    def recall(self, name: str) -> dict[str, Any] | None:
        """Return an earlier attempt's entry, if there is one, and count it as reached."""
        text = self._entries.pop(name, None)
        entry: dict[str, Any] | None = None if text is None else _json.loads(text)
        self.mark_reached([name, *(entry or {}).get("enclosed", ())])
        if name in self._dismissed:  # it is in use after all, so the next change must keep it
            self._write(f"dismissed {name}", False)
            self._dismissed = self._dismissed - {name}
        if self._save and not self._has_scope():
            self._unscoped.append(name)
        return entry

    def recall_input(self, name: str) -> dict[str, Any] | None:
        """Return what an earlier attempt noted with `keep_input`, if it did."""
        return self._inputs.get(name)

    def keep(self, name: str, entry: dict[str, Any]) -> None:
        self._write(name, entry)

    def keep_input(self, name: str, note: dict[str, Any]) -> None:
        """Note an effect's input, as `digest`, before the effect is begun."""
        self._write(f"input {name}", note)

    def note_passing(self, question_id: str, *, is_done: bool) -> None:
        """Note that an answer is about to be passed down to a child, or that it has been."""
        self._write(f"passed {question_id}", is_done)
        self.passed[question_id] = is_done

    def _write(self, name: str, value: Any) -> None:
        if self._save is not None:
            self._save(name, _json.text_of(value))

    def unreached(self) -> set[str]:
        """Return the names of the recorded effects in this scope that have not been reached."""
        with self._lock:
            return set(self._unreached.get(self.scope, ()))

    def expected(self) -> set[str]:
        """Return those of `unreached` that have not been dismissed."""
        return self.unreached() - self._dismissed

    @property
    def replaying(self) -> bool:
        """Whether the handler, outside any step, has yet to reach something that it did before."""
        with self._lock:
            return not self.scope and not self._unreached[()] <= self._dismissed

    def mark_reached(self, names: Iterable[str]) -> None:
        with self._lock:
            unreached = self._unreached.get(self.scope, set())
            before = len(unreached)
            unreached.difference_update(names)
            has_progressed = len(unreached) < before
        if has_progressed:
            self._on_progress()

    def dismiss(self, names: set[str]) -> None:
        """Stop expecting these entries, in later attempts too. They can still be recalled."""
        for name in names:
            self._write(f"dismissed {name}", True)
        self._dismissed = self._dismissed.union(names)
        self._on_progress()

    def is_patched(self, patch: str) -> bool:
        """Decide once whether this run takes a patch: not if it had already passed this point."""
        with self._lock:
            decision = self._patches.get(patch)
        if decision is None:
            has_passed = bool(self.expected())
            with self._lock:
                decision = self._patches.setdefault(patch, not has_passed)
            self._write(f"patch {patch}", decision)
        return decision

    def deliver(self, arrived: list[int]) -> list[int]:
        """Choose which steering texts to hand over now, by the numbers of their events.

        On a replay, each comes at the point where it came before, and new ones are held back.
        """
        due = []
        for sequence in arrived:
            if str(sequence) in self._steered:
                position, scope = self._steered[str(sequence)]
                is_time = position <= self._position or not self._unreached[()] - self._dismissed
                if is_time and tuple(scope) == self.scope:
                    due.append(sequence)
            elif not self.replaying:
                due.append(sequence)
                self._write(f"steering {sequence}", [self._position, self.scope])
        return due


def on_first_try(name: str) -> str:
    """Return the name that an entry would have if no step around it had been retried."""
    return re.sub(r'(#\d+) retry \d+",', r'\1",', name)


def _notes_of_kind(notes: dict[str, str], prefix: str) -> dict[str, Any]:
    return {
        name.removeprefix(prefix): _json.loads(text)
        for name, text in notes.items()
        if name.startswith(prefix)
    }
