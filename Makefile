# uv selects the interpreter that .python-version names, whatever the default Python is.
UV := $(if $(shell command -v uv),uv,.venv-uv/bin/uv)
BIN := .venv/bin
INSTALL := $(UV) pip install --quiet --compile-bytecode --python .venv
PYTEST := $(BIN)/python -m pytest --numprocesses auto --dist worksteal
SLOW := real_data or browser or fault or slow

.PHONY: site serve test test-slow test-all lint

site: $(BIN)/.installed
	$(BIN)/vosboard build

serve: $(BIN)/.installed
	$(BIN)/vosboard serve

test: $(BIN)/.installed-test
	$(PYTEST) -m "not ($(SLOW))"

test-slow: $(BIN)/.installed-test $(BIN)/.installed-examples
	$(PYTEST) -m "$(SLOW)"

test-all: test test-slow

lint: $(BIN)/.installed-test $(BIN)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Outside this directory, pyenv doesn't insist on the version in .python-version.
.venv-uv/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.venv-uv"
	.venv-uv/bin/python -m pip install --quiet uv

$(BIN)/.created: .python-version | $(filter-out uv,$(UV))
	$(UV) venv --quiet --allow-existing --seed .venv
	touch $@

$(BIN)/.installed: pyproject.toml $(BIN)/.created
	$(INSTALL) --editable .
	touch $@

$(BIN)/.installed-examples: docs/examples/requirements.txt $(BIN)/.created
	$(INSTALL) --requirement $<
	touch $@

$(BIN)/.installed-%: pyproject.toml $(BIN)/.created
	$(INSTALL) --editable ".[$*]"
	touch $@
