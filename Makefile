PYTHON ?= python3
BLOCKLY := 12.5.1
# The last release of BaSyx's SDK that holds its HTTP server, which the tests publish to
AAS_SERVER := 1.2.1
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: blockly demo test quick versions lint generated extras constraints

demo: .venv/installed
	$(BIN)/mm2nn build samples/milling/model.mfg -o out
	$(BIN)/mm2nn score out/energy samples/milling/new_cuts.csv

test: .venv/installed
	$(PYTEST)

quick: .venv/installed
	$(PYTEST) -m "not slow" --hypothesis-profile quick

versions: .venv/installed
	.ci/versions lowest
	.ci/versions newest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generated: .venv/installed
	$(BIN)/python scripts/generate.py

extras: .venv/installed
	$(INSTALL) ".[dev,all]"
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/aas-server basyx-python-sdk==$(AAS_SERVER)

constraints: extras
	$(BIN)/pip freeze --exclude-editable > constraints.txt

blockly:
	cd $$(mktemp -d) && npm pack blockly@$(BLOCKLY) && tar -xzf *.tgz && cd package && \
	cp blockly_compressed.js msg/en.js media/sprites.png media/handclosed.cur media/handdelete.cur \
		media/resize-handle.svg "$(CURDIR)/src/mm2nn/editing/blocks/static/blockly"

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[dev]"
	touch $@
