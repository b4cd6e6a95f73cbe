PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint bench

run: $(VENV)/run-ready
	$(BIN)/tracetune demo

# make test [TESTS=files or folders]
test: $(VENV)/dev-ready
	@$(BIN)/python -m compileall -q tracetune # once, for the many processes that the tests start
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(TESTS)

lint: $(VENV)/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p tracetune
	$(BIN)/lint-imports

# make bench [ONLY=load|frames|formats|analysis|recorder|tuning|remedies|predictions|real|adaptive|libraries|scale|shapes]
#            [TRACE=an OTF2 archive, or a .tar.xz of one] [SOURCES=a folder of unpacked Debian packages]
bench: $(VENV)/bench-ready
	@$(BIN)/python -m compileall -q tracetune # as an installed package is
	$(BIN)/python -m benchmarks $(if $(ONLY),--only "$(ONLY)") $(if $(TRACE),--trace "$(TRACE)") \
		$(if $(SOURCES),--sources "$(SOURCES)")

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "tracetune needs Python 3.11 or later: make PYTHON=python3.11 $(MAKECMDGOALS)" >&2; exit 1; }
	@$(PYTHON) -m venv $(VENV) || \
		{ echo "On Debian and Ubuntu, first: sudo apt-get install python3-venv python3-dev gcc" >&2; exit 1; }

$(VENV)/run-ready: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e .
	@touch $@

$(VENV)/dev-ready: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -e '.[dev]'
	-@$(BIN)/python -m compileall -qq -j0 -x /tests/ $(VENV)/lib # pip would use one core, and compile their tests too
	@touch $@ $(VENV)/run-ready

$(VENV)/bench-ready: $(VENV)/dev-ready
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[bench]'
	@touch $@
