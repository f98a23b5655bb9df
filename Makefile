PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: test fuzz lint
test: $(VENV)/.ready
	$(BIN)/pytest -q -n 2

fuzz: $(VENV)/.ready
	HYPOTHESIS_PROFILE=long $(BIN)/pytest -q -n 2 -m fuzz

lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
