VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
CASE_STUDIES := $(filter-out case_studies/common.py,$(wildcard case_studies/*.py))

# The first Python 3.12+ that can make a virtual environment. Override with `make PYTHON=...`.
CANDIDATES := python3 python3.13 python3.12 python3.14 python \
	$(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.1[2-9]*/bin/python) \
	$(wildcard $(HOME)/.local/share/uv/python/cpython-3.1[2-9]*/bin/python) \
	$(wildcard /opt/homebrew/bin/python3.1[2-9] /usr/local/bin/python3.1[2-9] /usr/bin/python3.1[2-9])
PYTHON ?= $(shell for p in $(CANDIDATES); do \
	"$$p" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null \
	&& echo "$$p" && break; done)

.PHONY: demo install test lint case-studies clean

demo: $(INSTALLED)
	$(BIN)/bayeslin report nhefs "wt82_71 ~ qsmk + sex + race + C(education) + C(exercise) \
	+ C(active) + s(age) + s(smokeintensity) + s(smokeyrs) + s(wt71)" \
	--target qsmk --seed 1 -o report.html

install: $(INSTALLED)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# `make case-studies QUICK=1` only shows that each script runs.
case-studies: $(INSTALLED)
	@set -e; for script in $(CASE_STUDIES); do \
		echo "$$script"; $(BIN)/python $$script $(if $(QUICK),--quick) > /dev/null; done

clean:
	rm -rf $(VENV) build dist *.egg-info ext/*.c bayeslin/*/*.so case_studies/output report.html

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "bayeslin needs Python 3.12 or newer: make PYTHON=/path/to/python" >&2; exit 1; }
	"$(PYTHON)" -m venv $(VENV)

# Outside compat mode, a script that lies beside the checkout would import that folder as the package.
$(INSTALLED): pyproject.toml setup.py $(wildcard ext/*.pyx ext/*.h) | $(BIN)/python
	@echo "Installing into $(VENV). The first time, this takes two or three minutes."
	@$(BIN)/python -m pip install --quiet --editable ".[dev]" --config-settings editable_mode=compat
	touch $@
