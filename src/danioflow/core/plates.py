"""Plate layouts, and the arena names that specify them."""

import re
from string import ascii_uppercase
from typing import NamedTuple

from danioflow.core.errors import InputError, format_suggestion


class Plate(NamedTuple):
    """A rectangular grid of wells."""

    rows: int
    columns: int
    pitch_mm: float | None = None  # from centre to centre; None unless the plate is standard

    @property
    def wells(self) -> list[str]:
        """The well names in row-major order: A1, A2 ..."""
        rows = ascii_uppercase[: self.rows]
        return [f"{row}{column + 1}" for row in rows for column in range(self.columns)]

    def __str__(self) -> str:
        return f"a {self.rows * self.columns}-well plate (A1 to {self.wells[-1]})"


STANDARD_PLATES = {
    "plate6": Plate(2, 3, 39.12),
    "plate12": Plate(3, 4, 26.01),
    "plate24": Plate(4, 6, 19.3),
    "plate48": Plate(6, 8, 13.08),
    "plate96": Plate(8, 12, 9.0),
}


def normalize_arena_name(text: str) -> str:
    """Return the canonical spelling of the arena `text`: `Plate 96` is plate96, `4 × 4` is 4x4.

    Raise InputError if `text` is not a standard plate, a grid within the size limits, or `tank`.
    """
    name = re.sub(r"[\s_-]", "", text.casefold()).replace("×", "x")
    if grid := re.fullmatch(r"(\d{1,4})x(\d{1,4})", name):
        rows, columns = int(grid[1]), int(grid[2])
        if not (1 <= rows <= 26 and 1 <= columns <= 48):
            raise InputError(f"arena '{text}' must have 1 to 26 rows and 1 to 48 columns")
        return f"{rows}x{columns}"
    if name not in (*STANDARD_PLATES, "tank"):
        raise InputError(
            f"'{text}' is not an arena; "
            + format_suggestion(name, [*STANDARD_PLATES, "tank", "4x4"])
        )
    return name


def get_plate(arena: str | None) -> Plate | None:
    """Return the plate that `arena` names, or None for a tank or no arena."""
    name = normalize_arena_name(arena) if arena else "tank"
    if name == "tank":
        return None
    rows, _, columns = name.partition("x")
    return STANDARD_PLATES.get(name) or Plate(int(rows), int(columns))
