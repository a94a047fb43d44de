"""HTTP messages as the JSON data that patterns look at.

The standard library reads them, since Agora's own readers forgive faults that the kit must see.
"""

import contextlib
import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple, NoReturn

_SHOWN_BYTES = 16 * 1024
_LINE_END = re.compile(r"\r\n|\r|\n")


class Seen(NamedTuple):
    """What one step saw."""

    subject: dict[str, Any]
    #: For the report: still the peer's raw text.
    transcript: list[str]


class CannotRun(Exception):
    """The check cannot go on, which says nothing about whether the peer conforms."""


def _not_json(word: str) -> NoReturn:
    raise ValueError(word)


def as_json(content: bytes | str) -> dict[str, Any]:
    """`{"json": VALUE}`, or nothing if the content is not JSON in UTF-8."""
    with contextlib.suppress(ValueError, RecursionError):
        text = content if isinstance(content, str) else content.decode()
        return {"json": json.loads(text, parse_constant=_not_json)}
    return {}


def message(headers: Iterable[tuple[str, str]], body: bytes) -> dict[str, Any]:
    fields = {
        "headers": {name.lower(): value for name, value in headers},
        "text": body.decode(errors="replace"),
        **as_json(body),
    }
    envelope = fields.get("json")
    if isinstance(envelope, dict) and isinstance(envelope.get("body"), str):
        fields["inner"] = as_json(envelope["body"])
    return fields


def events_in(text: str) -> list[dict[str, Any]]:
    """Return the whole events in a `text/event-stream`, each with the fields that it states."""
    events: list[dict[str, Any]] = []
    fields: dict[str, Any] = {}
    for line in _LINE_END.split(text.removeprefix("\ufeff"))[:-1]:
        name, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if not line:
            if "data" in fields:
                data = "\n".join(fields["data"])
                events.append({**fields, "data": data, **as_json(data)})
            fields = {}
        elif name == "data":
            fields.setdefault("data", []).append(value)
        elif name in ("id", "event", "retry"):
            fields[name] = value
    return events


def misnumbered(events: list[dict[str, Any]]) -> list[Any]:
    """Return the id of each event that is not its own `sequence`, or does not follow the last."""
    wrong = []
    last = None
    for event in events:
        number = event["json"].get("sequence") if isinstance(event.get("json"), dict) else None
        if event.get("id") != str(number) or (isinstance(last, int) and number != last + 1):
            wrong.append(event.get("id"))
        last = number
    return wrong


def streamed(events: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the items of a stream, however it has grouped them, and its last event's data."""
    bodies = [event.get("json") for event in events]
    groups = [body.get("result") for body in bodies if isinstance(body, dict)]
    items = [item for group in groups if isinstance(group, list) for item in group]
    return {"items": items, "last": bodies[-1] if bodies else None}


def transcribe(mark: str, start: str, headers: Iterable[tuple[str, str]], body: bytes) -> list[str]:
    lines = [start, *(f"{name}: {value}" for name, value in headers)]
    if body:
        lines.append(body[:_SHOWN_BYTES].decode(errors="backslashreplace"))
    if len(body) > _SHOWN_BYTES:
        lines.append(f"({len(body):,} bytes in all)")
    return [f"{mark} {line}" for line in lines]
