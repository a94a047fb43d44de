"""A trace: who asks whom for what, in order, and the schemas of the tasks."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple


class Query(NamedTuple):
    sender: str
    receiver: str
    task: str
    data: dict[str, Any]


@dataclass(frozen=True)
class Trace:
    title: str
    #: By task id: a description, an input schema and an output schema.
    tasks: dict[str, dict[str, Any]]
    queries: list[Query]

    def distinct(self, *fields: str) -> list[tuple[str, ...]]:
        return sorted({tuple(getattr(query, field) for field in fields) for query in self.queries})


def tasks_beside(trace: Path) -> Path:
    """`x-tasks.json` for `x-trace.jsonl`, and `tasks.json` for any other name."""
    stem = trace.stem.replace("trace", "tasks") if "trace" in trace.stem else "tasks"
    return trace.with_name(f"{stem}.json")


def load(path: Path, tasks_path: Path) -> Trace:
    """Raises OSError, or ValueError with the place of the fault."""
    try:
        tasks = json.loads(tasks_path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{tasks_path}: {error}") from None
    queries = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            query = Query(*(row[field] for field in Query._fields))
            queries.append(_unwrapped(query, tasks[query.task]["input_schema"]))
        except KeyError as error:
            raise ValueError(f"{path}, line {number}: {error} is not defined") from None
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    if not queries:
        raise ValueError(f"{path} has no queries")
    return Trace(path.name, tasks, queries)


def _unwrapped(query: Query, schema: dict[str, Any]) -> Query:
    # The paper's trace wraps some dates in a list, which the task's own schema forbids.
    match query.data, schema:
        case {"date": [date]}, {"properties": {"date": {"type": "string"}}}:
            return query._replace(data={**query.data, "date": date})
    return query
