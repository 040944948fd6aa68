# The exposition tests against Prometheus 3, which Debian does not package. Building it needs Go.
.PHONY: test-prometheus3

# The module's version 0.314 is Prometheus 3.14.
PROMETHEUS3_MODULE := github.com/prometheus/prometheus@v0.314.0
PROMETHEUS3 := build-prometheus3/prometheus

test-full: test-prometheus3

test-prometheus3: daemon python $(VENV)/test-tools $(PROMETHEUS3)
	@$(NEED) $(shell cat test/packages.txt)
	PROMETHEUS=$(abspath $(PROMETHEUS3)) \
	  $(PYTEST) test/integration/test_formats.py test/integration/test_tls.py

$(PROMETHEUS3):
	@command -v go >/dev/null || { echo "Building Prometheus 3 needs a current Go." >&2; exit 1; }
	go mod download $(PROMETHEUS3_MODULE)
	GOWORK=off go -C "$$(go env GOMODCACHE)/$(PROMETHEUS3_MODULE)" build -tags remove_all_sd \
	  -o $(abspath $@) ./cmd/prometheus
