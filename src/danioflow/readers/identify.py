"""Inspection of a recording's files, for drafting a study. Invalid input raises no error here."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from danioflow.core.errors import InputError
from danioflow.core.plates import STANDARD_PLATES, get_plate
from danioflow.core.recording import RecordingSource
from danioflow.readers.animals import infer_arena, list_boxes, list_parts
from danioflow.readers.detection import detect_format, iter_recognised_files, open_files
from danioflow.readers.loading import load_recording
from danioflow.readers.model import Activity, Factors, Request, Tracks
from danioflow.readers.registry import ModuleReader
from danioflow.readers.settings import ImportSettings


class RecordingProperties(NamedTuple):
    """The properties of a recording that its files show."""

    format: str | None  # None if the file is not a recording
    parts: tuple[str, ...] = ()  # the values for `part`, if there are several
    arena: str | None = None  # inferred from the animals' names
    needs_fps: bool = False
    needs_bin_s: bool = False
    animal_count: int = 0  # the count over all parts
    sibling_glob: str | None = None  # a glob in the file's directory, for a multi-file recording
    unit: str | None = None
    headerless: bool = False  # so its columns may be any wells
    events: Sequence[dict[str, str]] = ()  # rows of the events sheet
    problem: str = ""  # the error message, if the files are not recognised or are damaged


def identify_recording(paths: Path | Sequence[Path]) -> RecordingProperties:
    """Inspect `paths`, one file or all files of a recording. Text is read up to 16 MB.

    The arena of a multi-file recording needs all of its files. For a damaged file, only `format`
    and `problem` are set.
    """
    request = _build_request([paths] if isinstance(paths, Path) else paths)
    try:
        format_name, files, table = load_recording(request, head_only=True)
    except InputError as error:
        return RecordingProperties(_detect_first_format(request), problem=str(error))
    arena, reader = infer_arena(table), ModuleReader(format_name)
    if format_name == "ethovision" and len(files) < files[0].sheet_count:  # a sheet per well
        arena = name if (name := f"plate{files[0].sheet_count}") in STANDARD_PLATES else arena
    parts = list_parts(table)
    if len(parts) < 2 and (plate := get_plate(arena)):
        parts = list_boxes(table.animal.names, plate)
    return RecordingProperties(
        format=format_name,
        parts=tuple(parts) if len(parts) > 1 else (),
        arena=arena,
        needs_fps=isinstance(table, Tracks) and table.time_s is None and not table.fps,
        needs_bin_s=isinstance(table, Activity) and table.start_s is None,
        animal_count=len(table.animal.names),
        sibling_glob=reader.get_sibling_glob(files[0].path.name),
        unit=table.unit,
        headerless=isinstance(table, Activity) and table.headerless,
        events=reader.infer_events(files[0]),
    )


def read_recording_factors(paths: Sequence[Path]) -> Factors:
    """Return the per-animal variables in the recording `paths`, such as the dose.

    The result is empty if a file has none, or if an animal occurs in several files.
    """
    request, factors = _build_request(paths), Factors()
    try:
        for format_name, file in iter_recognised_files(request, head_only=False, notes=[]):
            file_factors = ModuleReader(format_name).read_factors(file, request)
            if not file_factors or not factors.keys().isdisjoint(file_factors):
                return {}
            factors |= file_factors
    except InputError:
        return {}
    return factors


def _build_request(paths: Sequence[Path]) -> Request:
    return Request(RecordingSource(tuple(map(str, paths))), ImportSettings())


def _detect_first_format(request: Request) -> str | None:
    """Return the format of the first file, or None if it has none or cannot be opened."""
    try:
        files = open_files(request.source.paths[0], head_only=True)
        return next(filter(None, (detect_format(file, request) for file in files)), None)
    except InputError:
        return None
