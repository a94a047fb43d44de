PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo cluster gitea newest-python test test-slow installs oldest reference lint bench live

demo: $(READY)
	$(BIN)/python examples/timezones/demo.py
	$(BIN)/python examples/library/demo.py

cluster: $(READY)
	$(BIN)/python examples/cluster/demo.py

# A real service for some tests and an example.
gitea:
	micromamba create --yes --quiet --prefix $(CURDIR)/.envs/gitea --channel conda-forge gitea=1.25

# For the tests of installing.
newest-python:
	micromamba create --yes --quiet --prefix $(CURDIR)/.envs/python --channel conda-forge python=3.13

test: $(READY)
	$(BIN)/python -m pytest -q -n 3 --dist loadfile -m "not slow"

# Other libraries as peers, PostgreSQL, the browser, kills and installs.
test-slow: $(READY)
	$(BIN)/python -m pytest -q -n 3 --dist loadfile -m slow

# Each form of the package, with each extra, Python and set of versions.
installs: $(READY)
	ALL_INSTALLS=1 $(BIN)/python -m pytest -q -n 2 tests/release/test_installing.py

# The tests again, with each dependency at its lower bound.
oldest: $(READY)
	$(BIN)/uv venv --clear --python $(PYTHON) .envs/oldest
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --no-deps pyproject.toml \
		$(foreach extra,claude mcp otel postgres,--extra $(extra)) > .envs/oldest.txt
	$(BIN)/uv pip install --python .envs/oldest --constraint .envs/oldest.txt --editable ".[dev]"
	.envs/oldest/bin/python -m pytest -q -n 3 --dist loadfile $(ARGS)

reference: $(READY)
	$(BIN)/python -m docs.reference.generate

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	status=0; \
	for name in speed many footprint cost rungs agents cluster.speed cluster.faults runs waits; do \
		$(BIN)/python -m benchmarks.$$name || status=1; \
	done; \
	exit $$status

live: $(READY)
	$(BIN)/python -m benchmarks.live $(ARGS)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
