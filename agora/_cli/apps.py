"""From APP on the command line to the user's receiver or sender."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

from agora._errors import setting_error
from agora._receiver.receiver import Receiver


def load_receiver(spec: str) -> Receiver:
    receiver: Receiver = load_object(spec, (Receiver,), "receiver")
    return receiver


def is_python_name(text: str) -> bool:
    """Say whether a text has the form `module:name`, and so is no URL."""
    where, _, name = text.rpartition(":")
    return bool(where) and name.isidentifier() and "://" not in text and " " not in where


def folder_of(spec: str) -> str:
    """Return the folder from which APP is imported."""
    return _locate(spec, "")[0]


def _locate(spec: str, default_name: str) -> tuple[str, str, str]:
    """Return the folder, the module and the name that APP stands for."""
    where, _, name = spec.rpartition(":")
    if not where or not name.isidentifier():
        where = spec
        name = default_name
    if where.endswith(".py") or where.startswith(".") or Path(where).name != where:
        return str(Path(where).resolve().parent), Path(where).stem, name
    return os.getcwd(), where, name


def load_object(spec: str, kinds: tuple[type, ...], default_name: str) -> Any:
    """Import the object that is named by `module:name` or `path/to/file.py:name`."""
    folder, where, name = _locate(spec, default_name)
    sys.path.insert(0, folder)
    try:
        module = importlib.import_module(where)
    except ModuleNotFoundError as error:
        if not f"{where}.".startswith(f"{error.name}."):
            raise  # one of the module's own imports: the traceback is the useful message
        raise setting_error(f"There is no module {where!r} in {folder}.") from None
    found = getattr(module, name, None)
    if not isinstance(found, kinds):
        others = [f"{where}:{k}" for k, v in vars(module).items() if isinstance(v, kinds)]
        hint = f" Try {' or '.join(others)}." if others else ""
        wanted = " or ".join(f"agora.{kind.__name__.removeprefix('Base')}" for kind in kinds)
        raise setting_error(f"{where} has no {wanted} called {name!r}.{hint}")
    return found
