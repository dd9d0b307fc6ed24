# `make demo` and `make test` set up everything they need in .venv.
PYTHON ?= python3
VENV ?= .venv
# The release that the goldens were checked on. For another: make test TORCH=torch
TORCH ?= torch==2.13.0

.PHONY: demo test lint test-floors test-installs benchmark

demo: $(VENV)/.with-demo
	$(VENV)/bin/ttseval demo

test: $(VENV)/.with-test
	$(VENV)/bin/pytest $(PYTEST_ARGS)

lint: $(VENV)/.with-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# The README's examples, the notebook, and installs from a wheel and from git.
test-installs: $(VENV)/.with-test
	$(VENV)/bin/pytest acceptance

# The quick tests and the goldens on the oldest versions that we support. Needs micromamba.
test-floors:
	bash .ci/floors

benchmark: $(VENV)/.with-test
	$(VENV)/bin/python benchmarks/scoring.py $(BENCHMARK_ARGS)

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet "$(TORCH)"
	touch $@

$(VENV)/.with-%: $(VENV)/.created pyproject.toml
	$(VENV)/bin/pip install --quiet --editable ".[$*]"
	touch $@
