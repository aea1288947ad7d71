"""Parsing of time columns that hold clock times (0:09:59.975) or ISO 8601 date-times."""

import re
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from danioflow.core.errors import InputError
from danioflow.core.number_parsing import MISSING_VALUE_TOKENS, parse_seconds
from danioflow.readers.header import Header
from danioflow.readers.model import Request
from danioflow.readers.numbers import NumberParseError
from danioflow.readers.table import CellParser, File

_CLOCK_TIME = r"^(?P<h>[0-9]{1,5}):(?P<m>[0-5][0-9]):(?P<s>[0-5][0-9](?:[.,][0-9]{1,9})?)$"
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ]")
_UTC_OFFSET = re.compile(r":.*(Z|[-+]\d\d(:?\d\d)?)$")


def find_time_parsers(
    file: File, request: Request, header: Header, column: int | None
) -> dict[int, CellParser]:
    """Return the `parsers` for `File.iter_batches`: none, unless `column` holds times as text.

    Clock times give their value in seconds, and date-times the seconds since the first row.
    """
    rows = () if column is None else file.rows[header.start :]
    cells = (cell for row in rows for cell in row[column:][:1])
    first = next((cell for cell in cells if cell.lower() not in MISSING_VALUE_TOKENS), "")
    if column is None or ":" not in first:
        return {}
    if not _DATE.match(first):
        return {column: parse_clock_times}
    if len(request.source.paths) > 1:
        raise file.create_error(
            f"the column {header.cells[column]} holds date-times, which are counted from each "
            "file's first row; make each file a separate recording, or convert them to seconds"
        )
    return {column: partial(_parse_date_times, origin=first)}


def parse_clock_times(cells: pa.Array) -> np.ndarray:
    """Return the seconds in `cells` of the form h:mm:ss.sss, with NaN for gaps."""
    if (seconds := _parse_fixed_width(cells)) is not None:
        return seconds
    hours, minutes, seconds = (
        np.asarray(pc.replace_substring(part, ",", ".").cast(pa.float64()))
        for part in pc.extract_regex(cells, _CLOCK_TIME).flatten()
    )
    seconds = hours * 3600 + minutes * 60 + seconds
    for row in np.flatnonzero(np.isnan(seconds)).tolist():
        if (cell := cells[row].as_py()).lower() in MISSING_VALUE_TOKENS:
            continue
        with suppress(InputError):
            if cell.count(":") == 2:  # a workbook's duration of over a day
                seconds[row] = parse_seconds(cell)
                continue
        raise NumberParseError(
            row,
            f"'{cell[:40]}' is not a time of the form h:mm:ss.sss; export the times as seconds, "
            "since a spreadsheet may drop their hours or decimals",
        )
    return np.round(seconds, 9)


def _parse_fixed_width(cells: pa.Array) -> np.ndarray | None:
    """Return the seconds in `cells` if all have the first one's layout, and otherwise None.

    Arrow parses only two-digit hours, and its regular expressions take ten times as long.
    """
    template = cells[0].as_py() if len(cells) else ""
    if not (re.fullmatch(_CLOCK_TIME, template) and template.isprintable()):
        return None
    _, offset_buffer, data = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(cells) + 1, 4 * cells.offset)
    if (np.diff(offsets) != len(template)).any():
        return None
    characters = np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]
    zero, maximum = re.sub(r"\d", "0", template), re.sub(r"\d", "9", template).replace(":9", ":5")
    digits = characters - np.frombuffer(zero.encode() * len(cells), np.uint8)
    limits = bytes(high - low for high, low in zip(maximum.encode(), zero.encode(), strict=True))
    if (digits > np.frombuffer(limits * len(cells), np.uint8)).any():
        return None
    # The ticks are a number of mixed radix.
    decimal_count = len(template.rpartition(":")[2][3:])
    dtype = np.int32 if template.index(":") + decimal_count <= 5 else np.int64
    ticks: np.ndarray = np.zeros(len(cells), dtype)
    for limit, column in zip(limits, digits.reshape(len(cells), -1).T, strict=True):
        if limit:
            ticks *= limit + 1
            ticks += column
    return ticks / 10**decimal_count


def _parse_date_times(cells: pa.Array, origin: str) -> np.ndarray:
    """Return the seconds from the date-time `origin` to each of `cells`, with NaN for gaps."""
    dtype = pa.timestamp("ns", "UTC" if _UTC_OFFSET.search(origin) else None)

    def cast_cells(text: pa.Array) -> pa.Array:
        with suppress(pa.ArrowInvalid):
            return text.cast(dtype)
        is_gap = pc.is_in(pc.ascii_lower(text), pa.array(sorted(MISSING_VALUE_TOKENS)))
        return pc.if_else(is_gap, None, pc.replace_substring(text, ",", ".")).cast(dtype)

    try:
        elapsed = pc.subtract(cast_cells(cells), cast_cells(pa.array([origin]))[0])
        return np.asarray(elapsed.cast(pa.int64())) / 1e9
    except pa.ArrowInvalid:
        start, stop = 0, len(cells)
        while stop - start > 1:  # bisect, since Arrow does not report the index
            try:
                cast_cells(cells[start : (middle := (start + stop) // 2)])
                start = middle
            except pa.ArrowInvalid:
                stop = middle
        raise NumberParseError(
            start,
            f"'{''.join(cells[start:stop].to_pylist())[:40]}' is not a date-time of the form "
            "2026-01-31 09:00:00.040; write all times in that form, or as seconds",
        ) from None
