import pytest

import agora
from tests.support import fails


class Gauge(agora.Task):
    @agora.on_message
    def read(self, knots: int) -> None: ...


@pytest.mark.parametrize("prefix", [False, True])
@pytest.mark.parametrize(
    "pattern", ["wind.*", "*", "wind.*.gust", "wind/#", "wind.>", "wind/+/gust"]
)
def test_a_wildcard_is_refused(receiver, pattern, prefix):
    with fails("invalid_input", "no wildcards.*prefix=True"):
        receiver.subscribe(pattern, "gauge", prefix=prefix)


def test_a_subscriber_that_is_missing_at_the_first_publication_is_reported_once(
    receiver, sender, caplog
):
    for agent_type in ("gauge", "bound", "guage"):
        receiver.subscribe("c#.wind+rain", agent_type)
    Gauge.register(receiver, "gauge")
    Gauge.bind(receiver, agora.AgentId("bound", "oslo"))
    assert caplog.messages == []

    for _ in range(2):
        receipts = sender.publish_message(5, agora.TopicId("c#.wind+rain", "oslo"), target=receiver)

    assert [r.error and r.error.code for r in receipts] == [None, None, "unknown_recipient"]
    (warning,) = caplog.messages
    assert "'guage' is subscribed" in warning
    assert "bound, gauge" in warning
    assert receiver.wait_for_idle()


def test_a_missing_subscriber_is_reported_when_the_server_starts(receiver, serve, caplog):
    receiver.subscribe("wind", "guage")
    serve(receiver)
    assert "'guage' is subscribed" in caplog.text
