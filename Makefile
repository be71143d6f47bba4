PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The cores are full already, and OpenBLAS's idle threads spin. Tests often wait, so there are more workers than cores.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder
# Compiling all that is installed takes longer than compiling what is imported.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt

# Without its compiled modules, each of the many processes that the service and the tests start would be slow.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-system lint install pins reference

run: $(VENV)/.runtime
	NEARPLANE_LOG_FORMAT=$${NEARPLANE_LOG_FORMAT:-text} $(BIN)/nearplane serve --demo $(ARGS)

test: $(VENV)/.test
	$(PYTEST) --ignore tests/system -m 'not system' $(ARGS)

test-system: install $(VENV)/.generator
	$(PYTEST) -m system $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

install: $(VENV)/.development

# Rewrites the pages in docs/reference from the source.
reference: $(VENV)/.runtime
	$(BIN)/python docs/reference/generate.py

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
	$(INSTALL) --editable .
	touch $@

$(VENV)/.test: $(VENV)/.runtime
	$(INSTALL) --editable '.[test]'
	$(INSTALL) --no-deps tritonclient
	touch $@

$(VENV)/.development: $(VENV)/.test
	$(INSTALL) --editable '.[dev]'
	touch $@

# A test generates a client with it. It needs an older typer than the service does.
$(VENV)/.generator: $(VENV)/.runtime
	$(BIN)/python -m venv --without-pip $(VENV)/generator
	$(BIN)/python -m pip --python $(VENV)/generator/bin/python install --quiet --no-compile openapi-python-client==0.29.1
	touch $@
