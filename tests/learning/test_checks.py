"""The checks that need no model. A scripted model makes each mistake, and nothing may run."""

import contextlib
import inspect
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import Field

import agora
from agora.testing import ScriptedModel
from tests.support import fails
from tests.support.processes import cli

Size = Literal["small", "large"]


def about(kind, words):
    return Annotated[kind, Field(description=words)]


def function(name, doc="", returns=None, body=None, **parameters):
    """Make a function. A parameter is its type, or a pair of its type and its default."""

    def made(**arguments):
        made.calls.append(arguments)
        return body(**arguments) if body else None

    made.calls = []
    made.__name__ = name
    made.__doc__ = doc
    listed = []
    for key, kind in parameters.items():
        kind, default = kind if isinstance(kind, tuple) else (kind, inspect.Parameter.empty)
        keyword = inspect.Parameter.KEYWORD_ONLY
        listed.append(inspect.Parameter(key, keyword, annotation=kind, default=default))
    made.__signature__ = inspect.Signature(listed, return_annotation=returns)
    made.__annotations__ = {**{p.name: p.annotation for p in listed}, "return": returns}
    return made


def bound(wanted, offered, model, effects=(None, None), **learning):
    receiver = agora.Receiver(store=":memory:")
    receiver.task(effect=effects[1])(offered)
    sender = agora.Sender(model=model, learning=agora.Learning(**learning))
    return sender.task(effect=effects[0])(wanted).at(receiver)


def mapping(offered, arguments, **more):
    return ScriptedModel(
        mapping={"match": {"task": offered.__name__, "arguments": arguments, **more}}
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "arguments", "more", "check", "why"),
    [
        (
            {"payer": str, "payee": str},
            {"payer": str, "payee": str},
            {"payer": "payee", "payee": "payer"},
            {},
            "names",
            "payer goes to payee and payee goes to payer, so the two are crossed",
        ),
        (
            {"from_account": str, "to_account": str},
            {"fromId": str, "toId": str},
            {"from_account": "toId", "to_account": "fromId"},
            {},
            "names",
            "crossed",
        ),
        (
            {"total": int},
            {"total": (int, 0), "tip": (int, 0)},
            {"total": "tip"},
            {},
            "names",
            "though the receiver has a field total",
        ),
        (
            {"size": Size},
            {"cup": Literal["SMALL", "LARGE"]},
            {"size": {"field": "cup", "values": {"small": "LARGE", "large": "SMALL"}}},
            {},
            "values",
            "small become LARGE, though cup can be SMALL",
        ),
        ({}, {"force": (bool, False)}, {}, {"constants": {"force": True}}, "constants", "force"),
        ({}, {"size": Size}, {}, {"constants": {"size": "large"}}, "constants", "not stated"),
        ({}, {"notify": bool}, {}, {"constants": {"notify": True}}, "constants", "notify"),
    ],
)
def test_a_wrong_mapping_is_refused_by_a_named_check(ours, theirs, arguments, more, check, why):
    wanted = function("wanted", "Do it, and do not notify anyone.", **ours)
    offered = function("offered", **theirs)
    stub = bound(wanted, offered, mapping(offered, arguments, **more), approve=lambda _: True)
    with fails(
        "no_matching_task", f"{why}.* \\(the check `{check}`\\).*agora bindings approve wanted"
    ):
        stub.bind()
    assert offered.calls == []


@pytest.mark.parametrize(
    ("doc", "field", "value"),
    [
        ("Delete it by force.", {"force": (bool, False)}, True),
        ("Delete it without a backup.", {"backup": (bool, True)}, False),
        ("Order a large coffee.", {"size": Size}, "large"),
        ("List the closed tickets.", {"state": Literal["OPEN", "CLOSED"]}, "CLOSED"),
        ("Give it in Celsius.", {"unit": Literal["C", "F"]}, "C"),
        (
            "Give it in Celsius.",
            {"unit": about(Literal["a", "b"], "a is Kelvin, b is Celsius")},
            "b",
        ),
        ("", {"version": about(int, "Must be 2.")}, 2),
        ("", {"kind": Literal["only"]}, "only"),
        ("", {"size": (Size, "small")}, "small"),
    ],
)
def test_a_constant_that_either_task_supports_is_kept(doc, field, value):
    offered = function("offered", **field)
    (name,) = field
    bound(function("wanted", doc), offered, mapping(offered, {}, constants={name: value}))()
    assert offered.calls == [{name: value}]


