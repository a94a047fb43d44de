"""The questions that a handler puts to whoever controls its run."""

import hashlib
from collections.abc import Sequence
from typing import Any

from agora import _json
from agora._errors import ErrorCode, TaskError
from agora._runs.execution import Abandoned, Execution, bounded_json
from agora._runs.ledger import Change

UNATTENDED = (
    "This task asks a question, which a plain call cannot answer. Start it as a run: "
    "task.at(url).start(...), or agora call --follow."
)


def ask(
    execution: Execution, prompt: str, options: Sequence[str], about: str = "", **more: Any
) -> str:
    """`about` tells apart questions that read alike, so that a replay cannot swap answers."""
    execution.check()
    name = execution.journal.name(f"ask {_short_hash([prompt, options, about])}")
    request = {**more, "id": _short_hash(name), "prompt": prompt, "options": list(options)}
    bounded_json("The question", request)
    execution.journal.recall(name)
    if not execution.answers.get(request["id"]):
        execution.journal.keep(name, {})
        execution.write(lambda change: open_request(execution, change, request))
        with execution.waiting():
            try:
                execution.wait_until(lambda: execution.answers.get(request["id"]))
            except Abandoned:
                if not execution.finished:
                    execution.write(lambda change: change.close_request(request["id"], None))
                raise
    return execution.answers[request["id"]] or ""


def open_request(execution: Execution, change: Change, request: dict[str, Any]) -> None:
    """A resumed run's question may be answered just before it is asked again."""
    if execution.details.get("unattended"):
        raise TaskError(UNATTENDED, code=ErrorCode.CONFLICT)
    if change.run.controls != execution.controls:
        rows = execution.ledger.table.control_events(change.run, 0)
        if any(_json.loads(row[2]).get("id") == request["id"] for row in rows):
            return
    if request["id"] not in execution.answers:
        change.open_request(request)


def _short_hash(value: Any) -> str:
    return hashlib.sha256(_json.dumps(value)).hexdigest()[:24]
