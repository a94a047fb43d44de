"""FastMCP over streamable HTTP. Its client checks results and rebuilds them as dataclasses."""

from contextlib import asynccontextmanager

import driver
import workload
from fastmcp import Client, FastMCP


def serve(port: int) -> None:
    server = FastMCP("benchmark")
    server.tool(workload.get_temperature)
    server.tool(workload.echo)
    server.run(
        transport="http",
        host=driver.HOST,
        port=port,
        show_banner=False,
        log_level="warning",
        uvicorn_config={"access_log": False},
    )


@asynccontextmanager
async def connect(url: str):
    async with Client(f"{url}/mcp") as client:

        async def get_temperature(city):
            return (await client.call_tool("get_temperature", {"city": city})).data

        async def echo(order):
            return (await client.call_tool("echo", {"order": order})).data

        yield driver.Calls(get_temperature, echo)


if __name__ == "__main__":
    driver.main(serve, connect)