@pytest.mark.parametrize(
    ("ours", "theirs", "why"),
    [
        (
            {"x": about(float, "Pressure in psi")},
            {"y": about(float, "In kPa")},
            "psi would be read as kPa",
        ),
        ({"run_yards": float}, {"run_m": float}, "yards would be read as metres"),
        ({"x": about(int, "Size (MiB)")}, {"size_bytes": int}, "MiB would be read as bytes"),
        ({"x": about(float, "In square feet")}, {"y": about(float, "In acres")}, "as acres"),
        ({"x": about(int, "In USD")}, {"y": about(int, "In cents")}, "read as cents"),
        (
            {"x": about(float, "Euros per kg")},
            {"y": about(float, "Euros per ounce")},
            "as per ounce",
        ),
        ({"amount_sek": float}, {"amount_dkk": float}, "SEK would be read as DKK.*no fixed rate"),
        (
            {"x": about(float, "In Canadian dollars")},
            {"y": about(float, "In dollars")},
            "CAD .* USD",
        ),
    ],
)
def test_units_and_currencies_that_differ_are_not_passed_on(ours, theirs, why):
    offered = function("offered", **theirs)
    plan = {"task": "offered", "arguments": dict(zip(ours, theirs, strict=True))}
    model = ScriptedModel(mapping={"match": plan}, examples="?")
    with fails("no_matching_task", why):
        bound(function("wanted", **ours), offered, model).bind()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("In kPa", "In kilopascals"), ("The fare, in EUR", "In euros"), ("In a cart", "In stock")],
)
def test_one_unit_in_two_spellings_is_no_difference(ours, theirs):
    offered = function("offered", y=about(float, theirs))
    binding = bound(
        function("wanted", x=about(float, ours)), offered, mapping(offered, {"x": "y"})
    ).bind()
    assert binding.checks == (
        *("types", "effect", "names", "values", "constants", "units", "currency", "pages"),
    )


@pytest.mark.parametrize(
    ("wanted", "offered", "effects", "why"),
    [
        ("price_of", "trade", ("read", "write"), "price_of only reads, and trade writes"),
        ("get_quote", "buy_shares", (None, None), "buy_shares seems to write"),
        ("trade", "price_of", ("write", "read"), "nothing that it would call does"),
    ],
)
def test_asking_is_not_bound_to_acting(wanted, offered, effects, why):
    task = function(offered, b=str)
    stub = bound(function(wanted, a=str), task, mapping(task, {"a": "b"}), effects)
    with fails("no_matching_task", f"{why} \\(the check `effect`"):
        stub(a="x")
    assert task.calls == []


def test_a_task_that_reads_does_not_match_a_namesake_that_writes():
    task = function("quote", a=str)
    with fails("no_matching_task", "effect: you declare that it only reads"):
        bound(function("quote", a=str), task, None, ("read", "write"))(a="x")
    assert task.calls == []


def test_a_person_can_overrule_a_check_and_a_callback_cannot():
    offered = function("offered", force=(bool, False))
    model = mapping(offered, {}, constants={"force": True})
    stub = bound(function("wanted"), offered, model, approve=lambda _: True)
    with fails("no_matching_task"):
        stub()
    assert "failed_checks:\n  constants:" in cli("bindings", "show", "wanted").stdout
    assert (
        "FAILED the check constants, which a person overruled"
        in cli("bindings", "approve", "wanted").stdout
    )
    stub()
    assert offered.calls == [{"force": True}]
    assert cli("bindings", "approve", "wanted").exit_code == 2


def converting(wanted, offered, worked, expression):
    """A stub whose model gives those examples, and then a routine that sends `expression`."""
    examples = [{"arguments": ours, "sent": theirs} for ours, theirs in worked]
    model = ScriptedModel(
        mapping={"match": {"task": "offered", "convert": "units"}},
        examples={"examples": examples},
        routine=f"import datetime\ndef run(value):\n    x = value['x']\n    send({expression})",
    )
    return bound(wanted, offered, model)


MONEY = [({"x": x}, {"y": x * 100}) for x in (1, 20, 35, 7)]
DAYS = [({"x": f"2030-0{n}-1{n}"}, {"y": f"2030-0{n}-1{n + 1}"}) for n in (1, 2, 3, 4)]
NAMES = [({"x": name}, {"y": name}) for name in "abcd"]
LISTS = [({"x": list(text)}, {"y": ",".join(text)}) for text in ("ab", "c", "def", "g")]
NEXT_DAY = "(datetime.date.fromisoformat(x) + datetime.timedelta(days=1)).isoformat()"


