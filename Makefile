PYTHON ?= python3
CONDA ?= micromamba
BIN := .venv/bin
UV := .uv/bin/uv
INSTALLED := .venv/.installed-$(shell cat .python-version)

.PHONY: demo test test-slow lint reference rule-graph setup benchmarks calibration peers

demo: setup
	$(BIN)/danioflow run

test: setup
	$(BIN)/pytest -n auto --dist worksteal

test-slow: setup
	$(UV) sync --frozen --inexact --extra slurm
	$(BIN)/pytest -m slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

reference: setup
	$(BIN)/python -m danioflow.config.reference

rule-graph: setup
	$(BIN)/snakemake --rulegraph dot -- report | tred | dot -Tsvg -Grankdir=LR -Gnodesep=0.08 -Granksep=0.25 -Nheight=0.25 > docs/images/rules.svg

# ONLY="dose states" picks some scripts.
benchmarks calibration: setup
	$(BIN)/python benchmarks/run.py $@ $(ONLY)

peers: $(patsubst benchmarks/envs/%.yaml,.peers/%,$(wildcard benchmarks/envs/*.yaml)) .peers/idtrackerai

# One that fails is removed, so that no script takes it for installed.
.peers/%: benchmarks/envs/%.yaml
	rm -rf $@
	$(CONDA) env create --yes --prefix $(CURDIR)/$@ --file $< $(AND_THEN) || { rm -rf $@; false; }

.peers/movehmm: AND_THEN = && $(CONDA) run --prefix $(CURDIR)/$@ Rscript \
	-e 'install.packages("moveHMM", repos = "https://cloud.r-project.org"); library(moveHMM)'

# Only its test video is used.
.peers/idtrackerai: | setup
	$(UV) pip install --no-deps --target $@ idtrackerai==6.0.14

setup: $(INSTALLED)

# uv finds or downloads the Python of .python-version, and replaces a .venv of another version.
$(INSTALLED): pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --inexact --compile-bytecode
	$(BIN)/python -m compileall -q src
	touch $@

# Outside .venv, so that any python3 can install it.
$(UV):
	$(PYTHON) -m venv --clear .uv
	.uv/bin/python -m pip install --quiet uv
