"""OAuth's client credentials flow: exchanging a client's id and secret for a bearer token."""

import math
import time
from urllib.parse import quote_plus, urlencode

from agora import _json
from agora._errors import ErrorCode, NotExecutedError
from agora._json import BadValue
from agora._schema.notes import as_object
from agora._targets.context import CallContext
from agora._targets.credentials import is_header
from agora._targets.http.origin import Origin
from agora._targets.openapi import media
from agora._targets.openapi.replies import error_of
from agora._targets.openapi.security import basic
from agora._targets.openapi.specification import as_text
from agora._wire.exchange import HttpRequest

#: The share of a token's life for which it is used, so that none expires on its way.
_SHARE_OF_LIFETIME = 0.9


class AccessTokens:
    """The tokens that one origin has issued, each kept until it is about to expire."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        #: By what was asked for: the token, and when to replace it, by `time.monotonic`.
        self._kept: dict[tuple[object, ...], tuple[str, float]] = {}

    def get(
        self, path: str, client: tuple[str, str], scopes: tuple[str, ...], context: CallContext
    ) -> str:
        """Return a token from the endpoint at `path`. If there is none, nothing has run."""
        key = (path, client, scopes)
        token, good_until = self._kept.get(key, ("", 0.0))
        if time.monotonic() >= good_until:
            token, seconds = self._fetch(path, client, scopes, context)
            self._kept[key] = (token, time.monotonic() + seconds * _SHARE_OF_LIFETIME)
        return token

    def forget(self) -> bool:
        """Drop the tokens, since the service has refused one. Return whether there were any."""
        had_any = bool(self._kept)
        self._kept = {}
        return had_any

    def _fetch(
        self, path: str, client: tuple[str, str], scopes: tuple[str, ...], context: CallContext
    ) -> tuple[str, float]:
        form = {"grant_type": "client_credentials"}
        if scopes:
            form["scope"] = " ".join(scopes)
        headers = {
            "Authorization": basic((quote_plus(client[0]), quote_plus(client[1]))),
            "Content-Type": media.FORM,
            "Accept": media.JSON,
        }
        request = HttpRequest("POST", path, headers, urlencode(form).encode(), repeatable=True)
        reply = self._origin.send(request, context)
        what = f"The token endpoint of {self._origin.url}"
        if reply.status != 200:
            error = error_of(reply, what, only_reads=True)
            code = ErrorCode.UNAUTHORIZED if reply.status in (400, 401) else error.code
            raise NotExecutedError(error.message, code=code, status=reply.status)
        try:
            fields = as_object(_json.loads(reply.body))
        except BadValue:
            fields = {}
        token = as_text(fields.get("access_token"))
        if not (token and is_header("Authorization", token)):
            raise NotExecutedError(f"{what} gave no access_token.", code=ErrorCode.INVALID_REPLY)
        seconds = fields.get("expires_in")
        return token, seconds if isinstance(seconds, int | float) else math.inf
