# `make run` and `make test` create .venv and install into it first.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint benchmark schema

run: .venv/installed
	$(BIN)/mutamorph run

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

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
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[dev]"
	touch $@ .venv/installed
