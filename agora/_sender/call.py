"""One call of one task, with all that a route needs in order to carry it."""

import functools
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

from agora._errors import ErrorCode, NotExecutedError
from agora._json import BadValue
from agora._learning.bindings.binding import Binding, key_of
from agora._learning.bindings.progress import BindingKey, Progress, changing_progress, read_progress
from agora._learning.learner import Learner
from agora._models.loop import ToolLoop
from agora._schema.comparing.leaves import Outline
from agora._schema.contract import Contract
from agora._sender.resolve import TargetSetting
from agora._targets.catalog import Catalog, CatalogCache
from agora._targets.context import CallContext
from agora._targets.interface import Target
from agora._wire.task_spec import TaskSpec


class SendOptions(NamedTuple):
    """How the user asked for a call to be made, kept apart from the task's own arguments."""

    #: None for the sender's own.
    target: TargetSetting | None
    timeout: float | None = None
    token: str | None = None
    force_no_protocol: bool = False
    force_llm: bool = False
    idempotency_key: str | None = None
    #: Start a run, and return its handle.
    start: bool = False
    #: The arguments are a prompt, which a target that is itself an agent takes as it is.
    to_agent: bool = False


@dataclass
class Call:
    """A call on its way to a target.

    Attributes:
        contract: The sender's own idea of the task.
        arguments: JSON text that fits the contract. It is empty when the task is only bound.
        is_trial: Whether it is made only to check a binding.
    """

    contract: Contract
    arguments: bytes
    options: SendOptions
    target: Target
    catalogs: CatalogCache
    context: CallContext
    learner: Learner
    is_trial: bool = False

    @property
    def task_id(self) -> str:
        return self.contract.task_id

    def send(self, task: TaskSpec, arguments: bytes) -> Any:
        """Call one of the target's typed tasks, and return its result as JSON data."""
        return self.target.call(task, arguments, self.context, self.options.idempotency_key)

    def catalog(self, newer_than: float = 0.0) -> Catalog:
        """Return what the target offers, asking it again if that was before `newer_than`."""
        return self.catalogs.get(self.context, newer_than)

    def fresh_catalog(self) -> Catalog:
        """Return what the target has offered since this call began."""
        return self.catalog(self.context.started)

    # What follows is needed only for learning, and for what has been learnt.

    @functools.cached_property
    def binding_id(self) -> str:
        """The id that a binding for this task and target has, or will have."""
        return key_of(self.contract.fingerprint, self.target.label)

    @property
    def may_learn_again(self) -> bool:
        """Whether a model may replace this call's binding with a better one."""
        is_reviewed = bool(self.learner.reviewed.for_task(self.task_id))
        return self.learner.model is not None and not is_reviewed and not self.is_trial

    @property
    def binding_key(self) -> BindingKey:
        return BindingKey(self.binding_id, "sender", self.task_id, self.target.label)

    def stored_binding(self) -> Binding | None:
        return self.learner.bindings.get(self.binding_id)

    def progress(self) -> Progress:
        return read_progress(self.learner.store, self.binding_id)

    def is_worth_learning(self, catalog: Catalog) -> bool:
        """Say whether the model may be asked, and has not ruled out these typed tasks."""
        progress = self.progress()
        is_ruled_out = progress.unmatched == catalog.typed_digest
        return bool(catalog.tasks) and not is_ruled_out and not progress.waiting

    def changing_progress(self) -> AbstractContextManager[Progress]:
        return changing_progress(self.learner.store, self.binding_key)

    @functools.cached_property
    def outline(self) -> Outline:
        """The task in the form that a model is shown, and that a mapping is checked against."""
        task = self.contract
        try:
            schemas = (task.input_schema, task.output_schema)
            return Outline.of(task.task_id, task.description, *schemas, task.effect)
        except BadValue as error:
            raise NotExecutedError(
                f"{task.task_id} is too large to put to a model: {error}.", code=ErrorCode.TOO_LARGE
            ) from None

    def session(self, share: float = 1) -> ToolLoop:
        """Open a session with the model, for a share of the time that this call has left."""
        deadline = time.monotonic() + self.context.seconds_left * share
        return self.learner.session(self.task_id, self.target.label, deadline)
