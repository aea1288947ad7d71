"""The entry points for reading an export, from Python and from the workflow."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pyarrow as pa

from danioflow.core.errors import InputError
from danioflow.core.plates import get_plate
from danioflow.core.recording import RecordingInfo, RecordingSource
from danioflow.io import store
from danioflow.readers.animals import get_tanks, select_animals
from danioflow.readers.loading import load_recording
from danioflow.readers.metadata import summarize_activity, summarize_tracks
from danioflow.readers.model import Activity, ParsedTable, Request, Tracks
from danioflow.readers.normalization import convert_to_mm, normalize_activity, normalize_tracks
from danioflow.readers.settings import ImportSettings
from danioflow.readers.spill_buffer import ChunkBuffer, SpillBuffer
from danioflow.readers.validation import check_bin_count

# pandas is imported on first use. Its annotations are quoted, since `inspect.signature` would
# otherwise evaluate them.
if TYPE_CHECKING:
    import pandas as pd

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
ChunkWriter = Callable[[Iterable[pa.Table]], None]


def read_tracks(
    path: Paths,
    *,
    fps: float | None = None,
    format: str | None = None,
    part: str | int | None = None,
    arena: str | None = None,
    **settings: Any,
) -> "pd.DataFrame":  # noqa: UP037
    """Return `animal, frame, time_s, x, y, uncertain, heading`, in the file's unit. Gaps are NaN.

    `path` is a file, or a list of the files of one recording. `fps` is for a file without times,
    and `format` overrides the detected format. Without `part`, all trials of a file are read, and
    each animal's name is prefixed with its trial. If `arena` is a plate, animals are named as
    wells. `settings` are the fields of `ImportSettings`, such as `body_part` and `min_likelihood`.
    The table's `attrs` hold `format`, `unit`, `fps`, `y_direction`, `notes`, the file's own
    `px_per_mm` or None, and `tanks`: each animal's arena, if there are several.
    """
    request = _build_request(path, settings, fps=fps, format=format, part=part, arena=arena)
    format_name, table = _read_recording(request, all_parts=True)
    if not isinstance(table, Tracks):
        raise InputError(f"{table.name}: it holds activity, not tracks; use read_activity")
    (tracks,) = normalize_tracks(table, [table], request)
    return _to_data_frame(
        tracks,
        store.TRACKS_SCHEMA,
        format=format_name,
        fps=tracks.fps,
        y_direction=tracks.y_direction,
        tanks=get_tanks(tracks, get_plate(arena)),
        px_per_mm=tracks.px_per_mm,
    )


def read_activity(
    path: Paths,
    *,
    bin_s: float | None = None,
    format: str | None = None,
    part: str | int | None = None,
    arena: str | None = None,
    **settings: Any,
) -> "pd.DataFrame":  # noqa: UP037
    """Return `animal, start_s, width_s, activity`, in the file's unit.

    `bin_s` is the bin width in seconds, for a file without times. The other arguments are those
    of `read_tracks`. The table's `attrs` hold `format`, `unit`, `bin_s` and `notes`, and
    `measures`: the unit of each further column, such as ZebraBox's `burdur`.
    """
    settings = {"ethovision_measure": "activity"} | settings
    request = _build_request(path, settings, bin_s=bin_s, format=format, part=part, arena=arena)
    format_name, table = _read_recording(request, all_parts=True)
    if not isinstance(table, Activity):
        raise InputError(f"{table.name}: it holds tracks, not activity; use read_tracks")
    (bins,) = normalize_activity(table, [table], request)
    measures = bins.get_measure_units()
    schema = store.add_measure_fields(store.ACTIVITY_SCHEMA, measures)
    return _to_data_frame(
        bins, schema, format=format_name, bin_s=bins.nominal_width_s, measures=measures
    )


def import_recording(
    source: RecordingSource,
    settings: ImportSettings,
    write_tracks: ChunkWriter,
    write_activity: ChunkWriter,
) -> RecordingInfo:
    """Read `source` in bounded memory, and return its metadata.

    Either `write_tracks` or `write_activity` is called, once, with the table's chunks. Positions
    are converted to mm if the scale is known.
    """
    request, spill_buffer = Request(source, settings), SpillBuffer()
    format_name, index = _read_recording(request, all_parts=False, spill_buffer=spill_buffer)
    if isinstance(index, Tracks):
        chunks, write = ChunkBuffer(store.TRACKS_SCHEMA, index), write_tracks
        normalized = normalize_tracks(index, spill_buffer.iter_groups(index), request)
        scaled = (convert_to_mm(tracks, source.px_per_mm) for tracks in normalized)
        info, span_s = summarize_tracks(format_name, index, chunks.store_each(scaled), source)
    else:
        assert isinstance(index, Activity)
        schema = store.add_measure_fields(store.ACTIVITY_SCHEMA, index.get_measure_units())
        chunks, write = ChunkBuffer(schema, index), write_activity
        bins = normalize_activity(index, spill_buffer.iter_groups(index), request)
        info, span_s = summarize_activity(format_name, index, chunks.store_each(bins))
    bin_count = len(info.animals) * span_s / info.bin_s
    check_bin_count(index.name, chunks.row_count, bin_count, info.duration_s)
    chunks.schema = chunks.schema.with_metadata(store.encode_metadata(info))
    write(chunks)
    return info


def _build_request(path: Paths, settings: dict[str, Any], part: object, **source: Any) -> Request:
    """Validate the arguments of `read_tracks` or `read_activity`."""
    for key in ("fps", "bin_s"):
        if source.get(key) is not None and not 0 < source[key] < math.inf:
            raise InputError(f"`{key}` must be a positive number, not {source[key]}")
    if "matrix_wells" in settings:
        settings["matrix_wells"] = list(map(str, settings["matrix_wells"]))
    try:
        validated = msgspec.convert(settings, ImportSettings, from_attributes=True)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}; see danioflow.readers.settings.ImportSettings") from None
    if not (paths := tuple(map(str, [path] if isinstance(path, str | os.PathLike) else path))):
        raise InputError("the list of files is empty")
    return Request(
        RecordingSource(paths, part=None if part is None else str(part), **source), validated
    )


def _read_recording(
    request: Request, all_parts: bool, spill_buffer: SpillBuffer | None = None
) -> tuple[str, ParsedTable]:
    """Return the format name, and the joined table of the selected part."""
    format_name, _, table = load_recording(request, spill_buffer=spill_buffer)
    if len(table):
        iter_groups = spill_buffer.iter_groups if spill_buffer else lambda tracks: [tracks]
        table = select_animals(table, request, all_parts, iter_groups)
    if not len(table):
        raise InputError(f"{table.name}: it holds no measurements; export it again")
    return format_name, table


def _to_data_frame(table: ParsedTable, schema: pa.Schema, **attrs: object) -> "pd.DataFrame":  # noqa: UP037
    """Return the columns of `table` in `schema`, and `part`, without copying writable arrays."""
    import pandas as pd

    columns: dict[str, Any] = {}
    for name in [*schema.names, "part"]:
        if isinstance(column := getattr(table, name), np.ndarray):
            columns[name] = np.require(column, requirements="W")
        elif column is not None:
            columns[name] = pd.Categorical.from_codes(column.codes, column.names, validate=False)
    data_frame = pd.DataFrame(columns, copy=False)
    data_frame.attrs = {**attrs, "unit": table.unit, "notes": table.notes}
    return data_frame
