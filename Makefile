PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
DEMO := build/demo
# pip compiles nothing below, so without this every process would compile PyTorch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/gumun convert examples/treebank.txt -o $(DEMO)/all.conllu
	$(BIN)/gumun split $(DEMO)/all.conllu -o $(DEMO)/data
	$(BIN)/gumun train $(DEMO)/data/train.conllu --dev $(DEMO)/data/dev.conllu -o $(DEMO)/model --force
	$(BIN)/gumun parse $(DEMO)/data/test.conllu -m $(DEMO)/model -o $(DEMO)/parsed.conllu
	$(BIN)/gumun show $(DEMO)/parsed.conllu -n 1
	$(BIN)/gumun evaluate $(DEMO)/data/test.conllu $(DEMO)/parsed.conllu

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# An environment that another version of Python created is replaced.
.venv/installed: pyproject.toml .python-version
	@$(PYTHON) -c '' 2>/dev/null || { \
	    echo "gumun needs Python $(PYTHON_VERSION), and '$(PYTHON)' does not run."; \
	    echo "Install it with 'uv python install $(PYTHON_VERSION)' or from python.org, or run 'make PYTHON=PATH'."; \
	    exit 1; }
	[ "$$($(BIN)/python --version 2>/dev/null)" = "$$($(PYTHON) --version)" ] || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@
