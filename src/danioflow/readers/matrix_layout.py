"""The layout of a matrix of numbers, and the evidence that its columns are animals."""

import re
from contextlib import suppress

import numpy as np

from danioflow.core.errors import InputError
from danioflow.core.number_parsing import is_number, parse_number
from danioflow.core.plates import Plate
from danioflow.core.well_labels import parse_wells
from danioflow.readers import column_roles as roles
from danioflow.readers.header import Header, parse_column_name
from danioflow.readers.model import Request
from danioflow.readers.numbers import is_number_or_gap
from danioflow.readers.table import File

BIN_KEYS = ("bin", "frame", "timepoint")
_TIME_KEYS = (*roles.DEFAULT_NAMES["start_s"].split(), *BIN_KEYS)
_NON_ANIMAL_KEYS = (*_TIME_KEYS, "end", "width", "")
_ANIMAL_KEY = re.compile(
    r"activity|(animal|arena|embryo|ind|individual|larvae?|subject|tank|well|(zebra)?fish|zf|f"
    r"|wt|het|hom|mut|mutant|ko|scr|ctrl|control|dmso)_?[a-p]?\d+"
)
_SAMPLE_SHAPE = (30, 12)  # the rows and columns that `sample_numbers` parses


def is_data_row(cells: list[str]) -> bool:
    """Return whether most `cells` are numeric, so a row with a typing error is not a title."""
    values = list(filter(None, cells))[:50]
    is_header = parse_column_name(values[0])[0] in _TIME_KEYS
    return not is_header and 2 * sum(map(is_number_or_gap, values)) > len(values)


def parse_layout(file: File) -> tuple[int, Header | None] | None:
    """Return the first data row and the header above it, or None if no row is numeric."""
    rows = [(row, cells) for row, cells in enumerate(file.rows) if cells]
    first = next((index for index, (_, cells) in enumerate(rows) if is_data_row(cells)), None)
    if first is None:
        return None
    start, values = rows[first][0], list(filter(None, rows[first][1]))
    for origin in (0, 1, 97):  # pandas' default header, or the well numbers of box 1 or 2
        if len(values) > 3 and values == [str(origin + i) for i in range(len(values))]:
            return start + 1, file.parse_header(start) if origin else None
    width = max(sum(map(bool, cells)) for _, cells in rows[first : first + 10])
    for row, cells in reversed(rows[max(first - 2, 0) : first]):
        is_unit_row = row and file.parse_header(row - 1).start > row
        if sum(map(bool, cells)) >= max(2, width - 1) and not is_unit_row:
            header = file.parse_header(row)
            return min(start, header.start), header
    return start, None


def list_animal_columns(header: Header) -> list[int]:
    """Return the columns of `header` that are named, and not as a time."""
    return [column for column, key in enumerate(header.keys) if key not in _NON_ANIMAL_KEYS]


def is_text_column(file: File, first_row: int, column: int) -> bool:
    """Return whether `column` has text and no number, in the head from `first_row` on."""
    cells = [row[column] for row in file.rows[first_row:] if column < len(row)]
    return not any(map(is_number, cells)) and not all(map(is_number_or_gap, cells))


def list_unidentified_columns(file: File, header: Header, request: Request) -> list[str]:
    """Return the names of the numeric columns that denote neither a time, a well nor an animal."""
    time_keys = roles.list_keys(request, "start_s")
    columns = [c for c in list_animal_columns(header) if header.keys[c] not in time_keys]
    wells = parse_wells([header.cells[column] for column in columns], Plate(16, 24))
    return [
        header.cells[column]
        for column, well in zip(columns, wells, strict=True)
        if not (well or _ANIMAL_KEY.fullmatch(header.keys[column]))
        and not is_text_column(file, header.start, column)
    ]


def sample_numbers(file: File, first_row: int) -> np.ndarray:
    """Return the first values from `first_row` on, by row and column. The others are NaN."""
    first_column = file.find_first_column(first_row)
    rows = [cells[first_column:] for cells in file.rows[first_row:] if cells]
    values = np.full((min(len(rows), _SAMPLE_SHAPE[0]), max(map(len, rows), default=0)), np.nan)
    for row, cells in zip(values, rows, strict=False):
        for column, cell in enumerate(cells[: _SAMPLE_SHAPE[1]]):
            with suppress(InputError):
                row[column] = parse_number(cell, ".,")
    return values


def increases_like_time(column: np.ndarray) -> bool:
    """Return whether `column` has at least five values, which increase in equal steps."""
    steps = np.diff(column)
    return bool(len(steps) > 3 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.05))


@np.errstate(all="ignore")
def resembles_positions(values: np.ndarray) -> bool:
    """Return whether a third of the columns of `values` change, but only by small steps.

    Activity returns to zero, or at least varies by more than 5% from bin to bin.
    """
    values = values[:, np.isfinite(values).any(axis=0)]
    steps = np.abs(np.diff(values, axis=0) / values[1:])
    is_smooth = (steps < 0.05).sum(axis=0) > 0.8 * (~np.isnan(values[1:] + values[:-1])).sum(axis=0)
    is_position = is_smooth & (steps > 0).any(axis=0)
    return bool(len(values) > 2 and is_position.sum() >= max(2, values.shape[1] / 3))
