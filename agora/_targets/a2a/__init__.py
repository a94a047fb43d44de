"""An A2A agent as a target.

Theory of operation
-------------------

An agent's skills have no schemas, so it offers no typed tasks. It takes messages, and answers each
with a message or with a *task*, which goes on by itself. A remote task becomes one of our runs.

    card.py          Finds the agent's card, and chooses how to speak to it.
    client.py        Makes one request, in either version and either binding.
    replies.py       Turns a reply into objects or an error.
    mirror.py        Our copy of one task, from which its run's events and result are worked out.
    following.py     Keeps that copy up to date, by a stream or else by polling.
    runs.py          The `RunClient`, for `RemoteAgent` and `Sender.attach`.
    conversation.py  The `Conversation`, for `Sender.conversation` and for typed stubs.
    target.py        The `Target`, which joins them.

An agent need not notice that a message is a repeat. So a message that may have arrived is never
sent again, and its outcome is unknown.

A card is a peer's text. It chooses a path, and never the origin to which a message or a credential
goes. A file that a part names by URL is never fetched.
"""
