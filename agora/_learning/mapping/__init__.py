"""Mappings, which carry a call between two typed tasks whose fields differ.

A mapping is data and not code, so it can be checked against both tasks, read in a diff, and run
with no sandbox. "Ours" is the sender's task, and "theirs" is the receiver's:

    arguments: {town: city, kind: {field: type, values: {fast: racing}}}    ours to theirs
    constants: {unit: celsius}                                              theirs
    result:    {$: temperature}                                             ours from theirs

That written form is a *plan*. It is what a model proposes, and what a binding stores.

    parse.py     Turns a plan into a `TaskMapping`. It asks only whether the plan can be carried
                 out. Every stored plan goes through it, so its rules must never become stricter.
    apply.py     `TaskMapping`, the one engine that moves values.
    by_name.py   Makes a `TaskMapping` with no plan, for tasks whose fields have the same names.

`_learning/matching.py` asks a model for a plan. `_learning/checks` then tests its meaning.
"""
