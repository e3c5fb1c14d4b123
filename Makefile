# The front door. CMake does the building; scripts/setup gets whatever is missing.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
DIST ?= dist
WHEEL ?= $(WARPTAPE_TEST_WHEEL)
FUZZ_SECONDS ?= 60

TEST_FLAGS = -DWARPTAPE_TESTS=ON -DWARPTAPE_WERROR=ON
compiler_flags = $(foreach language,C CXX,-DCMAKE_$(language)_FLAGS_RELWITHDEBINFO='$(1) -DNDEBUG')
# Takes sanitizers and an optimization level. The lower that is, the faster instrumented code compiles, and the fewer
# accesses are optimized away.
sanitized = $(TEST_FLAGS) -DWARPTAPE_CUDA=OFF -DWARPTAPE_SANITIZE=$(1) $(call compiler_flags,$(2) -g1)
MAKEFLAGS += --no-print-directory
# The tests start Python hundreds of times. Without its cache, each start compiles all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: all install wheel demo test test-plain test-asan test-tsan test-install test-peers test-gpu bench lint format clean
.PHONY: fuzz interface test-cuda12 test-servers test-deploy compile-plain compile-asan compile-tsan
.NOTPARALLEL:

# Each takes a directory and CMake's flags.
configure = cmake -S . -B $(1) --log-level=WARNING --no-warn-unused-cli -DCMAKE_RULE_MESSAGES=OFF \
	-DCMAKE_TARGET_MESSAGES=OFF $(2) $(CMAKE_FLAGS) >/dev/null
compile = $(configure) && cmake --build $(1) -j $(JOBS)

# Takes a directory. A unit test's output is printed in one piece, since several run at once.
check = printf '%s\n' $(1)/tests/unit/test_* | \
	xargs -P $(JOBS) -n 1 sh -c 'output=$$($$0 2>&1); status=$$?; printf "%s\n" "$$0" "$$output"; exit $$status' && \
	scripts/setup test && .deps/venv/bin/python -m pytest tests -q -n 4 --build=$(1) $(PYTEST_FLAGS)

all:
	@scripts/setup build
	@test -e $(BUILD)/warptape || echo "Compiling into $(BUILD), which takes a few minutes"
	@$(call compile,$(BUILD),)

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

wheel:
	@CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/wheel $(DIST)

demo: all
	@scripts/demo $(BUILD)

test: test-plain test-asan test-tsan

compile-plain:
	@scripts/setup unit
	$(call compile,$(BUILD),$(TEST_FLAGS))

# UBSan knows the sizes of objects only with some optimization.
compile-asan:
	@scripts/setup unit
	$(call compile,$(BUILD)-asan,$(call sanitized,address$(comma)undefined,-Og))

compile-tsan:
	@scripts/setup unit
	$(call compile,$(BUILD)-tsan,$(call sanitized,thread,-O0))

test-plain: compile-plain
	$(call check,$(BUILD))

test-asan test-tsan: test-%: compile-%
	$(call check,$(BUILD)-$*)

# Installs with pip, which needs a package index. WHEEL is one that `make wheel` built.
test-install:
	@scripts/setup test
	$(call compile,$(BUILD),$(TEST_FLAGS))
	WARPTAPE_TEST_PIP=1 WARPTAPE_TEST_WHEEL=$(WHEEL) .deps/venv/bin/python -m pytest tests/test_install.py -q \
		-n 2 --dist loadgroup --build=$(BUILD) $(PYTEST_FLAGS)

# Opens exports in Perfetto's trace processor and in Holistic Trace Analysis.
test-peers:
	@scripts/setup test
	$(call compile,$(BUILD),$(TEST_FLAGS))
	WARPTAPE_TEST_PEERS=$$(scripts/setup peers) .deps/venv/bin/python -m pytest tests/test_export_peers.py -q \
		--build=$(BUILD) $(PYTEST_FLAGS)

# Runs real servers on loopback. They are unpacked in .deps, and not installed.
test-servers:
	@scripts/setup test
	$(call compile,$(BUILD),$(TEST_FLAGS))
	WARPTAPE_TEST_CLICKHOUSE=$$(scripts/setup clickhouse) && WARPTAPE_TEST_CHDB=$$(scripts/setup chdb) && \
		WARPTAPE_TEST_PROMETHEUS=$$(scripts/setup prometheus) && \
		export WARPTAPE_TEST_CLICKHOUSE WARPTAPE_TEST_CHDB WARPTAPE_TEST_PROMETHEUS && \
		.deps/venv/bin/python -m pytest tests/test_*_servers.py -q -n 4 --build=$(BUILD) $(PYTEST_FLAGS)

# Checks the files of deploy/ with systemd-analyze, promtool, shellcheck and their schemas.
test-deploy:
	@scripts/setup test
	$(call compile,$(BUILD),$(TEST_FLAGS))
	deps=$$(scripts/setup deploy) && WARPTAPE_TEST_DEPLOY=$$deps .deps/venv/bin/python -m pytest tests/test_deploy.py -q \
		--build=$(BUILD) $(PYTEST_FLAGS)

# The product is built against CUDA 12's headers. The stand-ins and the programs play CUDA 13, so they are the plain build's.
CUDA12_TESTS = work scopes graph_forms graph_loops guest telemetry windows engines watch_operations watch_progress \
	listeners monitor
test-cuda12: compile-plain
	@scripts/setup test
	headers=$$(scripts/setup cuda12) && \
		$(call compile,$(BUILD)-cuda12,-DWARPTAPE_WERROR=ON -DWARPTAPE_CUDA=OFF -DWARPTAPE_NVIDIA_INCLUDE="$$headers" \
			$(call compiler_flags,-O0))
	ln -sfnr $(BUILD)/tests $(BUILD)-cuda12/tests
	.deps/venv/bin/python -m pytest $(CUDA12_TESTS:%=tests/test_%.py) -q -n 4 --build=$(BUILD)-cuda12 $(PYTEST_FLAGS)

# Each of FUZZ_TARGETS, or all, for FUZZ_SECONDS.
fuzz:
	@scripts/setup fuzz
	$(call configure,$(BUILD)-fuzz,-DCMAKE_C_COMPILER=clang $(call sanitized,fuzzer-no-link$(comma)address$(comma)undefined,-O1))
	cmake --build $(BUILD)-fuzz -j $(JOBS) --target fuzz
	scripts/fuzz $(BUILD)-fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# Appends what is new to the list of all that must last.
interface: all
	@scripts/setup test
	.deps/venv/bin/python tests/interface.py $(BUILD)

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
	rm -rf $(BUILD) $(BUILD)-asan $(BUILD)-tsan $(BUILD)-cuda12 $(BUILD)-fuzz $(BUILD)-lint $(BUILD)-ci $(BUILD)-ci-asan $(BUILD)-ci-tsan \
		$(BUILD)-ci-cuda12

comma := ,
