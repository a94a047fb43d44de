"""The `task` tool, within one run."""

import threading
from collections import defaultdict
from typing import Any

from agora._agents.budget import Account
from agora._agents.teammate import Member, Teammate, find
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
    def __init__(self, team: dict[str, Member], execution: Execution, account: Account) -> None:
        self._team, self._execution, self._account = team, execution, account
        self._answers: dict[tuple[str, str], Any] = {}
        self._turns: dict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)
        self._width = int(min(account.limits["max_concurrent"], 1000)) or 1
        self._room = threading.Semaphore(self._width)
        self._lock = threading.Lock()
        self._unstarted = self._at_work = 0

    def description(self) -> str:
        lines = [f"- {name}: {self._team[name]._describe()}" for name in sorted(self._team)]
        return DESCRIPTION.format(team="\n".join(lines))

    def schema(self) -> dict[str, Any]:
        agent = {"type": "string", "enum": sorted(self._team)}
        return record({"agent": agent, "prompt": {"type": "string"}})

    def expect(self, count: int) -> None:
        """How many calls this turn has, so that the first does not take the whole budget."""
        self._unstarted = count

    def call(self, label: str, arguments: dict[str, Any]) -> dict[str, Any]:
        name, prompt = arguments.get("agent"), arguments.get("prompt")
        try:
            member = find(self._team, name)
        except AgoraError as error:
            return {"error": error.message}
        if not isinstance(prompt, str) or len(arguments) != 2:
            return {"error": "The tool takes two arguments: agent, and prompt, which is text."}
        key, ran = (member.name, prompt), []

        def work() -> dict[str, Any]:
            ran.append(True)
            return self._delegate(member, prompt)

        with self._turns[key]:
            if key not in self._answers:
                outcome = step(self._execution, f"child {label}", work, repeatable=True)
                if not ran:
                    self._account.debit(outcome["cost"])
                    self._account.debit({"children": 1})
                if "error" in outcome:
                    return {"error": outcome["error"]}
                self._answers[key] = outcome["result"]
            return {"result": self._answers[key]}

    def _delegate(self, member: Member, prompt: str) -> dict[str, Any]:
        outcome: dict[str, Any]
        with self._room, Teammate(member) as child:
            child.post(prompt)
            try:
                with self._lock:
                    parts = max(min(self._unstarted, self._width - self._at_work), 1)
                    self._unstarted, self._at_work = self._unstarted - 1, self._at_work + 1
                    child._wake(parts)
                result = child.wait()
                outcome = {"result": result.output}
                if result.error is not None:
                    outcome = {"error": f"{member.name} ended {result.status}: {result.error}"}
            except AgoraError as error:
                self._execution.check()
                if isinstance(error, Incomplete):
                    raise
                outcome = {"error": f"{member.name} gave no answer ({error.code}): {error}"}
            finally:
                with self._lock:
                    self._at_work -= 1
        return {**outcome, "cost": child._cost}
