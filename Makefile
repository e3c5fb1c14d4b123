# The front door. CMake does the building; scripts/setup gets whatever is missing.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=

TEST_FLAGS = -DWARPTAPE_TESTS=ON -DWARPTAPE_WERROR=ON
SANITIZED_FLAGS = $(TEST_FLAGS) -DWARPTAPE_CUDA=OFF
MAKEFLAGS += --no-print-directory

.PHONY: all install demo test test-plain test-asan test-tsan test-gpu bench lint format clean
.NOTPARALLEL:

# $(call compile,DIRECTORY,FLAGS,TARGET)
compile = cmake -S . -B $(1) --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF $(2) \
	$(CMAKE_FLAGS) >/dev/null && cmake --build $(1) -j $(JOBS) --target $(3)
# $(call check,DIRECTORY,FLAGS)
check = $(call compile,$(1),$(2),all) && for unit in $(1)/tests/unit/test_*; do $$unit || exit; done && \
	.deps/venv/bin/python -m pytest tests -q -n 4 --build=$(1)

all:
	@scripts/setup build
	@$(call compile,$(BUILD),,all)

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

demo: all
	@scripts/demo $(BUILD)

test: test-plain test-asan test-tsan

test-plain:
	@scripts/setup test
	$(call check,$(BUILD),$(TEST_FLAGS))

test-asan:
	@scripts/setup test
	$(call check,$(BUILD)-asan,$(SANITIZED_FLAGS) -DWARPTAPE_SANITIZE=address$(comma)undefined)

test-tsan:
	@scripts/setup test
	$(call check,$(BUILD)-tsan,$(SANITIZED_FLAGS) -DWARPTAPE_SANITIZE=thread)

# With the python3 on the path, since the frameworks to test are installed there.
test-gpu:
	@scripts/setup build
	$(call compile,$(BUILD),$(TEST_FLAGS),all)
	$$(scripts/setup pytest) -m pytest tests -q -n 8 --dist worksteal --build=$(BUILD) --gpu $(PYTEST_FLAGS)

bench:
	@scripts/setup build
	$(call compile,$(BUILD),$(TEST_FLAGS),all)
	python3 bench/run.py --build $(BUILD) $(BENCH_FLAGS)

lint:
	@scripts/setup test
	@scripts/setup lint
	@$(call compile,$(BUILD),$(TEST_FLAGS),wt_base)
	scripts/lint $(BUILD)

format:
	@scripts/setup lint
	clang-format -i $$(git ls-files '*.c' '*.h' '*.cu')
	.deps/venv/bin/ruff format .

clean:
	rm -rf $(BUILD) $(BUILD)-asan $(BUILD)-tsan

comma := ,
