"""Each argument arrives in its place, spelt as the specification says, or the call is refused."""

import base64
import io
from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import parse_qsl, unquote

import pytest
from pydantic import BaseModel
from werkzeug.wrappers import Request

from tests.support import fails
from tests.support.fake_api import NUMBER, TEXT, operation, parameter, record, specification

LIST = ["blue", "black"]
OBJECT = {"R": 100, "G": 200}
BINARY = {"type": "string", "format": "binary"}
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"


def one(path, method, *parameters, version="3.0.3", **more):
    return specification({path: {method: operation("do", *parameters, **more)}}, version)


def takes(media_type, schema, **media):
    content = {media_type: {"schema": schema, **media}}
    return one("/things", "post", requestBody={"required": True, "content": content})


def parsed(call):
    content_type = call.headers["Content-Type"]
    return Request.from_values(method="POST", data=io.BytesIO(call.body), content_type=content_type)


@pytest.mark.parametrize(
    ("style", "explode", "value", "spelt"),
    [
        ("simple", False, "blue", "blue"),
        ("simple", False, LIST, "blue,black"),
        ("simple", False, OBJECT, "R,100,G,200"),
        ("simple", True, OBJECT, "R=100,G=200"),
        ("label", False, "blue", ".blue"),
        ("label", False, LIST, ".blue,black"),
        ("label", True, LIST, ".blue.black"),
        ("label", True, OBJECT, ".R=100.G=200"),
        ("matrix", False, "blue", ";color=blue"),
        ("matrix", False, LIST, ";color=blue,black"),
        ("matrix", True, LIST, ";color=blue;color=black"),
        ("matrix", False, OBJECT, ";color=R,100,G,200"),
        ("matrix", True, OBJECT, ";R=100;G=200"),
    ],
)
def test_path_styles(fake_api, call, style, explode, value, spelt):
    api = fake_api(
        one("/c/{color}", "get", parameter("color", "path", {}, style=style, explode=explode))
    )
    call(api.url, "do", color=value)
    assert api.last.path == f"/c/{spelt}"


@pytest.mark.parametrize(
    ("options", "value", "spelt"),
    [
        ({}, LIST, "color=blue&color=black"),
        ({}, OBJECT, "R=100&G=200"),
        ({}, "a&b=c d+é", "color=a%26b%3Dc%20d%2B%C3%A9"),
        ({}, 1e-7, "color=0.0000001"),
        ({}, None, ""),
        ({"explode": False}, LIST, "color=blue,black"),
        ({"explode": False}, OBJECT, "color=R,100,G,200"),
        ({"style": "spaceDelimited"}, LIST, "color=blue%20black"),
        ({"style": "pipeDelimited"}, LIST, "color=blue%7Cblack"),
        ({"style": "deepObject"}, {"a": [{"b": True}]}, "color%5Ba%5D%5B0%5D%5Bb%5D=true"),
        ({"allowReserved": True}, "a/b&c", "color=a/b%26c"),
        ({"content": {"application/json": {"schema": {}}}}, ["a"], "color=%5B%22a%22%5D"),
    ],
)
def test_query_styles(fake_api, call, options, value, spelt):
    api = fake_api(one("/c", "get", parameter("color", "query", {}, **options)))
    call(api.url, "do", color=value)
    assert api.last.query == spelt


@pytest.mark.parametrize(
    ("collection_format", "pairs"),
    [
        (None, [("tag", "a,b")]),
        ("ssv", [("tag", "a b")]),
        ("tsv", [("tag", "a\tb")]),
        ("pipes", [("tag", "a|b")]),
        ("multi", [("tag", "a"), ("tag", "b")]),
    ],
)
def test_swaggers_collection_formats(fake_api, call, collection_format, pairs):
    tags = {"name": "tag", "in": "query", "type": "array", "collectionFormat": collection_format}
    api = fake_api(one("/c", "get", tags, version="2.0"))
    call(api.url, "do", tag=["a", "b"])
    assert api.last.pairs == pairs


