"""An ordinary HTTP service as a sender's target, and its operations as an agent's tools."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from agora._errors import AgoraError, ErrorCode, printable, setting_error
from agora._schema.notes import as_object
from agora._sender.remote_server import BaseRemoteServer
from agora._targets import urls
from agora._targets.credentials import Credentials
from agora._targets.openapi import security, sources
from agora._targets.openapi.service import Settings
from agora._targets.openapi.specification import Specification
from agora._targets.openapi.target import OpenApiTarget

__all__ = ["RemoteServer"]


class RemoteServer(BaseRemoteServer):
    """A service whose operations are typed tasks. Pass it wherever a sender takes a target.

    It reads Swagger 2.0, OpenAPI 3.0 and OpenAPI 3.1, in JSON or YAML. A file or a dict is read at
    once, and a URL is fetched on first use. It serves any number of threads.

    Args:
        spec: The specification, as a URL, a path or a dict. The URL may also be the service's own,
            if the specification is at one of the usual paths.
        base_url: Where the calls go. If it has no path, the specification's base path is added.
            Default: the origin of the specification's URL. A file or a dict has no default.
        token: A bearer token or an API key, which is sent as the security schemes say. A pair is a
            user and a password, or an OAuth client's id and secret. For several schemes at once,
            give a dict of these by each scheme's name.
        headers: Sent with every request.
        auth: A requests auth object, for any other kind of authentication.
        name: Names it in errors and stored bindings. Default: `base_url`, or else the
            specification's URL or title.
        reads: The ids of the operations that only read, besides those that use GET or HEAD. Such
            an operation is repeated if its reply is lost.
    """

    def __init__(
        self,
        spec: str | os.PathLike[str] | Mapping[str, Any],
        *,
        base_url: str | None = None,
        token: security.TokenSetting | None = None,
        headers: Mapping[str, str] | None = None,
        auth: Callable[..., Any] | tuple[str, str] | None = None,
        name: str | None = None,
        reads: Collection[str] = (),
    ) -> None:
        if isinstance(reads, str):
            raise setting_error(f"reads= takes a list of ids, as in reads=[{reads!r}].")
        if not (auth is None or callable(auth) or (isinstance(auth, tuple) and len(auth) == 2)):
            raise setting_error("auth= takes a requests auth object, or (user, password).")
        settings = Settings(
            base_url=None if base_url is None else urls.base_url(base_url),
            token=security.checked(token),
            headers=Credentials(None, headers).headers("", None),
            auth=auth,
            reads=frozenset(reads),
        )
        source = _open(spec)
        name = name or settings.base_url or _name_of(source)
        super().__init__(name, OpenApiTarget(name, source, settings))

    def __repr__(self) -> str:
        return f"<agora OpenAPI service {self.name}>"


def _open(spec: object) -> Specification | sources.UrlSource:
    if isinstance(spec, Mapping):
        return sources.read_dict(spec)
    if isinstance(spec, str) and "://" in spec:
        return sources.UrlSource(spec.strip())
    if isinstance(spec, str | os.PathLike):
        return sources.read_file(Path(spec))
    raise AgoraError(
        f"A specification is a URL, a path or a dict, not {type(spec).__name__}.",
        code=ErrorCode.INVALID_TARGET,
    )


def _name_of(source: Specification | sources.UrlSource) -> str:
    if isinstance(source, sources.UrlSource):
        return source.label
    return printable(as_object(source.document.get("info")).get("title") or "the service", 100)
