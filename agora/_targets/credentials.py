"""The headers that a sender adds, and which target gets which token."""

import re
from collections.abc import Mapping

from agora._errors import setting_error
from agora._targets.urls import base_url

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+").fullmatch
_VALUE = re.compile(r"[\t\x20-\x7e]*").fullmatch
_FRAMING = ("Content-Length", "Content-Type", "Transfer-Encoding")


class _Bearer(str):
    """An `Authorization` header that was made of `token=`, and was not given in `headers=`."""


def is_header(name: str, value: str) -> bool:
    """Say whether a name and a value can be sent as one header, exactly as they are."""
    return bool(_NAME(name) and _VALUE(value))


def check_token(token: object) -> str:
    """Return a token without the space around it, or raise the error for a bad setting."""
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
        self, token: str | Mapping[str, str] | None, headers: Mapping[str, str] | None
    ) -> None:
        self._headers = {}
        for name, value in (headers or {}).items():
            if not (isinstance(value, str) and is_header(name, value)):
                raise setting_error(f"The header {name!r} must be ASCII text on one line.")
            if name.title() not in _FRAMING:
                self._headers[name.title()] = value
        self._by_target = {}
        if isinstance(token, Mapping):
            self._by_target = {base_url(url): bearer(each) for url, each in token.items()}
        elif token is not None:
            self._headers.update(bearer(token))

    def headers(self, target: str, token: str | None) -> Mapping[str, str]:
        """Return the headers for the target with that label. A `token` replaces any other."""
        own = self._by_target.get(target) if token is None else bearer(token)
        return {**self._headers, **own} if own else self._headers
