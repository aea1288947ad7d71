"""The worksheets of xlsx, xls and ods files."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from danioflow.io.spreadsheets import format_workbook_cell, open_workbook, translate_parse_errors
from danioflow.readers.conversion import BlockConverter, RawBlock, encode_labels
from danioflow.readers.table import HEAD_ROWS, Columns, ColumnSpec, File, trim_row
from danioflow.readers.validation import reject_summary_label

_MAX_HEAD_BYTES = 8_000_000  # of a larger workbook, `head_only` reads two worksheets


def iter_worksheets(path: Path, head_only: bool) -> Iterator[Worksheet]:
    """Yield the non-empty worksheets of the workbook at `path`, loading one at a time."""
    book = open_workbook(path)
    is_large = head_only and path.stat().st_size > _MAX_HEAD_BYTES
    for name in book.sheet_names[: 2 if is_large else None]:
        if any((sheet := Worksheet(path, book, name, head_only)).rows):
            yield sheet


class Worksheet(File):
    """One worksheet of a calamine workbook."""

    def __init__(self, path: Path, book: Any, sheet: str, head_only: bool) -> None:
        super().__init__(path, "table", head_only)
        self.book, self.sheet, self.sheet_count = book, sheet, len(book.sheet_names)
        if self.sheet_count > 1:
            self.name += f", sheet {sheet}"
        self._loaded_sheet = self._load_sheet()
        head = self._loaded_sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS)
        self.rows = [trim_row(list(map(format_workbook_cell, row))) for row in head]

    def iter_blocks(self, spec: ColumnSpec) -> Iterator[Columns]:
        """Yield the columns in `spec` as one block."""
        converter = BlockConverter(self.name, spec, {".", ","}, self._iter_raw_blocks, spec.start)
        rows = (self._loaded_sheet or self._load_sheet()).to_python(skip_empty_area=False)[
            spec.start :
        ]
        self._loaded_sheet = None  # the row locator keeps this object alive
        if rows:
            first_cell = next(filter(None, map(format_workbook_cell, rows[-1])), "")
            reject_summary_label(f"{self.name}, last row", first_cell)
        cells = {column: [row[column] for row in rows] for column in spec.columns}
        if spec.row_filter or any("" in values for values in cells.values()):
            keep_mask = [_is_selected(row, spec) for row in rows]
            if not all(keep_mask):
                converter.first_skipped_row = keep_mask.index(False)
                cells = {c: list(compress(values, keep_mask)) for c, values in cells.items()}
        numbers = {c: _parse_numbers(c, cells[c], converter) for c in spec.numbers}
        labels = {column: encode_labels(_format_cells(cells[column])) for column in spec.labels}
        yield converter.build_columns(numbers, labels, len(cells[spec.columns[0]]))

    def _iter_raw_blocks(self, start: int) -> Iterator[RawBlock]:
        rows = self._load_sheet().to_python(skip_empty_area=False)[start:]
        yield len(rows), (list(map(format_workbook_cell, row)) for row in rows)

    def _load_sheet(self) -> Any:
        with translate_parse_errors(self.path, "workbook"):
            return self.book.get_sheet_by_name(self.sheet, load_merged_cells=False)


def _is_selected(row: list[Any], spec: ColumnSpec) -> bool:
    """Apply `spec.is_selected`, but do not format a row that begins with a number."""
    is_numeric = not spec.row_filter and type(row[spec.columns[0]]) is float
    return is_numeric or spec.is_selected(
        list(map(format_workbook_cell, row[: spec.columns[-1] + 1]))
    )


def _format_cells(cells: list[Any]) -> pa.Array:
    return pa.array(
        [cell if type(cell) is str else format_workbook_cell(cell) for cell in cells], pa.string()
    )


def _parse_numbers(column: int, cells: list[Any], converter: BlockConverter) -> np.ndarray:
    """Return `cells` as floats. Cells that are not floats are parsed as text by `converter`."""
    if column in converter.spec.parsers:
        return converter.parse_numbers(column, _format_cells(cells))
    try:
        return np.array(cells, np.float64)
    except TypeError, ValueError:
        rows = [row for row, cell in enumerate(cells) if type(cell) is not float]
        numbers = np.array([cell if type(cell) is float else np.nan for cell in cells])
        numbers[rows] = converter.parse_numbers(
            column, pa.array([format_workbook_cell(cells[i]) for i in rows]), rows
        )
        return numbers
