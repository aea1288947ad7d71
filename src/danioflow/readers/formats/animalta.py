"""AnimalTA's coordinates, in pixels of the video.

A fixed number of targets gives Frame, Time, X_Arena0_Ind0, Y_Arena0_Ind0 ..., and a variable
number gives Frame, Time, Arena, Ind, X, Y. Time is the frame over the rate, with 2 decimals.
"""

import re
from collections.abc import Iterator

import numpy as np

from danioflow.readers.column_roles import is_mapped_table
from danioflow.readers.header import Header
from danioflow.readers.model import Request, Tracks
from danioflow.readers.table import File
from danioflow.readers.wide_tables import Point, find_column_pairs, read_points

_POINT_NAME = re.compile(r"(?P<animal>(?P<arena>arena\d+)_.+?)(_(?P<part>head|tail))?", re.I)
_X_KEY = re.compile(r"x_arena\d+_.+")
_LONG_KEYS = ("arena", "ind", "x", "y")
_MAX_ROUNDING_S = 0.0051
_SAMPLE_SIZE = 2000


class _FrameRate:
    """The frame rate of a file, which is fitted once, to its first batch."""

    def __init__(self) -> None:
        self.is_fitted = False
        self.fps: float | None = None
        self.notes: list[str] = []

    def fit(self, frame: np.ndarray, time_s: np.ndarray) -> float | None:
        if not self.is_fitted:
            self.is_fitted, (self.fps, mismatch_fraction) = True, _fit_frame_rate(frame, time_s)
            if self.fps and mismatch_fraction:
                self.notes.append(
                    f"{mismatch_fraction:.0%} of the times do not fit the {self.fps:g} fps of the "
                    "others. The frame numbers were used."
                )
        return self.fps


def recognises(file: File, request: Request) -> bool:
    header = file.header(["frame"], ["time"])
    if header is None or is_mapped_table(header, request):
        return False
    return _is_long(header) or any(map(_X_KEY.fullmatch, header.keys))


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    header = file.need_header(["frame"], ["time"])
    read = _read_long if _is_long(header) else _read_wide
    rate = _FrameRate()
    for tracks in read(file, request, header, batch_rows, rate):
        tracks.notes += rate.notes
        yield tracks


def _is_long(header: Header) -> bool:
    return set(header.keys) >= set(_LONG_KEYS)


def _read_wide(
    file: File, request: Request, header: Header, batch_rows: float, rate: _FrameRate
) -> Iterator[Tracks]:
    points = []
    for name, (x, y) in find_column_pairs(header).items():
        if not (match := _POINT_NAME.fullmatch(name.replace(" ", "_"))):
            raise file.create_error(f"the column {header.cells[x]} names no arena; rename it")
        animal, arena = match["animal"].title(), match["arena"].title()
        points.append(Point(animal, (match["part"] or "").lower(), x, y, tank=arena))
    frame, time = header.need("frame"), header.need("time")
    return read_points(
        file,
        request,
        header,
        points,
        batch_rows,
        frame=frame,
        time=time,
        fit_rate=rate.fit,
        unit="px",
    )


def _read_long(
    file: File, request: Request, header: Header, batch_rows: float, rate: _FrameRate
) -> Iterator[Tracks]:
    frame, time, arena, target, x, y = map(header.need, ("frame", "time", *_LONG_KEYS))
    for batch in file.iter_batches(
        header.start, len(header.cells), [frame, time, x, y], [arena, target], batch_rows
    ):
        # The tracker writes Ind as 0, and the correction window as Ind0.
        tanks, targets = (
            labels.rename([_add_prefix(prefix, name) for name in labels.names])
            for prefix, labels in (("Arena", batch.labels[arena]), ("Ind", batch.labels[target]))
        )
        tracks = Tracks(
            animal=tanks.pair_with(targets, "{}_{}") if tanks.names[1:] else targets,
            tank=tanks,
            frame=batch.numbers[frame],
            fps=rate.fit(batch.numbers[frame], batch.numbers[time]),
            x=batch.numbers[x],
            y=batch.numbers[y],
            unit="px",
            arbitrary_names=True,
            where=batch.where,
        )
        for labels in (tanks, targets):
            if "" in labels.names:
                tracks.reject_rows(labels.is_in([""]), "Arena or Ind is empty")
        if not tanks.names[1:]:  # renaming is faster than pairing
            tracks.animal = targets.rename([f"{tanks.names[0]}_{name}" for name in targets.names])
        yield tracks


def _add_prefix(prefix: str, name: str) -> str:
    match = re.fullmatch(rf"(?:{prefix})?0*(\d+)([.,]0+)?", name, re.IGNORECASE)
    return f"{prefix}{match[1]}" if match else name.title()


def _fit_frame_rate(frame: np.ndarray, time_s: np.ndarray) -> tuple[float | None, float]:
    """Return the roundest rate that gives the most of `time_s`, and the fraction that it does not.

    The rate is None unless it gives over half. A spreadsheet may have damaged the others.
    """
    stride = len(frame) // _SAMPLE_SIZE + 1
    frame, time_s = frame[::stride], time_s[::stride]
    is_valid = (frame > 0) & (time_s > 0) & np.isfinite(frame / time_s)
    frame, time_s = frame[is_valid], time_s[is_valid]
    if not len(frame):
        return None, 1.0
    estimate = float(np.median((frame / time_s)[frame >= np.median(frame)]))
    mismatch_fractions = {
        fps: float(np.mean(np.abs(frame / fps - time_s) > _MAX_ROUNDING_S))
        for fps in (round(estimate, digits) for digits in range(9))
        if 1e-3 < fps < 1e6
    }
    fps, fraction = min(mismatch_fractions.items(), key=lambda item: item[1], default=(None, 1.0))
    return fps if fraction < 0.5 else None, fraction
