"""A model whose answers are kept in a folder, so that no prompt is answered twice.

With no live model behind it, a new prompt is written to `HASH.prompt`, and the case is put off.
Whoever answers it writes `HASH.answer`, and runs the benchmark again.
"""

import hashlib
from pathlib import Path

import agora


class Unanswered(agora.AgoraError):
    """A prompt is waiting for its answer."""


class Recorded(agora.Model):
    """Answers from a folder, or else from the live model.

    Attributes:
        is_waiting: Whether a prompt had no answer, so that the case's outcome does not count.
    """

    def __init__(self, folder: Path, live: agora.Model | None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._live = live
        self.is_waiting = False

    def complete(self, request: agora.ModelRequest) -> agora.ModelReply:
        prompt = "\n\n".join(f"[{each['role']}]\n{each['content']}" for each in request.messages)
        digest = hashlib.sha256(f"{request.purpose}\n{prompt}".encode()).hexdigest()[:12]
        answer = self._folder / f"{request.purpose}-{digest}.answer"
        if not answer.exists() and self._live is not None:
            answer.write_text(self._live.complete(request).text)
        if answer.exists():
            return agora.ModelReply(answer.read_text())
        answer.with_suffix(".prompt").write_text(prompt)
        self.is_waiting = True
        if request.purpose == "confirmation" and request.output_schema is None:
            return agora.ModelReply("Yes")  # to reach the next question
        raise Unanswered("This prompt has no answer yet.")
