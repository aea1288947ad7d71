"""Conversion of blocks of cells to columns, for all tabular file types."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from danioflow.core.errors import InputError
from danioflow.readers.model import Labels
from danioflow.readers.numbers import NumberParseError, to_numbers
from danioflow.readers.table import Columns, ColumnSpec

RawBlock = tuple[int, Iterable[list[str]]]  # its line count, and its lazily split rows


@dataclass
class BlockConverter:
    """Converts the consecutive blocks of one table, and maps its rows to source locations."""

    name: str
    spec: ColumnSpec
    decimal_separators: set[str]
    iter_raw_blocks: Callable[[int], Iterable[RawBlock]]  # reads again from the given row
    row_offset: int  # the row number that precedes the first data row
    row_count: int = 0  # converted so far
    block_sizes: list[int] = field(default_factory=list)  # the selected rows of each block
    first_skipped_row: int | None = None

    def convert_typed(self, cells: dict[int, pa.Array]) -> Columns | None:
        """Convert a block whose numbers Arrow has parsed. Return None if a row may be empty."""
        numbers = {column: cells[column] for column in self.spec.numbers}
        try:
            for column, parse in self.spec.parsers.items():
                numbers[column] = pa.array(parse(cells[column]), from_pandas=True)
        except NumberParseError:
            return None  # `convert_text` strips the cells, and locates the error
        labels = {column: encode_labels(cells[column]) for column in self.spec.labels}
        size = len(cells[self.spec.columns[0]])
        if (row_filter := self.spec.row_filter) and row_filter.column in labels:
            names = labels[row_filter.column].names
            if any((name in row_filter.values) == row_filter.negate for name in names):
                keep_mask = labels[row_filter.column].is_in(row_filter.values) != row_filter.negate
                numbers = {column: values.filter(keep_mask) for column, values in numbers.items()}
                labels = {column: values.select(keep_mask) for column, values in labels.items()}
                size = int(keep_mask.sum())
        if (
            all(values.null_count for values in numbers.values())
            and all("" in values.names for values in labels.values())
            and np.all([values.is_null() for values in numbers.values()], axis=0).any()
        ):
            return None
        return self.build_columns(numbers, labels, size)

    def convert_text(self, cells: dict[int, pa.Array]) -> Columns:
        """Convert a block of string arrays, without the rows that `spec` does not select."""
        cells = {column: pc.utf8_trim_whitespace(text) for column, text in cells.items()}
        keep_mask = np.any([np.asarray(pc.not_equal(c, "")) for c in cells.values()], axis=0)
        if row_filter := self.spec.row_filter:
            is_match = pc.is_in(cells[row_filter.column], pa.array(row_filter.values))
            keep_mask &= np.asarray(is_match) != row_filter.negate
        if not keep_mask.all():
            cells = {column: text.filter(keep_mask) for column, text in cells.items()}
            if self.first_skipped_row is None:
                self.first_skipped_row = self.row_count + int(keep_mask.argmin())
        numbers = {c: self.parse_numbers(c, cells[c]) for c in self.spec.numbers}
        labels = {column: encode_labels(cells[column]) for column in self.spec.labels}
        return self.build_columns(numbers, labels, int(keep_mask.sum()))

    def parse_numbers(
        self, column: int, cells: pa.Array, rows: Sequence[int] | None = None
    ) -> np.ndarray:
        """Parse `cells` of `column` as floats. `rows` are their indices, if they are a subset."""
        try:
            if parse := self.spec.parsers.get(column):
                return parse(cells)
            return to_numbers(cells, self.decimal_separators)
        except NumberParseError as error:
            row, problem = error.args
            hint = "" if ";" in problem else "; correct it, or leave the cell empty"
            location = self.locate_row(self.row_count + (row if rows is None else rows[row]))
            raise InputError(f"{location}: {problem}{hint}") from None

    def build_columns(
        self, numbers: dict[int, np.ndarray], labels: dict[int, Labels], size: int
    ) -> Columns:
        """Record a converted block of `size` rows, and return it."""
        self.row_count += size
        self.block_sizes.append(size)
        skipped_row = self.first_skipped_row
        if self.spec.rows_are_time and skipped_row and skipped_row < self.row_count:
            raise InputError(
                f"{self.locate_row(skipped_row)}: the row above is empty, and the file has no "
                "time column; delete that row, or fill it with NaN if it is a gap"
            )
        return Columns(numbers, labels, size, self.locate_row, self.row_count - size)

    def locate_row(self, index: int) -> str:
        """Return the file and row number of the converted row `index`.

        This reads the file again, which is acceptable because only errors need it.
        """
        row_number, sizes = self.row_offset, iter(self.block_sizes)
        for line_count, rows in self.iter_raw_blocks(self.spec.start):
            if line_count == next(sizes, None) and line_count <= index:  # no row was skipped
                row_number, index = row_number + line_count, index - line_count
                continue
            for cells in rows:
                row_number, index = row_number + 1, index - self.spec.is_selected(cells)
                if index < 0:
                    return f"{self.name}, row {row_number}"
        return f"{self.name}, row at the end"


def encode_labels(cells: pa.Array) -> Labels:
    """Encode `cells` as labels, in the form of `normalize_name`."""
    return Labels.from_cells(cells, normalize_name)


def normalize_name(cell: object) -> str:
    """Return `cell` stripped, in Unicode form NFC, and with each no-break space as a space."""
    text = str(cell).strip()
    return text if text.isascii() else re.sub(r"\s", " ", unicodedata.normalize("NFC", text))
