"""With no model, a binding that no longer applies is reported and kept."""

import pytest

import agora
from agora.testing import ScriptedModel
from tests.support import fails
from tests.support.processes import free_port
from tests.support.weather import CITIES, how_warm, receiver_model, sender_model, service

RENAMED = {"match": {"task": "lookup", "arguments": {"town": "city"}, "result": {"$": "$"}}}
EAGER = agora.Learning(negotiation_threshold=0, implementation_threshold=4)
ADVICE = ".*Undo the change.*export and import"


def reworded():
    def lookup(city: str) -> int:
        """Look up how warm a city is."""
        pytest.fail("it ran")

    return agora.Receiver(tools=[lookup])


@pytest.fixture(params=["mapping", "routines"])
def call(request):
    """Learns into the default store, then calls any receiver at that address with no model."""
    port = free_port()

    def call(receiver, sender=None, cities=("Oslo",), **edits):
        with agora.ReceiverServer(receiver).start(port=port) as server:
            stub = (sender or agora.Sender()).task(**edits)(how_warm)
            return [stub(city, target=server.url) for city in cities]

    model = ScriptedModel(RENAMED) if request.param == "mapping" else sender_model()
    teacher = service(model=receiver_model(), learning=EAGER, store=None)
    call(teacher, agora.Sender(model=model, learning=EAGER), CITIES)
    return call


def test_an_edit_at_the_receiver(call):
    with fails("no_matching_task", f"how_warm went stale: .*receiver{ADVICE}"):
        call(reworded())
    assert call(service(store=None)) == [4]


def test_an_edit_at_a_receiver_with_another_address(call):
    with fails("no_matching_task", f"how_warm went stale: this receiver does not publish{ADVICE}"):
        agora.Sender().task(how_warm)("Oslo", target=reworded())


def test_an_edit_at_the_sender(call):
    with fails("no_matching_task", f"how_warm went stale: this task's{ADVICE}"):
        call(service(store=None), description="Say how warm it is.")
    assert call(service(store=None)) == [4]


@pytest.mark.parametrize("call", ["routines"], indirect=True)
def test_a_receiver_tells_its_owner_once_and_its_callers_each_time(call, caplog):
    receiver = reworded()
    for _ in range(2):
        with fails("no_matching_task", "receiver's binding for it went stale"):
            call(receiver)
    assert caplog.text.count("Temperature went stale") == 1


def test_a_receiver_that_now_serves_the_task_itself_is_called_directly(call):
    newer = agora.Receiver()

    @newer
    def how_warm(town: str) -> int:
        return 99

    assert call(newer) == [99]


def test_an_edit_to_a_parsed_function():
    def before(text):
        """Echo."""

    def after(text):
        """Echo it."""

    model = ScriptedModel({"types": {"text": "str", "return": "str"}})
    assert agora.Sender(model=model, parser=True).task("echo")(before).schema
    with fails("no_model", f"echo went stale{ADVICE}"):
        agora.Sender(parser=True).task("echo")(after).schema  # noqa: B018
