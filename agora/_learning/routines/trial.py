"""Testing a routine on recorded exchanges. Nothing real is called."""

import contextlib
import functools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from agora import _json
from agora._json import BadValue
from agora._learning.routines.sandbox import RoutineFailed, plain, run_routine
from agora._schema.json_schema.shapes import kind_of

UNSEEN = "it fails on examples that you were not shown; compute the answer, do not copy examples"


class Exchange(NamedTuple):
    """What a routine is given, the calls it must make with their results, and what it returns."""

    input: Any
    #: Each is (the call's arguments, {"result": ...} or {"error": ...}).
    calls: list[Any]
    output: Any


@dataclass(frozen=True)
class Trial:
    """The tests that a routine must pass.

    The model writes the routine from the `seen` exchanges. It is kept only if it gets those and the
    `unseen` ones right, and if further checks show that it does not merely repeat them.
    """

    #: The name of the one function that the routine may call.
    function: str
    seen: list[Exchange]
    unseen: list[Exchange]
    #: For examples whose arithmetic a model did.
    rounded: bool = False
    #: For examples too few to show how one request differs from another.
    steady: bool = False

    def check(self, code: str) -> None:
        """Raise BadValue if the routine fails. The message gives away no unseen exchange."""
        self.check_examples(code)
        self._check_arguments_are_sent(code)
        self._check_output_is_computed(code)
        if self.steady:
            self._check_request_is_read(code)

    def check_examples(self, code: str) -> None:
        """Check only that the routine reproduces each exchange."""
        for exchange in self.seen:
            if fault := self._fault(code, exchange):
                raise BadValue.at((), f"for {_json.text_of(exchange.input)}, {fault}")
        if any(self._fault(code, exchange) for exchange in self.unseen):
            raise BadValue.at((), UNSEEN)

    def _replay(self, code: str, exchange: Exchange) -> tuple[list[Any], Any]:
        return replay(code, self.function, exchange)

    def _fault(self, code: str, exchange: Exchange) -> str:
        """Say how the routine departs from an exchange, if it does."""
        made, output = self._replay(code, exchange)
        wanted = [arguments for arguments, _ in exchange.calls]
        if isinstance(output, RoutineFailed):
            return f"it failed: {output}"
        if not self._same(made, wanted):
            return (
                f"it called {self.function} with {_json.text_of(made)}, not {_json.text_of(wanted)}"
            )
        if not self._same(output, exchange.output):
            return f"it returned {_json.text_of(output)}, not {_json.text_of(exchange.output)}"
        return ""

    def _check_arguments_are_sent(self, code: str) -> None:
        """Check that each argument affects the request, even one that no example varies."""
        every = [e for e in self.seen + self.unseen if isinstance(e.input, dict)]
        for name in dict.fromkeys(name for e in every for name in e.input):
            having = [e for e in every if name in e.input]
            base = having[0]
            others = [e.input[name] for e in having] + [altered(base.input[name])]
            variants = [{**base.input, name: v} for v in others if v != base.input[name]]
            before = self._effects(code, base)
            if variants and all(
                self._effects(code, base._replace(input=v)) == before for v in variants
            ):
                raise BadValue.at((), f"what it sends does not depend on the argument {name}")

    def _effects(self, code: str, exchange: Exchange) -> list[Any]:
        """Return a run's calls. A routine with steps may also filter, so its output counts too."""
        made, output = self._replay(code, exchange)
        return [made, str(output)] if self.function == "call" else made

    def _check_output_is_computed(self, code: str) -> None:
        """Check that the output is no constant, unless an unseen exchange has shown that."""
        for exchange in self.unseen:
            if not any(self._same(exchange.output, seen.output) for seen in self.seen):
                return
        base = self.seen[0]
        outputs = [self._replay(code, variant)[1] for variant in _variants(base)]
        is_constant = outputs and all(self._same(output, base.output) for output in outputs)
        if base.output is not None and is_constant:
            raise BadValue.at((), "it returns the same whatever it is given")

    def _check_request_is_read(self, code: str) -> None:
        """Check that another request under the same protocol would not run the same task."""
        base = self.seen[0]
        if isinstance(base.input, str) and not self._same(other := altered(base.input), base.input):
            made = self._replay(code, base._replace(input=other))[0]
            if made and made == self._replay(code, base)[0]:
                raise BadValue.at((), f"it must raise on another request, such as {other!r}")

    def _same(self, got: Any, wanted: Any) -> bool:
        return is_same(got, wanted, rounded=self.rounded)


