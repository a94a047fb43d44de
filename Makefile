PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo cluster test lint bench live

demo: $(READY)
	$(BIN)/python examples/timezones/demo.py

cluster: $(READY)
	$(BIN)/python examples/cluster/demo.py

test: $(READY)
	$(BIN)/python -m pytest -q

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.footprint
	$(BIN)/python -m benchmarks.cost
	$(BIN)/python -m benchmarks.rungs
	$(BIN)/python -m benchmarks.runs
	$(BIN)/python -m benchmarks.agents
	$(BIN)/python -m benchmarks.cluster.speed
	$(BIN)/python -m benchmarks.cluster.faults

live: $(READY)
	$(BIN)/python -m benchmarks.live $(ARGS)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
