"""The Rihel lab's wide layout: a row of FISH1, FISH2 ..., above one of start, end, middur ..."""

import re
from collections.abc import Iterator

import numpy as np

from danioflow.core.errors import InputError, format_list
from danioflow.readers.header import Header
from danioflow.readers.model import Activity, Request
from danioflow.readers.table import File
from danioflow.readers.timestamps import list_day_night_events
from danioflow.study.labels import parse_numeric_label

_FISH_KEY = re.compile(r"fish_?\d+")


def recognises(file: File, request: Request) -> bool:
    return _find_headers(file) is not None


def infer_events(file: File) -> list[dict[str, str]]:
    """Derive the standard 14 h light period from CLOCK, the hours since lights-on."""
    headers = _find_headers(file)
    if not headers or (clock := headers[0].find("clock")) is None:
        return []
    row = next(filter(None, file.rows[headers[1].start :]), [])
    cells = [row[column] for column in (headers[1].need("start"), clock) if column < len(row)]
    if len(cells) < 2 or None in (
        numbers := [parse_numeric_label(cell.replace(",", ".")) for cell in cells]
    ):
        return []
    start_s, clock_h = np.array(numbers)
    return list_day_night_events(start_s, clock_h)


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Activity]:
    if not (headers := _find_headers(file)):
        raise file.create_format_error(
            "a table with a row of FISH1, FISH2 ... above one of start, end, middur"
        )
    names, measures = headers
    fish = [column for column, key in enumerate(names.keys) if _FISH_KEY.fullmatch(key)]
    start, end = measures.need("start"), measures.need("end")
    units = sorted({measures.keys[column] for column in fish if column < len(measures.keys)})
    if len(units) != 1:
        raise InputError(
            f"{measures.location}: mixed units ({format_list(units)}); "
            "use one measure for all fish, such as middur"
        )
    width = max(len(names.cells), len(measures.cells))
    for batch in file.iter_batches(
        measures.start, width, [start, end, *fish], (), batch_rows, animals_per_row=len(fish)
    ):
        yield Activity.from_grid(
            [names.cells[column].upper() for column in fish],
            [batch.numbers[column] for column in fish],
            start_s=batch.numbers[start],
            width_s=np.round(batch.numbers[end] - batch.numbers[start], 6),
            unit=f"s of {units[0]}" if units[0].endswith("dur") else units[0],
            plates_only=True,
            where=batch.grid_locator,
        )


def _find_headers(file: File) -> tuple[Header, Header] | None:
    """Return the header of fish names and the header of measures below it, or None."""
    measures = file.header(["start"], ["end"])
    rows_above = [row for row in range(measures.row if measures else 0) if file.rows[row]]
    names = file.parse_header(rows_above[-1]) if rows_above else None
    if measures and names and any(map(_FISH_KEY.fullmatch, names.keys)):
        return names, measures
    return None
