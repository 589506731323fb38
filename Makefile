PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test quick lint extras constraints

demo: .venv/installed
	$(BIN)/mm2nn build samples/milling/model.mfg -o out
	$(BIN)/mm2nn score out/energy samples/milling/new_cuts.csv

test: .venv/installed
	$(BIN)/pytest

quick: .venv/installed
	$(BIN)/pytest -m "not slow"

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

extras: .venv/installed
	$(INSTALL) ".[dev,all]"

constraints: extras
	$(BIN)/pip freeze --exclude-editable --exclude uv > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[dev]"
	touch $@
