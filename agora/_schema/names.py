"""Matching names across case and separator styles."""

from collections import defaultdict
from collections.abc import Collection


def fold(name: str) -> str:
    return name.replace("_", "").replace("-", "").casefold()


def pair_names(ours: Collection[str], theirs: Collection[str]) -> dict[str, str]:
    """Pair equal names, then the names that differ only in style and have no rival."""
    pairs = {name: name for name in ours if name in theirs}
    groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((ours, theirs)):
        for name in names:
            if name not in pairs:
                groups[fold(name)][side].append(name)
    for left, right in groups.values():
        if len(left) == len(right) == 1:
            pairs[left[0]] = right[0]
    return pairs
