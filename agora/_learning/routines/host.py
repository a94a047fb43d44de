"""How a sender's routine calls typed tasks.

A routine that converts one call has `send(arguments)`, which it must call once. A routine with
*steps* has `call(task, arguments)`, which it may call any number of times.
"""

import re


def has_steps(code: str) -> bool:
    """Say whether a routine for typed tasks is of the second kind."""
    return bool(re.search(r"(?<![\w.])call\(", code)) and not re.search(r"(?<![\w.])send\(", code)


def host_function(code: str) -> str:
    """Return the name of the function by which a routine for typed tasks makes its calls."""
    return "call" if has_steps(code) else "send"
