PYTHON ?= python3
BIN = .venv/bin
OLDEST ?= .venv/oldest
EXTRAS = dev,cluster,egemaps,onnx,s3prl

.PHONY: demo test test-oldest install

demo: install
	$(BIN)/benchmark run recipes/demo.yaml

test: .venv/tools-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# With every requirement at the floor that setup.cfg gives it.
test-oldest:
	$(PYTHON) -m venv $(OLDEST)
	sed -n 's/^    \(.*\)>=/\1==/p' setup.cfg > $(OLDEST)/floors.txt
	$(OLDEST)/bin/pip install --quiet --constraint $(OLDEST)/floors.txt --editable '.[$(EXTRAS)]'
	$(OLDEST)/bin/pytest

install: .venv/installed

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/tools-installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$(EXTRAS)]'
	touch $@ .venv/installed
