"""The public `Agent`: its settings, their checks, and the receiver on which it runs."""

import os
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from agora._agents import delegation, tools
from agora._agents.budget import Budget
from agora._agents.profile import AgentProfile
from agora._agents.remote import RemoteAgent
from agora._agents.serving import AgentTask, serve
from agora._agents.skills import Skill, SkillCatalog
from agora._agents.team import RunnableAgent, Teammate, find_teammate, run_options_for, start_agent
from agora._agents.tools import ToolPolicy
from agora._errors import SchemaError, setting_error
from agora._models.choosing import ModelSetting, as_model
from agora._models.toolformer import ToolformerModel
from agora._receiver.handler import TaskHandler
from agora._receiver.hooks import OWN, Origin
from agora._receiver.receiver import Receiver
from agora._runs.client.handle import RunHandle
from agora._runs.client.messages import codec_for
from agora._runs.values import is_name
from agora._schema.files import File

_SETTING_TYPES = {"does": str, "instructions": str, "tool_policy": ToolPolicy, "budget": Budget}

_task_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class Agent:
    """A model with instructions and tools.

    An agent is only configuration, and cannot be changed. Each use of it is a durable run. Start
    one with `run`, or serve the agent as a task with `receiver.add(agent)`.

    Attributes:
        name: Its task id when it is served, and its name in a team.
        model: A model's name, a `Model` or a `Toolformer`.
        does: What it is for, as its callers and teammates are told.
        instructions: Its system prompt.
        tools: Functions, `Tool`s, and sender tasks bound to a target with `.at(url)`.
        skills: The names of the skills that it may read, from `skill_catalog`.
        skill_catalog: A folder of skills, or a `SkillCatalog`. Default: `SkillCatalog()`.
        team: The agents that it may delegate to. If there are any, it has the `task` tool.
        tool_policy: Which of its tools are denied, need approval, or are safe to repeat.
        budget: What one run may spend, together with the runs of its teammates.
        output_type: The type of a run's output.
        plans: Whether it has the `plan` tool, whose calls become events.
        vision: Whether its model sees images. It then takes `images` beside its prompt, and is
            shown those that its tools return.
        max_context_tokens: The most that its model is sent in one turn, by an estimate. Beyond
            that, old tool results and then old messages are left out. The store keeps them all.
        max_tools: The most of `tools` that its model is shown. With more, it searches for them.

    Raises:
        SchemaError: A setting is not valid, or names a skill or a tool that does not exist.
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
    vision: bool = False
    max_context_tokens: int = 100_000
    max_tools: int = 120

    _profile: AgentProfile = field(init=False, repr=False)
    #: Its task on the first receiver that it was added to.
    _served_task: AgentTask | None = field(init=False, repr=False, default=None)
    #: Its task on a receiver of its own, for runs that start before it is added to any.
    _private_task: AgentTask | None = field(init=False, repr=False, default=None)

    def __post_init__(self) -> None:
        self._check_settings()
        model = as_model(self.model)
        if self.vision and isinstance(model, ToolformerModel):
            raise SchemaError(
                f"{self.name} cannot have vision, since a Toolformer takes only text."
            )
        skills = self._find_skills()
        profile = AgentProfile(
            name=self.name,
            does=self.does,
            instructions=self.instructions,
            model=model,
            skills=skills,
            tools=self._make_tools(skills),
            team=[_as_teammate(member) for member in self.team],
            policy=self.tool_policy,
            budget=self.budget,
            output_type=self.output_type,
            vision=self.vision,
            max_context_tokens=self.max_context_tokens,
            max_tools=self.max_tools,
        )
        object.__setattr__(self, "_profile", profile)

    def run(
        self,
        prompt: str,
        *,
        images: Sequence[File] = (),
        session_id: str | None = None,
        timeout: float | None = None,
        idempotency_key: str | None = None,
    ) -> RunHandle[Any]:
        """Start a run, and return its handle at once.

        It runs on the first receiver that the agent was added to, or else on a private one in
        memory. If it is started from a handler or a tool, it is a child of that run.

        Args:
            prompt: The message for the model.
            images: Shown with the prompt, to an agent that has `vision`.
            session_id: The session to continue, from the result of an earlier run. Runs of one
                session share a transcript, and go in order. Default: a new session.
            timeout: The most seconds that the run may take.
            idempotency_key: A second start with this key returns the first run.
        """
        if images and not self.vision:
            raise setting_error(f"To take images, {self.name} needs vision=True.")
        run_options = run_options_for(session_id, timeout, idempotency_key)
        return start_agent(self._task(), prompt, run_options, images=images)

    def spawn(self, name: str) -> Teammate:
        """Return a member of the team, with a new session, for your own code to direct."""
        return Teammate(find_teammate(self._task()._team(), name))

    def _task(self) -> AgentTask:
        """Return the task through which `run` and `spawn` start runs."""
        with _task_lock:
            task = self._served_task or self._private_task
            if task is None:
                task = serve(self._profile, Receiver(name=self.name, store=":memory:"), OWN)
                object.__setattr__(self, "_private_task", task)
            return task

    def _serve_on(self, receiver: Receiver, origin: Origin) -> None:
        """Add the agent to a receiver. `Receiver.add` calls this, as it cannot import agents."""
        task = serve(self._profile, receiver, origin)
        with _task_lock:
            # A receiver that includes the agent's own is the one that will be served.
            if self._served_task is None or origin.inclusions:
                object.__setattr__(self, "_served_task", task)

    def _check_settings(self) -> None:
        """Check the type of each setting, and replace the lists by tuples."""
        if not (is_name(self.name) and self.name.strip()) or "/" in self.name:
            raise SchemaError(f"An agent's name is printable text with no '/', not {self.name!r}.")
        for setting, expected in _SETTING_TYPES.items():
            if not isinstance(getattr(self, setting), expected):
                raise SchemaError(f"{setting} of {self.name} must be a {expected.__name__}.")
        for setting in ("max_context_tokens", "max_tools"):
            count = getattr(self, setting)
            if type(count) is not int or count < 1:
                raise SchemaError(f"{setting} of {self.name} must be a whole number above zero.")
        for setting in ("tools", "skills", "team"):
            items = getattr(self, setting)
            if not isinstance(items, list | tuple):
                raise SchemaError(f"{setting} of {self.name} must be a list.")
            object.__setattr__(self, setting, tuple(items))
        if not all(isinstance(member, Agent | RemoteAgent) for member in self.team):
            raise SchemaError(f"The team of {self.name} may hold only Agents and RemoteAgents.")
        self._require_distinct("teammates", [member.name for member in self.team])
        codec_for(self.output_type)  # This raises for a type that has no JSON form.

    def _find_skills(self) -> dict[str, Skill]:
        """Look up the agent's skills in its catalog. With no skills, no folder is read."""
        catalog = self.skill_catalog
        if not isinstance(catalog, SkillCatalog | str | os.PathLike | None):
            raise SchemaError(
                f"skill_catalog of {self.name} must be one folder, or SkillCatalog(*folders)."
            )
        if not all(isinstance(name, str) for name in self.skills):
            raise SchemaError(f"skills of {self.name} must be a list of skills' names.")
        if not self.skills:
            return {}
        if catalog is None:
            catalog = SkillCatalog()
        elif not isinstance(catalog, SkillCatalog):
            catalog = SkillCatalog(catalog)
        return {name: catalog._require(name) for name in self.skills}

    def _make_tools(self, skills: dict[str, Skill]) -> list[TaskHandler]:
        """Make a task of each tool, and check that the policy names only tools that exist."""
        given = list(self.tools)
        if skills:
            given.append(tools.skill_loader(skills))
        if self.plans:
            given.append(tools.plan)
        tasks = [tools.as_task(tool) for tool in given]

        names = [task.contract.task_id for task in tasks]
        if self.team:
            names.append(delegation.TOOL_NAME)
        self._require_distinct("tools", names)
        for setting in tools.TOOL_LISTS:
            for name in getattr(self.tool_policy, setting) or ():
                if name not in names:
                    raise SchemaError(
                        f"The tool policy of {self.name} names {name!r}, and its tools are: "
                        f"{', '.join(names) or 'none'}."
                    )
        return tasks

    def _require_distinct(self, what: str, names: list[str]) -> None:
        for name, count in Counter(names).items():
            if count > 1:
                raise SchemaError(f"{self.name} has two {what} called {name!r}.")


def _as_teammate(member: Agent | RemoteAgent) -> AgentProfile | RunnableAgent:
    if isinstance(member, Agent):
        return member._profile
    return member
