"""Parsing of numbers, durations and units in any locale. Imports no numerical library."""

import math
import re
from collections.abc import Collection, Iterable

from danioflow.core.errors import InputError

# The spellings of a missing number in R, pandas, spreadsheets and typed sheets.
MISSING_VALUE_TOKENS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
MM_PER_UNIT = {"µm": 0.001, "mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
SECONDS_PER_UNIT = {"ms": 0.001, "s": 1.0, "min": 60.0, "h": 3600.0}

_UNIT_ALIASES = {
    "µm": "μm um",
    "mm": "mm мм 毫米",
    "cm": "cm см 厘米",
    "m": "m м 米",
    "in": "in inch inches",
    "px": "px pix pixel pixels",
    "ms": "ms msec",
    "s": "s sec secs second seconds с 秒",  # noqa: RUF001
    "min": "min mins minute minutes",
    "h": "h hr hrs hour hours",
}
_UNIT_BY_ALIAS = {
    alias: unit for unit, aliases in _UNIT_ALIASES.items() for alias in aliases.split()
}

# A typeset minus, full-width separators, and the spaces and apostrophes that group thousands.
_TO_ASCII = str.maketrans("−\uff0e\uff0c\xa0\u202f'\u2019", "-.,    ")
_match_number = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE).fullmatch
_match_grouped = re.compile(r"[+-]?[1-9]\d{0,2}([ .,])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?").fullmatch
_match_ambiguous = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}").fullmatch  # 1,200: 1200 or 1.2
_match_clock_time = re.compile(r"(?:(\d+) days?, )?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)").fullmatch


def parse_unit(text: str) -> str | None:
    """Return the symbol of the unit in `text`, such as "s" for "(seconds)", or None if unknown."""
    return _UNIT_BY_ALIAS.get(text.strip("()[] ").casefold())


def is_number(cell: str) -> bool:
    """Whether `cell` has the syntax of a number, with or without thousands separators."""
    text = cell.translate(_TO_ASCII)
    return bool(_match_number(text) or _match_grouped(text))


def detect_decimal_separators(cells: Iterable[str]) -> set[str]:
    """Return those of "." and "," that some of `cells` unambiguously use as decimal separator."""
    separators = set[str]()
    for text in (cell.translate(_TO_ASCII) for cell in cells):
        if _match_ambiguous(text):
            continue
        if grouped := _match_grouped(text):
            separators.update(
                grouped[3][0] if grouped[3] else {".": ",", ",": "."}.get(grouped[1], "")
            )
        elif _match_number(text):
            separators.update(text)
    return separators & {".", ","}


def validate_separator(cell: str, separators: Collection[str]) -> None:
    """Raise InputError if the separator in `cell` may be either a decimal or a thousands one.

    `separators` are the decimal separators of the cell's table. 1,200 is accepted only if they
    include the comma, and 1.200 if they include the point or are empty.
    """
    if (ambiguous := _match_ambiguous(cell.translate(_TO_ASCII))) and ambiguous[1] not in (
        separators or "."
    ):
        raise InputError(
            f"'{cell}' may have a decimal mark or a thousands separator; write numbers "
            "without thousands separators, or with a decimal point throughout"
        )


def parse_number(cell: str, separators: Collection[str] = ()) -> float:
    """Return the finite number in `cell`, or raise an InputError that names no file or row.

    `separators` are the decimal separators of the cell's table.
    """
    text = cell.strip().translate(_TO_ASCII)
    if _match_ambiguous(text):
        validate_separator(text, separators)
    elif grouped := _match_grouped(text):
        text = text.replace(grouped[1], "")
    if not (_match_number(text) and math.isfinite(number := float(text.replace(",", ".")))):
        raise InputError(f"'{cell[:40]}' is not a number")
    return number


def parse_seconds(cell: str, separators: Collection[str] = ()) -> float:
    """Return the seconds in `cell`: 5400, 90 min or 1:30:00. `separators` as in `parse_number`."""
    if clock := _match_clock_time(cell):
        days, hours, minutes, seconds = (parse_number(part, ".,") for part in clock.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if re.fullmatch(r"\d+:\d\d", cell):
        raise InputError(f"'{cell}' may be hours or minutes; write it as h:mm:ss")
    number, suffix = re.split(r"(?<=\d)\s*(?=[^\W\d]+$)|$", cell, maxsplit=1)
    if (unit := parse_unit(suffix)) in SECONDS_PER_UNIT:
        return parse_number(number, separators) * SECONDS_PER_UNIT[unit]
    return parse_number(cell, separators)
