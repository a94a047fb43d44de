"""What the commands print, and their exit codes."""

import contextlib
import json
import re
import sys
from collections.abc import Iterator
from typing import Any

import click

from agora._errors import AgoraError, ErrorCode, OutcomeUnknownError, TaskError, printable
from agora._schema.codecs.content import Content

FAILED = 1
USAGE = 2
UNREACHABLE = 3
DENIED = 4
UNKNOWN = 5

_EXIT_CODES: dict[str, int] = {
    **dict.fromkeys(
        (ErrorCode.INVALID_INPUT, ErrorCode.NO_MATCHING_TASK, ErrorCode.NOT_FOUND), USAGE
    ),
    **dict.fromkeys((ErrorCode.INVALID_TARGET, ErrorCode.INVALID_SETTING), USAGE),
    **dict.fromkeys(
        (ErrorCode.UNAVAILABLE, ErrorCode.OVERLOADED, ErrorCode.TIMED_OUT), UNREACHABLE
    ),
    **dict.fromkeys((ErrorCode.TLS_FAILED, ErrorCode.INVALID_REPLY), UNREACHABLE),
    **dict.fromkeys((ErrorCode.UNAUTHORIZED, ErrorCode.FORBIDDEN), DENIED),
}

_OPTION_NAMES = {
    "pass ca_file=": "pass --ca-file",
    "pass token= or headers=": "pass --token",
    "token is missing or wrong.": "token is missing or wrong. Give it with --token.",
    "pass base_url=": "pass --base-url",
    "make agora.mcp.RemoteServer(url) the target": "pass --mcp",
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, errors too.")


def print_json(value: Any) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    # A peer's control characters must not reach the terminal; escaped, they are the same JSON.
    click.echo("".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text))


def for_terminal(text: str) -> str:
    """Escape the control characters in text, apart from tabs and line breaks."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda m: printable(m[0]), text)


def echo_text(text: str) -> None:
    """Print text as it is to a file or a pipe, and without control characters to a terminal."""
    click.echo(for_terminal(text) if sys.stdout.isatty() else text, color=True)


def print_result(result: Any, as_json: bool) -> None:
    if as_json:
        print_json({"result": result})
    elif isinstance(result, Content) and not sys.stdout.isatty():
        click.echo(result.raw, nl=False)
    elif isinstance(result, str):
        echo_text(result)
    else:
        print_json(result)


def in_shell_terms(message: str) -> str:
    """Replace Python's keywords in a message with the command's options."""
    for in_python, in_shell in _OPTION_NAMES.items():
        message = message.replace(in_python, in_shell)
    return message


def print_error(error: AgoraError, as_json: bool) -> None:
    message = in_shell_terms(error.message)
    if as_json:
        fields = {"code": error.code, "message": message, "details": error.details}
        print_json({"error": fields})
    else:
        click.echo(f"Error ({error.code}): {message}", err=True)


@contextlib.contextmanager
def reporting_errors(as_json: bool = False) -> Iterator[None]:
    """Print an AgoraError that the block raises, and exit with the code for it."""
    try:
        yield
    except AgoraError as error:
        print_error(error, as_json)
        if isinstance(error, OutcomeUnknownError):
            sys.exit(UNKNOWN)
        sys.exit(FAILED if isinstance(error, TaskError) else _EXIT_CODES.get(error.code, FAILED))
