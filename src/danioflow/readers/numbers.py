"""Parsing of text columns as numbers."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from danioflow.core.errors import InputError
from danioflow.core.number_parsing import (
    MISSING_VALUE_TOKENS,
    detect_decimal_separators,
    is_number,
    parse_number,
)

# TRex writes a gap as infinity.
_GAPS = MISSING_VALUE_TOKENS | {
    sign + word for sign in ("", "-", "+") for word in ("nan", "inf", "infinity")
}


class NumberParseError(Exception):
    """A cell is not a number. The arguments are its row index and the message."""


def is_number_or_gap(cell: str) -> bool:
    """Return whether `cell` is a number or a notation for a missing value."""
    return is_number(cell) or cell.lower() in _GAPS


def to_numbers(cells: pa.Array, decimal_separators: set[str]) -> np.ndarray:
    """Parse the stripped `cells` as floats, with NaN for gaps.

    `decimal_separators` are those already identified in the same table.
    """
    text = pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(sorted(_GAPS))), None, cells)
    if decimal_separators != {","} or not pc.any(pc.match_substring(text, ".")).as_py():
        with suppress(pa.ArrowInvalid):
            normalized = pc.replace_substring(text, ",", ".") if "," in decimal_separators else text
            return np.asarray(normalized.cast(pa.float64()))
    encoded = text.dictionary_encode()
    unique_cells, numbers = encoded.dictionary.to_pylist(), []
    # With 3 digits after the comma in every cell, no single cell shows that it is decimal.
    fallback = {","} if all(cell[-4:-3] == "," for cell in unique_cells) else set()
    separators = (decimal_separators | detect_decimal_separators(unique_cells)) or fallback
    for cell in unique_cells:
        try:
            numbers.append(parse_number(cell, separators))
        except InputError as error:
            raise NumberParseError(pc.index(text, cell).as_py(), str(error)) from None
    return np.asarray(pa.array(numbers, pa.float64()).take(encoded.indices))
