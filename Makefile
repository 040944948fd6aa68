# make demo | test | build | bench | test-full. Each target installs what it needs.
.DEFAULT_GOAL := build
.PHONY: build daemon python test test-unit test-integration test-full clean

PYTHON ?= python3
VENV ?= .venv
NEED := scripts/need.sh
PIP := $(VENV)/bin/pip install --quiet --disable-pip-version-check
PYTEST := $(VENV)/bin/pytest
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING

BUILD_PACKAGES := $(shell cat scripts/build-packages.txt)

build: daemon

daemon:
	@$(NEED) $(BUILD_PACKAGES)
	$(CONFIGURE) -B build
	cmake --build build --target udfmetrics

$(VENV)/bin/pip:
	@$(NEED) python3-venv python3-dev
	$(PYTHON) -m venv $(VENV)

python: $(VENV)/bin/pip
	@$(NEED) g++ cmake ninja-build
	$(PIP) .

$(VENV)/test-tools: test/requirements.txt $(VENV)/bin/pip
	$(PIP) -r $<
	@touch $@

test: test-unit test-integration

test-unit:
	@$(NEED) $(BUILD_PACKAGES) catch2
	$(CONFIGURE) -B build -DUDFMETRICS_TESTS=ON -DUDFMETRICS_WERROR=ON
	cmake --build build
	ctest --test-dir build --output-on-failure

test-integration: test-unit python $(VENV)/test-tools
	@$(NEED) $(shell cat test/packages.txt)
	@[ "$$(id -u)" = 0 ] || sudo --prompt "Some tests switch users. Password for %p: " true
	$(PYTEST) test/integration

test-full: test

clean:
	rm -rf build build-* $(VENV)

include $(sort $(wildcard mk/*.mk))
