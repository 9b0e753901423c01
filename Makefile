PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-lowest lint docs pictures benchmarks

demo: .venv/installed
	$(BIN)/beamsmith demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist loadfile

test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow

# Old releases call what their own dependencies have since deprecated, so warnings are no errors here.
test-lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --quiet --python build/lowest --resolution lowest-direct --editable ".[dev,neural,cluster]"
	build/lowest/bin/pytest -n auto --dist loadfile -o filterwarnings=

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/python -m sphinx --quiet --fresh-env --fail-on-warning docs build/docs

pictures: .venv/installed-dev
	$(BIN)/python scripts/tutorial_pictures.py

benchmarks: .venv/installed
	$(BIN)/python benchmarks/suite.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev,docs,neural,cluster]"
	touch $@ .venv/installed
