"""An agent on the official a2a-sdk. A message's first word says what it does."""

import asyncio
import contextlib
import socket
import threading

import uvicorn
from a2a import helpers
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette

PNG = b"\x89PNG\r\n\x1a\n\xfb\xff"
text = helpers.new_text_part


class Executor(AgentExecutor):
    def __init__(self):
        self.messages = []
        self.cancelled = threading.Event()
        self.released = threading.Event()

    async def execute(self, context, event_queue):
        self.messages.append(context.message)
        said = context.get_user_input()
        if said == "hello":
            reply = helpers.new_text_message("Hello to you.", context_id=context.context_id)
            await event_queue.enqueue_event(reply)
            return
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        if context.current_task is None:
            await event_queue.enqueue_event(helpers.new_task_from_user_message(context.message))
            await getattr(self, said.split()[0].rstrip("."), self.echo)(task, said)
        elif said == "again":
            await self.ask(task, said)
        else:
            await self.echo(task, said)

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()
        self.cancelled.set()

    async def echo(self, task, said):
        await task.add_artifact([text(f"You said {said}")])
        await task.complete()

    async def Count(self, task, said):
        await task.add_artifact([text("There are 41 free seats.")])
        await task.complete()

    async def poem(self, task, said):
        await task.start_work(task.new_agent_message([text("Thinking.")]))
        await task.add_artifact([text("Roses ")], artifact_id="poem")
        while not self.released.is_set():
            await asyncio.sleep(0.01)
        await task.add_artifact([text("are red.")], artifact_id="poem", append=True)
        await task.complete()

    async def parts(self, task, said):
        await task.add_artifact([text("A chart."), helpers.new_data_part({"data": {"n": 1.5}})])
        image = helpers.new_raw_part(PNG, "image/png")
        await task.add_artifact([image, helpers.new_url_part(said.split()[1], "application/pdf")])
        await task.complete()

    async def brief(self, task, said):
        await task.complete(task.new_agent_message([text("Done.")]))

    async def ask(self, task, said):
        await task.requires_input(task.new_agent_message([text("Which city?")]))

    async def login(self, task, said):
        await task.requires_auth(task.new_agent_message([text("Sign in first.")]))

    async def fail(self, task, said):
        await task.failed(task.new_agent_message([text("No ink.")]))

    async def reject(self, task, said):
        await task.reject()

    async def crash(self, task, said):
        await task.start_work()
        raise RuntimeError("It broke.")

    async def wait(self, task, said):
        await task.start_work()
        await asyncio.Event().wait()


@contextlib.contextmanager
def official_agent(binding="JSONRPC", version="1.0", streaming=True):
    """Serve the agent, and give its executor, which has its `url` and the `requests` to it."""
    listener = socket.create_server(("127.0.0.1", 0))
    executor = Executor()
    executor.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    executor.requests = []
    interface = AgentInterface(
        url=f"{executor.url}/agent", protocol_binding=binding, protocol_version=version
    )
    card = AgentCard(
        name="Odd jobs",
        description="Does odd jobs.",
        version="1",
        supported_interfaces=[interface],
        capabilities=AgentCapabilities(streaming=streaming),
        skills=[AgentSkill(id="poem", name="Poems", description="Writes them.", tags=["verse"])],
    )
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
    is_old = version == "0.3"
    if binding == "JSONRPC":
        routes = create_jsonrpc_routes(handler, "/agent", enable_v0_3_compat=is_old)
    else:
        routes = create_rest_routes(handler, enable_v0_3_compat=is_old, path_prefix="/agent")
    starlette = Starlette(routes=[*create_agent_card_routes(card), *routes])

    async def app(scope, receive, send):
        executor.requests.append(
            {name.decode(): value.decode() for name, value in scope["headers"]}
        )
        await starlette(scope, receive, send)

    config = uvicorn.Config(app, log_level="critical", lifespan="off", timeout_graceful_shutdown=0)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield executor
    finally:
        server.should_exit = True
        thread.join(10)
