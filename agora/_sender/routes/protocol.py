"""The protocol rung: the model writes each request by a document, and reads each reply.

Its exchanges are recorded. Once there are enough, the model writes a routine that must reproduce
them, and that routine takes over.
"""

import contextlib
from dataclasses import replace
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, NotExecutedError, OutcomeUnknownError
from agora._learning.bindings.binding import Binding, went_stale
from agora._learning.bindings.progress import Progress
from agora._learning.language import speaking
from agora._learning.routines import writing
from agora._learning.routines.argument_coverage import ArgumentCoverage
from agora._learning.routines.trial import Exchange
from agora._models.base import Conversation
from agora._models.text import quoted
from agora._sender.call import Call
from agora._sender.routes.base import Route, RouteFailedError
from agora._sender.routes.mapped import MappingRoute, direct_route
from agora._targets.interface import ConversationProtocol
from agora._wire.prose import asks_for_object, read_prose

MAX_ROUNDS = 8

#: The body of a request.
Body = str | dict[str, Any]


class ProtocolRoute(Route):
    """Has the model follow the prose protocol of a binding."""

    rung = "protocol"
    stale_at = 0.0  # beside a model's turn, reading the store again costs nothing

    def __init__(self, binding: Binding) -> None:
        self._binding = binding
        self._document = read_prose(binding.document or "")

    def choose(self, call: Call) -> Route | None:
        """Have the model write a routine, if one is due."""
        learner = call.learner
        may_use_routine = not (call.options.force_llm or self._document.multiround)
        if not may_use_routine or not call.may_learn_again or not self._is_routine_due(call):
            return self
        what = f"Writing a routine for {self._binding.task}"
        with learner.attempt(call.binding_key, what) as is_our_turn:
            if call.stored_binding() != self._binding:
                return None
            if is_our_turn and self._is_routine_due(call):
                learner.adopt(self._with_routine(call))
                return None
        return self

    def carry(self, call: Call) -> Any:
        arguments = _json.loads(call.arguments)
        rounds, result = self._converse(call, arguments)
        sent = [([request], {"result": reply}) for request, reply in rounds]
        # The task has run, so a store that fails now must not lose its result.
        with contextlib.suppress(AgoraError), call.changing_progress() as progress:
            progress.calls += 1
            progress.record(Exchange(arguments, sent, result))
        return result

    def _converse(self, call: Call, arguments: Any) -> tuple[list[tuple[Body, str]], Any]:
        """Have the model follow the protocol. Return the requests and replies, and the result."""
        document = self._document
        session = call.session()
        sends_objects = self._sends_objects(call.progress())
        message = speaking.compose(session, call.outline, document.text, arguments)
        rounds: list[tuple[Body, str]] = []
        turns: list[tuple[str, str]] = []  # the same, as the model reads them
        with _open(call, self._binding, multiround=document.multiround) as conversation:
            while True:
                request = _as_object(message) if sends_objects else message
                reply = self._send(call, conversation, request, is_first=not rounds)
                rounds.append((request, reply))
                turns.append((message, reply))
                reading = speaking.extract(
                    session,
                    call.contract,
                    call.outline,
                    turns,
                    document.text,
                    may_continue=document.multiround and len(rounds) < MAX_ROUNDS,
                )
                if reading.send is None:
                    return rounds, reading.result
                message = reading.send

    def _send(
        self, call: Call, conversation: Conversation, request: Body, *, is_first: bool
    ) -> str:
        """Send one request, and return the reply as text."""
        if is_first:
            return reply_text(call, _send_first(call, self._binding, conversation, request))
        try:
            return reply_text(call, conversation(request))
        except NotExecutedError as refusal:
            raise OutcomeUnknownError(f"{refusal} Earlier rounds may have run.") from None

    def _sends_objects(self, progress: Progress) -> bool:
        """Say whether a request that is a JSON object goes as one, and not as text.

        The document decides, unless this receiver has already given a result for such a request
        as text. Then it goes on as text, which also keeps a routine's examples alike.
        """
        for _, calls, _ in progress.exchanges:
            for (request,), _ in calls:
                if isinstance(request, str) and isinstance(_as_object(request), dict):
                    return False
        return asks_for_object(self._document.text)

    def _is_routine_due(self, call: Call) -> bool:
        """Say whether there are enough exchanges for a first routine, or for a better one."""
        progress = call.progress()
        if not writing.is_due(progress, call.learner.settings, [call.contract]):
            return False
        if self._binding.routine is None:
            return True
        return not _recorded_arguments(call, progress).issubset(self._binding.arguments)

    def _with_routine(self, call: Call) -> Binding:
        """Return the binding with a new routine that has passed its trial."""
        progress = call.progress()
        job = writing.OBJECT_SENDER_JOB if self._sends_objects(progress) else writing.SENDER_JOB
        material = [quoted("protocol", self._document.text), quoted("task", str(call.outline))]
        code = writing.write_routine(
            call.session(0.5),
            job,
            "\n".join(material),
            "send",
            progress.exchanges,
            tasks=[call.contract],
        )
        tested = tuple(sorted(_recorded_arguments(call, progress)))
        return replace(self._binding, rung="routine", routine=code, arguments=tested)


