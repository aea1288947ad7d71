"""Delimited text, read in blocks.

Arrow parses a well-formed block directly to numbers. A block with irregular cells is parsed again
as text, and one with ragged rows by Python, so that only malformed blocks take the slow paths.
"""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from danioflow.core.errors import InputError
from danioflow.core.number_parsing import MISSING_VALUE_TOKENS, detect_decimal_separators
from danioflow.io.spreadsheets import decode_text, detect_delimiter, read_head, split_cells
from danioflow.readers.conversion import BlockConverter, RawBlock
from danioflow.readers.table import HEAD_ROWS, Columns, ColumnSpec, File, trim_row
from danioflow.readers.validation import MAX_COLUMNS, check_limit, reject_summary_label

BLOCK_BYTES = 1 << 22
MAX_LINE_BYTES = 1 << 21
_HEAD_BLOCKS = 4
_NULL_VALUES = [
    case(word) for word in MISSING_VALUE_TOKENS - {"nan"} for case in (str.upper, str.title, str)
]


class TextTable(File):
    """A text file, whose encoding and separator are detected from its first lines."""

    def __init__(self, path: Path, head_only: bool) -> None:
        super().__init__(path, "table", head_only)
        head, file_bytes = read_head(path), path.stat().st_size
        if head.count(b"\n") + head.count(b"\r") < 20:
            head = read_head(path, 4 * MAX_LINE_BYTES)
        is_partial = len(head) < file_bytes
        if is_partial and b"\0" not in head:  # it must not end inside a multibyte character
            head = head[: _find_last_newline(head) + 1] or head
        text, self.encoding = decode_text(head, path)
        lines = io.StringIO(text, None).readlines()
        self.bytes_per_line = len(head) / max(len(lines), 1)
        self.estimated_row_count = file_bytes / (self.bytes_per_line or 1)
        lines = lines[: min(HEAD_ROWS, len(lines) - is_partial)]
        if is_partial and not lines:
            raise self._create_long_line_error()
        text = "".join(lines)
        separator = detect_delimiter(text)
        self.separator = separator if 2 * text.count(separator) >= len(lines) else " "
        rows = list(map(self._split_line, lines))
        self.row_widths = list(map(len, rows))  # including trailing empty cells
        check_limit(self.name, max(self.row_widths, default=0), MAX_COLUMNS, "columns")
        self.rows = list(map(trim_row, rows))

    def iter_blocks(self, spec: ColumnSpec) -> Iterator[Columns]:
        """Yield the columns in `spec`, for about BLOCK_BYTES of the file at a time."""
        indices = [i for i in range(spec.start, len(self.rows)) if spec.is_selected(self.rows[i])]
        sample, widths = [self.rows[i] for i in indices], [self.row_widths[i] for i in indices]
        separators = self._detect_decimal_separators(sample[:30], spec.numbers[:12])
        min_width = min([spec.width, *widths[:-1]])
        if spec.start:  # the header may end in an unnamed column
            spec = replace(spec, width=max([spec.width, *self.row_widths[spec.start - 1 :][:1]]))
        converter = BlockConverter(self.name, spec, separators, self._iter_raw_blocks, spec.start)
        width = max(mode(widths or [0]), spec.columns[-1] + 1)
        fits_header = all(len(row) <= spec.width for row in sample)
        for block in islice(self._iter_utf8(spec.start), _HEAD_BLOCKS if self.head_only else None):
            self._check_last_row(block, min_width, spec)
            columns = self._convert_with_arrow(block, width, converter) if fits_header else None
            yield columns or converter.convert_text(self._parse_with_python(block, converter))

    def _iter_raw_blocks(self, start: int) -> Iterator[RawBlock]:
        """Yield the line count and the lazily split rows of each block from line `start` on."""
        for block in self._iter_utf8(start):
            line_count = block.count(b"\n") + block.count(b"\r") - block.count(b"\r\n")
            yield line_count, split_cells(block.decode(), self.separator, self.name)

    def _detect_decimal_separators(self, rows: list[list[str]], columns: list[int]) -> set[str]:
        """Return the decimal separators in the numeric `columns` of the sample `rows`."""
        samples = [{row[c] for row in rows if c < len(row)} - {"", "-"} for c in columns]
        separators = detect_decimal_separators(set().union(*samples))
        if separators or self.separator != ";":
            return separators
        # Semicolons imply decimal commas, unless a column has a point and 3 digits in every cell.
        return {"." if any({cell[-4:-3] for cell in cells} == {"."} for cells in samples) else ","}

    def _check_last_row(self, block: bytes, min_width: int, spec: ColumnSpec) -> None:
        """Raise an InputError if `block` ends in a summary row or a truncated row."""
        tail = block[-4096 - 4 * int(self.bytes_per_line) :].rstrip(b"\r\n")
        cells = self._split_line(tail[_find_last_newline(tail) + 1 :].decode(errors="replace"))
        reject_summary_label(f"{self.name}, last row", next(filter(None, cells), ""))
        is_footer = spec.row_filter and spec.row_filter.negate and not spec.is_selected(cells)
        is_short = any(cells) and len(cells) < min_width and not is_footer
        if is_short and not block.endswith((b"\n", b"\r")):
            raise self.create_error("the last row is truncated; copy or export it again")

    def _iter_utf8(self, start: int) -> Iterator[bytes]:
        """Yield UTF-8 blocks of complete lines, from line `start` on."""
        is_wide = self.encoding.startswith(("utf_16", "utf_32"))
        for block in self._read_wide_blocks() if is_wide else self._read_narrow_blocks():
            block = block.removeprefix(codecs.BOM_UTF8)
            ends = [match.end() for match in islice(re.finditer(rb"\r\n?|\n", block), start)]
            start -= len(ends)
            if not start:
                yield block[ends[-1] :] if ends else block

    def _read_wide_blocks(self) -> Iterator[bytes]:
        """Yield UTF-8 blocks from UTF-16 or UTF-32, whose line ends are found after decoding."""
        decoder, line_rest = codecs.getincrementaldecoder(self.encoding)("replace"), ""
        with self.path.open("rb") as file:  # a text file object takes twice as long
            while data := file.read(2 * BLOCK_BYTES):
                is_last = not file.peek(1)
                text = line_rest + decoder.decode(data, is_last)
                # A final CR may be the first half of a CRLF.
                end = len(text) if is_last else max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
                if len(line_rest := text[end:]) >= MAX_LINE_BYTES:
                    raise self._create_long_line_error()
                if end:
                    yield text[:end].encode()

    def _read_narrow_blocks(self) -> Iterator[bytes]:
        """Yield UTF-8 blocks of complete lines from a file in an ASCII-compatible encoding."""
        with self.path.open("rb") as file:
            while file.peek(1):
                # Find the end of the block first, so that its bytes are copied only once.
                block_start = file.seek(BLOCK_BYTES, io.SEEK_CUR) - BLOCK_BYTES
                line_rest = file.readline(MAX_LINE_BYTES)
                if len(line_rest) == MAX_LINE_BYTES:  # readline does not stop at a lone CR
                    if b"\r" not in line_rest:
                        raise self._create_long_line_error()
                    line_rest = line_rest[: line_rest.rindex(b"\r") + 1]
                file.seek(block_start)
                yield self._to_utf8(file.read(BLOCK_BYTES + len(line_rest)))

    def _to_utf8(self, block: bytes) -> bytes:
        try:
            return block if block.isascii() else block.decode(self.encoding).encode()
        except UnicodeDecodeError:  # the encoding was detected from a head with only ASCII
            return decode_text(block, self.path)[0].encode()

    def _convert_with_arrow(
        self, block: bytes, width: int, converter: BlockConverter
    ) -> Columns | None:
        """Parse `block` with typed columns, or else as text. Return None if both fail."""
        # Arrow would parse an unclosed quote as one long cell, and lose the rows after it.
        if b'"' in block and np.count_nonzero(np.frombuffer(block, np.uint8) == ord('"')) % 2:
            return None
        spec = converter.spec
        text_types = dict.fromkeys(spec.columns, pa.string())
        if set(spec.numbers).isdisjoint(spec.labels):
            types = text_types | {c: pa.float64() for c in spec.numbers if c not in spec.parsers}
            cells = self._parse_with_arrow(block, width, types, converter)
            if cells and (columns := converter.convert_typed(cells)):
                return columns
        cells = self._parse_with_arrow(block, width, text_types, converter)
        return converter.convert_text(cells) if cells else None

    def _parse_with_arrow(
        self, block: bytes, width: int, types: dict[int, pa.DataType], converter: BlockConverter
    ) -> dict[int, pa.Array] | None:
        """Return the columns in `types`, or None if a cell or a row's `width` is invalid."""

        def handle_invalid_row(row: Any) -> str:
            return "error" if converter.spec.is_selected(self._split_line(row.text)) else "skip"

        try:
            table = csv.read_csv(
                pa.BufferReader(block),
                csv.ReadOptions(
                    use_threads=False,
                    block_size=len(block) + 1,
                    column_names=list(map(str, range(width))),
                ),
                csv.ParseOptions(
                    delimiter=self.separator,
                    invalid_row_handler=handle_invalid_row if converter.spec.row_filter else None,
                ),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types={str(column): dtype for column, dtype in types.items()},
                    include_columns=list(map(str, types)),
                    null_values=_NULL_VALUES,
                    decimal_point="," if converter.decimal_separators == {","} else ".",
                ),
            )
        except pa.ArrowInvalid:
            return None
        return {
            index: column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for index, column in zip(types, table.columns, strict=True)
        }

    def _parse_with_python(self, block: bytes, converter: BlockConverter) -> dict[int, pa.Array]:
        """Return the columns as text, or raise an InputError for the first malformed row."""
        spec, index, text = converter.spec, converter.row_count, block.decode()
        rows, has_unclosed_quote = [], text.count('"') % 2 == 1
        for row in split_cells(text, self.separator, self.name):
            if spec.is_selected(row):
                if problem := _describe_malformed_row(row, spec, has_unclosed_quote):
                    raise InputError(f"{converter.locate_row(index)}: the row {problem}")
                rows.append(row)
                index += 1
            elif len(row) > 1:
                rows.append([""] * (spec.columns[-1] + 1))
        return {c: pa.array([row[c] for row in rows], pa.string()) for c in spec.columns}

    def _split_line(self, line: str) -> list[str]:
        return next(split_cells(line, self.separator, self.name), [])

    def _create_long_line_error(self) -> InputError:
        return self.create_error(
            f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MB; "
            "check that this is the right file"
        )


def _describe_malformed_row(row: list[str], spec: ColumnSpec, has_unclosed_quote: bool) -> str:
    """Return the problem with `row` and its fix, or an empty string if it is well-formed."""
    if has_unclosed_quote and re.search(r"[\r\n]", "".join(row)):
        return "opens a quote that is never closed; remove it"
    if len(row) <= spec.columns[-1]:
        return "has fewer cells than the header; complete it, or delete it if it is a note"
    if any(row[spec.width :]):
        return "has more cells than the header; check separators and decimal commas"
    return ""


def _find_last_newline(data: bytes) -> int:
    return max(data.rfind(b"\n"), data.rfind(b"\r"))
