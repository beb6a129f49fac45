# Every target does its own set-up, in .venv. It needs only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lint

demo: .venv/.installed
	$(BIN)/scenesig demo

test: .venv/.installed-test
	$(BIN)/pytest -n auto

quick: .venv/.installed-test
	$(BIN)/pytest -n auto -m "not slow"

lint: .venv/.installed-test .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.PRECIOUS: .venv/.installed-%
.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
