"""The A2A SDK over JSON-RPC, in its lightest exchange: one message answered by one message.

Values travel as data parts. A2A has no schemas for them, so pydantic validates the order.
"""

from contextlib import asynccontextmanager

import driver
import uvicorn
import workload
from a2a.client import create_client
from a2a.helpers import get_data_parts, new_data_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    AgentSkill,
    Role,
    SendMessageRequest,
)
from starlette.applications import Starlette


class Executor(AgentExecutor):
    async def execute(self, context, event_queue) -> None:
        [arguments] = get_data_parts(context.message.parts)
        if "city" in arguments:
            result = workload.get_temperature(arguments["city"])
        else:
            result = workload.echo(workload.Order.model_validate(arguments["order"])).model_dump()
        await event_queue.enqueue_event(new_data_message({"result": result}))

    async def cancel(self, context, event_queue) -> None:
        raise NotImplementedError


def serve(port: int) -> None:
    interface = AgentInterface(
        url=f"http://{driver.HOST}:{port}/", protocol_binding="JSONRPC", protocol_version="1.0"
    )
    card = AgentCard(
        name="benchmark",
        description="Reports temperatures and echoes orders.",
        version="1",
        supported_interfaces=[interface],
        capabilities=AgentCapabilities(streaming=False),
        default_input_modes=["application/json"],
        default_output_modes=["application/json"],
        skills=[
            AgentSkill(id=f.__name__, name=f.__name__, description=f.__doc__, tags=["benchmark"])
            for f in (workload.get_temperature, workload.echo)
        ],
    )
    handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
    uvicorn.run(app, host=driver.HOST, port=port, log_level="warning", access_log=False)


@asynccontextmanager
async def connect(url: str):
    async with await create_client(url) as client:

        async def ask(arguments):
            request = SendMessageRequest(message=new_data_message(arguments, role=Role.ROLE_USER))
            [reply] = [reply async for reply in client.send_message(request)]
            [data] = get_data_parts(reply.message.parts)
            return data["result"]

        async def get_temperature(city):
            return await ask({"city": city})

        async def echo(order):
            return workload.Order.model_validate(await ask({"order": order.model_dump()}))

        yield driver.Calls(get_temperature, echo)


if __name__ == "__main__":
    driver.main(serve, connect)
