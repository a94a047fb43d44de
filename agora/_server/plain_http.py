"""The plain HTTP binding, for clients that know nothing of Agora. `spec/plain-http.md` defines it.

It has no envelope. A request's body is the arguments, a reply's body is the result, and a failure
is an HTTP status with problem details.
"""

from collections.abc import Callable, Mapping

from agora import _json
from agora._errors import AgoraError, ErrorCode, NotExecutedError, printable
from agora._receiver.interface import CallOptions, too_large
from agora._receiver.masking import masking_faults
from agora._receiver.receiver import Receiver
from agora._server.openapi_document import write_document
from agora._server.problems import problem
from agora._wire import envelope
from agora._wire.exchange import HttpReply
from agora._wire.runs import TIMEOUT_HEADER, read_key, read_number


class PlainHttp:
    """Answers the two routes of the binding for one receiver."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._service = receiver._service

    def describe(self, headers: Mapping[str, str], base_path: str) -> HttpReply:
        """Answer `GET /openapi.json`."""

        def document() -> bytes:
            tasks = self._service.tasks(self._service.authenticate(headers))
            has_auth = self._receiver._auth is not None
            name = self._receiver.name
            return _json.dumps(write_document(name, tasks, base_path, has_auth=has_auth))

        return _reply(document)

    def call(self, task_id: str, headers: Mapping[str, str], body: bytes) -> HttpReply:
        """Answer `POST /tasks/{id}`."""

        def result() -> bytes:
            caller = self._service.authenticate(headers)
            limit = self._receiver._limits.max_request_bytes
            if len(body) > limit:
                raise too_large(limit)
            registry = self._receiver._registry
            handler = registry.task(task_id) or registry.tasks().get(task_id)
            if handler is None:
                raise NotExecutedError(
                    f"There is no task {printable(task_id, 100)}. GET /openapi.json lists them.",
                    code=ErrorCode.NO_MATCHING_TASK,
                    status=404,
                )
            timeout = read_number(TIMEOUT_HEADER, headers.get(TIMEOUT_HEADER))
            options = CallOptions(timeout, read_key(headers))
            arguments = envelope.read_object(body or b"{}")
            return bytes(self._service.call(handler.spec, arguments, caller, options))

        return _reply(result)


def _reply(work: Callable[[], bytes]) -> HttpReply:
    try:
        with masking_faults():
            return HttpReply(200, work())
    except AgoraError as error:
        return problem(error)
