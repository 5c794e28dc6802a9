# Every target sets up .venv for itself.
PYTHON ?= python3
# The release that the figures in docs/ were measured with. Any from 2.11 on works.
TORCH ?= torch==2.13.0

BIN := .venv/bin
INSTALLED := .venv/installed
NATIVE := $(shell find csrc tests/emulator -type f)

.PHONY: demo test lint sanitize benchmark

demo: $(INSTALLED)
	$(BIN)/python -m pineugode demo --out runs/demo --overwrite

test: $(INSTALLED)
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

# Commands run from the checkout use its Python sources, so only native changes need a reinstall.
$(INSTALLED): pyproject.toml CMakeLists.txt $(NATIVE)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install "$(TORCH)"
	$(BIN)/pip install ".[dev]"
	touch $@