def send_alone(call: Call, binding: Binding, request: Body) -> str:
    """Send a routine's one request under a binding's protocol, and return the reply as text."""
    conversation = _open(call, binding, multiround=False)
    return writing.as_text(_send_first(call, binding, conversation, request))


def raise_if_no_result(call: Call, document: str, request: Body, reply: str) -> None:
    """Have the model read a reply that a routine could not. It may only report the task's error."""
    turns = [(writing.as_text(request), reply_text(call, reply))]
    speaking.extract(call.session(), call.contract, call.outline, turns, document)


def reply_text(call: Call, reply: Any) -> str:
    """Return a reply as text for the model, or raise if it is too long to show one."""
    text = writing.as_text(reply)
    limit = call.context.limits.max_message_chars
    if len(text) > limit:
        why = f"It is over {limit:,} characters (Limits.max_message_chars)."
        raise speaking.unreadable(call.task_id, why, text)
    return text


def _open(call: Call, binding: Binding, *, multiround: bool) -> Conversation:
    protocol = ConversationProtocol(binding.protocol, binding.document, multiround)
    return call.target.conversation(lambda: call.context, protocol)


def _send_first(call: Call, binding: Binding, conversation: Conversation, request: Body) -> Any:
    """Send a call's first message. If its protocol is refused, the route fails."""
    try:
        return conversation(request)
    except NotExecutedError as refusal:
        if refusal.code != ErrorCode.UNSUPPORTED_PROTOCOL:
            raise
        if call.learner.model is not None:
            _forget_protocol(call, binding, refusal)
        elif not isinstance(direct_route(call.contract, call.fresh_catalog()), MappingRoute):
            # The binding stays, since it cannot be learnt again and the receiver may be mended.
            stale = went_stale(binding, "the receiver no longer serves its protocol")
            message = f"{refusal.message}\n{stale}"
            raise AgoraError(message, code=ErrorCode.NO_MATCHING_TASK) from None
        raise RouteFailedError(refusal.message) from None


def _forget_protocol(call: Call, binding: Binding, refusal: NotExecutedError) -> None:
    call.learner.bindings.forget(binding, keep_progress=True)
    with call.changing_progress() as progress:
        progress.judged.append(binding.protocol)
        progress.exchanges = []
    call.learner.failed(call.binding_key, f"The protocol for {binding.task}", refusal)


def _as_object(message: str) -> Body:
    """Return the JSON object that a message holds. Any other message stays as it is."""
    try:
        data = _json.loads(message)
    except _json.BadValue:
        return message
    return data if isinstance(data, dict) else message


def _recorded_arguments(call: Call, progress: Progress) -> set[str]:
    coverage = ArgumentCoverage(call.outline.inputs)
    return coverage.by(arguments for arguments, _, _ in progress.exchanges)
