# Every target sets up what it needs, in .venv and build/.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

CPP_FILES := $(shell find include src prelude compat python/bindings torch_device tests examples bench -name '*.cpp' -o -name '*.h')
CMAKE_FILES := CMakeLists.txt compat/aliases.cmake $(wildcard toolkit/*) python/bindings/CMakeLists.txt tests/cpp/CMakeLists.txt

.PHONY: demo demo-model build test test-gpu check-gpu test-install test-wheel test-prelude accuracy sanitize sanitize-kernels bench lint format clean

demo: build
	$(BIN)/python examples/demo.py

demo-model: build .venv/test.group
	$(BIN)/python examples/pytorch/language_models.py

build: build/installed

# The two workers share two cores, so their idle threads must not spin.
test: build .venv/test.group
	$(BIN)/cmake -DTILEWRIGHT_TESTS=ON build > /dev/null
	$(BIN)/cmake --build build
	$(BIN)/ctest --test-dir build --output-on-failure --no-tests=error -j 2
	OMP_WAIT_POLICY=passive $(BIN)/pytest -n 2 $(if $(THOROUGH),--thorough)

test-gpu: build .venv/test.group
	$(BIN)/pytest --gpu --thorough -rs tests/python/test_cuda.py tests/python/test_cuda_torch.py

# The limits add up to 580 seconds.
SANITISED = tests/python/test_cuda.py -k 'lines or products or loops_are or every_size'
check-gpu: build .venv/test.group .venv/bench.group
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("there is no NVIDIA GPU")'
	status=0; \
	timeout 160 $(BIN)/pytest --gpu -n auto --maxprocesses 8 tests/python/test_cuda.py tests/python/test_cuda_torch.py || status=1; \
	for tool in memcheck racecheck; do \
		timeout 100 compute-sanitizer --tool $$tool --error-exitcode 1 $(BIN)/pytest --gpu $(SANITISED) || status=1; \
	done; \
	timeout 220 $(BIN)/python bench/run.py --device cuda 'softmax, FP16' GELU 'norm' 'axpy, 32M' 'sum of rows' 'sum of columns' 'matmul, 768' || status=1; \
	exit $$status

test-install: .venv/build.group .venv/install.group
	$(BIN)/pytest tests/install

# A quick part of that: a wheel of the working tree runs the demo, in an environment of its own.
test-wheel: .venv/ready
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
		$(BIN)/pip wheel --quiet --no-deps --wheel-dir "$$folder" . && cp examples/demo.py "$$folder" && \
		$(BIN)/python -m venv "$$folder/venv" && cd "$$folder" && venv/bin/pip install --quiet *.whl && \
		TILEWRIGHT_CACHE_DIR="$$folder/cache" venv/bin/python demo.py

# It needs clang++, aarch64-linux-gnu-g++ and qemu-aarch64.
test-prelude:
	$(MAKE) --no-print-directory --output-sync -j 2 -f tests/prelude/targets.mk

accuracy: build .venv/test.group
	$(BIN)/python tools/sweep_accuracy.py

sanitize: .venv/build.group
	$(BIN)/cmake --preset sanitize > /dev/null
	$(BIN)/cmake --build build/sanitize --target public_tests internal_tests prelude_check
	$(BIN)/ctest --test-dir build/sanitize --output-on-failure --no-tests=error -j 2

# Instrumenting fully inlined code takes the compiler minutes, so nothing is inlined.
PROGRAMS ?= 12
RUNTIMES = $(foreach name,asan ubsan stdc++,$(shell g++ -print-file-name=lib$(name).so))
sanitize-kernels: build .venv/test.group
	LD_PRELOAD='$(RUNTIMES)' ASAN_OPTIONS=detect_leaks=0 TILEWRIGHT_CXX='env -u LD_PRELOAD g++' \
		TILEWRIGHT_CXXFLAGS='-O0 -Dalways_inline=unused -fsanitize=address,undefined -fno-sanitize-recover=all' \
		$(BIN)/pytest -n 2 tests/python/test_random_programs.py --programs $(PROGRAMS)

bench: build .venv/bench.group
	$(BIN)/python bench/run.py
	$(BIN)/python bench/layers.py
	$(BIN)/python bench/long_attention.py
	$(BIN)/python bench/tiled.py
	$(BIN)/python bench/functions.py
	$(BIN)/python bench/ascendc.py
	$(BIN)/python bench/aclnn.py
	$(BIN)/python bench/models.py
	$(BIN)/python bench/published.py
	$(BIN)/python bench/generation.py
	$(BIN)/python bench/growth.py

TIDY = $(BIN)/clang-tidy --quiet --extra-arg=-idirafter$$($(CXX) -print-file-name=include)
# These are compiled against the user's PyTorch, so CMake has no command for them.
TORCH_FILES := $(wildcard examples/repository/csrc/*.cpp torch_device/*.cpp)
lint: build .venv/lint.group
	$(BIN)/cmake --preset lint -Dnanobind_DIR="$$($(BIN)/python -m nanobind --cmake_dir)" > /dev/null
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/python tools/check_layers.py
	cp build/python/bindings/_native.pyi python/tilewright/
	$(BIN)/mypy
	printf '%s\n' $(filter-out $(TORCH_FILES),$(filter %.cpp,$(CPP_FILES))) | xargs -n 1 -P $$(nproc) $(TIDY) -p build/lint
	flags=$$($(BIN)/python tools/torch_flags.py) && \
		printf '%s\n' $(TORCH_FILES) | xargs -I {} -P $$(nproc) $(TIDY) {} -- $$flags

format: .venv/lint.group
	@$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet

clean:
	rm -rf build .venv

.venv/ready:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	touch $@

.PRECIOUS: .venv/%.group
.venv/%.group: pyproject.toml .venv/ready
	$(BIN)/pip install --quiet --group $*
	touch $@

build/installed: .venv/build.group $(CMAKE_FILES) $(filter-out tests/% examples/% bench/%,$(CPP_FILES))
	$(BIN)/pip install --quiet --no-build-isolation --editable . \
		-C build-dir=build -C cmake.define.TILEWRIGHT_TESTS=OFF -C cmake.define.TILEWRIGHT_WERROR=$(if $(CI),ON,OFF)
	touch $@
