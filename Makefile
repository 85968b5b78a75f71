PYTHON ?= python3
BIN := .venv/bin
# The tests' S3 server is SeaweedFS where micromamba can install it, and moto elsewhere.
S3_SERVER := $(if $(shell command -v micromamba),.tools/bin/weed)

.PHONY: install demo test quick faults lint lowest

install: .venv/.installed

# This needs only the plain install, which has no PyTorch.
demo: .venv/.plain
	$(BIN)/groupcap demo

test: install $(S3_SERVER)
	$(BIN)/python -m groupcap.training.parser.spacy_model
	$(BIN)/pytest

# Without the tests that break whole jobs, which take over half of the time.
quick: install $(S3_SERVER)
	$(BIN)/pytest -m 'not slow'

faults: install $(S3_SERVER)
	$(BIN)/pytest -m slow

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
	$(BIN)/python -m compileall -qq -j0 .venv/lib || true  # in parallel, unlike pip
	touch $@

.tools/bin/weed:
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools --channel conda-forge seaweedfs
