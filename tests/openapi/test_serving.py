"""A receiver over plain HTTP, as clients that know nothing of Agora see it."""

import json
import threading
from decimal import Decimal
from typing import Annotated, Literal

import flask
import pytest
import requests
from openapi_core import Config, OpenAPI
from openapi_core.contrib.requests import RequestsOpenAPIRequest, RequestsOpenAPIResponse
from openapi_spec_validator import OpenAPIV31SpecValidator
from pydantic import BaseModel, Field, create_model

import agora
from tests.support import environments, fails
from tests.support.processes import run_python
from tests.support.wsgi import serve_wsgi

TOKEN = {"Authorization": "Bearer t"}


class Cat(BaseModel):
    kind: Literal["cat"]
    kittens: list["Cat"] = []


class Dog(BaseModel):
    kind: Literal["dog"]


class Receipt(BaseModel):
    total: Decimal
    payer: str


OtherReceipt = create_model("Receipt", text=str)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def receiver(paid):
    receiver = agora.Receiver(name="Shop", auth={"t": "ann"}, store=":memory:")

    @receiver
    def pay(amount: Decimal, ctx: agora.Context, count: int = 1) -> Receipt:
        """Take a payment."""
        if amount > 100:
            raise agora.TaskError("Too much.", code="no_funds", details={"most": 100}, status=402)
        paid.append(amount)
        return Receipt(total=amount * count, payer=ctx.caller)

    @receiver
    def fail(code: str | None = None) -> None:
        raise agora.TaskError("No.", code=code) if code else ValueError("a secret")

    @receiver(task_id="pets/echo é")
    def echo(pet: Annotated[Cat | Dog, Field(discriminator="kind")]) -> Cat | Dog:
        return pet

    @receiver
    def print_receipt(blob: bytes) -> OtherReceipt:
        return OtherReceipt(text=blob.hex())

    @receiver(output_schema={"type": "array", "items": {"$ref": "#"}})
    def nest():
        return [[[]]]

    return receiver


def post(url, task, arguments, **headers):
    return requests.post(f"{url}/tasks/{task}", json=arguments, headers={**TOKEN, **headers})


def document(url):
    return requests.get(f"{url}/openapi.json", headers=TOKEN).json()


def test_the_document_is_valid_and_describes_each_exchange(url):
    spec = document(url)
    OpenAPIV31SpecValidator(spec).validate()
    config = Config(extra_media_type_deserializers={"application/problem+json": json.loads})
    checker = OpenAPI.from_dict({**spec, "servers": [{"url": url}]}, config)
    for task, arguments, status in [
        ("pay", {"amount": "9.50", "count": 2}, 200),
        ("pay", {"amount": 500}, 402),
        ("print_receipt", {"blob": "AAE="}, 200),
        ("nest", {}, 200),
    ]:
        reply = post(url, task, arguments)
        assert reply.status_code == status
        request = RequestsOpenAPIRequest(reply.request)
        checker.validate_request(request)
        checker.validate_response(request, RequestsOpenAPIResponse(reply))
    assert {"Cat", "Dog", "Receipt"} & set(spec["components"]["schemas"]) == {"Cat", "Dog"}


CLIENT = """
import sys
from shop_client import AuthenticatedClient
from shop_client.api.default import pay
from shop_client.models import PayBody

client = AuthenticatedClient(sys.argv[1], token="t")
for _ in range(2):
    print(pay.sync(client=client, body=PayBody(amount="9.50", count=2), idempotency_key="k").total)
print(pay.sync(client=client, body=PayBody(amount=500)).code)
"""


@environments.patient
def test_a_generated_client_calls_it(url, paid, tmp_path, spawn):
    (tmp_path / "shop.json").write_bytes(requests.get(f"{url}/openapi.json", headers=TOKEN).content)
    (tmp_path / "config.yaml").write_text("post_hooks: []")
    python = environments.openapi_python_client()
    options = ["--path", "shop.json", "--meta", "none", "--config", "config.yaml"]
    made = run_python("-m", "openapi_python_client", "generate", *options, python=python)
    assert made.returncode == 0, made.stderr
    done = run_python("-c", CLIENT, url, python=python)
    assert done.stdout.split() == ["19.00", "19.00", "no_funds"], done.stderr
    assert paid == [Decimal("9.50")]


def test_our_own_client_calls_it(url, connect, sender):
    api = connect(f"{url}/openapi.json", token="t")

    @sender.task(task_id="pets/echo é")
    def echo(pet: Cat | Dog) -> Cat | Dog: ...

    @sender.task
    def pay(amount: Decimal) -> Receipt: ...

    cat = Cat(kind="cat", kittens=[Cat(kind="cat")])
    assert echo(cat, target=api) == cat
    assert pay(Decimal("0.10"), target=api) == Receipt(total=Decimal("0.10"), payer="ann")
    with fails("no_funds", "HTTP 402: Too much", agora.TaskError):
        pay(Decimal(500), target=api)


