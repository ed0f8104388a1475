PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/.ready
	$(BIN)/stillflow run examples/digits.py

test: $(VENV)/.ready
	$(BIN)/pytest -q -n auto --dist worksteal

lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# TF1 and TF2 name Pythons that have TensorFlow 1.15 and today's TensorFlow.
bench: $(VENV)/.ready
	$(BIN)/python benchmarks/compare.py --tf1 "$(TF1)" --tf2 "$(TF2)" | $(BIN)/python benchmarks/chart.py docs/speed.svg

$(VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e '.[dev]'
	$(BIN)/python -m compileall -q src
	touch $@
