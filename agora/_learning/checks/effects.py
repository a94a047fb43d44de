"""The check that a task which only asks is not bound to one that acts, nor the other way round.

Most tasks declare no effect. For those, the verb in the id is taken as a sign of it.
"""

from collections.abc import Iterator

from agora._errors import printable
from agora._learning.checks.wiring import Wiring
from agora._schema.comparing.leaves import Outline
from agora._schema.comparing.names import words_of

_READING_VERBS = {
    *("browse", "check", "count", "describe", "estimate", "fetch", "find", "get", "has", "how"),
    *("is", "list", "look", "lookup", "preview", "quote", "read", "search", "show", "view"),
}
_WRITING_VERBS = {
    *("add", "book", "buy", "cancel", "charge", "close", "create", "delete", "destroy", "edit"),
    *("pay", "place", "publish", "purchase", "purge", "refund", "remove", "rename", "reserve"),
    *("sell", "send", "set", "submit", "transfer", "update", "upload", "wipe"),
}
#: Each of these can open the name of a task that writes, as in `check_in` and `find_or_create`.
_DOUBTS = {"and", "or", "in", "out"}
_ASKED_FOR = {"cost", "count", "details", "fee", "history", "info", "price", "state", "status"}


def check_effect(wiring: Wiring) -> Iterator[str]:
    ours = wiring.ours
    our_id = printable(ours.id)
    for task in wiring.theirs:
        their_id = printable(task.id)
        if ours.effect == "read" and task.effect == "write":
            yield f"{our_id} only reads, and {their_id} writes"
        elif _likely_effect(ours) == "read" and _seems_to_write(task):
            yield f"{our_id} seems only to read, and {their_id} seems to write"
    all_read = all(_likely_effect(task) == "read" for task in wiring.theirs)
    if ours.effect == "write" and all(task.effect == "read" for task in wiring.theirs):
        yield f"{our_id} writes, and nothing that it would call does"
    elif ours.effect == "write" and all_read:
        yield f"{our_id} writes, and nothing that it would call seems to"
    elif _is_command(ours) and all_read:
        yield f"{our_id} seems to write, and nothing that it would call does"


def _likely_effect(task: Outline) -> str | None:
    return task.effect or _effect_by_name(task)


def _seems_to_write(task: Outline) -> bool:
    # To be declared a write is not enough, since many a search is a POST.
    return task.effect != "read" and _effect_by_name(task) == "write"


def _is_command(task: Outline) -> bool:
    """Say whether both the id and the description begin with a verb that writes."""
    first_words = [_first_verb(text) for text in (task.id, task.description)]
    return (
        task.effect is None and _WRITING_VERBS.issuperset(first_words) and "add" not in first_words
    )


def _effect_by_name(task: Outline) -> str | None:
    """Guess an effect from an id. A noun can look like a verb, so the description must agree."""
    words = words_of(task.id)
    if not words or not _DOUBTS.isdisjoint(words[1:2]):
        return None
    opening = _first_verb(task.description)
    if words[0] in _READING_VERBS and opening not in _WRITING_VERBS:
        return "read"
    # `book_price` and `refund_status` ask, unless their descriptions say otherwise.
    is_command = opening in _WRITING_VERBS or not (opening or words[-1] in _ASKED_FOR)
    return "write" if is_command and not _WRITING_VERBS.isdisjoint(words[:2]) else None


def _first_verb(text: str) -> str:
    """Return a text's first word, with "Buys" as "buy"."""
    word = next(iter(words_of(text)), "")
    forms = (word.removesuffix("s"), word.removesuffix("es"))
    return next((form for form in forms if form in _WRITING_VERBS), word)
