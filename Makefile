PREFERRED := python$(shell cat .python-version)
PYTHON ?= $(shell $(PREFERRED) -c "" 2> /dev/null && echo $(PREFERRED) || echo python3)
OLDEST := $(shell sed -n 's/^requires-python = ">=\(.*\)"/\1/p' pyproject.toml)
NEW_ENOUGH := -c "import sys; sys.exit(sys.version_info < tuple(map(int, '$(OLDEST)'.split('.'))))" 2> /dev/null
BIN := .venv/bin
EXTRAS_demo := models
EXTRAS_test := models,cloud,cluster,docs,dev
EXTRAS_manual := models,docs
EXTRAS_benchmark := models,bench

TUTORIALS := $(patsubst %.py,build/%.ipynb,$(wildcard notebooks/*.py))

.PHONY: demo test manual benchmark environment

demo: .venv/.demo
	$(BIN)/geoprep demo -o demo --overwrite

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q geoprep models cli  # once, and not in each process that a test starts
	$(BIN)/mypy & $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile; tests=$$?; wait $$! && exit $$tests

manual: .venv/.manual $(TUTORIALS)
	$(BIN)/python -m docs.builder

build/notebooks/%.ipynb: notebooks/%.py | .venv/.manual
	mkdir -p $(@D)
	PATH="$(CURDIR)/$(BIN):$$PATH" jupytext --quiet --set-kernel python3 --execute --run-path $(@D) --output $@ $<

benchmark: .venv/.benchmark
	$(BIN)/python -m benchmarks $(JOBS)

.venv/pyvenv.cfg:
	@$(PYTHON) $(NEW_ENOUGH) || { \
		echo "geoprep needs Python $(OLDEST) or later, and $(PYTHON) is older or missing. Name one: make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv .venv

environment: .venv/pyvenv.cfg
	@$(BIN)/python $(NEW_ENOUGH) || { \
		echo "geoprep needs Python $(OLDEST) or later, and the one in .venv is older or gone. Delete .venv and run make again." >&2; exit 1; }

# defisheye is the reference for fisheye results. Its own dependencies would add a second OpenCV.
.PRECIOUS: .venv/.%
.venv/.%: pyproject.toml | environment
	$(BIN)/python -m pip install --quiet -e ".[$(EXTRAS_$*)]"
	$(if $(filter test benchmark,$*),$(BIN)/python -m pip install --quiet --no-deps defisheye)
	touch $@
