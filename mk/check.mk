# Linters, sanitizers and fuzzers. Their builds compile each folder as one file, which is quicker.
.PHONY: lint lint-python lint-cpp lint-shell clang build-asan build-tsan test-asan test-tsan fuzz

CLANG := CXX=clang++-19 $(CONFIGURE) -DUDFMETRICS_TESTS=ON -DCMAKE_BUILD_TYPE=Debug \
	-DCMAKE_CXX_FLAGS_DEBUG= -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
FILES = $(shell git ls-files $(1))

lint: lint-python lint-shell lint-java lint-cpp

clang:
	@$(NEED) $(BUILD_PACKAGES) catch2 libbenchmark-dev python3-dev \
		clang-19 clang-format-19 clang-tidy-19 libclang-rt-19-dev

lint-python: $(VENV)/test-tools
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy --strict lib/python/udfmetrics

lint-shell:
	@$(NEED) shellcheck
	shellcheck .ci/run $(call FILES,'*.sh')

lint-cpp: clang
	@clang-format-19 --dry-run --Werror $(call FILES,'*.cc' '*.h')
	$(CLANG) -B build-tidy -DUDFMETRICS_PYTHON=ON -DUDFMETRICS_BENCH=ON -DUDFMETRICS_FUZZ=ON
	run-clang-tidy-19 -quiet -p build-tidy

# Optimising triples the build time, which pays only for a long run of the fuzzers.
ASAN_LEVEL ?= -O0
build-asan: clang
	$(CLANG) -B build-asan -DUDFMETRICS_SANITIZE=address,undefined -DUDFMETRICS_FUZZ=ON \
		-DCMAKE_CXX_FLAGS_DEBUG=$(ASAN_LEVEL)
	cmake --build build-asan

test-asan: build-asan
	ctest --test-dir build-asan --output-on-failure

build-tsan: clang
	$(CLANG) -B build-tsan -DUDFMETRICS_SANITIZE=thread
	cmake --build build-tsan --target unit_tests

test-tsan: build-tsan
	ctest --test-dir build-tsan --output-on-failure

FUZZ_SECONDS ?= 8
fuzz: build-asan daemon python $(VENV)/test-tools
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTEST) -s test/fuzz

test-full: FUZZ_SECONDS = 600
test-full: ASAN_LEVEL = -O1
test-full: fuzz
