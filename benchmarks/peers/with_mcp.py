"""The official MCP SDK over streamable HTTP. Its client checks results and returns plain data."""

from contextlib import asynccontextmanager

import driver
import workload
from mcp import Client
from mcp.server import MCPServer


def serve(port: int) -> None:
    server = MCPServer("benchmark", log_level="WARNING")
    server.add_tool(workload.get_temperature)
    server.add_tool(workload.echo)
    server.run("streamable-http", host=driver.HOST, port=port)


@asynccontextmanager
async def connect(url: str):
    async with Client(f"{url}/mcp") as client:

        async def get_temperature(city):
            reply = await client.call_tool("get_temperature", {"city": city})
            return reply.structured_content["result"]

        async def echo(order):
            return (await client.call_tool("echo", {"order": order})).structured_content

        yield driver.Calls(get_temperature, echo)


if __name__ == "__main__":
    driver.main(serve, connect)
