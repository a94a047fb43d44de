import asyncio
import functools
import inspect
import os
import threading
from datetime import date
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import Field, SecretStr

import agora
from tests.support import fails, post_task
from tests.support.processes import run_python


def test_the_receiver_hands_back_the_function_in_every_spelling(receiver):
    def add(a: int, b: int) -> int:
        return a + b

    assert receiver(add) is add
    assert receiver(task_id="b")(add) is add
    assert receiver.task(task_id="c")(add) is add
    assert agora.Receiver().task(add) is add
    with fails("invalid_schema", "already has a task 'add'"):
        receiver(add)


def test_a_stub_keeps_the_name_and_docstring(sender):
    @sender.task()
    def add(a: int) -> int:
        """Add."""

    assert (add.__name__, add.__doc__) == ("add", "Add.")
    assert add.schema == agora.TaskSchema.from_function(inspect.unwrap(add))


def test_every_branch_of_a_union_is_kept():
    def f(mode: Literal["a", "b"] | int) -> None: ...

    schema = agora.TaskSchema.from_function(f).input_schema
    Draft202012Validator.check_schema(schema)
    assert schema["properties"]["mode"] == {
        "anyOf": [{"enum": ["a", "b"], "type": "string"}, {"type": "integer"}]
    }


def test_variadic_parameters_are_refused_with_the_reason(receiver):
    def items(*items: int) -> int: ...
    def options(**options: str) -> int: ...

    with fails("invalid_schema", r"\*items.*list", agora.SchemaError):
        receiver(items)
    with fails("invalid_schema", r"\*\*options.*input_schema", agora.SchemaError):
        receiver(options)


def test_positional_only_and_keyword_only_parameters_are_named_on_the_wire(remote, url):
    def f(a: int, /, *, b: int = 2) -> int:
        return a * 10 + b

    assert remote(f)(1, b=3) == 13
    assert post_task(url, "f", {"a": 4}) == {"result": 42}


def test_methods_partials_and_callable_objects_are_tasks(receiver, url):
    class Scaler:
        def scale(self, x: int) -> int:
            return x * 2

        async def __call__(self, x: int) -> int:
            await asyncio.sleep(0)
            return x * 3

    def power(base: int, x: int, secret) -> int:
        return base**x + secret

    receiver(Scaler().scale)
    receiver(Scaler())
    receiver(functools.partial(power, 2, secret=1))

    results = [post_task(url, name, {"x": 5}) for name in ("scale", "Scaler", "power")]
    assert results == [{"result": 10}, {"result": 15}, {"result": 33}]
    assert post_task(url, "power", {"x": 5, "secret": 0})["error"]["code"] == "invalid_input"


def test_an_awaitable_from_a_plain_wrapper_is_awaited(receiver, url):
    async def double(x: int) -> int:
        return x * 2

    receiver(functools.wraps(double)(lambda x: double(x)))
    assert post_task(url, "double", {"x": 2}) == {"result": 4}


def test_option_names_are_ordinary_arguments(remote, sender, url):
    def f(config: int, timeout: int, context: int, token: int, self: int, target: int) -> int:
        return config + timeout + context + token + self + target

    assert remote(f)(config=1, timeout=2, context=3, token=4, self=5, target=6) == 21
    with fails("invalid_target", r"f\.at\(url\)"):
        sender.task(f)(1, 2, 3, 4, 5, target=url)


def test_a_misspelt_argument_is_refused_by_name_at_both_ends(remote, url):
    ran = threading.Event()

    def greet(name: str = "you") -> None:
        ran.set()

    with fails("invalid_input", "nmae"):
        remote(greet)(nmae="x")
    assert "nmae" in post_task(url, "greet", {"nmae": "x"})["error"]["message"]
    assert not ran.is_set()


def test_a_missing_argument_is_named(remote):
    def greet(name: str) -> None: ...

    with fails("invalid_input", "name: Field required"):
        remote(greet)()


def test_a_stubs_own_default_is_what_is_sent(receiver, sender):
    @receiver(task_id="f")
    def served(n: int = 1) -> int:
        return n

    @sender.task
    def f(n: int = 2) -> int: ...

    assert f(target=receiver) == 2


def test_defaults_of_every_kind(remote, url):
    unset = object()

    def f(
        a: str = None,  # noqa: RUF013
        b: int = Field(3, ge=1, description="B."),
        c: int = unset,
        d: Annotated[date, Field(alias="from")] = None,  # noqa: RUF013
        e: SecretStr = SecretStr("hunter2"),  # noqa: B008
    ) -> str:
        return f"{a} {b} {c is unset} {d} {e.get_secret_value()}"

    stub = remote(f)
    assert stub() == "None 3 True None hunter2"
    assert post_task(url, "f", {"from": "2030-01-31"})["result"] == "None 3 True 2030-01-31 hunter2"
    assert "hunter2" not in str(agora.TaskSchema.from_function(f))
    with fails("invalid_input", "b: Input should be greater"):
        stub(b=0)


def test_a_missing_type_names_the_parameter_and_the_ways_out(sender):
    def f(city) -> int: ...
    def g(city: str): ...

    with fails("invalid_schema", "'city' of f.*Annotate.*docstring.*input_schema=.*parser="):
        sender.task(f)
    with fails("invalid_schema", "result of g.*-> None.*output_schema="):
        sender.task(g)


def test_a_type_that_cannot_travel_names_the_parameter(receiver):
    def f(a: int, lock: threading.Event) -> int: ...

    with fails("invalid_schema", "'lock' of f.*Event"):
        receiver(f)


def test_a_generator_typed_as_a_list_or_a_name_in_place_of_a_function_is_refused(receiver):
    def f() -> list[int]:
        yield 1

    with fails("invalid_schema", "it yields, so annotate it as in `-> Iterator"):
        receiver(f)
    with fails("invalid_schema", "task_id="):
        receiver.task("name")


def test_the_context_is_found_by_its_type_and_is_not_in_the_schema(remote):
    def f(anything: agora.Context, x: int) -> str:
        return f"{anything.caller} {x}"

    assert list(agora.TaskSchema.from_function(f).input_schema["properties"]) == ["x"]
    assert remote(f)(3) == "None 3"
    assert f(agora.Context(caller="ann"), 1) == "ann 1"


PRINT_LISTING = """
import agora, pydantic
class Options(pydantic.BaseModel):
    tags: set[str] = {"x", "y", "z", "w"}
def f(a: frozenset[str] = frozenset("abcdef"), b: Options = Options()) -> None: ...
print(agora.ReceiverServer(agora.Receiver(tools=[f])).app.test_client().get("/wellknown").text)
"""


def test_the_same_function_gives_the_same_document_on_every_run():
    runs = [
        run_python("-c", PRINT_LISTING, env={**os.environ, "PYTHONHASHSEED": seed}, check=True)
        for seed in "12"
    ]
    assert runs[0].stdout == runs[1].stdout


@pytest.mark.parametrize("task_id", ["", "a\nb", "x" * 300, 5])
def test_a_bad_task_id_is_refused(receiver, task_id):
    with fails("invalid_schema", "task id"):
        receiver(task_id=task_id, input_schema={})(lambda: None)
