"""Choosing what to show a model when there is too much to show."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def _stems(text: str) -> set[str]:
    return {
        word.lower()[:5] for word in re.findall(r"[A-Z]?[^\W\d_A-Z]{2,}|[A-Z]{2,}", text[:4000])
    }


def shortlist(items: Iterable[T], text_of: Callable[[T], str], query: str, most: int) -> list[T]:
    """All the items if they are few enough, else those that share the rarest words with `query`."""
    every = list(items)
    if len(every) <= most:
        return every
    wanted = _stems(query)
    shared = [wanted & _stems(text_of(item)) for item in every]
    weight = {stem: 1 / max(sum(stem in each for each in shared), 1) for stem in wanted}
    ranked = sorted(range(len(every)), key=lambda index: -sum(weight[s] for s in shared[index]))
    return [every[index] for index in sorted(ranked[:most])]
