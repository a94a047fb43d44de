"""pydantic-monty, in a form that works in this process even if a fork made it."""

import importlib.util
import os
import shutil
import tempfile
from typing import Any

import pydantic_monty

from agora._errors import ErrorCode, Refusal

_LOADED_IN = os.getpid()


def monty() -> Any:
    """Its extension starts its threads once, so in a forked child it would wait for ever.

    The system loads a copy of the file as another library, which starts threads of its own.
    """
    if os.getpid() == _LOADED_IN:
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
            "This process was forked after a routine ran, and cannot load a sandbox of its own "
            "from the temporary folder. Set TMPDIR, or start processes with `spawn`.",
            code=ErrorCode.UNAVAILABLE,
            status=503,
        ) from error
