"""What a binding relies on in the tasks that it calls, and how that has changed.

A task's version changes with any edit, and most edits do not concern a given binding. So a binding
also records the *facts* that it relies on: each task's description, effect and defaults, and the
type and description of each field that it uses. While those hold, it still applies. When they do
not, they say what changed.
"""

import re

from agora._errors import printable
from agora._json import text_of
from agora._learning.bindings.binding import Binding
from agora._learning.mapping.apply import choice_key
from agora._learning.mapping.parse import resolve_plan
from agora._schema.comparing.leaves import Leaf, Outline
from agora._wire.hashes import hash_of

#: For one task: the text of each fact, by what it is about.
Facts = dict[str, str]

_LITERAL = re.compile(r"""["']([^"'\n]+)["']""")
_MAX_FACT_CHARS = 300


def facts_relied_on(binding: Binding, ours: Outline, theirs: Outline) -> Facts:
    """Return the facts about one of its tasks that a binding relies on."""
    if binding.mapping is not None:
        plan = resolve_plan(binding.mapping, ours, theirs)
        used = {pair.sink for pair in plan.arguments} | {pair.source for pair in plan.result}
        used |= {sink for sink, _ in plan.constants}
    else:  # A routine names each field that it uses, as a string in its code.
        names = set(_LITERAL.findall(binding.routine or ""))
        leaves = [*theirs.inputs.leaves.values(), *theirs.outputs.leaves.values()]
        used = {leaf for leaf in leaves if names.issuperset(filter(None, leaf.steps))}
        # It may also pass its own arguments on, or return a result, whole.
        passed_on = {
            leaf.path for leaf in (*ours.inputs.leaves.values(), *ours.outputs.leaves.values())
        }
        used |= {leaf for leaf in leaves if leaf.path in passed_on}
    used |= {leaf for leaf in theirs.inputs.leaves.values() if leaf.required}
    fields = _fields(theirs)
    return {
        "description": _short(theirs.description),
        "effect": theirs.effect or "unknown",
        **{subject: _fact_about(leaf) for subject, leaf in fields.items() if leaf in used},
        **_defaults(theirs),
    }


def changes(recorded: Facts, theirs: Outline) -> list[str]:
    """Return a line for each recorded fact about a task, its effect apart, that no longer holds."""
    name = printable(theirs.id)
    fields = _fields(theirs)
    now = {subject: _fact_about(fields[subject]) for subject in recorded.keys() & fields.keys()}
    now["description"] = _short(theirs.description)
    now.update(_defaults(theirs))
    lines = []
    for subject, was in recorded.items():
        if subject not in now and subject.startswith(("argument", "result")):
            lines.append(f"{name} no longer has the {printable(subject)}")
        elif now.get(subject, was) != was:
            change = f'was "{printable(was)}", and is now "{printable(now[subject])}"'
            lines.append(f"the {printable(subject)} of {name} {change}")
    for leaf in theirs.inputs.leaves.values():
        if leaf.required and f"argument {leaf.path}" not in recorded:
            lines.append(f"{name} now requires the argument {printable(leaf.path)}")
    return lines


def _defaults(task: Outline) -> Facts:
    """Return the default of each argument. A binding relies on those that it leaves out."""
    return {
        f"default for {path}": _short(choice_key(leaf.default))
        for path, leaf in task.inputs.leaves.items()
        if leaf.default is not None
    }


def _fields(task: Outline) -> dict[str, Leaf]:
    """Return a task's fields, each under a subject such as "argument sku"."""
    layouts = {"argument": task.inputs, "result": task.outputs}
    return {
        f"{kind} {path}": leaf
        for kind, layout in layouts.items()
        for path, leaf in layout.leaves.items()
    }


def _fact_about(leaf: Leaf) -> str:
    parts = [leaf.shapes.describe(leaf.node, 1)]
    if leaf.choices and len(parts[0]) > 100:  # `describe` has cut the list short
        parts = [" | ".join(map(text_of, leaf.choices))]
    if not leaf.required:
        parts.append("optional")
    return _short(", ".join(parts) + (f": {leaf.description}" if leaf.description else ""))


def _short(text: str) -> str:
    """Return a text on one line. A long one is cut, and a hash stands for the rest."""
    line = " ".join(text.split())
    if len(line) <= _MAX_FACT_CHARS:
        return line
    return f"{line[:_MAX_FACT_CHARS]}… ({hash_of(line)[:8]})"
