"""`danioflow check`: how a study and its recordings are read."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from danioflow.cli.analysis_descriptions import describe_analysis
from danioflow.config.archived import list_archived_files
from danioflow.config.registry import ANALYSES
from danioflow.config.study import Study, read_study
from danioflow.core.errors import InputError, format_list
from danioflow.core.plates import get_plate
from danioflow.core.recording import RecordingInfo
from danioflow.io.store import read_json
from danioflow.motion.corrections.apply import find_unknown_animal_errors
from danioflow.motion.well_settings import WellSettings
from danioflow.quality.metadata import format_flags
from danioflow.study.events import expand_events, find_dark_periods
from danioflow.study.model import Recording, RecordingEntry
from danioflow.study.stored_tracks import ABSENT_VIDEO_NOTE

_MAX_PLATE_MAPS = 24  # distinct ones; each takes a moment to draw


def check_study(output_directory: Path) -> Iterator[str]:
    """Yield lines to print, and draw previews in `output_directory`.

    At the end, raise InputError with all errors, if any.
    """
    study, problems = read_study()
    infos: dict[str, RecordingInfo] = {}
    for name, entry in study.entries.items():
        if not (name in study.absent_videos or Path(entry.source.paths[0]).exists()):
            yield f"{name}: simulated, and not yet generated"
            continue
        try:
            infos[name], details = _inspect_recording(study, entry, output_directory)
        except InputError as error:
            problems += [f"{entry.location} ({name}): {problem}" for problem in error.problems]
            continue
        problems += [
            f"{location}: {problem}"
            for row, location in zip(
                study.corrections.get(name, []),
                study.correction_locations.get(name, []),
                strict=True,
            )
            for problem in find_unknown_animal_errors([row], infos[name])
        ]
        summary = _summarize_metadata(
            infos[name], "well" if get_plate(entry.source.arena) else "track"
        )
        yield "\n  ".join([f"{name}: {summary}", *_list_remarks(entry, infos[name]), *details])
    yield from _draw_plate_maps(study, output_directory)
    for key in study.selections:
        try:
            yield "\n  ".join(describe_analysis(study, key, infos))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    factors = sorted(
        key for entry in study.entries.values() for key in _list_factors(entry.recording)
    )
    if factors and not any(settings.compare for *_, settings in study.config.iter_analyses()):
        yield f"No analysis compares groups. To do so, give one `compare: {factors[0]}`."


def _list_factors(recording: Recording) -> list[str]:
    """Return the column of each non-empty factor cell of the animals of `recording`."""
    return [
        key for animal in recording.animals.values() for key, cell in animal.factors.items() if cell
    ]


def _inspect_recording(
    study: Study, entry: RecordingEntry, output_directory: Path
) -> tuple[RecordingInfo, list[str]]:
    """Return a recording's metadata, from a sample of a video, and further lines to print."""
    stages = study.get_stages(entry.recording.name)
    if stored := list_archived_files(entry.recording.name):
        return read_json(stored[-1], RecordingInfo), [
            "Its tracks and activity come from the archive."
        ]
    if entry.recording.name in study.absent_videos:
        return study.tracking_origins[entry.recording.name].info, [ABSENT_VIDEO_NOTE]
    if not entry.source.is_video:
        return _inspect_export(study, entry)
    from danioflow.figures.preview import draw_candidates, draw_preview
    from danioflow.figures.theme import save_figure
    from danioflow.tracking.hypotheses import CalibrationError
    from danioflow.tracking.pipeline import preview_recording

    output_directory.mkdir(parents=True, exist_ok=True)
    path = output_directory / f"{entry.recording.name}.png"
    try:
        video_preview = preview_recording(entry.source, stages.tracking)
    except CalibrationError as error:
        if error.image is None:
            raise
        save_figure(draw_candidates(error.image, error.candidates, error.origin), [path])
        raise InputError(f"{error}; see {path}") from error
    save_figure(draw_preview(video_preview), [path])
    return video_preview.info, [f"{len(video_preview.animals)} animals found: see {path}"]


