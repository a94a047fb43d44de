"""All that a program may rely on, a line for each. As a program, it rewrites `surface.txt`."""

import ast
import importlib
import inspect
import textwrap
from pathlib import Path

import click

import agora
from agora._agents.skills import Skill
from agora._agents.team import Teammate
from agora._cli.main import main
from agora._models.usage import TaskUsage
from agora._runs.client.handle import Controller
from agora._sender.stub import BoundTask, RemoteTask

FROZEN = Path(__file__).with_name("surface.txt")
MODULES = (
    "agora",
    "agora.mcp",
    "agora.a2a",
    "agora.openapi",
    "agora.testing",
    "agora.toolformers",
    "agora.utils",
)
#: Users get these from a call, and never name them.
RETURNED = (BoundTask, Controller, RemoteTask, Skill, TaskUsage, Teammate)
#: Users name these, and never make one.
NEVER_MADE = (agora.Question, agora.RunHandle)


def parameters(name, function):
    """One line each, so that adding a keyword leaves every released line as it was."""
    yield name
    for place, p in enumerate(inspect.signature(function).parameters.values()):
        where = "" if p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) else f" at {place}"
        default = "" if p.default is p.empty else f" = {p.default!r}"
        stars = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
        if p.name != "self":
            yield f"{name}({stars}{p.name}{where}{default})"


def attributes(kind):
    """What the class defines or declares, and what its methods set on an instance."""
    yield from (*vars(kind), *inspect.get_annotations(kind))
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(kind)))):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                yield node.attr


def members(name, value):
    if not inspect.isclass(value):
        yield from parameters(name, value)
        return
    yield name
    ours = [base for base in value.__mro__ if base.__module__.startswith("agora")]
    for member in {key for base in ours for key in attributes(base)}:
        is_made_by_users = member == "__init__" and value not in (*RETURNED, *NEVER_MADE)
        if not member.startswith("_") or is_made_by_users or member == "__call__":
            found = getattr(value, member, None)
            if inspect.isfunction(found) or inspect.ismethod(found):
                yield from parameters(f"{name}.{member}", found)
            else:
                yield f"{name}.{member}"


def commands(name, command):
    yield name
    for p in command.params:
        yield from (f"{name} {x if isinstance(p, click.Option) else x.upper()}" for x in p.opts)
    for each, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {each}", inner)


def surface():
    lines = {f"code {code}" for code in agora.ErrorCode} | set(commands("$ agora", main))
    for module in map(importlib.import_module, MODULES):
        for name in set(module.__all__) - {"ErrorCode"}:
            lines.update(members(f"{module.__name__}.{name}", getattr(module, name)))
    for kind in RETURNED:
        lines.update(members(kind.__name__, kind))
    for rule in agora.ReceiverServer(agora.Receiver()).app.url_map.iter_rules():
        lines.update(f"{method} {rule}" for method in rule.methods - {"HEAD", "OPTIONS"})
    return sorted(lines)


if __name__ == "__main__":
    FROZEN.write_text("\n".join(surface()) + "\n")
