PYTHON ?= python3
INSTALL_PYTHON ?= $(PYTHON)
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
DEMO_DIR ?= build/demo

.PHONY: demo test test-install lint bench bench-scale constraints

demo: $(READY)
	TF_CPP_MIN_LOG_LEVEL=3 $(BIN)/tfds build image_multilabel --manual_dir dummy_data --data_dir $(DEMO_DIR)
	TF_CPP_MIN_LOG_LEVEL=3 $(BIN)/python examples/load_a_batch.py $(DEMO_DIR)

test: lint
	$(BIN)/pytest --numprocesses 2

# The wheel is built from the sdist, so this tries both.
test-install: $(READY)
	rm -rf dist
	$(BIN)/uv build --quiet
	PATH="$(abspath $(BIN)):$$PATH" .ci/try_install $(INSTALL_PYTHON) dist/*.whl

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt datasets
	$(BIN)/python -m benchmarks.building
	$(BIN)/python -m benchmarks.reading
	$(BIN)/python -m benchmarks.planning
	$(BIN)/python -m benchmarks.splitting

bench-scale: $(READY)
	$(BIN)/python -m benchmarks.scale

# Pins the newest set that resolves on every supported Python.
constraints: $(READY)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --upgrade \
		--no-annotate --no-header pyproject.toml --output-file constraints.txt

$(READY): setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		-c constraints.txt -e '.[dev,dask,heic,s3]'
	touch $@
