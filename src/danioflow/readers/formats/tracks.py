"""A long table of tracks: animal, frame or time_s, x, y."""

from collections.abc import Iterator

import numpy as np

from danioflow.core.errors import InputError
from danioflow.core.number_parsing import is_number, parse_number, parse_unit
from danioflow.readers import column_roles as roles
from danioflow.readers.clock_times import find_time_parsers
from danioflow.readers.header import Header
from danioflow.readers.model import Factors, Labels, Request, Tracks
from danioflow.readers.numbers import is_number_or_gap
from danioflow.readers.parquet import read_table_metadata
from danioflow.readers.table import File

DETECTION_ORDER = 1

_MAX_RADIANS = 6.3  # 2π after rounding
_TRUE_VALUES = ("True", "TRUE", "true", "1", "yes")
_REQUIRED_ROLES = (["x"], ["y"], ["frame", "time_s"])


def recognises(file: File, request: Request) -> bool:
    return file.header(*roles.list_header_choices(request, _REQUIRED_ROLES)) is not None


def read_factors(file: File, request: Request) -> Factors:
    return roles.read_factor_columns(file, request, _REQUIRED_ROLES)


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    header = file.need_header(*roles.list_header_choices(request, _REQUIRED_ROLES))
    animal, part, frame, time, x, y = (
        roles.find_column(header, request, role)
        for role in ("animal", "part", "frame", "time_s", "x", "y")
    )
    assert x is not None and y is not None
    time, notes = roles.select_time_column(file, header, request, frame, time)
    uncertain, unit_column, unit = header.find("uncertain"), header.find("unit", "units"), None
    stored, heading, arena = (
        read_table_metadata(file),
        _find_heading(file, header),
        header.find("arena"),
    )
    if heading is None and "heading" in header.keys:
        notes.append("The column heading is not in radians, and was not read.")
    for batch in file.iter_batches(
        header.start,
        len(header.cells),
        [frame, time, x, y, heading],
        [animal, part, unit_column, uncertain, arena],
        batch_rows,
        animal_column=animal,
        parsers=find_time_parsers(file, request, header, time),
    ):
        unit = roles.read_unit_column(batch, unit_column, unit)
        names = Labels.repeat(["1"], batch.size) if animal is None else batch.labels[animal]
        tank = None if arena is None else batch.labels[arena]
        if stored.tanks:
            tank = names.rename([stored.tanks.get(name, name) for name in names.names])
        if heading is not None and np.any(
            is_invalid := np.abs(batch.numbers[heading]) > _MAX_RADIANS
        ):
            raise InputError(
                f"{batch.where(int(is_invalid.argmax()))}: the heading is not in radians; "
                "convert the column, or rename it"
            )
        yield Tracks(
            animal=names,
            tank=tank,
            named_by_file=animal is None,
            part=None if part is None else batch.labels[part],
            frame=None if frame is None else batch.numbers[frame],
            time_s=None if time is None else header.to_seconds(time, batch.numbers[time]),
            x=batch.numbers[x],
            y=batch.numbers[y],
            uncertain=None if uncertain is None else batch.labels[uncertain].is_in(_TRUE_VALUES),
            heading=None if heading is None else batch.numbers[heading],
            unit=parse_unit(unit or stored.length_unit or "") or header.get_length_unit([x, y]),
            fps=stored.fps,
            y_direction=stored.y_direction,
            notes=notes,
            where=batch.where,
        )


def _find_heading(file: File, header: Header) -> int | None:
    """Return the column `heading`, unless its first rows hold text or values beyond ±2π."""
    if (column := header.find("heading")) is None:
        return None
    cells = [row[column] for row in file.rows[header.start :] if column < len(row)]
    numbers = [parse_number(cell, ".,") for cell in cells if is_number(cell)]
    is_radians = all(map(is_number_or_gap, cells)) and max(map(abs, [0, *numbers])) <= _MAX_RADIANS
    return column if is_radians else None