@pytest.mark.parametrize(
    ("ours", "theirs", "worked", "wrong", "right", "why"),
    [
        (
            float,
            int,
            MONEY,
            "int(x * 100)",
            "round(x * 100)",
            "19.99, it makes y 1998, and not 1999",
        ),
        (float, int, MONEY, "round(x) * 100", "round(x * 100)", "19.99, it makes y 2000"),
        (float, int, MONEY, "abs(round(x * 100))", "round(x * 100)", "-19.99, it makes y 1999"),
        (int, int, MONEY, "x * 100 or 100", "x * 100", "x is 0, it makes y 100"),
        (date, date, DAYS, "x[:8] + str(int(x[8:]) + 1)", NEXT_DAY, "2030-01-32.* not 2030-02-01"),
        (str, str, NAMES, "''.join(c for c in x if ord(c) < 128)", "x", "Zoë東京"),
        (list[str], str, LISTS, "','.join([x[0]] + x[1:])", "','.join(x)", "list in x is empty"),
    ],
)
def test_a_routine_is_tried_on_awkward_values(ours, theirs, worked, wrong, right, why):
    wanted = function("wanted", x=ours)
    offered = function("offered", y=theirs)
    with fails("no_matching_task", f"{why}.*the check `trials`"):
        converting(wanted, offered, worked, f"{{'y': {wrong}}}").bind()
    binding = converting(wanted, offered, worked, f"{{'y': {right}}}").bind()
    assert ("trials" in binding.checks, offered.calls) == (True, [])


@pytest.mark.parametrize(
    ("ours", "theirs", "expression", "values"),
    [
        (
            about(float, "In miles per US gallon"),
            "Litres per 100 km",
            "235.2 / x",
            [20, 30, 40, 50],
        ),
        (about(list[float], "In grams"), "In kg", "sum(x) / 1000", [[1, 900], [5], [7, 8], [300]]),
    ],
)
def test_a_ratio_or_a_sum_is_not_held_to_the_rate_of_a_plain_unit(ours, theirs, expression, values):
    worked = [({"x": x}, {"y": eval(expression, {"x": x})}) for x in values]
    tasks = (function("wanted", x=ours), function("offered", y=about(float, theirs)))
    assert "units" in converting(*tasks, worked, f"{{'y': {expression}}}").bind().checks


def test_a_routines_result_is_tried_too():
    offered = function("offered", returns=about(int, "In cents"), x=str)
    examples = [
        {"arguments": {"x": f"{n}"}, "sent": {"x": f"{n}"}, "received": n * 100, "result": n}
        for n in (1, 2, 3, 4)
    ]
    model = ScriptedModel(
        mapping={"match": {"task": "offered", "convert": "cents"}},
        examples={"examples": examples},
        routine="def run(value):\n    return round(send(value) / 100, 1)",
    )
    with fails("no_matching_task", "is 1999, it makes \\$ 20.0, and not 19.99"):
        bound(function("wanted", returns=about(float, "In dollars"), x=str), offered, model).bind()


def test_a_routine_meets_the_checks_on_a_mapping():
    def refused(ours, theirs, sent, expression, why):
        worked = [({"x": n, **dict.fromkeys(list(ours)[1:], n + 5)}, sent(n)) for n in (1, 2, 3, 4)]
        with fails("no_matching_task", why):
            converting(
                function("wanted", **ours), function("offered", **theirs), worked, expression
            ).bind()

    forced = {"y": int, "force": (bool, False)}
    refused(
        {"x": int},
        forced,
        lambda n: {"y": n, "force": True},
        "{'y': x, 'force': True}",
        "`constants`",
    )
    pair = {"x": int, "z": int}
    refused(pair, pair, lambda n: {"x": n + 5, "z": n}, "{'x': value['z'], 'z': x}", "`names`")
    euros = {"x": about(int, "In EUR"), "z": about(int, "In EUR")}
    yen = {"a": about(int, "In JPY"), "b": about(int, "In EUR")}
    refused(
        euros,
        yen,
        lambda n: {"a": n * 160, "b": n + 5},
        "{'a': x * 160, 'b': value['z']}",
        "`currency`",
    )
    psi = {"x": about(int, "In psi"), "z": about(int, "In kPa")}
    kpa = {"a": about(int, "In kPa"), "b": about(int, "In kPa")}
    refused(
        psi, kpa, lambda n: {"a": n * 10, "b": n + 5}, "{'a': x * 10, 'b': value['z']}", "`units`"
    )


def opinions(*, job="Yes.", field="Yes.", again=None):
    def answer(request):
        if request.output_schema:
            return {"match": again}
        return field if "<first>" in request.messages[-1]["content"] else job

    return answer


