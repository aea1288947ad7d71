"""The output of Bonsai's CsvWriter with its header: Item1.Centroid.X, Item2.Timestamp ...

A centroid is in pixels of its image, which may be a crop. Its Orientation is that of an ellipse's
axis, and so is no heading.
"""

import re
from collections.abc import Iterator

from danioflow.core.errors import InputError, format_list
from danioflow.readers.clock_times import find_time_parsers
from danioflow.readers.column_roles import is_mapped_table
from danioflow.readers.header import Header
from danioflow.readers.model import Request, Tracks
from danioflow.readers.table import File
from danioflow.readers.wide_tables import Point, read_points

# The members of Bonsai's tuples and timestamped values, or of a bare ConnectedComponent.
_X_COLUMN = re.compile(r"((item\d+|value)\.)+(centroid\.|position\.)?x|centroid\.x", re.IGNORECASE)
_TIME_KEY = re.compile(r"(.+_)?timestamp(_timeofday)?")


def recognises(file: File, request: Request) -> bool:
    header = _find_header(file)
    return header is not None and not is_mapped_table(header, request)


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    if not (header := _find_header(file)):
        raise file.create_format_error("a Bonsai table with a header that has Centroid.X")
    pairs = {
        cell[:-2]: (column, header.need(header.keys[column][:-1] + "y"))
        for column, cell in enumerate(header.cells)
        if _X_COLUMN.fullmatch(cell)
    }
    centroids = [name for name in pairs if name.casefold().endswith("centroid")]
    notes, body_part = [], (request.settings.body_part or "").casefold()
    if selected := [name for name in pairs if name.casefold() == body_part]:
        names = selected
    elif len(names := centroids or list(pairs)) > 1 and not centroids:
        raise InputError(
            f"{header.location}: {format_list(names)} may be animals or other points; "
            "set `body_part` to the one to follow"
        )
    if unread := [name for name in pairs if name not in names]:
        notes.append(f"The points {format_list(unread)} were not read.")
    if names[1:]:
        notes.append("Each centroid is a separate arena, since each may be in a cropped image.")
    animals = [(name.rpartition(".")[0] or name).title() for name in names] if names[1:] else [""]
    points = [Point(a, "", *pairs[name], tank=a) for a, name in zip(animals, names, strict=True)]
    # A numeric timestamp has no stated unit, so then the rows are frames.
    times = (column for column, key in enumerate(header.keys) if _TIME_KEY.fullmatch(key))
    time = next((c for c in times if find_time_parsers(file, request, header, c)), None)
    unit = "px" if names[0] in centroids else None
    return read_points(
        file,
        request,
        header,
        points,
        batch_rows,
        time=time,
        notes=notes,
        unit=unit,
        irregular_sampling=True,
    )


def _find_header(file: File) -> Header | None:
    for row, cells in enumerate(file.rows[:10]):
        if columns := list(filter(_X_COLUMN.fullmatch, cells)):
            header = file.parse_header(row)
            # Other programs also write centroid.x, but none has an ellipse's axes beside it.
            if columns[0].count(".") > 1 or columns[0][0] not in "Cc":
                return header
            return header if header.find("majoraxislength") is not None else None
    return None
