"""agora-protocol's JSON store, which is read and never written."""

import logging
import os
from pathlib import Path
from typing import Any, Literal

from agora import _json
from agora._compat import imported
from agora._errors import AgoraError, printable
from agora._learning.learner import Learner
from agora._wire.hashes import canonical
from agora._wire.prose import read_prose

StoragePath = str | os.PathLike[str] | None

log = logging.getLogger("agora.learning")


def store_beside(storage_path: StoragePath) -> str | None:
    """The suffix is added, not swapped, so that no `storage_path` can name our own file."""
    return None if storage_path is None else f"{os.fspath(storage_path)}.db"


def import_protocols(
    learner: Learner, side: Literal["sender", "receiver"], storage_path: StoragePath
) -> None:
    """Routines stay behind: they were never tested, and are not written for our sandbox."""
    path = Path(".agora", "storage", f"{side}.json") if storage_path is None else Path(storage_path)
    owner = imported.SENDER if side == "sender" else imported.receiver()
    for spelling, entry in _read(path).items():
        verdict, text = _fields(entry).get("suitability"), _fields(entry).get("document")
        if side == "receiver" and verdict != "adequate":
            continue
        try:
            document = read_prose(text if isinstance(text, str) else "")
        except AgoraError as error:
            log.warning("%s in %s is not imported. %s", printable(spelling, 40), path, error)
            continue
        if document.hash != canonical(spelling) or "task" in document.metadata:
            why = "It is not a prose protocol with that hash."
            log.warning("%s in %s is not imported. %s", printable(spelling, 40), path, why)
            continue
        suits = [
            (task_id, target)
            for task_id, by_target in _fields(verdict).items()
            for target, suitability in _fields(_fields(by_target).get("overrides")).items()
            if suitability == "adequate"
        ]
        imported.keep(learner.store, owner, imported.Imported(document, suits))


def _read(path: Path) -> dict[str, Any]:
    try:
        return _fields(_fields(_json.loads_file(path.read_bytes())).get("protocols"))
    except FileNotFoundError:
        return {}
    except (OSError, _json.BadValue) as error:
        log.warning("No protocols are imported from %s: %s", path, error)
        return {}


def _fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
