"""The columns of generic tables, found by their default names or by the setting `columns`."""

import re
from collections.abc import Iterable

import numpy as np

from danioflow.core.errors import InputError, format_list, format_suggestion
from danioflow.io import store
from danioflow.readers.clock_times import find_time_parsers
from danioflow.readers.header import Header, parse_column_name
from danioflow.readers.model import Factors, Labels, Request
from danioflow.readers.table import Columns, File

_MAX_FACTOR_LEVELS = 40  # in the first rows; a column with more values is a measurement
DEFAULT_NAMES = {
    "animal": "animal well animal_id well_id id track track_id individual subject fish larva",
    "frame": "frame frame_number frame_idx",
    "time_s": "time seconds t",
    "x": "x pos_x x_pos",
    "y": "y pos_y y_pos",
    "start_s": "start time seconds t second minutes minute hours hour",
    "width_s": "width",
    "bin": "bin timepoint variable",
    "activity": "activity value",
    "part": "part plate plate_id box trial recording",
}


def list_keys(request: Request, *roles: str) -> list[str]:
    """Return the header keys that may denote any of `roles`, with the user's mapping first."""
    mapped = [getattr(request.settings.columns, role) for role in roles]
    defaults = [name for role in roles for name in DEFAULT_NAMES[role].split()]
    return [parse_column_name(name)[0] for name in mapped if name] + defaults


def list_header_choices(request: Request, required_roles: Iterable[list[str]]) -> list[list[str]]:
    """Return the choices for `File.header` that require one role of each of `required_roles`."""
    return [list_keys(request, *alternatives) for alternatives in required_roles]


def find_column(header: Header, request: Request, role: str) -> int | None:
    """Return the index of the column with `role`, or None.

    The default names apply if the mapped one is absent, since a study may mix table layouts.
    """
    mapped = getattr(request.settings.columns, role)
    names = [cell.casefold() for cell in header.cells]
    is_exact = mapped and mapped.casefold() in names
    column = names.index(mapped.casefold()) if is_exact else header.find(*list_keys(request, role))
    if mapped and column is None and role == "animal":
        hint = format_suggestion(mapped, filter(None, header.cells))
        raise InputError(f"{header.location}: no column is named {mapped}; {hint}")
    if column is not None and names.count(names[column]) > 1:
        raise InputError(
            f"{header.location}: two columns are named {header.cells[column]}; rename one"
        )
    return column


def is_mapped_table(header: Header, request: Request) -> bool:
    """Return whether `columns` maps the animal or x in `header`, which makes it a plain table."""
    names = filter(None, (request.settings.columns.animal, request.settings.columns.x))
    return header.find(*(parse_column_name(name)[0] for name in names)) is not None


def select_time_column(
    file: File, header: Header, request: Request, frame: int | None, time: int | None
) -> tuple[int | None, list[str]]:
    """Return `time` and any note. Without a unit, it is None if `frame` and `fps` replace it."""
    if time is None or header.units[time] or request.settings.columns.time_s:
        return time, []
    if frame is not None and request.source.fps:
        return None, []
    note = f"The column {header.cells[time]} was assumed to be in seconds."
    return time, [] if find_time_parsers(file, request, header, time) else [note]


def read_factor_columns(
    file: File, request: Request, required_roles: Iterable[list[str]]
) -> Factors:
    """Return the columns of `file` that have no role and are constant for each animal."""
    header = file.need_header(*list_header_choices(request, required_roles))
    role_columns = {role: find_column(header, request, role) for role in DEFAULT_NAMES}
    animal, part, head = role_columns["animal"], role_columns["part"], file.rows[header.start :]
    candidates = [
        column
        for column, name in enumerate(header.cells)
        if name
        and column not in role_columns.values()
        and header.keys[column] not in ("heading", *store.MEASURE_COLUMNS)
        and len({row[column] for row in head if column < len(row)}) <= _MAX_FACTOR_LEVELS
    ]
    if animal is None or not candidates:
        return {}
    factors, varying_names = Factors(), set[str]()
    for batch in file.iter_batches(
        header.start, len(header.cells), [], [animal, part, *candidates], store.CHUNK_ROWS
    ):
        parts = (
            Labels.repeat([file.sheet or ""], batch.size) if part is None else batch.labels[part]
        )
        keys = parts.pair_with(batch.labels[animal], "{}\0{}")
        first_rows = np.unique(keys.codes, return_index=True)[1]
        entries = [factors.setdefault(key.partition("\0")[::2], {}) for key in keys.names]
        for column in candidates:
            name, (codes, levels) = header.cells[column], batch.labels[column]
            values = [levels[code] for code in codes[first_rows]]
            stored = [entry.setdefault(name, v) for entry, v in zip(entries, values, strict=True)]
            if values != stored or not np.array_equal(codes, codes[first_rows][keys.codes]):
                varying_names.add(name)
    return {
        key: {name: value for name, value in entry.items() if name not in varying_names}
        for key, entry in factors.items()
    }


def get_bin_times(
    header: Header, batch: Columns, start: int | None, width: int | None, end: int | None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return starts and widths in seconds, from the optional columns `start`, `width` and `end`."""
    start_s, width_s, end_s = (
        None if column is None else header.to_seconds(column, batch.numbers[column])
        for column in (start, width, end)
    )
    return start_s, width_s if start_s is None or end_s is None else end_s - start_s


def parse_bin_numbers(batch: Columns, column: int) -> np.ndarray:
    """Return the numbers in the labels of `column`, such as t0 or Bin 1."""
    labels, numbers = batch.labels[column], []
    for name in labels.names:
        if not (match := re.fullmatch(r"[^\d.,-]*(\d{1,9})([.,]0+)?", name, re.ASCII)):
            raise InputError(
                f"{batch.where(int(labels.is_in([name]).argmax()))}: '{name[:40]}' is not the "
                "number of a bin, such as 3 or t3; correct it"
            )
        numbers.append(int(match[1]))
    return np.array(numbers, float)[labels.codes]


def read_unit_column(batch: Columns, column: int | None, previous_unit: str | None) -> str | None:
    """Return the unit in `column` or else `previous_unit`. Mixed units are an InputError."""
    if column is None:
        return None
    units = [name for name in (previous_unit, *batch.labels[column].names) if name]
    if conflicts := [name for name in units if name.casefold() != units[0].casefold()]:
        raise InputError(
            f"{batch.where(int(batch.labels[column].is_in(conflicts).argmax()))}: mixed units "
            f"({format_list([units[0], *conflicts])}); convert them to one"
        )
    return units[0] if units else None
