PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: run test quick check bench first-study

run: $(READY)
	$(BIN)/lm3l $(if $(PORT),--port $(PORT))

test: $(READY)
	$(PYTEST)

# Leaves out the tests that start a server or build the package.
quick: $(READY)
	$(PYTEST) --ignore tests/browser

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ONLY)

first-study: $(READY)
	$(BIN)/python -m lm3l.study.first

$(READY): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "lm3l needs Python 3.11 or later; name one with PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	@echo Compiling, so that no first move waits for it.
	$(BIN)/python -m compileall -q lm3l
	$(BIN)/python -c 'from lm3l.study.first import fit_first_study; fit_first_study()'
	touch $@
