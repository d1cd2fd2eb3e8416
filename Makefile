PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
QUESTION ?= What is 6143 * 2879?

.PHONY: run test lint

run: $(VENV)/.local
	@if [ -t 0 ]; then $(BIN)/fair chat "$(QUESTION)"; \
	else echo "> $(QUESTION)"; $(BIN)/fair ask "$(QUESTION)" </dev/null; fi

test: $(VENV)/.dev tests/peers/node_modules
	$(BIN)/python scripts/fetch_test_models.py
	$(BIN)/pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

$(VENV)/.local: pyproject.toml
	@sh scripts/install.sh "$(PYTHON)" "$(VENV)" local,tui
	@touch $@

$(VENV)/.dev: pyproject.toml
	@sh scripts/install.sh "$(PYTHON)" "$(VENV)" local,dev
	@touch $@ $(VENV)/.local

# The tests that need these skip without npm.
tests/peers/node_modules: tests/peers/package.json
	@if command -v npm >/dev/null; then \
	cd tests/peers && npm install --silent --no-package-lock --ignore-scripts && touch node_modules; fi
