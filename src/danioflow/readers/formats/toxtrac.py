"""ToxTrac's Tracking.txt (no header; frames and pixels) and Tracking_RealSpace.txt (s and mm)."""

import re
from itertools import pairwise

import numpy as np

from danioflow.core.number_parsing import is_number
from danioflow.readers.model import Labels, Request, Tracks
from danioflow.readers.table import File

_REQUIRED_KEYS = (("time",), ("arena",), ("track",), ("pos_x",), ("pos_y",), ("label",))
_INTEGER = re.compile(r"(\d{1,12})([.,]0+)?", re.ASCII)
_WIDTHS = (6, 11)  # newer versions write a bounding box before the label
_UNOBSERVED_LABELS = (0, 3)  # a predicted position, and a mirrored or interpolated one


def recognises(file: File, request: Request) -> bool:
    """Distinguish a headerless file from a six-well matrix by its frame, arena and track order."""
    if file.header(*_REQUIRED_KEYS):
        return True
    start = _find_first_data_row(file)
    first_column = file.find_first_column(start)
    rows = [cells[first_column:] for cells in file.rows[start:] if cells][:30]
    if (
        len(rows) < 2
        or any(len(cells) != len(rows[0]) or len(cells) not in _WIDTHS for cells in rows)
        or any(cells[5:] for cells in file.rows[:start])
    ):
        return False
    # The frame, arena, track and label of each row.
    ids = [[int(m[1]) for c in (0, 1, 2, -1) if (m := _INTEGER.fullmatch(row[c]))] for row in rows]
    if any(len(row) < 4 or row[3] > 3 for row in ids):
        return False
    ordered_count = sum(
        b[0] - a[0] == 1 or (b[0] == a[0] and b[1:3] > a[1:3]) for a, b in pairwise(ids)
    )
    has_fractional_x = not all(_INTEGER.fullmatch(cells[3]) for cells in rows)
    return ordered_count >= 0.7 * (len(rows) - 1) and has_fractional_x


def read(file: File, request: Request) -> Tracks:
    if header := file.header(*_REQUIRED_KEYS):
        start, width = header.start, len(header.cells)
        columns = [header.need(*keys) for keys in _REQUIRED_KEYS]
    else:
        start = _find_first_data_row(file)
        first, width = (
            file.find_first_column(start),
            max(map(len, file.rows[start:][:1]), default=0),
        )
        columns = [*range(first, first + 5), width - 1] if width - first in _WIDTHS else []
    if start >= len(file.rows) or not columns:
        raise file.create_format_error("a ToxTrac table of frame, arena, track, x, y and label")
    table = file.columns(start, width, columns)
    time, arena, track, x, y, label = (table.numbers[column] for column in columns)
    # Each arena numbers its tracks from 1, and the pixel file numbers the arenas from 0.
    arenas, tracks = Labels.from_numbers(arena if header else arena + 1), Labels.from_numbers(track)
    return Tracks(
        animal=tracks if list(arenas.names) == ["1"] else arenas.pair_with(tracks, "{}-{}"),
        tank=arenas,
        frame=None if header else time,
        time_s=time if header else None,
        x=x,
        y=y,
        uncertain=np.logical_or(*(label == value for value in _UNOBSERVED_LABELS)),
        unit=header.get_length_unit(columns[3:5]) if header else "px",
        arbitrary_names=True,
        where=table.where,
    )


def _find_first_data_row(file: File) -> int:
    numeric = (row for row, cells in enumerate(file.rows) if sum(map(is_number, cells[:9])) > 3)
    return next(numeric, len(file.rows))
