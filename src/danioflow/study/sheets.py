"""Parsing of a sheet's rows, and their validation against a schema."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from msgspec.inspect import Field, FloatType, IntType

from danioflow.core.errors import InputError
from danioflow.core.number_parsing import (
    MISSING_VALUE_TOKENS,
    detect_decimal_separators,
    parse_number,
    parse_seconds,
    validate_separator,
)
from danioflow.core.settings import Settings
from danioflow.io.spreadsheets import normalize_column_name, read_cells
from danioflow.study.conversion import KeyPath, convert_settings, inspect_struct, unwrap_type
from danioflow.study.reserved_columns import CLUTCH_COLUMN, find_clutch_column, iter_column_errors

MAX_HEADER_ROW = 50


@dataclass(frozen=True)
class SheetRow[R: Settings]:
    """A valid row of a sheet."""

    location: str  # file and row, for error messages
    values: R
    cells: dict[str, str]  # the unparsed text of every column, by normalized column name


def read_sheet[R: Settings](
    path: str, schema: type[R], problems: list[str], known_factors: Collection[str] = ()
) -> list[SheetRow[R]]:
    """Return the rows at `path` that are valid as `schema`, and append errors to `problems`.

    A column that resembles one of `schema` is an error, unless it is in `known_factors`.
    """
    try:
        return parse_sheet(enumerate(read_cells(path), 1), path, schema, problems, known_factors)
    except InputError as error:
        problems += error.problems
        return []


def parse_sheet[R: Settings](
    numbered_lines: Iterable[tuple[int, list[str]]],
    path: str,
    schema: type[R],
    problems: list[str],
    known_factors: Collection[str] = (),
) -> list[SheetRow[R]]:
    """Like `read_sheet`, for lines with their row numbers. An invalid header raises InputError."""
    fields = {field.encode_name: field for field in inspect_struct(schema).fields}
    numbers, lines = zip(*numbered_lines, strict=True)
    header_index, header = _find_header(lines, fields)
    _validate_header(header, f"{path}, row {numbers[header_index]}", fields, known_factors)
    clutch_column = find_clutch_column(header)
    separators = detect_decimal_separators({cell for line in lines[header_index:] for cell in line})
    rows = []
    for number, line in zip(numbers[header_index + 1 :], lines[header_index + 1 :], strict=True):
        if not any(line) or _normalize_header(line, fields) == header:
            continue
        location = f"{path}, row {number}"
        if extra_cells := [cell for cell in line[len(header) :] if cell]:
            problems.append(
                f"{location}: '{extra_cells[0]}' is beyond the last column; name its column, or "
                "put the cell that holds a separator in quotes"
            )
            continue
        cells = dict.fromkeys(header, "") | dict(zip(header, line, strict=False))
        cells.pop("", None)  # an unnamed column, such as a saved index
        if clutch_column:
            cells[CLUTCH_COLUMN] = cells[clutch_column]

        def report_error(key: KeyPath, message: str, location: str = location) -> None:
            problems.append(f"{location}: {f'{key[0]}: ' if key else ''}{message}")

        texts, error_count = {}, len(problems)
        for name, cell in cells.items():
            try:
                texts[name] = cell and _normalize_cell(cell, fields.get(name), separators)
            except InputError as error:
                report_error((name,), str(error))
        texts = {name: texts[name] for name in fields if texts.get(name)}
        if len(problems) == error_count and (
            values := convert_settings(texts, schema, report_error)
        ):
            rows.append(SheetRow(location, values, cells))
    return rows


def _normalize_cell(cell: str, field: Field | None, separators: Collection[str]) -> str:
    """Return `cell` as `convert_settings` expects it, or "" if it denotes a missing value.

    `field` is None for a factor, in which NA and None are labels. `separators` are the sheet's
    decimal separators. Raise InputError for an invalid or ambiguous number.
    """
    if field is None:
        if separators:
            validate_separator(cell, separators)
    elif not field.required and cell.casefold() in MISSING_VALUE_TOKENS:
        return ""
    elif isinstance(unwrap_type(field.type), FloatType | IntType):
        parse = parse_seconds if field.encode_name.endswith("_s") else parse_number
        return f"{parse(cell, separators):.15g}"
    return cell


def _normalize_header(line: list[str], fields: Collection[str]) -> list[str]:
    """Return the column names in `line`, with variant spellings of `fields` resolved."""
    keys = [normalize_column_name(cell) for cell in line]
    # `time (s)` is time_s, `pixels/mm` is px_per_mm, and `well` is an alias of animal.
    aliases = [re.sub(r"[\W_]+", "_", key).strip("_") for key in keys]
    aliases = [re.sub(r"^(scale_)?(px|pixels?)_(per_)?mm$", "px_per_mm", key) for key in aliases]
    keys = [alias if alias in fields else key for key, alias in zip(keys, aliases, strict=True)]
    if "animal" in fields and "animal" not in keys:
        keys = ["animal" if key == "well" else key for key in keys]
    while keys and not keys[-1]:
        keys.pop()
    return keys


def _find_header(lines: Sequence[list[str]], fields: dict[str, Field]) -> tuple[int, list[str]]:
    """Return the index and column names of the line with the most `fields`, skipping any title."""
    candidates = [_normalize_header(line, fields) for line in lines[:MAX_HEADER_ROW]]
    header = max(candidates, key=lambda keys: (len(fields.keys() & keys), len(keys)))
    return candidates.index(header), header


def _validate_header(
    header: list[str], location: str, fields: dict[str, Field], known_factors: Collection[str]
) -> None:
    """Raise InputError for the repeated, missing and misspelt columns of `header`."""
    problems = [
        f"column '{name}' occurs twice; rename one"
        for name, count in Counter(header).items()
        if name and count > 1
    ]
    required = [name for name, field in fields.items() if field.required]
    problems += iter_column_errors(header, fields, required, known_factors)
    if problems:
        raise InputError(*(f"{location}: {problem}" for problem in problems))