@pytest.mark.parametrize(
    ("task", "arguments", "headers", "status", "code", "ran"),
    [
        ("pay", {"amount": 1}, {"Authorization": "Bearer wrong"}, 401, "unauthorized", False),
        ("nope", {}, {"Authorization": "Bearer wrong"}, 401, "unauthorized", False),
        ("pay", {"amount": 1}, {"Origin": "https://other.invalid"}, 403, "forbidden", False),
        ("pay", {"amount": 1}, {"Content-Type": "text/plain"}, 415, "invalid_request", False),
        ("pay", [1], {}, 400, "invalid_request", False),
        ("pay", {"amount": "lots"}, {}, 422, "invalid_input", False),
        ("pay", {"amount": "lots"}, {"Idempotency-Key": "k"}, 422, "invalid_input", False),
        ("nope", {}, {}, 404, "no_matching_task", False),
        ("pay", {"amount": 500}, {}, 402, "no_funds", True),
        ("pay", {"amount": 500}, {"Idempotency-Key": "k"}, 402, "no_funds", True),
        ("fail", {"code": "not_found"}, {}, 404, "not_found", True),
        ("fail", {"code": "unavailable"}, {}, 422, "unavailable", True),
        ("fail", {}, {}, 500, "task_failed", True),
        ("fail", {}, {"Idempotency-Key": "k"}, 500, "task_failed", True),
    ],
)
def test_a_failure_is_a_status_with_problem_details(
    url, task, arguments, headers, status, code, ran
):
    reply = post(url, task, arguments, **headers)
    assert reply.headers["Content-Type"] == "application/problem+json"
    problem = reply.json()
    assert (reply.status_code, problem["status"]) == (status, status)
    assert (problem["code"], problem["ran"]) == (code, ran)
    assert "secret" not in reply.text


def test_the_document_needs_a_token(url):
    reply = requests.get(f"{url}/openapi.json")
    assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_key_is_shared_with_the_agora_protocol(url, sender, paid):
    @sender.task
    def pay(amount: Decimal) -> Receipt: ...

    pay.at(url, token="t", idempotency_key="k")(Decimal(5))
    assert post(url, "pay", {"amount": "5"}, **{"Idempotency-Key": "k"}).json()["total"] == "5"
    assert post(url, "pay", {"amount": "6"}, **{"Idempotency-Key": "k"}).status_code == 409
    assert paid == [5]


def test_the_limits_hold(serve):
    receiver = agora.Receiver(limits=agora.Limits(max_request_bytes=100, max_concurrent_calls=1))
    began = threading.Event()
    release = threading.Event()

    @receiver
    def hold(text: str = "") -> None:
        began.set()
        release.wait()

    url = serve(receiver)
    assert post(url, "hold", {"text": "x" * 100}).status_code == 413
    holder = threading.Thread(target=post, args=(url, "hold", {}))
    holder.start()
    began.wait()
    refused = post(url, "hold", {})
    release.set()
    holder.join()
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")


def test_the_owners_routes_win_whenever_they_are_added(receiver, cleanup):
    server = agora.ReceiverServer(receiver)
    server.app.add_url_rule("/openapi.json", "spec", lambda: "mine")
    server.app.add_url_rule("/tasks/<int:n>", "todo", lambda n: f"mine {n}", methods=["POST"])
    server.app.add_url_rule("/tasks/<path:name>", "page", lambda name: f"page {name}")
    url = cleanup.enter_context(server.start(port=0)).url
    assert requests.get(f"{url}/openapi.json").text == "mine"
    assert post(url, "7", {}).text == "mine 7"
    assert requests.get(f"{url}/tasks/nest").text == "page nest"
    assert post(url, "nest", {}).json() == [[[]]]


def test_under_a_prefix_the_document_says_so_and_the_blueprints_hooks_run(receiver, cleanup):
    blueprint = agora.ReceiverServer(receiver).blueprint
    blueprint.before_request(lambda: ("No.", 403) if "Blocked" in flask.request.headers else None)
    app = flask.Flask(__name__)
    app.register_blueprint(blueprint, url_prefix="/shop")
    url = f"{serve_wsgi(app, cleanup)}/shop"
    assert document(url)["servers"] == [{"url": "/shop"}]
    assert post(url, "nest", {}).json() == [[[]]]
    assert post(url, "nest", {}, Blocked="1").status_code == 403


def test_it_can_be_turned_off(receiver, serve):
    url = serve(receiver, openapi=False)
    assert requests.get(f"{url}/openapi.json", headers=TOKEN).status_code == 404
    assert post(url, "nest", {}).status_code == 404
