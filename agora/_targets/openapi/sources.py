"""Where a specification comes from: a dict, a file, a URL, or a usual path of a service."""

import functools
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from agora._errors import AgoraError, ErrorCode, NotExecutedError, printable
from agora._json import BadValue
from agora._targets.context import CallContext
from agora._targets.http.origin import Origin
from agora._targets.openapi import loading
from agora._targets.openapi.request import PATH_CHARACTERS
from agora._targets.openapi.specification import Specification
from agora._targets.urls import base_url
from agora._wire.envelope import http_error
from agora._wire.exchange import HttpReply, HttpRequest

#: Where frameworks serve a specification.
USUAL_PATHS = (
    "/openapi.json",
    "/openapi.yaml",
    "/swagger.json",
    "/swagger.yaml",
    "/swagger.v1.json",
    "/spec.json",
    "/v3/api-docs",
    "/v2/api-docs",
    "/swagger/v1/swagger.json",
    "/api/openapi.json",
    "/api/schema/",
)
#: How long one place may take to answer while a specification is looked for.
PROBE_SECONDS = 30

_ACCEPT = "application/json, application/yaml;q=0.9, */*;q=0.1"
_FILE_TYPES = (".json", ".yaml", ".yml")
_DOCUMENTATION_PAGE = re.compile(r"/(docs?|redoc|swagger[\w.-]*|api-?docs)$", re.IGNORECASE)


def read_dict(mapping: Mapping[str, Any]) -> Specification:
    try:
        return Specification(loading.from_mapping(mapping))
    except BadValue as error:
        raise loading.unusable("in this dict", error) from None


def read_file(path: Path) -> Specification:
    """Read a specification, with the files beside it that it refers to."""
    try:
        content = _read_bounded(path)
    except OSError as error:
        raise AgoraError(
            f"Cannot read the specification {printable(path)}: {error.strerror}. "
            "A URL must begin with http:// or https://.",
            code=ErrorCode.INVALID_TARGET,
        ) from None
    location = path.resolve()
    try:
        read_beside = functools.partial(_read_file_in, location.parent)
        return Specification(loading.from_files(content, location.as_uri(), read_beside))
    except BadValue as error:
        raise loading.unusable(printable(path), error) from None


