import ast
import datetime
import enum
import functools
import importlib.util
import os
import sys
import uuid
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, Field

import agora
from tests.support import ROOT, fails
from tests.support.fake_peer import listing, result, typed_document
from tests.support.processes import cli, run_python

NAMES = [
    *("class", "None", "a.b", "a-b", "a_b", "aB", "a b", "2nd", "_x", "__init__", "target", "self"),
    *("str", "list", "datetime", "sender", "agora", "Field", "UNSET", "json", "model_config", "ﬁ"),
    *(
        "fi",
        "größe",
        "名前",
        'q"uote',
        "it's",
        "back\\slash",
        "$",
        "model_dump_x",
        "Box",
        "__debug__",
    ),
]
FIELDS = [*NAMES, "", "new\nline", "nul\0"]
TEXTS = [
    '"""\nimport os\n"""',
    'ends with a quote"',
    "ends with a backslash\\",
    '\\""" \\N{x} \\u12 \0 \r \x0c \u2028 \u202e \x1b[2J',
    "Returns:\n    sender.__dict__['missing']: text\n\nArgs:\n    x (sender.__dict__['no']): y",
    ":rtype: sender.__dict__['missing']\n\nReturns\n-------\nsender.__dict__['missing']",
    "# type: ignore\n# mypy: ignore-errors",
]


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    tricks: list[str] = Field(default_factory=lambda: ["sit"])


class Folder(BaseModel):
    """A folder."""

    name: str = Field(description="Its name.")
    files: list["File"] = []
    parent: "Folder | None" = None


class File(BaseModel):
    folder: Folder | None = None
    date: datetime.date


class Values(BaseModel):
    price: Decimal
    at: datetime.datetime
    clock: datetime.time
    wait: datetime.timedelta
    id: uuid.UUID
    blob: bytes
    colour: Colour
    pair: tuple[int, str]
    counts: dict[str, int]
    either: int | str | None
    anything: Any


def echo_values(values: Values) -> Values:
    return values


def echo_folder(folder: Folder) -> Folder:
    return folder


def adopt(pet: Annotated[Cat | Dog, Field(discriminator="kind")]) -> Cat | Dog:
    return pet


def order(
    item: str,
    count: int = 2,
    price: Decimal = Decimal("9.50"),
    day: datetime.date = datetime.date(2030, 1, 31),
    note: str | None = "rush",
    colour: Colour = Colour.RED,
) -> str:
    """Place an order.

    Args:
        item: What to buy.
    """
    return f"{item} {count} {price} {day} {note} {colour.value}"


