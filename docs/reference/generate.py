"""Writes `api.md` and `cli.md` from the docstrings: `python -m docs.reference.generate`."""

import ast
import dataclasses
import functools
import importlib
import inspect
import textwrap
from pathlib import Path

import click
import docstring_parser

from agora._agents.team import Teammate
from agora._cli.main import main
from agora._models.usage import TaskUsage
from agora._runs.client.handle import Controller
from agora._sender.stub import BoundTask, RemoteTask

HERE = Path(__file__).parent
NOTICE = "<!-- Generated from the docstrings. Edit those, and run `make reference`. -->"

#: Users get these from a call, and never import them.
RETURNED = {
    kind.__name__: kind for kind in (RemoteTask, BoundTask, Controller, Teammate, TaskUsage)
}
NEVER_MADE = {*RETURNED, "RunHandle", "Question", "ErrorCode"}

SECTIONS = {
    "Calling": "Sender RemoteTask BoundTask openapi.RemoteServer mcp.RemoteServer",
    "Serving": "Receiver ReceiverServer Context Depends Caller TaskCall TaskSchema File Limits",
    "Errors": "AgoraError ErrorCode SchemaError TaskError OutcomeUnknownError UnansweredError",
    "Models and bindings": """OpenAIModel Model ModelRequest ModelReply ToolCall Tool Usage
        TaskUsage Learning Binding Conversation TaskSchemaGenerator""",
    "Runs": """RunHandle Controller RunResult Event Question Task on_message AgentId TopicId
        Receipt""",
    "Agents": """Agent RemoteAgent a2a.RemoteServer ToolPolicy Budget Teammate SkillCatalog
        ClaudeAgent""",
    "Testing": "testing.ScriptedModel testing.Clock",
    "For programs written for agora-protocol": """Toolformer Protocol utils.compute_hash
        utils.encode_as_data_uri utils.download_and_verify_protocol
        toolformers.LangChainToolformer toolformers.CamelToolformer""",
}


def find(name):
    if name in RETURNED:
        return RETURNED[name]
    module, _, own_name = f"agora.{name}".rpartition(".")
    return getattr(importlib.import_module(module), own_name)


def parsed(value):
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def parameters_of(function):
    """Return a function's parameters and its result's type, as its source spells them."""
    node = parsed(function)
    for names in (node.args.posonlyargs, node.args.args):
        names[:] = [each for each in names if each.arg not in ("self", "cls")]
    result = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    return split_at_commas(ast.unparse(node.args)), result


def split_at_commas(text):
    parts = [""]
    depth = 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def fields_of(kind):
    """Return a dataclass's public fields as parameters."""
    nodes = [node for base in reversed(own_bases(kind)) for node in parsed(base).body]
    types = {node.target.id: node.annotation for node in nodes if isinstance(node, ast.AnnAssign)}
    parameters = []
    for field in dataclasses.fields(kind):
        if field.init:
            if field.kw_only and "*" not in parameters:
                parameters.append("*")
            default = "" if field.default is dataclasses.MISSING else f"={field.default!r}"
            if isinstance(field.default, type):
                default = f"={field.default.__name__}"
            if field.default_factory is not dataclasses.MISSING:
                default = "=..."
            parameters.append(f"{field.name}: {ast.unparse(types[field.name])}{default}")
    return parameters


def own_bases(kind):
    return [base for base in kind.__mro__ if base.__module__.startswith("agora")]


def signature(name, parameters, result=""):
    parameters = [each.replace("=", " = ", 1) for each in parameters]
    line = f"{name}({', '.join(parameters)}){result}"
    if len(line) > 88:
        line = "\n".join([f"{name}(", *(f"    {each}," for each in parameters), f"){result}"])
    return f"```py\n{line}\n```"


def prose(docstring):
    """Return the paragraphs of a docstring, with each of its sections as a list."""
    doc = docstring_parser.parse(docstring or "", docstring_parser.Style.GOOGLE)
    paragraphs = [text for text in [(doc.description or "").strip()] if text]
    items = [f"- `{each.arg_name}`: {each.description}" for each in doc.params]
    items += [f"- Raises `{each.type_name}`: {each.description}" for each in doc.raises]
    if items:
        paragraphs.append("\n".join(item.replace("\n", "\n  ") for item in items))
    return paragraphs


def members_of(kind):
    """Yield the name and the function of each public method and property."""
    seen = set()
    for base in own_bases(kind):
        is_listed_by_itself = (
            base is not kind and base.__name__ in " ".join(SECTIONS.values()).split()
        )
        for name, member in () if is_listed_by_itself else vars(base).items():
            is_own_call = name == "__call__" and member.__name__ == name and member.__doc__
            is_public = not name.startswith("_") or is_own_call
            if is_public and name not in seen:
                seen.add(name)
                yield name, member


def describe_class(name, kind):
    if name not in NEVER_MADE:
        if dataclasses.is_dataclass(kind):
            yield signature(name, fields_of(kind))
        elif inspect.isfunction(vars(kind).get("__init__")):
            yield signature(name, parameters_of(kind.__init__)[0])
    yield from prose(kind.__doc__ and inspect.cleandoc(kind.__doc__))
    for member_name, member in members_of(kind):
        if isinstance(member, property | functools.cached_property) and member.__doc__:
            yield f"#### {name}.{member_name}"
            yield from prose(inspect.getdoc(member))
        elif inspect.isfunction(function := getattr(member, "__func__", member)):
            yield f"#### {name}.{member_name}".replace("__", r"\_\_")
            yield signature(member_name, *parameters_of(function))
            yield from prose(inspect.getdoc(function))


def api():
    yield "# Python API"
    yield NOTICE
    returned = ", ".join(f"`{name}`" for name in RETURNED)
    yield f"Each name here is in `agora`, apart from those that only a call gives you: {returned}."
    yield "\n".join(
        f"- **{title}:** "
        + ", ".join(f"[{n}](#{n.lower().replace('.', '')})" for n in names.split())
        for title, names in SECTIONS.items()
    )
    for title, names in SECTIONS.items():
        yield f"## {title}"
        for name in names.split():
            value = find(name)
            yield f"### {name}"
            if inspect.isclass(value):
                yield from describe_class(name, value)
            else:
                yield signature(name, *parameters_of(value))
                yield from prose(inspect.getdoc(value))


def commands_under(context):
    """Yield the context of a command, and of each one below it."""
    yield context
    if isinstance(context.command, click.Group):
        for name in context.command.list_commands(context):
            command = context.command.get_command(context, name)
            yield from commands_under(click.Context(command, context, name))


def cli():
    yield "# Command line"
    yield NOTICE
    for context in commands_under(click.Context(main, info_name="agora", terminal_width=96)):
        command = context.command
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        yield f"## {context.command_path}"
        yield f"```text\n{usage}\n```"
        yield inspect.cleandoc(command.help or "").replace("\b\n", "")
        records = [
            option.get_help_record(context)
            for option in command.params
            if isinstance(option, click.Option)
        ]
        if options := [f"- `{flag}` {text}".strip() for flag, text in filter(None, records)]:
            yield "\n".join(options)


def pages():
    """Return the text of each generated page, by its path."""
    return {HERE / f"{write.__name__}.md": "\n\n".join(write()) + "\n" for write in (api, cli)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
