# The study, and the part of it that each rule is given.
#
# A rule reruns when a parameter changes, so each gets only its own settings and cells, as JSON,
# and a fingerprint of the code that its script reaches.

import re
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec

from danioflow.config.archived import list_archived_files
from danioflow.config.sources import SIMULATED, is_simulated
from danioflow.core.fingerprint import compute_fingerprint, list_libraries
from danioflow.io.checksums import get_checksum
from danioflow.io.provenance import Code
from danioflow.report.captions import write_caption
from danioflow.runner.workflow_state import get_deployment_methods, prepare_study
from danioflow.study.model import Recording
from danioflow.study.resolve_selection import create_study_selection

SCRIPTS = Path(str(workflow.current_basedir)).parent / "scripts"
STUDY = prepare_study(workflow, config)
CONFIG = STUDY.config
VIDEOS = [
    name
    for name, entry in STUDY.entries.items()
    if entry.source.is_video and name not in STUDY.absent_videos
]
STORED = [name for name in STUDY.entries if list_archived_files(name)]
EXPORTS = sorted(STUDY.entries.keys() - {*VIDEOS, *STORED, *STUDY.absent_videos})
LME4 = [name for name, own in CONFIG.response.items() if own.engine == "lme4"]


def build_constraint(names):
    """A wildcard constraint."""
    return "|".join(map(re.escape, names)) or "(?!)"


def to_json(value):
    return msgspec.json.encode(value).decode()


def describe_code(script, rerun_on_upgrade=True):
    path = SCRIPTS / f"{script}.py"
    return to_json(
        Code(compute_fingerprint(path), list_libraries(path), rerun_on_upgrade)
    )


def declare_figure(spec, directory):
    """Return the PDF, SVG and PNG outputs of a FigureSpec in results/STAGE/..."""
    _, stage, *scope = Path(directory).parts
    stem = f"{directory}/{spec.name}"
    image = report(
        f"{stem}.png",
        caption=write_caption(spec.caption),
        category="Quality control" if stage == "qc" else stage.capitalize(),
        labels={"of": " ".join(scope) or "study", "figure": spec.name},
    )
    return [f"{stem}.pdf", f"{stem}.svg", image]


def list_real_paths(recording):
    if recording in STUDY.absent_videos:
        return [STORED_TRACKS_PATH.format(recording=recording)]
    paths = STUDY.entries[recording].source.paths
    return [path for path in paths if not is_simulated(path, CONFIG)]


def get_recording_files(wildcards):
    paths = STUDY.entries[wildcards.recording].source.paths
    return [path for path in paths if "{" not in path]


def hash_undeclared_files(wildcards):
    """Snakemake takes braces for a wildcard, so such a path is a parameter and not an input."""
    paths = STUDY.entries[wildcards.recording].source.paths
    return [get_checksum(path) for path in paths if "{" in path]


def get_source(wildcards):
    return to_json(STUDY.entries[wildcards.recording].source)


def get_stage_settings(stage):
    return lambda wildcards: to_json(
        getattr(STUDY.get_stages(wildcards.recording), stage)
    )


def get_corrections(wildcards):
    return to_json(STUDY.corrections.get(wildcards.recording, []))


def get_correction_locations(wildcards, input):
    """It takes `input` so that Snakemake reruns nothing when rows only move."""
    return STUDY.correction_locations.get(wildcards.recording, [])


def get_settings(section):
    return lambda wildcards: to_json(getattr(CONFIG, section)[wildcards.name])


def get_selection(section):
    return lambda wildcards: to_json(STUDY.selections[section, wildcards.name])


def get_study_selection(wildcards):
    return to_json(
        create_study_selection([entry.recording for entry in STUDY.entries.values()])
    )


def get_ungrouped_recording(wildcards):
    """So that editing a genotype measures nothing again."""
    own = STUDY.entries[wildcards.recording].recording
    return to_json(
        Recording(own.name, "", {"arena": own.factors["arena"]}, events=own.events)
    )


def get_selected_files(section, pattern):
    """A file for each recording that an analysis reads."""
    return lambda wildcards: [
        pattern.format(recording=recording.name)
        for recording in STUDY.selections[section, wildcards.name].recordings
    ]


def get_simulated_entry(wildcards):
    path = SIMULATED + wildcards.file
    entry = next(
        entry for entry in STUDY.entries.values() if path in entry.source.paths
    )
    return to_json([entry.recording, entry.source])


def require_lme4():
    if (
        LME4
        and "CONDA" not in get_deployment_methods(workflow)
        and not find_spec("pymer4")
    ):
        sys.exit(
            f"response.{LME4[0]}: `engine: lme4` runs R in a conda environment of its own; "
            "install conda and add `--sdm conda` to the command, or remove `engine`"
        )


require_lme4()


wildcard_constraints:
    recording="[^/]+",
    name="[^/]+",
