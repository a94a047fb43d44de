"""How a sender's routine calls typed tasks.

A routine that converts one call has `send(arguments)`, which it must call once. A routine with
*steps* has `call(task, arguments)`, which it may call any number of times.
"""

import ast
import functools


@functools.lru_cache(maxsize=256)
def has_steps(code: str) -> bool:
    """Say whether a routine for typed tasks is of the second kind."""
    try:
        names = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return "call" in names and "send" not in names


def host_function(code: str) -> str:
    """Return the name of the function by which a routine for typed tasks makes its calls."""
    return "call" if has_steps(code) else "send"
