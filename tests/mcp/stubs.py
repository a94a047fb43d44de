"""Stubs for the tools that both kinds of server have."""

from pydantic import BaseModel


class Point(BaseModel):
    x: int
    y: int


class Found(BaseModel):
    result: int


def add(a: int, b: int) -> int: ...
def flip(points: list[Point]) -> list[Point]: ...
def search() -> Found: ...
