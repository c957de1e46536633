PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test docs release-check windows-check

demo: $(INSTALLED)
	$(BIN)/binopt demo

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(MAKE) docs
	$(BIN)/pytest --numprocesses 2 --dist worksteal

docs: $(INSTALLED)
	rm -rf build/docs docs/api docs/gallery
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs
	@echo "The manual is build/docs/index.html"

release-check:
	PYTHON="$(PYTHON)" tests/release_check.sh

# WINDOWS_PYTHON has binopt's dependencies, pytest, hypothesis, distributed and gdstk.
WINDOWS_TESTS ?= tests/test_storage.py tests/execution tests/cli
windows-check:
	tests/windows_check.sh "$(WINDOWS_PYTHON)" $(WINDOWS_TESTS)

$(INSTALLED): setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[docs,test]"
	touch $@
