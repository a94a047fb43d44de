"""The routine rung: stored Python carries the call, in the sandbox and with no model.

A routine either converts units and formats for a typed task, or follows a prose protocol. In both
cases it makes one request, through its host function `send`. One that fails is *retired* if the
sender has a model to take over. A routine that makes several calls is in `steps.py`.
"""

import contextlib
from collections.abc import Callable
from typing import Any, NoReturn

from agora import _json
from agora._errors import AgoraError, ErrorCode, NotExecutedError, printable
from agora._learning.bindings.binding import Binding
from agora._learning.language.speaking import unreadable
from agora._learning.routines.argument_coverage import ArgumentCoverage
from agora._learning.routines.sandbox import RoutineFailed, plain, run_routine
from agora._schema.comparing.leaves import Outline
from agora._sender.call import Call
from agora._sender.no_match import how_to_retry
from agora._sender.routes.base import Route, RouteFailedError, TypedRoute
from agora._sender.routes.protocol import ProtocolRoute, raise_if_no_result, send_alone
from agora._wire.task_spec import TaskSpec


class RoutineRoute(Route):
    """What all routines share: running one, and what follows if it fails."""

    rung = "routine"

    def __init__(self, binding: Binding, ours: Outline) -> None:
        self._binding = binding
        self._coverage = ArgumentCoverage(ours.inputs)
        self._wholly_tested = self._coverage.whole_among(binding.arguments)

    def choose(self, call: Call) -> Route | None:
        """Keep a call from the routine if it has untested arguments, which might be dropped."""
        is_written_by_hand = not self._binding.fingerprint
        if is_written_by_hand and not self._binding.arguments:
            return self
        arguments = _json.loads(call.arguments)
        doubtful = {name: arguments[name] for name in arguments.keys() - self._wholly_tested}
        untested = self._coverage.by([doubtful]) - set(self._binding.arguments) if doubtful else ()
        if not untested:
            return self
        why = (
            f"Nothing was sent for {call.task_id}. Its routine was not tested with "
            f"{printable(', '.join(sorted(untested)))}"
        )
        if self._binding.document is None:
            raise NotExecutedError(f"{why}. {how_to_retry(call)}", code=ErrorCode.INVALID_INPUT)
        if call.learner.model is None:
            raise NotExecutedError(f"{why}, and no model can take over.", code=ErrorCode.NO_MODEL)
        return ProtocolRoute(self._binding).choose(call)

    def _run(self, call: Call, send: Callable[[Any], Any]) -> Any:
        """Run the routine, which must call `send` once, and return its checked result."""
        exchanges: list[tuple[Any, Any]] = []

        def send_once(message: Any) -> Any:
            if exchanges:
                raise RoutineFailed("it tried to send a second request")
            request = plain(message)
            reply = send(request)
            exchanges.append((request, reply))
            return reply

        arguments = _json.loads(call.arguments)
        try:
            result = run_routine(self._binding.routine or "", arguments, "send", send_once)
            if not exchanges:
                raise RoutineFailed("it sent no request")
            try:
                call.contract.decode_result(result)
            except AgoraError as error:
                raise RoutineFailed(error.message) from None
        except RoutineFailed as failure:
            if exchanges:
                self._fail_after_reply(call, failure, *exchanges[0])
            self._fail_before_sending(call, failure)
        return result

    def _fail_before_sending(self, call: Call, failure: RoutineFailed) -> NoReturn:
        if not call.may_learn_again:
            message = f"Nothing was sent for {call.task_id}. {self._why_kept(call, failure)}"
            raise NotExecutedError(message, code=ErrorCode.NO_MODEL) from None
        call.learner.retire(self._binding, failure)
        raise RouteFailedError(f"The routine failed: {failure}.") from None

    def _why_kept(self, call: Call, failure: RoutineFailed) -> str:
        reviewed = call.learner.reviewed
        if self._binding in reviewed.bindings:
            return f"The routine at {reviewed.place_of(self._binding)} failed: {failure}."
        return f"The routine failed, and is kept because no model can take over: {failure}."

    def _fail_after_reply(
        self, call: Call, failure: RoutineFailed, request: Any, reply: Any
    ) -> NoReturn:
        if not call.may_learn_again:
            raise unreadable(call.task_id, self._why_kept(call, failure), reply) from None
        if self._binding.document is not None:
            raise_if_no_result(call, self._binding.document, request, reply)
        call.learner.retire(self._binding, failure)
        why = f"The routine failed and is retired: {failure}."
        raise unreadable(call.task_id, why, reply) from None


class ConversionRoute(RoutineRoute, TypedRoute):
    """Converts arguments for a typed task, and its result back.

    A plain call runs the routine once. A run's output may come days later, to another process. So
    `prepare` runs the routine as far as its request, and `finish` runs it again from the start.
    """

    def __init__(self, binding: Binding, ours: Outline, task: TaskSpec) -> None:
        super().__init__(binding, ours)
        self.task = task

    def carry(self, call: Call) -> Any:
        def send(request: Any) -> Any:
            return _json.plain_copy(call.send(self.task, as_arguments(request)))

        return self._run(call, send)

    def prepare(self, call: Call) -> bytes:
        requests = []

        def stop_at(request: Any) -> NoReturn:
            requests.append(as_arguments(request))
            raise _StopRoutine("The routine has made its request.")

        with contextlib.suppress(_StopRoutine):
            self._run(call, stop_at)
        return requests[0]

    def finish(self, call: Call, reply: Any) -> Any:
        return self._run(call, lambda _: _json.plain_copy(reply))


class ProtocolRoutineRoute(RoutineRoute):
    """Writes the request that a prose protocol asks for, and reads the result from the reply."""

    def carry(self, call: Call) -> Any:
        def send(request: Any) -> str:
            if not isinstance(request, str | dict):
                raise _cannot_send(request)
            return send_alone(call, self._binding, request)

        return self._run(call, send)


class _StopRoutine(AgoraError):
    """Ends a routine from its host function. The routine cannot catch it."""


def as_arguments(request: Any) -> bytes:
    if not isinstance(request, dict):
        raise _cannot_send(request)
    return _json.dumps(request)


def _cannot_send(request: Any) -> RoutineFailed:
    return RoutineFailed(f"it tried to send a {type(request).__name__}")
