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


class Targets:
    """Rows of figures, some with a bound that they must keep."""

    def __init__(self) -> None:
        self._rows: list[list[str]] = []

    def add(self, what: str, figure: float, *, most=None, least=None, unit: str = "x") -> None:
        bound, met = "", None
        if most is not None:
            bound, met = f"at most {most:g}{unit}", figure <= most
        elif least is not None:
            bound, met = f"at least {least:g}{unit}", figure >= least
        shown = f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"
        self._rows.append([what, shown + unit, bound, verdict(met)])

    def finish(self) -> None:
        """Print the table, and exit with 1 if a target was missed."""
        print(f"{machine()}\n\n{table(['Measure', 'Figure', 'Target', ''], self._rows)}")
        raise SystemExit(any(row[-1] == "missed" for row in self._rows))
