"""Tokens, redirects, TLS and proxies."""

import select
import socket
import ssl

import pytest
import trustme

import agora
from tests.support import fails
from tests.support.fake_peer import listing, result, typed_document
from tests.support.processes import cli

PING = listing(typed_document("ping", {}, {"type": "integer"}))


def ping() -> int: ...


def tokens(peer):
    return {request.headers["Authorization"] for request in peer.requests}


def test_a_token_goes_to_its_own_target_alone(fake_peer):
    first, second, third = (fake_peer(lambda request: result(1), PING) for _ in range(3))
    stub = agora.Sender(token={first.url + "/": "one"}, headers={"X-Team": "blue"}).task(ping)

    stub(target=first.url)
    stub.at(second.url, token="two")()
    stub(target=third.url)
    stub(target=first.url + "/another")

    assert (tokens(second), tokens(third)) == ({"Bearer two"}, {None})
    assert [r.headers["Authorization"] for r in first.requests] == ["Bearer one"] * 2 + [None] * 2
    assert third.requests[0].headers["X-Team"] == "blue"


@pytest.mark.parametrize("wellknown", [PING, None])
def test_a_redirect_is_not_followed(fake_peer, wellknown):
    elsewhere = fake_peer(lambda request: result(1), PING)
    peer = fake_peer(lambda request: (307, b"", {"Location": elsewhere.url}), wellknown)
    with fails("invalid_target", elsewhere.url):
        agora.Sender(token="secret").task(ping)(target=peer.url)
    assert elsewhere.requests == []


@pytest.fixture
def secure(fake_peer, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return fake_peer(lambda request: result(1), PING, tls=context)


def test_https_works_with_a_custom_authority_and_not_without(secure, monkeypatch):
    stub = agora.Sender(ca_file="ca.pem").task(ping)
    assert [stub(target=secure.url), stub(target=secure.url)] == [1, 1]
    assert len({request.port for request in secure.requests}) == 1
    with fails("tls_failed", "ca_file="):
        agora.Sender().task(ping)(target=secure.url)
    with fails("tls_failed", "mismatch.*a name that its certificate has") as caught:
        stub(target=secure.url.replace("127.0.0.1", "localhost"))
    assert "ca_file" not in caught.value.message
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "ca.pem")
    assert agora.Sender().task(ping)(target=secure.url) == 1


def test_the_wrong_scheme_gets_the_right_one_as_a_hint(secure, url):
    stub = agora.Sender().task(ping)
    with fails("tls_failed", r"\[SSL.*use http://"):
        stub(target=url.replace("http:", "https:"))
    with fails("unavailable", "use https://"):
        stub(target=secure.url.replace("https:", "http:"))


def test_a_handshake_that_is_never_answered_is_not_tried_again():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        with fails("tls_failed", "no answer.*use http://") as caught:
            agora.Sender(timeout=1).task(ping)(
                target=f"https://127.0.0.1:{silent.getsockname()[1]}"
            )
        assert not caught.value.retryable


@pytest.mark.parametrize("command", ["inspect", "check"])
def test_the_command_lines_hints_are_in_its_own_terms(secure, url, command):
    for target, hint in {
        secure.url: "pass --ca-file.",
        secure.url.replace("https:", "http:"): "use https://",
        url.replace("http:", "https:"): "use http://",
        url.replace("//", "//me@"): "pass --token instead",
    }.items():
        assert hint in cli(command, target).stderr


def test_the_environments_proxy_is_used_unless_excepted(fake_peer, monkeypatch):
    proxy, peer = fake_peer(lambda r: result(1), PING), fake_peer(lambda r: result(2), PING)
    monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//me:pw@"))
    assert agora.Sender().task(ping)(target=peer.url) == 1
    assert proxy.posts[0].path == peer.url
    assert proxy.posts[0].headers["Proxy-Authorization"] == "Basic bWU6cHc="
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert agora.Sender().task(ping)(target=peer.url) == 2


def test_https_tunnels_through_a_proxy_that_never_sees_the_token(secure, fake_peer, monkeypatch):
    def tunnel(request):
        with socket.create_connection(("127.0.0.1", int(request.path.split(":")[1]))) as onward:
            request.raw.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {request.raw: onward, onward: request.raw}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    proxy = fake_peer(tunnel)
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    with agora.Sender(ca_file="ca.pem", token="secret") as sender:
        assert sender.task(ping)(target=secure.url) == 1
    assert (tokens(proxy), tokens(secure)) == ({None}, {"Bearer secret"})
