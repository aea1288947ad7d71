"""FastTrack's tracking.txt: the head, tail and body of each object in each image, in pixels."""

from danioflow.readers.model import Labels, Request, Tracks
from danioflow.readers.poses import select_body_part
from danioflow.readers.table import File

_POINTS = ("body", "head", "tail")
_REQUIRED_KEYS = ([f"x{point}" for point in _POINTS], ("imagenumber",), ("id",))


def recognises(file: File, request: Request) -> bool:
    return file.header(*_REQUIRED_KEYS) is not None


def read(file: File, request: Request) -> Tracks:
    header = file.need_header(*_REQUIRED_KEYS)
    point, notes = select_body_part(file, request, [p for p in _POINTS if f"x{p}" in header.keys])
    x, y, frame, animal = map(header.need, (f"x{point}", f"y{point}", "imagenumber", "id"))
    angle = header.find("tbody")  # counterclockwise as filmed, and so towards -y
    table = file.columns(header.start, len(header.cells), [x, y, frame, animal, angle])
    return Tracks(
        animal=Labels.from_numbers(table.numbers[animal]),
        frame=table.numbers[frame],
        x=table.numbers[x],
        y=table.numbers[y],
        heading=None if angle is None else -table.numbers[angle],
        unit="px",
        arbitrary_names=True,
        notes=notes,
        where=table.where,
    )
