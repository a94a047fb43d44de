from collections.abc import Iterator
from decimal import Decimal

import pytest
import requests
from openapi_spec_validator import validate
from pydantic import BaseModel

import agora
from tests.support import fails, hash_for, metadata


class Shortfall(BaseModel):
    missing: Decimal


class NoFunds(agora.TaskError):
    """The account holds too little."""

    code = "no_funds"
    status = 402
    details: Shortfall

    def __init__(self, missing):
        super().__init__(f"{missing} short.", details=Shortfall(missing=missing))


class Broke(agora.TaskError):
    code = "no_funds"
    details: Shortfall


def pay(amount: Decimal) -> str:
    """Pay an amount."""
    raise NoFunds(amount)


def test_an_error_arrives_as_the_callers_own_class_by_every_way(receiver, url, sender):
    receiver(raises=[NoFunds])(pay)
    stub = sender.task(raises=[Broke])(pay)
    errors = [stub.at(url).start(Decimal("0.10")).result(10).error]
    errors += stub.at(url).map([{"amount": Decimal("0.10")}] * 40, return_exceptions=True)
    for bound in (stub.at(url), stub.at(url, idempotency_key="k"), stub.at(receiver)):
        with pytest.raises(Broke) as caught:
            bound(Decimal("0.10"))
        errors.append(caught.value)
    for error in errors:
        assert type(error) is Broke
        assert (str(error), error.code, error.status) == ("0.10 short.", "no_funds", 402)
        assert error.details == Shortfall(missing=Decimal("0.10"))


def test_a_class_with_its_own_constructor_arrives_too_and_from_a_stream(remote):
    def charges() -> Iterator[int]:
        yield 1
        raise NoFunds(5)

    with pytest.raises(NoFunds, match="5 short"):
        list(remote(charges, raises=[NoFunds])())


def test_a_caller_that_declares_nothing_gets_the_code_and_plain_details(receiver, url, sender):
    receiver(raises=[NoFunds])(pay)
    with fails("no_funds") as caught:
        sender.task(pay).at(url)(Decimal(2))
    assert (type(caught.value), caught.value.details) == (agora.TaskError, {"missing": "2"})


def test_details_that_break_their_type_are_an_error_at_either_end(receiver, url, sender):
    def careless() -> None:
        raise Broke("No.", details={"lacking": 1})

    receiver(task_id="declared", raises=[Broke])(careless)
    receiver(careless)
    with fails("invalid_output", "missing"):
        sender.task(task_id="declared")(careless).at(url)()
    with fails("invalid_output", "do not fit Broke"):
        sender.task(raises=[Broke])(careless).at(url)()


def test_a_refusal_is_never_taken_for_a_declared_error(serve, sender):
    class Locked(agora.TaskError):
        code = "unauthorized"

    receiver = agora.Receiver(auth={"token": "ann"})
    with fails("unauthorized") as caught:
        sender.task(raises=[Locked])(receiver(pay)).at(serve(receiver))(Decimal(1))
    assert not isinstance(caught.value, Locked)


def test_declared_errors_are_in_the_document_and_in_openapi(receiver, url):
    receiver(raises=[NoFunds])(pay)
    (text,) = requests.get(f"{url}/wellknown").json()[hash_for(url, "pay")]
    (error,) = metadata(text)["task"]["errors"]
    assert list(error.pop("details_schema")["properties"]) == ["missing"]
    assert error == {"code": "no_funds", "description": NoFunds.__doc__, "httpStatus": 402}

    document = requests.get(f"{url}/openapi.json").json()
    validate(document)
    assert "no_funds" in document["paths"]["/tasks/pay"]["post"]["responses"]["402"]["description"]
    reply = requests.post(f"{url}/tasks/pay", json={"amount": "3"})
    assert (reply.status_code, reply.json()["details"]) == (402, {"missing": "3"})


def test_an_error_arrives_as_its_class_through_openapi(receiver, url, sender):
    receiver(raises=[NoFunds])(pay)
    with agora.openapi.RemoteServer(f"{url}/openapi.json") as api, pytest.raises(Broke) as caught:
        sender.task(raises=[Broke])(pay).at(api)(Decimal(3))
    assert caught.value.details == Shortfall(missing=3)


class Codeless(agora.TaskError): ...


@pytest.mark.parametrize(
    ("raises", "words"),
    [
        (NoFunds, "takes a list"),
        ([ValueError], "subclasses of agora.TaskError"),
        ([Codeless], "a code of its own"),
        ([NoFunds, Broke], "both have the code"),
    ],
)
def test_a_declaration_that_could_not_work_is_refused(receiver, raises, words):
    with fails("invalid_schema", words):
        receiver(raises=raises)(pay)


def test_an_error_whose_constructor_skips_the_base_class_still_travels(remote):
    class Closed(agora.TaskError):
        code = "closed"

        def __init__(self, account):
            self.account = account

    def withdraw() -> None:
        raise Closed("savings")

    with pytest.raises(Closed):
        remote(withdraw, raises=[Closed])()
