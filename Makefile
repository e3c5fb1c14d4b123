# The front door. CMake does the building; scripts/setup gets whatever is missing.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
DIST ?= dist
WHEEL ?= $(WARPTAPE_TEST_WHEEL)

TEST_FLAGS = -DWARPTAPE_TESTS=ON -DWARPTAPE_WERROR=ON
# Instrumented code compiles twice as fast at -O1 with line numbers alone, and fewer accesses are optimized away.
SANITIZED_FLAGS = $(TEST_FLAGS) -DWARPTAPE_CUDA=OFF -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -g1 -DNDEBUG'
MAKEFLAGS += --no-print-directory

.PHONY: all install wheel demo test test-plain test-asan test-tsan test-install test-peers test-gpu bench lint format clean
.NOTPARALLEL:

# Each takes a directory and CMake's flags.
configure = cmake -S . -B $(1) --log-level=WARNING --no-warn-unused-cli -DCMAKE_RULE_MESSAGES=OFF \
	-DCMAKE_TARGET_MESSAGES=OFF $(2) $(CMAKE_FLAGS) >/dev/null
compile = $(configure) && cmake --build $(1) -j $(JOBS)
check = scripts/setup unit && $(compile) && for unit in $(1)/tests/unit/test_*; do $$unit || exit; done && \
	scripts/setup test && .deps/venv/bin/python -m pytest tests -q -n 4 --build=$(1) $(PYTEST_FLAGS)

all:
	@scripts/setup build
	@$(call compile,$(BUILD),)

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

wheel:
	@CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/wheel $(DIST)

demo: all
	@scripts/demo $(BUILD)

test: test-plain test-asan test-tsan

test-plain:
	$(call check,$(BUILD),$(TEST_FLAGS))

test-asan:
	$(call check,$(BUILD)-asan,$(SANITIZED_FLAGS) -DWARPTAPE_SANITIZE=address$(comma)undefined)

test-tsan:
	$(call check,$(BUILD)-tsan,$(SANITIZED_FLAGS) -DWARPTAPE_SANITIZE=thread)

# Installs with pip, which needs a package index. WHEEL is one that `make wheel` built.
test-install:
	@scripts/setup test
	$(call compile,$(BUILD),$(TEST_FLAGS))
	WARPTAPE_TEST_PIP=1 WARPTAPE_TEST_WHEEL=$(WHEEL) .deps/venv/bin/python -m pytest tests/test_install.py -q \
		-n 3 --dist loadgroup --build=$(BUILD) $(PYTEST_FLAGS)

# Opens exports in Perfetto's trace processor and in Holistic Trace Analysis.
test-peers:
	@scripts/setup test
	$(call compile,$(BUILD),$(TEST_FLAGS))
	WARPTAPE_TEST_PEERS=$$(scripts/setup peers) .deps/venv/bin/python -m pytest tests/test_export_peers.py -q \
		--build=$(BUILD) $(PYTEST_FLAGS)

# With the python3 on the path, since the frameworks to test are installed there.
test-gpu:
	@scripts/setup build
	$(call compile,$(BUILD),$(TEST_FLAGS))
	WARPTAPE_TEST_WHEEL=$(WHEEL) $$(scripts/setup pytest) -m pytest tests -q \
		-n 8 --dist worksteal --build=$(BUILD) --gpu $(PYTEST_FLAGS)

bench:
	@scripts/setup build
	$(call compile,$(BUILD),$(TEST_FLAGS))
	python3 bench/run.py --build $(BUILD) $(BENCH_FLAGS)

lint:
	@scripts/setup test
	@scripts/setup lint
	@$(call configure,$(BUILD),$(TEST_FLAGS))
	JOBS=$(JOBS) scripts/lint $(BUILD)

format:
	@scripts/setup lint
	clang-format -i $$(git ls-files '*.[ch]' '*.[ch]pp' '*.cu' '*.cuh')
	.deps/venv/bin/ruff format .

clean:
	rm -rf $(BUILD) $(BUILD)-asan $(BUILD)-tsan $(BUILD)-lint

comma := ,
