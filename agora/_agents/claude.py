"""The Claude Agent SDK at an address. To adapt another harness, write a `Task` like this one."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agora._errors import TaskError, printable, setting_error
from agora._receiver.context import Context
from agora._receiver.task import Task, on_message

if TYPE_CHECKING:
    from claude_agent_sdk import Transport

_CONTINUING = {
    *("continue_conversation", "resume", "fork_session", "resume_session_at", "resume_drops_turn"),
    *("session_id", "continue", "c", "r", "from_pr", "teleport"),
}


class ClaudeAgent(Task):
    """Answers each text message with one fresh query. It needs the extra `claude`.

    By default it has no tools, skills, setting sources or MCP servers, and one turn.

    Args:
        transport: Makes the SDK transport for each query, in place of its command line.
        **options: Fields of `ClaudeAgentOptions`, each of which replaces only itself.
    """

    def __init__(
        self, *, transport: "Callable[[], Transport] | None" = None, **options: Any
    ) -> None:
        try:
            from claude_agent_sdk import ClaudeAgentOptions
        except ImportError:
            raise setting_error('ClaudeAgent needs an extra: pip install ".[claude]"') from None
        flags = [flag.strip("- ").partition("=")[0] for flag in options.get("extra_args", ())]
        for name in [*(name for name, value in options.items() if value), *flags]:
            if name.replace("-", "_") in _CONTINUING:
                raise setting_error(f"Each message is a fresh query, so {name!r} is not allowed.")
        if unknown := options.keys() - vars(ClaudeAgentOptions()).keys():
            raise setting_error(f"ClaudeAgentOptions has no field {min(unknown)!r}.")
        closed = ClaudeAgentOptions(
            tools=[],
            skills=[],
            setting_sources=[],
            strict_mcp_config=True,
            max_turns=1,
            verbatim_prompts=True,  # a caller's @path or /command stays text
        )
        self._options = dataclasses.replace(closed, **options)
        self._transport = transport

    @on_message
    async def _answer(self, text: str, ctx: Context) -> str:
        import claude_agent_sdk as sdk

        transport, last = self._transport() if self._transport else None, None
        query: Any = sdk.query(prompt=text, options=self._options, transport=transport)
        async with contextlib.aclosing(query) as messages:
            async for message in messages:
                if isinstance(message, sdk.ResultMessage):
                    last = message
                elif isinstance(message, sdk.AssistantMessage):
                    for block in message.content:
                        if isinstance(block, sdk.TextBlock):
                            ctx.emit("text_delta", text=block.text)
        if last is None:
            raise TaskError("Claude ended without a result.")
        if last.is_error:
            raise TaskError(f"Claude ended with an error ({printable(last.subtype, 80)}).")
        if not isinstance(last.result, str):
            raise TaskError("Claude's result is not text.")
        return last.result
