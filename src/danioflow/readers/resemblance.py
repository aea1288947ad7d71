"""What an unrecognised table resembles, and which setting would read it."""

import re
from collections.abc import Sequence

import numpy as np

from danioflow.core.errors import format_list
from danioflow.core.plates import get_plate
from danioflow.readers.header import Header, parse_column_name
from danioflow.readers.matrix_layout import (
    increases_like_time,
    list_animal_columns,
    list_unidentified_columns,
    parse_layout,
    resembles_positions,
    sample_numbers,
)
from danioflow.readers.model import Request
from danioflow.readers.numbers import is_number_or_gap
from danioflow.readers.table import File

MATRIX_WELLS_HINT = (
    "add the wells as a header row, or list them in `import: {matrix_wells: ...}`, "
    "where `plate_map` stands for the wells that the plate map fills, in their order"
)
TIME_COLUMN_HINT = (
    "the first column increases like a time, but has no name; "
    "add a header row with time_s above it and the animals' names above the others"
)
_TRACKS_HINT = (
    "a plain table of tracks needs the columns animal, frame (or time_s), x and y, whose names "
    "the setting `columns` can map"
)
_GENERIC_HINT = (
    "a plain table needs the columns animal, frame, x and y, or animal, start_s and activity, "
    "whose names the setting `columns` can map; or specify its `format`"
)


def describe_unrecognised(file: File, request: Request) -> str:
    """Return what `file` resembles and the fix, to follow "its format is not recognised"."""
    if file.container != "table":
        return f": no supported tracker writes such {file.container.upper()} files; {_TRACKS_HINT}"
    start, header = parse_layout(file) or (None, None)
    if header:
        return _describe_header(file, request, header)
    cells = max(file.rows[:5], key=len, default=[])
    if start is not None and all(map(is_number_or_gap, cells)):
        return _describe_numbers(sample_numbers(file, start), request)
    if any(_is_position_name(parse_column_name(cell)[0]) for cell in cells):
        return _describe_header(file, request, file.parse_header(file.rows.index(cells)))
    return f" (it begins with {_format_cells(cells)}); {_GENERIC_HINT}"


def _describe_header(file: File, request: Request, header: Header) -> str:
    columns = f"with the columns {_format_cells(header.cells)}"
    if header.find("slice") is not None and header.find("x", "xm") is not None:
        return ": it resembles ImageJ's table of particles, which has no identities; link them"
    if header.find("x1") is not None and header.find("y1") is not None:
        return (
            f": it resembles idTracker's table, but {columns}; if each x and y is an animal, "
            "set `format` to idtracker, or to idtrackerai if it has times"
        )
    if any(map(_is_position_name, header.keys)):
        return f": it resembles a table of positions, {columns}; {_TRACKS_HINT}"
    if (names := list_unidentified_columns(file, header, request)) and not any(
        header.keys[column] in ("animal", "well", "fish") for column in list_animal_columns(header)
    ):
        return (
            f": it is a table of numbers whose columns {_format_cells(names)} are not named as "
            f"wells or animals; if each is an animal's activity, set `format` to matrix; "
            f"otherwise {_GENERIC_HINT}"
        )
    return f": it is a table {columns}; {_GENERIC_HINT}"


def _describe_numbers(values: np.ndarray, request: Request) -> str:
    """Describe a table without a header, from its first `values` by row and column."""
    shape = f"{values.shape[1]} columns and no header"
    if not resembles_positions(values):
        if increases_like_time(values[:, 0]):
            return f": {TIME_COLUMN_HINT}"
        plate = f", for {plate}" if (plate := get_plate(request.source.arena)) else ""
        return (
            f": it resembles a matrix of activity, but has {shape}{plate}; {MATRIX_WELLS_HINT}; "
            "or set `format` to matrix, to number the columns"
        )
    if values.shape[1] % 3 == 0 and not (np.abs(values[:, 2::3]) > 2).any():
        return f": it resembles idTracker's table, with {shape}; set `format` to idtracker"
    return f": it resembles a table of positions, with {shape}; add a header row: {_TRACKS_HINT}"


def _is_position_name(key: str) -> bool:
    return re.search(r"(^|_|\d)[xy]($|_|\d)|pos[xy]$", key) is not None


def _format_cells(cells: Sequence[str]) -> str:
    return format_list((cell[:30] for cell in cells if cell), 12)
