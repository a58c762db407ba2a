PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

# Each is a folder of tests/lab.
SUITES := test-addons test-story test-hosts test-ha test-day-two test-join test-operating test-adoption test-etcd
SUITES += test-hardening
UNIT_TESTS := .venv/bin/pytest -o testpaths=tests/unit --numprocesses=auto --dist=worksteal
LAB_TESTS := .venv/bin/pytest --verbose --durations=15

.PHONY: setup setup-go lint check test $(SUITES) test-apps test-calico test-cilium test-current test-rust-tools test-vm
.PHONY: bench catalog chaos conformance demo simulate stored-state
.NOTPARALLEL:

setup:
	@PYTHON="$(PYTHON)" sh scripts/setup.sh

# Also what building runc from source needs.
setup-go:
	@PYTHON="$(PYTHON)" sh scripts/setup.sh go

lint: setup
	@sh scripts/lint.sh

check: lint
	$(UNIT_TESTS) -m "not slow" $(PYTEST_ARGS)

# With PYTEST_ARGS, one run chooses among the unit tests and the lab tests.
test: lint
	$(if $(PYTEST_ARGS),,$(UNIT_TESTS))
	$(LAB_TESTS) $(or $(PYTEST_ARGS),tests/lab)

# A path in PYTEST_ARGS takes the place of `testpaths`.
$(SUITES): test-%: setup
	$(LAB_TESTS) -o testpaths=tests/lab/$(subst -,_,$*) $(PYTEST_ARGS)

# Beside tests/lab itself, pytest would drop the folders that tests/conftest.py leaves out of it.
test-current: setup-go
	programs=$$(.venv/bin/python scripts/build_current.py) && KUBEWRIGHT_LAB_PROGRAMS="$$programs" \
	    $(LAB_TESTS) -o "testpaths=$(addprefix tests/lab/,current lifecycle ssh test_*.py hosts)" $(PYTEST_ARGS)

# Ubuntu 26.04's sudo and coreutils are written in Rust.
test-rust-tools: setup
	KUBEWRIGHT_LAB_RUST_TOOLS=1 $(LAB_TESTS) -o testpaths=tests/lab/lifecycle $(PYTEST_ARGS)

# It builds the programs of the built-in add-ons.
test-apps: setup-go
	@PYTHON="$(PYTHON)" sh scripts/setup.sh vm
	$(LAB_TESTS) -o testpaths=tests/lab/apps $(PYTEST_ARGS)

# Without fetched assets, it builds Kubernetes and runc.
test-calico: $(if $(KUBEWRIGHT_LAB_ASSETS),setup,setup-go)
	KUBEWRIGHT_CALICO_IMAGES="$(abspath $(IMAGES))" $(LAB_TESTS) -o testpaths=tests/lab/calico $(PYTEST_ARGS)

test-cilium: setup
	$(if $(FILES),@PYTHON="$(PYTHON)" sh scripts/setup.sh vm)
	KUBEWRIGHT_CILIUM_FILES="$(abspath $(FILES))" $(LAB_TESTS) -o testpaths=tests/lab/cilium $(PYTEST_ARGS)

# Through the environment, so that neither make nor the shell reads the expression.
conformance: export CONFORMANCE_FOCUS := $(value FOCUS)
conformance: setup-go
	PYTHONPATH=tests .venv/bin/python -m support.conformance build/conformance.json --focus="$$CONFORMANCE_FOCUS"

catalog: setup
	.venv/bin/python scripts/refresh_catalog.py
	.venv/bin/python scripts/refresh_fields.py

test-vm:
	@PYTHON="$(PYTHON)" sh scripts/setup.sh vm
	$(LAB_TESTS) -o testpaths=tests/lab/vm --exitfirst $(PYTEST_ARGS)

demo: setup
	@sh scripts/demo.sh

stored-state: setup
	.venv/bin/python scripts/stored_state.py

bench: setup
	@.venv/bin/python -m pip install --quiet --disable-pip-version-check matplotlib
	.venv/bin/python -m bench $(BENCH_ARGS)

SEED ?= 1
chaos: setup
	PYTHONPATH=tests .venv/bin/python -m support.chaos build/chaos.json --seed $(SEED) --runs $(or $(RUNS),60) \
	    $(if $(ONLY),--only $(ONLY)) $(if $(ROUNDS),--rounds $(ROUNDS))

simulate: setup
	PYTHONPATH=tests .venv/bin/python -m support.simulation --seed $(SEED) --runs $(or $(RUNS),10000)
