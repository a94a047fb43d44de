"""An error as a tool's failed result, and back again."""

from typing import Any

from mcp import types

from agora._errors import AgoraError, OutcomeUnknownError, TaskError, printable
from agora._wire.envelope import read_code

#: In the result's `_meta`: the code and details, for which MCP has no place.
_KEY = "agora/error"


def write(error: AgoraError) -> types.CallToolResult:
    fields = {
        "code": str(error.code),
        "details": error.details,
        "outcomeUnknown": isinstance(error, OutcomeUnknownError),
    }
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=f"{error.code}: {error.message}")],
        is_error=True,
        _meta={_KEY: fields},
    )


def read(text: str, meta: dict[str, Any]) -> AgoraError:
    ours = meta[_KEY] if isinstance(meta.get(_KEY), dict) else {}
    code = read_code(ours.get("code"))
    if ours.get("outcomeUnknown") is True:
        return OutcomeUnknownError(printable(text.removeprefix(f"{code}: ")), code=code)
    return TaskError(text.removeprefix(f"{code}: "), code=code, details=ours.get("details"))
