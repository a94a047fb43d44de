"""The language rung: the call is put into plain words, and the model reads the reply.

It is the last and dearest rung. As calls add up, it looks for a prose protocol: first among those
that the target lists, and later by negotiating a new one.
"""

import contextlib
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._learning.bindings.binding import Binding
from agora._learning.bindings.progress import Progress
from agora._learning.language import negotiation, speaking
from agora._learning.shortlist import shortlist
from agora._sender.call import Call
from agora._sender.no_match import how_to_retry, no_match
from agora._sender.routes.base import Route
from agora._sender.routes.protocol import reply_text
from agora._targets.agora import legacy
from agora._targets.catalog import Catalog
from agora._targets.interface import ConversationProtocol
from agora._wire.document import Document
from agora._wire.hashes import NEGOTIATION

MAX_PROTOCOLS_SHOWN = 8
MAX_JUDGED = 1000

#: The codes with which a target says that it does not answer plain language.
_NO_LANGUAGE = (ErrorCode.NO_MODEL, ErrorCode.UNSUPPORTED_PROTOCOL, ErrorCode.NOT_FOUND)


def ask_in_words(call: Call) -> Any:
    """Send the call as a question in plain language, and have the model read the result."""
    session = call.session()
    question = speaking.question(call.outline, _json.loads(call.arguments))
    conversation = call.target.conversation(lambda: call.context, ConversationProtocol())
    reply = reply_text(call, conversation(question))
    return speaking.extract(session, call.contract, call.outline, [(question, reply)]).result


class LanguageRoute(Route):
    """Asks in words, for a task that fits none of the typed tasks in `catalog`.

    Args:
        problems: How the task of the same name differs, for the error if words fail too.
    """

    rung = "language"

    def __init__(self, catalog: Catalog, problems: list[str]) -> None:
        self._catalog = catalog
        self._problems = problems

    def choose(self, call: Call) -> Route | None:
        """Give way if a binding has been stored, or if one can be learnt now."""
        if call.stored_binding() is not None or call.is_worth_learning(self._catalog):
            return None
        if not self._is_protocol_due(call, call.progress()):
            return self
        learner = call.learner
        with (
            learner.alone(call.binding_id, call.context.deadline),
            learner.putting_off(call.binding_key, f"Finding a protocol for {call.task_id}"),
        ):
            if self._is_outdated(call):
                return None
            document = self._find_protocol(call)
            if document is not None:
                _adopt(call, document)
                return None
        return self

    def carry(self, call: Call) -> Any:
        why = "The model found none of these that does the job."
        if not call.learner.settings.language:
            raise self._no_match(call, why)
        try:
            result = ask_in_words(call)
        except NotExecutedError as refusal:
            if refusal.code not in _NO_LANGUAGE:
                raise
            why += " The receiver does not answer plain language."
            raise self._no_match(call, why) from None
        # The task has run, so a store that fails now must not lose its result.
        with contextlib.suppress(AgoraError), call.changing_progress() as progress:
            progress.calls += 1
        return result

    def _no_match(self, call: Call, why: str) -> AgoraError:
        advice = f"{call.progress().reason or why} {how_to_retry(call)}"
        return no_match(call.task_id, call.target.label, self._catalog, self._problems, advice)

    def _is_protocol_due(self, call: Call, progress: Progress) -> bool:
        if progress.waiting:
            return False
        has_candidate = _imported_protocol(call, progress) or self._unjudged(call, progress)
        return bool(has_candidate) or _may_negotiate(call, progress)

    def _is_outdated(self, call: Call) -> bool:
        """Say whether another caller, here or elsewhere, has found a protocol meanwhile."""
        if call.stored_binding() is not None:
            return True
        return _may_negotiate(call, call.progress()) and call.fresh_catalog() is not self._catalog

    def _unjudged(self, call: Call, progress: Progress) -> list[Document]:
        """Return the likeliest of the known protocols that the model has yet to be shown."""
        if progress.calls < call.learner.settings.protocol_threshold:
            return []
        known = [*self._catalog.prose, *legacy.imported_protocols(call.learner.store)]
        limit = call.context.limits.max_message_chars
        fitting = {document.hash: document for document in known if len(document.text) <= limit}
        likeliest = shortlist(
            fitting.values(),
            lambda document: f"{document.name} {document.description}",
            str(call.outline),
            MAX_PROTOCOLS_SHOWN,
        )
        return [document for document in likeliest if document.hash not in progress.judged]

    def _find_protocol(self, call: Call) -> Document | None:
        progress = call.progress()
        if progress.waiting:
            return None
        if imported := _imported_protocol(call, progress):
            return imported
        session = call.session(0.5)
        if listed := self._unjudged(call, progress):
            if chosen := negotiation.choose_protocol(session, call.outline, listed):
                return chosen
            with call.changing_progress() as changing:
                changing.judged += [document.hash for document in listed]
                del changing.judged[:-MAX_JUDGED]
        if not _may_negotiate(call, progress):
            return None
        context = call.context.renewed(call.context.seconds_left / 2)
        protocol = ConversationProtocol(NEGOTIATION, multiround=True)
        with call.target.conversation(lambda: context, protocol) as conversation:
            return negotiation.negotiate(
                session, call.outline, lambda text: reply_text(call, conversation(text))
            )


def _adopt(call: Call, document: Document) -> None:
    binding = Binding(
        task=call.task_id,
        target=call.target.label,
        rung="protocol",
        fingerprint=call.contract.fingerprint,
        protocol=document.hash,
        document=document.text,
    )
    call.learner.adopt(binding)
    with call.changing_progress() as progress:
        progress.calls = 0


def _imported_protocol(call: Call, progress: Progress) -> Document | None:
    """Return the protocol on which agora-protocol had settled for this task and target, if any."""
    for document in legacy.protocols_in_use(call.learner.store, call.task_id, call.target.label):
        if document.hash not in progress.judged:
            return document
    return None


def _may_negotiate(call: Call, progress: Progress) -> bool:
    return progress.calls >= call.learner.settings.negotiation_threshold
