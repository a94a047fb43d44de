"""What one sender or receiver learns with: its model, store, settings and meter."""

import contextlib
import functools
import inspect
import logging
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from agora import _loops
from agora._errors import AgoraError, ErrorCode, NotExecutedError, printable, setting_error
from agora._learning.bindings.binding import Binding, BindingStore
from agora._learning.bindings.progress import BindingKey, changing_progress, read_progress
from agora._learning.bindings.reviewed import ReviewedBindings
from agora._learning.settings import Learning
from agora._models.base import Model
from agora._models.choosing import ModelSetting, as_model
from agora._models.loop import ToolLoop
from agora._models.usage import Meter
from agora._store.base import Store
from agora._store.opening import LazyStore

LEASE_SECONDS = 15
_POLL_SECONDS = 0.05

log = logging.getLogger("agora.learning")


class Learner:
    """Learns for one sender or receiver.

    It opens sessions with the model, keeps two callers from learning the same thing at once,
    records failures, and puts new bindings to the approval callback.
    """

    def __init__(
        self,
        model: ModelSetting | None,
        store: LazyStore,
        settings: Learning | None = None,
        reviewed: ReviewedBindings | None = None,
    ) -> None:
        if not isinstance(settings, Learning | None):
            raise setting_error(
                f"learning= must be an agora.Learning(...), not a {type(settings).__name__}."
            )
        self.model = None if model is None else as_model(model)
        self.settings = settings or Learning()
        #: What the sender's bindings file holds. Nothing is learnt for those tasks.
        self.reviewed = reviewed or ReviewedBindings()
        self.meter = Meter()
        self._store = store

    @property
    def store(self) -> Store:
        return self._store.get()

    @cached_property
    def bindings(self) -> BindingStore:
        return BindingStore(self.store)

    def session(
        self, task: str, peer: str | None, deadline: float, model: Model | None = None
    ) -> ToolLoop:
        """Open a model session whose usage is counted for that task and peer.

        Args:
            model: A model to use in place of this end's. With neither, the call is refused.
        """
        model = model or self.model
        if model is None:
            raise NotExecutedError(f"{task} needs a model: pass model=.", code=ErrorCode.NO_MODEL)
        return ToolLoop(model, deadline, functools.partial(self.meter.spent, task, peer))

    @contextlib.contextmanager
    def alone(self, key: str, deadline: float) -> Iterator[None]:
        """Wait until no other thread or process is learning this, and keep them out meanwhile."""
        while True:
            with self.store.lease(key, LEASE_SECONDS) as is_held:
                if is_held:
                    yield
                    return
            if time.monotonic() > deadline:
                raise NotExecutedError(
                    "The timeout passed while another call was learning the same thing.",
                    code=ErrorCode.TIMED_OUT,
                    retryable=True,
                )
            time.sleep(_POLL_SECONDS)

    @contextlib.contextmanager
    def putting_off(self, subject: BindingKey, what: str) -> Iterator[None]:
        """Record an AgoraError from the block and go on, since the call can do without it."""
        try:
            yield
        except AgoraError as error:
            self.failed(subject, what, error)

    @contextlib.contextmanager
    def attempt(self, subject: BindingKey, what: str) -> Iterator[bool]:
        """Do as `putting_off` does, and yield False if another caller is already learning this."""
        with (
            self.store.lease(subject.key, LEASE_SECONDS) as is_held,
            self.putting_off(subject, what),
        ):
            yield is_held

    def failed(
        self, subject: BindingKey, what: str, error: Exception | str, *, blocked: bool = False
    ) -> None:
        """Log and record that learning failed, which pauses it.

        Args:
            what: What was tried, as the subject of a sentence.
            blocked: Whether the failure rules out plain language too.
        """
        log.warning("%s failed, and will be tried again later: %s", what, error)
        with changing_progress(self.store, subject) as progress:
            progress.fail(f"{what} failed: {error}", blocked=blocked)

    def judge(self, binding: Binding) -> Binding:
        """Return the binding with the approval callback's verdict, if it still needs one."""
        if self.settings.approve is None or binding.approval == "approved":
            return binding
        verdict: object = self.settings.approve(binding)
        if inspect.isawaitable(verdict):
            verdict = _loops.wait_for(verdict)
        if not isinstance(verdict, bool):
            log.warning("approve returned a %s, and only True approves.", type(verdict).__name__)
        return replace(binding, approval="approved" if verdict is True else "denied")

    def adopt(self, binding: Binding) -> Binding:
        """Store a binding that improves on a rung that already works, and return it.

        If the approval callback refuses it, this raises and stores nothing, so the old rung stays.
        """
        binding = self.judge(replace(binding, approval=None))
        if binding.approval == "denied":
            raise denied(binding)
        self.bindings.save(binding)
        if read_progress(self.store, binding.id).reason:
            with changing_progress(self.store, BindingKey.of(binding)) as progress:
                progress.reason = ""
        return binding

    def retire(self, binding: Binding, failure: Exception) -> None:
        """Drop a routine that failed. Its prose protocol stays, for the model to follow.

        Call it only on an end that has a model, since no other could learn the routine again.
        """
        assert self.model is not None
        with self.store.transaction(binding.id):
            stored = self.bindings.get(binding.id)
            if stored is None or stored.routine != binding.routine:
                return  # another call has already retired or replaced it
            if binding.document is None:
                self.bindings.forget(binding, keep_progress=True)
            else:
                prose = replace(stored, rung="protocol", routine=None, arguments=(), calls=())
                self.bindings.save(prose)
            what = f"The routine for {printable(binding.task)}"
            self.failed(BindingKey.of(binding), what, failure, blocked=binding.document is None)


def denied(binding: Binding) -> NotExecutedError:
    """Return the error for a binding that the approval callback refused."""
    return NotExecutedError(
        f"The {binding.rung} binding {binding.id} for {binding.task} was not approved.",
        code=ErrorCode.APPROVAL_DENIED,
    )
