"""Plate maps drawn as grids: rows A, B ... under columns 1, 2 ..., one grid for each factor."""

import re
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple

from danioflow.core.errors import InputError
from danioflow.core.plates import Plate
from danioflow.io.spreadsheets import normalize_column_name

_GENERIC_CORNER = re.compile(r"(rows?|wells?|col(umn)?s?|unnamed: 0|\W)*", re.IGNORECASE)
_PLATE_TITLE = re.compile(r"(plate|box|run|trial|exp(eriment)?|day)[_#-]*(\d+|[a-z])")

type LabelledWell = tuple[int, str, str]  # row number in the file, well and label


class Line(NamedTuple):
    """A non-empty row of a file."""

    number: int
    cells: list[str]


class Grid(NamedTuple):
    """A grid whose header is in row `number`. Its `name` may be empty."""

    number: int
    name: str
    wells: list[LabelledWell]


def parse_grids(lines: list[Line], plate: Plate, path: str) -> tuple[list[Grid], list[Line]]:
    """Return the grids in `lines`, and the comments below them.

    A grid's name is its corner cell, or else the only cell of the line above.
    """
    starts = [index for index, pair in enumerate(pairwise(lines)) if _is_grid_start(*pair)]
    grids, comments = list[Grid](), list[Line]()
    for start, end in pairwise([*starts, len(lines)]):
        header, letter_column = lines[start], _find_first_column(lines[start + 1])
        numbers = _list_column_numbers(header)
        if numbers != [str(number + 1) for number in range(len(numbers))]:
            raise InputError(
                f"{path}, row {header.number}: number the grid's columns 1, 2, 3 ..., and put any "
                "further grid below it"
            )
        filled = [cell for cell in header.cells if cell]
        name = (
            "" if len(filled) == len(numbers) or _GENERIC_CORNER.fullmatch(filled[0]) else filled[0]
        )
        if not name and start and (not grids or comments[-1:] == [lines[start - 1]]):
            title = [cell for cell in lines[start - 1].cells if cell]
            if len(title) == 1:
                name, comments = title[0], comments[:-1]
        wells, below = _parse_rows(lines[start + 1 : end], letter_column, len(numbers), plate, path)
        grids.append(Grid(header.number, name, wells))
        comments += below
    return grids, comments


def join_grids(grids: list[Grid], default_column: str, path: str) -> list[Line]:
    """Return `grids` as the lines of a table with a row for each well and a column for each grid.

    The first grid fills `default_column` if it has no name.
    """
    columns: list[str] = []
    rows: dict[str, Line] = {}
    for index, grid in enumerate(grids):
        column = normalize_column_name(grid.name.rstrip(":")) or ("" if index else default_column)
        if not column or column in columns or _PLATE_TITLE.fullmatch(column):
            raise InputError(
                f"{path}, row {grid.number}: name each grid's factor in its corner cell, such as "
                "genotype or dose; each plate needs a file of its own"
            )
        columns.append(column)
        for number, well, label in grid.wells:
            if label:
                row = rows.setdefault(well, Line(number, [well] + [""] * len(grids)))
                row.cells[index + 1] = label
    return [Line(grids[0].number, ["animal", *columns]), *rows.values()]


def _find_first_column(line: Line) -> int:
    return next(column for column, cell in enumerate(line.cells) if cell)


def _list_column_numbers(header: Line) -> list[str]:
    """Return the cells of `header` from the number 1 on, if at most a corner cell precedes it."""
    numbers = [re.sub(r"^0|[.,]0+$", "", cell) for cell in header.cells if cell]
    return numbers[numbers.index("1") :] if "1" in numbers[:2] else []


def _is_grid_start(header: Line, first_row: Line) -> bool:
    return first_row.cells[_find_first_column(first_row)].upper() == "A" and bool(
        _list_column_numbers(header)
    )


def _parse_rows(
    lines: list[Line], letter_column: int, column_count: int, plate: Plate, path: str
) -> tuple[list[LabelledWell], list[Line]]:
    """Return the wells of the rows that `lines` start with, and the comments that follow them."""
    wells: list[LabelledWell] = []
    comments: list[Line] = []
    row_numbers: dict[str, int] = {}
    known_labels: set[str] = set()
    for line in lines:
        first_cell, *labels = line.cells[letter_column:] or [""]
        letter, filled = first_cell.upper(), [label for label in labels if label]
        is_letter = len(letter) == 1 and letter in ascii_uppercase
        is_adjacent = line.number - 1 in row_numbers.values()
        is_on_plate = is_letter and ascii_uppercase.index(letter) < plate.rows
        if is_letter and not comments and (is_adjacent or is_on_plate):
            if row_numbers.setdefault(letter, line.number) != line.number:
                raise InputError(
                    f"{path}, row {line.number}: the grid already has a row {letter}; give a "
                    "further grid its own column numbers, and put a heading above any comments"
                )
            if extra_cells := [label for label in labels[column_count:] if label]:
                raise InputError(
                    f"{path}, row {line.number}: '{extra_cells[0]}' is beyond the grid's last "
                    "column; number its column, or move a comment below the grid"
                )
            wells += [
                (line.number, f"{letter}{column}", label) for column, label in enumerate(labels, 1)
            ]
            known_labels.update(filled)
            continue
        # A row whose letter is missing or mistyped must not be skipped as a comment.
        known_count = sum(label in known_labels for label in filled)
        if len(filled) > 1 and (
            is_adjacent or (len(filled) if is_letter else known_count) > column_count / 2
        ):
            raise InputError(
                f"{path}, row {line.number}: a row of the grid starts with its letter, below the "
                "previous row and on the plate; leave an empty row above any comments"
            )
        comments.append(line)
    return wells, comments
