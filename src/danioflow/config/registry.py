"""The registry of analyses.

Each name is a section of the config, a package with `spec` and `report` modules, a file in
workflow/rules and a target rule. Their order is that of the report.
"""

from importlib import import_module

from danioflow.study.analysis_spec import AnalysisSpec

_NAMES = (
    "response",
    "repertoire",
    "influence",
    "states",
    "endpoints",
    "dose",
)

ANALYSES: dict[str, AnalysisSpec] = {
    name: import_module(f"danioflow.{name}.spec").SPEC for name in _NAMES
}
ENDPOINT_SECTIONS = tuple(name for name, spec in ANALYSES.items() if spec.provides_endpoints)
