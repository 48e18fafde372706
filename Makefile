# Every target makes what it needs. `make` alone lists them.
PYTHON ?= python3.11
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
MINIO := $(abspath $(VENV))/minio
VALKEY := $(abspath $(VENV))/valkey
AIRFLOW := $(abspath $(VENV))/airflow
# The first lets racing conditional writes all succeed, as Kubeflow's own does.
SEAWEEDFS := $(foreach version,4.09 4.18,$(abspath $(VENV))/seaweedfs-$(version)/bin/weed)
SERVICES := $(MINIO)/bin/minio $(VALKEY)/bin/valkey-server
WITH_SERVICES := PATH="$$PATH:$(MINIO)/bin:$(VALKEY)/bin"

.PHONY: help install demo test lint faults soak fuzz bench docs pins cluster check-cluster check-upgrade check-install check-image

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 16

install: $(READY) ## Make .venv, with the pinned dependencies and the development tools

$(READY): setup.py $(wildcard requirements/*.txt)
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	$(BIN)/clickrank-setup --dev
	touch $@

demo: $(READY) ## Generate five days of a news feed, release a model, and show a clicked item rise, under ./demo
	rm -rf demo/work
	$(BIN)/clickrank synth --profile feed --rows 30000 --days 5 --period day --out demo/feed --force
	$(BIN)/clickrank init demo/feed --out demo/clickrank.yaml --set workdir=demo/work --force
	$(BIN)/clickrank backtest demo/clickrank.yaml --periods 2
	$(BIN)/clickrank run demo/clickrank.yaml
	$(BIN)/python examples/feedback_demo.py demo/work
	@echo "These logs are generated, not real: the figures show that the pipeline works, not how well it predicts."

test: $(READY) ## Run the tests; CLICKRANK_TEST_DATA adds those on real logs
	$(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/cluster

lint: $(READY) ## Check style, types and the order of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: $(READY) ## Run the whole fault suite
	$(BIN)/pytest tests/faults --all-faults

soak: $(READY) ## Simulate 10,000 mishaps and check the invariants (hours; ARGS="--quick 300 --real 0")
	$(BIN)/python -m tests.simulation $(ARGS)

fuzz: $(READY) ## Fuzz the log reader for an hour (ARGS="--seconds 60 --seed 7")
	$(BIN)/python -m tests.clickrank.logs.reader.fuzz $(ARGS)

bench: $(READY) $(MINIO)/bin/minio ## Run every benchmark (hours; ARGS=--quick for minutes)
	$(WITH_SERVICES) $(BIN)/python -m benchmarks $(ARGS)

docs: $(READY) ## Rewrite docs/config.md from the typed config
	$(BIN)/python -m clickrank.config.reference > docs/config.md

pins: $(READY) ## Rewrite requirements/*.txt from setup.py
	UV=$(BIN)/uv scripts/pin_requirements.sh $(ARGS)

$(MINIO)/bin/minio:
	micromamba create --yes --quiet --prefix $(MINIO) --channel conda-forge minio-server

$(abspath $(VENV))/seaweedfs-%/bin/weed:
	micromamba create --yes --quiet --prefix $(abspath $(VENV))/seaweedfs-$* --channel conda-forge seaweedfs=$*

$(VALKEY)/bin/valkey-server:
	micromamba create --yes --quiet --prefix $(VALKEY) --channel conda-forge valkey-server

$(AIRFLOW)/bin/airflow: | $(READY)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(AIRFLOW)
	$(BIN)/uv pip install --quiet --python $(AIRFLOW)/bin/python 'apache-airflow-core>=3.2,<4'

cluster: $(READY) $(SERVICES) ## Start MinIO, Valkey and Dask on loopback, until Ctrl-C or for the command ARGS
	$(WITH_SERVICES) $(BIN)/python -m tests.cloud.services $(ARGS)

check-cluster: $(READY) $(SERVICES) $(SEAWEEDFS) $(AIRFLOW)/bin/airflow ## Test on real stores, workers and schedulers (ARGS=--all-faults)
	$(WITH_SERVICES) CLICKRANK_AIRFLOW_PYTHON=$(AIRFLOW)/bin/python $(BIN)/pytest --numprocesses 2 --dist loadfile tests/cluster $(ARGS)

check-upgrade: $(READY) ## Have each earlier release make work folders, and use them with this code
	$(BIN)/pytest tests/upgrade/check_*.py $(ARGS)

check-install: ## Install from a wheel and a git URL, here and on Debian 13, and release a model (as root)
	PYTHON=$(PYTHON) scripts/check_install.sh

check-image: ## Build the Dockerfile on Debian 13 with buildah, and run the pipeline in it (as root)
	scripts/check_image.sh
