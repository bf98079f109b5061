PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint types

demo: .venv/installed
	$(BIN)/lifelong run tour

test: .venv/installed
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy does not follow the package-dir mapping, so it reads a freshly built tree.
types: .venv/installed
	rm -rf build
	$(BIN)/python -c "import setuptools; setuptools.setup()" --quiet build --build-lib build/lib
	cd build/lib && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p lifelong
	rm -rf build

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	@echo "Installing; the first time, torch takes a few minutes."
	$(BIN)/pip install --quiet --upgrade pip "setuptools>=77"
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
