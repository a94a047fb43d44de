"""Call other people's agents and functions by URL."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agora import a2a as a2a
    from agora import mcp as mcp
    from agora import openapi as openapi
    from agora import testing as testing
    from agora import toolformers as toolformers
    from agora import utils as utils
    from agora._agents.agent import Agent
    from agora._agents.budget import Budget
    from agora._agents.claude import ClaudeAgent
    from agora._agents.remote import RemoteAgent
    from agora._agents.skills import SkillCatalog
    from agora._agents.tools import ToolPolicy
    from agora._compat.protocol import Protocol
    from agora._errors import (
        AgoraError,
        ErrorCode,
        OutcomeUnknownError,
        SchemaError,
        TaskError,
        UnansweredError,
    )
    from agora._learning.bindings.binding import Binding
    from agora._learning.definition import TaskSchemaGenerator
    from agora._learning.settings import Learning
    from agora._limits import Limits
    from agora._models.base import Conversation, Model, ModelReply, ModelRequest, ToolCall
    from agora._models.openai.model import OpenAIModel
    from agora._models.tool import Tool
    from agora._models.toolformer import Toolformer
    from agora._models.usage import Usage
    from agora._receiver.addressed.task import Task, on_message
    from agora._receiver.auth import Caller
    from agora._receiver.context import Context
    from agora._receiver.hooks import TaskCall
    from agora._receiver.receiver import Receiver
    from agora._runs.client.handle import RunHandle
    from agora._runs.client.question import Question
    from agora._runs.values import AgentId, Event, Receipt, RunResult, TopicId
    from agora._schema.files import File
    from agora._schema.functions.injection import Depends
    from agora._schema.task_schema import TaskSchema
    from agora._sender.sender import Sender
    from agora._server.server import ReceiverServer

__all__ = [
    "Agent",
    "AgentId",
    "AgoraError",
    "Binding",
    "Budget",
    "Caller",
    "ClaudeAgent",
    "Context",
    "Conversation",
    "Depends",
    "ErrorCode",
    "Event",
    "File",
    "Learning",
    "Limits",
    "Model",
    "ModelReply",
    "ModelRequest",
    "OpenAIModel",
    "OutcomeUnknownError",
    "Protocol",
    "Question",
    "Receipt",
    "Receiver",
    "ReceiverServer",
    "RemoteAgent",
    "RunHandle",
    "RunResult",
    "SchemaError",
    "Sender",
    "SkillCatalog",
    "Task",
    "TaskCall",
    "TaskError",
    "TaskSchema",
    "TaskSchemaGenerator",
    "Tool",
    "ToolCall",
    "ToolPolicy",
    "Toolformer",
    "TopicId",
    "UnansweredError",
    "Usage",
    "on_message",
]

# Each name loads on first use, so that a sender never imports a server.
_HOMES = {
    "_agents.agent": ("Agent",),
    "_agents.budget": ("Budget",),
    "_agents.claude": ("ClaudeAgent",),
    "_agents.remote": ("RemoteAgent",),
    "_agents.skills": ("SkillCatalog",),
    "_agents.tools": ("ToolPolicy",),
    "_compat.protocol": ("Protocol",),
    "_errors": (
        "AgoraError",
        "ErrorCode",
        "OutcomeUnknownError",
        "SchemaError",
        "TaskError",
        "UnansweredError",
    ),
    "_learning.bindings.binding": ("Binding",),
    "_learning.definition": ("TaskSchemaGenerator",),
    "_learning.settings": ("Learning",),
    "_limits": ("Limits",),
    "_models.base": ("Conversation", "Model", "ModelReply", "ModelRequest", "ToolCall"),
    "_models.openai.model": ("OpenAIModel",),
    "_models.tool": ("Tool",),
    "_models.toolformer": ("Toolformer",),
    "_models.usage": ("Usage",),
    "_receiver.auth": ("Caller",),
    "_receiver.context": ("Context",),
    "_receiver.hooks": ("TaskCall",),
    "_receiver.receiver": ("Receiver",),
    "_server.server": ("ReceiverServer",),
    "_receiver.addressed.task": ("Task", "on_message"),
    "_runs.client.handle": ("RunHandle",),
    "_runs.client.question": ("Question",),
    "_runs.values": ("AgentId", "Event", "Receipt", "RunResult", "TopicId"),
    "_schema.files": ("File",),
    "_schema.functions.injection": ("Depends",),
    "_schema.task_schema": ("TaskSchema",),
    "_sender.sender": ("Sender",),
}


def _load(name: str) -> Any:
    if name in ("a2a", "mcp", "openapi", "testing", "toolformers", "utils"):
        return importlib.import_module(f"agora.{name}")
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"agora.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'agora' has no attribute {name!r}")


if not TYPE_CHECKING:  # or checkers would accept any misspelt name
    __getattr__ = _load


def __dir__() -> list[str]:
    return list(__all__)
