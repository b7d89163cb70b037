# `make demo` and `make test` need only Python 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint audit bench constraints

demo: .venv/.installed
	$(BIN)/secjudge demo

test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

audit: .venv/.installed
	$(INSTALL) pip-audit
	$(BIN)/pip-audit --requirement constraints.txt --no-deps --disable-pip

# A plain install, as users have, with the library that it is timed against beside it.
bench:
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --constraint constraints.txt '.[dask]'
	.venv-bench/bin/python -m pip install --quiet pydantic-evals 'pydantic-ai-slim[openai]'
	.venv-bench/bin/python benchmarks/witness_speed.py; first=$$?; \
		.venv-bench/bin/python benchmarks/grade_speed.py && exit $$first

# Pins the newest versions of everything that `dev` installs.
constraints:
	$(PYTHON) -m venv --clear .venv-pins
	.venv-pins/bin/python -m pip install --quiet '.[dev]'
	.venv-pins/bin/python -m pip list --format freeze --exclude secjudge --exclude pip \
		--exclude setuptools > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@
