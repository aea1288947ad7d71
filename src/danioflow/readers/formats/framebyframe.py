"""FramebyFrame's tables: fullts, zhrs, exsecs, then f1, f2 ... for the wells.

NAME_RAWs.csv has the changed pixels of each frame, which are summed into bins as they are read.
NAME_middur.csv has the seconds of activity in each minute, timed at the minute's last frame.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from danioflow.core.errors import InputError
from danioflow.io import store
from danioflow.readers.header import Header
from danioflow.readers.model import Activity, Request
from danioflow.readers.table import Columns, File
from danioflow.readers.timestamps import MAX_TIME_S, list_day_night_events
from danioflow.readers.validation import check_bin_count
from danioflow.study.labels import parse_numeric_label

_WELL_KEY = re.compile(r"f\d{1,4}")
_MAX_FRAME_INTERVAL_S = 0.5


def recognises(file: File, request: Request) -> bool:
    header = file.header(["exsecs"])
    return header is not None and any(map(_WELL_KEY.fullmatch, header.keys))


def infer_events(file: File) -> list[dict[str, str]]:
    """Derive the standard 14 h light period from zhrs, the hours since lights-on."""
    if not (header := file.header(["exsecs"], ["zhrs"])):
        return []
    time_s, clock_h = (_parse_head(file, header, key)[:1] for key in ("exsecs", "zhrs"))
    return list_day_night_events(time_s[0], clock_h[0]) if len(time_s) and len(clock_h) else []


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Activity]:
    header = file.need_header(["exsecs"])
    time = header.need("exsecs")
    wells = [column for column, key in enumerate(header.keys) if _WELL_KEY.fullmatch(key)]
    if not wells:
        raise file.create_format_error("a table with the columns exsecs, f1, f2 ...")
    intervals_s = np.diff(_parse_head(file, header, "exsecs"))
    interval_s = float(np.median(intervals_s)) if len(intervals_s) else request.source.bin_s
    if not (interval_s and 1e-4 < interval_s < MAX_TIME_S):
        raise file.create_error("exsecs does not advance in its first rows; export it again")
    has_frames, bin_s = interval_s < _MAX_FRAME_INTERVAL_S, request.source.bin_s or 1.0
    if has_frames and interval_s > 1.01 * bin_s:
        raise file.create_error("`bin_s` is shorter than a frame; increase it")
    # The size limit applies to bins, so a frame counts as a fraction of one.
    bins_per_row = interval_s / bin_s if has_frames else 1
    batches = file.iter_batches(
        header.start,
        len(header.cells),
        [time, *wells],
        (),
        min(batch_rows, store.CHUNK_ROWS) * bins_per_row if has_frames else batch_rows,
        animals_per_row=len(wells) * bins_per_row,
    )
    names = [f"FISH{header.keys[column][1:]}" for column in wells]  # f1 would be row F
    ordered = _check_times_advance(batches, time)
    if has_frames:
        return _sum_frames(file, ordered, time, wells, names, interval_s, bin_s)
    return _read_bins(ordered, time, wells, names, interval_s)


def _parse_head(file: File, header: Header, key: str) -> np.ndarray:
    """Return the numbers in the first rows of the column `key`."""
    column = header.need(key)
    cells = (cell for row in file.rows[header.start :] for cell in row[column : column + 1])
    numbers = (parse_numeric_label(cell.replace(",", ".")) for cell in cells)
    return np.array([number for number in numbers if number is not None], float)


def _check_times_advance(batches: Iterable[Columns], time: int) -> Iterator[Columns]:
    last_s = -MAX_TIME_S
    for batch in batches:
        time_s = batch.numbers[time]
        is_valid = (np.diff(time_s, prepend=last_s) > 0) & (time_s < MAX_TIME_S)
        if not is_valid.all():
            raise InputError(
                f"{batch.where(int(is_valid.argmin()))}: exsecs is missing, or does not advance; "
                "correct it, or make each run a separate file"
            )
        last_s = time_s[-1]
        yield batch


def _read_bins(
    batches: Iterable[Columns], time: int, wells: list[int], names: list[str], interval_s: float
) -> Iterator[Activity]:
    """Yield the rows as bins that end at exsecs, to 0.1 s as in ZebraLab's own results."""
    last_end_s, unit, nominal_s = None, None, round(interval_s, 1)
    for batch in batches:
        end_s, values = np.round(batch.numbers[time], 1), [batch.numbers[c] for c in wells]
        if last_end_s is None:
            last_end_s = max(end_s[0] - nominal_s, 0)
            # The package's smoothed traces have the same columns, but sum changed pixels.
            is_seconds = not any(np.fmax.reduce(series[:10_000]) > 61 for series in values)
            unit = "s of middur" if abs(interval_s - 60) < 3 and is_seconds else None
        width_s = np.round(np.diff(end_s, prepend=last_end_s), 1)
        width_s[width_s > 1.5 * nominal_s] = nominal_s  # the rows before it were deleted
        last_end_s = end_s[-1]
        yield Activity.from_grid(
            names,
            values,
            start_s=np.round(end_s - width_s, 1),
            width_s=width_s,
            unit=unit,
            plates_only=True,
            where=batch.grid_locator,
        )


def _sum_frames(
    file: File,
    batches: Iterable[Columns],
    time: int,
    wells: list[int],
    names: list[str],
    frame_s: float,
    bin_s: float,
) -> Iterator[Activity]:
    """Yield the sums over `bin_s`. A bin in which a well has no value is a gap."""

    def build_table(bins: np.ndarray, sums: np.ndarray, end_s: float) -> Activity:
        start_s = np.round(bins * bin_s, 6)
        return Activity.from_grid(
            names,
            sums,
            start_s=start_s,
            width_s=np.round(np.minimum(bin_s, end_s - start_s), 6),
            unit="changed pixels",
            fps=round(1 / frame_s, 2),
            plates_only=True,
        )

    # The last bin of a batch may continue in the next one.
    open_bin, open_sums, end_s = np.empty(0), np.empty((len(wells), 0)), 0.0
    for batch in batches:
        end_s = batch.numbers[time][-1] + frame_s
        frame_bins = np.floor(np.round(batch.numbers[time] / bin_s, 6))
        first_rows = np.flatnonzero(np.diff(frame_bins, prepend=-np.inf))
        bins = frame_bins[first_rows]
        check_bin_count(file.name, batch.offset + batch.size, bins[-1] - bins[0], end_s)
        sums = np.array([_sum_runs(batch.numbers[column], first_rows) for column in wells])
        bins, sums = np.append(open_bin, bins), np.hstack([open_sums, sums])
        if len(bins) > 1 and bins[0] == bins[1]:
            sums[:, 1] = _sum_runs(sums[:, :2].ravel(), np.arange(len(wells)) * 2)
            bins, sums = bins[1:], sums[:, 1:]
        open_bin, open_sums = bins[-1:], sums[:, -1:]
        if len(bins) > 1:
            yield build_table(bins[:-1], sums[:, :-1], np.inf)
    yield build_table(open_bin, open_sums, end_s)


def _sum_runs(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the sum of `values` from each of `starts` to the next, or NaN if all are missing."""
    sums = np.add.reduceat(values, starts)
    if np.isfinite(sums).all():
        return sums
    is_finite = np.isfinite(values)
    sums = np.add.reduceat(np.where(is_finite, values, 0), starts)
    return np.where(np.logical_or.reduceat(is_finite, starts), sums, np.nan)
