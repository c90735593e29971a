# `make run` and `make test` create .venv and install into it first.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# pip would compile on one core, with every package's tests. Some files are for other Pythons.
COMPILE := $(BIN)/python -m compileall -qq -j 0 -x '/tests?/' .venv/lib src || true

.PHONY: run test pytest lint benchmark schema

run: .venv/installed
	$(BIN)/mutamorph run

test: lint pytest

pytest: .venv/installed-dev
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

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
	$(COMPILE)
	touch $@

# The tests compare our monitor with RTAMT, which declares only older Pythons.
.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --no-compile --editable ".[dev]"
	$(BIN)/pip install --no-compile --ignore-requires-python "rtamt>=0.4.10"
	$(COMPILE)
	touch $@ .venv/installed
