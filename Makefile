PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test fuzz lint
demo: $(VENV)/.core
	$(BIN)/smsim compare traces/l1_thrashing.smtrace --plot timeline.png
	@echo "Wrote timeline.png"

test: $(VENV)/.ready
	$(BIN)/pytest -q -n 2

fuzz: $(VENV)/.ready
	HYPOTHESIS_PROFILE=long $(BIN)/pytest -q -n 2 -m fuzz

lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.ready: $(VENV)/.core
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
