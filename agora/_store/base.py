"""The contract that every store keeps."""

import contextlib
import secrets
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from agora._errors import AgoraError, ErrorCode

FORMAT_VERSION = 1


def store_error(message: str) -> AgoraError:
    return AgoraError(message, code=ErrorCode.STORE_ERROR)


class Store(ABC):
    """JSON records by kind and key. A record may have an owner, and a time when it expires.

    Threads and processes may share a store. Reading never creates one.
    """

    @abstractmethod
    def get(self, kind: str, key: str) -> Any:
        """The record, or None."""

    @abstractmethod
    def put(
        self, kind: str, key: str, value: Any, *, owner: str = "", expires: float | None = None
    ) -> None: ...

    @abstractmethod
    def delete(self, kind: str, key: str) -> None: ...

    @abstractmethod
    def values(self, kind: str, owner: str | None = None) -> dict[str, Any]:
        """The records of a kind, or one owner's, in order of key."""

    @abstractmethod
    def count(self, kind: str, owner: str | None = None) -> int: ...

    @abstractmethod
    def transaction(self, name: str) -> AbstractContextManager[None]:
        """All or nothing, and one at a time among transactions of that name."""

    @abstractmethod
    def close(self) -> None: ...

    @contextlib.contextmanager
    def lease(self, name: str, seconds: float) -> Iterator[bool]:
        """Claim a piece of slow work. Yields False if someone else has it.

        The claim is renewed while its holder lives, so a crash frees it within `seconds`.
        """
        mine = secrets.token_hex(8)

        def claim() -> bool:
            with self.transaction(name):
                if self.get("lease", name) not in (None, mine):
                    return False
                self.put("lease", name, mine, expires=time.time() + seconds)
                return True

        if not claim():
            yield False
            return
        released = threading.Event()

        def renew() -> None:
            while not released.wait(seconds / 3):
                with contextlib.suppress(AgoraError):
                    claim()

        renewer = threading.Thread(target=renew, name="agora-lease", daemon=True)
        renewer.start()
        try:
            yield True
        finally:
            released.set()
            renewer.join()
            with self.transaction(name):
                if self.get("lease", name) == mine:
                    self.delete("lease", name)
