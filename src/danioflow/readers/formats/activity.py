"""A long table of activity: animal, start_s or a bin number, activity."""

from collections.abc import Iterator
from typing import Any

from danioflow.io.store import MEASURE_COLUMNS
from danioflow.readers import column_roles as roles
from danioflow.readers.clock_times import find_time_parsers
from danioflow.readers.model import Activity, Factors, Request
from danioflow.readers.parquet import read_table_metadata
from danioflow.readers.table import File

DETECTION_ORDER = 2

_REQUIRED_ROLES = (["animal"], ["activity"], ["start_s", "bin"])


def recognises(file: File, request: Request) -> bool:
    return file.header(*roles.list_header_choices(request, _REQUIRED_ROLES)) is not None


def read_factors(file: File, request: Request) -> Factors:
    return roles.read_factor_columns(file, request, _REQUIRED_ROLES)


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Activity]:
    header = file.need_header(*roles.list_header_choices(request, _REQUIRED_ROLES))
    animal, part, start, width, bin_label, value = (
        roles.find_column(header, request, role)
        for role in ("animal", "part", "start_s", "width_s", "bin", "activity")
    )
    assert animal is not None and value is not None
    # Times take precedence over bin numbers, unless the user has mapped `bin`.
    if bin_label is not None and (start is None or request.settings.columns.bin):
        start = None
    else:
        bin_label = None
    end = header.find("end") if width is None and start is not None else None
    notes, unit_column, unit = [], header.find("unit", "units"), None
    parsers = find_time_parsers(file, request, header, start)
    if start is not None and not (
        header.units[start] or request.settings.columns.start_s or parsers
    ):
        notes.append(f"The column {header.cells[start]} was assumed to be in seconds.")
    stored = read_table_metadata(file)
    measures = {name: header.need(name) for name in MEASURE_COLUMNS if name in stored.measures}
    for batch in file.iter_batches(
        header.start,
        len(header.cells),
        [start, width, end, value, *measures.values()],
        [animal, part, bin_label, unit_column],
        batch_rows,
        animal_column=animal,
        parsers=parsers,
    ):
        start_s, width_s = roles.get_bin_times(header, batch, start, width, end)
        unit = roles.read_unit_column(batch, unit_column, unit)
        measure_values: dict[str, Any] = {name: batch.numbers[c] for name, c in measures.items()}
        yield Activity(
            animal=batch.labels[animal],
            part=None if part is None else batch.labels[part],
            activity=batch.numbers[value],
            start_s=start_s,
            width_s=width_s,
            bin=None if bin_label is None else roles.parse_bin_numbers(batch, bin_label),
            unit=unit or header.units[value] or stored.activity_unit,
            fps=stored.fps,
            measure_unit=next(iter(stored.measures.values()), ""),
            notes=notes,
            where=batch.where,
            **measure_values,
        )