def _inspect_export(study: Study, entry: RecordingEntry) -> tuple[RecordingInfo, list[str]]:
    """Import the export of `entry`, and return its metadata and lines that describe its wells."""
    from danioflow.motion.wells import describe_wells, find_wells
    from danioflow.readers.api import import_recording

    name, tracks = entry.recording.name, list[Any]()
    info = import_recording(
        entry.source, study.get_stages(name).importing, tracks.append, lambda _: None
    )
    if not tracks or not get_plate(entry.source.arena):
        return info, []
    customized = {
        f" in {section}.{key}": get_wells(settings)
        for section, key, settings in study.config.iter_analyses()
        if (get_wells := ANALYSES[section].get_well_settings)
        and get_wells(settings) != WellSettings()
    }
    lines = []
    for label, settings in ({"": WellSettings()} | customized).items():
        wells = find_wells(tracks[0], info, entry.source.arena, settings, name)
        lines.append(f"Wells{label}: {describe_wells(wells, info.length_unit)}")
    return info, lines


def _summarize_metadata(info: RecordingInfo, noun: str) -> str:
    """Return one line with the format, size and units in `info`. `noun` is "well" or "track"."""
    count = len(info.animals)
    summary = [info.format, f"{count} {noun}{'s' * (count > 1)}", f"{info.duration_s:,.6g} s"]
    if info.length_unit:
        summary += [
            f"{info.fps:.4g} frames a second" if info.fps else "",
            f"positions in {info.length_unit}",
        ]
    else:
        summary += [f"{info.bin_s:g} s bins", f"activity in {info.activity_unit}"]
    if info.format != "video":
        summary.append(f"{100 * info.missing:.3g}% gaps" if info.missing else "no gaps")
    return ", ".join(filter(None, summary)).replace("in unknown", "in an unknown unit")


def _list_remarks(entry: RecordingEntry, info: RecordingInfo) -> list[str]:
    """Return sentences on the flags, missing animals, events and dark periods of `entry`."""
    remarks = [*format_flags(info), *info.notes, *entry.notes]
    listed = [name for name, animal in entry.recording.animals.items() if not animal.exclude]
    if absent := [name for name in listed if name not in info.animals]:
        remarks.append(f"In the sheets, but not in the recording: {format_list(absent)}.")
    events = entry.recording.events or ()
    if late := [f"{event.time_s:g} s" for event in events if event.time_s >= info.duration_s]:
        remarks.append(f"Events after its end: {format_list(late)}.")
    timeline = expand_events(entry.recording, info)
    if counts := Counter(event.stimulus for event in timeline if event.time_s < info.duration_s):
        remarks.append(
            f"Events: {format_list(f'{count} {name}' for name, count in counts.items())}."
        )
    if dark := find_dark_periods(timeline, info.duration_s):
        remarks.append(
            f"Dark: {format_list((f'{start:g} to {end:g} s' for start, end in dark), 4)}."
        )
    return remarks


def _draw_plate_maps(study: Study, output_directory: Path) -> Iterator[str]:
    """Draw each distinct layout, by the first column that distinguishes its wells."""
    from danioflow.figures.plate_map import draw_plate_map
    from danioflow.figures.theme import save_figure

    compared = [selection.columns.get("group", "") for selection in study.selections.values()]
    drawn: set[object] = set()
    for name, (recording, source, *_) in study.entries.items():
        if not (plate := get_plate(source.arena)) or not recording.animals:
            continue
        factors = _list_factors(recording)
        column = next((key for key in compared if key in factors), next(iter(factors), ""))
        labels = {
            well: animal.factors.get(column, "") for well, animal in recording.animals.items()
        }
        excluded = {well for well, animal in recording.animals.items() if animal.exclude}
        layout = (plate, frozenset(labels.items()), frozenset(excluded))
        if layout in drawn:
            continue
        drawn.add(layout)
        if len(drawn) > _MAX_PLATE_MAPS:
            yield f"Only the first {_MAX_PLATE_MAPS} plate maps are drawn."
            return
        output_directory.mkdir(parents=True, exist_ok=True)
        path = output_directory / f"{name}_plate_map.png"
        save_figure(draw_plate_map(plate, labels, excluded, name, column), [path])
        yield f"Plate map of {name}, and of any with the same layout: {path}"
