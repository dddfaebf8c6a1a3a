PYTHON ?= python3
BIN := .venv/bin
EXTRAS_demo := models
EXTRAS_test := models,cloud,cluster,docs,dev
EXTRAS_manual := models,docs
EXTRAS_benchmark := models,bench

TUTORIALS := $(patsubst %.py,build/%.ipynb,$(wildcard notebooks/*.py))

.PHONY: demo test manual benchmark

demo: .venv/.demo
	$(BIN)/geoprep demo -o demo --overwrite

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

manual: .venv/.manual $(TUTORIALS)
	$(BIN)/mkdocs build

build/notebooks/%.ipynb: notebooks/%.py | .venv/.manual
	mkdir -p $(@D)
	PATH="$(CURDIR)/$(BIN):$$PATH" jupytext --quiet --set-kernel python3 --execute --run-path $(@D) --output $@ $<

benchmark: .venv/.benchmark
	$(BIN)/python -m benchmarks $(JOBS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# defisheye is the reference for fisheye results. Its own dependencies would add a second OpenCV.
.PRECIOUS: .venv/.%
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$(EXTRAS_$*)]"
	$(if $(filter test benchmark,$*),$(BIN)/python -m pip install --quiet --no-deps defisheye)
	touch $@
