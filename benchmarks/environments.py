"""Virtual environments for the libraries that Agora is compared with."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent / ".envs"


def python_with(name: str, requirements: Sequence[str], base: str = sys.executable) -> Path:
    """Return the interpreter of an environment that holds `requirements`.

    The environment is built on first use, and again when the requirements or Python change.
    """
    folder = ROOT / name

    def build(python: Path) -> None:
        print(f"Installing {' '.join(requirements)}", file=sys.stderr)
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        install = [python, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*install, *requirements], check=True, stdout=sys.stderr)

    return built_once(folder, "\n".join([sys.version, base, *requirements]), build)


def built_once(folder: Path, wanted: str, build: Callable[[Path], None]) -> Path:
    """Return the interpreter in `folder`, calling `build` unless it was last built for `wanted`."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    receipt = folder / "installed.txt"
    if not (python.exists() and receipt.exists() and receipt.read_text() == wanted):
        build(python)
        # Written last, so that an interrupted install is never taken for a finished one.
        receipt.write_text(wanted)
    return python
