PYTHON ?= python3
BIN := .venv/bin
# The tests' S3 server is SeaweedFS where micromamba can install it, and moto elsewhere.
S3_SERVER := $(if $(shell command -v micromamba),.tools/bin/weed)
PROCESSES ?= 2
PYTEST := $(BIN)/pytest --numprocesses $(PROCESSES) --dist loadgroup

.PHONY: install demo test quick faults test-tools lint lowest

install: .venv/.installed

# This needs only the plain install, which has no PyTorch.
demo: .venv/.plain
	$(BIN)/groupcap demo

test: test-tools
	$(PYTEST)

# Without the tests that break whole jobs, which take over half of the time.
quick: test-tools
	$(PYTEST) -m 'not slow'

faults: test-tools
	$(PYTEST) -m slow

# The models are fetched first, so that no test's deadline includes a download.
test-tools: .venv/.fetched $(S3_SERVER)

.venv/.fetched: .venv/.installed
	$(BIN)/groupcap prefetch
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Put every dependency in .venv at its lower bound, and test.
lowest: install
	sed -nE 's/.*"([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml | grep -v hatchling > .venv/lowest.txt
	$(BIN)/pip install --quiet --constraint .venv/lowest.txt --editable '.[dev]'
	$(MAKE) test

.venv/.installed: EXTRAS := [dev]
.venv/.plain .venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable '.$(EXTRAS)'
	@# Python compiles the few modules that are used, unless it has been told not to.
	test -z "$$PYTHONDONTWRITEBYTECODE" || $(BIN)/python -m compileall -qq -j0 .venv/lib || true
	touch $@

.tools/bin/weed:
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools --channel conda-forge seaweedfs
