"""A function as a model sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agora._errors import SchemaError
from agora._schema.contract import Overrides, build_contract
from agora._schema.signature import read_signature


@dataclass(frozen=True)
class Tool:
    """A function with a name, a description, and JSON Schemas of its arguments and result."""

    name: str
    description: str
    args_schema: dict[str, Any]
    return_schema: dict[str, Any]
    func: Callable[..., Any]

    @classmethod
    def from_function(
        cls,
        func: Callable[..., Any],
        name: str | None = None,
        description: str | None = None,
        args_schema: dict[str, Any] | None = None,
        return_schema: dict[str, Any] | None = None,
        infer_schema: bool = True,
    ) -> "Tool":
        """Read a function's annotations and docstring. Each argument given replaces that part.

        A parameter or a result with no type allows any JSON. With `infer_schema=False` nothing is
        read, and all four parts must be given.
        """
        if not infer_schema:
            if name is None or description is None or args_schema is None or return_schema is None:
                raise SchemaError(
                    "With infer_schema=False, give name, description, args_schema and "
                    "return_schema."
                )
            return cls(name, description, args_schema, return_schema, func)
        overrides = Overrides(description, args_schema, return_schema)
        contract = build_contract(read_signature(func).with_any(), overrides, name)
        takes, gives = contract.input_schema, contract.output_schema
        return cls(contract.task_id, contract.description, takes, gives, func)

    @classmethod
    def from_toollike(cls, tool_like: "ToolLike") -> "Tool":
        """A `Tool` as it is, or a function as a `Tool`."""
        return tool_like if isinstance(tool_like, Tool) else cls.from_function(tool_like)

    @property
    def openai_schema(self) -> dict[str, Any]:
        """The tool as an entry of `tools` in OpenAI's chat completions."""
        about = {"name": self.name, "description": self.description}
        return {"type": "function", "function": {**about, "parameters": self.args_schema}}


ToolLike = Callable[..., Any] | Tool
