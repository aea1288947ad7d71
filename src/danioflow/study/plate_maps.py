"""Plate maps: grids, a genotype list, or a table with a row for each well."""

import re
from collections.abc import Collection, Iterable
from string import ascii_uppercase
from typing import NamedTuple

from danioflow.core.errors import InputError, format_list
from danioflow.core.number_parsing import MISSING_VALUE_TOKENS
from danioflow.core.plates import Plate
from danioflow.core.well_labels import Well, parse_wells
from danioflow.io.spreadsheets import normalize_column_name, read_cells
from danioflow.study.plate_grids import LabelledWell, Line, join_grids, parse_grids
from danioflow.study.reserved_columns import is_variant
from danioflow.study.sheet_schemas import AnimalRow
from danioflow.study.sheets import MAX_HEADER_ROW, SheetRow, parse_sheet

NOT_A_MAP = "this is not a plate map"

_LARGEST_PLATE = Plate(26, 48)
_PLACEHOLDER = re.compile(r"(geno(type)?|group|grp)[\s_.-]*\d*", re.IGNORECASE)


class ParsedPlateMap(NamedTuple):
    """A row of the animals sheet for each labelled well, and notes on any skipped lines."""

    rows: list[SheetRow[AnimalRow]]
    notes: tuple[str, ...] = ()


def read_plate_map(
    path: str, plate: Plate, column: str, known_factors: Collection[str] = ()
) -> ParsedPlateMap:
    """Read the plate map at `path`. `known_factors` are as in `read_sheet`.

    The labels become the factor `column`, unless the map is a table or several named grids. `plate`
    gives the shape of a grid without headers.
    """
    lines = [Line(number, cells) for number, cells in enumerate(read_cells(path), 1) if any(cells)]
    grids, comments = parse_grids(lines, plate, path)
    texts = (f"row {number} ({' '.join(filter(None, cells))[:60]})" for number, cells in comments)
    notes = (f"Comments in {path}, which have no effect: {format_list(texts)}.",) * bool(comments)
    if len(grids) > 1:
        return ParsedPlateMap(
            _parse_table(join_grids(grids, column, path), path, known_factors), notes
        )
    if grids:
        wells = grids[0].wells
    elif any(
        {"animal", "well"} & set(map(normalize_column_name, line.cells))
        for line in lines[:MAX_HEADER_ROW]
    ):
        return ParsedPlateMap(_parse_table(lines, path, known_factors))
    else:
        wells = _parse_headerless_grid(lines, plate) or _parse_genotype_list(lines, path)
    rows = [
        SheetRow(f"{path}, row {number}", AnimalRow(well), {column: label})
        for number, well, label in wells
        if label
    ]
    return ParsedPlateMap(rows, notes)


def _parse_table(
    lines: list[Line], path: str, known_factors: Collection[str]
) -> list[SheetRow[AnimalRow]]:
    """Parse a map that has the columns of the animals sheet. Raise InputError for any error."""
    # The recordings sheet assigns a map, so its `plate` and `recording` are unused however spelt.
    identifiers = [
        name
        for line in lines[:MAX_HEADER_ROW]
        for name in map(normalize_column_name, line.cells)
        if is_variant(name, "plate") or is_variant(name, "recording")
    ]
    problems: list[str] = []
    rows = parse_sheet(lines, path, AnimalRow, problems, [*known_factors, *identifiers])
    if problems or not rows:
        raise InputError(*problems or [f"{path}: there are no wells below the header; list them"])
    return rows


def _parse_headerless_grid(lines: list[Line], plate: Plate) -> list[LabelledWell]:
    """Parse labels in the shape of `plate`. Labels repeat, unlike the wells of a genotype list."""
    body = [line for line in lines if len(line.cells) >= plate.columns and any(line.cells[1:])]
    labels = [label for line in body for label in line.cells if label]
    if len(body) != plate.rows or len(set(labels)) > len(labels) / 2:
        return []
    return [
        (number, f"{row}{column}", label)
        for row, (number, cells) in zip(ascii_uppercase, body, strict=False)
        for column, label in enumerate(cells, 1)
    ]


def _parse_genotype_list(lines: list[Line], path: str) -> list[LabelledWell]:
    """Parse columns of wells under group names, which may follow a line such as `Genotype1`."""

    def get_filled_cells(line: Line) -> dict[int, str]:
        """Return the cells by column, without the NA with which R and pandas pad short columns."""
        return {
            column: cell
            for column, cell in enumerate(line.cells)
            if cell.casefold() not in MISSING_VALUE_TOKENS
        }

    def has_wells(line: Line) -> bool:
        is_well = list(map(bool, _parse_cells(get_filled_cells(line).values())))
        return 2 * sum(is_well) >= len(is_well) > 0

    def is_placeholder(line: Line) -> bool:
        return all(_PLACEHOLDER.fullmatch(cell) for cell in line.cells if cell)

    # Names may look like wells (doses, F1), so a placeholder line takes precedence.
    names_index = next(
        (index + 1 for index, line in enumerate(lines[:-1]) if is_placeholder(line)), None
    )
    if names_index is None:
        names_index = next((index - 1 for index, line in enumerate(lines) if has_wells(line)), -1)
    else:
        _validate_names_line(lines[names_index - 1 :], path)
    if not 0 <= names_index < len(lines) - 1:
        raise InputError(
            f"{path}: {NOT_A_MAP}; give a grid with rows A, B ... under columns "
            "1, 2 ..., or columns of wells under the names of their groups"
        )
    names = lines[names_index].cells
    wells = []
    for line in lines[names_index + 1 :]:
        for column, well in get_filled_cells(line).items():
            if not any(names[column : column + 1]):
                raise InputError(
                    f"{path}, row {lines[names_index].number}: column {column + 1} has wells but "
                    "no group name; put a line `Genotype1` first, and the names on the line "
                    "after it"
                )
            wells.append((line.number, well, names[column]))
    return wells


def _parse_cells(cells: Iterable[str]) -> list[Well | None]:
    """Return the well that each of `cells` would name on a plate of any size."""
    return [parse_wells([cell], _LARGEST_PLATE)[0] for cell in cells]


def _validate_names_line(lines: list[Line], path: str) -> None:
    """Raise InputError if the first of `lines`, such as `group1 group2`, may be the names itself.

    That is so if its cells differ, and the second line has only wells that no later line lists.
    """
    placeholders, names = ([cell for cell in line.cells if cell] for line in lines[:2])
    later_cells = {cell for line in lines[2:] for cell in line.cells}
    if len(set(placeholders)) > 1 and all(_parse_cells(names)) and later_cells.isdisjoint(names):
        raise InputError(
            f"{path}, row {lines[1].number}: {format_list(names)} may be wells or the groups' "
            "names; start the file with a line `Genotype1` alone, then the names, then the wells"
        )
