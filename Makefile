PYTHON ?= python3
VENV ?= .venv
RUNS ?= 300
BIN = $(VENV)/bin
# Without cached bytecode, each test worker compiles all the tests again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow quick lint soak bench docs

demo: .venv-demo/installed
	@.venv-demo/bin/python docs/demo.py

test: $(VENV)/installed
	$(BIN)/pytest -q -n auto --dist worksteal -m "not slow"

test-slow: $(VENV)/installed
	BD_TEST_WHOLE=1 $(BIN)/pytest -q -n auto --dist worksteal -m "slow or sampled"

quick: $(VENV)/installed
	$(BIN)/pytest -q -n auto tests/model tests/formats tests/released tests/test_layout.py

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(VENV)/installed
	BD_SOAK=$(RUNS) $(BIN)/pytest -q -rP -n auto tests/store/test_simulation.py
	BD_SOAK=$(RUNS) $(BIN)/pytest -q -rP -n auto tests/work/test_simulation.py
	BD_SOAK=$(RUNS) $(BIN)/pytest -q -n auto --dist worksteal tests/test_fuzz.py

bench: $(VENV)/installed
	$(BIN)/python -m benchmarks $(ONLY)

docs: $(VENV)/installed
	$(BIN)/python docs/make_reference.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	@touch $@
