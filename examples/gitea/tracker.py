"""The two functions that we wish Gitea had. Neither is one of its 467 operations.

`bindings.yaml` says how they are carried out. It was written, and is kept in step, with:

    agora bind examples/gitea/tracker.py:sender URL --model NAME --out examples/gitea/bindings.yaml
    agora verify examples/gitea/tracker.py:sender URL
"""

from pathlib import Path

from pydantic import BaseModel

import agora

sender = agora.Sender(bindings=Path(__file__).with_name("bindings.yaml"))


class Issue(BaseModel):
    number: int
    title: str
    labels: list[str]


@sender.task(effect="read")
def open_issues(owner: str, repo: str) -> list[Issue]:
    """List every open issue of a repository, without pull requests."""


@sender.task(effect="write")
def add_label(owner: str, repo: str, number: int, label: str) -> None:
    """Add one of the repository's labels to an issue. Fail if there is no label of that name."""