def test_python_names_and_values_are_respelt_with_no_model(fake_api, sender):
    parameters = [
        parameter("userId", "path", NUMBER),
        parameter("isActive", schema={"type": "boolean"}),
        parameter("since", schema={"type": "string", "format": "date"}),
        parameter("before", schema={"type": "string", "format": "date-time"}),
        parameter("page[size]", schema=NUMBER),
        parameter("X-Request-Tags", "header", {"type": "array", "items": TEXT}),
        parameter("session", "cookie"),
    ]
    found = operation("users/getUserById", *parameters, returns=record(firstName=TEXT, age=NUMBER))
    api = fake_api(specification({"/users/{userId}": {"get": found}}), (200, {"firstName": "Ann"}))

    class User(BaseModel):
        first_name: str

    @sender.task
    def users_get_user_by_id(
        user_id: int,
        is_active: bool,
        since: date,
        before: datetime,
        x_request_tags: list[str],
        session: str,
        page_size: int | None = None,
    ) -> User: ...

    arguments = (7, True, date(2030, 1, 2), datetime(2030, 1, 3, tzinfo=UTC), ["a", "b"], "s1")
    assert users_get_user_by_id(*arguments, target=api.url) == User(first_name="Ann")
    assert api.last.path == "/users/7"
    assert api.last.pairs == [
        ("isActive", "true"),
        ("since", "2030-01-02"),
        ("before", "2030-01-03T00:00:00Z"),
    ]
    assert (api.last.headers["X-Request-Tags"], api.last.headers["Cookie"]) == ("a,b", "session=s1")
    users_get_user_by_id(*arguments, page_size=5, target=api.url)
    assert ("page[size]", "5") in api.last.pairs
    assert [row.rung for row in sender.usage()] == ["direct"]


@pytest.mark.parametrize(
    "value", ["a b", "a?b=c", "a#b", "100%", "%2F", "é", "a;b", "{name}", "a/b"]
)
def test_a_value_in_a_path_stays_one_value(fake_api, call, value):
    api = fake_api(one("/files/{owner}/raw/{name}", "get"))
    call(api.url, "do", owner=value, name="x")
    steps = api.last.path.split("/")
    assert [unquote(step) for step in steps] == ["", "files", value, "raw", "x"]
    assert api.last.query == ""


@pytest.mark.parametrize("value", ["", ".", "..", "a/../b", "..\\b", "/a", "a/"])
def test_a_value_that_would_change_the_path_is_refused(fake_api, call, value):
    api = fake_api(one("/users/{name}", "delete"))
    with fails("invalid_input", "name: a value in a path"):
        call(api.url, "do", name=value)
    assert api.calls == []


def test_a_value_is_refused_if_the_service_could_misread_the_path(fake_api, call):
    paths = {
        "/users/{name}": {"delete": operation("user")},
        "/users/{name}/keys": {"delete": operation("keys")},
        "/users/me": {"delete": operation("myself")},
        "/files/{owner}/{path}": {"get": operation("file")},
    }
    api = fake_api(specification(paths))
    with fails("invalid_input", "name: .* for that of keys"):
        call(api.url, "user", name="ann/keys")
    with fails("invalid_input", "name: .* for that of myself"):
        call(api.url, "user", name="me")
    with fails("invalid_input", "owner: .* its slash"):
        call(api.url, "file", owner="a/b", path="c")
    assert api.calls == []
    call(api.url, "file", owner="a", path="b/c")
    assert api.last.path == "/files/a/b%2Fc"


@pytest.mark.parametrize(
    ("definition", "value"),
    [
        (parameter("v", "header"), "a\r\nX-Admin: 1"),
        (parameter("v", "header"), "é"),
        (parameter("v", "cookie"), "a; admin=1"),
        (parameter("v", "query", {}, explode=False), ["a,b"]),
        (parameter("v", "query", {}), ["a", None]),
        (parameter("v", "query", {"default": ["a"]}), []),
        (parameter("v", "query", {}, style="deepObject"), {"a][admin": 1}),
    ],
)
def test_a_value_that_would_not_arrive_as_it_is_is_refused(fake_api, call, definition, value):
    api = fake_api(one("/c", "get", definition))
    with fails("invalid_input", "for do: v"):
        call(api.url, "do", v=value)
    assert api.calls == []


def test_a_semicolon_in_a_plain_path_value_is_encoded(fake_api, call):
    api = fake_api(one("/users/{name}", "get"))
    call(api.url, "do", name=";a")
    assert api.last.path == "/users/%3Ba"


