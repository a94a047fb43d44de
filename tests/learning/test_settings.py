import asyncio

import pytest

import agora
from agora.testing import ScriptedModel
from tests.support import fails
from tests.support.weather import DOCUMENT, how_warm, receiver_model, service

RENAMED = {"match": {"task": "lookup", "arguments": {"town": "city"}, "result": {"$": "$"}}}


def approving(verdict, awaited):
    async def later(binding):
        await asyncio.sleep(0)
        return verdict

    return agora.Learning(approve=later if awaited else lambda binding: verdict)


@pytest.mark.parametrize("awaited", [False, True])
@pytest.mark.parametrize("verdict", [False, None, "no", 1, [False]])
def test_only_true_approves_at_either_end(verdict, awaited):
    learning = approving(verdict, awaited)
    receiver = service(model=receiver_model(), learning=learning)
    sender = agora.Sender(model=ScriptedModel(RENAMED), learning=learning)
    with fails("approval_denied"):
        sender.task(how_warm)("Oslo", target=receiver)
    with fails("unsupported_protocol"):
        agora.Sender().conversation(receiver, protocol=DOCUMENT)({"place": "Oslo"})
    assert receiver.lookups == []


def test_an_async_callback_can_approve_an_async_call():
    @agora.Sender(model=ScriptedModel(RENAMED), learning=approving(True, awaited=True)).task
    async def warmth(town: str) -> int: ...

    assert asyncio.run(warmth("Oslo", target=service())) == 4


@pytest.mark.parametrize(
    "setting",
    [
        {"approve": True},
        {"approve": False},
        {"language": "no"},
        {"foreign_protocols": None},
        {"negotiation_threshold": True},
        {"protocol_threshold": -1},
    ],
    ids=str,
)
def test_a_bad_field_is_refused_at_once(setting):
    with fails("invalid_setting", f"Learning.{next(iter(setting))}"):
        agora.Learning(**setting)


@pytest.mark.parametrize("end", [agora.Sender, agora.Receiver])
def test_learning_and_parser_must_be_of_their_types(end):
    for learning in ({"language": False}, {}, False, agora.Learning):
        with fails("invalid_setting", "agora.Learning"):
            end(learning=learning)
    for parser in ("gpt", "", ScriptedModel()):
        with fails("invalid_setting", "TaskSchemaGenerator"):
            end().task(parser=parser)(how_warm)
        with fails("invalid_setting", "TaskSchemaGenerator"):
            end(parser=parser).task(how_warm)
