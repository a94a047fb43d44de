import dataclasses
import datetime as dt
import enum
import functools
import ipaddress
import re
from collections import Counter, OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
import pytest
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr

import agora
from tests.support import fails, post_task

T = TypeVar("T")
DAY = dt.date(2030, 1, 31)


class Node(BaseModel):
    label: str
    children: list["Node"] = []


class Point(NamedTuple):
    x: int
    day: dt.date


class Box(BaseModel, Generic[T]):
    item: T


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Aliased(BaseModel):
    sender: str = Field(alias="from")


class OneWayAlias(BaseModel):
    name: str = Field(serialization_alias="Name")


class Prepared(BaseModel):
    day: dt.date
    pair: tuple[int, int]

    @pydantic.model_validator(mode="before")
    @classmethod
    def unchanged(cls, data):
        return data


class Computed(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    side: int
    day: dt.date

    @pydantic.computed_field
    def area(self) -> int:
        return self.side**2


class Stamped(BaseModel):
    at: dt.datetime

    @pydantic.field_serializer("at")
    def as_seconds(self, at) -> float:
        return at.timestamp()


class Login(BaseModel):
    password: SecretStr
    key: bytes


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    tricks: int


class Reading(BaseModel):
    value: float | None


class Size(enum.Enum):
    SMALL = 1
    ODD = (1, 2)


class Pet(enum.Enum):
    FISH = "fish"
    BIRD = "bird"


class Fish(BaseModel):
    kind: Literal[Pet.FISH]


class Bird(BaseModel):
    kind: Literal[Pet.BIRD]


class WithInit(BaseModel):
    blob: bytes
    count: int = 0

    def __init__(self, **fields):
        super().__init__(**fields)


class Add(BaseModel):
    term: "Add | Times | int"
    op: Literal["add"] = "add"


class Times(BaseModel):
    term: "Add | Times | int"
    op: Literal["times"] = "times"


@dataclasses.dataclass(frozen=True)
class Stay:
    nights: dt.timedelta
    price: Decimal


def echo_of(kind):
    def echo(x: kind) -> kind:
        return x

    return echo


def returning(kind, value):
    def give() -> kind:
        return value

    return give


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (list[dt.date], [DAY]),
        (dt.timedelta, dt.timedelta(days=-400, microseconds=1)),
        (UUID, UUID(int=5)),
        (Decimal, Decimal("0.1000000000000000000000000001")),
        (frozenset[Stay], frozenset({Stay(dt.timedelta(2), Decimal("9.50"))})),
        (Node, Node(label="a", children=[Node(label="b", children=[Node(label="c")])])),
        (Point, Point(1, DAY)),
        (Box[dt.date], Box[dt.date](item=DAY)),
        (Access, Access.READ | Access.WRITE),
        (Aliased, Aliased(**{"from": "me"})),
        (OneWayAlias, OneWayAlias(name="me")),
        (Prepared, Prepared(day=DAY, pair=(1, 2))),
        (Computed, Computed(side=3, day=DAY)),
        (Stamped, Stamped(at=dt.datetime(2030, 1, 1, tzinfo=dt.UTC))),
        (Login, Login(password="hunter2", key=b"\xff\x00")),
        (SecretStr, SecretStr("hunter2")),
        (Annotated[Cat | Dog, Field(discriminator="kind")], Dog(tricks=2)),
        (dt.date | dt.datetime, dt.datetime(2030, 1, 31)),
        (dt.datetime | dt.date, DAY),
        (dt.date | str, DAY),
        (int | float, 2.0),
        (int | bool, True),
        (Annotated[dt.date, BeforeValidator(lambda v: v)], DAY),
        (NewType("UserId", int), 4),
        (Sequence[dt.date], [DAY]),
        (Mapping[str, Decimal], {"a": Decimal(1)}),
        (OrderedDict[str, int], OrderedDict(a=1)),
        (Counter[str], Counter("aab")),
        (PurePosixPath, PurePosixPath("/a/b")),
        (ipaddress.IPv6Network, ipaddress.IPv6Network("2001:db8::/32")),
        (pydantic.HttpUrl, pydantic.HttpUrl("https://example.com/a")),
        (pydantic.Base64Bytes, b"\xff"),
        (re.Pattern, re.compile("a+")),
        (ZoneInfo, ZoneInfo("Europe/Oslo")),
        (complex, 1 + 2j),
        (Size, Size.ODD),
        (dict[Size, int], {Size.SMALL: 1}),
        (dict[Literal[1, 2], int], {2: 1}),
        (Annotated[Fish | Bird, Field(discriminator="kind")], Bird(kind=Pet.BIRD)),
        (WithInit, WithInit(blob=b"hello")),
        (Add | Times, functools.reduce(lambda term, _: Times(term=term), range(80), 1)),
        (int, 10**40),
        (str, "NaN --- \u2028 🙂 \x00"),
        (Any, {"a": [1, None, 2.5]}),
    ],
    ids=lambda item: getattr(item, "__name__", None),
)
def test_the_caller_gets_back_an_equal_value_of_the_same_type(remote, kind, value):
    returned = remote(echo_of(kind))(value)
    assert returned == value
    assert type(returned) is type(value)