def is_same(got: Any, wanted: Any, *, rounded: bool = False) -> bool:
    """Compare two values, allowing for rounding, and for the layout of JSON in text."""
    same = functools.partial(is_same, rounded=rounded)
    if isinstance(got, str) and isinstance(wanted, str):
        try:
            documents = _json.loads(got), _json.loads(wanted)
        except BadValue:
            return got.strip() == wanted.strip()
        if isinstance(documents[1], dict | list):
            return same(*documents)
        return got.strip() == wanted.strip()
    if isinstance(got, dict) and isinstance(wanted, dict):
        return got.keys() == wanted.keys() and all(same(got[k], wanted[k]) for k in got)
    if isinstance(got, list) and isinstance(wanted, list):
        return len(got) == len(wanted) and all(map(same, got, wanted))
    if type(got) is float and type(wanted) in (int, float) and abs(wanted) < 1e300:
        if rounded:
            return math.isclose(got, wanted, rel_tol=0.005, abs_tol=0.051)
        return math.isclose(got, wanted, rel_tol=1e-9)
    return bool(_json.identity(got) == _json.identity(wanted))


def replay(code: str, function: str, exchange: Exchange) -> tuple[list[Any], Any]:
    """Run a routine on an exchange. Return its calls, and its output or its failure."""
    made: list[Any] = []

    def host(*arguments: Any) -> Any:
        made.append(plain(arguments))
        if len(made) > len(exchange.calls):
            raise RoutineFailed(f"it calls {function} too many times")
        outcome = exchange.calls[len(made) - 1][1]
        if "error" in outcome:
            raise RuntimeError(outcome["error"])
        return outcome["result"]

    try:
        return made, run_routine(code, exchange.input, function, host)
    except RoutineFailed as failure:
        return made, failure


def resembles(request: str, examples: list[str]) -> bool:
    """Say whether a request has every field that all the examples have, if they are JSON."""
    forms = [_form(example) for example in examples]
    return not forms or set.intersection(*forms) <= _form(request)


def _form(request: str) -> set[tuple[str | None, str]]:
    with contextlib.suppress(BadValue):
        if isinstance(data := _json.loads(request), dict):
            kinds = {name: kind_of(value) for name, value in data.items()}
            fields = {(name, kind.replace("integer", "number")) for name, kind in kinds.items()}
            return {(None, "object"), *fields}
    return set()


def _variants(exchange: Exchange) -> Iterator[Exchange]:
    """Yield the exchange with other results from its calls, or other input if it makes none."""
    calls = [
        (arguments, {key: altered(value) for key, value in outcome.items()})
        for arguments, outcome in exchange.calls
    ]
    if not calls:
        yield exchange._replace(input=altered(exchange.input))
    elif [outcome for _, outcome in calls] != [outcome for _, outcome in exchange.calls]:
        yield exchange._replace(calls=calls)


def altered(value: Any) -> Any:
    """Return another value of the same form."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value * 2 + 7
    if isinstance(value, list):
        return [altered(item) for item in value]
    if isinstance(value, dict):
        return {key: altered(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    with contextlib.suppress(BadValue):
        if isinstance(inner := _json.loads(value), dict | list):
            return _json.text_of(altered(inner))
    if not re.search(r"\d", value):
        return value + "x"
    return re.sub(r"\d(?!\d)", lambda last_digit: "2" if last_digit[0] == "1" else "1", value)
