"""From a row of the recordings sheet to its files, or to the stored tracks that replace them."""

import glob
from pathlib import Path

from msgspec.structs import replace

from danioflow.config.archived import list_archived_files
from danioflow.config.model import Config
from danioflow.core.errors import InputError, describe_encoding_error, format_suggestion
from danioflow.core.plates import normalize_arena_name
from danioflow.core.recording import IMAGE_SUFFIXES, VIDEO_SUFFIXES, RecordingSource
from danioflow.readers.names import normalize_format_name
from danioflow.readers.sidecars import append_sidecars
from danioflow.study.labels import sort_labels
from danioflow.study.sheet_schemas import RecordingRow
from danioflow.study.stored_tracks import TrackingOrigin, is_video_absent, read_origin

SIMULATED = "resources/simulated/"


def resolve_source(
    row: RecordingRow, config: Config
) -> tuple[RecordingSource, TrackingOrigin | None]:
    """Return the row's source, and the origin of its stored tracks if it is a tracked video."""
    if encoding_error := describe_encoding_error(row.path):
        raise InputError(encoding_error)
    path = Path(row.path.replace("\\", "/")).expanduser()
    pattern = str(path)
    cells = {key: getattr(row, key) for key in ("fps", "px_per_mm", "animals", "part", "bin_s")}
    errors: dict[str, InputError] = {}
    for key, parse in {
        "paths": lambda: (
            list_archived_files(row.recording)
            or ((row.path,) if is_simulated(row.path, config) else _expand_pattern(path, row.path))
        ),
        "arena": lambda: normalize_arena_name(row.arena),
        "format": lambda: _parse_format(row.format),
    }.items():
        try:
            cells[key] = parse()
        except InputError as error:
            errors[key] = error
    source, origin = replace(RecordingSource((pattern,)), **cells), None
    may_be_video = source.is_video or ("paths" in errors and not path.suffix)
    if may_be_video and errors.keys() <= {"paths"}:
        origin = read_origin(row.recording, source)
    if origin and is_video_absent(origin, pattern, cells.get("paths", ())):
        return replace(source, paths=origin.list_paths(pattern)), origin
    if errors:
        raise InputError(*(problem for error in errors.values() for problem in error.problems))
    if not source.is_video:
        source = replace(source, paths=append_sidecars(source.paths))
    return source, origin


def is_simulated(path: str, config: Config) -> bool:
    """Whether the workflow generates the recording at `path`, according to `config`."""
    return config.simulated and path.startswith(SIMULATED)


def _parse_format(raw_text: str | None) -> str | None:
    return normalize_format_name(raw_text) if raw_text and raw_text.casefold() != "video" else None


def _expand_pattern(path: Path, raw_text: str) -> tuple[str, ...]:
    """Return the files that `path`, a file, a directory or a glob, names, in natural order.

    `raw_text` is its cell, for error messages.
    """
    if path.is_file():
        return (str(path),)
    # A name that contains [ ] is matched literally first, and only then as a glob pattern.
    candidates = (
        path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    )
    files = [
        file for file in candidates if file.is_file() and not file.name.startswith((".", "~$"))
    ]
    if path.is_dir() and any(file.suffix.lower() in IMAGE_SUFFIXES for file in files):
        files = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES]
    if not files:
        siblings = [str(file) for file in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = (
            format_suggestion(str(path), siblings)
            if siblings
            else "paths start at the study directory"
        )
        raise InputError(f"there is no file {raw_text}; {hint}")
    if len({RecordingSource((str(file),)).is_video for file in files}) > 1:
        raise InputError(f"{raw_text} holds both video and other files; narrow it, as in *.mp4")
    return tuple(sort_labels(map(str, files)))
