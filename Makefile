# Every target installs what it lacks: system packages, then Python packages into .venv.

BUILD := build/release
VENV := .venv
PYTHON := $(VENV)/bin/python
JOBS := $(shell nproc)
BUNDLE_LIMIT_MB := 60
C_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.c' '*.cpp' '*.h'))

# Each bindings/LANG/targets.mk defines same-bits-LANG, test-LANG, test-long-LANG,
# test-install-LANG, lint-LANG, format-LANG and bundle-LANG. The library is built before them.
BINDINGS := $(wildcard bindings/*/targets.mk)
LANGUAGES := $(BINDINGS:bindings/%/targets.mk=%)
each_binding = $(addprefix $(1)-,$(LANGUAGES))

export PATH := $(abspath $(VENV))/bin:$(PATH)
# Relative paths let build folders share compiled objects.
export CCACHE_BASEDIR := $(CURDIR)

# Prerequisites run in the order written.
.NOTPARALLEL:
.PHONY: demo test test-core test-long test-long-core test-install test-install-core sanitize \
  memcheck lint lint-core format format-core kernels benchmark bundle bundle-core library \
  everything clean

# Runs a fused kernel on the GPU, or on the CPU where there is none.
demo: library
	$(PYTHON) examples/python/add_rms_norm.py

test: test-core $(call each_binding,test)

# The C, C++ and Python tests, and the comparison of all languages. ARGS go to pytest.
test-core: everything $(call each_binding,same-bits)
	WARPFUSE_NVRTC="$$($(PYTHON) scripts/find_nvrtc.py)" \
	  ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error
	WARPFUSE_ALL_LANGUAGES=1 PATH="$(abspath $(BUILD))/languages:$$PATH" \
	  $(PYTHON) -m pytest -n 2 $(ARGS)

test-long: test-long-core $(call each_binding,test-long)

# The whole circular-buffering grid under several seeds, many random graphs, every case of the
# kernel tests on the CPU, every float through the CPU's functions, and PyTorch's samples for every
# op that the torch.compile backend takes.
test-long-core: everything
	WARPFUSE_RING_SEEDS=3 WARPFUSE_RANDOM_GRAPHS=5000 $(PYTHON) -m pytest -n $(JOBS) $(ARGS) \
	  $(addprefix tests/python/kernels/,test_ring_grid.py test_random_graphs.py test_batch_invariance.py)
	WARPFUSE_EVERY_CPU_CASE=1 $(PYTHON) -m pytest -n $(JOBS) $(ARGS) -k cpu tests/python/kernels
	WARPFUSE_FLOAT_STRIDE=1 $(BUILD)/tests/codegen_test --gtest_filter='*Cpu*'
	WARPFUSE_ALL_OPS=1 WARPFUSE_RANDOM_PROGRAMS=200 $(PYTHON) -m pytest -n $(JOBS) $(ARGS) \
	  tests/python/torch_backend

test-install: test-install-core $(call each_binding,test-install)

# Installs as users do, and runs the main job from outside the checkout.
test-install-core: library
	@scripts/install-system-packages install
	tests/install/run $(VENV) $(BUILD)

# The C API's tests under AddressSanitizer with UBSan, and under ThreadSanitizer.
sanitize:
	@scripts/install-system-packages tests
	@scripts/install-python-packages $(VENV) cuda
	WARPFUSE_NVRTC="$$($(PYTHON) scripts/find_nvrtc.py)" \
	  scripts/sanitize $(JOBS) address,undefined thread

# Needs a GPU and compute-sanitizer.
memcheck: everything $(call each_binding,same-bits)
	WARPFUSE_NVRTC="$$($(PYTHON) scripts/find_nvrtc.py)" \
	  scripts/memcheck $(PYTHON) $(BUILD)/tests build/memcheck

lint: lint-core $(call each_binding,lint)

lint-core: everything
	@scripts/install-python-packages $(VENV) lint
	@echo clang-format; $(VENV)/bin/clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy --strict
	@echo clang-tidy; $(PYTHON) scripts/tidy.py $(BUILD) $(JOBS) $(filter-out %.h,$(C_FILES))

format: format-core $(call each_binding,format)

format-core:
	@scripts/install-system-packages
	@scripts/install-python-packages $(VENV) lint
	@echo clang-format; $(VENV)/bin/clang-format -i $(C_FILES)
	$(VENV)/bin/ruff check --fix-only
	$(VENV)/bin/ruff format

# Writes a fixed corpus's kernels to the folder TO. Compare two such folders with `diff -r`.
kernels: library
	@scripts/install-python-packages $(VENV) test
	$(PYTHON) tests/python/kernels/corpus.py $(or $(TO),$(error name a new folder with TO=)) $(ARGS)

# Needs a GPU. ARGS go to benchmarks/compare.py.
benchmark: library
	@scripts/install-python-packages $(VENV) test
	$(PYTHON) benchmarks/compare.py $(ARGS)

# A folder that runs the tests and benchmarks on a machine that cannot build them.
bundle: bundle-core $(call each_binding,bundle)
	@size=$$(du -sm bundle | cut -f1); echo "bundle/ holds $$size MB"; \
	  test $$size -lt $(BUNDLE_LIMIT_MB) || { echo "it must stay under $(BUNDLE_LIMIT_MB) MB"; exit 1; }

bundle-core: everything
	scripts/bundle $(VENV) $(BUILD) bundle

library:
	@scripts/build $(VENV) $(BUILD) $(JOBS)

everything:
	@scripts/build $(VENV) $(BUILD) $(JOBS) tests

clean:
	rm -rf $(BUILD) $(BUILD)-* build/sanitize-* bundle

include $(BINDINGS)
