"""Serves stdio, or HTTP on the port that it is given."""

import os
import sys
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field, WithJsonSchema

server = MCPServer("official")


class Point(BaseModel):
    x: int
    y: int


class SearchOutput(BaseModel):
    result: int


def note(event):
    with open("events", "a") as file:
        file.write(f"{event}\n")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def flip(points: list[Point]) -> list[Point]:
    return [Point(x=point.y, y=point.x) for point in points]


@server.tool()
def search() -> SearchOutput:
    return SearchOutput(result=3)


@server.tool(structured_output=False)
def plain(text: str):
    return text or Image(data=b"png", format="png")


@server.tool()
def lookup(city: Annotated[str, Field(description="A city.")]) -> int:
    if city != "Oslo":
        raise ToolError("No such city.")
    return 4


Slow = Annotated[str, WithJsonSchema({"type": "string", "pattern": "^(a+)+$"})]


@server.tool()
def patterned(text: Slow) -> Slow:
    return text


@server.tool()
def whoami(ctx: Context) -> str:
    request = ctx.request_context.request
    return request.headers.get("authorization", "") if request else os.environ.get("KEY", "")


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def crash() -> int:
    note("crash")
    os._exit(1)


@server.tool()
async def hang() -> int:
    note("hang")
    await anyio.sleep_forever()


@server.tool()
async def upgrade(ctx: Context) -> None:
    def add_many(a: int, b: int, c: int = 100) -> int:
        return a + b + c

    server.remove_tool("add")
    server.add_tool(add_many, "add")
    server.add_tool(add_many)


if sys.argv[1:]:
    server.run("streamable-http", port=int(sys.argv[1]))
else:
    server.run()
