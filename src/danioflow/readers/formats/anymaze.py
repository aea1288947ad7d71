"""ANY-maze's test data report: Time, Centre position X, Centre position Y, and perhaps others.

The origin is the top left of the image. The unit is px or mm, and the file does not say which.
"""

from collections.abc import Iterator

from danioflow.readers.column_roles import is_mapped_table
from danioflow.readers.model import Request, Tracks
from danioflow.readers.table import File
from danioflow.readers.wide_tables import Point, read_points

_PARTS = ("centre", "center", "head", "tail")
_REQUIRED_KEYS = (["time"], [f"{part}_position_x" for part in _PARTS])


def recognises(file: File, request: Request) -> bool:
    header = file.header(*_REQUIRED_KEYS)
    return header is not None and not is_mapped_table(header, request)


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    header = file.need_header(*_REQUIRED_KEYS)
    points = [
        Point("", part, x, header.need(f"{part}_position_y"))
        for part in _PARTS
        if (x := header.find(f"{part}_position_x")) is not None
    ]
    time = header.need("time")
    return read_points(
        file, request, header, points, batch_rows, time=time, irregular_sampling=True
    )
