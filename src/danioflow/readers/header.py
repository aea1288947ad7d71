"""Column names and their units."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from danioflow.core.errors import InputError, format_list
from danioflow.core.number_parsing import MM_PER_UNIT, SECONDS_PER_UNIT, parse_unit


@lru_cache(maxsize=4096)
def parse_column_name(cell: str) -> tuple[str, str | None]:
    """Return the key and unit of `cell`: pos_x and mm for `Pos. X (mm)`, time and s for time_s."""
    tokens = re.findall(r"[^\W_]+", cell.casefold())
    if len(tokens) > 1 and (unit := parse_unit(tokens[-1])):
        return "_".join(tokens[:-1]), unit
    return "_".join(tokens), None


class Header:
    """A row of column names: the raw `cells`, their normalized `keys` and their `units`.

    `start` is the first data row, which follows the row of units if `next_cells` is one.
    """

    def __init__(
        self, file_name: str, row: int, cells: Sequence[str], next_cells: Sequence[str]
    ) -> None:
        self.row, self.cells, self.start = row, cells, row + 1
        self.location = f"{file_name}, row {row + 1}"
        self.keys = [parse_column_name(cell)[0] for cell in cells]
        self.units = [parse_column_name(cell)[1] or _parse_time_unit(cell) for cell in cells]
        if _is_unit_row(next_cells):
            self.start += 1
            for column, cell in enumerate(next_cells[: len(cells)]):
                self.units[column] = parse_unit(cell) or self.units[column]

    def find(self, *keys: str) -> int | None:
        """Return the column index of the first of `keys` that is present, or None."""
        return next((self.keys.index(key) for key in keys if key in self.keys), None)

    def need(self, *keys: str) -> int:
        """Return `find(*keys)`, or raise an InputError if none of `keys` is present."""
        if (column := self.find(*keys)) is None:
            raise InputError(
                f"{self.location}: no column is named {keys[0]}; "
                f"the columns are {format_list(filter(None, self.cells), 12)}"
            )
        return column

    def has_only(self, pattern: str) -> bool:
        """Return whether the key of every named column matches the regular expression `pattern`."""
        return all(map(re.compile(pattern).fullmatch, filter(None, self.keys)))

    def find_numbered_positions(self) -> tuple[list[str], list[int], list[int]]:
        """Return the numbers in the columns x1, y1, x2, y2 ..., and the x and the y indices."""
        numbers = [key[1:] for key in self.keys if re.fullmatch(r"x\d+", key)]
        return numbers, [self.need(f"x{n}") for n in numbers], [self.need(f"y{n}") for n in numbers]

    def to_seconds(self, column: int, values: np.ndarray) -> np.ndarray:
        """Convert `values` from the unit of `column`, which defaults to seconds."""
        scale = SECONDS_PER_UNIT.get(self.units[column] or "s", 1)
        return values if scale == 1 else values * scale

    def get_length_unit(self, columns: Iterable[int]) -> str | None:
        """Return the common length unit of `columns`, or None. Mixed units are an InputError."""
        units = {self.units[column] for column in columns} - {None}
        if len(units) > 1:
            raise InputError(
                f"{self.location}: the positions are in mixed units "
                f"({format_list(sorted(map(str, units)))}); convert them to one"
            )
        return next((unit for unit in units if unit == "px" or unit in MM_PER_UNIT), None)


def _parse_time_unit(cell: str) -> str | None:
    """Return the unit of a column that is named only by its time unit, such as Minutes."""
    return unit if len(cell) > 3 and (unit := parse_unit(cell)) in SECONDS_PER_UNIT else None


def _is_unit_row(cells: Sequence[str]) -> bool:
    """Return whether `cells` hold units or dashes, and no number."""
    has_units = ("-" in cells and set(cells) <= {"-", ""}) or any(map(parse_unit, cells))
    return has_units and not re.search(r"(^|\n)[-+]?\d", "\n".join(cells))
