"""An agent's profile."""

import os
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from agora._agents import delegation, tools
from agora._agents.budget import Budget
from agora._agents.member import Member, find, set_to_work, terms_for
from agora._agents.policy import ToolPolicy
from agora._agents.remote import RemoteAgent
from agora._agents.serving import AgentTask, Speaker
from agora._agents.skills import Skill, SkillCatalog
from agora._agents.teammate import Teammate
from agora._errors import SchemaError
from agora._models.base import Model
from agora._models.choosing import ModelSetting, as_model
from agora._receiver.handler import TaskHandler
from agora._receiver.receiver import Receiver
from agora._runs.handle import RunHandle
from agora._runs.messages import codec_for
from agora._runs.values import is_name

_finding_home = threading.Lock()


@dataclass(frozen=True, eq=False)
class Agent:
    """A model with instructions and tools. It is only configuration: each run stands alone.

    Attributes:
        name: Its task id when it is served, and its name in a team.
        model: As for a `Sender`.
        does: What callers and teammates are told that it is for.
        instructions: Its system prompt.
        tools: Functions, `Tool`s, and sender tasks bound to a target with `.at(url)`.
        skills: Names from `skill_catalog`, which may be a folder. Default: `SkillCatalog()`.
        team: Whom it may delegate to. Only with a team has it the `task` tool.
        output_type: The type of a run's output.
        plans: Whether it has the `plan` tool, whose calls become events.
    """

    name: str
    _: KW_ONLY
    model: ModelSetting
    does: str = ""
    instructions: str = ""
    tools: Sequence[Any] = ()
    skills: Sequence[str] = ()
    skill_catalog: SkillCatalog | str | os.PathLike[str] | None = None
    team: Sequence["Agent | RemoteAgent"] = ()
    tool_policy: ToolPolicy = field(default_factory=ToolPolicy)
    budget: Budget = field(default_factory=Budget)
    output_type: Any = str
    plans: bool = False

    _model: Model = field(init=False, repr=False)
    _skills: dict[str, Skill] = field(init=False, repr=False)
    _tools: list[TaskHandler] = field(init=False, repr=False)
    #: Where `run` runs it: the first receiver that it was added to, else a private one.
    _homes: dict[bool, AgentTask] = field(init=False, repr=False, default_factory=dict)

    def __post_init__(self) -> None:
        if not (is_name(self.name) and self.name.strip()) or "/" in self.name:
            raise SchemaError(f"An agent's name is printable text with no '/', not {self.name!r}.")
        kinds = {"does": str, "instructions": str, "tool_policy": ToolPolicy, "budget": Budget}
        for name, kind in kinds.items():
            if not isinstance(getattr(self, name), kind):
                raise SchemaError(f"{name} of {self.name} must be a {kind.__name__}.")
        for name in ("tools", "skills", "team"):
            if not isinstance(getattr(self, name), list | tuple):
                raise SchemaError(f"{name} of {self.name} must be a list.")
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if not all(isinstance(member, Agent | RemoteAgent) for member in self.team):
            raise SchemaError(f"The team of {self.name} may hold only Agents and RemoteAgents.")
        self._refuse_repeats("teammates", [member.name for member in self.team])
        codec_for(self.output_type)
        object.__setattr__(self, "_model", as_model(self.model))
        object.__setattr__(self, "_skills", self._chosen_skills())
        object.__setattr__(self, "_tools", self._all_tools())

    def run(
        self,
        prompt: str,
        *,
        session_id: str | None = None,
        timeout: float | None = None,
        idempotency_key: str | None = None,
    ) -> RunHandle[Any]:
        """Start a run. Its result's `session_id` continues the transcript in a later one."""
        return set_to_work(self._home(), prompt, terms_for(session_id, timeout, idempotency_key))

    def spawn(self, name: str) -> Teammate:
        """Take up a member of the team, to direct it with no model choosing."""
        return Teammate(find(self._home()._team(), name))

    def _home(self) -> AgentTask:
        with _finding_home:
            if not self._homes:
                private = Receiver(name=self.name, store=":memory:")
                self._homes[False] = self._add_to(private)
            return self._homes.get(True) or self._homes[False]

    def _serve_on(self, receiver: Receiver) -> None:
        self._homes.setdefault(True, self._add_to(receiver))

    def _add_to(self, receiver: Receiver) -> AgentTask:
        task = AgentTask(self, receiver)
        receiver._registry.add_handler(task)  # first, since it may be refused
        task.enlist()
        receiver._desk.speaker = receiver._desk.speaker or Speaker(task)
        return task

    def _member(self, receiver: Receiver, above: str) -> Member:
        return AgentTask(self, receiver, above)

    def _chosen_skills(self) -> dict[str, Skill]:
        catalog = self.skill_catalog
        if not isinstance(catalog, SkillCatalog | str | os.PathLike | None):
            raise SchemaError(
                f"skill_catalog of {self.name} must be one folder, or SkillCatalog(*folders)."
            )
        if not all(isinstance(name, str) for name in self.skills):
            raise SchemaError(f"skills of {self.name} must be a list of skills' names.")
        if not self.skills:
            return {}
        if not isinstance(catalog, SkillCatalog):
            catalog = SkillCatalog() if catalog is None else SkillCatalog(catalog)
        for name in self.skills:
            if name in catalog.broken:
                raise SchemaError(f"The skill {name} is broken: {catalog.broken[name]}.")
            if name not in catalog.skills:
                raise SchemaError(
                    f"There is no skill {name!r} in {' or '.join(map(str, catalog._folders))}. "
                    f"Found: {', '.join(catalog.skills) or 'none'}."
                )
        return {name: catalog.skills[name] for name in self.skills}

    def _all_tools(self) -> list[TaskHandler]:
        given = list(self.tools)
        if self.skills:
            given.append(tools.skill_loader(self._skills))
        if self.plans:
            given.append(tools.plan)
        tasks = [tools.as_task(tool) for tool in given]
        names = [task.contract.task_id for task in tasks] + [delegation.NAME] * bool(self.team)
        self._refuse_repeats("tools", names)
        for listed in vars(self.tool_policy).values():
            if unknown := [name for name in listed or () if name not in names]:
                raise SchemaError(
                    f"The tool policy of {self.name} names {unknown[0]!r}, and its tools are: "
                    f"{', '.join(names) or 'none'}."
                )
        return tasks

    def _refuse_repeats(self, what: str, names: list[str]) -> None:
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise SchemaError(f"{self.name} has two {what} called {twice[0]!r}.")
