"""The Claude Agent SDK at an address. To adapt another harness, write a `Task` like this one."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agora._errors import TaskError, printable, setting_error
from agora._receiver.addressed.task import Task, on_message
from agora._receiver.context import Context
from agora._receiver.masking import masked

if TYPE_CHECKING:
    from claude_agent_sdk import ResultError, ResultMessage, Transport

#: The options, and the flags of the command line, that would go on from an earlier conversation.
_CONTINUING = {
    *("continue_conversation", "resume", "fork_session", "resume_session_at", "resume_drops_turn"),
    *("session_id", "continue", "c", "r", "from_pr", "teleport"),
}


class ClaudeAgent(Task):
    """Answers each text message with a fresh query to the Claude Agent SDK.

    It needs the extra `claude`. Give it an address with `ClaudeAgent.bind(receiver, agent_id,
    **options)`. By default it has no tools, skills, setting sources or MCP servers, and one turn.

    Args:
        transport: Makes the SDK's transport for each query, in place of its command line.
        **options: Fields of `ClaudeAgentOptions`. Each replaces only its own default. Those that
            continue, resume or fork a conversation are refused.
    """

    def __init__(
        self, *, transport: "Callable[[], Transport] | None" = None, **options: Any
    ) -> None:
        try:
            from claude_agent_sdk import ClaudeAgentOptions
        except ImportError:
            raise setting_error('ClaudeAgent needs an extra: pip install ".[claude]"') from None
        _refuse_continuing(options)
        unknown = options.keys() - vars(ClaudeAgentOptions()).keys()
        if unknown:
            raise setting_error(f"ClaudeAgentOptions has no field {min(unknown)!r}.")
        defaults = ClaudeAgentOptions(
            tools=[],
            skills=[],
            setting_sources=[],
            strict_mcp_config=True,
            max_turns=1,
            verbatim_prompts=True,  # So a caller's @path or /command stays text.
        )
        self._options = dataclasses.replace(defaults, **options)
        self._transport = transport

    @on_message
    async def _answer(self, text: str, ctx: Context) -> str:
        import claude_agent_sdk as sdk

        try:
            result = await self._query(text, ctx)
        except sdk.ResultError as error:
            raise _error_from(error) from error
        except sdk.ClaudeSDKError as error:
            # Its text may hold paths, or what the command line printed, so only the log has it.
            raise masked(f"The Claude Agent SDK ({type(error).__name__})") from None
        if result is None:
            raise TaskError("Claude ended without a result.")
        if result.is_error:
            raise _error_from(result)
        if not isinstance(result.result, str):
            raise TaskError("Claude's result is not text.")
        return result.result

    async def _query(self, text: str, ctx: Context) -> "ResultMessage | None":
        """Run one query, emit Claude's text as it comes, and return the last result."""
        import claude_agent_sdk as sdk

        transport = self._transport() if self._transport else None
        query: Any = sdk.query(prompt=text, options=self._options, transport=transport)
        last_result = None
        async with contextlib.aclosing(query) as messages:
            async for message in messages:
                if isinstance(message, sdk.ResultMessage):
                    last_result = message
                elif isinstance(message, sdk.AssistantMessage):
                    for block in message.content:
                        if isinstance(block, sdk.TextBlock):
                            ctx.emit("text_delta", text=block.text)
        return last_result


def _refuse_continuing(options: dict[str, Any]) -> None:
    """Raise if an option, or a flag in `extra_args`, would let one message see another's."""
    names = [name for name, value in options.items() if value]
    names += [flag.strip("- ").partition("=")[0] for flag in options.get("extra_args", ())]
    for name in names:
        if name.replace("-", "_") in _CONTINUING:
            raise setting_error(f"Each message is a fresh query, so {name!r} is not allowed.")


def _error_from(failure: "ResultError | ResultMessage") -> TaskError:
    """Pass on what the SDK said of a failed query, whether it raised that or returned it."""
    # When a call to the API fails, the subtype is "success" and the result has the explanation.
    kind = failure.subtype
    if kind == "success":
        kind = failure.terminal_reason
    explanation = "; ".join(map(str, failure.errors or ())) or failure.result

    message = "Claude ended with an error"
    if kind:
        message += f" ({printable(kind, 80)})"
    if explanation:
        message += f": {printable(explanation)}"
    else:
        message += "."
    details = {
        "subtype": failure.subtype,
        "terminal_reason": failure.terminal_reason,
        "api_error_status": failure.api_error_status,
    }
    return TaskError(message, details=details)
