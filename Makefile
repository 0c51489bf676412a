PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
# The tests run on every core, so each takes one thread.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1

.PHONY: install demo test wheels bench clean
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

clean:
	rm -rf .venv build *.egg-info .*_cache

EXTRAS_dev := [dev,dask]
EXTRAS_bench := [bench]

.venv/.has-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".$(EXTRAS_$*)"
	$(BIN)/python -m compileall -q featsel
	touch $@
