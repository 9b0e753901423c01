PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint benchmarks

demo: .venv/installed
	$(BIN)/beamsmith demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist loadfile

test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/installed
	$(BIN)/python benchmarks/suite.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev,neural,cluster]"
	touch $@ .venv/installed