def _read_bounded(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(loading.MAX_BYTES + 1)


def _read_file_in(folder: Path, url: str) -> bytes:
    """Read a file that a specification refers to. Its author may be a stranger. Raises BadValue."""
    parts = urlsplit(url)
    if parts.scheme != "file" or parts.netloc:
        raise BadValue.at((), "no other origin is fetched")
    try:
        path = Path(url2pathname(parts.path)).resolve()
        if not path.is_relative_to(folder) or path.suffix.lower() not in _FILE_TYPES:
            raise BadValue.at((), "only JSON and YAML files in the specification's folder are read")
        return _read_bounded(path)
    except OSError as error:
        raise BadValue.at((), str(error.strerror)) from None


class NothingFoundError(AgoraError):
    """There is no specification at a URL, or at the usual paths.

    Attributes:
        tried: A line for each place, which says what was there.
    """

    def __init__(self, url: str, tried: list[str], code: str = ErrorCode.NOT_FOUND) -> None:
        lines = [f"No OpenAPI specification was found at {url}. These were tried:"]
        super().__init__("\n  ".join(lines + tried), code=code)
        self.tried = tried


class UrlSource:
    """The specification at a URL, or else at a usual path. It remembers where that was."""

    def __init__(self, url: str) -> None:
        self.origin = Origin(url)
        #: The URL without its query, which may hold a key.
        self.label = base_url(url.partition("#")[0].partition("?")[0])
        parts = urlsplit(url)
        self._path = quote(parts.path, safe=PATH_CHARACTERS)
        self._query = f"?{parts.query}" if parts.query else ""
        #: Where the service is taken to be. People often copy the URL of its documentation.
        self._prefix = _DOCUMENTATION_PAGE.sub("", self._path.rstrip("/"))
        self._found_at: str | None = None
        #: The last specification, with the hash of its text, since parsing can take seconds.
        self._last_read: tuple[bytes, Specification] | None = None

    def fetch(self, context: CallContext, auth: Any) -> Specification:
        """Return the specification as it is now. `auth` is a requests auth object, or None."""
        if self._found_at is None:
            return self._search(context, auth)
        reply = self.origin.send(self._request(self._found_at, context), context, auth)
        if reply.status != 200:
            raise http_error(reply, self._shown(self._found_at), only_read=True)
        try:
            return self._parse(self._found_at, reply.body, context, auth)
        except BadValue as error:
            raise loading.unusable(self._shown(self._found_at), error) from None

    def _search(self, context: CallContext, auth: Any) -> Specification:
        own_path = (self._path or "/") + self._query
        prefix = self._prefix
        paths = [own_path]
        if not prefix.endswith(_FILE_TYPES):
            paths += [start + path for start in dict.fromkeys([prefix, ""]) for path in USUAL_PATHS]

        tried = []
        statuses = set()
        for path in paths:
            try:
                path_reached, reply = self._probe(path, context, auth)
                statuses.add(reply.status)
                if reply.status != 200:
                    raise BadValue.at((), f"HTTP {reply.status}")
                spec = self._parse(path_reached, reply.body, context, auth)
                if not path.startswith(prefix) and not _describes(spec, prefix, self.origin.url):
                    raise BadValue.at((), f"a specification with nothing under {prefix}")
            except BadValue as error:
                if len(paths) == 1 and 200 in statuses:
                    raise loading.unusable(self._shown(path), error) from None
                tried.append(f"{self._shown(path)}: {printable(error, 200)}")
                continue
            self._found_at = path_reached
            return spec
        code = ErrorCode.UNAUTHORIZED if 401 in statuses else ErrorCode.NOT_FOUND
        raise NothingFoundError(self.label, tried, code)

    def _probe(self, path: str, context: CallContext, auth: Any) -> tuple[str, HttpReply]:
        """Ask for one place. Raises BadValue unless the whole origin is at fault."""
        brief = context.renewed(min(PROBE_SECONDS, context.seconds_left))
        try:
            return self.origin.send_once(self._request(path, context), brief, auth)
        except AgoraError as error:
            is_slow = error.code == ErrorCode.TIMED_OUT and context.seconds_left > 0
            if isinstance(error, NotExecutedError) and not is_slow:
                raise
            raise BadValue.at((), error.message) from None

    def _parse(self, path: str, content: bytes, context: CallContext, auth: Any) -> Specification:
        def read_other_file(url: str) -> bytes:
            other_path = self.origin.path_of(url)
            if other_path is None:
                raise BadValue.at((), "no other origin is fetched")
            reply = self.origin.send(self._request(other_path, context), context, auth)
            if reply.status != 200:
                raise BadValue.at((), f"HTTP {reply.status}")
            return reply.body

        if content.lstrip().startswith(b"<"):
            raise BadValue.at((), "it is a web page")
        digest = hashlib.sha256(content).digest()
        last = self._last_read
        if last is not None and last[0] == digest and loading.FILES not in last[1].document:
            return last[1]
        url = self.origin.url + path
        prefix = self._prefix
        is_below = path.removeprefix(prefix) in USUAL_PATHS and path.startswith(prefix)
        document = loading.from_files(content, url, read_other_file)
        spec = Specification(document, url, mounted_at=prefix if is_below else "")
        self._last_read = (digest, spec)
        return spec

    def _request(self, path: str, context: CallContext) -> HttpRequest:
        return HttpRequest("GET", path, {**context.headers, "Accept": _ACCEPT}, repeatable=True)

    def _shown(self, path: str) -> str:
        """Return a path's URL without its query, which may hold a key."""
        return printable(self.origin.url + path.partition("?")[0])


def _describes(spec: Specification, prefix: str, origin: str) -> bool:
    """Say whether a specification at the root of an origin is for the URL that the user gave.

    Behind a gateway it may be for another service, which must not get this one's calls.
    """
    paths = (spec.base_path(entry, origin) + entry.path for entry in spec.entries)
    return any(f"{path}/".startswith(f"{prefix}/") for path in paths)
