PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
# The tests run on every core, so each takes one thread.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1

.PHONY: install demo test wheels bench lowest clean
.NOTPARALLEL:

install: .venv/.has-base

demo: .venv/.has-base
	$(BIN)/featsel rsr select sample_data/breast_cancer.csv -k 5
	$(BIN)/featsel evaluate sample_data/breast_cancer.csv -k 5

test: .venv/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(ONE_THREAD) $(BIN)/pytest -q -n logical --maxprocesses 8 --dist worksteal

wheels: .venv/.has-dev
	.ci/wheels $(BIN)

# scGeneFit names a dependency that no longer installs, and needs only what we have.
bench: .venv/.has-bench
	$(BIN)/pip install -q --no-deps scGeneFit
	$(BIN)/python -m benchmarks $(DATA) $(BENCHMARKS)

# The tests again, on the oldest versions that pyproject.toml allows.
# scikit-learn 1.6 needs SCIPY_ARRAY_API to import its estimator checks where anndata is installed.
lowest: .venv/.has-dev
	$(PYTHON) -m venv --clear build/lowest
	sed -n '/^de[a-z]* = \[/,/^]/s/ *"\([^>]*\)>=\([^";]*\).*/\1==\2/p; s/^dask.*"dask.*>=\(.*\)".*/distributed==\1/p' \
	    pyproject.toml > build/lowest/pins.txt
	build/lowest/bin/pip install -q -c build/lowest/pins.txt -e ".[dask]" anndata openpyxl polars pytest
	SCIPY_ARRAY_API=1 build/lowest/bin/pytest -q

clean:
	rm -rf .venv build *.egg-info .*_cache

EXTRAS_dev := [dev,dask]
EXTRAS_bench := [bench]

.venv/.has-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".$(EXTRAS_$*)"
	$(BIN)/python -m compileall -q featsel
	touch $@
