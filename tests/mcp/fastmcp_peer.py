"""Run by fastmcp's own interpreter: a server on stdio or a port, or a client of a URL."""

import asyncio
import sys

from fastmcp import Client, FastMCP
from fastmcp.exceptions import ToolError
from pydantic import BaseModel

server = FastMCP("fast")


class Point(BaseModel):
    x: int
    y: int


class Found(BaseModel):
    result: int


@server.tool
def add(a: int, b: int) -> int:
    return a + b


@server.tool
def flip(points: list[Point]) -> list[Point]:
    return [Point(x=point.y, y=point.x) for point in points]


@server.tool
def search() -> Found:
    return Found(result=3)


@server.tool
def untyped(kind: str):
    return {"text": "hello", "object": {"x": 1, "y": 2}, "nothing": None}[kind]


@server.tool
def refuse() -> int:
    raise ToolError("No.")


async def call(url):
    async with Client(url) as client:
        print("sum", (await client.call_tool("add", {"a": 1, "b": 2})).data)


if not sys.argv[1:]:
    server.run(show_banner=False)
elif sys.argv[1].isdigit():
    server.run("http", host="127.0.0.1", port=int(sys.argv[1]), show_banner=False)
else:
    asyncio.run(call(sys.argv[1]))
