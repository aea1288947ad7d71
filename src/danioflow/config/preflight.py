"""Finding the input errors that would otherwise show only after hours of tracking."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from danioflow.config.archived import list_archived_files
from danioflow.config.registry import ANALYSES
from danioflow.config.study import Study, load_study
from danioflow.core.errors import InputError
from danioflow.core.plates import get_plate
from danioflow.core.recording import RecordingInfo, RecordingSource
from danioflow.io.paths import RECORDING_INFO_PATH

if TYPE_CHECKING:
    from danioflow.study.selection import SelectedAnimals

_DENSE_INTERVAL_S = 10  # 96 wells reach the trial limit within 2.5 days


def run_preflight() -> None:
    """Check the study against the headers of its videos, if any is still to be tracked."""
    study = load_study()
    _validate_dense_schedules(study)
    videos = {
        name: entry.source
        for name, entry in study.entries.items()
        if entry.source.is_video and Path(entry.source.paths[0]).exists()
    }
    if all(Path(RECORDING_INFO_PATH.format(recording=name)).exists() for name in videos):
        return
    selected_names = [
        name
        for selection in study.selections.values()
        for name in selection.where.get("animal", ())
    ]
    infos = {}
    for name, source in videos.items():
        # An unreadable video fails its own job immediately, without blocking the other jobs.
        with suppress(InputError):
            infos[name] = _predict_info(source, selected_names)
    _validate_analyses(study, infos)


def _validate_dense_schedules(study: Study) -> None:
    """Read the exports of analyses whose events could exceed the limits.

    The analysis's own job checks the limits too, but other jobs expand the same events first.
    """
    selections = {
        key: selection
        for key, selection in study.selections.items()
        if ANALYSES[key[0]].select_trials
        and any(
            event.every_s and event.every_s < _DENSE_INTERVAL_S and not event.times
            for recording in selection.recordings
            for event in recording.events or ()
        )
    }
    if not selections:
        return
    from danioflow.readers.api import import_recording

    infos = {}
    for name in {
        recording.name for selection in selections.values() for recording in selection.recordings
    }:
        source, settings = study.entries[name].source, study.get_stages(name).importing
        if not source.is_video and not list_archived_files(name):
            with suppress(InputError):  # reported by the recording's own job
                infos[name] = import_recording(source, settings, _discard_chunks, _discard_chunks)
    _validate_analyses(dataclasses.replace(study, selections=selections), infos)


def _validate_analyses(study: Study, infos: Mapping[str, RecordingInfo]) -> None:
    """Raise InputError with the errors of the analyses whose recordings are all in `infos`."""
    problems: list[str] = []
    for key, selection in study.selections.items():
        if all(recording.name in infos for recording in selection.recordings):
            try:
                select_analysis_animals(study, key, infos)
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(*problems)


def _discard_chunks(_: object) -> None:
    pass


def _predict_info(source: RecordingSource, selected_names: Sequence[str]) -> RecordingInfo:
    """Return the metadata of the untracked video `source`, from its header and its arena.

    A tank with an unknown number of fish is assumed to hold the `selected_names` of `where`.
    """
    from danioflow.video.source import probe_video

    plate = get_plate(source.arena)
    animals = plate.wells if plate else list(map(str, range(1, (source.animals or 10) + 1)))
    if not (plate or source.animals):
        animals = list(dict.fromkeys([*animals, *selected_names]))
    return RecordingInfo("video", tuple(animals), probe_video(source).duration_s)


def select_analysis_animals(
    study: Study, key: tuple[str, str], infos: Mapping[str, RecordingInfo]
) -> SelectedAnimals:
    """Return the animals of the analysis whose section and name are `key`, or raise InputError."""
    from danioflow.study.selection import select_animals, select_trials

    section, name = key
    selection, settings = study.selections[key], getattr(study.config, section)[name]
    if (select := ANALYSES[section].select_trials) and (
        selected := select(selection, settings, infos)
    ):
        return selected
    if selection.columns.get("group") in selection.event_columns:
        # The light changes of a video are unknown until it is tracked.
        with suppress(InputError):
            return select_trials(selection, infos)
        selection = replace(selection, columns={}, reference=None)
    return select_animals(selection, infos)
