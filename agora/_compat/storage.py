"""agora-protocol's JSON store, which is read and never written."""

import os
from typing import Literal

from agora._learning.learner import Learner

StoragePath = str | os.PathLike[str] | None


def store_beside(storage_path: StoragePath) -> str | None:
    """The suffix is added, not swapped, so that no `storage_path` can name our own file."""
    return None if storage_path is None else f"{os.fspath(storage_path)}.db"


def import_protocols(
    learner: Learner, side: Literal["sender", "receiver"], storage_path: StoragePath
) -> None:
    """Not imported yet."""
