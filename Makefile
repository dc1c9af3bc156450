# Needs only make and Python. The first one that suits is used; choose another with `make up PYTHON=python3.13`.
SUITS := .ci/suitable_python.py
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11 python3.14 python; do \
	$$python $(SUITS) 2>/dev/null && echo $$python && exit; done; echo python3)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: up test agents bench chaos lint install command

up: $(INSTALLED) command
	@exec $(BIN)/backstory up $(ARGS)

# Much of the suite waits for leases and restarts, so it runs on more processes than a small machine has cores.
test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

# The real agents, from npm, against a stand-in for their models. It needs Linux and Node.js. ARGS="-k codex" picks one.
agents: $(INSTALLED)
	npm install --prefix tests/agents --no-audit --no-fund --no-package-lock
	$(BIN)/python -m tests.agents $(ARGS)

# Every figure in docs/performance.md, in about an hour. The labelled sets are not in this repository:
# without DATA, their folder, what needs them is left out. BESIDE is a checkout to compare an import with.
BENCHMARKS := startup capture ingestion embedding learning memories maintenance applications features export console soak
HISTORIES = $(filter-out %.jsonl,$(wildcard $(DATA)/histories/*))
bench: $(INSTALLED)
ifdef DATA
	$(BIN)/python -m benchmarks.fit_ranking $(DATA) --dry-run
	$(BIN)/python -m benchmarks.recall $(DATA)
	$(BIN)/python -m benchmarks.replay $(HISTORIES)
	$(BIN)/python -m benchmarks.first_import $(HISTORIES) $(if $(BESIDE),--beside $(BESIDE))
endif
	$(BIN)/python -m benchmarks.search_scale --passages 1000000 --plot docs/latency.svg
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done

chaos: $(INSTALLED)
	$(BIN)/python -m tests.chaos $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(BIN)/python $(SUITS) 2>/dev/null && test -x $(BIN)/pip || { \
		command -v $(PYTHON) >/dev/null || { echo "There is no $(PYTHON) here. Install Python 3.13." >&2; exit 1; }; \
		$(PYTHON) $(SUITS) && $(PYTHON) -m venv --clear .venv; }
	@echo "Installing the pinned packages into .venv, which takes a minute the first time."
	$(BIN)/pip install --quiet --prefer-binary --constraint constraints.txt --editable '.[dev]'
	@$(BIN)/python -m compileall -q backstory service tasks workers  # or each hook would, where Python may not write
	@touch $@

# Links `backstory` into a usual folder on the PATH, unless the name is taken. Failing that, `up` prints an alias.
command: $(INSTALLED)
	@command -v backstory >/dev/null || for folder in "$$HOME/.local/bin" "$$HOME/bin" /usr/local/bin; do \
		case ":$$PATH:" in *":$$folder:"*) \
			mkdir -p "$$folder" 2>/dev/null && ln -s "$(CURDIR)/$(BIN)/backstory" "$$folder/backstory" 2>/dev/null \
				&& echo "Linked $$folder/backstory to this checkout." && break;; \
		esac; \
	done; true
