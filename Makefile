PYTHON ?= python3
STACK ?= dev
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 2 --dist loadfile

.PHONY: setup up down test test-all test-pods test-live lint bench generated

# A virtual environment stops working when its folder is moved.
ifneq ($(or $(shell cat .venv/installed 2>/dev/null),$(CURDIR)),$(CURDIR))
.PHONY: .venv/installed
CLEAR := --clear
endif

# Written last, so that an interrupted install is taken up again.
.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gpuyard needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(CLEAR) .venv
	$(BIN)/python -m pip install --disable-pip-version-check --editable '.[dev]'
	@pwd -P > $@

setup: .venv/installed
	$(BIN)/gpuyard setup

up: .venv/installed
	$(BIN)/gpuyard up --stack '$(STACK)' $(ARGS)

down: .venv/installed
	$(BIN)/gpuyard down --stack '$(STACK)' $(ARGS)

test: .venv/installed
	$(PYTEST) -m unit $(ARGS)

# Without the published charts, the tests that need them are skipped.
test-all: setup
	-PYTHONPATH=tests $(BIN)/python -m support.chart_data
	$(PYTEST) -m 'not live' -ra $(ARGS)

# Needs root. The first run compiles the add-ons' programs, for about 15 CPU minutes.
test-pods: setup
	-PYTHONPATH=tests $(BIN)/python -m support.chart_data
	$(BIN)/pytest -m pods -ra $(ARGS)

# Makes this very machine a k3s host, and so refuses unless GPUYARD_DISPOSABLE is the machine's name.
test-live: .venv/installed
	GPUYARD_TEST_STRICT=1 $(BIN)/pytest -m live -ra --durations=0 $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=.ci/mypy $(BIN)/lint-imports --no-cache
	$(BIN)/mypy

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

generated: .venv/installed
	$(BIN)/gpuyard schema > stack.schema.json
	$(BIN)/gpuyard schema --markdown > docs/reference.md
