"""The receiver as Flask routes."""

import contextlib
import functools
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from flask import Blueprint, Flask, Request, Response, abort, current_app, request
from flask.blueprints import BlueprintSetupState
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound

from agora import _json
from agora._console.files import PAGE, files
from agora._errors import ErrorCode, NotExecutedError
from agora._receiver.interface import too_large
from agora._receiver.receiver import Receiver
from agora._receiver.wire.run_routes import QUESTIONS, ROUTES
from agora._runs.runtime import stopping
from agora._server.a2a.binding import A2aBinding, refusal_in_rpc
from agora._server.browser_guard import BrowserGuard
from agora._server.plain_http import PlainHttp
from agora._server.problems import problem
from agora._server.streams import LentThreads
from agora._server.yielding_routes import add_yielding_route
from agora._wire import envelope
from agora._wire.a2a.objects import CARD_PATH
from agora._wire.exchange import HttpReply, HttpRequest, Streams

#: The longest that one A2A request waits for a task, or streams it.
_A2A_WAIT_SECONDS = 600


def make_blueprint(
    receiver: Receiver,
    guard: BrowserGuard,
    is_draining: Callable[[], bool],
    take_up_runs: Callable[[bool], None],
    streams: Callable[[Any], Streams],
    *,
    console: bool,
    openapi: bool,
    a2a: bool,
) -> Blueprint:
    """Make the routes of a receiver.

    Args:
        take_up_runs: Called at each request, with False for a probe of health.
        streams: Given a WSGI environment, returns the threads that its server can spare for waits.
    """
    limit = receiver._limits.max_request_bytes

    def admit() -> bytes:
        """Return the request's body, or raise the `NotExecutedError` that turns it away."""
        _check_browser(guard)
        if is_draining():
            raise stopping()
        body = _read_body(request, limit) if request.method == "POST" else b""
        take_up_runs(True)
        return body

    def serve(path: str, may_wait: bool = False) -> Response:
        current: Request = request._get_current_object()  # type: ignore[attr-defined]
        try:
            body = admit()
        except NotExecutedError as refusal:
            return _response(envelope.failure(refusal))
        headers: Any = current.headers
        lent = None
        if may_wait:
            lent = streams(current.environ)
            path = f"{quote(path)}?{current.query_string.decode('latin-1')}"
        return _response(receiver._respond(HttpRequest(current.method, path, headers, body, lent)))

    def serve_run(route: str, run: str = "") -> Response:
        return serve(route.replace("<run>", run), may_wait=True)

    def add_base(state: BlueprintSetupState) -> None:
        # Both spellings are routes, because a client may not repeat a POST after a redirect.
        for rule in ("/", "") if (state.url_prefix or "").strip("/") else ("/",):
            state.add_url_rule(rule, "call", call, methods=["POST"], strict_slashes=False)

    def call() -> Response:
        return serve("") if request.method == "POST" else _console_file(guard, PAGE)

    blueprint = Blueprint("agora", __name__)
    blueprint.record(add_base)
    blueprint.add_url_rule("/wellknown", "wellknown", lambda: serve("/wellknown"))
    blueprint.add_url_rule(
        "/conversations/<key>",
        "conversation",
        lambda key: serve(f"/conversations/{key}"),
        methods=["POST", "DELETE"],
    )
    _add_health(blueprint, receiver, is_draining, lambda: take_up_runs(False))
    for route, methods in ROUTES.items():
        blueprint.add_url_rule(route, route, functools.partial(serve_run, route), methods=methods)
    add_yielding_route(blueprint, "questions", "inbox", lambda path: serve_run(QUESTIONS), "GET")
    if openapi:
        _add_plain_http(blueprint, PlainHttp(receiver), admit)
    if a2a:
        waits = LentThreads(receiver._limits.max_concurrent_calls, is_draining, _A2A_WAIT_SECONDS)
        _add_a2a(blueprint, A2aBinding(receiver, waits), admit)
    if console:
        _add_console(blueprint, guard, call)
    return blueprint


def _add_plain_http(blueprint: Blueprint, binding: PlainHttp, admit: Callable[[], bytes]) -> None:
    def answer(path: str) -> Response:
        headers: Any = request.headers
        try:
            body = admit()
        except NotExecutedError as refusal:
            return _response(problem(refusal))
        if request.method == "POST":
            return _response(binding.call(path.removeprefix("tasks/"), headers, body))
        base_path = (request.root_path + request.path).removesuffix(f"/{path}")
        return _response(binding.describe(headers, quote(base_path)))

    add_yielding_route(blueprint, r"openapi\.json", "openapi", answer, "GET")
    add_yielding_route(blueprint, r"tasks/.+", "task", answer, "POST")


def _add_a2a(blueprint: Blueprint, binding: A2aBinding, admit: Callable[[], bytes]) -> None:
    def answer(path: str) -> Response:
        headers: Any = request.headers
        try:
            body = admit()
        except NotExecutedError as error:
            return _response(refusal_in_rpc(error))
        url = f"{request.base_url.removesuffix(f'/{path}')}/a2a"
        if request.method == "POST":
            return _response(binding.call(headers, body, url))
        response = _response(binding.card(headers, url))
        response.add_etag()
        response.make_conditional(request.environ)
        return response

    add_yielding_route(blueprint, re.escape(CARD_PATH.removeprefix("/")), "card", answer, "GET")
    add_yielding_route(blueprint, r"a2a/?", "a2a", answer, "POST")


