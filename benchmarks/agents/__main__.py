"""Time an agent's turn beside two peers, and see how its storage grows."""

import argparse
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.agents.subject import ours
from benchmarks.environments import python_with
from benchmarks.processes import serving
from benchmarks.report import Targets
from benchmarks.subjects import interleaved

ROOT = Path(__file__).resolve().parents[2]
PEERS = {
    "openai-agents": "openai-agents==0.28.0",
    "pydantic-ai": "pydantic-ai-slim[openai]==2.82.0",
}


def stored_bytes(url, turns):
    with tempfile.TemporaryDirectory(prefix="agora-benchmark-") as folder:
        ours(url, path := Path(folder, "store.db"))(str(turns))
        with closing(sqlite3.connect(path)) as db:
            tables = ("records", "runs", "events", "journal")
            return sum(len(str(row)) for t in tables for row in db.execute(f"SELECT * FROM {t}"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    rounds, targets = parser.parse_args().rounds, Targets()
    pythons = {"in memory": sys.executable, "SQLite": sys.executable}
    pythons.update({name: python_with(name, [wanted]) for name, wanted in PEERS.items()})
    env = {
        "PYTHONPATH": str(ROOT),
        "PYDANTIC_AI_NO_BANNER": "1",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
    }
    with serving([sys.executable, Path(__file__).with_name("model.py")]) as model:
        commands = {
            name: ([python, "-m", "benchmarks.agents.subject", name, model.url], env)
            for name, python in pythons.items()
        }
        ms = interleaved(commands, rounds)
        per_turn = {turns: stored_bytes(model.url, turns) / turns for turns in (20, 200)}
    for name, each in ms.items():
        targets.add(f"A turn, {name}", each, unit=" ms")
    for name in PEERS:
        targets.add(f"In memory, against {name}", ms["in memory"] / ms[name], most=1)
    targets.add("Stored for each of 200 turns", per_turn[200], unit=" bytes")
    targets.add("The same, against 20 turns", per_turn[200] / per_turn[20], most=1.1)
    targets.finish()


main()
