"""Keeping the copies of a sender's binding in step.

A sender copies a binding to each address that publishes the same document, such as staging and
production. So a binding that is forgotten or corrected must take its copies with it. Otherwise the
next call would copy the old one back.
"""

from collections.abc import Iterator
from dataclasses import replace

from agora._learning.bindings.binding import Binding, BindingStore

#: What the copies of a binding share: the sender's fingerprint, and the document's hash.
_Group = tuple[str, str]


def with_copies(stored: BindingStore, chosen: list[Binding]) -> list[Binding]:
    """Return the chosen bindings, and every stored copy of them."""
    ids = {binding.id for binding in chosen}
    groups = _grouped(chosen)
    return [
        binding
        for binding in stored.all()
        if binding.id in ids or (binding.side == "sender" and _group_of(binding) in groups)
    ]


def disagreements(bindings: list[Binding]) -> Iterator[tuple[Binding, Binding]]:
    """Yield pairs of bindings that should be copies of each other, and that differ."""
    for first, *others in _grouped(bindings).values():
        for other in others:
            if _content(other) != _content(first):
                yield first, other


def update_copies(stored: BindingStore, incoming: list[Binding]) -> int:
    """Replace or delete the stored copies that `incoming` outdates, and return their number.

    Call it before `incoming` is saved, since it compares them with the bindings that they replace.
    """
    ids = {binding.id for binding in incoming}
    groups = _grouped(incoming)
    # A new version of the same task is no correction: other addresses may still serve the old.
    abandoned = set()
    for new in incoming:
        old = stored.get(new.id)
        if old is not None and _destination(old) != _destination(new):
            abandoned.add(_group_of(old))

    changed = 0
    for copy in stored.all():
        if copy.side != "sender" or copy.id in ids:
            continue
        versions = groups.get(_group_of(copy), [])
        if versions and _content(copy) not in map(_content, versions):
            # A denial stands, but an approval was of the old content.
            new = replace(versions[0], target=copy.target, approval=None)
            if copy.approval == "denied":
                new = replace(new, approval="denied")
            elif new.failed_checks:
                new = replace(new, approval="pending")
            stored.save(new)
            changed += 1
        elif not versions and _group_of(copy) in abandoned:
            stored.forget(copy)
            changed += 1
    return changed


def _group_of(binding: Binding) -> _Group:
    return binding.fingerprint, binding.protocol


def _grouped(bindings: list[Binding]) -> dict[_Group, list[Binding]]:
    groups: dict[_Group, list[Binding]] = {}
    for binding in bindings:
        if binding.side == "sender":
            groups.setdefault(_group_of(binding), []).append(binding)
    return groups


def _content(binding: Binding) -> Binding:
    """Return a binding without the parts that each address has for itself."""
    return replace(binding, target="", approval=None)


def _destination(binding: Binding) -> tuple[str, ...] | str:
    """Return what a binding calls: a typed task, in any version, or else a prose protocol."""
    return binding.calls if binding.document is None else binding.protocol
