PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench install-check

demo: .venv/.demo
	$(BIN)/sightcheck demo

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# BENCH picks parts, as in: make bench BENCH="scoring api"
bench: .venv/.dev
	$(BIN)/python -m bench $(BENCH)

install-check: .venv/.dev
	scripts/check_install.sh

# .venv/.EXTRA records that the extra is installed.
.venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
