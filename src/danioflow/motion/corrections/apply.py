"""Application of corrections to tracks: swap identities, blank an interval, set a position."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from danioflow.core.errors import InputError, format_suggestion
from danioflow.core.recording import RecordingInfo
from danioflow.io.store import CHANGED_PIXELS, TRACKS_SCHEMA, add_measure_fields, cast_chunk
from danioflow.motion.corrections.row import Correction
from danioflow.motion.track_arrays import create_animal_column, to_track_arrays

Records = np.ndarray  # a structured array of tracks, whose `animal` is an index into the animals


def apply_corrections(
    chunks: Iterable[pa.Table],
    corrections: Sequence[Correction],
    info: RecordingInfo,
    locations: Sequence[str] = (),
) -> Iterator[pa.Table]:
    """Yield the tracks in `chunks` with `corrections` applied in order.

    Raise InputError if a row names an animal that is not in `info`, or selects no frame.
    `locations` holds the sheet and row of each correction, for these errors.
    """
    prefixes = {row: f"{location}: " for row, location in zip(corrections, locations, strict=False)}
    if errors := [
        prefixes.get(row, "") + error
        for row in corrections
        for error in find_unknown_animal_errors([row], info)
    ]:
        raise InputError(*errors)
    unused = dict.fromkeys(corrections)
    stream: Iterable[Records] = (_to_records(chunk, info.animals) for chunk in chunks)
    for animal in {info.animals.index(row.animal) for row in corrections if row.action == "set"}:
        stream = _insert_missing_rows(stream, animal)
    swapped = {info.animals.index(name) for row in corrections if row.other for name in row.animals}
    for rows in _synchronize_animals(stream, sorted(swapped)):
        for correction in corrections:
            if _apply_row(correction, rows, info):
                unused.pop(correction, None)
        if len(rows):
            yield _to_table(rows.take(np.lexsort((rows["animal"], rows["frame"]))), info.animals)
    if unused:
        raise InputError(
            *(
                f"{prefixes.get(row, '')}{describe_row(row)}: the track has no frame then (the "
                f"recording ends at {info.duration_s:g} s); change the times or remove the row"
                for row in unused
            )
        )


def find_unknown_animal_errors(corrections: Sequence[Correction], info: RecordingInfo) -> list[str]:
    """Return an error message for each animal that `corrections` name and `info` lacks."""
    return [
        f"{describe_row(row)}: there is no animal '{name}'; {format_suggestion(name, info.animals)}"
        for row in corrections
        for name in row.animals
        if name not in info.animals
    ]


def describe_row(row: Correction) -> str:
    """Return the recording, action, animal and start of `row`, for error messages."""
    start = f" from frame {row.from_frame}" if row.from_frame else f" from {row.from_s or 0:g} s"
    return f"corrections of {row.recording}, {row.action} {row.animal}{start}"


def get_half_frame_s(info: RecordingInfo) -> float:
    """Return the tolerance within which a time in seconds selects a frame."""
    return 0.5 / (info.fps or 1e6)


def compare_to_interval(
    row: Correction, frame: np.ndarray, time_s: np.ndarray, info: RecordingInfo
) -> np.ndarray:
    """Return for each `frame` at `time_s`: -1 before the interval of `row`, 0 inside, 1 after."""
    in_frames = (row.from_frame, row.to_frame) != (None, None)
    first, last = (row.from_frame, row.to_frame) if in_frames else (row.from_s, row.to_s)
    values, tolerance = (frame, 0.5) if in_frames else (time_s, get_half_frame_s(info))
    if last is None and row.action == "set":
        last = first
    started = values >= (-np.inf if first is None else first - tolerance)
    ended = values >= (np.inf if last is None else last + tolerance)
    return ended.astype(np.int8) - ~started


def _to_records(chunk: pa.Table, animals: Sequence[str]) -> Records:
    """Copy the tracks in `chunk` to a writable structured array."""
    chunk = cast_chunk(chunk, add_measure_fields(TRACKS_SCHEMA, chunk.column_names))
    columns = {name: chunk[name].to_numpy() for name in chunk.column_names[1:]}
    columns = {"animal": to_track_arrays(chunk, animals).animal} | columns
    return np.asarray(np.rec.fromarrays(list(columns.values()), names=list(columns)))


def _to_table(rows: Records, animals: Sequence[str]) -> pa.Table:
    columns = {name: np.ascontiguousarray(rows[name]) for name in rows.dtype.names or ()}
    return pa.table(columns | {"animal": create_animal_column(columns["animal"], animals)})


def _apply_row(row: Correction, rows: Records, info: RecordingInfo) -> bool:
    """Apply `row` to `rows` in place, and return whether it selected any of them."""
    inside = compare_to_interval(row, rows["frame"], rows["time_s"], info) == 0
    animals, animal = [info.animals.index(name) for name in row.animals], rows["animal"]
    selected = inside & np.isin(animal, animals)
    if row.action == "swap":
        animal[selected] = np.where(animal[selected] == animals[0], *animals[::-1])
    else:
        position = (row.x, row.y) if row.action == "set" else (np.nan, np.nan)
        rows["x"][selected], rows["y"][selected] = position
        rows["uncertain"][selected], rows["heading"][selected] = False, np.nan
        if row.action != "set" and CHANGED_PIXELS in (rows.dtype.names or ()):
            rows[CHANGED_PIXELS][selected] = np.nan
    return bool(selected.any())


def _insert_missing_rows(chunks: Iterable[Records], animal: int) -> Iterator[Records]:
    """Add a NaN row for each frame in which `animal` has none, so that `set` can fill it."""
    frames, times_s = np.empty(0, np.int64), np.empty(0)
    for rows in chunks:
        is_animal = rows["animal"] == animal
        frames = np.append(frames[-1:], rows["frame"][is_animal])
        times_s = np.append(times_s[-1:], rows["time_s"][is_animal])
        if len(frames) > 1:
            expected = np.arange(frames[0], frames[-1], np.diff(frames).min())
            absent = np.setdiff1d(expected, frames)
            added = np.zeros(len(absent), rows.dtype)
            added["animal"], added["frame"] = animal, absent
            added["time_s"] = np.interp(absent, frames, times_s).round(9)
            for name in {"x", "y", "heading", CHANGED_PIXELS}.intersection(rows.dtype.names or ()):
                added[name] = np.nan
            rows = np.concatenate([rows, added])
        yield rows


def _synchronize_animals(chunks: Iterable[Records], animals: list[int]) -> Iterator[Records]:
    """Buffer the rows of `animals`, and yield each frame only once all of them have reached it.

    An export may list one animal after another, and each one's frames must ascend after a swap.
    """
    last_frames = dict.fromkeys(animals, -np.inf)
    released_frame, buffered = -np.inf, []
    for rows in chunks:
        for animal in animals:
            if (frames := rows["frame"][rows["animal"] == animal]).size:
                last_frames[animal] = frames.max()
        is_buffered = np.isin(rows["animal"], animals)
        buffered.append(rows.compress(is_buffered))
        ready = [rows.compress(~is_buffered)]
        if animals and min(last_frames.values()) > released_frame:
            released_frame, pending = min(last_frames.values()), np.concatenate(buffered)
            ready.append(pending.compress(pending["frame"] <= released_frame))
            buffered = [pending.compress(pending["frame"] > released_frame)]
        yield np.concatenate(ready)
    if buffered:
        yield np.concatenate(buffered)
