"""Protocol documents: metadata, a separator, then prose."""

import os
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from agora._errors import AgoraError, ErrorCode
from agora._json import BadValue
from agora._limits import MIB
from agora._wire.hashes import hash_of
from agora._wire.metadata import read_yaml, write_value

MAX_DOCUMENT_BYTES = MIB
RUNS = "runs"

_OPENING = re.compile(r"\ufeff?\s*---[ \t]*(#[^\r\n]*)?\r?\n")
_SEPARATOR = re.compile(r"^---[ \t]*\r?$", re.MULTILINE)
_INDENTED_SEPARATOR = re.compile(r"^[ \t]+---[ \t]*\r?$", re.MULTILINE)


class Offer(NamedTuple):
    """A typed task as a peer published it. Its schemas have not been checked."""

    id: str
    input_schema: Any
    output_schema: Any
    #: The errors that it declares.
    errors: Any = None


@dataclass(frozen=True)
class Document:
    """A protocol document that has been read. Its SHA-1 `hash` names it on the wire."""

    text: str
    hash: str
    metadata: dict[str, Any]
    #: The number of values in the metadata.
    size: int

    @property
    def name(self) -> str:
        return str(self.metadata.get("name") or "")

    @property
    def description(self) -> str:
        return str(self.metadata.get("description") or "")

    @property
    def multiround(self) -> bool:
        return str(self.metadata.get("multiround")).lower() in ("true", "yes", "on")

    @property
    def has_runs(self) -> bool:
        """Whether it declares the runs extension, so that its hash proves that keys are heeded."""
        extensions = self.metadata.get("extensions")
        return isinstance(extensions, list) and RUNS in extensions

    @property
    def task(self) -> Offer | None:
        """The typed task that it defines. A prose protocol has none."""
        task = self.metadata.get("task")
        if not (isinstance(task, dict) and isinstance(task.get("id"), str)):
            return None
        schemas = (task.get("input_schema", {}), task.get("output_schema", {}))
        return Offer(task["id"], *schemas, task.get("errors"))


def read_document(text: str) -> Document:
    """Read a document, whose metadata stands before one line `---`, or between two."""
    require_text(text)
    try:
        if len(text.encode()) > MAX_DOCUMENT_BYTES:
            raise BadValue.at((), f"it is over {MAX_DOCUMENT_BYTES:,} bytes")
        opening = _OPENING.match(text)
        start = opening.end() if opening else 0
        separator = _SEPARATOR.search(text, start)
        if separator is None:
            raise BadValue.at((), _why_undivided(text))
        metadata, size = read_yaml(text[start : separator.start()])
        if not isinstance(metadata, dict):
            raise BadValue.at(
                (),
                "its metadata must have the keys name, description and multiround, each followed "
                "by a colon and an ordinary space",
            )
    except (BadValue, UnicodeError) as error:
        raise not_a_document(str(error)) from None
    return Document(text, hash_of(text), metadata, size)


def not_a_document(why: str) -> AgoraError:
    return AgoraError(f"Not a protocol document: {why}.", code=ErrorCode.INVALID_DOCUMENT)


def require_text(text: object) -> None:
    """Raise unless a user passed a document as text."""
    if isinstance(text, os.PathLike):
        raise not_a_document('it is a path. Pass its text: path.read_text(encoding="utf-8")')
    if not isinstance(text, str):
        raise not_a_document(f"it must be text, not {type(text).__name__}")


def require_whole_metadata(document: Document) -> None:
    """Raise unless a document has the metadata that the specification asks of a published one."""
    for key, kind in (("name", str), ("description", str), ("multiround", bool)):
        if not isinstance(document.metadata.get(key), kind):
            form = "text" if kind is str else "true or false"
            raise not_a_document(f"its metadata must give {key} as {form}")


def _why_undivided(text: str) -> str:
    """Guess at the mistake in a document that has no separator."""
    if not text.strip():
        return "it is empty"
    if "\r---" in text:
        return "its lines must end in LF or CRLF, not in CR alone"
    why = "no line `---` ends its metadata"
    if _INDENTED_SEPARATOR.search(text):
        return (
            f"{why}, since that line is indented. Remove the indentation, as textwrap.dedent does"
        )
    return why if "\n" in text else f"{why}. Pass the text itself, not a file's name or a URL"


def write_document(name: str, description: str, prose: str, task: Offer | None = None) -> str:
    """Write a document that both the standard and agora-protocol read alike.

    The one wants no `---` before the metadata, and the other needs it. The opening line suits both:
    it is YAML's own start marker, and its comment keeps it from being a separator.
    """
    lines = [
        "--- # agora",
        f"name: {write_value(name)}",
        f"description: {write_value(description)}",
        "multiround: false",
    ]
    if task is not None:
        lines.append(f"extensions: {write_value([RUNS])}")
        fields = task._asdict()
        if not task.errors:
            del fields["errors"]
        lines += ["task:", *(_task_line(key, value) for key, value in fields.items())]
    return "\n".join([*lines, "---", prose])


def with_stand_in_description(document: Document) -> str:
    """Return the text of a task's document, with a sentence in place of its blank description."""
    blank_line = f"\ndescription: {write_value(document.description)}\n"
    stand_in = f"The task {document.name}."
    return document.text.replace(blank_line, f"\ndescription: {write_value(stand_in)}\n", 1)


def _task_line(key: str, value: Any) -> str:
    try:
        return f"  {key}: {write_value(value)}"
    except BadValue as error:
        raise AgoraError(
            f"In its {key}, {error}. Shorten it.", code=ErrorCode.INVALID_DOCUMENT
        ) from None
