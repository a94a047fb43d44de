"""A sender's command: python sender.py BASE_URL TASK_ID ARGUMENTS_AS_JSON

agora check --sender "python examples/conformance/sender.py"
"""

import json
import os
import sys
from typing import Any

import agora


def echo(value: Any) -> Any: ...
def add(a: int, b: int) -> int: ...
def fail(code: str, message: str) -> Any: ...
def crash(secret: str) -> Any: ...
def broken() -> int: ...


STUBS = {f"conformance.{stub.__name__}": stub for stub in (echo, add, fail, crash, broken)}


def call(url: str, task_id: str, arguments: str) -> dict[str, Any]:
    with agora.Sender(token=os.environ.get("AGORA_TOKEN"), store=":memory:", timeout=20) as sender:
        task = sender.task(STUBS[task_id], task_id=task_id)
        try:
            return {"result": task.at(url)(**json.loads(arguments))}
        except agora.AgoraError as error:
            return {"error": {"code": error.code, "message": error.message}}


if __name__ == "__main__":
    print(json.dumps(call(*sys.argv[1:])))
