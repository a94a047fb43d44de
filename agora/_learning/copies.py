"""A sender's binding is copied to each address that publishes its document."""

from collections.abc import Iterator
from dataclasses import replace

from agora._learning.bindings import Binding, Bindings


def _job(binding: Binding) -> tuple[str, str]:
    return binding.fingerprint, binding.protocol


def _content(binding: Binding) -> Binding:
    return replace(binding, target="", approval=None)


def _destination(binding: Binding) -> tuple[str, ...] | str:
    """The receiver's typed task, in any version, or else the prose protocol."""
    return binding.calls if binding.document is None else binding.protocol


def _by_job(bindings: list[Binding]) -> dict[tuple[str, str], list[Binding]]:
    groups: dict[tuple[str, str], list[Binding]] = {}
    for binding in bindings:
        if binding.side == "sender":
            groups.setdefault(_job(binding), []).append(binding)
    return groups


def with_copies(stored: Bindings, chosen: list[Binding]) -> list[Binding]:
    ids, jobs = {binding.id for binding in chosen}, _by_job(chosen)
    return [b for b in stored.all() if b.id in ids or (b.side == "sender" and _job(b) in jobs)]


def disagreements(bindings: list[Binding]) -> Iterator[tuple[Binding, Binding]]:
    for first, *others in _by_job(bindings).values():
        yield from ((first, other) for other in others if _content(other) != _content(first))


def correct(stored: Bindings, incoming: list[Binding]) -> int:
    """Bring the other addresses into line, before `incoming` is saved. Returns how many changed."""
    ids, jobs = {binding.id for binding in incoming}, _by_job(incoming)
    # A new version of the same task is no correction: other addresses may still serve the old.
    abandoned = {
        _job(old)
        for new in incoming
        if (old := stored.get(new.id)) and _destination(old) != _destination(new)
    }
    changed = 0
    for copy in stored.all():
        if copy.side != "sender" or copy.id in ids:
            continue
        if versions := jobs.get(_job(copy)):
            if _content(copy) not in map(_content, versions):
                verdict = copy.approval if copy.approval == "denied" else None
                stored.save(replace(versions[0], target=copy.target, approval=verdict))
                changed += 1
        elif _job(copy) in abandoned:
            stored.forget(copy)
            changed += 1
    return changed
