"""The layout of an archive: stored recordings, and files from outside the study directory."""

import hashlib
from pathlib import Path, PureWindowsPath

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from danioflow.config.model import Stages
from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingSource
from danioflow.io.paths import ACTIVITY_PATH, RECORDING_INFO_PATH, TRACKS_PATH
from danioflow.motion.corrections.row import Correction

DATA_DIRECTORY = Path("archive-data")
ARCHIVED_RESULTS = {
    "tracks.parquet": TRACKS_PATH,
    "activity.parquet": ACTIVITY_PATH,
    "info.json": RECORDING_INFO_PATH,
}


class Origin(Struct, frozen=True):
    """What a recording's stored tracks and activity were made from."""

    source: RecordingSource
    stages: Stages
    corrections: list[Correction]
    checksums: list[str]  # of source.paths


def get_archive_path(raw_path: str) -> Path:
    """Return where an archive of format version 1 keeps the file named `raw_path`."""
    path = PureWindowsPath(raw_path)  # accepts both separators, and POSIX and Windows roots
    if not (path.anchor or ".." in path.parts or raw_path.startswith("~")):
        return Path(*path.parts)
    digest = hashlib.sha256(path.parent.as_posix().encode()).hexdigest()[:8]
    return DATA_DIRECTORY / "outside" / digest / path.name


def locate_file(raw_path: str) -> str:
    """Return the archive's copy of the external file `raw_path`, or `raw_path` without one."""
    archive_path = get_archive_path(raw_path)
    return (
        str(archive_path)
        if archive_path.is_relative_to(DATA_DIRECTORY) and archive_path.exists()
        else raw_path
    )


def get_store(recording: str) -> Path:
    """Return the directory of an archive that holds the tracks and activity of `recording`."""
    return DATA_DIRECTORY / "recordings" / recording


def list_archived_files(recording: str) -> tuple[str, ...]:
    """Return the files that replace `recording` in an archive. Outside one there are none."""
    store = get_store(recording)
    return (
        tuple(str(store / part) for part in ARCHIVED_RESULTS)
        if (store / "origin.json").exists()
        else ()
    )


def read_origin(recording: str) -> Origin:
    """Return the origin of the archived tracks and activity of `recording`."""
    return msgspec.json.decode((get_store(recording) / "origin.json").read_bytes(), type=Origin)


def validate_archived_origin(
    recording: str, source: RecordingSource, stages: Stages, corrections: list[Correction]
) -> None:
    """Raise InputError if the archived tracks were made with other settings or corrections."""
    origin = read_origin(recording)
    current = Origin(
        replace(source, paths=origin.source.paths),
        stages.extract_stages(),
        corrections,
        origin.checksums,
    )
    if current != origin:
        raise InputError(
            f"the archive holds tracks of '{recording}' that were made with other settings or "
            f"corrections; undo the change, or delete {get_store(recording)} to start from "
            f"{origin.source.paths[0]}"
        )
