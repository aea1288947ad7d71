"""Parquet tables, read in blocks."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from danioflow.io import store
from danioflow.io.spreadsheets import format_workbook_cell, translate_parse_errors
from danioflow.readers.conversion import BlockConverter, RawBlock
from danioflow.readers.table import HEAD_ROWS, Columns, ColumnSpec, File, trim_row
from danioflow.readers.validation import MAX_COLUMNS, check_limit

BLOCK_CELLS = 1 << 22


def read_table_metadata(file: File) -> store.TableMetadata:
    """Return the units and frame rate that danioflow stored in `file`, or else the defaults."""
    try:
        return store.decode_metadata(file.key_values)
    except msgspec.DecodeError as error:
        raise file.create_error(f"its metadata is invalid ({error}); export it again") from None


class ParquetTable(File):
    """A Parquet file. `rows[0]` holds the column names, and errors number the data rows from 1."""

    def __init__(self, path: Path, head_only: bool) -> None:
        super().__init__(path, "table", head_only)
        with translate_parse_errors(path, "Parquet file"), pq.ParquetFile(path) as file:
            self.estimated_row_count = float(file.metadata.num_rows)
            self.column_names = file.schema_arrow.names
            self.key_values = file.metadata.metadata or {}
        check_limit(self.name, len(self.column_names), MAX_COLUMNS, "columns")
        # Reading any row decodes a page of each column, so the first batch is retained for reuse.
        batches = self._decode_batches()
        first = list(islice(batches, 1))
        self._unread_batches: Iterator[pa.RecordBatch] | None = chain(first, batches)
        head = (row for batch in first for row in self._format_rows(batch.slice(0, HEAD_ROWS)))
        self.rows = [trim_row(row) for row in [list(map(str.strip, self.column_names)), *head]]

    def iter_blocks(self, spec: ColumnSpec) -> Iterator[Columns]:
        """Yield the columns in `spec`, for about BLOCK_CELLS of the file at a time."""
        if spec.columns[-1] >= len(self.column_names):
            raise self.create_format_error(f"a table of {spec.columns[-1] + 1} columns")
        row_offset = max(spec.start - 1, 0)
        converter = BlockConverter(self.name, spec, set(), self._iter_raw_blocks, row_offset)
        for batch in islice(self._iter_record_batches(spec.start), 1 if self.head_only else None):
            numbers = {
                c: self._cast_to_text(batch, c)
                if c in spec.parsers and not pa.types.is_duration(batch[c].type)
                else self._cast_to_float(batch, c)
                for c in spec.numbers
            }
            labels = {c: self._cast_to_labels(batch, c) for c in spec.labels}
            is_typed = all(values is not None and c not in labels for c, values in numbers.items())
            columns = converter.convert_typed(numbers | labels) if is_typed else None
            yield columns or converter.convert_text(
                {c: self._cast_to_text(batch, c) for c in spec.columns}
            )

    def _iter_raw_blocks(self, start: int) -> Iterator[RawBlock]:
        """Yield the row count and the lazily formatted rows of each batch from row `start` on."""
        return (
            (len(batch), self._format_rows(batch)) for batch in self._iter_record_batches(start)
        )

    def _iter_record_batches(self, start: int) -> Iterator[pa.RecordBatch]:
        """Yield the batches from row `start` on, where row 0 is the header."""
        batches, self._unread_batches = self._unread_batches or self._decode_batches(), None
        skip_count = max(start - 1, 0)
        for batch in batches:
            if skip_count < len(batch):
                yield batch.slice(skip_count)
            skip_count = max(skip_count - len(batch), 0)

    def _decode_batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the validated batches of the file, each of about BLOCK_CELLS."""
        with (
            translate_parse_errors(self.path, "Parquet file"),
            pq.ParquetFile(self.path, pre_buffer=False, buffer_size=1 << 16) as file,
        ):
            for batch in file.iter_batches(
                BLOCK_CELLS // (len(self.column_names) or 1), use_threads=False
            ):
                batch.validate(full=True)
                yield batch

    def _cast_to_float(self, batch: pa.RecordBatch, column: int) -> pa.Array | None:
        """Return `column` as floats, or None if it must be parsed from text."""
        dtype = batch[column].type
        if pa.types.is_temporal(dtype):
            raise self.create_error(
                f"the column {self.column_names[column]} holds dates or durations; "
                "save it as plain numbers"
            )
        is_numeric = pa.types.is_integer(dtype) or pa.types.is_floating(dtype)
        return batch[column].cast(pa.float64(), safe=False) if is_numeric else None

    def _cast_to_labels(self, batch: pa.RecordBatch, column: int) -> pa.Array:
        """Return `column` as text, except for complete integers, which encode faster."""
        is_integer = pa.types.is_integer(batch[column].type) and not batch[column].null_count
        return batch[column] if is_integer else self._cast_to_text(batch, column)

    def _cast_to_text(self, batch: pa.RecordBatch, column: int) -> pa.Array:
        try:
            text = batch[column].cast(pa.string())
        except pa.ArrowException:
            raise self.create_error(
                f"the column {self.column_names[column]} holds neither numbers nor "
                "text; save it with one value in each row"
            ) from None
        return text.fill_null("") if text.null_count else text

    def _format_rows(self, batch: pa.RecordBatch) -> Iterator[list[str]]:
        with translate_parse_errors(self.path, "Parquet file"):
            rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
        for row in rows:
            yield ["" if cell is None else format_workbook_cell(cell) for cell in row]
