"""Messages and topics: from an address to a run.

Each message is a run. Runs with the same address execute one at a time and in order, which is what
gives an instance its mailbox. Publishing sends one message to each subscriber of the topic.
"""

import hashlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from agora import _json
from agora._errors import ErrorCode, NotExecutedError, TaskError
from agora._receiver.addressed.instances import InstanceRegistry
from agora._receiver.masking import log
from agora._runs.client.local import LocalRunAccess
from agora._runs.runtime import Runtime
from agora._runs.state.admission import RunRequest, key_clash
from agora._runs.state.record import Run, RunSnapshot
from agora._runs.values import AgentId, TopicId, check_name
from agora._schema.codecs import unset
from agora._wire.errors import error_fields
from agora._wire.runs import RunOptions


class _Subscription(NamedTuple):
    """Says that the instances of one addressed task get what is published under a topic type."""

    topic_type: str
    agent_type: str
    is_prefix: bool

    def matches(self, topic: TopicId) -> bool:
        if self.is_prefix:
            return topic.type.startswith(self.topic_type)
        return topic.type == self.topic_type


class MessageRouter:
    """Turns the messages and publications that reach one receiver into runs."""

    def __init__(self, instances: InstanceRegistry, runtime: Callable[[], Runtime]) -> None:
        self.instances = instances
        self.runtime = runtime
        self._subscriptions: list[_Subscription] = []
        #: Agent types that have subscribed, and may yet be registered before they are needed.
        self._unchecked: set[str] = set()

    def subscribe(self, topic_type: str, agent_type: str, prefix: bool) -> None:
        segments = check_name("A topic's type", topic_type).replace("/", ".").split(".")
        if "*" in topic_type or {"#", "+", ">"}.intersection(segments):
            raise NotExecutedError(
                f"A subscription has no wildcards, so {topic_type!r} would match only itself. To "
                'match by the start, write subscribe("wind.", ..., prefix=True).',
                code=ErrorCode.INVALID_INPUT,
            )
        check_name("An agent's type", agent_type)
        self._subscriptions.append(_Subscription(topic_type, agent_type, prefix))
        self._unchecked.add(agent_type)

    def check_subscribers(self) -> None:
        """Warn, once for each, of subscribers under whose name nothing is registered."""
        if not self._unchecked:
            return
        subscribers = self._unchecked
        self._unchecked = set()
        known = self.instances.types()
        for agent_type in sorted(subscribers - known):
            log.warning(
                "%r is subscribed to a topic, but no addressed task is registered or bound under "
                "that name (there are: %s). Its messages will fail with unknown_recipient.",
                agent_type,
                ", ".join(sorted(known)) or "none",
            )

    def client_for(self, caller: str | None) -> "LocalMessageClient":
        """Return a client that sends messages as that caller."""
        return LocalMessageClient(self, caller)

    def send(
        self, to: AgentId, kind: str, message: Any, caller: str | None, run_options: RunOptions
    ) -> Run:
        """Queue a message. One that nothing can handle becomes a run that has failed."""
        order = RunRequest(
            to.type, message, caller, run_options, address=_json.text_of([to.type, to.key])
        )
        order.details = {"recipient": vars(to), "type": kind}
        if outline := unset.outline_of(message):
            order.extras["unset"] = outline
        try:
            order.durable = self.instances.method(to, kind).durable
        except TaskError as fault:
            order.fault = fault
        return self.runtime().submit(order)

    def publish(
        self, topic: TopicId, kind: str, message: Any, caller: str | None, run_options: RunOptions
    ) -> list[dict[str, Any]]:
        """Queue a message for each subscriber, and return a receipt for each, as JSON data."""
        self.check_subscribers()
        if run_options.key is not None:
            self._claim_key(RunRequest(topic.type, [topic.key, kind, message], caller, run_options))
        subscribers = dict.fromkeys(
            each.agent_type for each in self._subscriptions if each.matches(topic)
        )
        receipts: list[dict[str, Any]] = []
        for to in (AgentId(agent_type, topic.key) for agent_type in subscribers):
            key = (
                run_options.key
                and hashlib.sha256(_json.dumps([run_options.key, to.type])).hexdigest()
            )
            receipt: dict[str, Any] = {"recipient": vars(to)}
            try:
                run = self.send(
                    to, kind, message, caller, run_options._replace(key=key, ancestors=())
                )
                receipt["run"] = run.id
                if run.error and not run.attempt:
                    receipt["error"] = _json.loads(run.error)
            except NotExecutedError as refusal:
                # A refusal of the whole must be safe to answer by publishing again.
                may_repeat = run_options.key or not receipts
                if refusal.code != ErrorCode.OVERLOADED and may_repeat:
                    raise
                receipt["error"] = error_fields(refusal)
            receipts.append(receipt)
        return receipts

    def _claim_key(self, order: RunRequest) -> None:
        """Record a publication's idempotency key, which has no run to be kept with."""
        runtime = self.runtime()
        store = runtime.table.store
        name = _json.text_of([runtime.table.receiver, order.caller, order.run_options.key])
        with store.transaction(name):
            if (first := store.get("publication", name)) is None:
                expires = time.time() + runtime.limits.run_retention_seconds
                store.put("publication", name, order.digest(), expires=expires)
            elif first != order.digest():
                raise key_clash()


class LocalMessageClient(LocalRunAccess):
    """Sends messages as one caller, and reads the runs that handle them."""

    def __init__(self, router: MessageRouter, caller: str | None) -> None:
        super().__init__(router.runtime(), caller)
        self._router = router

    def send(
        self, to: AgentId, kind: str, body: bytes, run_options: RunOptions, wait: float
    ) -> RunSnapshot:
        return self._router.send(to, kind, unset.loads(body), self._caller, run_options).snapshot()

    def publish(self, to: TopicId, kind: str, body: bytes, run_options: RunOptions) -> list[Any]:
        return self._router.publish(to, kind, unset.loads(body), self._caller, run_options)
