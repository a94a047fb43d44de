"""A critic, written with the official a2a-sdk. It has never heard of Agora.

Run it to serve on port 8001, or on the port that you give.
"""

import socket
import sys

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from starlette.applications import Starlette

VERDICTS = {
    "Emma": "Emma is a comedy of good intentions.",
    "Persuasion": "Persuasion is short, and the best of them.",
    "Middlemarch": "Middlemarch is long, and earns it.",
}


class Critic(AgentExecutor):
    async def execute(self, context, event_queue):
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        asked = context.get_user_input()
        verdicts = [verdict for title, verdict in VERDICTS.items() if title in asked]
        if not verdicts:
            await task.requires_input(task.new_agent_message([new_text_part("Which book?")]))
            return
        await task.add_artifact([new_text_part(" ".join(verdicts))])
        await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def make_app(url):
    card = AgentCard(
        name="Critic",
        description="Gives an opinion of a book, by its title.",
        version="1",
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=AgentCapabilities(streaming=True),
    )
    handler = DefaultRequestHandler(Critic(), InMemoryTaskStore(), card)
    return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8001))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(f"An A2A agent is at {url}", flush=True)
    uvicorn.Server(uvicorn.Config(make_app(url), log_level="warning")).run([listener])
