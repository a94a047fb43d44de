"""A parsed specification: its operations, its references, and the path under which it is served.

Many published specifications break their own standard. So a part that has the wrong form is read
as if it were absent, wherever that cannot change what a request means.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

from agora import _json
from agora._errors import printable
from agora._json import BadValue, TooComplex
from agora._schema.contract import MAX_ID_LENGTH
from agora._schema.json_schema.walk import resolve
from agora._schema.notes import as_object
from agora._targets.openapi.loading import FILES, UNREAD_FILES, Document

MAX_OPERATIONS = 20_000
METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
#: A name in braces, in a path or in a server's URL.
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")

_MAX_REFERENCE_CHAIN = 50
#: Through how many references a change still gives an operation a new version.
_VERSION_DEPTH = 8
_REFERENCE = re.compile(rb'"\$ref":("(?:[^"\\]|\\.)*")')
_WORD = re.compile(r"[^\W_]+")


class Entry(NamedTuple):
    """One operation as the specification has it, before it is read."""

    id: str
    #: In upper case.
    method: str
    path: str
    definition: dict[str, Any]
    #: What the operations at this path share, such as parameters.
    path_item: dict[str, Any]


def short_id(entry: Entry) -> str:
    """Return an id without the path and the method that FastAPI adds to its function's name."""
    suffix = f"{re.sub(r'[^0-9A-Za-z_]', '_', entry.path)}_{entry.method.lower()}"
    return entry.id.removesuffix(suffix) or entry.id


def as_list(data: Any) -> list[Any]:
    """Return JSON data if it is an array, and otherwise an empty one."""
    return data if isinstance(data, list) else []


def as_text(data: Any) -> str:
    """Return JSON data if it is a string, and otherwise an empty one."""
    return data if isinstance(data, str) else ""


