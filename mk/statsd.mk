# statsd_exporter, which the StatsD tests and the benchmarks compare with.
.PHONY: statsd-exporter

statsd-exporter: build/statsd_exporter
test-integration: statsd-exporter jar

build/statsd_exporter:
	scripts/go-install.sh build github.com/prometheus/statsd_exporter@v0.31.0
