"""A receiver as an A2A agent: a card, and JSON-RPC in versions 1.0 and 0.3.

Nothing is stored for A2A. A task is a run and has its id, a context is a session, and a task's
state is worked out from its run whenever it is asked for. So the same run can be watched by both
protocols, from any replica, and after a restart.

    binding.py   The two routes: JSON-RPC's envelope, and the choice of version.
    errors.py    Our errors as JSON-RPC's.
    methods.py   Each operation, as calls of the task service.
    skills.py    Which task a message is for, and with what arguments.
    tasks.py     A run as a task, and its events as updates.
    card.py      The card.
"""
