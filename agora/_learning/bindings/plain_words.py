"""A binding in plain words, for a person to review."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from agora._errors import printable
from agora._json import text_of

_HOW = {
    "direct": "whose name and schemas agree with it",
    "mapped": "by a mapping",
    "routine": "by a routine",
    "protocol": "by a protocol that the model follows",
}


def in_plain_words(fields: Mapping[str, Any]) -> str:
    """Describe a binding, given its fields. All that a model or a peer wrote is made printable."""
    calls = " and ".join(map(printable, fields["calls"])) or "the receiver"
    lines = [*_what_it_does(fields), *_its_checks(fields)]
    heading = f"{printable(fields['task'])} calls {calls}, {_HOW[fields['rung']]}."
    return "\n".join([heading, *(f"  {line}".rstrip() for line in lines)])


def _what_it_does(fields: Mapping[str, Any]) -> Iterator[str]:
    for task, facts in fields["relies_on"].items():
        effect = {"read": "only reads", "write": "WRITES"}.get(facts.get("effect"), "may write")
        yield f"{printable(task)} {effect}. {printable(facts.get('description', ''), 200)}"
    mapping = fields["mapping"] or {}
    for ours, entry in (mapping.get("arguments") or {}).items():
        if entry is not None:
            yield f"Your {printable(ours)} is sent as {_field(entry)}."
    for theirs, value in (mapping.get("constants") or {}).items():
        yield f"Their {printable(theirs)} is always {printable(text_of(value))}."
    for ours, entry in (mapping.get("result") or {}).items():
        if entry is not None:
            what = "result" if ours == "$" else f"result's {printable(ours)}"
            yield f"Your {what} is {_field(entry)}."
    if fields["routine"] is not None:
        yield "The routine is:"
        code = "\n".join(printable(line, 10_000) for line in fields["routine"].split("\n"))
        yield from textwrap.indent(code, "    ").rstrip().split("\n")


def _field(entry: Any) -> str:
    path = entry["field"] if isinstance(entry, dict) else entry
    text = "their whole result" if path == "$" else f"their {printable(path)}"
    values = entry.get("values") if isinstance(entry, dict) else None
    if values:
        pairs = (f"{given} becomes {text_of(value)}" for given, value in values.items())
        text += f", where {printable(', '.join(pairs))}"
    return text


def _its_checks(fields: Mapping[str, Any]) -> Iterator[str]:
    if fields["checks"]:
        yield f"It passed these checks: {printable(', '.join(fields['checks']))}."
    overruled = ", which a person overruled" if fields["approval"] == "approved" else ""
    for name, reason in fields["failed_checks"].items():
        yield f"It FAILED the check {printable(name)}{overruled}: {printable(reason)}."
    if fields["approval"] == "pending":
        yield "It waits for approval."
