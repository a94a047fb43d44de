"""Who is calling."""

import hashlib
import hmac
import logging
import re
from collections.abc import Callable, Mapping
from typing import TypeGuard

from agora._errors import ErrorCode, Refusal, setting_error

Auth = Mapping[str, str] | Callable[[Mapping[str, str]], str | None]

_UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")

log = logging.getLogger("agora.receiver")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _is_text(value: object) -> TypeGuard[str]:
    """Not empty, and with no character that a store would refuse."""
    return isinstance(value, str) and bool(value) and not _UNSTORABLE.search(value)


class Authenticator:
    def __init__(self, auth: Auth) -> None:
        if isinstance(auth, Mapping):
            if not all(_is_text(x) and x.strip() for pair in auth.items() for x in pair):
                raise setting_error("Each token and caller name in auth must be non-empty text.")
            self._tokens = [(_digest(token.strip()), name) for token, name in auth.items()]
            self._identify: Callable[[Mapping[str, str]], str | None] = self._by_token
        elif callable(auth):
            self._identify = auth
        else:
            raise setting_error("auth must be {token: caller name}, or a function of the headers.")

    def caller(self, headers: Mapping[str, str]) -> str:
        try:
            name = self._identify(headers)
        except Exception:
            log.exception("The auth function failed.")
            raise Refusal(
                "The receiver could not check the credentials.",
                code=ErrorCode.UNAVAILABLE,
                status=503,
            ) from None
        if not _is_text(name):
            if name:
                log.error("The auth function must return a caller's name, as valid text, or None.")
            raise Refusal(
                "The bearer token is missing or wrong.", code=ErrorCode.UNAUTHORIZED, status=401
            )
        return name

    def _by_token(self, headers: Mapping[str, str]) -> str | None:
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        # Equal-length digests and no early exit: the time taken says nothing about any token.
        offered = _digest(token.strip())
        names = [name for known, name in self._tokens if hmac.compare_digest(known, offered)]
        return names[0] if names and scheme.lower() == "bearer" else None
