"""Who is calling."""

import hashlib
import hmac
import logging
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeGuard

from agora import _json
from agora._errors import ErrorCode, NotExecutedError, setting_error
from agora._loops import Portal
from agora._schema.functions.signature import is_generator
from agora._wire.bounds import RUN_DEPTH, require_readable

MAX_CLAIMS_BYTES = 64 * 1024


@dataclass(frozen=True)
class Caller:
    """What an `auth` function returns if it knows more of a caller than a name.

    Attributes:
        name: Becomes `ctx.caller`. Runs, keys and conversations belong to this name.
        claims: JSON data, such as roles, which becomes `ctx.claims`. It is stored with each run
            that the caller starts, so leave secrets out.
    """

    name: str
    _: KW_ONLY
    claims: Mapping[str, Any] = field(default_factory=dict)


_Identity = str | Caller | None
Auth = Mapping[str, str] | Callable[[Mapping[str, str]], _Identity | Awaitable[_Identity]]

_UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")
_WHAT_TO_RETURN = (
    "It must return the caller's name as a str, an agora.Caller, or None to refuse the request."
)

log = logging.getLogger("agora.receiver")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _is_text(value: object) -> TypeGuard[str]:
    """Say whether a value is text that is not empty, and that a store would take."""
    return isinstance(value, str) and bool(value) and not _UNSTORABLE.search(value)


def _as_caller(result: object) -> Caller | None:
    """Return the caller that an auth function's result names, with its claims as plain JSON."""
    if not isinstance(result, Caller):
        return Caller(result) if _is_text(result) else None
    try:
        text = _json.dumps(dict(result.claims))
        require_readable(text, depth=RUN_DEPTH)
    except (_json.BadValue, TypeError, ValueError):
        return None
    if not _is_text(result.name) or len(text) > MAX_CLAIMS_BYTES:
        return None
    return Caller(result.name, claims=_json.loads(text))


def _describe_mistake(result: object) -> str:
    """Say what is wrong with an auth function's result. Leave out its value, a secret perhaps."""
    if isinstance(result, Caller) and _is_text(result.name):
        found = f"claims that are not a JSON object of up to {MAX_CLAIMS_BYTES:,} bytes"
    elif isinstance(result, Caller):
        found = "a Caller whose name is not text"
    elif isinstance(result, str):
        found = "a name that holds a NUL or a lone surrogate"
    elif result is True:
        found = "True"
    else:
        found = f"a value of type {type(result).__name__}"
    return f"The receiver's auth function returned {found}. {_WHAT_TO_RETURN}"


class Authenticator:
    """Names the caller of each request, by a table of tokens or by the owner's function."""

    def __init__(self, auth: Auth) -> None:
        self.setting = auth
        if isinstance(auth, Mapping):
            if not all(_is_text(x) and x.strip() for pair in auth.items() for x in pair):
                raise setting_error("Each token and caller name in auth must be non-empty text.")
            self._tokens = [(_digest(token.strip()), name) for token, name in auth.items()]
            self._identify: Callable[[Mapping[str, str]], object] = self._by_token
        elif not callable(auth):
            raise setting_error("auth must be {token: caller name}, or a function of the headers.")
        elif is_generator(auth):
            raise setting_error(f"auth must not yield. {_WHAT_TO_RETURN}")
        else:
            self._identify = auth

    def caller(self, headers: Mapping[str, str]) -> Caller:
        """Return the caller, or raise a `NotExecutedError` that says why there is none."""
        try:
            with Portal() as portal:
                result = portal.resolve(self._identify(headers))
            names_nobody = not result
        except Exception:
            log.exception("The auth function failed.")
            raise NotExecutedError(
                "The receiver could not check the credentials.",
                code=ErrorCode.UNAVAILABLE,
                status=503,
            ) from None
        if caller := _as_caller(result):
            return caller
        if names_nobody:
            message = "The bearer token is missing or wrong."
        else:
            message = _describe_mistake(result)
            log.error("%s", message)
        raise NotExecutedError(message, code=ErrorCode.UNAUTHORIZED, status=401)

    def _by_token(self, headers: Mapping[str, str]) -> str | None:
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        # Equal-length digests and no early exit: the time taken says nothing about any token.
        offered = _digest(token.strip())
        names = [name for known, name in self._tokens if hmac.compare_digest(known, offered)]
        return names[0] if names and scheme.lower() == "bearer" else None
