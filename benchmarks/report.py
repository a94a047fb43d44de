"""Results as Markdown for people and as JSON for programs."""

import json
import os
import platform
from collections.abc import Iterable, Sequence
from pathlib import Path


def machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}"
    )


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def verdict(met: bool | None) -> str:
    """Name an outcome; `None` stands for a figure that has no target."""
    return {True: "met", False: "missed", None: ""}[met]


def save(path: Path, **results) -> None:
    path.write_text(json.dumps({"machine": machine(), **results}, indent=2) + "\n")