class Specification:
    """One specification, with all of its files. Raises BadValue if it has too many operations.

    Args:
        url: Where it was fetched from, or "" for a file or a dict.
        mounted_at: The base path, if the specification states none.

    Attributes:
        entries: Its operations, each with an id of its own.
        skipped: A line for each path whose operations cannot even be listed.
    """

    def __init__(self, document: Document, url: str = "", mounted_at: str = "") -> None:
        self.document = document
        self._mounted_at = mounted_at
        self.url = url
        self.is_swagger = str(document.get("openapi", "2")).startswith("2")
        self.skipped: list[str] = []
        self.entries = _with_distinct_ids(list(self._list_operations()))
        self._routes: dict[tuple[str, int], list[tuple[Entry, list[str]]]] = defaultdict(list)
        for entry in self.entries:
            steps = entry.path.partition("?")[0].split("/")
            self._routes[entry.method, len(steps)].append((entry, steps))
        self._digests: dict[tuple[str, int], bytes] = {}
        self._summaries: dict[str, tuple[bytes, list[str]]] = {}

    def routes(self, method: str, length: int) -> list[tuple[Entry, list[str]]]:
        """Return the operations of one method whose paths have that many steps, with the steps."""
        return self._routes.get((method, length), [])

    def look_up(self, reference: str) -> Any:
        """Return what a `$ref` points at. Raises BadValue."""
        if not reference.startswith("#"):
            why = f"it refers to {printable(reference, 200)}, and a dict has no files beside it"
            raise BadValue.at((), why)
        if reference.startswith(f"#/{FILES}/"):
            unread = as_object(self.document.get(UNREAD_FILES))
            if reason := unread.get(reference.split("/")[2]):
                raise BadValue.at((), printable(reason))
        try:
            return resolve(self.document, reference)
        except BadValue:
            raise BadValue.at((), f"$ref {printable(reference, 200)} points at nothing") from None

    def follow(self, node: Any) -> dict[str, Any]:
        """Return an object, or the one that it refers to. Raises BadValue."""
        found = as_object(node)
        for _ in range(_MAX_REFERENCE_CHAIN):
            if not isinstance(found.get("$ref"), str):
                return found
            beside = {key: value for key, value in found.items() if key != "$ref"}
            found = {**as_object(self.look_up(found["$ref"])), **beside}
        raise BadValue.at((), "a $ref leads back to itself")

    def version_of(self, entry: Entry) -> str:
        """Hash an operation and what it refers to. Stored bindings name this, so it must last."""
        shared = entry.path_item.get("parameters")
        text = _json.dumps([entry.id, entry.method, entry.path, entry.definition, shared])
        referred = [self._digest(reference, _VERSION_DEPTH) for reference in _references(text)]
        return hashlib.sha1(b"".join([text, *referred]), usedforsecurity=False).hexdigest()

    def server_url(self, entry: Entry, origin: str) -> str | None:
        """Return the URL that the specification gives for an operation's server, if it gives one.

        Of several, it is the one at `origin`, or else the first. Raises BadValue.
        """
        if self.is_swagger:
            host = as_text(self.document.get("host"))
            path = "/" + as_text(self.document.get("basePath")).lstrip("/")
            is_stated = bool(host) or "basePath" in self.document
            servers = [{"url": f"https://{host}{path}" if host else path}] if is_stated else []
        else:
            places = (entry.definition, entry.path_item, self.document)
            servers = next(filter(None, (as_list(place.get("servers")) for place in places)), [])
        try:
            urls = [urljoin(self.url, _with_defaults(as_object(server))) for server in servers]
            here = [url for url in urls if urlsplit(url).netloc == urlsplit(origin).netloc]
        except ValueError:
            raise BadValue.at(("servers",), "one of them is not a URL") from None
        return next(iter(here or urls), None)

    def base_path(self, entry: Entry, origin: str) -> str:
        """Return what goes before an operation's own path, with no final slash. Raises BadValue."""
        server = self.server_url(entry, origin)
        if server is None:
            has_it_already = entry.path.startswith(f"{self._mounted_at}/")
            return "" if has_it_already else self._mounted_at
        return f"/{urlsplit(server).path.strip('/')}".removesuffix("/")

    def _list_operations(self) -> Iterator[Entry]:
        count = 0
        for written, node in as_object(self.document.get("paths")).items():
            if written.startswith("x-"):
                continue
            try:
                path_item = self.follow(node)
            except BadValue as error:
                self.skipped.append(f"{printable(written, 200)}: {error}")
                continue
            # Some authors add a fragment, in order to list one path twice.
            path = "/" + written.partition("#")[0].removeprefix("/")
            for method, definition in path_item.items():
                if method.lower() in METHODS and isinstance(definition, dict):
                    count += 1
                    if count > MAX_OPERATIONS:
                        raise TooComplex.at((), f"it has over {MAX_OPERATIONS:,} operations")
                    stated_id = as_text(definition.get("operationId")).strip()
                    yield Entry(stated_id, method.upper(), path, definition, path_item)

    def _digest(self, reference: str, depth: int) -> bytes:
        """Hash what a reference points at, and what that refers to, down to `depth` references."""
        if (reference, depth) not in self._digests:
            own, references = self._summary(reference)
            inner = [self._digest(each, depth - 1) for each in references if depth > 1]
            self._digests[reference, depth] = hashlib.sha256(b"".join([own, *inner])).digest()
        return self._digests[reference, depth]

    def _summary(self, reference: str) -> tuple[bytes, list[str]]:
        """Return the hash of what a reference points at, and the references in that."""
        if reference not in self._summaries:
            try:
                text = _json.dumps(self.look_up(reference))
            except BadValue:
                text = b""
            self._summaries[reference] = (hashlib.sha256(text).digest(), _references(text))
        return self._summaries[reference]


def _references(text: bytes) -> list[str]:
    """Return the distinct references in compact JSON text."""
    return [_json.loads(quoted) for quoted in dict.fromkeys(_REFERENCE.findall(text))]


def _with_defaults(server: dict[str, Any]) -> str:
    """Return a server's URL, with the default of each variable filled in."""
    variables = as_object(server.get("variables"))

    def default(placeholder: re.Match[str]) -> str:
        return str(as_object(variables.get(placeholder[1])).get("default", ""))

    return PLACEHOLDER.sub(default, as_text(server.get("url")))


def _with_distinct_ids(entries: list[Entry]) -> list[Entry]:
    """Give an id to each operation that has no usable one of its own.

    An id that several operations claim goes to none of them, so that it cannot call the wrong one.
    """
    claims = Counter(entry.id for entry in entries)
    taken = {
        stated_id
        for stated_id, count in claims.items()
        if count == 1 and 0 < len(stated_id) <= MAX_ID_LENGTH and stated_id.isprintable()
    }
    kept = set(taken)
    uses: Counter[str] = Counter()
    named = []
    for entry in entries:
        if entry.id not in kept:
            stem = _id_from_path(entry)
            made_id = stem
            while made_id in taken:
                uses[stem] += 1
                made_id = f"{stem}_{uses[stem] + 1}"
            taken.add(made_id)
            entry = entry._replace(id=made_id)
        named.append(entry)
    return named


def _id_from_path(entry: Entry) -> str:
    """Make an id such as `get_users_by_id` of `GET /users/{id}`."""
    words = _WORD.findall(entry.path.replace("{", " by "))
    return "_".join([entry.method.lower(), *words])[: MAX_ID_LENGTH - 10]
