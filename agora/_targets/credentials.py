"""The headers that a sender adds, and which target gets which token."""

import contextvars
import re
import threading
from collections.abc import Awaitable, Callable, Mapping

from agora._errors import ErrorCode, NotExecutedError, printable, setting_error
from agora._loops import Portal
from agora._targets.urls import base_url

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+").fullmatch
_VALUE = re.compile(r"[\t\x20-\x7e]*").fullmatch
_FRAMING = ("Content-Length", "Content-Type", "Transfer-Encoding")

#: A bearer token, or a function that gets one.
Token = str | Callable[[], str | Awaitable[str]]
#: How long a call waits for a token function that another call is asking.
TOKEN_SECONDS = 120

_being_asked = contextvars.ContextVar[tuple["_TokenSource", ...]]("being_asked", default=())


class _Bearer(str):
    """An `Authorization` header that was made of `token=`, and was not given in `headers=`."""

    #: Where the next one comes from, if `token=` was a function.
    source: "_TokenSource | None" = None


class _TokenSource:
    """Keeps what a token function last gave. Threads that need a new token share one answer."""

    def __init__(self, function: Callable[[], object]) -> None:
        self._function = function
        self._lock = threading.Lock()
        self._header: _Bearer | None = None

    def header(self, rejected: _Bearer | None = None) -> _Bearer:
        """Return the header. Ask the function if there is none yet, or only the rejected one."""
        if self in _being_asked.get():
            raise _no_token("made a call that needs its own token. Use another Sender for that")
        if not self._lock.acquire(timeout=TOKEN_SECONDS):
            raise _no_token(f"has not returned in {TOKEN_SECONDS} seconds")
        try:
            if self._header is None or self._header is rejected:
                self._header = _Bearer(f"Bearer {contextvars.copy_context().run(self._ask)}")
                self._header.source = self
            return self._header
        finally:
            self._lock.release()

    def _ask(self) -> str:
        _being_asked.set((*_being_asked.get(), self))
        try:
            with Portal() as portal:
                token = portal.resolve(self._function())
        except Exception as error:
            raise _no_token(f"raised {printable(type(error).__name__)}") from error
        if not isinstance(token, str):
            raise setting_error(f"The token function must return text, not {type(token).__name__}.")
        return check_token(token)


def _no_token(why: str) -> NotExecutedError:
    return NotExecutedError(f"The token function {why}. Nothing ran.", code=ErrorCode.UNAUTHORIZED)


def with_latest_token(headers: Mapping[str, str], *, was_rejected: bool) -> Mapping[str, str]:
    """Return headers with the newest token, or the very same headers if theirs has no function."""
    header = headers.get("Authorization")
    if not isinstance(header, _Bearer) or header.source is None:
        return headers
    return {**headers, "Authorization": header.source.header(header if was_rejected else None)}


def is_header(name: str, value: str) -> bool:
    """Say whether a name and a value can be sent as one header, exactly as they are."""
    return bool(_NAME(name) and _VALUE(value))


def check_token(token: object) -> str:
    """Return a token without the space around it, or raise the error for a bad setting."""
    if callable(token):
        raise setting_error("A token must be text here. A function goes to Sender(token=).")
    if not (isinstance(token, str) and token.strip() and _VALUE(token.strip())):
        hint = " A pair goes to agora.openapi.RemoteServer." if isinstance(token, tuple) else ""
        raise setting_error(f"A token must be non-empty ASCII text on one line.{hint}")
    return token.strip()


def bearer(token: object) -> dict[str, str]:
    """Return the header that carries a bearer token."""
    return {"Authorization": _Bearer(f"Bearer {check_token(token)}")}


def token_in(headers: Mapping[str, str]) -> str | None:
    """Return the user's `token=`, for a target that takes it in some other way than as a bearer."""
    header = headers.get("Authorization")
    return header.removeprefix("Bearer ") if isinstance(header, _Bearer) else None


class Credentials:
    """The headers and tokens that a user gave, checked once."""

    def __init__(
        self, token: Token | Mapping[str, Token] | None, headers: Mapping[str, str] | None
    ) -> None:
        self._headers = {}
        for name, value in (headers or {}).items():
            if not (isinstance(value, str) and is_header(name, value)):
                raise setting_error(f"The header {name!r} must be ASCII text on one line.")
            if name.title() not in _FRAMING:
                self._headers[name.title()] = value
        self._by_target: dict[str, str | _TokenSource] = {}
        self._for_all = None
        if isinstance(token, Mapping):
            self._by_target = {base_url(url): _checked(each) for url, each in token.items()}
        elif token is not None:
            self._for_all = _checked(token)

    def headers(self, target: str, token: str | None) -> Mapping[str, str]:
        """Return the headers for the target with that label. A `token` replaces any other."""
        chosen = self._by_target.get(target, self._for_all) if token is None else token
        if chosen is None:
            return self._headers
        if isinstance(chosen, _TokenSource):
            return {**self._headers, "Authorization": chosen.header()}
        return {**self._headers, **bearer(chosen)}


def _checked(token: Token) -> str | _TokenSource:
    return _TokenSource(token) if callable(token) else check_token(token)
