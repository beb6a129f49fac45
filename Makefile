# Every target does its own set-up, in .venv. It needs only Python 3.11 or later.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif

.PHONY: demo test quick lint docs

demo: .venv/.installed
	$(BIN)/scenesig demo

# The tests start hundreds of processes, each of which might otherwise compile the source again.
test: .venv/.installed-test
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n auto

quick: .venv/.installed-test
	$(BIN)/pytest -n auto -m "not slow"

lint: .venv/.installed-test .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed-docs
	$(BIN)/mkdocs build --strict

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	echo > $@

.PRECIOUS: .venv/.installed-%
.venv/.installed-%: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	echo > $@
