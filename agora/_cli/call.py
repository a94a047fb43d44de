"""`agora call`."""

from pathlib import Path
from typing import Any, BinaryIO

import click

from agora import _json
from agora._cli.connecting import Remote, connects
from agora._cli.following import follow_to_end
from agora._cli.output import json_option, print_result
from agora._errors import AgoraError, ErrorCode, printable
from agora._json import BadValue
from agora._runs.client.handle import RunHandle
from agora._schema.codecs.content import Content
from agora._schema.comparing.names import pair_fields
from agora._schema.contract import Overrides, written_contract
from agora._schema.json_schema.shapes import Shapes, kind_of
from agora._sender.no_match import no_match
from agora._targets.interface import no_runs
from agora._wire.runs import RunOptions, check_key
from agora._wire.task_spec import TaskSpec


@click.command()
@connects
@json_option
@click.argument("task")
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
@click.option(
    "--input", "file", type=click.File("rb"), help="A JSON file of arguments; - is stdin."
)
@click.option("--follow", is_flag=True, help="Start a run; show its progress and its questions.")
@click.option("--idempotency-key", help="Calls with this key and the same input run once.")
def call(
    remote: Remote,
    task: str,
    pairs: tuple[str, ...],
    file: BinaryIO | None,
    follow: bool,
    idempotency_key: str | None,
    as_json: bool,
) -> None:
    """Call TASK at URL: a receiver, an OpenAPI service or an MCP server.

    Each VALUE is read as the task's schema says: as text where it takes text, else as JSON. Where
    it takes bytes, @PATH gives those of a file. Pairs override what --input has.

    A text result is printed as it is, a file is written to a pipe as its bytes, and any other
    result is printed as JSON. With --json, the output is an object with a `result` or an `error`.
    With --follow, Ctrl-C leaves the run going.
    """
    catalog = remote.discover()
    named = catalog.named(task)
    if len({found.id for found in named}) != 1:
        raise no_match(task, remote.label, catalog, [])
    published = named[0]
    try:
        arguments = _from_file(file, remote.context.limits.max_request_bytes) if file else {}
        arguments.update(_from_pairs(pairs, published))
    except BadValue as error:
        raise AgoraError(f"Invalid arguments: {error}.", code=ErrorCode.INVALID_INPUT) from None
    schemas = Overrides("", published.input_schema, published.promised_output_schema)
    contract = written_contract(printable(published.id, 200), schemas)
    payload = contract.encode_arguments(arguments)
    run_options = RunOptions(check_key(idempotency_key))
    if (follow or idempotency_key) and not published.supports_runs:
        raise no_runs(remote.label)
    if follow:
        client = remote.runs()
        run = RunHandle(
            client, client.start(published, payload, run_options, 0), contract.decode_result
        )
        click.echo(f"Run {run.id}", err=True)
        follow_to_end(run, remote.label, as_json)
    else:
        result = remote.target.call(published, payload, remote.context, run_options.key)
        is_file = isinstance(result, Content)
        print_result(result if is_file else contract.decode_result(result), as_json)


def _from_file(file: BinaryIO, limit: int) -> dict[str, Any]:
    content = file.read(limit + 1)
    if len(content) > limit:
        raise BadValue.at((), f"the input is over {limit:,} bytes")
    data = _json.loads_file(content)
    if not isinstance(data, dict):
        raise BadValue.at((), 'the input must be a JSON object, such as {"name": "value"}')
    return data


def _from_pairs(pairs: tuple[str, ...], task: TaskSpec) -> dict[str, Any]:
    from agora._targets.openapi.bodies import FILENAME_SUFFIX  # urllib3 is slow to import

    shapes = Shapes(task.input_schema)
    fields = {k: v for shape in shapes.of(shapes.root) for k, v in shape.properties.items()}
    arguments: dict[str, Any] = {}
    filenames = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise BadValue.at((), f"write {printable(pair)!r} as NAME=VALUE")
        name = pair_fields({name: {}}, fields).get(name, name)
        if name in arguments:
            raise BadValue.at((name,), "given twice; write a list as JSON, such as [1, 2]")
        node = fields.get(name, True)
        takes_bytes = any(shape.format == "base64" for shape in shapes.of(node))
        # A receiver also takes base64. Elsewhere that would more likely be a path with no @.
        if takes_bytes and (text.startswith("@") or not task.supports_runs):
            arguments[name] = _read_file(name, text)
            if name + FILENAME_SUFFIX in fields:
                filenames[name + FILENAME_SUFFIX] = Path(text[1:]).name
        else:
            arguments[name] = _read_value(name, text, shapes, node)
    return {**filenames, **arguments}


def _read_file(name: str, text: str) -> bytes:
    if not text.startswith("@"):
        raise BadValue.at((name,), "it takes the bytes of a file, so write it as @PATH")
    try:
        return Path(text[1:]).read_bytes()
    except OSError as error:
        raise BadValue.at((name,), f"{printable(text[1:])}: {error.strerror}") from None


def _read_value(name: str, text: str, shapes: Shapes, node: Any) -> Any:
    options = shapes.of(node)
    kinds = {shape.kind for shape in options}
    takes_text = bool(kinds & {"string", "any"})
    try:
        value = _json.loads({"True": "true", "False": "false"}.get(text, text))
    except BadValue:
        if takes_text:
            return text
        raise BadValue.at((name,), f"write it as JSON ({shapes.describe(node)})") from None
    kind = kind_of(value)
    if kind in ("integer", "number") and {"string", "number"} <= kinds and str(value) != text:
        return text  # a decimal such as 9.50 keeps its digits
    fits = kind in kinds or "any" in kinds or (kind == "integer" and "number" in kinds)
    return text if takes_text and (not fits or (kind == "string" and "any" not in kinds)) else value
