"""The names of the recordings in a directory, and the exports that duplicate another."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from danioflow.readers.identify import RecordingProperties

# For each format, the part of a file's stem that differs between exports of one recording.
_EXPORT_VARIANTS = {
    "idtrackerai": r"_?(?:with_gaps|without_gaps|wo_gaps|validated|trajectories|tidy)",
    "idtracker": r"_nogaps",
    "deeplabcut": r"_filtered",
    "sleap": r"(?:\.\d{3}_.+)?\.analysis$",
    "toxtrac": r"_(?:realspace|0)$",
}
# Corrected exports are preferred, then the file types that keep the most metadata and precision.
_PREFERRED_WORDS = ("validated", "without_gaps", "wo_gaps", "nogaps", "realspace")
_PREFERRED_SUFFIXES = (".h5", ".npz", ".npy", ".slp", ".parquet")


class FoundRecording(NamedTuple):
    """A recording's `path` or glob, relative to the study, and the `files` that it names."""

    stem: str
    path: Path
    files: list[Path]
    properties: RecordingProperties


def find_duplicate_exports(recordings: Sequence[FoundRecording]) -> dict[Path, Path]:
    """Map the path of each redundant export in `recordings` to that of the preferred one."""
    exports = defaultdict(list)
    for recording in recordings:
        if recording.properties.format != "video":
            exports[_get_export_key(recording)].append(recording)
    duplicates: dict[Path, Path] = {}
    for candidates in exports.values():
        preferred, *others = sorted(candidates, key=_rank_export)
        duplicates |= {other.path: preferred.path for other in others}
    return duplicates


def find_source_videos(recordings: Sequence[FoundRecording]) -> dict[Path, Path]:
    """Map each export that is named after a video in its directory to that video."""
    videos = {
        (each.path.parent, each.stem): each.path
        for each in recordings
        if each.properties.format == "video"
    }
    return {
        each.path: videos[key]
        for each in recordings
        if each.properties.format != "video"
        and (key := (each.path.parent, re.split(r"DLC_|\.(?!\d)", each.stem)[0])) in videos
    }


def name_recordings(recordings: Sequence[FoundRecording]) -> list[str]:
    """Return each recording's stem, or where stems repeat, the directories in which they differ."""
    indices_by_stem = defaultdict(list)
    for index, recording in enumerate(recordings):
        indices_by_stem[recording.stem.casefold()].append(index)
    prefixes = [""] * len(recordings)
    for indices in indices_by_stem.values():
        directories = [recordings[index].path.parent.parts for index in indices]
        shared = set.intersection(*map(set, directories))
        for index, parts in zip(indices, directories, strict=True):
            prefixes[index] = "_".join(part for part in parts if part not in shared)
    return [
        prefix
        if prefix and prefixes.count(prefix) == 1
        else f"{prefix}_{recording.stem}".lstrip("_")
        for prefix, recording in zip(prefixes, recordings, strict=True)
    ]


def _get_export_key(recording: FoundRecording) -> tuple[object, ...]:
    """Return a key that only the exports of one recording by one tracker share."""
    format_name, directory = recording.properties.format or "", recording.path.parent
    stem = recording.stem.casefold()
    if format_name == "idtrackerai" and directory.name.endswith("_csv"):
        stem, directory = directory.name.casefold().removesuffix("_csv"), directory.parent
    if format_name in _EXPORT_VARIANTS:
        stem = re.sub(_EXPORT_VARIANTS[format_name], "", stem)
    return (
        format_name,
        directory,
        stem,
        recording.properties.parts,
        recording.properties.animal_count,
    )


def _rank_export(recording: FoundRecording) -> tuple[object, ...]:
    """Return a sort key that is smallest for the preferred export."""
    name = "/".join(recording.path.parts[-2:]).casefold()
    return (
        bool(recording.properties.problem),
        [word not in name for word in _PREFERRED_WORDS],
        [recording.path.suffix.lower() != suffix for suffix in _PREFERRED_SUFFIXES],
        len(recording.path.parts),
        len(name),
    )
