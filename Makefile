# Every target sets up .venv for itself.
PYTHON ?= python3
# The release that the figures in docs/ were measured with. Any from 2.11 on works.
TORCH ?= torch==2.13.0

BIN := .venv/bin
INSTALLED := .venv/installed
# Small, so that `make pysr` need not wait for torch and the kernels.
TOOLS := .tools
NATIVE := $(shell find csrc tests/emulator -type f)

.PHONY: demo test lint sanitize benchmark pysr

demo: $(INSTALLED)
	$(BIN)/python -m pineugode demo --out runs/demo --overwrite

test: $(INSTALLED) $(TOOLS)/pysr-source
	$(BIN)/python -m pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)

sanitize: $(INSTALLED)
	tests/sanitize.sh $(BIN)/python address
	tests/sanitize.sh $(BIN)/python thread

benchmark: $(INSTALLED)
	$(BIN)/pip install ".[bench]"
	$(BIN)/python benchmarks/solver_speed.py

# PySR for machines that cannot reach Julia's servers. Built once, in the user's cache folder.
pysr: $(TOOLS)/installed
	$(TOOLS)/bin/python pineugode/discovery/engines/offline.py

$(TOOLS)/installed:
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/pip install "platformdirs>=4"
	touch $@

# The tests read the constructor of PySR's current release from here, and never import it.
$(TOOLS)/pysr-source: $(TOOLS)/installed
	$(TOOLS)/bin/pip install --no-deps --only-binary :all: --upgrade --target $@ pysr

# Commands run from the checkout use its Python sources, so only native changes need a reinstall.
$(INSTALLED): pyproject.toml CMakeLists.txt $(NATIVE)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install "$(TORCH)"
	$(BIN)/pip install ".[dev]"
	touch $@
