"""Each secret goes where the security schemes say, and to no other origin."""

import base64
from urllib.parse import parse_qsl

import pytest

import agora
from tests.support import fails
from tests.support.fake_api import operation, parameter, specification

BEARER = {"type": "http", "scheme": "bearer"}
BASIC = {"type": "http", "scheme": "Basic"}


def key(name, place="header", **more):
    return {"type": "apiKey", "name": name, "in": place, **more}


def oauth(token_url):
    return {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": token_url, "scopes": {}}}}


def secured(schemes, security=None, **more):
    security = [{name: []} for name in schemes] if security is None else security
    item = {"get": operation("read", security=security), "post": operation("write")}
    return specification({"/a": item}, components={"securitySchemes": schemes}, **more)


def basic(pair):
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


def secrets_in(call):
    names = ("Authorization", "X-Key", "Cookie")
    found = {name: call.headers[name] for name in names if name in call.headers}
    return {**found, **dict(call.pairs)}


@pytest.mark.parametrize(
    ("schemes", "token", "sent"),
    [
        ({}, "t", {"Authorization": "Bearer t"}),
        ({"a": BEARER}, "t", {"Authorization": "Bearer t"}),
        ({"a": key("X-Key")}, "t", {"X-Key": "t"}),
        ({"a": key("k", "query")}, "t&u", {"k": "t&u"}),
        ({"a": key("k", "cookie")}, "t", {"Cookie": "k=t"}),
        ({"a": key("Authorization")}, "Bot t", {"Authorization": "Bot t"}),
        (
            {"a": key("Authorization", description="A Bearer token")},
            "t",
            {"Authorization": "Bearer t"},
        ),
        ({"a": key("k", "query"), "b": BASIC, "c": key("X-Key")}, "t", {"X-Key": "t"}),
        ({"a": BASIC}, "t", {"Authorization": basic("t:")}),
        ({"a": BEARER, "b": BASIC}, ("ann", "é:"), {"Authorization": basic("ann:é:")}),
        ({"a": key("X-Key"), "b": key("k", "query")}, {"b": "t"}, {"k": "t"}),
    ],
)
def test_a_secret_goes_where_its_scheme_says(fake_api, connect, call, schemes, token, sent):
    api = fake_api(secured(schemes))
    target = connect(api.url, token=token)
    for name in ("read", "write"):  # which declares no security
        call(target, name)
        assert secrets_in(api.last) == sent


def test_schemes_that_are_needed_together_are_sent_together(fake_api, connect, call):
    schemes = {"app": key("X-Key"), "user": BEARER, "other": key("k", "query")}
    api = fake_api(secured(schemes, [{"app": [], "user": []}]))
    call(connect(api.url, token={"app": "1", "user": "2", "other": "3"}), "read")
    assert secrets_in(api.last) == {"X-Key": "1", "Authorization": "Bearer 2"}
    with fails("invalid_setting", "'ap', and the specification has app, user, other"):
        call(connect(api.url, token={"ap": "1"}), "read")


def test_a_senders_token_fills_the_scheme_and_its_headers_go_as_they_are(fake_api):
    api = fake_api(secured({"a": key("X-Key")}))
    for options, sent in [
        ({"token": {api.url: "t"}}, {"X-Key": "t"}),
        ({"headers": {"Authorization": "Bearer t"}}, {"Authorization": "Bearer t"}),
    ]:
        with agora.Sender(**options) as sender:
            sender.execute_task("read", {"input_schema": {}}, {}, api.url)
        assert secrets_in(api.last) == sent


def test_what_the_target_supplies_is_no_argument(fake_api, connect):
    names = ("X-Key", "Tenant", "Host", "Authorization", "Note")
    parameters = [parameter(name, "header", required=True) for name in names]
    spec = secured({"a": key("X-Key")})
    spec["paths"] = {"/a": {"get": operation("read", *parameters)}}
    api = fake_api(spec)
    (tool,) = connect(api.url, token="t", headers={"tenant": "red"}).tools()
    tool(Note="hi")
    assert [api.last.headers[name] for name in ("X-Key", "Tenant", "Note")] == ["t", "red", "hi"]
    with fails("invalid_input", "Tenant"):
        tool(Note="hi", Tenant="blue")


def test_any_requests_auth_object_signs_the_final_request(fake_api, connect, call):
    def sign(request):
        request.headers["Authorization"] = f"{request.method} {request.path_url}"
        return request

    api = fake_api(secured({}, servers=[{"url": "/v1"}]))
    call(connect(api.url, auth=sign), "write")
    assert api.last.headers["Authorization"] == "POST /v1/a"


def test_client_credentials_are_exchanged_once_and_again_after_a_refusal(fake_api, connect, call):
    def issued(token):
        return 200, {"access_token": token, "expires_in": 3600}

    schemes = {"a": oauth("https://api.invalid/oauth/token")}
    spec = secured(schemes, [{"a": ["x", "y"]}], servers=[{"url": "https://api.invalid"}])
    api = fake_api(spec, issued("one"), (200, 1), (401, {}), issued("two"), (200, 2))
    target = connect(api.url, token=("id", "se cret"))
    assert [call(target, "read"), call(target, "read")] == [1, 2]
    assert [(each.path, each.headers["Authorization"]) for each in api.calls] == [
        ("/oauth/token", basic("id:se+cret")),
        ("/a", "Bearer one"),
        ("/a", "Bearer one"),
        ("/oauth/token", basic("id:se+cret")),
        ("/a", "Bearer two"),
    ]
    form = dict(parse_qsl(api.calls[0].body.decode()))
    assert form == {"grant_type": "client_credentials", "scope": "x y"}


def test_a_wrong_client_secret_runs_nothing(fake_api, connect, call):
    api = fake_api(secured({"a": oauth("/token")}), (401, {"error": "invalid_client"}))
    with fails("unauthorized", "token endpoint .* invalid_client") as caught:
        call(connect(api.url, token=("id", "wrong")), "write")
    assert not isinstance(caught.value, agora.TaskError)
    assert [each.path for each in api.calls] == ["/token"]


def test_a_specification_sends_nothing_to_another_origin(fake_api, connect, call):
    elsewhere = fake_api(None)
    spec = secured({"a": oauth(f"{elsewhere.url}/token")})
    spec["paths"]["/b"] = {"get": operation("moved", servers=[{"url": f"{elsewhere.url}/v2"}])}
    spec["paths"][f"@{elsewhere.url[7:]}/c"] = {"get": operation("odd")}
    spec["paths"]["/d"] = {"get": operation("far", {"$ref": f"{elsewhere.url}/p.json"})}
    api = fake_api(spec)

    with fails("invalid_setting", "another origin"):
        call(connect(api.url, token=("id", "secret")), "read")
    target = connect(api.url, token="t")
    call(target, "moved")
    call(target, "odd")
    assert [each.path for each in api.calls] == ["/v2/b", f"/@{elsewhere.url[7:]}/c"]
    with fails("no_matching_task", "no other origin is fetched"):
        call(target, "far")
    assert elsewhere.requests == []


def test_the_host_of_a_specification_gets_no_credentials_for_another(fake_api, connect, call):
    host = fake_api(secured({}))
    service = fake_api(None)
    url = f"{host.url}/openapi.json"
    call(connect(url, base_url=service.url, token="t", headers={"X-Key": "k"}), "read")
    assert secrets_in(service.last) == {"Authorization": "Bearer t", "X-Key": "k"}
    assert [{"Authorization", "X-Key"} & set(each.headers) for each in host.requests] == [set()]


def test_a_token_that_our_receiver_was_given_is_not_passed_on(fake_api, connect, serve, sender):
    api = fake_api(secured({"a": BEARER}))
    url = serve(agora.Receiver(tools=connect(api.url).tools(), auth={"ours": "ann"}))
    sender.execute_task("read", {"input_schema": {}}, {}, url, token="ours")
    assert secrets_in(api.last) == {}


def test_no_error_shows_a_key_that_goes_in_the_query(fake_api, connect, call):
    api = fake_api(secured({"a": key("k", "query")}), (500, b""), None)
    target = connect(f"{api.url}/openapi.json?k=s3cret", token="s3cret")
    for code in ("task_failed", "outcome_unknown"):
        with fails(code) as caught:
            call(target, "write")
        assert "s3cret" not in f"{caught.value} {target!r}"
