"""A model that runs its tools itself."""

from abc import ABC, abstractmethod

from agora._models.base import Model, ModelReply, ModelRequest
from agora._models.conversation import Conversation
from agora._models.tool import Tool


class Toolformer(ABC):
    """Subclass this to use an agent framework as `model=`."""

    @abstractmethod
    def new_conversation(
        self, prompt: str, tools: list[Tool], category: str | None = None
    ) -> Conversation:
        """Start a conversation under a system prompt. It calls each tool's `func` as it likes."""


class ToolformerModel(Model):
    def __init__(self, toolformer: Toolformer) -> None:
        self._toolformer = toolformer

    def complete(self, request: ModelRequest) -> ModelReply:
        first, *rest = (message["content"] for message in request.messages)
        with self._toolformer.new_conversation(first, list(request.tools), request.purpose) as talk:
            return ModelReply(talk("\n\n".join(rest), print_output=False))
