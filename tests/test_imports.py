"""Imports between packages follow the layers of docs/architecture.md."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import danioflow
from danioflow.config.registry import ANALYSES

PACKAGE = Path(danioflow.__file__).parent
BASE_ANALYSES = {"response", "repertoire", "influence", "states", "endpoints", "quality"}
# From the bottom. A newly registered analysis may build on the endpoints, as `dose` does.
LAYERS = [
    {"core", "tables"},
    {"video", "stats", "io"},
    {"motion", "study"},
    {"readers", "tracking"},
    {"figures", "report"},
    BASE_ANALYSES,
    ANALYSES.keys() - BASE_ANALYSES,
    {"config", "simulate"},
    {"runner"},
    {"cli", "archive"},
]
LAYER_INDEX = {package: index for index, layer in enumerate(LAYERS) for package in layer}
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def list_imports(path):
    names = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


def get_package(module):
    return module.partition(".")[0]


IMPORTS = {module: list_imports(path) for module, path in MODULES.items()}
MODULE_GRAPH = {
    module: {name[10:] for name in names if name.startswith("danioflow.")} & MODULES.keys()
    for module, names in IMPORTS.items()
}
EDGES = [
    (module, imported)
    for module, imports in MODULE_GRAPH.items()
    for imported in imports
    if get_package(module) != get_package(imported)
]


def test_every_package_has_a_layer():
    assert set(map(get_package, MODULES)) == LAYER_INDEX.keys()


def test_no_package_imports_from_a_higher_layer():
    upward = [
        edge
        for edge in EDGES
        if LAYER_INDEX[get_package(edge[0])] < LAYER_INDEX[get_package(edge[1])]
    ]
    assert upward == []


def test_neither_modules_nor_packages_form_a_cycle():
    packages = TopologicalSorter(dict.fromkeys(LAYER_INDEX, ()))
    for edge in EDGES:
        packages.add(*map(get_package, edge))
    assert set(packages.static_order()) == LAYER_INDEX.keys()
    assert set(TopologicalSorter(MODULE_GRAPH).static_order()) == MODULES.keys()


def test_analyses_import_neither_readers_nor_trackers_nor_their_own_layer():
    for module, imported in EDGES:
        if (package := get_package(module)) in {*ANALYSES, "quality"}:
            forbidden = {"readers", "tracking", *LAYERS[LAYER_INDEX[package]]}
            assert get_package(imported) not in forbidden, (module, imported)


def test_only_the_runner_imports_snakemake():
    importers = {
        module
        for module, names in IMPORTS.items()
        if any(name.startswith("snakemake") for name in names)
    }
    assert set(map(get_package, importers)) == {"runner"}


@pytest.mark.parametrize(
    "module",
    ["danioflow", "danioflow.runner.job", "danioflow.cli.commands", "danioflow.config.study"],
)
def test_starting_up_loads_no_heavy_library(module):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "numba", "matplotlib", "snakemake"} & set(loaded)
