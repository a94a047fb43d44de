"""A running service: where its calls go, and the credentials that they carry."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from agora import _tracing
from agora._errors import printable, setting_error
from agora._json import BadValue
from agora._targets.context import CallContext
from agora._targets.credentials import bearer, token_in
from agora._targets.http.origin import Origin
from agora._targets.openapi import security
from agora._targets.openapi.oauth import AccessTokens
from agora._targets.openapi.operation import Operation
from agora._targets.openapi.request import PATH_CHARACTERS, Request
from agora._wire.exchange import HttpReply, HttpRequest


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the user said about a service. `agora.openapi.RemoteServer` describes each one."""

    base_url: str | None = None
    token: security.TokenSetting | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    auth: Any = field(default=None, repr=False)
    reads: Collection[str] = ()

    def headers_for_specification(self, context: CallContext) -> Mapping[str, str]:
        """Return the credentials for fetching a specification, whose schemes are not yet known."""
        own_token = bearer(self.token) if isinstance(self.token, str) else {}
        return {**context.headers, **own_token, **self.headers}


class Service:
    """Sends the requests of a specification's operations to one origin."""

    def __init__(self, origin: Origin, settings: Settings) -> None:
        self.origin = origin
        self._settings = settings
        self._access_tokens = AccessTokens(origin)

    def send(self, operation: Operation, request: Request, context: CallContext) -> HttpReply:
        """Send a request with its credentials, and return the reply whatever its status."""
        reply = self._send_authorized(operation, request, context)
        if reply.status != 401:
            return reply
        has_dropped_token = self._access_tokens.forget() or context.renew_token()
        if has_dropped_token and operation.only_reads:
            return self._send_authorized(operation, request, context)
        return reply

    def _send_authorized(
        self, operation: Operation, request: Request, context: CallContext
    ) -> HttpReply:
        request = self._with_credentials(operation, request, context)
        path = self._base_path(operation) + request.path
        if request.query:
            path += "?" + "&".join(request.query)
        whole = HttpRequest(
            request.method, path, request.headers, request.body, repeatable=operation.only_reads
        )
        return self.origin.send(whole, context, self._settings.auth)

    def _base_path(self, operation: Operation) -> str:
        """Return the path of `base_url` if it has one, and otherwise the specification's."""
        if path := urlsplit(self._settings.base_url or "").path:
            return path
        with operation.reading():
            path = operation.spec.base_path(operation.entry, self.origin.url)
        return quote(path, safe=PATH_CHARACTERS)

    def _with_credentials(
        self, operation: Operation, request: Request, context: CallContext
    ) -> Request:
        """Return a copy of a request with the user's headers, and each secret in its place."""
        senders_headers = dict(context.headers)
        token = self._settings.token
        if (senders_token := token_in(senders_headers)) is not None:
            del senders_headers["Authorization"]
            token = token or senders_token
        layers = [_tracing.headers(), senders_headers, request.headers, self._settings.headers]
        headers = {name: value for layer in layers for name, value in layer.items()}
        if cookies := [layer["Cookie"] for layer in layers if "Cookie" in layer]:
            headers["Cookie"] = "; ".join(cookies)
        request = replace(request, query=list(request.query), headers=headers)
        if token is None:
            return request

        choices = security.choose(operation.spec, operation.entry, operation.schemes, token)
        for scheme, secret, scopes in choices:
            if scheme.token_url and not isinstance(secret, str):
                path = self._token_path(operation, scheme.token_url)
                secret = self._access_tokens.get(path, secret, scopes, context)
            try:
                request.add(scheme.place, [(scheme.parameter, scheme.spell(secret))])
            except BadValue as error:
                raise setting_error(f"The token cannot be sent: {error}.") from None
        return request

    def _token_path(self, operation: Operation, token_url: str) -> str:
        """Return the path of a token endpoint, which must be on the service's own host."""
        with operation.reading():
            server = operation.spec.server_url(operation.entry, self.origin.url) or self.origin.url
            try:
                endpoint = urlsplit(urljoin(f"{server}/", token_url))
            except ValueError:
                raise BadValue.at(("tokenUrl",), "it is not a URL") from None
        # Where the user replaces the server's host, as for a sandbox, that goes for this one too.
        if endpoint.netloc not in (urlsplit(server).netloc, urlsplit(self.origin.url).netloc):
            raise setting_error(
                f"The specification would send your secret to {printable(token_url, 200)}, which "
                "is another origin. If you trust it, pass an OAuth client as auth=, or get the "
                "token yourself and pass that."
            )
        return quote("/" + endpoint.path.lstrip("/"), safe=PATH_CHARACTERS)
