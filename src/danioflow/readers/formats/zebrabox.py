"""ZebraBox and ZebraLab results in quantization or tracking mode: a row for each well and bin."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from danioflow.core.number_parsing import parse_unit
from danioflow.readers.animals import are_row_column_names
from danioflow.readers.column_roles import read_unit_column
from danioflow.readers.model import Activity, Labels, Request
from danioflow.readers.table import File

_LOCATION_KEYS = ("location", "animal", "aname")
_DISTANCE_KEYS = ("inadist", "smldist", "lardist")
_QUANTIZATION_MEASURES = {"burdur": "burdur", "middur": "middur"}  # stored name: column key
_TRACKING_MEASURES = {"small_distance": "smldist", "large_distance": "lardist"}
_MAX_UNDETECTED_FRACTION = 0.5  # of a bin; `emptydur` is the time without a detected animal
_REQUIRED_KEYS = (_LOCATION_KEYS, ("start",), ("end",), ("burdur", "middur", *_DISTANCE_KEYS))


@dataclass(kw_only=True)
class _ZebraBoxActivity(Activity):
    """Activity with the extra labels that `finalize_table` needs. `animal` is the location."""

    well: Labels | None
    repeat: Labels | None  # the column `an`


def recognises(file: File, request: Request) -> bool:
    return file.header(*_REQUIRED_KEYS) is not None


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Activity]:
    header = file.need_header(*_REQUIRED_KEYS)
    is_quantization = header.find("burdur", "middur") is not None
    measure, empty = request.settings.zebrabox_measure, header.find("emptydur")
    measures = {
        name: column
        for name, key in (_QUANTIZATION_MEASURES if is_quantization else _TRACKING_MEASURES).items()
        if (column := header.find(key)) is not None
    }
    values = [
        header.need(key) for key in (measure.split("+") if is_quantization else _DISTANCE_KEYS)
    ]
    start, end, repeat = header.need("start"), header.need("end"), header.find("an")
    location, well = header.need(*_LOCATION_KEYS), header.find("animal", "aname")
    unit_column, unit = None if is_quantization else header.find("unit"), None
    for batch in file.iter_batches(
        header.start,
        len(header.cells),
        [start, end, repeat, empty, *values, *measures.values()],
        [location, well, unit_column],
        batch_rows,
    ):
        unit = read_unit_column(batch, unit_column, unit)
        distance_unit = parse_unit(unit or "") or unit or "unstated units"
        width_s = np.round(batch.numbers[end] - batch.numbers[start], 6)
        activity = np.round(np.sum([batch.numbers[column] for column in values], axis=0), 9)
        if empty is not None:
            activity[batch.numbers[empty] > _MAX_UNDETECTED_FRACTION * width_s] = np.nan
        measure_values: dict[str, Any] = {name: batch.numbers[c] for name, c in measures.items()}
        yield _ZebraBoxActivity(
            animal=batch.labels[location],
            well=None if well is None else batch.labels[well],
            repeat=None if repeat is None else Labels.from_numbers(batch.numbers[repeat]),
            start_s=batch.numbers[start],
            width_s=width_s,
            activity=activity,
            measure_unit="s" if is_quantization else distance_unit,
            unit=f"s of {measure}" if is_quantization else distance_unit,
            plates_only=True,
            where=batch.where,
            **measure_values,
        )


def finalize_table(table: _ZebraBoxActivity) -> Activity:
    """Drop repeated rows, and prefer names such as A01, which do not depend on `well_numbering`."""
    animal, well, repeat = table.animal, table.well, table.repeat
    if well and len(well.names) == len(animal.names) and are_row_column_names(well.names):
        animal = well
    table = replace(table, animal=animal, well=None, repeat=None)
    return _drop_repeated_rows(table, repeat) if repeat and repeat.names[1:] else table


def _drop_repeated_rows(table: Activity, repeat: Labels) -> Activity:
    """Of rows repeated with `an` = 0, 1 and 2, keep the lowest, which covers the entire well."""
    numbers = np.array([float(name or "nan") for name in repeat.names])[repeat.codes]
    minimums = np.full(len(table.animal.names), np.inf)
    np.fmin.at(minimums, table.animal.codes, numbers)
    table.notes.append("Each well's rows are repeated; those with the lowest `an` were read.")
    return table.select(~(numbers > minimums[table.animal.codes]))
