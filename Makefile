# Needs Python 3.11 or later, and no root. Everything is installed into .venv.
PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?=
TORCH := torch==2.13.0
# Installing also compiles the preloaded libraries.
BUILT_FROM := pyproject.toml hatch_build.py $(wildcard workflow/profsweep/capture/*/preload/*.[ch])
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo test test-quick test-long lint docs clean

# Forty steps a run and a small budget keep it under three minutes.
demo: $(VENV)/.demo  ## Profile the example here, and then tune it
	snakemake --profile local --config 'steps={skip: 8, record: 40}'
	cd examples/quickstart && profsweep tune --exact --budget 2 --out ../../results -- python train.py

test: $(VENV)/.dev  ## Run the tests; those that need Slurm, nsys, Chromium or ../shared skip without them
	pytest -n 2 --dist loadfile --no-loadscope-reorder $(PYTEST_ARGS)

test-quick: $(VENV)/.quick  ## Run the tests that take little time and need no Slurm, browser, TensorFlow or JAX
	pytest -n 2 --dist loadfile --no-loadscope-reorder -m 'not slow' $(PYTEST_ARGS)

test-long: $(VENV)/.dev  ## Run the real runs that take too long for `make test`, on an idle machine
	pytest benchmarks/long_runs $(PYTEST_ARGS)

docs: $(VENV)/.demo  ## Write the generated pages of the manual
	python docs/columns.py
	python docs/keys.py

lint: $(VENV)/.dev  ## Run the static checks
	ruff check
	ruff format --check
	mypy
	snakefmt --check workflow
	snakemake --lint
	lint-imports

clean:
	rm -rf $(VENV) .snakemake

$(VENV)/.demo: $(BUILT_FROM) | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet $(TORCH) --editable .
	touch $@

$(VENV)/.quick: $(BUILT_FROM) | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet $(TORCH) --editable '.[test-quick]'
	touch $@ $(VENV)/.demo

# uv takes a fraction of pip's time over so many packages. pip gets PyTorch, since its settings may name a CPU build.
$(VENV)/.dev: $(BUILT_FROM) | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --no-deps $(TORCH) uv
	$(VENV)/bin/uv pip install --quiet --python $(VENV) $(TORCH) --editable '.[test,lint]'
	touch $@ $(VENV)/.demo $(VENV)/.quick

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)
