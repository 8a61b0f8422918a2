# A distribution's Python is an optimised build. It runs the tests about a quarter faster than one from pyenv.
PYTHON ?= $(shell /usr/bin/python3 -c 'import ensurepip, tomllib; print("/usr/bin/python3")' 2>/dev/null || echo python3)
BIN := $(CURDIR)/.venv/bin
VENV := .venv/installed$(ANSIBLE_CORE)
AS_ROOT := tests/lab/as-root
LAB_TESTS := $(AS_ROOT) pytest -p no:cacheprovider --dist loadfile --no-loadscope-reorder tests/integration
OTHER_SCENARIOS := molecule-precompiled molecule-preinstalled
need_coverage = printf 'Line coverage of $(2), at least $(1): ' && coverage report --format=total --include='$(2)/*' --fail-under=$(1)
export PATH := $(BIN):$(PATH)

.PHONY: demo lab lab-down test test-all test-fast lint unit schedules sanity integration extended test-compat test-vm molecule bench kit reference

demo: $(VENV)
	@$(AS_ROOT) python -m lab --fleet=$(FLEET) demo

lab: $(VENV)
	@$(AS_ROOT) python -m lab --fleet=$(FLEET) up

lab-down: $(VENV)
	@$(AS_ROOT) python -m lab down

# The lab's tests often wait, so the other parts run beside them, one at a time.
test: test-fast
	$(MAKE) --jobs=2 integration schedules sanity molecule-os_managed

test-all: test
	$(MAKE) extended
	$(MAKE) --jobs=2 test-vm test-compat $(OTHER_SCENARIOS)

# Needs neither root nor the lab.
test-fast: $(VENV)
	$(MAKE) --jobs=2 --output-sync unit lint

lint: $(VENV)
	ruff check .
	ruff format --check .
	tests/with-collection mypy --config-file $(CURDIR)/pyproject.toml --cache-dir $(CURDIR)/.mypy_cache plugins
	tests/with-collection lint-imports --no-logo $(CURDIR)/.importlinter.toml --no-cache
	MYPYPATH=tests mypy --package lab --package bench
	mypy tools
	tests/with-collection ansible-lint --offline
	tests/with-collection antsibull-docs lint-collection-docs --plugin-docs .

unit: $(VENV)
	pytest --numprocesses 2 --dist worksteal --cov --cov-report= -m 'not schedules' tests/unit
	@$(call need_coverage,90,plugins/plugin_utils)
	@$(call need_coverage,90,plugins/plugin_utils/_playbooks/repair)
	@$(call need_coverage,90,plugins/callback)
	@$(call need_coverage,75,plugins/module_utils)

schedules: $(VENV)
	pytest -p no:cacheprovider -m schedules tests/unit/bastion/rollout/test_schedules.py

sanity: $(VENV)
	tests/run-sanity

integration: $(VENV)
	$(LAB_TESTS) --numprocesses 2 -m 'not extended and not compat and not vm'

extended: $(VENV)
	$(LAB_TESTS) --numprocesses 3 -m extended

test-compat: $(VENV)
	$(LAB_TESTS) --numprocesses 2 -m compat

test-vm: $(VENV)
	$(AS_ROOT) pytest -p no:cacheprovider tests/integration -m vm

molecule: $(VENV)
	$(MAKE) --jobs=3 --output-sync molecule-os_managed $(OTHER_SCENARIOS)

molecule-%: $(VENV)
	$(AS_ROOT) molecule test --scenario-name $*

bench: $(VENV)
	@$(AS_ROOT) python -m bench $(PARTS)

kit: $(VENV)
	@tools/make-kit dist $(PIP)

reference: $(VENV)
	python tools/reference.py >docs/reference.md

$(VENV): tests/requirements.txt
	@tests/make-venv $(PYTHON)
	@touch $@
