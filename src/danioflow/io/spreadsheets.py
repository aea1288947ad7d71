"""Reading of delimited text and workbooks as rows of strings. Imports no numerical library."""

import csv
import errno
import io
import os
import re
import traceback
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from danioflow.core.errors import InputError, describe_encoding_error
from danioflow.io.cell_formats import iter_short_time_cells

MAX_SHEET_BYTES = 20_000_000
MAX_SHEET_ROWS = 500_000
MAX_SHEET_CELLS = 5_000_000
MAX_WORKSHEET_CELLS = 50_000_000  # of a recording: Excel's million rows, 47 columns wide
HEAD_BYTES = 1 << 16

_NON_LATIN_WORD = re.compile(rb"(?:[\x80-\xff][@-\xff]){2}[\x80-\xff]")
_CELL_REFERENCE = rb'([A-Z]{1,3})(\d{1,9})"'
_CLOCK_TIME = re.compile(r"(?:(\d+) days?, )?(\d+):(\d\d):00")
_NOT_PARSE_ERRORS = (InputError, MemoryError, ImportError, AttributeError, NameError, Warning)


def read_text(path: str | Path) -> str:
    """Return the text of the file at `path`, in any encoding and of up to MAX_SHEET_BYTES."""
    data = read_head(path, MAX_SHEET_BYTES + 1)
    if len(data) > MAX_SHEET_BYTES:
        raise InputError(f"{path}: a sheet may have {MAX_SHEET_BYTES // 10**6} MB at most")
    return decode_text(data, path)[0]


def read_cells(path: str | Path) -> list[list[str]]:
    """Return the rows of the sheet at `path`, including empty ones, so row n is at index n - 1."""
    if is_workbook(read_head(path, 8)):
        rows = _read_first_worksheet(path)
    else:
        text = read_text(path)
        # A spreadsheet may save a million empty rows below the table.
        end = len(text.rstrip("\t;, \r\n"))
        text = text[:end] + re.split("[\r\n]", text[end:], maxsplit=1)[0]
        delimiter, line_count = detect_delimiter(text), max(text.count("\n"), text.count("\r"))
        if line_count >= MAX_SHEET_ROWS or line_count + text.count(delimiter) >= MAX_SHEET_CELLS:
            raise InputError(
                f"{path}: a sheet may have {MAX_SHEET_ROWS:,} rows and {MAX_SHEET_CELLS:,} cells "
                "at most; check that this is the right file"
            )
        rows = list(split_cells(text, delimiter, path))
        if text.count('"') % 2 and re.search(r"[\r\n]", "".join(rows[-1])):
            raise InputError(f"{path}, row {len(rows)}: a quote is never closed; remove it")
    if not any(map(any, rows)):
        raise InputError(f"{path}: the file is empty")
    # macOS may store an accent as a separate combining character.
    return [[unicodedata.normalize("NFC", cell) for cell in row] for row in rows]


def normalize_column_name(header: str) -> str:
    """Return the column name `header` in lower case with underscores: `Time S` is time_s."""
    return "_".join(header.casefold().split())


def read_head(path: str | Path, size: int = HEAD_BYTES) -> bytes:
    """Return the first `size` bytes of `path`. Raise InputError if it is unreadable or empty."""
    if message := describe_encoding_error(path):
        raise InputError(message)
    try:
        with Path(path).open("rb") as file:
            head = file.read(size)
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file; check the path") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    if not head:
        raise InputError(f"{path}: the file is empty")
    return head


def decode_text(data: bytes, path: str | Path) -> tuple[str, str]:
    """Return the text in `data` and the name of its encoding. `path` is for error messages."""
    # Given the East Asian code pages, charset-normalizer decodes "10 µM" in most Western sheets as
    # Chinese or Korean. So they are candidates only if the bytes resemble a word in such a script.
    encodings = ["utf_8", "cp1252"]
    if b"\0" in data[:64]:
        encodings = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
    elif not data.isascii() and _NON_LATIN_WORD.search(data, 0, HEAD_BYTES):
        encodings += ["gb18030", "cp932", "cp949", "cp1251"]
    matches = from_bytes(data, cp_isolation=encodings, threshold=10, preemptive_behaviour=False)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None or "\0" in str(match):
        raise InputError(f"{path}: this is neither text nor a workbook; save it as CSV or xlsx")
    return str(match), match.encoding


def detect_delimiter(text: str) -> str:
    """Return the delimiter that gives `text` the most rows of equal width, or a tab if it has none.

    Unlike a test of the first line, this is not affected by a title.
    """
    lines = [line.strip(" ") for line in islice(io.StringIO(text[:HEAD_BYTES], None), 300)]

    def count_equal_width_rows(delimiter: str) -> int:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    present = [delimiter for delimiter in "\t;,|" if delimiter in text[:HEAD_BYTES]]
    return max(present, key=count_equal_width_rows) if present[1:] else (present or ["\t"])[0]


def split_cells(text: str, delimiter: str, path: str | Path) -> Iterator[list[str]]:
    """Yield the rows of `text`, split at `delimiter` and stripped. `path` is for error messages."""
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in rows:
            yield list(map(str.strip, row))
    except csv.Error:
        raise InputError(
            f"{path}, row {rows.line_num}: a cell is too long; look for an unclosed quote"
        ) from None


def is_workbook(head: bytes) -> bool:
    """Return whether `head` is the start of a workbook. ZebraLab names its text files .xls."""
    return head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0"))


