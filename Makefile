BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test lint docs notebooks study bench

demo: .venv/runtime-installed
	$(BIN)/bayescheck check models/coin.yaml --seed 1

test: .venv/dev-installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -q

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/docs-installed
	$(BIN)/python scripts/write_api.py
	$(BIN)/zensical build --clean --strict

notebooks: .venv/dev-installed
	$(BIN)/python notebooks/run.py

study: .venv/dev-installed
	$(BIN)/python -m studies.verdict
	$(BIN)/python -m studies.far_modes
	$(BIN)/python -m studies.from_pymc gallery --sample
	$(BIN)/python -m studies.from_pymc round-trip

bench: .venv/runtime-installed
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks

$(BIN)/python:
	@python=$$(PYTHON="$(PYTHON)" sh scripts/find_python.sh) && "$$python" -m venv .venv

.venv/runtime-installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing bayescheck into .venv; the first time takes a minute."
	@$(INSTALL) .
	@touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing bayescheck and its test tools into .venv; the first time takes a minute."
	@$(INSTALL) '.[dev]'
	@touch $@ .venv/runtime-installed

.venv/docs-installed: pyproject.toml constraints.txt | $(BIN)/python
	@$(INSTALL) '.[docs]'
	@touch $@ .venv/runtime-installed
