"""What a target offers, and how a caller remembers that between calls."""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._schema.comparing.names import fold
from agora._targets.context import CallContext
from agora._wire.document import Document
from agora._wire.hashes import hash_of
from agora._wire.task_spec import TaskSpec


class Catalog:
    """What a target offered at one moment.

    Attributes:
        tasks: Its typed tasks, by version.
        prose: Its protocols in prose, which only a model or a routine can follow.
        agent: For a target that is one agent with no typed tasks, the task that sends it a prompt.
        skipped: A line for each entry that could not be read. That spoils none of the others.
        exists: False for a target that cannot be asked what it offers.
        tried: For such a target, a line for each other place where that was looked for.
    """

    def __init__(
        self,
        tasks: Iterable[TaskSpec] = (),
        prose: Iterable[Document] = (),
        skipped: Iterable[str] = (),
        *,
        agent: TaskSpec | None = None,
        exists: bool = True,
        tried: Iterable[str] = (),
    ) -> None:
        self.tasks = {task.version: task for task in tasks}
        self.prose = list(prose)
        self.skipped = list(skipped)
        self.agent = agent
        self.exists = exists
        self.tried = list(tried)
        self._by_bare_id: dict[str, list[TaskSpec]] = defaultdict(list)
        self._by_short_id: dict[str, list[TaskSpec]] = defaultdict(list)
        for task in self.tasks.values():
            self._by_bare_id[_bare(task.id)].append(task)
            self._by_short_id[_bare(task.short_id or task.id)].append(task)

    def named(self, task_id: str) -> list[TaskSpec]:
        """Return the tasks with exactly that id, or else those that have it in another style."""
        alike = self._by_bare_id.get(_bare(task_id)) or self._by_short_id.get(_bare(task_id), [])
        same_words = [task for task in alike if fold(task.id) == fold(task_id)]
        return [task for task in alike if task.id == task_id] or same_words or alike

    def where_looked(self) -> list[str]:
        """Return the lines that tell a user what was tried, for a target that lists nothing."""
        lines = ["It has no /wellknown route: check that this is the receiver's base URL."]
        if self.tried:
            lines.append(
                "No agent card or OpenAPI specification was found either. These were tried:"
            )
            lines += [f"  {place}" for place in self.tried]
        return [*lines, "If it is an MCP server, make agora.mcp.RemoteServer(url) the target."]

    def require_exists(self, label: str) -> None:
        """Raise `not_found` if the target with that label could not be asked what it offers."""
        if not self.exists:
            lines = [f"{label} does not say what it offers.", *self.where_looked()]
            raise AgoraError("\n".join(lines), code=ErrorCode.NOT_FOUND)

    def offers(self, version: str) -> bool:
        """Say whether a typed task or a prose protocol has that hash."""
        return version in self.tasks or any(document.hash == version for document in self.prose)

    @cached_property
    def typed_digest(self) -> str:
        """A hash that changes when any typed task does."""
        return hash_of(" ".join(sorted(self.tasks)))

    def is_same_as(self, other: "Catalog") -> bool:
        return self is other or self._contents() == other._contents()

    def _contents(self) -> object:
        tasks = {version: (task.notes, task.spelling) for version, task in self.tasks.items()}
        prose = {document.hash for document in self.prose}
        return tasks, prose, self.agent and self.agent.version, self.skipped, self.exists


def _bare(task_id: str) -> str:
    """Return an id without its style, so that `issues/list-all` and `issues_list_all` are equal."""
    return re.sub(r"[./: ]", "", fold(task_id))


class CatalogCache:
    """Remembers one target's catalog. Threads that need it at once share one discovery.

    Attributes:
        latest: The catalog as last discovered. It stays the same object until the target changes.
        discovered_at: When that was, by `time.monotonic`.
    """

    def __init__(self, label: str, discover: Callable[[CallContext], Catalog]) -> None:
        self._label = label
        self._discover = discover
        self._discovering = threading.Lock()
        self.latest: Catalog | None = None
        self.discovered_at = 0.0

    def get(self, context: CallContext, newer_than: float = 0.0) -> Catalog:
        """Return the catalog, discovering it again if that was last done before `newer_than`."""
        if not self._discovering.acquire(timeout=min(context.seconds_left, threading.TIMEOUT_MAX)):
            raise NotExecutedError(
                f"The timeout passed before the call to {self._label} could be sent.",
                code=ErrorCode.TIMED_OUT,
                retryable=True,
            )
        try:
            if self.latest is None or self.discovered_at < newer_than:
                catalog = self._discover(context)
                if self.latest is None or not catalog.is_same_as(self.latest):
                    self.latest = catalog
                self.discovered_at = time.monotonic()
            return self.latest
        finally:
            self._discovering.release()
