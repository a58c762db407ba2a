PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: setup lint test test-current test-day-two test-ha test-join test-vm demo stored-state bench chaos
.NOTPARALLEL:

setup:
	@PYTHON="$(PYTHON)" sh scripts/setup.sh

lint: setup
	@sh scripts/lint.sh

test: lint
	.venv/bin/pytest $(PYTEST_ARGS)

# A path in PYTEST_ARGS takes the place of `testpaths`.
test-current: setup
	@sh scripts/build-current.sh
	KUBEWRIGHT_LAB_PROGRAMS="$(CURDIR)/build/current/bin" .venv/bin/pytest -o "testpaths=tests/current tests/lab" $(PYTEST_ARGS)

test-ha: setup
	.venv/bin/pytest -o testpaths=tests/lab/ha --verbose --durations=15 $(PYTEST_ARGS)

test-day-two: setup
	.venv/bin/pytest -o testpaths=tests/lab/day_two --verbose --durations=15 $(PYTEST_ARGS)

test-join: setup
	.venv/bin/pytest -o testpaths=tests/lab/join --verbose --durations=15 $(PYTEST_ARGS)

test-vm: setup
	@sh scripts/setup-vm.sh
	.venv/bin/pytest -o testpaths=tests/vm --verbose --exitfirst --durations=5 $(PYTEST_ARGS)

demo: setup
	@sh scripts/demo.sh

stored-state: setup
	.venv/bin/python scripts/stored_state.py

bench: setup
	@.venv/bin/python -m pip install --quiet --disable-pip-version-check matplotlib
	.venv/bin/python -m bench $(BENCH_ARGS)

SEED ?= 1
RUNS ?= 30
chaos: setup
	PYTHONPATH=tests/lab .venv/bin/python -m chaos build/chaos.json --seed $(SEED) --runs $(RUNS) $(if $(ONLY),--only $(ONLY))
