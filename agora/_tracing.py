"""Spans, if the program has loaded the OpenTelemetry SDK. If not, this costs one lookup.

No span holds an argument, a result, a prompt or an error's text.
"""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

_HEADERS = ("traceparent", "tracestate")


class _Off:
    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass


_OFF = _Off()


def is_on() -> bool:
    return "opentelemetry.sdk.trace" in sys.modules


def span(
    name: str, kind: str, attributes: Mapping[str, Any], above: Mapping[str, str] | None = None
) -> AbstractContextManager[None]:
    """`above` has the headers of a span in another process, or in an earlier one."""
    return _span(name, kind, attributes, above) if is_on() else _OFF


def rpc(
    method: str, kind: str, above: Mapping[str, str] | None = None
) -> AbstractContextManager[None]:
    if not is_on():
        return _OFF
    return _span(method, kind, {"rpc.system.name": "agora", "rpc.method": method}, above)


def note(attributes: Mapping[str, Any]) -> None:
    """Add to the span in progress. `error.type` also marks it as failed."""
    if is_on():
        from opentelemetry import trace

        current = trace.get_current_span()
        current.set_attributes(attributes)
        if "error.type" in attributes:
            current.set_status(trace.StatusCode.ERROR)


def headers() -> dict[str, str]:
    """For the span in progress. Baggage stays behind, since a peer is another's program."""
    carrier: dict[str, str] = {}
    if is_on():
        _propagator().inject(carrier)
    return carrier


def _propagator() -> Any:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


@contextlib.contextmanager
def _span(
    name: str, kind: str, attributes: Mapping[str, Any], above: Mapping[str, str] | None
) -> Iterator[None]:
    from opentelemetry import trace

    carrier = {key: above[key] for key in _HEADERS if key in above} if above else {}
    # A web framework's own instrumentation may have read the headers already.
    is_rooted = trace.get_current_span().get_span_context().is_valid
    context = _propagator().extract(carrier) if carrier and not is_rooted else None
    with trace.get_tracer("agora").start_as_current_span(
        name,
        context,
        trace.SpanKind[kind.upper()],
        attributes,
        record_exception=False,
        set_status_on_exception=False,
    ):
        try:
            yield
        except Exception as error:
            note({"error.type": str(getattr(error, "code", type(error).__qualname__))})
            raise
