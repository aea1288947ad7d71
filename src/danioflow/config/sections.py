"""The sections of a study's report, from its result files."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from danioflow.config.model import Config
from danioflow.core.recording import RecordingInfo
from danioflow.quality.files import read_checks
from danioflow.quality.report import build_section
from danioflow.quality.study import combine_exclusions
from danioflow.report.builders import build_figures
from danioflow.report.methods import build_shared_methods
from danioflow.report.model import Section
from danioflow.report.specs import ACTIVITY_TRACE
from danioflow.tables import read_csv, write_csv


def build_sections(
    config: Config,
    infos: Mapping[str, RecordingInfo],
    results: Path,
    versions: Mapping[str, list[str]],
) -> list[Section]:
    """Return the report's sections in order, and write qc/animals.csv under `results`.

    `versions` lists the software versions that the results were made with.
    """
    analyses, animals_by_analysis = [], {}
    for section, name, settings in config.iter_analyses():
        report = import_module(f"danioflow.{section}.report")
        analyses.append(report.build_section(results / section / name, settings))
        animals_by_analysis[f"{section}: {name}"] = read_csv(
            results / section / name / "animals.csv"
        )
    if not analyses:
        figures = build_figures(results / "overview", [ACTIVITY_TRACE])
        analyses.append(Section("Activity", [], figures=figures))
    animals = combine_exclusions(read_checks(results / "qc/checks.csv"), animals_by_analysis)
    write_csv(animals, results / "qc/animals.csv")
    opening, closing = build_shared_methods(config.seed, infos, animals, versions)
    return [opening, *analyses, build_section(results / "qc", animals), closing]
