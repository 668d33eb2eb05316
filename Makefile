# Python 3.11 or later and make are enough: each target installs what it needs into .venv,
# at the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Tests run side by side, one to a core, so each gets one BLAS thread.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest

.PHONY: serve demo test test-slow test-all lint bench lock

serve: $(VENV)/has-plserve
	$(BIN)/plserve serve $(ARGS)

demo: $(VENV)/has-plserve
	$(BIN)/plserve demo

test: $(VENV)/has-test
	$(PYTEST) -n auto --maxprocesses 8 --dist worksteal -m "not slow" $(ARGS)

# One at a time: the load and crash tests need the machine to themselves.
test-slow: $(VENV)/has-test $(VENV)/has-bench
	$(PYTEST) -m slow $(ARGS)

test-all: test test-slow

lint: $(VENV)/has-lint $(VENV)/has-test $(VENV)/has-cluster
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

# Keeps the present pins where they still fit; `make lock ARGS=--upgrade` moves them on.
lock: | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --quiet -o constraints.txt $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-plserve: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	@touch $@

$(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e ".[$*]"
	@touch $@

# Two pips must not write to one environment at once.
.NOTPARALLEL:
