PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: setup lint test demo bench
.NOTPARALLEL:

setup:
	@PYTHON="$(PYTHON)" sh scripts/setup.sh

lint: setup
	@sh scripts/lint.sh

test: lint
	.venv/bin/pytest $(PYTEST_ARGS)

demo: setup
	@sh scripts/demo.sh

bench: setup
	.venv/bin/python scripts/bench.py build/bench.json
