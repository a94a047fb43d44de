import json

import pytest

from agora._learning.checks.verdict import CHECKS
from benchmarks.cost import __main__ as cost
from benchmarks.cost import generated, script, trace
from benchmarks.cost.replay import replay


def test_a_small_trace_is_answered_rightly_within_every_target(capsys, tmp_path):
    assert cost.main(["--queries", "40", "--plot", "cost.png"]) == 0
    printed = capsys.readouterr().out
    assert printed.count("| met |") == 3
    assert "routine" in printed and "not a hosted model's bill" in printed
    assert (tmp_path / "cost.png").read_bytes().startswith(b"\x89PNG")


def test_the_generated_trace_has_the_papers_shape():
    made = generated.generate(seed=1)
    assert made == generated.generate(seed=1)
    assert (len(made.queries), len(made.distinct("sender"))) == (1000, 85)
    assert list(cost.targets(made).values()) == [0, 170, 25]


def test_a_missed_target_fails_the_run(monkeypatch):
    monkeypatch.setattr(script, "_map", lambda request: {"match": None})
    assert cost.main(["--queries", "3"]) == 1


def test_a_garbled_argument_counts_as_a_wrong_answer(monkeypatch):
    honest = script._map

    def swapping(request):
        match = honest(request)["match"]
        match["arguments"].update(our_day="beach", our_beach="day")
        return {"match": match}

    monkeypatch.setattr(script, "_map", swapping)
    monkeypatch.delitem(CHECKS, "names")  # which would refuse it
    text = {"type": "string"}
    task = {
        **generated.TASKS["seaForecast"],
        "input_schema": {"properties": {"day": text, "beach": text}},
    }
    query = trace.Query("ann", "coast", "sea", {"day": "Monday", "beach": "Bondi"})
    outcome = replay(trace.Trace("", {"sea": task}, [query]), cost.OWN_STORES)
    assert (len(outcome.wrong), outcome.rungs) == (1, {"mapped": 1})


def test_a_trace_finds_its_tasks_beside_it_and_a_listed_date_is_unwrapped(tmp_path):
    path = tmp_path / "my-trace.jsonl"
    row = {"sender": "a", "receiver": "b", "task": "t", "data": {"date": ["2030-01-02"]}}
    tasks = {"t": {"input_schema": {"properties": {"date": {"type": "string"}}}}}
    path.write_text(json.dumps(row) + "\n")
    (tmp_path / "my-tasks.json").write_text(json.dumps(tasks))
    assert trace.load(path, trace.tasks_beside(path)).queries[0].data == {"date": "2030-01-02"}

    path.write_text(json.dumps({**row, "task": "other"}))
    with pytest.raises(ValueError, match="line 1: 'other'"):
        trace.load(path, trace.tasks_beside(path))
