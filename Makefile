# Every target sets up what it needs, except `gpu`, which must work with no network.
PYTHON ?= python$(shell cat .python-version)
# `make installs` also tries the oldest release that pyproject.toml allows.
TORCH ?= torch==2.16.0
# The architecture that `make registers` compiles for.
ARCH ?= 90
# The GPU machine's Python, and any further packages that it lacks.
GPU_PYTHON ?= 3.12
GPU_EXTRAS ?=

BIN := .venv/bin
INSTALLED := .venv/installed
# Small, so that `make pysr` need not wait for torch and the kernels.
TOOLS := .tools
NATIVE := $(shell find csrc tests/emulator -type f)

.PHONY: demo test lint sanitize sanitize-address sanitize-thread benchmark gpu gpu-wheels registers pysr installs

demo: $(INSTALLED)
	$(BIN)/python -m pineugode demo --out runs/demo --overwrite

# Two threads for each worker would only get in each other's way. Tests of threading set their own.
test: $(INSTALLED) $(TOOLS)/pysr-source
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)

sanitize: sanitize-address sanitize-thread

sanitize-address sanitize-thread: sanitize-%: $(INSTALLED)
	tests/sanitize.sh $(BIN)/python $*

installs: $(TOOLS)/installed
	$(TOOLS)/bin/pip install uv
	UV=$(TOOLS)/bin/uv tests/installs.sh $(CASES)

benchmark: $(INSTALLED)
	$(BIN)/pip install ".[bench]"
	$(BIN)/python benchmarks/solver_speed.py

gpu:
	tests/gpu.sh $(STAGES)

# What a machine with torch and the usual scientific packages still lacks. Pip wants each platform
# tag spelt out.
gpu-wheels: $(TOOLS)/installed
	rm -rf .wheels
	$(TOOLS)/bin/pip download --dest .wheels --no-deps --only-binary :all: \
	  --python-version $(GPU_PYTHON) --platform manylinux2014_x86_64 \
	  $(foreach glibc,$(shell seq 17 35),--platform manylinux_2_$(glibc)_x86_64) \
	  $(shell grep -o 'pythran==[0-9.]*' pyproject.toml) "platformdirs>=4.16" "pyoperon>=0.6.2,<0.7" \
	  "torchdiffeq>=0.2.5" "webencodings>=0.6" $(GPU_EXTRAS)

registers: build/ptxas-$(ARCH).log
	$(PYTHON) tests/registers.py $<

# Only ptxas reports spills, and only while it compiles.
build/ptxas-%.log: pyproject.toml CMakeLists.txt $(NATIVE) | $(TOOLS)/installed
	mkdir -p build
	$(TOOLS)/bin/pip wheel . --verbose --no-deps --wheel-dir build/ptxas \
	  --config-settings cmake.define.CMAKE_CUDA_ARCHITECTURES=$*-real \
	  --config-settings cmake.define.CMAKE_CUDA_FLAGS=-Xptxas=-v > $@.part 2>&1 \
	  || { cat $@.part; false; }
	mv $@.part $@

# PySR for machines that cannot reach Julia's servers. Built once, in the user's cache folder.
pysr: $(TOOLS)/installed
	$(TOOLS)/bin/python pineugode/discovery/engines/offline.py

$(TOOLS)/installed:
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/pip install "platformdirs>=4.16"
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
