"""One HTTP request and its reply, apart from any client or server."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol


class HttpRequest(NamedTuple):
    method: str
    #: Relative to the base URL: "", "/wellknown", "/conversations/ID".
    path: str
    headers: Mapping[str, str]
    body: bytes = b""


class HttpReply(NamedTuple):
    status: int
    body: bytes
    #: Names are in lower case.
    headers: Mapping[str, str] = {}


class Headers(Mapping[str, str]):
    """Header values by name, in any case."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self._values = {name.lower(): value for name, value in headers.items()}

    def __getitem__(self, name: str) -> str:
        return self._values[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class Endpoint(Protocol):
    """What a sender needs of a receiver in its own process."""

    name: str

    def _respond(self, request: HttpRequest) -> HttpReply: ...
