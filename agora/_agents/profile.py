"""An agent's checked settings, which all of its runs share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agora._agents.budget import Budget
from agora._agents.skills import Skill
from agora._agents.team import RunnableAgent
from agora._agents.tools import ToolPolicy
from agora._models.base import Model
from agora._receiver.handler import TaskHandler


@dataclass(frozen=True, kw_only=True)
class AgentProfile:
    """An `Agent`'s settings once they are checked, with its model, skills and tools loaded."""

    name: str
    does: str
    instructions: str
    model: Model
    skills: Mapping[str, Skill]
    tools: Sequence[TaskHandler]
    #: The profile of each local teammate, and each `RemoteAgent` as it is.
    team: Sequence["AgentProfile | RunnableAgent"]
    policy: ToolPolicy
    budget: Budget
    output_type: Any
    vision: bool
    max_context_tokens: int
    max_tools: int