def test_a_paths_own_parameters_are_sent_and_an_operation_may_replace_them(fake_api, call):
    shared = [{"$ref": "#/components/parameters/Team"}, parameter("tags", schema={})]
    own = operation("do", parameter("tags", schema={}, explode=False))
    components = {"parameters": {"Team": parameter("team")}}
    api = fake_api(specification({"/c": {"parameters": shared, "get": own}}, components=components))
    call(api.url, "do", team="red", tags=["a", "b"])
    assert api.last.query == "team=red&tags=a,b"


def test_a_bodys_fields_stand_beside_the_parameters(fake_api, call):
    body = {"allOf": [record(["title"], title=TEXT), record(tags={"type": "array"})]}
    api = fake_api(one("/notes/{id}", "put", parameter("id", "path"), body=body))
    call(api.url, "do", id="7", title="Hi", tags=["a"])
    assert (api.last.path, api.last.json) == ("/notes/7", {"title": "Hi", "tags": ["a"]})
    with fails("invalid_input", "titel"):
        call(api.url, "do", id="7", titel="Hi")


def test_names_that_collide_are_all_sent(fake_api, call):
    parameters = [parameter("id", "path"), parameter("id"), parameter("body")]
    api = fake_api(one("/notes/{id}", "put", *parameters, body=record(id=TEXT)))
    call(api.url, "do", id="1", id_query="2", body_query="3", body={"id": "4"})
    assert (api.last.path, api.last.query) == ("/notes/1", "id=2&body=3")
    assert api.last.json == {"id": "4"}


def test_a_body_that_is_no_plain_object_is_the_argument_body(fake_api, sender):
    api = fake_api(one("/ids", "post", body={"type": "array", "items": NUMBER}))

    @sender.task
    def do(body: list[int]) -> None: ...

    do([1, 2], target=api.url)
    assert api.last.json == [1, 2]


def test_a_stubs_default_does_not_wipe_a_field_and_an_explicit_none_does(fake_api, sender):
    nullable = {**TEXT, "nullable": True}
    fields = record(title=nullable, note=nullable, open={"type": "boolean", "default": False})
    api = fake_api(one("/notes", "patch", body=fields))

    @sender.task
    def do(title: str | None = None, note: str | None = None, open: bool = False) -> None: ...

    do(title="Hi", target=api.url)
    assert api.last.json == {"title": "Hi"}
    do(note=None, open=False, target=api.url)
    assert api.last.json == {"note": None, "open": False}


def test_a_form_spells_each_field_by_its_encoding(fake_api, call):
    fields = record(amount=NUMBER, paid={}, tags={}, card={}, meta={})
    api = fake_api(takes(FORM, fields, encoding={"card": {"style": "deepObject", "explode": True}}))
    call(api.url, "do", amount=5, paid=False, tags=["a", "é"], card={"cvc": "1"}, meta={"a": 1})
    assert api.last.headers["Content-Type"] == FORM
    assert parse_qsl(api.last.body.decode()) == [
        ("amount", "5"),
        ("paid", "false"),
        ("tags", "a"),
        ("tags", "é"),
        ("card[cvc]", "1"),
        ("meta", '{"a":1}'),
    ]


@pytest.mark.parametrize("is_list", [False, True])
def test_a_field_whose_content_encoding_is_binary_is_a_file(fake_api, call, is_list):
    file = {"type": "string", "contentEncoding": "binary"}
    content = base64.urlsafe_b64encode(b"\xff\x00").decode()
    field = {"type": "array", "items": file} if is_list else file
    api = fake_api(takes(MULTIPART, record(file=field)))
    call(api.url, "do", file=[content] if is_list else content)
    assert parsed(api.last).files["file"].read() == b"\xff\x00"


@pytest.mark.parametrize(
    "section",
    [
        record(["name", "project"], name=TEXT),
        {"allOf": [record(name=TEXT), {"required": ["name", "project"]}]},
        {"required": ["name", "project"], "oneOf": [record(name=TEXT)]},
    ],
)
def test_a_required_name_with_no_schema_is_an_optional_field(fake_api, connect, sender, section):
    api = fake_api(one("/sections", "post", body=record(data=section)))

    class Section(BaseModel):
        name: str
        project: int

    @sender.task
    def do(data: Section) -> None: ...

    do(Section(name="Ideas", project=7), target=api.url)
    assert api.last.json == {"data": {"name": "Ideas", "project": 7}}
    [tool] = connect(api.url).tools()
    tool(data={"name": "Ideas"})
    assert api.last.json == {"data": {"name": "Ideas"}}
    with fails("invalid_input", "name"):
        tool(data={"project": 7})


