"""A specification's security schemes, and which of the user's secrets each one gets."""

import base64
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from agora._errors import printable, setting_error
from agora._json import BadValue
from agora._schema.notes import as_object
from agora._targets.credentials import check_token
from agora._targets.openapi import swagger
from agora._targets.openapi.specification import Entry, Specification, as_list, as_text

#: A key or a bearer token; or a user name and a password; or a client's id and secret.
Secret = str | tuple[str, str]
#: One secret for whichever scheme can take it, or one for each of several schemes, by name.
TokenSetting = Secret | Mapping[str, Secret]

#: How descriptions state a word that must go before a key, since the standard has no field for it.
_STATED_PREFIX = re.compile(
    r"\b(bearer)\b|(?:prepended|prefixed) (?:with|by) [\"'`]([\w-]+) ?[\"'`]", re.IGNORECASE
)


class Scheme(NamedTuple):
    """One way in which a service takes a secret."""

    #: "bearer", "basic" or "key".
    kind: str
    place: str = "header"
    parameter: str = "Authorization"
    #: The word that goes before a token in the `Authorization` header.
    prefix: str = ""
    #: Where a client's id and secret are exchanged for a token, if the scheme allows that.
    token_url: str = ""

    def takes(self, secret: Secret) -> bool:
        return isinstance(secret, str) or self.kind == "basic" or bool(self.token_url)

    def spell(self, secret: Secret) -> str:
        """Return the value that carries a secret."""
        if self.kind == "basic":
            return basic(secret)
        assert isinstance(secret, str)
        has_own_prefix = self.kind == "key" and " " in secret
        return secret if has_own_prefix or not self.prefix else f"{self.prefix} {secret}"


class Choice(NamedTuple):
    """A secret, and the scheme by which one request carries it."""

    scheme: Scheme
    secret: Secret
    scopes: tuple[str, ...] = ()


_BEARER = Scheme("bearer", prefix="Bearer")
_BASIC = Scheme("basic")


def basic(secret: Secret) -> str:
    """Return the `Authorization` header for HTTP Basic. A lone key is a user with no password."""
    pair = secret if isinstance(secret, str) else ":".join(secret)
    if ":" not in pair:
        pair += ":"
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


def checked(token: object) -> TokenSetting | None:
    """Return what a user gave as `token=`, or raise the error for a bad setting."""
    if isinstance(token, Mapping):
        return {str(name): _checked_secret(secret) for name, secret in token.items()}
    return None if token is None else _checked_secret(token)


def _checked_secret(secret: object) -> Secret:
    match secret:
        case (str(name), str(password)):
            return name, password
    return check_token(secret)


def read_schemes(spec: Specification) -> dict[str, Scheme]:
    """Return the security schemes by name, without those that we cannot use."""
    components = as_object(spec.document.get("components"))
    listed = {
        **as_object(spec.document.get("securityDefinitions")),
        **as_object(components.get("securitySchemes")),
    }
    schemes = {}
    for name, node in listed.items():
        try:
            scheme = _read_scheme(swagger.upgrade_scheme(spec.follow(node)))
        except BadValue:
            continue
        if scheme is not None:
            schemes[name] = scheme
    return schemes


def _read_scheme(definition: dict[str, Any]) -> Scheme | None:
    kind = definition.get("type")
    if kind in ("oauth2", "openIdConnect"):
        flow = as_object(as_object(definition.get("flows")).get("clientCredentials"))
        return _BEARER._replace(token_url=as_text(flow.get("tokenUrl")))
    if kind == "http":
        return {"bearer": _BEARER, "basic": _BASIC}.get(as_text(definition.get("scheme")).lower())
    place = as_text(definition.get("in"))
    parameter = as_text(definition.get("name"))
    if kind != "apiKey" or place not in ("header", "query", "cookie") or not parameter:
        return None
    stated = _STATED_PREFIX.search(as_text(definition.get("description")))
    if stated and parameter.lower() == "authorization":
        return Scheme("key", place, parameter, "Bearer" if stated[1] else stated[2])
    return Scheme("key", place, parameter)


def check_names(token: TokenSetting | None, schemes: dict[str, Scheme]) -> None:
    """Refuse secrets that are given by name, unless each has a scheme that takes it."""
    if not isinstance(token, Mapping):
        return
    for name, secret in token.items():
        if name not in schemes:
            raise setting_error(
                f"token= names the scheme {name!r}, and the specification has "
                f"{printable(', '.join(schemes)) or 'none'}."
            )
        if not schemes[name].takes(secret):
            raise setting_error(f"The scheme {name!r} takes one token, and not a pair.")


def choose(
    spec: Specification, entry: Entry, schemes: dict[str, Scheme], token: TokenSetting
) -> list[Choice]:
    """Return the secrets to send with one operation, each with its scheme.

    An operation that declares no security gets them too, since that is often a mistake.
    """
    listed = as_list(entry.definition.get("security", spec.document.get("security")))
    # Each requirement is one way in: the schemes that are all needed, with their scopes.
    requirements = [each for each in listed if isinstance(each, dict) and each]
    scopes = {
        name: tuple(map(str, as_list(requirement[name])))
        for requirement in reversed(requirements)
        for name in requirement
    }
    if isinstance(token, Mapping):
        met = [requirement for requirement in requirements if requirement.keys() <= token.keys()]
        names = list(met[0] if met else token)
        return [Choice(schemes[name], token[name], scopes.get(name, ())) for name in names]

    usable = [name for name, scheme in schemes.items() if scheme.takes(token)]
    candidates = [name for name in usable if name in scopes] or usable
    if not candidates:
        return [Choice(_BEARER if isinstance(token, str) else _BASIC, token)]
    name = min(candidates, key=lambda name: _rank(schemes[name], token))
    return [Choice(schemes[name], token, scopes.get(name, ()))]


def _rank(scheme: Scheme, secret: Secret) -> int:
    """Rank a scheme for a lone secret. The lowest is chosen."""
    if not isinstance(secret, str):
        return 0 if scheme.token_url else 1
    preferences = [
        scheme.kind == "bearer",
        scheme.kind == "key" and scheme.parameter.lower() == "authorization",
        scheme.kind == "key" and scheme.place != "query",  # since servers log their queries
        scheme.kind == "key",
        True,
    ]
    return preferences.index(True)
