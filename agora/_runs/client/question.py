"""A question as the person who may answer it holds it."""

from collections.abc import Mapping
from typing import Any

from agora._runs.client.handle import Controller
from agora._runs.client.interface import RunAccess


class Question:
    """An open question that you may answer, from `Sender.questions`.

    Attributes:
        id: Its id within its run.
        run_id: The run that asks. Unless you started it, you can see nothing else of it.
        prompt: What is asked.
        options: The answers that it takes. If there are none, it takes any text.
        expires: When its timeout passes, in Unix seconds, or None.
    """

    def __init__(self, access: RunAccess, fields: Mapping[str, Any]) -> None:
        self.id: str = fields["id"]
        self.run_id: str = fields["run"]
        self.prompt: str = fields["prompt"]
        self.options: list[str] = fields["options"]
        self.expires: float | None = fields.get("expires")
        self._controller = Controller(access, self.run_id)

    def answer(self, option: str) -> None:
        """Answer it. Raises `conflict` if someone else has, or if its time has passed."""
        self._controller.answer(self.id, option)

    def __repr__(self) -> str:
        return f"<agora question {self.prompt!r}>"
