"""Parsing of the well labels that trackers and plate maps use."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from danioflow.core.plates import Plate

Numbering = Literal["rows", "columns"]

# ZebraLab numbers the wells of a second box from 97, for any plate size.
_BOX_STRIDE = 96
_PREFIX = r"(?:well|fish|larva|arena|animal)[ _#-]*"
_LETTER_LABEL = re.compile(
    rf"(?:(?P<box>\d{{1,2}})[-_])?(?:{_PREFIX}|(?P<loc>loc))?"
    r"(?P<letter>[a-z])[ _:-]?(?P<digits>\d{1,4})(?:_plate_?\w+)?",
    re.ASCII | re.IGNORECASE,
)
_NUMBER_LABEL = re.compile(
    rf"(?:c(?P<box>\d{{1,2}})-|{_PREFIX}|loc)?(?P<digits>\d{{1,4}})(?:[.,]0+)?",
    re.ASCII | re.IGNORECASE,
)


class Well(NamedTuple):
    """A well of the plate in one recording box."""

    box: int  # counted from 1
    name: str  # A1


def parse_wells(
    labels: Sequence[str], plate: Plate, numbering: Numbering = "rows"
) -> list[Well | None]:
    """Return the well that each of `labels` names, or None if it names no well of `plate`.

    By row and column: A1, a01, 1-A01, A01_plate_4. By sequential number, in the direction of
    `numbering`: 7, FISH7, c7, C007, w007, Loc07, LocA07, C0107 and c1-007, of which the last three
    also name the box. Pass a complete column, because one label such as C1 is ambiguous.
    """
    letter_matches = {label: _LETTER_LABEL.fullmatch(label.strip()) for label in set(labels)}
    letters_are_rows = _are_row_letters(list(filter(None, letter_matches.values())), plate)

    def parse_label(label: str) -> Well | None:
        if match := _NUMBER_LABEL.fullmatch(label.strip()):
            return _get_numbered_well(match["box"], int(match["digits"]), plate, numbering)
        if not (match := letter_matches[label]):
            return None
        letter_index, digits = ord(match["letter"].upper()) - ord("A"), match["digits"]
        if letters_are_rows:
            return _get_well(int(match["box"] or 1), letter_index, int(digits) - 1, plate)
        if match["loc"]:
            return _get_numbered_well(letter_index + 1, int(digits), plate, numbering)
        if len(digits) == 4 and int(digits[:2]):
            return _get_numbered_well(digits[:2], int(digits[2:]), plate, numbering)
        return _get_numbered_well(match["box"], int(digits), plate, numbering)

    wells = {label: parse_label(label) for label in letter_matches}
    return [wells[label] for label in labels]


def parse_well_selection(
    labels: Sequence[str], plate: Plate, numbering: Numbering = "rows"
) -> list[Well | None]:
    """Like `parse_wells`, for a list that may mix spellings, such as A1, c007 and LocA07."""
    short_labels = [label for label in labels if re.fullmatch(r"[A-Za-z]\d\d?", label)]
    wells = dict(zip(short_labels, parse_wells(short_labels, plate, numbering), strict=True))
    return [wells.get(label) or parse_wells([label], plate, numbering)[0] for label in labels]


def _are_row_letters(matches: list[re.Match[str]], plate: Plate) -> bool:
    """Whether the letters of `matches` are rows (C1 is in row C), and not prefixes (well 1)."""
    letters = {match["letter"] for match in matches}
    uppercase = {letter.upper() for letter in letters}
    in_range = all(
        len(match["digits"]) <= 2 and int(match["digits"]) <= plate.columns for match in matches
    )
    if all(match["loc"] for match in matches):
        return in_range and len(uppercase) > 1
    if uppercase not in ({"C"}, {"W"}):
        return True
    return in_range and letters == uppercase and ord(min(uppercase)) - ord("A") < plate.rows


def _get_numbered_well(
    box: str | int | None, number: int, plate: Plate, numbering: Numbering
) -> Well | None:
    """Return the well with the sequential `number`, which determines the box if `box` is None."""
    box_index, index = divmod(number - 1, max(_BOX_STRIDE, plate.rows * plate.columns))
    if number < 1 or (box is not None and box_index not in (0, int(box) - 1)):
        return None
    if numbering == "rows":
        row, column = divmod(index, plate.columns)
    else:
        column, row = divmod(index, plate.rows)
    return _get_well(box_index + 1 if box is None else int(box), row, column, plate)


def _get_well(box: int, row: int, column: int, plate: Plate) -> Well | None:
    on_plate = box >= 1 and row < plate.rows and 0 <= column < plate.columns
    return Well(box, f"{chr(ord('A') + row)}{column + 1}") if on_plate else None
