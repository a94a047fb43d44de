"""One tool call, attending a run: its progress, its questions and its end."""

import contextlib
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from agora import _json
from agora._errors import AgoraError, ErrorCode, OutcomeUnknownError, TaskError, printable
from agora._runs.following import is_amount, is_open_question
from agora._runs.handle import RunHandle
from agora._runs.values import Event
from agora._threads import in_thread

_FIELD = "answer"
_CANCEL_SECONDS = 5


def read_state(state: str) -> tuple[str, int]:
    """It needs no signature: a receiver shows a run only to the caller who started it."""
    run_id, _, after = state.rpartition(" ")
    if not (after.isascii() and after.isdigit() and len(after) < 16):
        raise MCPError(types.INVALID_PARAMS, "This server did not give out that requestState.")
    return run_id, int(after)


class Attendant:
    def __init__(self, run: RunHandle[Any], context: ServerRequestContext[Any]) -> None:
        self._run, self._context = run, context
        self._done: float | None = None
        self._fault: AgoraError | None = None

    async def attend(self, after: int, answers: types.InputResponses | None) -> Any:
        """The run's output, or a question for the client to come back with the answer to.

        However else this ends, the run is cancelled, since nobody would be left to read it.
        """
        try:
            for request_id, reply in (answers or {}).items():
                await self._answer(request_id, reply)
            if question := await self._follow(after):
                return question
            result = await self._run
        except BaseException as error:
            with anyio.move_on_after(_CANCEL_SECONDS, shield=True), contextlib.suppress(AgoraError):
                await in_thread(self._run.controller().cancel)
            if isinstance(error, AgoraError) and not isinstance(error, TaskError):
                raise OutcomeUnknownError(
                    f"The run {self._run.id} started, and cannot be followed: {error.message}"
                ) from None
            raise
        if result.error is not None:
            raise result.error
        return result.output

    async def _follow(self, after: int) -> types.InputRequiredResult | None:
        # Questions wait beside the events, since the run may end while one is open.
        async with anyio.create_task_group() as questions:
            try:
                async for event in self._run.events(after):
                    await self._report(event)
                    if event.kind != "approval_requested" or not await self._is_open(event):
                        continue
                    form = self._form(event.data)
                    if self._context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                        return types.InputRequiredResult(
                            input_requests={event.data["id"]: types.ElicitRequest(params=form)},
                            request_state=f"{self._run.id} {event.sequence - 1}",
                        )
                    questions.start_soon(self._ask, event.data["id"], form, questions.cancel_scope)
            except AgoraError as error:
                self._fault = error
            questions.cancel_scope.cancel()
        if self._fault is not None:
            raise self._fault
        return None

    async def _report(self, event: Event) -> None:
        done: Any
        if event.kind == "progress" and "run" not in event.data:
            done, total, message = event.data.get("done"), event.data.get("total"), None
        elif event.kind == "tool_started":  # an agent has no total, but is seen to be at work
            done, total, message = event.sequence, None, printable(event.data.get("tool"), 200)
        else:
            return
        # MCP requires each figure to be above the last.
        if is_amount(done) and (self._done is None or done > self._done):
            self._done = done
            total = total if is_amount(total) else None
            await self._context.session.report_progress(done, total, message)

    async def _is_open(self, event: Event) -> bool:
        return await in_thread(lambda: is_open_question(self._run, event))

    def _form(self, question: dict[str, Any]) -> types.ElicitRequestFormParams:
        prompt, able = str(question.get("prompt")), self._context.session.client_capabilities
        modes = able.elicitation if able else None
        if modes is None or (modes.form is None and modes.url is not None):
            raise TaskError(
                f"The task asked {_json.text_of(prompt)}, and this client does not support "
                "elicitation, so the run was cancelled. What it did before asking stands.",
                code=ErrorCode.CONFLICT,
            )
        field = {"type": "string", "title": "Answer", "enum": question.get("options")}
        schema = {"type": "object", "properties": {_FIELD: field}, "required": [_FIELD]}
        return types.ElicitRequestFormParams(message=prompt, requested_schema=schema)

    async def _ask(
        self, request_id: str, form: types.ElicitRequestFormParams, following: anyio.CancelScope
    ) -> None:
        session, call = self._context.session, self._context.request_id
        try:
            reply = await session.elicit_form(form.message, form.requested_schema, call)
            await self._answer(request_id, reply)
        except MCPError as error:
            self._fault = _unanswered(f"The client could not ask ({printable(error)})")
        except AgoraError as error:
            self._fault = error
        if self._fault is not None:
            following.cancel()

    async def _answer(self, request_id: str, reply: object) -> None:
        if not isinstance(reply, types.ElicitResult) or reply.action != "accept":
            raise _unanswered("The task's question was declined")
        option = str((reply.content or {}).get(_FIELD))
        try:
            await in_thread(lambda: self._run.controller().answer(request_id, option))
        except AgoraError as error:
            if error.code != ErrorCode.CONFLICT:  # answered elsewhere, or the run has ended
                raise _unanswered(f"The answer was refused ({error.message})") from None


def _unanswered(why: str) -> AgoraError:
    return TaskError(f"{why}, so the run was cancelled.", code=ErrorCode.CANCELLED)
