"""The direct rung: the receiver has a task of the same name, and the schemas agree."""

import difflib
import math
from dataclasses import dataclass
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, printable
from agora._json import BadValue
from agora._schema.comparison import Comparison
from agora._schema.contract import Contract
from agora._schema.renaming import Renaming
from agora._schema.shapes import Shapes
from agora._sender.call import Call
from agora._sender.catalog import Catalog, Published

_OFFERS_SHOWN = 20
_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class Direct:
    task: Published
    outward: Renaming | None = None
    inward: Renaming | None = None
    rung = "direct"
    stale_at = math.inf

    def carry(self, call: Call, arguments: bytes) -> Any:
        if self.outward:
            with call.contract.checking(ErrorCode.INVALID_INPUT):
                arguments = _json.dumps(self.outward.apply(_json.loads(arguments)))
        result = call.typed(self.task, arguments)
        if self.inward:
            with call.contract.checking(ErrorCode.INVALID_OUTPUT):
                return self.inward.apply(result)
        return result


def match(contract: Contract, catalog: Catalog) -> Direct | list[str]:
    """The binding, or else every disagreement with the tasks of that name."""
    named = catalog.named(contract.task_id)
    ids = sorted({printable(task.id) for task in named})
    if len(ids) > 1:
        return [f"the id could mean any of {', '.join(ids)}; set task_id= to one of them"]
    problems: list[str] = []
    for task in named:
        outcome = _compare(contract, task)
        if isinstance(outcome, Direct):
            return outcome
        problems += outcome
    return problems


def _compare(contract: Contract, task: Published) -> Direct | list[str]:
    ours = contract.input_schema, contract.output_schema
    if ours == (task.offer.input_schema, task.offer.output_schema):
        return Direct(task)
    try:
        theirs = task.input_schema, task.output_schema
        outward, sent = Comparison(Shapes(ours[0]), Shapes(theirs[0]), arguments=True).compare(
            ours[0], theirs[0], ""
        )
        inward, returned = Comparison(Shapes(theirs[1]), Shapes(ours[1]), arguments=False).compare(
            theirs[1], ours[1], "result"
        )
    except (AgoraError, BadValue) as error:
        return [str(error)]
    return sent + returned or Direct(task, outward, inward)


def no_match(
    task_id: str, target: str, catalog: Catalog, problems: list[str], note: str = ""
) -> AgoraError:
    lines = [f"{target} has no task that matches {printable(task_id)}."]
    if problems:
        lines += ["What disagrees:", *(f"  {line}" for line in problems[:_PROBLEMS_SHOWN])]
    tasks = sorted(
        catalog.tasks.values(),
        key=lambda task: -difflib.SequenceMatcher(None, task_id, task.id[:256]).quick_ratio(),
    )
    if tasks:
        lines += ["It offers:", *(f"  {task.signature()}" for task in tasks[:_OFFERS_SHOWN])]
        if len(tasks) > _OFFERS_SHOWN:
            lines.append(f"  and {len(tasks) - _OFFERS_SHOWN} more (see agora inspect)")
    elif catalog.exists:
        lines.append("It publishes no typed tasks.")
    else:
        lines.append("It has no /wellknown route: check that this is the receiver's base URL.")
        lines.append("If it is an MCP server, make agora.mcp.RemoteServer(url) the target.")
    if catalog.skipped:
        lines += ["Documents that could not be read:", *(f"  {x}" for x in catalog.skipped[:5])]
    return AgoraError(
        "\n".join([*lines, note] if note else lines),
        code=ErrorCode.NO_MATCHING_TASK,
        details={"offered": [task.id for task in tasks], "disagreements": problems},
    )
