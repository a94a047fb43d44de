"""Fitting an agent's messages into its model's context.

Only what the model is sent is shortened, and the store keeps everything. No model is used, so the
same messages are always shortened in the same way, at no cost, and nothing is made up.

The least useful goes first, and each stage is reached only if those before it were not enough:

1. Old tool results and images are cleared. The calls stay, so the model knows what it has done.
2. The session's earlier runs are left out, oldest first.
3. This run's earlier tool calls are left out, each together with its result.
4. The latest tool results are cut short, and the last of their images are left out.

The instructions, this run's prompt and its steering are never touched. If they and the tools leave
hardly any room, shortening could only ruin the run. The rest then gets the whole budget to itself,
and the provider says whether that fits.

Providers charge less for a prompt that begins as the last one did. So the first two stages free
room in large steps, and the beginning then stays the same for many turns.
"""

import bisect
import math
from collections.abc import Sequence
from typing import NamedTuple

from agora._agents.images import FROM_TOOLS, without_last_image
from agora._models.base import Message, estimate_message, system, user

NOTE = """\
Earlier parts of this conversation are left out to save room. You may have made tool calls that \
you can no longer see. If you need something that is missing, say so and do not guess."""
CLEARED = "[This result is left out to save room.]"
CLEARED_IMAGES = "[Images are left out to save room.]"
CUT = " [cut off to save room]"

#: The share of the budget that one step frees.
_STEP = 0.25
#: The share of the context below which there is hardly any room.
_LEAST_ROOM = 0.05
#: The share of the budget that the latest images keep, until the results beside them have been cut.
_IMAGES_SHARE = 0.5
#: A result is not cut to less than this, even if the messages then do not fit.
_MIN_RESULT_CHARS = 1000


class Shortened(NamedTuple):
    """The messages to send, and what was done to them."""

    messages: list[Message]
    #: How many messages were left out, and how many more lost some or all of their content.
    dropped: int = 0
    cleared: int = 0


def shorten(
    messages: Sequence[Message], first_new: int, context_tokens: int, tool_tokens: int
) -> Shortened:
    """Return messages that are estimated to fit in the context, beside the list of tools.

    Args:
        first_new: The index of this run's prompt.
    """
    budget = context_tokens - tool_tokens
    untouchable = [each for each in messages if each["role"] == "system"] + [messages[first_new]]
    fixed = sum(map(estimate_message, untouchable))
    if budget - fixed < context_tokens * _LEAST_ROOM:
        budget = fixed + context_tokens
    if sum(map(estimate_message, messages)) <= budget:
        return Shortened(list(messages))
    draft = _Draft(messages, budget - estimate_message(system(NOTE)))
    turns = [i for i in range(first_new, len(messages)) if messages[i]["role"] == "assistant"]
    latest = turns[-1] if turns else first_new
    step = max(budget * _STEP, 1)
    spare = math.ceil(draft.excess / step) * step - draft.excess

    draft.clear_results(first_new, latest, spare)
    if draft.excess > 0:
        draft.drop(_earlier_runs(messages, first_new), spare)
    draft.drop([_turn_at(messages, start) for start in turns[:-1]], 0)
    draft.drop_images(latest, keep_tokens=budget * _IMAGES_SHARE)
    draft.cut_results(latest)
    draft.drop_images(latest, keep_tokens=0)
    return draft.finished()


class _Draft:
    """The messages as they are being shortened.

    Attributes:
        excess: By how many tokens they are still over the budget.
    """

    def __init__(self, messages: Sequence[Message], budget: int) -> None:
        self._original = messages
        self._kept = dict(enumerate(messages))
        self.excess = sum(map(estimate_message, messages)) - budget

    def clear_results(self, first_new: int, latest: int, spare: float) -> None:
        """Clear what lies before the `latest` turn, until `spare` tokens are free."""
        for index in range(latest):
            message = self._kept[index]
            if self.excess + spare <= 0:
                return
            if message["role"] == "tool" and len(message["content"]) > len(CLEARED):
                self._replace(index, {**message, "content": CLEARED})
            elif _is_from_tools(message):
                self._replace(index, user(CLEARED_IMAGES))
            elif index < first_new and isinstance(message["content"], list):
                self._replace(index, user(f"{message['content'][0]['text']}\n{CLEARED_IMAGES}"))

    def drop(self, groups: list[range], spare: float) -> None:
        """Leave out whole groups of messages, in order, until `spare` tokens are free."""
        for group in groups:
            if self.excess + spare <= 0:
                return
            for index in group:
                self.excess -= estimate_message(self._kept.pop(index))

    def drop_images(self, latest: int, keep_tokens: float) -> None:
        """Leave out the latest turn's last images, until they fit or cost only `keep_tokens`."""
        for index in [i for i, m in self._kept.items() if i > latest and _is_from_tools(m)]:
            while self.excess > 0 and estimate_message(self._kept[index]) > keep_tokens:
                fewer = without_last_image(self._kept[index])
                if fewer is None:
                    break
                self._replace(index, fewer)

    def cut_results(self, latest: int) -> None:
        """Cut the results of the latest turn to one length, the greatest at which they fit."""
        results = {i: m for i, m in self._kept.items() if i > latest and m["role"] == "tool"}
        if self.excess <= 0 or not results:
            return
        room = sum(map(estimate_message, results.values())) - self.excess

        def tokens_at(length: int) -> int:
            return sum(estimate_message(_cut(message, length)) for message in results.values())

        longest = max(len(message["content"]) for message in results.values())
        length = bisect.bisect_right(range(longest), room, key=tokens_at) - 1
        for index, message in results.items():
            self._replace(index, _cut(message, max(length, _MIN_RESULT_CHARS)))

    def finished(self) -> Shortened:
        dropped = len(self._original) - len(self._kept)
        cleared = sum(message is not self._original[i] for i, message in self._kept.items())
        messages = list(self._kept.values())
        return Shortened(with_note(messages) if dropped else messages, dropped, cleared)

    def _replace(self, index: int, message: Message) -> None:
        self.excess -= estimate_message(self._kept[index]) - estimate_message(message)
        self._kept[index] = message


def with_note(messages: list[Message]) -> list[Message]:
    """Tell the model, in its one system message, that it does not see everything."""
    if not messages or messages[0]["role"] != "system":
        return [system(NOTE), *messages]
    if messages[0]["content"].endswith(NOTE):
        return messages
    return [system(f"{messages[0]['content']}\n\n{NOTE}"), *messages[1:]]


def _cut(result: Message, length: int) -> Message:
    if len(result["content"]) <= length:
        return result
    return {**result, "content": result["content"][: max(length - len(CUT), 0)] + CUT}


def _earlier_runs(messages: Sequence[Message], first_new: int) -> list[range]:
    """Divide the history into exchanges, each from a user's message up to the model's answer."""
    start = 1 if messages[0]["role"] == "system" else 0
    groups = []
    for index in range(start, first_new):
        message = messages[index]
        if message["role"] == "assistant" and not message.get("tool_calls"):
            groups.append(range(start, index + 1))
            start = index + 1
    return groups


def _turn_at(messages: Sequence[Message], start: int) -> range:
    """Return a message of the model's, with the results and images that answer its calls."""
    end = start + 1
    while messages[end]["role"] == "tool" or _is_from_tools(messages[end]):
        end += 1
    return range(start, end)


def _is_from_tools(message: Message) -> bool:
    content = message["content"]
    return isinstance(content, list) and content[0]["text"] == FROM_TOOLS
