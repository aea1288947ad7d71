"""idTracker's trajectories.txt: X1, Y1, ProbId1, X2 ..., with a row for each frame.

A negative ProbId marks a position that was estimated during a crossing. It is kept, as uncertain.
"""

from danioflow.readers.model import Request, Tracks
from danioflow.readers.numbers import is_number_or_gap
from danioflow.readers.table import File

_REQUIRED_KEYS = (("x1",), ("y1",))


def recognises(file: File, request: Request) -> bool:
    header = file.header(*_REQUIRED_KEYS)
    if header is None or header.find("seconds", "time", "frame") is not None:
        return False
    return header.find("probid1", "prob_id1") is not None or header.has_only(r"[xy]\d+")


def read(file: File, request: Request) -> Tracks:
    start = next((row for row, cells in enumerate(file.rows) if cells), 0)
    if any(file.rows) and all(map(is_number_or_gap, file.rows[start])):  # no header
        first, width = file.find_first_column(start), max(map(len, file.rows))
        if (width - first) % 3:
            raise file.create_format_error("an idTracker table of X, Y and ProbId for each animal")
        x, y, probability = (list(range(first + offset, width, 3)) for offset in range(3))
        names = [str(number + 1) for number in range(len(x))]
    else:
        header = file.need_header(*_REQUIRED_KEYS)
        start, width = header.start, len(header.cells)
        names, x, y = header.find_numbered_positions()
        probability = [
            c for name in names if (c := header.find(f"probid{name}", f"prob_id{name}")) is not None
        ]
    table = file.columns(
        start, width, [*x, *y, *probability], rows_are_time=True, animals_per_row=len(names)
    )
    uncertain = [table.numbers[column] < 0.5 for column in probability]
    return Tracks.from_grid(
        names,
        [table.numbers[column] for column in x],
        [table.numbers[column] for column in y],
        uncertain=uncertain if len(uncertain) == len(names) else None,
        unit="px",
    )
