PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint install pins

run: $(VENV)/.runtime
	NEARPLANE_LOG_FORMAT=$${NEARPLANE_LOG_FORMAT:-text} $(BIN)/nearplane serve --demo $(ARGS)

# The cores are full already, and OpenBLAS's idle threads spin.
test: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

install: $(VENV)/.development

# Rewrites constraints.txt after a change of dependencies. ARGS=--upgrade also moves the pins that still fit.
pins: install
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate --no-header \
		--output-file constraints.txt $(ARGS) pyproject.toml
	@# On the newest Python too, `make run` must need no compiler.
	$(BIN)/uv pip compile --quiet --python-version 3.15 --only-binary :all: --constraint constraints.txt pyproject.toml >/dev/null

$(VENV)/.runtime: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Nearplane needs Python 3.11 or later: set PYTHON")'
	@echo "Installing Nearplane in $(VENV). This takes a minute or two, once."
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.development: $(VENV)/.runtime
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m pip install --constraint constraints.txt --no-deps tritonclient
	@# A test generates a client with it. It needs an older typer than the service does.
	test -x $(VENV)/generator/bin/python || $(BIN)/python -m venv --without-pip $(VENV)/generator
	$(BIN)/python -m pip --python $(VENV)/generator/bin/python install openapi-python-client==0.29.1
	touch $@
