# The long forms of the chaos, scale and fault tests, and the soak. They take about half an hour.
.PHONY: test-chaos

test-full: test-chaos

test-chaos: daemon python $(VENV)/test-tools
	@$(NEED) $(shell cat test/packages.txt)
	$(PYTEST) -s -m full $(patsubst %,test/integration/test_%.py,faults chaos scale)