PLAN = {"task": "offered", "arguments": {"a": "c", "b": "d"}}


@pytest.mark.parametrize(
    ("answers", "why"),
    [
        ({"again": PLAN, "job": "No"}, "offered does another job, or more"),
        ({"again": PLAN, "field": "no"}, "a and c mean different things"),
        ({"again": None}, "asked again, the model chose no task"),
        ({"again": {**PLAN, "arguments": {"a": "d", "b": "c"}}}, "paired [ab] differently"),
    ],
)
def test_a_second_opinion_that_disagrees_refuses(answers, why):
    tasks = (function("wanted", a=str, b=str), function("offered", c=str, d=str))
    model = ScriptedModel(mapping={"match": PLAN}, confirmation=opinions(**answers))
    with fails("no_matching_task", why):
        bound(*tasks, model, confirm=True).bind()
    assert bound(*tasks, model, confirm=False).bind().rung == "mapped"


def test_by_default_only_the_first_question_is_put_again():
    answers = opinions(job="No", field="No", again=PLAN)
    model = ScriptedModel(mapping={"match": PLAN}, confirmation=answers)
    tasks = (function("wanted", a=str, b=str), function("offered", c=str, d=str))
    assert "second_opinion" in bound(*tasks, model).bind().checks
    assert [request.purpose for request in model.requests] == ["mapping", "confirmation"]


def test_each_question_of_a_second_opinion_is_asked_alone():
    model = ScriptedModel(mapping={"match": PLAN}, confirmation=opinions(again=PLAN))
    tasks = (function("wanted", a=str, b=str), function("offered", c=str, d=str))
    assert {"same_job", "same_fields", "second_opinion"} <= set(
        bound(*tasks, model, confirm=True).bind().checks
    )
    first, *others = (
        [message["content"] for message in request.messages] for request in model.requests
    )
    assert first[-1].index("argument c") < first[-1].index("argument d")
    assert others[-1][-1].index("argument c") > others[-1][-1].index("argument d")
    assert not any('"a":"c"' in text for messages in others for text in messages)


def test_a_refused_write_does_not_fall_to_plain_language():
    offered = function("transfer", payer=str, payee=str)
    receiver = agora.Receiver(model=ScriptedModel(answer=lambda _: pytest.fail("it was asked")))
    receiver.task(offered)
    sender = agora.Sender(model=mapping(offered, {"payer": "payee", "payee": "payer"}))
    with fails("no_matching_task", "crossed"):
        sender.task(function("pay", payer=str, payee=str))(payer="a", payee="b", target=receiver)


@pytest.mark.parametrize("constants", [{}, {"currency": "USD"}])
def test_a_currency_in_a_field_of_its_own_is_checked(constants):
    offered = function("charge", amount=float, currency=(Literal["USD", "EUR"], "USD"))
    plan = {"task": "charge", "arguments": {"amount_eur": "amount"}}
    model = ScriptedModel(
        {"match": {**plan, "constants": constants}},
        {"match": {**plan, "constants": {"currency": "EUR"}}},
    )
    bound(function("bill", amount_eur=float), offered, model)(amount_eur=10)
    assert (
        "with currency as USD, EUR would be read as USD"
        in model.requests[1].messages[-1]["content"]
    )
    assert offered.calls == [{"amount": 10, "currency": "EUR"}]


@pytest.mark.parametrize(
    ("second", "theirs", "expression", "why"),
    [
        (about(int, "In USD"), "In cents", "x + z", "would be read as cents"),
        (int, "In cents", "x * z", "would be read as cents"),
        (about(int, "In USD"), "In EUR", "(x + z) * 2", "no fixed rate"),
        (int, "In cents", "x * z * 100", None),
    ],
)
def test_an_amount_that_is_made_of_two_fields_is_checked(second, theirs, expression, why):
    given = [{"x": n, "z": n + 2} for n in (1, 2, 3, 4)]
    worked = [(each, {"y": eval(expression, dict(each))}) for each in given]
    tasks = (
        function("wanted", x=about(int, "In USD"), z=second),
        function("offered", y=about(int, theirs)),
    )
    stub = converting(*tasks, worked, "{'y': " + expression.replace("z", "value['z']") + "}")
    with fails("no_matching_task", why) if why else contextlib.nullcontext():
        assert "units" in stub.bind().checks


def test_a_verb_counts_in_the_third_person():
    task = function("buy_ticket", "Buys a ticket.", b=str)
    with fails("no_matching_task", "seems to write"):
        bound(function("get_quote", a=str), task, mapping(task, {"a": "b"})).bind()
