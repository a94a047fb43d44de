"""Parsing a specification within the limits, and joining its files into one document."""

import hashlib
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import urljoin

from agora import _json
from agora._errors import AgoraError, ErrorCode, printable
from agora._json import BadValue, TooComplex
from agora._limits import MIB
from agora._wire.metadata import read_yaml

MAX_BYTES = 32 * MIB
MAX_VALUES = 2_000_000
MAX_DEPTH = 200
MAX_FILES = 5000

#: The key under which a joined document holds its other files.
FILES = "x-agora-files"
#: The key under which it holds the reason for each file that could not be read.
UNREAD_FILES = "x-agora-unread-files"

_REFERENCE_TO_A_FILE = re.compile(rb'"\$ref":"[^#"]')

Document = dict[str, Any]


def unusable(name: str, error: BadValue) -> AgoraError:
    """Make the error for a specification that cannot be read at all."""
    code = ErrorCode.TOO_LARGE if isinstance(error, TooComplex) else ErrorCode.INVALID_DOCUMENT
    return AgoraError(f"The specification {name} cannot be used: {error}.", code=code)


def from_mapping(mapping: Mapping[str, Any]) -> Document:
    """Return a copy of a user's dict as JSON data. Raises BadValue.

    A dict can hold one list many times over, or hold itself, so it is measured before it is copied.
    """
    level: list[Any] = [mapping]
    count = 0
    for _ in range(MAX_DEPTH):
        inner: list[Any] = []
        for value in level:
            if isinstance(value, Mapping | list | tuple):
                count += len(value)
                if count > MAX_VALUES:
                    raise TooComplex.at((), f"it has over {MAX_VALUES:,} values")
                inner.extend(value.values() if isinstance(value, Mapping) else value)
        if not inner:
            return _as_specification(_json.plain_copy(dict(mapping)))
        level = inner
    raise TooComplex.at((), f"it is nested more than {MAX_DEPTH} levels deep, or holds itself")


def from_files(content: bytes, location: str, read_file: Callable[[str], bytes]) -> Document:
    """Parse a specification, and take in the files that it refers to. Raises BadValue.

    Args:
        content: The first file.
        location: Its URL, against which references are resolved.
        read_file: Returns the content at another URL, or raises BadValue with the reason why not.
    """
    parser = _Parser()
    document = _as_specification(parser.parse(content))
    if _REFERENCE_TO_A_FILE.search(_json.dumps(document)):
        _join_files(document, location, lambda url: parser.parse(read_file(url)))
    return document


class _Parser:
    """Parses the files of one specification, which share the limits between them."""

    def __init__(self) -> None:
        self._bytes_left = MAX_BYTES
        self._values_left = MAX_VALUES

    def parse(self, content: bytes) -> Any:
        self._bytes_left -= len(content)
        if self._bytes_left < 0:
            raise TooComplex.at((), f"it is over {MAX_BYTES // MIB} MiB")
        text = _json.decode_file(content)
        if text.lstrip().startswith(("{", "[")):
            return _json.loads(text)
        data, values = read_yaml(text, self._values_left)
        self._values_left -= values
        return data


def _as_specification(data: Any) -> Document:
    """Return data if it says that it is a specification, in a version that we read."""
    version = data.get("openapi", data.get("swagger")) if isinstance(data, dict) else None
    if version is None:
        first = next(iter(data), "") if isinstance(data, dict) else data
        found = f"begins with {printable(first, 40)!r}" if first else "is empty"
        raise BadValue.at((), f'it has no "openapi" or "swagger" key, and {found}')
    if str(version).partition(".")[0] not in ("2", "3"):
        raise BadValue.at((), f"its version is {printable(version, 20)}, and not 2.0 or 3.x")
    document: Document = data
    return document


def _join_files(document: Document, location: str, load: Callable[[str], Any]) -> None:
    """Put each file that is referred to inside `document`, and point the references there."""
    files: dict[str, Any] = {}
    unread: dict[str, str] = {}
    pending = [(location, document)]

    def place_of(url: str) -> str:
        if url == location:
            return "#"
        key = _key_of(url, location)
        if key not in files and key not in unread:
            if len(files) + len(unread) >= MAX_FILES:
                raise TooComplex.at((), f"it has over {MAX_FILES:,} files")
            try:
                files[key] = load(url)
                pending.append((url, files[key]))
            except TooComplex:
                raise
            except BadValue as error:
                unread[key] = f"{printable(url, 200)} was not read: {error}"
        return f"#/{FILES}/{key}"

    while pending:
        url, content = pending.pop()
        # YAML's aliases put one object in several places, and it must be rewritten only once.
        holders = {id(holder): holder for holder in _references_in(content)}
        for holder in holders.values():
            address, _, fragment = holder["$ref"].partition("#")
            try:
                holder["$ref"] = place_of(urljoin(url, address)) + fragment
            except ValueError:  # It is no URL, so it fails when it is followed.
                continue
    document[FILES] = files
    document[UNREAD_FILES] = unread


def _key_of(url: str, first_url: str) -> str:
    """Name a file, in the same way wherever the specification's folder is."""
    relative = url.removeprefix(posixpath.dirname(first_url))
    stem = re.sub(r"\W", "_", posixpath.basename(relative).partition(".")[0], flags=re.ASCII)
    return f"{stem[:60]}.{hashlib.sha256(relative.encode()).hexdigest()[:12]}"


def _references_in(data: Any) -> Iterator[dict[str, Any]]:
    pending = [data]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            if isinstance(value.get("$ref"), str):
                yield value
            pending.extend(value.values())
        elif isinstance(value, list):
            pending.extend(value)
