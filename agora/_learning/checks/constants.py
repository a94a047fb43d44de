"""The check that each constant is supported by the text or the schema of one of the tasks."""

import re
from collections.abc import Iterator

from agora._errors import printable
from agora._json import identity, text_of
from agora._learning.checks.pages import is_about_paging, page_position
from agora._learning.checks.quantities import units_selected_by, units_stated_by
from agora._learning.checks.wiring import Constant, Wiring
from agora._learning.mapping.apply import choice_key
from agora._learning.shortlist import stems_of
from agora._schema.comparing.leaves import Leaf, Outline

_CLAUSE_END = re.compile(r"[,;:()\n]|\.(?!\w)")
_DENIAL = re.compile(
    r"\b(?:no|not|never|without|except|exclud\w+|avoid\w*)\b|n['’]t\b", re.IGNORECASE
)
#: Words of a switch's name that say nothing about what it switches.
_FILLER = set(stems_of("is has include with use enable allow only"))


def check_constants(wiring: Wiring) -> Iterator[str]:
    for constant in wiring.constants:
        is_paging = any(
            _pages_with(constant.sink, task) for task in wiring.theirs if task.id in wiring.repeated
        )
        if not (is_paging or _is_in_schema(constant) or _is_in_text(constant, wiring.ours)):
            yield (
                f"the constant {printable(text_of(constant.value), 80)} for "
                f"{printable(constant.sink.path)} is not stated by the wanted function"
            )


def _pages_with(argument: Leaf, task: Outline) -> bool:
    is_its_own = argument.shapes is task.inputs.shapes
    return is_its_own and is_about_paging(argument) and page_position(task) is not None


def _is_in_schema(constant: Constant) -> bool:
    """Say whether the receiver's own schema has that value as the default, or as the only one."""
    sink = constant.sink
    if identity(sink.default) == identity(constant.value):
        return True
    if sink.choices is not None:
        is_switch_left_off = constant.value is False and sink.default is None and not sink.required
        return len(sink.choices) == 1 or is_switch_left_off
    spelt = re.escape(choice_key(constant.value))
    demand = rf"(?:must be|always|should be)(?: set to)? \W?{spelt}(?!\w)"
    return re.search(demand, sink.description, re.IGNORECASE) is not None


def _is_in_text(constant: Constant, ours: Outline) -> bool:
    """Say whether our task states the value: by its words, or by a unit that it stands for."""
    affirmed, denied = _statements(ours)
    value = constant.value
    if isinstance(value, bool):
        subject = [stem for stem in stems_of(constant.sink.name) if stem not in _FILLER]
        return _has_all(affirmed if value else denied, subject)
    spelt = choice_key(value)
    if constant.sink.choices is None:
        whole = rf"(?<![^\W_]){re.escape(spelt)}(?![^\W_])"
        return spelt != "" and re.search(whole, affirmed, re.IGNORECASE) is not None
    return _has_all(affirmed, stems_of(spelt) or [spelt]) or _names_our_unit(constant, ours)


def _statements(ours: Outline) -> tuple[str, str]:
    """Return what our task's text affirms, and what it denies, as in "without poles"."""
    leaves = [*ours.inputs.leaves.values(), *ours.outputs.leaves.values()]
    texts = [ours.id.replace("_", " "), ours.description]
    texts += [text for leaf in leaves for text in (leaf.name, leaf.description)]
    affirmed = []
    denied = []
    for clause in _CLAUSE_END.split("\n".join(" ".join(text.split()) for text in texts)):
        before, *after = _DENIAL.split(clause, maxsplit=1)
        affirmed.append(before)
        denied += after
    # Whole texts come too, for a value such as "1.5" or "a, b" that a clause's end would cut.
    return "\n".join(affirmed if denied else texts), "\n".join(denied)


def _has_all(text: str, stems: list[str]) -> bool:
    return bool(stems) and {*stems_of(text), *text.split()}.issuperset(stems)


def _names_our_unit(constant: Constant, ours: Outline) -> bool:
    """Say whether a listed value, such as "C" or "metric", selects a unit that we state."""
    selected = units_selected_by(constant.value, constant.sink)
    stated = [unit for unit in units_stated_by(ours) if unit.dimension != "money"]
    return any(one.is_same(other) for one in selected for other in stated)
