# `make run` and `make test` create .venv and install into it first.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Python compiles the few files that are imported, once. pip would compile them all.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test pytest long lint benchmark schema

run: .venv/installed
	$(BIN)/mutamorph run

test: lint pytest

pytest: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

long: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m long

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint --configfile config/config.yaml

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks

schema: .venv/installed
	$(BIN)/python -m mutamorph.config.reference

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --no-compile --editable .
	touch $@

# The tests compare our monitor with RTAMT, which declares only older Pythons.
.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --no-compile --editable ".[dev]"
	$(BIN)/pip install --no-compile --ignore-requires-python "rtamt>=0.4.10"
	touch $@ .venv/installed