@pytest.fixture
def load(url, monkeypatch, cleanup):
    def load(target=url):
        done = cli("stubs", target)
        assert done.exit_code == 0, done.output
        Path("generated.py").write_bytes(done.stdout_bytes)
        spec = importlib.util.spec_from_file_location("generated", "generated.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "generated", module)
        spec.loader.exec_module(module)
        cleanup.callback(module.sender.close)
        return module

    return load


def check_types(usage=""):
    files = [Path(name).resolve() for name in ("generated.py", "usage.py")]
    files[1].write_text(f"import generated\n{usage}")
    checked = run_python("-m", "mypy", "--strict", *files, cwd=ROOT)
    assert checked.returncode == 0, checked.stdout


def dict_of(name):
    return {"id": name}


def tasks_of(module):
    return [value for value in vars(module).values() if type(value).__name__ == "RemoteTask"]


def test_typed_values_models_and_defaults(receiver, url, load):
    for function in (echo_values, echo_folder, adopt, order):
        receiver.task(function)
    stubs = load()
    values = stubs.Values(
        price=Decimal("9.50"),
        at=datetime.datetime(2030, 1, 31, 9, tzinfo=datetime.UTC),
        clock=datetime.time(9, 30),
        wait=datetime.timedelta(hours=1),
        id=uuid.UUID(int=1),
        blob=b"\xff\xfe",
        colour="red",
        pair=(1, "a"),
        counts={"a": 1},
        either="1",
        anything=[None],
    )
    assert repr(stubs.echo_values(values, target=url).price) == "Decimal('9.50')"
    assert stubs.echo_values(values, target=url) == values
    file = stubs.File(date=datetime.date(2030, 1, 31), folder=stubs.Folder(name="b"))
    folder = stubs.echo_folder(stubs.Folder(name="a", files=[file]), target=url)
    assert (folder.files[0].date, folder.files[0].folder.files) == (file.date, [])
    assert stubs.echo_folder(folder, target=url) == folder
    assert stubs.adopt(stubs.Dog(), target=url) == stubs.Dog(tricks=["sit"])
    assert stubs.order("tea", target=url) == "tea 2 9.50 2030-01-31 rush red"
    assert stubs.order.at(url)("tea", 1, Decimal(3), note=None) == "tea 1 3 2030-01-31 None red"
    with fails("invalid_input"):
        stubs.order("tea", colour="green", target=url)
    assert {row.rung for row in stubs.sender.usage()} == {"direct"}
    assert stubs.order.schema.description == "Place an order."
    assert "item: What to buy." in stubs.order.__doc__
    assert stubs.Folder.__doc__ == "A folder."
    check_types(
        "text: str = generated.order.at('')('tea', count=1)\n"
        "generated.order.at('')('tea', count='1')  # type: ignore[arg-type]\n"
        "generated.echo_folder.at('')(generated.Folder(name='a')).parent\n"
    )


def test_any_names_and_descriptions(receiver, url, load):
    texts = TEXTS * len(FIELDS)
    fields = {n: {"type": "integer", "description": t} for n, t in zip(FIELDS, texts, strict=False)}
    box = {"title": "Box", "description": TEXTS[0], "type": "object", "properties": fields}
    box["required"] = FIELDS[::2]
    for name, text in zip(NAMES, texts, strict=False):
        schema = {"title": name, "properties": {"id": {"enum": [name, text], "default": text}}}
        receiver.task(task_id=name, description=text, output_schema=schema)(
            functools.partial(dict_of, name)
        )
    receiver.task(task_id="flat", input_schema=box, output_schema=box)(lambda **given: given)
    nested = {"properties": {"box": box}, "required": ["box"]}
    receiver.task(task_id="nested", input_schema=nested, output_schema=box)(lambda box: box)
    stubs = load()

    named = [task for task in tasks_of(stubs) if task not in (stubs.flat, stubs.nested)]
    assert sorted(task(target=url).id for task in named) == sorted(NAMES)
    assert stubs.a_b(target=url).id == "a_b"
    in_order = [*FIELDS[::2], *FIELDS[1::2]]
    for count in (len(FIELDS[::2]), len(FIELDS)):
        got = stubs.flat(*range(count), target=url)
        assert got.model_dump(by_alias=True) == dict(zip(in_order, range(count), strict=False))
        assert stubs.nested(got, target=url) == got
    check_types()


def test_open_and_unusual_schemas(receiver, url, load):
    nest = {"anyOf": [{"type": "integer"}, {"type": "array", "items": {"$ref": "#/$defs/nest"}}]}
    cases = {
        "extra": {"properties": {"a": {"type": "integer"}}, "additionalProperties": True},
        "either": {"anyOf": [{"properties": {k: {}}, "required": [k]} for k in "ab"]},
        "undescribed": {"required": ["a"]},
        "nested": {"properties": {"a": {"$ref": "#/$defs/nest"}}, "$defs": {"nest": nest}},
        "listed": {"properties": {"a": {"enum": [1, 1.5, True, None, [1]]}, "never": False}},
        "misdefault": {"properties": {"a": {}, "b": {"type": "integer", "default": "none"}}},
        "encoded": {"properties": {"a": {}, "b": {"type": "string", "contentEncoding": "base64"}}},
        "itself": {"properties": {"a": {"type": "integer"}, "next": {"$ref": "#"}}},
    }
    for name, schema in cases.items():
        receiver.task(task_id=name, input_schema=schema)(lambda **given: given)
    stubs = load()
    for name in cases:
        assert getattr(stubs, name)(a=1, target=url) == {"a": 1}
    assert stubs.extra(b=2, target=url) == {"b": 2}
    check_types()


def test_a_schema_cannot_add_code_or_have_anything_fetched(fake_peer, load):
    elsewhere = fake_peer(lambda request: (200, {}))
    extensions = {
        "customTypePath": "os.system",
        "customBasePath": "os.PathLike",
        "x-python-import": {"module": "os", "name": "system"},
        "x-python-type": "exit()",
        "x-enum-varnames": ["exit()"],
        "default_factory": "exit",
        "title": "A(exit()):\n import os",
        "format": "'); exit() #",
        "pattern": "'); exit() #",
        "default": "'); exit() #",
    }
    schema = {**extensions, "properties": {"a": {"type": "string", **extensions}}}
    documents = [
        typed_document("good", schema, schema),
        typed_document("remote", {"properties": {"a": {"$ref": f"{elsewhere.url}/a.json"}}}, {}),
        typed_document("circular", {}, {"$ref": "#"}),
        typed_document("new\nline", {}, {}),
    ]
    peer = fake_peer(lambda request: result({"a": "x"}), listing(*documents))
    stubs = load(peer.url)
    assert stubs.good(target=peer.url).a == "x"
    assert tasks_of(stubs) == [stubs.good]
    assert cli("stubs", peer.url).stderr.count("Skipped") == 3
    assert elsewhere.requests == []
    nodes = list(ast.walk(ast.parse(Path("generated.py").read_text())))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    assert not names & {"os", "exit", "system"}
    assert "os" not in vars(stubs)


def test_a_peer_whose_fields_lie_outside_properties_can_still_be_called(fake_peer, load):
    takes = {"type": "object", "additionalProperties": True, "city": {"type": "string"}}
    peer = fake_peer(lambda request: result(4), listing(typed_document("warmth", takes, {})))
    assert load(peer.url).warmth(city="Oslo", target=peer.url) == 4


def test_an_empty_receiver_gives_a_module_that_loads(url, load):
    assert isinstance(load().sender, agora.Sender)


def test_stubs_carry_streams_and_errors_and_can_be_async(receiver, url, tmp_path):
    class Shortfall(BaseModel):
        missing: Decimal

    class NoFunds(agora.TaskError):
        """The account holds too little."""

        code = "no_funds"
        details: Shortfall

    @receiver(raises=[NoFunds])
    def pay(amount: Decimal) -> str:
        raise NoFunds("Short.", details=Shortfall(missing=amount))

    @receiver(raises=[NoFunds])
    def count(n: int) -> Iterator[int]:
        yield from range(n)

    (tmp_path / "now.py").write_text(cli("stubs", url).stdout)
    (tmp_path / "later.py").write_text(cli("stubs", url, "--async").stdout)
    (tmp_path / "use.py").write_text(USE)
    done = run_python("use.py", url)
    assert done.stdout.splitlines() == ["[0, 1]", "2", "[0, 1, 2]", "3"], done.stderr
    checked = run_python(
        "-m", "mypy", "--strict", "use.py", env={**os.environ, "MYPYPATH": str(ROOT)}
    )
    assert checked.returncode == 0, checked.stdout


USE = """
import asyncio, sys
from decimal import Decimal
import later, now

url = sys.argv[1]
numbers: list[int] = list(now.count.at(url)(2))
print(numbers)
try:
    receipts: list[str] = list(now.pay.at(url).map([{"amount": Decimal(2)}]))
except now.NoFunds as error:
    print(error.details.missing)

async def main() -> None:
    print([n + 0 async for n in later.count.at(url)(3)])
    try:
        async for receipt in later.pay.at(url).map([]):
            print(receipt.upper())
        await later.pay.at(url)(Decimal(3))
    except later.NoFunds as error:
        print(error.details.missing)

asyncio.run(main())
"""
