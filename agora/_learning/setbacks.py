"""Non-matches and failed learning, as `agora bindings` shows and clears them."""

import datetime
from typing import Any

from agora._learning.bindings import PROGRESS, TRAIL, Bindings
from agora._learning.progress import Progress
from agora._store.base import Store


def listed(store: Store) -> list[dict[str, Any]]:
    """Those that still keep a task on a costly rung, or on none."""
    rungs = {binding.id: binding.rung for binding in Bindings(store).all()}
    found = []
    for key, record in store.values(PROGRESS).items():
        progress = Progress(**record)
        if progress.reason and rungs.get(key) in (None, "protocol"):
            state, reason = "failed", progress.reason
        elif (progress.unmatched or progress.judged) and key not in rungs:
            state, reason = "unmatched", "The model found nothing on offer that does the job."
        else:
            continue
        entry = {"id": key, "side": progress.side, "task": progress.task, "target": progress.target}
        entry |= {"state": state, "reason": reason}
        if progress.waiting:
            moment = datetime.datetime.fromtimestamp(progress.retry_at, datetime.UTC)
            entry["retry_at"] = moment.isoformat(timespec="seconds")
        found.append(entry)
    return sorted(found, key=lambda entry: (entry["side"], entry["task"], entry["target"]))


def clear(store: Store, key: str) -> None:
    with store.transaction(key):
        for kind in TRAIL:
            store.delete(kind, key)
