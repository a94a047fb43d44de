"""Searching by words, to choose what to show a model when there is too much to show."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeVar

from agora._schema.comparing.names import words_of

T = TypeVar("T")

_MAX_TEXT_CHARS = 4000
_MAX_DESCRIPTION_CHARS = 300
#: The two usual constants of BM25: how soon a repeated word stops counting, and how much a long
#: text is held back.
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
_ENDING = re.compile(r"(?<=\w{3})(ies|ing|ed|ers?|es|e|y|(?<!s)s)$")
_STEM_CHARS = 6
#: Words that are rare in a catalogue's terse texts, and that say nothing even so.
_STOP_WORDS = {"a", "an", "and", "as", "at", "be", "by", "for", "if", "in", "is", "it", "its", "no"}
_STOP_WORDS |= {"of", "on", "one", "or", "s", "that", "the", "ther", "thi", "to", "with", "withou"}


def stems_of(text: str) -> list[str]:
    """Return the words of a text or a name, cut so that `labels` and `labelled` are alike."""
    return [_ENDING.sub("", word)[:_STEM_CHARS] for word in words_of(text[:_MAX_TEXT_CHARS])]


def ranked(items: Iterable[T], text_of: Callable[[T], str], query: str) -> list[T]:
    """Return the items with the closest to `query` first, by BM25. Equals keep their order.

    A word that the query repeats counts that many times.
    """
    candidates = list(items)
    counts = [Counter(stems_of(text_of(item))) for item in candidates]
    weights = Counter(stem for stem in stems_of(query) if stem not in _STOP_WORDS)
    query_stems = set(weights)
    texts_with = Counter(stem for count in counts for stem in query_stems & count.keys())
    mean_length = sum(count.total() for count in counts) / max(len(counts), 1) or 1

    def score(count: Counter[str]) -> float:
        length = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * count.total() / mean_length
        total = 0.0
        for stem in sorted(query_stems & count.keys()):
            rarity = math.log(1 + (len(counts) - texts_with[stem] + 0.5) / (texts_with[stem] + 0.5))
            total += weights[stem] * rarity * count[stem] / (count[stem] + _SATURATION * length)
        return total

    scores = [score(count) for count in counts]
    return [candidates[i] for i in sorted(range(len(candidates)), key=lambda i: -scores[i])]


def search(
    items: Iterable[T], name_of: Callable[[T], str], text_of: Callable[[T], str], query: str
) -> list[T]:
    """Return named items, such as tasks, with the closest to `query` first.

    A name says more than a description, in which a word may come up in passing. So the best by
    name alone, and the best by both, take turns.
    """
    candidates = list(items)
    names = [name_of(item) for item in candidates]
    texts = [f"{name_of(item)} {text_of(item)[:_MAX_DESCRIPTION_CHARS]}" for item in candidates]
    by_name, by_text = (
        ranked(range(len(names)), each.__getitem__, query) for each in (names, texts)
    )
    in_turns = dict.fromkeys(index for pair in zip(by_text, by_name, strict=True) for index in pair)
    return [candidates[index] for index in in_turns]


def shortlist(items: Iterable[T], text_of: Callable[[T], str], query: str, most: int) -> list[T]:
    """Return at most `most` items, in their own order: those that are closest to `query`."""
    candidates = list(items)
    if len(candidates) <= most:
        return candidates
    best = ranked(range(len(candidates)), lambda index: text_of(candidates[index]), query)[:most]
    return [candidates[index] for index in sorted(best)]
