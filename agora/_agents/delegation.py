"""The `task` tool, within one run."""

import functools
import threading
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from agora._agents.member import Member, find
from agora._agents.teammate import Teammate
from agora._errors import AgoraError
from agora._runs.execution import Execution, Incomplete
from agora._runs.steps import step
from agora._schema.shapes import record

NAME = "task"
DESCRIPTION = """\
Give work to a teammate, and wait for the answer. A teammate sees only the prompt, so put all that \
is needed in it. Teammates:
{team}"""


class Delegation:
    def __init__(self, team: dict[str, Member], execution: Execution) -> None:
        self._team, self._execution = team, execution
        self._answers: dict[tuple[str, str], Any] = {}
        self._turns: dict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)

    def description(self) -> str:
        lines = [f"- {name}: {self._team[name]._describe()}" for name in sorted(self._team)]
        return DESCRIPTION.format(team="\n".join(lines))

    def schema(self) -> dict[str, Any]:
        agent = {"type": "string", "enum": sorted(self._team)}
        return record({"agent": agent, "prompt": {"type": "string"}})

    def new_children(self, calls: Iterable[dict[str, Any]]) -> int:
        keys = {(str(call.get("agent")), str(call.get("prompt"))) for call in calls}
        return sum(key[0] in self._team and key not in self._answers for key in keys)

    def call(self, label: str, arguments: dict[str, Any]) -> dict[str, Any]:
        name, prompt = arguments.get("agent"), arguments.get("prompt")
        try:
            member = find(self._team, name)
        except AgoraError as error:
            return {"error": error.message}
        if not isinstance(prompt, str) or len(arguments) != 2:
            return {"error": "The tool takes two arguments: agent, and prompt, which is text."}
        with self._turns[key := (member.name, prompt)]:
            if key not in self._answers:
                work = functools.partial(self._delegate, member, prompt)
                outcome: dict[str, Any] = step(self._execution, label, work, repeatable=True)
                if "error" in outcome:
                    return outcome
                self._answers[key] = outcome["result"]
            return {"result": self._answers[key]}

    def _delegate(self, member: Member, prompt: str) -> dict[str, Any]:
        with Teammate(member, by_model=True) as child:
            child.post(prompt)
            try:
                run = child.wake()
                result = child.wait()
            except AgoraError as error:
                self._execution.check()
                if isinstance(error, Incomplete):
                    raise
                return {"error": f"{member.name} gave no answer ({error.code}): {error}"}
        if result.error is not None:
            return {"error": f"{member.name} ended {result.status}: {result.error}"}
        return {"result": run._view.get("output")}
