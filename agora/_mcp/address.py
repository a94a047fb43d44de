"""Where an MCP server is: a URL, or a program to start."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agora._errors import AgoraError, ErrorCode, setting_error
from agora._sender.target import base_url


class Url(NamedTuple):
    #: The same in every process, and free of whatever may be a secret.
    name: str
    url: str
    headers: Mapping[str, str]


class Program(NamedTuple):
    name: str
    command: list[str]
    env: dict[str, str]


def read_address(
    address: object, headers: Mapping[str, str], env: Mapping[str, str] | None
) -> Url | Program:
    if isinstance(address, str) and address.lower().startswith(("http://", "https://")):
        if env:
            raise setting_error("env= is for a program, and this server is a URL.")
        return Url(f"mcp:{base_url(address.partition('?')[0])}", address.strip(), headers)
    words = address if isinstance(address, Sequence) and not isinstance(address, str) else ()
    if not words or not all(isinstance(word, str | os.PathLike) for word in words):
        raise AgoraError(
            'An MCP server is a URL, such as "http://localhost:8000/mcp", or a command as a '
            'list, such as ["python", "server.py"].',
            code=ErrorCode.INVALID_TARGET,
        )
    if headers:
        raise setting_error("token= and headers= are for a URL. Give a program its keys in env=.")
    command = [os.fspath(word) for word in words]
    digest = hashlib.sha256(os.fsencode("\0".join(command[1:]))).hexdigest()[:8]
    return Program(f"mcp:{Path(command[0]).name}-{digest}", command, dict(env or {}))
