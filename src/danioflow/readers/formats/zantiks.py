"""Zantiks' results: a row for each bin or frame, and columns for each arena, between Info lines.

The script that ran chooses the column names, so they are matched by their words. TIME is the end
of a bin, from the start of the script. Distances are in mm or pixels; the file does not say which.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from danioflow.core.errors import InputError, format_list
from danioflow.core.plates import get_plate
from danioflow.readers.header import Header
from danioflow.readers.model import Activity, ParsedTable, Request
from danioflow.readers.table import File, RowFilter
from danioflow.readers.timestamps import MAX_TIME_S
from danioflow.readers.wide_tables import Point, find_column_pairs, read_points

_TIME_KEYS = ("runtime", "time")
_BIN_KEYS = ("time_bin", "bin_num", "bin_number")
_INFO_LABELS = ("Info", "INFO", "info")
_ARENA_KEY = re.compile(r"(?:([a-z_]{1,50})_)?([a-p]\d{1,3})(_z\d+)?(?:_([a-z_]{1,50}))?")
_MEASURE_PATTERNS = {"distance": r"z?d|.*dist.*", "": "", "MSD": r".*(msd|activity).*", "x": "x"}
_MAX_INTERVAL_ERROR = 0.25  # of a regular bin, as a fraction of its width


class _Column(NamedTuple):
    position: int
    arena: str
    zone: str  # empty for the whole arena
    measure: str | None  # a key of _MEASURE_PATTERNS, or None for another one


def recognises(file: File, request: Request) -> bool:
    if not (header := file.header(_TIME_KEYS)) or not any(map(_ARENA_KEY.fullmatch, header.keys)):
        return False
    return (
        _has_info_rows(file)
        or header.find("runtime", *_BIN_KEYS) is not None
        or any(c.zone or c.measure in ("distance", "MSD") for c in _parse_columns(header))
    )


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[ParsedTable]:
    header = file.need_header(_TIME_KEYS)
    columns, time = _parse_columns(header), header.need(*_TIME_KEYS)
    # An Info line has the time in its first cell, and that word in its second.
    row_filter = RowFilter(time + 1, _INFO_LABELS, negate=True)
    if not any(column.measure == "x" for column in columns):
        yield from _read_bins(file, request, header, columns, row_filter, batch_rows)
        return
    pairs = find_column_pairs(header)
    names = _name_arenas(file, request, list(pairs))
    points = [Point(n, "", *xy, tank=n) for n, xy in zip(names, pairs.values(), strict=True)]
    for tracks in read_points(
        file, request, header, points, batch_rows, time=time, row_filter=row_filter
    ):
        yield replace(tracks, arbitrary_names=False)


def _has_info_rows(file: File) -> bool:
    return any(cell in _INFO_LABELS for cells in file.rows[:10] for cell in cells[1:3])


def _parse_columns(header: Header) -> list[_Column]:
    """Return the columns of arenas, such as A1, A1_TOTAL_DISTANCE, DIST_A1 or D.A1.Z2."""
    columns = []
    for position, key in enumerate(header.keys):
        if match := _ARENA_KEY.fullmatch(key):
            prefix, arena, zone, suffix = match.groups("")
            columns.append(_Column(position, arena.upper(), zone, _parse_measure(prefix + suffix)))
    return columns


@lru_cache
def _parse_measure(words: str) -> str | None:
    return next(
        (name for name, form in _MEASURE_PATTERNS.items() if re.fullmatch(form, words)), None
    )


def _name_arenas(file: File, request: Request, names: Sequence[str]) -> Sequence[str]:
    """Return A1, A2 ... A24 as numbers where they would be taken for wells of row A."""
    is_numbered = all(re.fullmatch(r"[Aa]\d+", name) for name in names)
    names_are_wells = file.head_only or get_plate(request.source.arena)  # `init` infers a plate
    return [name[1:] for name in names] if is_numbered and names_are_wells else names


def _select_measure(
    file: File, header: Header, columns: list[_Column]
) -> tuple[list[_Column], tuple[int, str] | None]:
    """Return the columns of distance, or else of activity, and the label of the rows to read.

    The label is a column and its value, if the rows state their own measure.
    """
    rows = [row for row in file.rows[header.start :][:30] if set(row[:3]).isdisjoint(_INFO_LABELS)]
    leading_count = columns[0].position if columns else 0
    labels = dict.fromkeys(label for row in rows for label in enumerate(row[:leading_count]))
    distance_label = next((label for label in labels if "distance" in label[1].casefold()), None)
    label_column = header.find("endpoint", "variable")
    has_one_measure = sum(column == label_column and bool(name) for column, name in labels) < 2
    for measure, has_zones, is_usable in (
        ("distance", False, True),
        ("", False, distance_label or has_one_measure),
        ("distance", True, True),
        ("", True, distance_label),
        ("MSD", False, True),
    ):
        selected = [c for c in columns if (c.measure, bool(c.zone)) == (measure, has_zones)]
        if not (selected and is_usable):
            continue
        label = None if measure else distance_label
        if label:  # it applies up to the next column that is no arena's
            first = selected[0].position
            selected = [c for i, c in enumerate(selected) if c.position == first + i]
        if len({(column.arena, column.zone) for column in selected}) < len(selected):
            raise InputError(
                f"{header.location}: an arena has two columns of one name; name those of "
                "distance A1_DISTANCE, A2_DISTANCE ..."
            )
        return selected, label
    raise InputError(
        f"{header.location}: no columns are stated to hold each arena's distance (they are "
        f"{format_list(filter(None, header.cells), 8)}); use the file of binned data, or name "
        "them A1_DISTANCE, A2_DISTANCE ... or A1_Z1_DISTANCE ..."
    )


def _read_bins(
    file: File,
    request: Request,
    header: Header,
    all_columns: list[_Column],
    row_filter: RowFilter,
    batch_rows: float,
) -> Iterator[Activity]:
    columns, label = _select_measure(file, header, all_columns)
    positions: dict[str, list[int]] = {}
    for column in columns:
        positions.setdefault(column.arena, []).append(column.position)
    names, time = _name_arenas(file, request, list(positions)), header.need(*_TIME_KEYS)
    notes = ["Each arena's distance is the sum over its zones."] if columns[0].zone else []
    if not (columns[0].measure or label):
        notes.append("The file does not name its measure, which may be distance or MSD.")
    clock = _BinClock(request.source.bin_s)
    for batch in file.iter_batches(
        header.start,
        len(header.cells),
        [time, *(column.position for column in columns)],
        [label[0]] if label else [],
        batch_rows * len(positions) / len(columns),
        animals_per_row=len(positions),
        row_filter=row_filter,
    ):
        rows = np.flatnonzero(batch.labels[label[0]].is_in(label[1:])) if label else slice(None)
        if not len(end_s := batch.numbers[time][rows]):
            continue
        indices, where = np.arange(batch.size)[rows], batch.where
        intervals_s = np.diff(end_s, prepend=clock.last_end_s)
        if (is_invalid := ~((intervals_s > 0) & (np.abs(end_s) < MAX_TIME_S))).any():
            raise InputError(
                f"{where(int(indices[is_invalid.argmax()]))}: the time is missing, or does not "
                "advance; correct it, or make each run a separate file"
            )
        start_s, width_s, is_unknown = clock.place_bins(file, end_s, intervals_s, notes)
        values = [_sum_zones([batch.numbers[c][rows] for c in cs]) for cs in positions.values()]
        if is_unknown.any():
            values = [np.where(is_unknown, np.nan, series) for series in values]
        yield Activity.from_grid(
            names,
            values,
            start_s=start_s,
            width_s=width_s,
            unit="MSD per frame" if columns[0].measure == "MSD" else None,
            notes=list(notes),
            where=lambda index, at=indices, where=where: where(int(at[index % len(at)])),
        )


def _sum_zones(distances: list[np.ndarray]) -> np.ndarray:
    return np.round(sum(distances[1:], distances[0]), 6) if distances[1:] else distances[0]


class _BinClock:
    """Converts the logged ends of bins to the script's schedule, which starts at the first bin.

    Logging adds a few ms to each bin, and delays the script's stimuli equally. So a regular bin
    counts as the width in the script.
    """

    def __init__(self, bin_s: float | None) -> None:
        self.width_s, self.is_specified = bin_s or 0.0, bool(bin_s)
        self.last_end_s, self.elapsed_s = -np.inf, 0.0

    def place_bins(
        self, file: File, end_s: np.ndarray, intervals_s: np.ndarray, notes: list[str]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the starts and widths of the next bins, and the mask of unknown widths."""
        if not self.elapsed_s:
            self.width_s = self.width_s or self._estimate_width(file, intervals_s[1:])
            intervals_s[0] = self.width_s
            origin_s = end_s[0] - self.width_s
            notes.append(f"Time 0 is the start of the first bin, {origin_s:.1f} s into the script.")
        errors = intervals_s / self.width_s - 1
        steps_s = np.where(np.abs(errors) <= _MAX_INTERVAL_ERROR, self.width_s, intervals_s)
        width_s, ends_s = np.minimum(steps_s, self.width_s), self.elapsed_s + steps_s.cumsum()
        self.last_end_s, self.elapsed_s = end_s[-1], ends_s[-1]
        is_unknown = (errors > _MAX_INTERVAL_ERROR) & (not self.is_specified)
        note = (
            "A row that follows a long interval may be a pause or a longer bin, so it is a gap. "
            "Specify `bin_s` if all bins are equally long."
        )
        if is_unknown.any() and note not in notes:
            notes.append(note)
        return np.round(ends_s - width_s, 6), np.round(width_s, 6), is_unknown

    @staticmethod
    def _estimate_width(file: File, intervals_s: np.ndarray) -> float:
        """Return the roundest number within 1% of the median interval."""
        if not len(intervals_s):
            raise file.create_error("it has one bin of unknown width; specify `bin_s`")
        median_s = float(np.median(intervals_s[:1000]))
        candidates = (float(f"{median_s:.{digits}g}") for digits in (1, 2, 3))
        return next(width_s for width_s in candidates if abs(width_s / median_s - 1) < 0.01)
