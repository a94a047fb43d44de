"""Over generated signatures and values: remote equals local, and the schema is the truth."""

import dataclasses
import datetime as dt
import enum
import inspect
import ipaddress
import itertools
import uuid
from collections import deque
from decimal import Decimal
from fractions import Fraction
from typing import Literal

import pydantic
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from typing_extensions import TypedDict

import agora
from tests.support import sha1


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Level(enum.IntEnum):
    LOW = 0
    HIGH = 1


OFFSETS = st.integers(-720, 720).map(lambda m: dt.timezone(dt.timedelta(minutes=m)))
PLAIN = [
    (int, st.integers()),
    (str, st.text()),
    (bool, st.booleans()),
    (float, st.floats(allow_nan=False, allow_infinity=False)),
    (Colour, st.sampled_from(Colour)),
    (Level, st.sampled_from(Level)),
    (Literal["a", 1, None], st.sampled_from(["a", 1, None])),
    (Literal[True], st.just(True)),
    (Literal["a", "b"] | int, st.sampled_from(["a", "b", 7])),
]
FORMATTED = [
    (bytes, st.binary()),
    (Decimal, st.decimals(allow_nan=False, allow_infinity=False)),
    (Fraction, st.fractions()),
    (dt.date, st.dates()),
    (dt.time, st.times()),
    (dt.datetime, st.datetimes(timezones=st.none() | OFFSETS)),
    (dt.timedelta, st.timedeltas(dt.timedelta(days=-99_999), dt.timedelta(days=99_999))),
    (uuid.UUID, st.uuids()),
    (ipaddress.IPv4Address, st.ip_addresses(v=4)),
]
KEYS = [PLAIN[0], PLAIN[1], PLAIN[4], PLAIN[5], FORMATTED[3], FORMATTED[7]]
counter = itertools.count()


def record(style, fields):
    name = f"Record{next(counter)}"
    kinds = {f"field_{i}": kind for i, (kind, _) in enumerate(fields)}
    values = st.fixed_dictionaries({f"field_{i}": each for i, (_, each) in enumerate(fields)})
    if style == "typed dict":
        return TypedDict(name, kinds), values
    if style == "dataclass":
        kind = dataclasses.make_dataclass(name, kinds.items())
    else:
        kind = pydantic.create_model(name, **{key: (each, ...) for key, each in kinds.items()})
    return kind, values.map(lambda found: kind(**found))


def types_from(leaves, keys):
    def nested(inner):
        few = st.lists(inner, min_size=1, max_size=3)
        return st.one_of(
            inner.map(lambda t: (list[t[0]], st.lists(t[1], max_size=3))),
            inner.map(lambda t: (deque[t[0]], st.lists(t[1], max_size=3).map(deque))),
            inner.map(lambda t: (t[0] | None, st.none() | t[1])),
            st.sampled_from(leaves).map(lambda t: (set[t[0]], st.sets(t[1], max_size=3))),
            few.map(lambda ts: (tuple[*(t[0] for t in ts)], st.tuples(*(t[1] for t in ts)))),
            st.tuples(st.sampled_from(keys), inner).map(
                lambda p: (dict[p[0][0], p[1][0]], st.dictionaries(p[0][1], p[1][1], max_size=3))
            ),
            st.builds(record, st.sampled_from(["model", "dataclass", "typed dict"]), few),
        )

    return st.recursive(st.sampled_from(leaves), nested, max_leaves=6)


def function_of(parameters, returns):
    def task(*args, **kwargs):
        bound = task.__signature__.bind(*args, **kwargs)
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    task.__name__ = f"task_{next(counter)}"
    task.__signature__ = inspect.Signature(parameters, return_annotation=returns)
    return task


def types_of(value):
    if isinstance(value, list | tuple | deque):
        return type(value), [types_of(item) for item in value]
    if isinstance(value, dict):
        return {key: (type(key), types_of(item)) for key, item in value.items()}
    if isinstance(value, pydantic.BaseModel) or dataclasses.is_dataclass(value):
        return type(value), types_of(vars(value))
    return type(value)


@settings(max_examples=150)
@given(st.lists(types_from(PLAIN + FORMATTED, KEYS), min_size=1, max_size=3), st.data())
def test_a_remote_call_returns_what_the_local_call_would(typed, data):
    receiver = agora.Receiver()
    P = inspect.Parameter
    styles = st.sampled_from([P.POSITIONAL_ONLY, P.POSITIONAL_OR_KEYWORD, P.KEYWORD_ONLY])
    kinds = sorted(data.draw(styles) for _ in typed)
    parameters, args, kwargs = [], [], {}
    for index, ((annotation, values), kind) in enumerate(zip(typed, kinds, strict=True)):
        name, default = f"p{index}", P.empty
        if kind is not P.KEYWORD_ONLY:
            args.append(data.draw(values))
        elif data.draw(st.booleans()):
            default = data.draw(values)
        else:
            kwargs[name] = data.draw(values)
        parameters.append(P(name, kind, annotation=annotation, default=default))
    function = receiver(function_of(parameters, tuple[*(kind for kind, _ in typed)]))
    stub = agora.Sender().task(function)

    with agora.ReceiverServer(receiver).start(port=0) as server:
        remote = stub.at(server.url)(*args, **kwargs)
    local = function(*args, **kwargs)

    assert remote == local
    assert types_of(remote) == types_of(local)
    Draft202012Validator.check_schema(stub.schema.input_schema)
    Draft202012Validator.check_schema(stub.schema.output_schema)


NEAR_MISSES = st.recursive(
    st.sampled_from([0, 1, 1.0, 1.5, 7, True, False, None, "1", "a", "red", "true", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["field_0", "field_1", "other"]), inner, max_size=3)
    ),
    max_leaves=4,
)


@settings(max_examples=150)
@given(types_from(PLAIN, [PLAIN[1]]), st.lists(NEAR_MISSES, min_size=10, max_size=10))
def test_a_receiver_accepts_what_its_schema_allows_and_nothing_else(typed, values):
    P = inspect.Parameter
    function = function_of([P("x", P.KEYWORD_ONLY, annotation=typed[0])], tuple[typed[0]])
    client = agora.ReceiverServer(agora.Receiver(tools=[function])).app.test_client()
    ((document,),) = client.get("/wellknown").json.values()
    published = Draft202012Validator(agora.TaskSchema.from_function(function).input_schema)

    for value in values:
        reply = client.post("/", json={"protocolHash": sha1(document), "body": {"x": value}})
        assert ("result" in reply.json["body"]) == published.is_valid({"x": value}), reply.json
