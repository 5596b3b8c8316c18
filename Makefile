# Every target sets up what it needs, in .venv, .htcondor and .before inside the checkout.
PYTHON ?= python3
BIN := .venv/bin
BEFORE := 4c75bee

.PHONY: demo test test-long check bench

demo: .venv/installed
	$(BIN)/matchmaker negotiate examples/campus --engine compiled

test: .venv/installed-dev
	$(BIN)/pytest -n auto -q

test-long: .venv/installed-dev .htcondor/bin .htcondor/bindings
	$(BIN)/pytest -n auto -q -m long

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: .venv/installed-dev .htcondor/bin .before/site
	$(BIN)/pytest benchmarks -q $(BENCH)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.htcondor/bin:
	scripts/get-htcondor

# The earlier release that some benchmarks are measured against. Without the git history, those are skipped.
.before/site: | .venv/installed-dev
	mkdir -p .before
	-git archive --prefix=before/ --output=.before/source.tar $(BEFORE) \
		&& $(BIN)/pip install --quiet --no-deps --upgrade --target $@.partial .before/source.tar \
		&& mv $@.partial $@

# The long-term releases whose defaults and templates are recorded in matchmaker/config/data
.htcondor/bindings: | .venv/installed-dev
	$(BIN)/pip install --quiet --no-deps --upgrade --target $@.partial/24.0 htcondor==24.0.24
	$(BIN)/pip install --quiet --no-deps --upgrade --target $@.partial/25.0 htcondor==25.0.14
	mv $@.partial $@
