# The daemon and three Python workers. With KEEP=1 they run until Ctrl-C.
.PHONY: demo

demo: daemon python
	@$(VENV)/bin/python examples/demo/run.py $(if $(filter-out 0,$(KEEP)),--keep)
