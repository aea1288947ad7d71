"""The readers' view of a file, and access to the columns of a tabular file."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from danioflow.core.errors import InputError
from danioflow.readers.header import Header, parse_column_name
from danioflow.readers.model import Labels, RowLocator
from danioflow.readers.numbers import is_number_or_gap
from danioflow.readers.validation import MAX_ANIMALS, MAX_ROWS, check_limit

HEAD_ROWS = 120

Container = Literal["table", "npy", "npz", "hdf5", "json"]
CellParser = Callable[[pa.Array], np.ndarray]  # from strings to floats; raises NumberParseError

_NUMERIC_TEXT = re.compile(r"[-+\d.,:e ]*")


class File:
    """A file or worksheet. With `head_only`, a reader may stop before its end.

    Subclasses implement `iter_blocks` for each tabular file type. Row and column indices are
    zero-based.
    """

    def __init__(self, path: Path, container: Container, head_only: bool) -> None:
        self.path, self.container, self.head_only = path, container, head_only
        self.name = str(path)
        self.sheet: str | None = None
        self.sheet_count = 1  # of its workbook
        self.rows: list[list[str]] = []  # the first HEAD_ROWS, without trailing empty cells
        self.estimated_row_count = 0.0
        self.key_values: dict[bytes, bytes] = {}  # the metadata of a Parquet file

    def header(self, *choices: Collection[str]) -> Header | None:
        """Return the first row that has a column name from each of `choices`, or None."""
        rows = (
            row for row, keys in self._keys_by_row.items() if not any(map(keys.isdisjoint, choices))
        )
        return next(map(self.parse_header, rows), None)

    def need_header(self, *choices: Sequence[str]) -> Header:
        """Return `header(*choices)`, or raise an InputError for the best matching row."""
        if header := self.header(*choices):
            return header
        scores = {
            row: (sum(not keys.isdisjoint(choice) for choice in choices), len(keys))
            for row, keys in self._keys_by_row.items()
        }
        if scores:
            best_match = self.parse_header(max(scores, key=scores.__getitem__))
            for choice in choices:
                best_match.need(*choice)
        raise self.create_format_error(
            "a table with the columns " + ", ".join(choice[0] for choice in choices)
        )

    def parse_header(self, row: int) -> Header:
        """Parse `row` as a header."""
        next_cells = self.rows[row + 1] if row + 1 < len(self.rows) else []
        return Header(self.name, row, self.rows[row], next_cells)

    def find_first_column(self, start: int) -> int:
        """Return the index of the first column that has a value from row `start` on."""
        if any(row and row[0] for row in self.rows[start:]):
            return 0
        firsts = (next(c for c, cell in enumerate(row) if cell) for row in self.rows[start:] if row)
        return min(firsts, default=0)

    def check_grid_size(self, frame_count: float, animal_count: int) -> None:
        """Enforce the limits on an array of positions by frame and animal, before it is read."""
        check_limit(self.name, frame_count * animal_count, MAX_ROWS, "positions")
        check_limit(self.name, animal_count, MAX_ANIMALS, "animals")

    def create_error(self, message: str) -> InputError:
        """Return an InputError with this file's name in front of `message`."""
        return InputError(f"{self.name}: {message}")

    def create_format_error(self, expected: str) -> InputError:
        """Return the error for a file that is not `expected`, a noun phrase with its article."""
        return self.create_error(f"this is not {expected}; check its `path` and `format`")

    def columns(
        self,
        start: int,
        width: int,
        numbers: Iterable[int | None],
        labels: Iterable[int | None] = (),
        *,
        rows_are_time: bool = False,
        animals_per_row: int = 1,
    ) -> Columns:
        """Read all rows as one batch. The arguments are those of `iter_batches`."""
        return next(
            self.iter_batches(
                start, width, numbers, labels, math.inf, rows_are_time, animals_per_row
            )
        )

    def iter_batches(
        self,
        start: int,
        width: int,
        numbers: Iterable[int | None],
        labels: Iterable[int | None] = (),
        batch_rows: float = math.inf,
        rows_are_time: bool = False,
        animals_per_row: float = 1,
        animal_column: int | None = None,
        row_filter: RowFilter | None = None,
        parsers: Mapping[int, CellParser] | None = None,
    ) -> Iterator[Columns]:
        """Yield the rows from `start` on, in batches of about `batch_rows` positions or bins.

        `width` is the header's cell count. The columns `numbers` are parsed as floats and `labels`
        as text; None is skipped. `rows_are_time` means that the row index is the only time
        axis. `animals_per_row` and `animal_column` are used to enforce the size limits early.
        `row_filter` selects rows, and `parsers` replace the number parser by column.
        """
        if row_filter and self._is_numeric_filter(start, row_filter):
            numbers = [*numbers, row_filter.column]  # faster than encoding many distinct labels
        elif row_filter:
            labels = [*labels, row_filter.column]
        spec = ColumnSpec(
            start,
            width,
            _sort_unique(numbers),
            _sort_unique(labels),
            rows_are_time,
            row_filter,
            parsers or {},
        )
        if not self.head_only:
            check_limit(
                self.name, self.estimated_row_count * animals_per_row, MAX_ROWS, "positions or bins"
            )
        blocks, size, has_rows = [], 0, False
        for block in self.iter_blocks(spec):
            if animal_column is not None:
                check_limit(
                    self.name, len(block.labels[animal_column].names), MAX_ANIMALS, "animals"
                )
            blocks.append(block)
            if (size := size + block.size) * animals_per_row >= batch_rows:
                yield _concatenate_blocks(blocks, spec)
                blocks, size, has_rows = [], 0, True
        if size:
            yield _concatenate_blocks(blocks, spec)
        elif not has_rows:
            raise self.create_error("there are no rows below the header; export it again")

    def iter_blocks(self, spec: ColumnSpec) -> Iterator[Columns]:
        """Yield the columns in `spec`, in blocks whose size the file type determines."""
        raise self.create_format_error("a table")

    def _is_numeric_filter(self, start: int, row_filter: RowFilter) -> bool:
        """Return whether `row_filter` only skips text in a column that begins with numbers."""
        cells = (cell for row in self.rows[start:][:10] for cell in row[row_filter.column :][:1])
        is_numeric = all(cell in row_filter.values or is_number_or_gap(cell) for cell in cells)
        return row_filter.negate and is_numeric

    @cached_property
    def _keys_by_row(self) -> dict[int, set[str]]:
        """The normalized column names of each row that may be a header."""
        return {
            row: {parse_column_name(cell)[0] for cell in cells}
            for row, cells in enumerate(self.rows)
            if len(cells) > 1 and not _NUMERIC_TEXT.fullmatch(" ".join(cells[-3:] + cells[:3]))
        }


