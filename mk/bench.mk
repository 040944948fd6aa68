# Every benchmark beside its peers, as one table. BENCH="scrape_large lifecycle" picks some.
.PHONY: bench

bench: build python flink statsd-exporter $(VENV)/test-tools
	@$(NEED) libbenchmark-dev
	$(PIP) -r test/bench/requirements.txt
	$(CONFIGURE) -B build -DUDFMETRICS_BENCH=ON
	cmake --build build --target cpp_updates peer_scrape
	PYTHONPATH=test $(VENV)/bin/python -m bench $(BENCH)
