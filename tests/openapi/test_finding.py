"""A plain URL finds out what is there, and everything that works for a receiver works for it."""

import pytest

import agora
from agora.testing import ScriptedModel
from tests.support import fails
from tests.support.fake_api import NUMBER, operation, parameter, record, specification
from tests.support.fake_peer import listing, result, typed_document

STOCK = operation("stockLevel", parameter("sku", "path"), returns=record(["units"], units=NUMBER))
SHOP = specification({"/stock/{sku}": {"get": STOCK}})
UNITS = (200, {"units": 3})


@pytest.mark.parametrize(
    ("spec_path", "url_path", "called"),
    [
        ("/openapi.json", "", "/stock/a"),
        ("/swagger.v1.json", "/", "/stock/a"),
        ("/v3/api-docs", "", "/stock/a"),
        ("/anywhere/shop.json", "/anywhere/shop.json", "/stock/a"),
        ("/shop/openapi.json", "/shop", "/shop/stock/a"),
        ("/openapi.json", "/docs", "/stock/a"),
        ("/shop/openapi.json", "/shop/docs", "/shop/stock/a"),
        ("/openapi.json", "/stock", "/stock/a"),
    ],
)
def test_a_specification_is_found_once(fake_api, call, spec_path, url_path, called):
    api = fake_api(SHOP, UNITS, spec_path=spec_path)
    assert call(api.url + url_path, "stock_level", sku="a") == {"units": 3}
    searched = len(api.requests)
    call(api.url + url_path, "stock_level", sku="a")
    assert [each.path for each in api.requests[searched:]] == [called]
    assert {each.method for each in api.requests} == {"GET"}


@pytest.mark.parametrize(
    "answer",
    [
        (200, b"<html>An app that answers every path</html>"),
        (200, {"ok": False}),
        (401, {"message": "No key"}),
        (302, b"", {"Location": "/login"}),
    ],
)
def test_a_specification_is_found_whatever_the_service_says_to_an_unknown_path(
    fake_api, call, answer
):
    api = fake_api(SHOP, UNITS)
    api.files = {"/wellknown": answer, "/": answer}
    assert call(api.url, "stock_level", sku="a") == {"units": 3}


def test_the_specification_of_another_service_at_the_same_origin_is_not_used(fake_api, call):
    api = fake_api(SHOP, (404, b""))
    with fails("no_matching_task", "/openapi.json: a specification with nothing under /billing"):
        call(f"{api.url}/billing", "stock_level", sku="a")
    assert "/stock/a" not in [each.path for each in api.requests]


def test_with_nothing_there_the_error_says_what_was_tried(fake_api, call, connect):
    api = fake_api(None, (404, b""))
    api.files = {"/": (200, b"<html>"), "/swagger.json": (200, b"{broken")}
    tried = (
        r"/: it is a web page\n.*/openapi.json: HTTP 404\n(.*\n)*.*/swagger.json: not valid JSON"
    )
    with fails("no_matching_task", f"no /wellknown(.*\n)*.*{tried}"):
        call(api.url, "stock_level")
    with fails("not_found", tried):
        call(connect(api.url), "stock_level")


def test_a_receiver_is_asked_for_nothing_more(fake_peer, call):
    peer = fake_peer(lambda _: result(1), listing(typed_document("one", {}, {})))
    assert call(peer.url, "one") == 1
    with fails("no_matching_task"):
        call(peer.url, "two")
    assert [each.path for each in peer.requests] == ["/wellknown", "/", "/wellknown"]

    refusing = fake_peer(lambda _: (401, {"status": "failure", "error": "No token."}))
    with fails("unauthorized"):
        call(refusing.url, "one")
    assert len(refusing.requests) == 1


def test_an_operation_that_is_added_later_is_found(fake_api, call):
    api = fake_api(specification({}), UNITS)
    with fails("no_matching_task"):
        call(api.url, "stock_level", sku="a")
    api.spec = SHOP
    assert call(api.url, "stock_level", sku="a") == {"units": 3}


def test_a_mapping_is_learnt_once_and_then_needs_no_model(fake_api):
    api = fake_api(SHOP, UNITS)
    plan = {"task": "stockLevel", "arguments": {"item": "sku"}, "result": {"$": "units"}}

    def how_many_left(item: str) -> int:
        """Say how many of an item are in stock."""

    for model in (ScriptedModel(mapping={"match": plan}), None):
        with agora.Sender(model=model, store="store.db") as sender:
            assert sender.task(how_many_left)("a", target=api.url) == 3
            assert [row.rung for row in sender.usage()] == ["mapped"]


def test_an_agent_uses_operations_as_tools(fake_api, connect):
    api = fake_api(SHOP, UNITS)
    model = ScriptedModel(agora.ToolCall("stockLevel", {"sku": "a"}), "Three.")
    agent = agora.Agent("clerk", model=model, tools=connect(api.url).tools())
    assert agent.run("How many?").result().output == "Three."
    assert api.last.path == "/stock/a"
    assert '"units":3' in model.requests[-1].messages[-1]["content"]
