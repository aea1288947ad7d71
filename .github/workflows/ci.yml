name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      # make starts from the runner's python3, and uv downloads the Python of .python-version.
      - run: make lint
      - run: make test
      - run: make demo
      - run: .venv/bin/snakemake --report snakemake.html

  macos:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python3 -m venv .venv
      - run: .venv/bin/python -m pip install .
      - run: .venv/bin/danioflow run

  windows:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python -m venv .venv
      - run: .venv\Scripts\python -m pip install .
      - run: .venv\Scripts\danioflow run
