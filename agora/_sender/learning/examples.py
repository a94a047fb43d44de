"""Trying a binding on the examples that the user gave with the task."""

from dataclasses import replace

from agora import _json
from agora._errors import AgoraError, ErrorCode, TaskError, printable
from agora._learning.routines.trial import is_same
from agora._sender.call import Call
from agora._sender.routes.base import Route
from agora._wire.task_spec import TaskSpec

#: The errors that speak of the target or the network, and so say nothing against a binding.
_NOT_ITS_FAULT = {
    *(ErrorCode.UNAVAILABLE, ErrorCode.OVERLOADED, ErrorCode.TIMED_OUT, ErrorCode.TLS_FAILED),
    *(ErrorCode.UNAUTHORIZED, ErrorCode.FORBIDDEN, ErrorCode.OUTCOME_UNKNOWN),
}


def can_be_tried(call: Call, tasks: list[TaskSpec]) -> bool:
    """Say whether there are examples, and real calls for them would change nothing."""
    return bool(call.contract.examples) and bool(tasks) and all(task.only_reads for task in tasks)


def find_fault(call: Call, route: Route) -> str | None:
    """Make each example's call by a route. Return how the first to go wrong did, if any does."""
    contract = call.contract
    options = call.options._replace(idempotency_key=None)
    for example in contract.examples:
        given = printable(example.arguments.decode(), 200)
        trial = replace(call, arguments=example.arguments, options=options, is_trial=True)
        try:
            result = contract.decode_result((route.choose(trial) or route).carry(trial))
            got = contract.encode_result(result)
        except AgoraError as error:
            if error.code in _NOT_ITS_FAULT and not (
                isinstance(error, TaskError) and not error.status
            ):
                raise
            return f"for {given} it fails: {printable(error).rstrip('.')}"
        is_equal = result == contract.decode_result(_json.loads(example.result))
        if not (is_equal or is_same(_json.loads(got), _json.loads(example.result))):
            wanted = printable(example.result.decode(), 200)
            return f"for {given} it gives {printable(got.decode(), 200)}, and not {wanted}"
    return None
