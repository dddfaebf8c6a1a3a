PYTHON ?= python3
BIN := .venv/bin
EXTRAS_demo := models
EXTRAS_test := models,cloud,cluster,dev
EXTRAS_benchmark := models,bench

.PHONY: demo test benchmark

demo: .venv/.demo
	$(BIN)/geoprep demo -o demo --overwrite

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

benchmark: .venv/.benchmark
	$(BIN)/python -m benchmarks $(JOBS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# defisheye is the reference for fisheye results. Its own dependencies would add a second OpenCV.
.PRECIOUS: .venv/.%
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$(EXTRAS_$*)]"
	$(if $(filter-out demo,$*),$(BIN)/python -m pip install --quiet --no-deps defisheye)
	touch $@
