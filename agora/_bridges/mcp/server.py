"""An MCP server whose tools are the tasks of a `TaskService`.

Each call of a tool is a run, which `RunRelay` follows, so that the client sees its progress, can
answer its questions and can cancel it. A task that cannot be a run gets a plain call.

MCP calls a tool by its name alone, while a service needs the version of the task too. So the server
remembers the tools that it last listed. It lists them again when it does not know a name, or when
the service refuses a version as out of date.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from agora import _json
from agora._bridges.mcp import error_results
from agora._bridges.mcp.run_relay import RunRelay, read_request_state
from agora._bridges.mcp.served_tools import ServedTool, tools_by_name
from agora._errors import AgoraError, ErrorCode, NotExecutedError, printable
from agora._receiver.interface import CallOptions, Requester, TaskService, too_large
from agora._runs.client.handle import RunHandle
from agora._threads import in_thread
from agora._wire.runs import RunOptions
from agora._wire.task_spec import TaskSpec

#: The key in an HTTP request's ASGI scope under which `AuthMiddleware` leaves its caller.
CALLER_KEY = "agora.caller"

_Context = ServerRequestContext[Any]
_Outcome = types.CallToolResult | types.InputRequiredResult


class McpServer:
    """Answers MCP's requests to list tools and to call one.

    Args:
        timeout: For how many seconds a call may go on.
        stdio_headers: The credentials of the client on standard input. One over HTTP has its own.

    Attributes:
        protocol: The official package's server, which a transport runs.
    """

    def __init__(
        self,
        name: str,
        service: TaskService,
        *,
        timeout: float,
        max_request_bytes: int,
        stdio_headers: Mapping[str, str],
    ) -> None:
        self.service = service
        self.max_request_bytes = max_request_bytes
        self._timeout = timeout
        self._stdio_headers = stdio_headers
        #: The tasks that were last listed, and their tools. One tuple, since threads replace it.
        self._listed: tuple[Sequence[TaskSpec], dict[str, ServedTool]] = ([], {})
        self.protocol: Server[Any] = Server(
            name,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            # Otherwise each call over HTTP lists the tools, to check headers that we never use.
            get_tool_input_schema=lambda _: None,
        )

    def load_tools(self, caller: Requester) -> dict[str, ServedTool]:
        """Ask the service for its tasks, and return them as tools, by name."""
        tasks = self.service.tasks(caller)
        last_tasks, tools = self._listed
        if tasks != last_tasks:
            tools = tools_by_name(tasks)
            self._listed = (tasks, tools)
        return tools

    async def _caller(self, context: _Context) -> Requester:
        if context.request is None:
            return await in_thread(lambda: self.service.authenticate(self._stdio_headers))
        caller: Requester = context.request.scope[CALLER_KEY]
        return caller

    async def _list_tools(self, context: _Context, _: object) -> types.ListToolsResult:
        try:
            caller = await self._caller(context)
            tools = await in_thread(lambda: self.load_tools(caller))
        except AgoraError as error:
            raise MCPError(types.INTERNAL_ERROR, f"{error.code}: {error.message}") from None
        return types.ListToolsResult(tools=[tool.definition for tool in tools.values()])

    async def _call_tool(self, context: _Context, request: types.CallToolRequestParams) -> _Outcome:
        try:
            caller = await self._caller(context)
            _, tools = self._listed
            if request.name in tools:
                try:
                    return await self._call(tools[request.name], request, caller, context)
                except NotExecutedError as refusal:
                    if refusal.code != ErrorCode.UNSUPPORTED_PROTOCOL:
                        raise
            tools = await in_thread(lambda: self.load_tools(caller))
            if request.name not in tools:
                raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {printable(request.name)}")
            return await self._call(tools[request.name], request, caller, context)
        except AgoraError as error:
            return error_results.write(error)

    async def _call(
        self,
        tool: ServedTool,
        request: types.CallToolRequestParams,
        caller: Requester,
        context: _Context,
    ) -> _Outcome:
        task = tool.task
        arguments = request.arguments or {}
        encoded = self._encode(arguments)
        if not task.supports_runs:
            options = CallOptions(self._timeout)
            result = await in_thread(lambda: self.service.call(task, arguments, caller, options))
            return tool.result(_json.loads(result))

        # A run can be cancelled only once its id is known, so getting that is not interrupted.
        with anyio.CancelScope(shield=True):
            if request.request_state is None:
                run = await in_thread(lambda: self._start_run(task, encoded, caller))
                last_event = 0
                answers = None
            else:  # the client has come back with the answer to a question
                run_id, last_event = read_request_state(request.request_state)
                run = await in_thread(lambda: self._find_run(run_id, caller))
                answers = request.input_responses
        outcome = await RunRelay(run, context).relay(last_event, answers)
        if isinstance(outcome, types.InputRequiredResult):
            return outcome
        return tool.result(outcome)

    def _encode(self, arguments: dict[str, Any]) -> bytes:
        """Return arguments as JSON text, or refuse them if they are not JSON or are too large."""
        try:
            encoded = _json.dumps(arguments)
        except _json.BadValue as error:
            raise NotExecutedError(
                f"Invalid arguments: {error}.", code=ErrorCode.INVALID_INPUT
            ) from None
        if len(encoded) > self.max_request_bytes:
            raise too_large(self.max_request_bytes)
        return encoded

    def _start_run(self, task: TaskSpec, arguments: bytes, caller: Requester) -> RunHandle[Any]:
        task.check_callable()
        runs = self.service.runs(caller)
        return RunHandle(
            runs, runs.start(task, arguments, RunOptions(timeout=self._timeout), wait=0)
        )

    def _find_run(self, run_id: str, caller: Requester) -> RunHandle[Any]:
        runs = self.service.runs(caller)
        return RunHandle(runs, runs.find(run_id))