def _check_browser(guard: BrowserGuard) -> None:
    environ = request.environ
    # A page can set X-Forwarded-For, so look at the socket from before any ProxyFix.
    remote_address = environ.get("werkzeug.proxy_fix.orig", environ).get("REMOTE_ADDR") or ""
    guard.check(environ.get("HTTP_HOST", ""), environ.get("HTTP_ORIGIN"), remote_address)


def _add_console(blueprint: Blueprint, guard: BrowserGuard, base: Callable[[], Response]) -> None:
    """Serve the console's page at the base URL, and its files.

    A GET rule would shadow one that the owner adds later, so the page takes only a request that
    no rule has matched.
    """

    def reroute(*_: object) -> None:
        current: Request = request._get_current_object()  # type: ignore[attr-defined]
        refused = current.routing_exception
        # An app that is mounted, and is asked for with no slash, has a path that is not found.
        if not (isinstance(refused, MethodNotAllowed | NotFound) and _wants_page(current)):
            return
        adapter = current_app.create_url_adapter(current)
        if adapter is None:
            return
        with contextlib.suppress(HTTPException):
            rule, values = adapter.match(method="POST", return_rule=True)
            if current_app.view_functions.get(rule.endpoint) is base:
                current.url_rule = rule
                current.view_args = dict(values)
                current.routing_exception = None

    def asset(name: str) -> Response:
        return _console_file(guard, name) if name != PAGE and name in files() else abort(404)

    # This is the earliest hook, so the app's own still run for the page, and can refuse it.
    blueprint.app_url_value_preprocessor(reroute)
    blueprint.add_url_rule("/_console/<name>", "console", asset)


def _wants_page(current: Request) -> bool:
    """Say whether a browser is asking. HTML must be named, since programs send `*/*`."""
    accepted = current.accept_mimetypes
    html = max((quality for kind, quality in accepted if kind.startswith("text/html")), default=0)
    return current.method in ("GET", "HEAD") and html > 0 and html >= accepted["application/json"]


def _console_file(guard: BrowserGuard, name: str) -> Response:
    try:
        _check_browser(guard)
    except NotExecutedError as refusal:
        return _response(envelope.failure(refusal))
    response = Response(files()[name].body, headers=files()[name].headers)
    response.make_conditional(request.environ)
    return response


def _add_health(
    app: Flask | Blueprint,
    receiver: Receiver,
    is_draining: Callable[[], bool],
    take_up_runs: Callable[[], None],
) -> None:
    """Add the probes. They need no auth, since a load balancer has no token, and name no task."""

    def ready() -> Response:
        take_up_runs()
        report = {"status": "draining"} if is_draining() else receiver._service.readiness()
        status = 200 if report["status"] in ("ready", "busy") else 503
        return _response(HttpReply(status, _json.dumps(report)))

    app.add_url_rule("/healthz", "healthz", lambda: _response(HttpReply(200, b'{"status":"up"}')))
    app.add_url_rule("/readyz", "readyz", ready)


def make_health_app(receiver: Receiver) -> Flask:
    app = Flask("agora.worker", static_folder=None)
    _add_health(app, receiver, lambda: False, receiver._lifecycle.resume)
    return app


def make_app(blueprint: Blueprint) -> Flask:
    app = Flask("agora.app", static_folder=None)
    app.register_blueprint(blueprint)
    for status in (404, 405):
        app.register_error_handler(status, _no_route)
    return app


def _no_route(error: HTTPException) -> Response:
    response = _response(
        envelope.failure(
            NotExecutedError(
                f"{error.name}. This is an Agora receiver: GET /wellknown lists its tasks, "
                "and a POST to / calls one.",
                code=ErrorCode.NOT_FOUND if error.code == 404 else ErrorCode.INVALID_REQUEST,
                status=error.code,
            )
        )
    )
    response.allow.update(getattr(error, "valid_methods", None) or ())
    return response


def _read_body(current: Request, limit: int) -> bytes:
    # A page can send a form or plain text anywhere, but JSON only after a preflight.
    if (
        current.environ.get("CONTENT_TYPE", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        raise NotExecutedError(
            "The Content-Type must be application/json.", code=ErrorCode.INVALID_REQUEST, status=415
        )
    # One byte more than the limit, since a chunked body is cut there without an error.
    current.max_content_length = limit + 1
    try:
        return current.get_data()
    except HTTPException as error:
        if error.code == 413:
            raise too_large(limit) from None
        raise envelope.malformed("The request's body is incomplete.") from None


def _response(reply: HttpReply) -> Response:
    if reply.stream is not None:
        return Response(reply.stream, reply.status, reply.headers)
    content_type = reply.headers.get("content-type", "application/json")
    return Response(reply.body, reply.status, reply.headers, content_type=content_type)
