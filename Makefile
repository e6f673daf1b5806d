PYTHON ?= python3
BIN := .venv/bin
# Two test processes, each of which leaves the other a core.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile
OLDEST_TRANSFORMERS := 5.17.0

.PHONY: demo test test-oldest lint bench install-check

demo: .venv/.demo
	$(BIN)/sightcheck demo

test: .venv/.dev
	$(PYTEST)

# The tiny models, on the other end of the range that pyproject.toml allows.
test-oldest: .venv/.dev
	$(BIN)/pip install --quiet --upgrade --target .venv/oldest transformers==$(OLDEST_TRANSFORMERS)
	PYTHONPATH=.venv/oldest PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(PYTEST) -p xdist -k "not smolvlm" \
		tests/models/test_decoders.py tests/models/test_hf_labels.py \
		tests/models/test_hf_live.py tests/models/test_hf_sharing.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# BENCH picks parts, as in: make bench BENCH="vcd api"
bench: .venv/.dev
	$(BIN)/python -m bench $(BENCH)

install-check: .venv/.dev
	scripts/check_install.sh

# .venv/.EXTRA records that the extra is installed. TORCH=cpu leaves out the CUDA libraries.
.venv/.%: pyproject.toml | $(BIN)/pip
ifdef TORCH
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --torch-backend $(TORCH) torch torchvision
endif
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
