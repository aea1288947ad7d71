"""Displacements between consecutive frames. No step spans a gap."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from danioflow.motion.blocks import Block, iter_blocks
from danioflow.motion.track_arrays import TrackArrays, concatenate_tracks, to_track_arrays

_CADENCE_ROWS = 100_000


class Cadence(NamedTuple):
    """The spacing of an animal's consecutive samples, in frames and in seconds."""

    frames: int = 1  # above 1 if an export keeps every n-th frame
    interval_s: float = 1.0

    @property
    def max_interval_s(self) -> float:
        """The longest interval that a variable frame rate explains. A longer one is a pause."""
        return max(1.0, 1.5 * self.interval_s)


class Steps(NamedTuple):
    """A step for each pair of consecutive rows. `dx` and `dy` are NaN across a gap."""

    animal: np.ndarray
    from_s: np.ndarray
    to_s: np.ndarray
    dx: np.ndarray
    dy: np.ndarray


def estimate_cadence(rows: TrackArrays) -> Cadence:
    """Return the smallest frame stride of `rows` (sorted by animal) and its median interval."""
    frame_steps = np.diff(rows.frame)
    is_consecutive = (rows.animal[1:] == rows.animal[:-1]) & (frame_steps > 0)
    if not is_consecutive.any():
        return Cadence()
    stride = int(frame_steps[is_consecutive].min())
    return Cadence(
        stride, float(np.median(np.diff(rows.time_s)[is_consecutive & (frame_steps == stride)]))
    )


def compute_steps(rows: TrackArrays, cadence: Cadence) -> Steps:
    """Return the steps of `rows`, which are sorted by animal, in the unit of the tracks.

    A missing or uncertain position, an interval longer than `cadence` allows, and the boundary
    between two animals are gaps.
    """
    is_valid = rows.is_valid
    usable = is_valid[1:] & is_valid[:-1] & (rows.animal[1:] == rows.animal[:-1])
    usable &= np.diff(rows.frame) <= cadence.frames
    usable &= np.diff(rows.time_s) <= cadence.max_interval_s
    with np.errstate(invalid="ignore"):  # some trackers write a missing position as infinity
        dx, dy = (np.where(usable, np.diff(axis), np.nan) for axis in (rows.x, rows.y))
    return Steps(rows.animal[1:], rows.time_s[:-1], rows.time_s[1:], dx, dy)


def count_missing_samples(frame: np.ndarray, time_s: np.ndarray, cadence: Cadence) -> np.ndarray:
    """Return the number of samples that are missing between one animal's consecutive rows."""
    counts, intervals_s = np.diff(frame) // cadence.frames - 1, np.diff(time_s)
    pauses = np.flatnonzero(intervals_s > cadence.max_interval_s)
    counts[pauses] = np.maximum(
        counts[pauses], np.round(intervals_s[pauses] / cadence.interval_s) - 1
    )
    return counts.clip(min=0)


def iter_position_blocks(chunks: Iterable[TrackArrays], margin: int) -> Iterator[Block]:
    """Yield the finite positions in `chunks`, as blocks of frame, time_s, x + iy and uncertain."""

    def select_columns(rows: TrackArrays) -> tuple[np.ndarray, ...]:
        is_finite = np.isfinite(rows.x) & np.isfinite(rows.y)
        rows = rows if is_finite.all() else rows.take(is_finite)
        positions = np.empty(len(rows.x), complex)
        positions.real, positions.imag = rows.x, rows.y
        return rows.animal, rows.frame, rows.time_s, positions, rows.uncertain

    return iter_blocks(map(select_columns, chunks), margin)


def peek_cadence(
    chunks: Iterable[pa.Table], animals: Sequence[str]
) -> tuple[Cadence, Iterator[TrackArrays]]:
    """Return the cadence of the first rows of `chunks`, and an iterator over all their rows."""
    remaining = (to_track_arrays(chunk, animals) for chunk in chunks)
    buffered, row_count = [], 0
    while row_count < _CADENCE_ROWS and (rows := next(remaining, None)) is not None:
        buffered.append(rows)
        row_count += len(rows.animal)
    if not buffered:
        return Cadence(), remaining
    first_rows = concatenate_tracks(rows.take(slice(_CADENCE_ROWS)) for rows in buffered)
    return estimate_cadence(first_rows.sort_by_animal()), chain(buffered, remaining)
