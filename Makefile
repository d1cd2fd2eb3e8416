PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
QUESTION ?= What is 6143 * 2879?

.PHONY: run test lint

run: $(VENV)/.local
	@if [ -t 0 ]; then $(BIN)/fair chat "$(QUESTION)"; \
	else echo "> $(QUESTION)"; $(BIN)/fair ask "$(QUESTION)" </dev/null; fi

test: $(VENV)/.dev
	$(BIN)/python scripts/fetch_test_models.py
	$(BIN)/pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

$(VENV)/.local: pyproject.toml
	@sh scripts/install.sh "$(PYTHON)" "$(VENV)" local
	@touch $@

$(VENV)/.dev: pyproject.toml
	@sh scripts/install.sh "$(PYTHON)" "$(VENV)" local,dev
	@touch $@ $(VENV)/.local
