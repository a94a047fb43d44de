import functools

import pytest
import requests

import agora
from tests.support import fails


def whoami(ctx: agora.Context) -> str:
    return ctx.caller


@pytest.fixture(params=["over HTTP", "in process"])
def target_for(request, serve):
    def make(auth):
        receiver = agora.Receiver(tools=[whoami], auth=auth)
        return serve(receiver) if request.param == "over HTTP" else receiver

    return make


def test_a_token_names_its_caller(target_for, sender):
    target = target_for({"t1": "ann", "t2": "bo"})
    stub = sender.task(whoami)
    assert [stub.at(target, token=token)() for token in ("t1", "t2")] == ["ann", "bo"]
    for token in (None, "t", "t11"):
        with fails("unauthorized"):
            stub.at(target, token=token)()


def test_a_function_of_the_headers_names_the_caller(target_for):
    target = target_for(lambda headers: headers.get("x-user"))
    assert agora.Sender(headers={"X-User": "ann"}).task(whoami)(target=target) == "ann"
    with fails("unauthorized"):
        agora.Sender().task(whoami)(target=target)


@pytest.mark.parametrize("auth", [{}, lambda headers: True, lambda headers: ""])
def test_auth_that_names_nobody_admits_nobody(target_for, auth):
    with fails("unauthorized"):
        agora.Sender(token="x").task(whoami)(target=target_for(auth))


def test_an_auth_function_that_fails_admits_nobody(serve):
    url = serve(agora.Receiver(auth=lambda headers: 1 / 0))
    assert requests.get(f"{url}/wellknown").status_code == 503


@pytest.mark.parametrize("header", [None, "Bearer", "Basic t", "t", "Bearer é"])
def test_discovery_needs_the_token_too(serve, header):
    url = serve(agora.Receiver(tools=[whoami], auth={"t": "ann"}))
    reply = requests.get(f"{url}/wellknown", headers={"Authorization": header})
    assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert "whoami" not in reply.text
    assert requests.get(f"{url}/wellknown", headers={"Authorization": "bearer t"}).ok


@pytest.mark.parametrize("auth", ["token", {"": "ann"}, {None: "ann"}])
def test_a_bad_auth_setting_is_refused(auth):
    with fails("invalid_setting"):
        agora.Receiver(auth=auth)


async def async_auth(headers):
    return "ann"


async def async_generator_auth(headers):
    yield "ann"


class AsyncAuth:
    async def __call__(self, headers):
        return "ann"


@pytest.mark.parametrize(
    "auth",
    [
        async_auth,
        lambda headers: async_auth(headers),
        AsyncAuth(),
        AsyncAuth().__call__,
        functools.partial(async_auth),
        functools.partial(AsyncAuth()),
    ],
)
def test_async_auth_is_awaited(target_for, sender, auth):
    assert sender.task(whoami)(target=target_for(auth)) == "ann"


def test_async_auth_that_refuses_lets_nobody_in(target_for, sender):
    async def refuse(headers):
        return None

    with fails("unauthorized"):
        sender.task(whoami)(target=target_for(refuse))
    with fails("invalid_setting", "must not yield"):
        agora.Receiver(auth=async_generator_auth)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("auth", "mistake"),
    [
        (lambda headers: {"name": "secret"}, "a value of type dict"),
        (lambda headers: b"secret", "a value of type bytes"),
        (lambda headers: 7, "a value of type int"),
        (lambda headers: True, "True"),
        (lambda headers: "secret\0", "a name that holds a NUL"),
    ],
)
def test_auth_that_returns_no_name_is_told_its_mistake(target_for, sender, caplog, auth, mistake):
    with fails("unauthorized", f"auth function returned {mistake}.*as a str, .* or None") as caught:
        sender.task(whoami)(target=target_for(auth))
    assert mistake in caplog.text
    assert "secret" not in caught.value.message + caplog.text


@pytest.mark.parametrize("nobody", [None, False, ""])
def test_auth_that_refuses_a_caller_has_made_no_mistake(target_for, sender, caplog, nobody):
    with fails("unauthorized", "token is missing or wrong"):
        sender.task(whoami)(target=target_for(lambda headers: nobody))
    assert caplog.text == ""
