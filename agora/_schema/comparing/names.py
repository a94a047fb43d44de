"""Matching names across case and separator styles, and across renames."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

#: The keyword under which a field's schema lists its other names. No document has it:
#: see `notes.py`.
ALIASES = "x-aliases"

#: One word, whether it stands alone or inside a snake_case or camelCase name.
_WORD = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+")


def words_of(text: str) -> list[str]:
    """Return the words of a text or of a name, in lower case."""
    return [word.lower() for word in _WORD.findall(text)]


def fold(name: str) -> str:
    """Return a name without its style, so that `user_id`, `userId` and `user-id` are equal."""
    return name.replace("_", "").replace("-", "").casefold()


def pair_names(ours: Collection[str], theirs: Collection[str]) -> dict[str, str]:
    """Pair equal names, and then names that differ only in style, if that leaves no choice."""
    pairs = {name: name for name in ours if name in theirs}
    our_spellings = _spellings(ours, pairs)
    their_spellings = _spellings(theirs, pairs)
    for folded, our_names in our_spellings.items():
        their_names = their_spellings.get(folded, [])
        if len(our_names) == len(their_names) == 1:
            pairs[our_names[0]] = their_names[0]
    return pairs


def _spellings(names: Collection[str], paired: Collection[str]) -> dict[str, list[str]]:
    """Group the unpaired names by their folded form."""
    spellings = defaultdict(list)
    for name in names:
        if name not in paired:
            spellings[fold(name)].append(name)
    return spellings


def pair_fields(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, str]:
    """Pair two objects' `properties` by name, and what is left by the aliases that they list."""
    pairs = pair_names(ours, theirs)
    taken = set(pairs.values())
    our_names = _fields_by_alias(ours, pairs.keys())
    their_names = _fields_by_alias(theirs, taken)
    for name, our_fields in our_names.items():
        their_fields = their_names.get(name, set())
        if len(our_fields) == len(their_fields) == 1:
            (our_field,) = our_fields
            (their_field,) = their_fields
            if our_field not in pairs and their_field not in taken:
                pairs[our_field] = their_field
                taken.add(their_field)
    return pairs


def _fields_by_alias(fields: Mapping[str, Any], paired: Collection[str]) -> dict[str, set[str]]:
    """Return the unpaired fields that go by each name or alias, folded."""
    owners: dict[str, set[str]] = defaultdict(set)
    for field, node in fields.items():
        if field in paired:
            continue
        aliases = node.get(ALIASES) if isinstance(node, dict) else None
        if not isinstance(aliases, list):
            aliases = []
        for name in (field, *aliases):
            if isinstance(name, str):
                owners[fold(name)].add(field)
    return owners
