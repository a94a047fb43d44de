"""The owner's own function for a prose protocol, run as a task whose one argument is the body."""

from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, SchemaError
from agora._receiver.handler import TaskHandler, read_arguments
from agora._receiver.turn import Turn
from agora._schema.contract import Overrides, build_contract
from agora._schema.shapes import Shapes
from agora._schema.signature import Signature
from agora._wire.document import Document, require_whole_metadata


class ProtocolHandler:
    def __init__(self, signature: Signature, document: Document, max_reply_bytes: int) -> None:
        self.document, self.name = document.text, document.name
        require_whole_metadata(document)
        if "task" in document.metadata:
            raise SchemaError("This document defines a typed task: serve it with @receiver.")
        if len(signature.parameters) != 1:
            raise SchemaError(
                f"{signature.name} must take the request's body, and perhaps a Context."
            )
        contract = build_contract(signature.with_any(), Overrides())
        self._task = TaskHandler(signature, contract, max_reply_bytes)
        ((self._field, schema),) = contract.input_schema["properties"].items()
        self._kinds = {shape.kind for shape in Shapes(contract.input_schema).of(schema)}

    def answer(self, turn: Turn) -> bytes:
        reply = self._task.invoke({self._field: self._as_wanted(turn.body)}, turn.context)
        if not reply.startswith((b'"', b"{")):
            raise AgoraError(
                f"Invalid reply from {self._task.contract.task_id}: it must be text or a dict.",
                code=ErrorCode.INVALID_OUTPUT,
            )
        return reply

    def _as_wanted(self, body: str | dict[str, Any]) -> Any:
        """A sender may give the same JSON as an object or as text."""
        if isinstance(body, str):
            return body if self._kinds & {"any", "string"} else read_arguments(body)
        return body if self._kinds & {"any", "object"} else _json.text_of(body)