@contextmanager
def translate_parse_errors(path: str | Path, file_type: str) -> Iterator[None]:
    """Convert a library's parse error or Rust panic to an InputError about `path`.

    `file_type` names the file in the message. An operating system error is reported as such. Any
    other exception propagates.
    """
    try:
        yield
    except BaseException as error:
        # EINVAL is a seek to a negative offset that was read from the file.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise InputError(f"{path}: cannot be read ({os.strerror(error.errno or 0)})") from error
        if not _is_parse_error(error):
            raise
        cause = str(error).partition("\n")[0][:120]
        raise InputError(
            f"{path}: the {file_type} is damaged or truncated ({cause}); copy or export it again"
        ) from None


def _is_parse_error(error: BaseException) -> bool:
    """Return whether `error` is a library's parse error, judged by its type and its origin."""
    if not isinstance(error, Exception):
        return type(error).__name__ == "PanicException"  # PyO3 does not export the class
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if (
        isinstance(error, _NOT_PARSE_ERRORS)
        or (isinstance(error, TypeError) and "argument" in str(error))  # a changed signature
        or any(frame.f_code.co_name == "<module>" for frame in frames)  # a failed import
    ):
        return False
    # Rust and C extensions add no frame, but raise their own exception classes.
    is_library_class = type(error).__module__ != "builtins"
    return is_library_class or not frames[-1].f_globals.get("__name__", "").startswith("danioflow")


def open_workbook(path: str | Path, max_cells: int = MAX_WORKSHEET_CELLS) -> Any:
    """Open the xlsx, xls or ods file at `path`, unless a worksheet spans over `max_cells` cells."""
    from python_calamine import CalamineWorkbook

    with translate_parse_errors(path, "workbook"), Path(path).open("rb") as file:
        _validate_workbook_size(path, max_cells)
        return CalamineWorkbook.from_filelike(file)


def format_workbook_cell(value: object) -> str:
    """Return the workbook cell `value` as text, as a spreadsheet displays it: 6, not 6.0."""
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).upper() if isinstance(value, bool) else str(value).strip()


def _validate_workbook_size(path: str | Path, max_cells: int) -> None:
    """Check the size before loading, since calamine allocates every cell up to the last one."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as file:
                head = file.read(2048)
                cell_count = _count_spanned_cells(
                    re.findall(rb'<dimension ref="(?:\w+:)?' + _CELL_REFERENCE, head)
                )
                # The declared dimension includes cells that are formatted but empty.
                if not 1 < cell_count <= max_cells and member.file_size < MAX_SHEET_BYTES:
                    cell_count = _count_spanned_cells(
                        re.findall(rb'<c r="' + _CELL_REFERENCE + rb"[^<>/]*>", head + file.read())
                    )
            if cell_count > max_cells or member.file_size > 60 * max_cells:
                raise InputError(
                    f"{path}: a worksheet may span {max_cells:,} cells at most; "
                    "delete stray cells far from the table, or save it as text"
                )


def _count_spanned_cells(references: list[tuple[bytes, bytes]]) -> int:
    """Count the cells from A1 to the last column and row in `references` (letters, digits)."""
    column_count = 0
    for letter in max((column.rjust(3, b"@") for column, _ in references), default=b""):
        column_count = 26 * column_count + letter - ord("@")
    return column_count * max((int(row) for _, row in references), default=0)


def _restore_short_times(rows: list[list[str]], path: str | Path, sheet_name: str) -> None:
    """Rewrite each time in `rows` that is displayed without seconds as it was typed, such as 1:30.

    Excel stores 1:30 as hours and minutes, although its author may mean minutes and seconds.
    """
    with translate_parse_errors(path, "workbook"):
        for letters, digits in iter_short_time_cells(path, sheet_name):
            row, column = int(digits) - 1, _count_spanned_cells([(letters.encode(), b"1")]) - 1
            if clock := _CLOCK_TIME.fullmatch(rows[row][column]):
                days, hours, minutes = map(int, clock.groups("0"))
                rows[row][column] = f"{24 * days + hours}:{minutes:02}"


def _read_first_worksheet(path: str | Path) -> list[list[str]]:
    """Return the rows of the first visible worksheet that has several columns, if any has."""
    workbook = open_workbook(path, MAX_SHEET_CELLS)
    # calamine reads merged cells from Excel files only.
    has_merged_cells = b"opendocument" not in read_head(path, 128)
    with translate_parse_errors(path, "workbook"):
        sheets = (
            workbook.get_sheet_by_name(meta.name, load_merged_cells=has_merged_cells)
            for meta in workbook.sheets_metadata
            if str(meta.visible).endswith(".Visible")
        )
        # A worksheet of notes has one column.
        sheet = max(sheets, key=lambda sheet: min(sheet.width, 2), default=None)
        if sheet is None or not sheet.height:
            return []
        rows = [
            list(map(format_workbook_cell, row)) for row in sheet.to_python(skip_empty_area=False)
        ]
    if any(map(_CLOCK_TIME.fullmatch, chain.from_iterable(rows))):
        _restore_short_times(rows, path, sheet.name)
    # Fill each merged range with its value, unless it is a title: the only value in its row.
    for (top, left), (bottom, right) in (has_merged_cells and sheet.merged_cell_ranges) or ():
        if top < len(rows) and left < len(rows[top]) and sum(map(bool, rows[top])) > 1:
            for row in rows[top : bottom + 1]:
                row.extend([""] * (right + 1 - len(row)))
                row[left : right + 1] = [rows[top][left]] * (right + 1 - left)
    return rows
