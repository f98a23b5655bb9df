PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
JOBS ?= 2
# The tests that lean most on dependencies. They run real cubins too.
QUICK := tests/cli tests/test_toolchain.py tests/machine/test_files.py \
	tests/inputs/test_loader.py tests/inputs/test_launches.py \
	tests/study/test_sweep.py tests/study/test_resuming.py \
	tests/views/test_nsight.py tests/views/test_perfetto.py tests/views/test_pictures.py
MAIN_JOB := compare traces/l1_thrashing.smtrace --policies lrr,gto,warp-limit:2,ccws

.PHONY: demo test slow pin fuzz bounds plain newest lowest lint wheel validate study pictures bench
demo: $(VENV)/.core
	$(BIN)/smsim $(MAIN_JOB) --plot timeline.png
	@echo "Wrote timeline.png"

test: $(VENV)/.ready
	$(BIN)/pytest -q -n $(JOBS) -m "not slow and not install"

slow: $(VENV)/.ready
	$(BIN)/pytest -q -n $(JOBS) -m slow

pin: $(VENV)/.ready
	$(BIN)/python tests/engine/pinning.py

fuzz: $(VENV)/.ready
	HYPOTHESIS_PROFILE=long $(BIN)/pytest -q -n $(JOBS) --dist worksteal -m fuzz

bounds: $(VENV)/.ready
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n $(JOBS) $(TESTS)

plain: $(VENV)/.ready
	SMSIM_PLAIN_NUMBA=1 $(BIN)/pytest -q tests/engine/test_pinned.py

newest: $(VENV)/.ready
	.ci/install $(BIN)/uv newest highest "$(MAIN_JOB)" $(QUICK)

lowest: $(VENV)/.ready
	.ci/install $(BIN)/uv oldest lowest-direct "$(MAIN_JOB)" $(QUICK)

wheel: $(VENV)/.ready
	$(BIN)/pytest -q -m install

validate: $(VENV)/.ready
	$(BIN)/python -m docs.reports.accuracy

study: $(VENV)/.ready
	$(BIN)/python -m docs.reports.policies

pictures: $(VENV)/.ready
	$(BIN)/python -m docs.reports.examples
	$(BIN)/python -m docs.reports.exercises

bench: $(VENV)/.ready
	$(BIN)/python -m benchmarks.speed $(ARGS)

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
