"""A service with an OpenAPI specification as a target."""

from collections.abc import Callable
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, NotExecutedError, printable, setting_error
from agora._json import BadValue
from agora._models.base import Conversation
from agora._schema.notes import Notes
from agora._targets.catalog import Catalog
from agora._targets.context import CallContext
from agora._targets.http.origin import Origin
from agora._targets.interface import ConversationProtocol, RefusedConversation, Target, not_offered
from agora._targets.openapi import security
from agora._targets.openapi.operation import Operation, Reader
from agora._targets.openapi.replies import error_of
from agora._targets.openapi.request import make_request
from agora._targets.openapi.service import Service, Settings
from agora._targets.openapi.sources import UrlSource
from agora._targets.openapi.specification import Specification, short_id
from agora._wire.task_spec import TaskSpec


class OpenApiTarget(Target):
    """Calls the operations of one service.

    Args:
        source: A specification that has been read already, or the URL from which to fetch one.
    """

    def __init__(self, label: str, source: Specification | UrlSource, settings: Settings) -> None:
        self.label = label
        self._source = source
        self._settings = settings
        #: None if nobody has said where the service runs. It can still be listed.
        self._service: Service | None = None
        if settings.base_url is not None:
            self._service = Service(Origin(settings.base_url), settings)
        elif isinstance(source, UrlSource):
            self._service = Service(source.origin, settings)
        self._last_read: tuple[Specification, Catalog] | None = None

    def discover(self, context: CallContext) -> Catalog:
        try:
            spec = self._specification(context)
        except AgoraError as error:
            if error.code != ErrorCode.UNAUTHORIZED or not context.renew_token():
                raise
            spec = self._specification(context)
        if self._last_read is None or self._last_read[0] is not spec:
            self._last_read = (spec, self._catalog_of(spec))
        return self._last_read[1]

    def call(
        self, task: TaskSpec, arguments: bytes, context: CallContext, key: str | None = None
    ) -> Any:
        operation = task.schemas
        if not isinstance(operation, Operation):
            raise not_offered()
        if self._service is None:
            raise self._no_origin(operation)
        try:
            request = make_request(operation, _json.loads(arguments))
        except BadValue as error:
            raise NotExecutedError(
                f"Invalid arguments for {printable(task.id)}: {error}.",
                code=ErrorCode.INVALID_INPUT,
                details=error.details,
            ) from None
        context.check_size(request.body)

        reply = self._service.send(operation, request, context)
        what = f"{printable(task.id)} at {self.label}"
        if not 200 <= reply.status < 300:
            raise error_of(reply, what, only_reads=operation.only_reads)
        try:
            return operation.result.value_of(reply)
        except BadValue as error:
            raise AgoraError(
                f"{what} ran, but its reply is {error}.", code=ErrorCode.INVALID_OUTPUT
            ) from None

    def conversation(
        self, new_context: Callable[[], CallContext], protocol: ConversationProtocol
    ) -> Conversation:
        why = f"{self.label} is an OpenAPI service, and does not answer plain language."
        return RefusedConversation(protocol, why)

    def close(self) -> None:
        if self._service is not None:
            self._service.origin.close()
        if isinstance(self._source, UrlSource):
            self._source.origin.close()

    def _specification(self, context: CallContext) -> Specification:
        """Return the specification. Its host gets credentials only if the calls go there too."""
        source = self._source
        if isinstance(source, Specification):
            return source
        fetching = context.renewed(context.seconds_left)
        if self._service is not None and self._service.origin.url == source.origin.url:
            fetching.headers = self._settings.headers_for_specification(context)
            return source.fetch(fetching, self._settings.auth)
        fetching.headers = {}
        return source.fetch(fetching, None)

    def _catalog_of(self, spec: Specification) -> Catalog:
        reader = Reader(spec, self._settings.headers, self._settings.reads)
        security.check_names(self._settings.token, reader.schemes)
        if unknown := set(self._settings.reads) - {entry.id for entry in spec.entries}:
            raise setting_error(f"reads= names {min(unknown)!r}, which is no operation's id.")
        tasks = [
            TaskSpec(
                id=operation.entry.id,
                short_id=short_id(operation.entry),
                description=operation.description,
                schemas=operation,
                version=spec.version_of(operation.entry),
                notes=Notes(effect="read" if operation.only_reads else "write"),
                is_normalized=True,
                keeps_to_result_schema=False,
            )
            for operation in (Operation(reader, entry) for entry in spec.entries)
        ]
        return Catalog(tasks, skipped=spec.skipped)

    def _no_origin(self, operation: Operation) -> AgoraError:
        with operation.reading():
            server = operation.spec.server_url(operation.entry, "") or ""
        suggestion = f" It names {printable(server, 200)}." if "://" in server else ""
        return setting_error(
            f"Say where {self.label} runs: pass base_url=. A specification does not choose where "
            f"calls and credentials go.{suggestion}"
        )
