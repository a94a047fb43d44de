"""pydantic-monty, in a form that works in this process even if a fork made it."""

import os
import sys
from typing import Any

from agora._errors import ErrorCode, Refusal

_inherited = False


def _after_fork() -> None:
    global _inherited
    _inherited = "pydantic_monty" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def monty() -> Any:
    """Its extension starts its threads once, so in a forked child it would wait for ever.

    The system loads a copy of the file as another library, which starts threads of its own.
    """
    import importlib.util
    import shutil
    import tempfile

    import pydantic_monty

    if not _inherited:
        return pydantic_monty
    try:
        with tempfile.TemporaryDirectory(prefix="agora-") as folder:
            copy = shutil.copy(pydantic_monty._monty.__file__, folder)
            spec = importlib.util.spec_from_file_location("_monty", copy)
            if spec is None or spec.loader is None:
                raise ImportError("it is not a module")
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            return module
    except (OSError, ImportError, AttributeError) as error:
        raise Refusal(
            "This process was forked with the sandbox loaded, and cannot load one of its own "
            "from the temporary folder. Set TMPDIR, or start processes with `spawn`.",
            code=ErrorCode.UNAVAILABLE,
            status=503,
        ) from error
