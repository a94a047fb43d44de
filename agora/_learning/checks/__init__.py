"""The checks that need no model: is a binding whose types fit also likely to mean the right thing?

Each check has a name, which the binding's record lists, and gives a reason when it refuses. Checks
run when a binding is learnt or verified, and never when a stored one is loaded. So one can be
added, or made stricter, without breaking any user's bindings. A person can overrule any of them.

A check looks at a `Wiring`, which says where each value goes. That of a mapping is read from its
plan, and that of a routine is found by experiment. So both kinds meet the same checks.

To add a check, write a function that yields a reason for each fault, and list it in `verdict.py`.
"""