def test_five_empty_results_are_five_distinct_successes(remote):
    echo = remote(echo_of(list[int] | str | int | bool | None))
    assert [repr(echo(v)) for v in (None, [], "", 0, False)] == ["None", "[]", "''", "0", "False"]


def test_an_iterable_arrives_as_a_list(remote):
    assert remote(returning(Iterable[int], iter([1, 2])))() == [1, 2]


def test_a_dict_may_stand_for_a_model(remote):
    assert remote(echo_of(Node))({"label": "a"}) == Node(label="a")


@pytest.mark.parametrize(
    ("kind", "value", "place"),
    [
        (float, float("nan"), "nan"),
        (dict[str, list[float]], {"xs": [1.0, float("inf")]}, r"xs\[1\]"),
        (list[Reading], [Reading(value=float("nan"))], r"\[0\]\.value"),
        (dict, {"deep": Reading(value=float("nan"))}, r"deep\.value"),
        (Any, [float("-inf")], r"\[0\]"),
    ],
)
def test_a_non_finite_number_is_an_error_that_names_its_place(remote, kind, value, place):
    with fails("invalid_output", place):
        remote(returning(kind, value))()


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (int, "5"),
        (int, None),
        (int, 1.5),
        (bool, 1),
        (str, 5),
        (str, DAY),
        (None, 0),
        (dt.date, dt.datetime(2030, 1, 1, 12)),
        (list[int], [1, "2"]),
        (Node, Node.model_construct(label=5)),
        (Annotated[int, Field(gt=0)], 0),
        pytest.param(Any, object(), id="an object"),
        (str, "\ud800"),
    ],
    ids=ascii,
)
def test_a_result_that_the_annotation_forbids_is_invalid_output(remote, kind, value):
    with fails("invalid_output"):
        remote(returning(kind, value))()


@pytest.mark.parametrize(
    ("kind", "sent"),
    [
        (dt.datetime, "20300131"),
        (dt.datetime, 1_900_000_000),
        (dt.datetime, "2030-01-31"),
        (dt.date, "0"),
        (dt.timedelta, 5),
        (Decimal, True),
        (Decimal, "NaN"),
        (ipaddress.IPv4Address, 1),
        (WithInit, {"blob": "", "count": "5"}),
        (Prepared, {"day": 0, "pair": [1, 2]}),
    ],
)
def test_a_receiver_does_not_guess_at_a_formatted_value(receiver, url, kind, sent):
    receiver(echo_of(kind))
    assert post_task(url, "echo", {"x": sent})["error"]["code"] == "invalid_input"


def test_bad_arguments_are_named_before_anything_is_sent(sender):
    with fails("invalid_input", r"x\.children\[0\]\.label") as caught:
        sender.task(echo_of(Node))({"label": "a", "children": [{}]}, target=agora.Receiver())
    assert caught.value.details[0]["path"] == ["x", "children", 0, "label"]


def test_a_value_that_contains_itself_is_refused(remote):
    loop = []
    loop.append(loop)
    with fails("invalid_input"):
        remote(echo_of(list))(loop)


def test_a_wrong_value_deep_in_a_recursive_union_is_refused_in_bounded_work(receiver, url):
    receiver(echo_of(Add | Times))
    for depth, code in ((2, "invalid_input"), (80, "too_large")):
        tree = functools.reduce(lambda term, _: {"op": "add", "term": term}, range(depth), "x")
        assert post_task(url, "echo", {"x": tree})["error"]["code"] == code


class Twin(Reading):
    pass


class OtherTwin(Reading):
    pass


@pytest.mark.parametrize(
    ("kind", "value", "why"),
    [
        (list[int], map(int, "123"), "make it a list"),
        (list[Twin | OtherTwin], [OtherTwin(value=1)], "would arrive as a Twin"),
        (bytes | str, "abcd", "would arrive as a bytes"),
        (dict[int | str, str], {1: "a", "1": "b"}, "two keys"),
    ],
)
def test_a_value_that_would_silently_change_is_refused(remote, kind, value, why):
    with fails("invalid_input", why):
        remote(echo_of(kind))(value)
