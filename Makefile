PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/plain
	$(BIN)/floorcast demo $(ARGS)

test: .venv/dev
	sh .ci/system-packages
	$(BIN)/pytest $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/plain: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/plain