def test_a_multipart_body_carries_files_and_fields(fake_api, sender):
    fields = record(file=BINARY, more={"type": "array", "items": BINARY}, note=TEXT, meta={})
    api = fake_api(takes(MULTIPART, fields))

    @sender.task
    def do(file: bytes, file_filename: str, more: list[bytes], note: str, meta: dict) -> None: ...

    do(b"\xff\xfe\x00", 'a "b"\r\n.png', [b"1", b"2"], "é", {"a": 1}, target=api.url)
    request = parsed(api.last)
    upload = request.files["file"]
    assert (upload.read(), upload.content_type) == (b"\xff\xfe\x00", "image/png")
    assert unquote(upload.filename) == 'a "b"\r\n.png'
    assert [each.read() for each in request.files.getlist("more")] == [b"1", b"2"]
    assert request.form.to_dict() == {"note": "é", "meta": '{"a":1}'}


def test_swaggers_form_is_multipart_only_if_it_has_a_file(fake_api, sender, call):
    note = {"name": "note", "in": "formData", "type": "string"}
    file = {"name": "file", "in": "formData", "type": "file"}
    paths = {"/a": {"post": operation("say", note)}, "/b": {"post": operation("put", note, file)}}
    api = fake_api(specification(paths, "2.0"))

    @sender.task
    def put(note: str, file: bytes) -> None: ...

    call(api.url, "say", note="a b")
    assert api.last.body == b"note=a+b"
    put("hi", b"\xff", target=api.url)
    assert parsed(api.last).files["file"].read() == b"\xff"


@pytest.mark.parametrize(
    ("media_type", "schema", "value", "sent", "sent_as"),
    [
        ("text/plain", TEXT, "é", "é".encode(), "text/plain; charset=utf-8"),
        ("application/xml", record(a=TEXT), "<a/>", b"<a/>", "application/xml; charset=utf-8"),
        ("image/png", BINARY, b"\xfb\xff", b"\xfb\xff", "image/png"),
        ("*/*", None, b"\x00", b"\x00", "application/octet-stream"),
    ],
)
def test_text_and_binary_bodies(fake_api, sender, media_type, schema, value, sent, sent_as):
    api = fake_api(takes(media_type, schema))

    @sender.task
    def do(body: type(value)) -> None: ...

    do(value, target=api.url)
    assert (api.last.body, api.last.headers["Content-Type"]) == (sent, sent_as)


def test_bytes_in_json_are_in_the_standard_alphabet(fake_api, sender):
    blob = {"type": "string", "format": "byte"}
    api = fake_api(one("/blobs", "post", body=record(parts={"items": blob}, name=TEXT)))

    @sender.task
    def do(parts: list[bytes], name: str) -> None: ...

    do([b"\xfb\xff"], "a-b_c", target=api.url)
    assert api.last.json == {"parts": [base64.b64encode(b"\xfb\xff").decode()], "name": "a-b_c"}


def test_a_decimal_is_sent_with_every_digit_or_not_at_all(fake_api, sender):
    api = fake_api(one("/pay", "post", body=record(number={"type": "number"}, text=TEXT)))

    @sender.task
    def do(number: Decimal, text: Decimal) -> None: ...

    do(Decimal("19.99"), Decimal("1.10"), target=api.url)
    assert api.last.body == b'{"number":19.99,"text":"1.10"}'
    with fails("invalid_input", "number: .* lose some of its digits"):
        do(Decimal("12345678901234567.89"), Decimal(1), target=api.url)


def test_a_placeholder_in_a_query_that_is_part_of_the_path_is_filled(fake_api, call):
    api = fake_api(one("/search?kind=book&q={q}", "get", parameter("q", "path", required=True)))
    call(api.url, "do", q="a&b")
    assert (api.last.path, api.last.pairs) == ("/search", [("kind", "book"), ("q", "a&b")])
