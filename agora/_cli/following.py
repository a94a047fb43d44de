"""A run in a terminal: events and questions on standard error, the result on standard output."""

import sys
from typing import Any

import click

from agora import _json
from agora._cli.output import for_terminal, print_result
from agora._errors import AgoraError, ErrorCode, printable
from agora._runs.client.following import is_amount, is_open_question
from agora._runs.client.handle import RunHandle
from agora._runs.state.states import FINAL
from agora._runs.values import Event, RunResult

_BAR_WIDTH = 30
_QUIET = ("queued", "started", "usage", "suspended", *FINAL)


class Display:
    """Shows one run's events as they come, and asks the user its questions."""

    def __init__(self, run: RunHandle[Any], url: str) -> None:
        self._run = run
        self._url = url
        #: What is on a line that has not been ended: a bar, or streamed text.
        self._open = ""
        self._tenth = -1
        #: The text streamed since any other event.
        self.streamed = ""

    def follow(self, after: int = 0) -> RunResult[Any]:
        """Show the events after that number, and return the result."""
        try:
            for event in self._run.events(after):
                self._show(event)
        finally:
            self._end_line()
        return self._run.result()

    def _show(self, event: Event) -> None:
        data = event.data
        if event.kind == "progress" and is_amount(data.get("done")):
            self._progress(data["done"], data.get("total"))
        elif event.kind == "text_delta" and "run" not in data:
            self._stream(str(data.get("text", "")))
        elif event.kind == "approval_requested":
            if "approvers" in data:
                asked = f"{', '.join(data['approvers'])}: {data['prompt']}"
                self._line(f"asks {printable(asked, 4000)}")
            elif is_open_question(self._run, event):
                self._ask(data)
        elif event.kind == "diverged":
            self._line(f"diverged: {printable(data.get('message'), 4000)}")
        elif event.kind not in (*_QUIET, "text_delta"):
            self.streamed = ""
            fields = " ".join(f"{name}={_json.text_of(value)}" for name, value in data.items())
            self._line(printable(f"{event.kind} {fields}".strip(), 200))

    def _progress(self, done: float, total: Any) -> None:
        share = min(done / total, 1) if is_amount(total) and total else None
        text = f"{done:g}"
        if share is not None:
            text = f"[{'#' * int(share * _BAR_WIDTH):-<{_BAR_WIDTH}}] {done:g}/{total:g}"
        if sys.stderr.isatty():
            self._continue("bar")
            click.echo(f"\r{text}\x1b[K", nl=False, err=True)
        elif share is None or int(share * 10) != self._tenth:  # a log gets ten lines, not a million
            self._tenth = int((share or 0) * 10)
            self._line(text)

    def _stream(self, text: str) -> None:
        self._continue("text")
        self.streamed += text
        click.echo(for_terminal(text), nl=False, err=True)

    def _ask(self, request: dict[str, Any]) -> None:
        run = self._run
        self._end_line()
        options = {printable(option): option for option in request["options"]}
        choices = f" [{'/'.join(options)}]" if options else ""
        while True:
            click.echo(f"{printable(request['prompt'], 64_000)}{choices} ", nl=False, err=True)
            if not (typed := sys.stdin.readline()):
                return self._line(f"\nWaiting for: agora runs answer {self._url} {run.id} OPTION")
            answer = options.get(typed.strip()) if options else typed.strip()
            if answer:
                break
        try:
            run.controller().answer(request["id"], answer)
        except AgoraError as error:
            if error.code != ErrorCode.CONFLICT:
                raise
            self._line("That question is no longer open.")

    def _continue(self, what: str) -> None:
        if self._open != what:
            self._end_line()
        self._open = what

    def _line(self, text: str) -> None:
        self._end_line()
        click.echo(text, err=True)

    def _end_line(self) -> None:
        if self._open:
            click.echo(err=True)
        self._open = ""


def follow_to_end(run: RunHandle[Any], url: str, as_json: bool, after: int = 0) -> None:
    """Follow a run, and then print its output or raise its error. Ctrl-C leaves the run going."""
    try:
        result = Display(run, url).follow(after)
    except KeyboardInterrupt:
        click.echo(f"\nThe run goes on. To end it: agora runs cancel {url} {run.id}", err=True)
        sys.exit(130)
    if result.error is not None:
        raise result.error
    print_result(result.output, as_json)