class RowFilter(NamedTuple):
    """Selects the rows whose label in `column` is one of `values`, or with `negate`, is not."""

    column: int
    values: Collection[str]
    negate: bool = False


@dataclass(frozen=True)
class ColumnSpec:
    """The rows and columns to read. `File.iter_batches` describes the fields."""

    start: int
    width: int
    numbers: list[int]
    labels: list[int]
    rows_are_time: bool = False  # so skipping an empty row would shift all later times
    row_filter: RowFilter | None = None
    parsers: Mapping[int, CellParser] = field(default_factory=dict)

    @cached_property
    def columns(self) -> list[int]:
        """All column indices, in ascending order."""
        return _sort_unique([*self.numbers, *self.labels])

    def is_selected(self, cells: Sequence[str]) -> bool:
        """Return whether the row `cells` passes `row_filter` and has any value."""
        if row_filter := self.row_filter:
            column, values, negate = row_filter
            if (len(cells) > column and cells[column] in values) == negate:
                return False
        return any(cells[column] for column in self.columns if column < len(cells))


class Columns(NamedTuple):
    """Parsed columns by index, each with `size` rows."""

    numbers: dict[int, np.ndarray]  # in a block from `iter_blocks`, these may be Arrow arrays
    labels: dict[int, Labels]
    size: int
    where: RowLocator  # in a block from `iter_blocks`, it takes `offset` + the row index
    offset: int  # the row count of all earlier batches or blocks

    @property
    def row_indices(self) -> np.ndarray:
        """The indices of these rows among all data rows of the file, as floats."""
        return np.arange(self.offset, self.offset + self.size, dtype=float)

    @property
    def grid_locator(self) -> RowLocator:
        """The locator for a table that concatenates several columns, one for each animal."""
        where, size = self.where, self.size
        return lambda index: where(index % size)


def trim_row(cells: list[str]) -> list[str]:
    """Remove trailing empty `cells` in place, and return the list."""
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _concatenate_blocks(blocks: list[Columns], spec: ColumnSpec) -> Columns:
    """Concatenate `blocks`, and pop their columns so that the batch is not held twice."""
    where, offset = blocks[0].where, blocks[0].offset
    return Columns(
        {  # Arrow concatenates, and converts nulls to NaN, in one pass.
            c: pa.chunked_array([block.numbers.pop(c) for block in blocks], pa.float64()).to_numpy()
            for c in spec.numbers
        },
        {c: Labels.concatenate([block.labels.pop(c) for block in blocks]) for c in spec.labels},
        sum(block.size for block in blocks),
        lambda index: where(offset + index),
        offset,
    )


def _sort_unique(columns: Iterable[int | None]) -> list[int]:
    return sorted({column for column in columns if column is not None})
