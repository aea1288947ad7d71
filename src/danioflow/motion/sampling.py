"""Resampling of the positions of all animals of a recording on one time grid."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from danioflow.core.errors import InputError
from danioflow.motion.steps import Cadence, compute_steps, estimate_cadence
from danioflow.motion.track_arrays import TrackArrays, to_track_arrays

MAX_POSITIONS = 50_000_000  # times × animals, in one recording
# Exports round their times. A grid time this close to a frame, in frames, snaps to the frame.
_SNAP_FRAMES = 0.1


class SampledPositions(NamedTuple):
    """Positions with a row for each grid time and a column for each animal; NaN in gaps."""

    animals: tuple[str, ...]
    step_s: float
    time_s: np.ndarray
    x: np.ndarray
    y: np.ndarray
    cumulative_gap_s: np.ndarray  # the total duration of the animal's gaps up to this time

    def compute_speeds(self) -> np.ndarray:
        """Return the distance per second from each time to the next; NaN if a gap lies between."""
        distances = np.hypot(np.diff(self.x, axis=0), np.diff(self.y, axis=0))
        return (
            np.where(np.diff(self.cumulative_gap_s, axis=0) <= 1e-6, distances, np.nan)
            / self.step_s
        )


def sample_positions(
    chunks: Iterable[pa.Table],
    animals: Sequence[str],
    step_s: float | None,
    from_s: float | None = None,
    to_s: float | None = None,
) -> SampledPositions:
    """Return the positions of `animals` every `step_s` seconds, or in every frame if it is None.

    `chunks` are the recording's tracks, and `animals` all its animals. The times are integer
    multiples of the step, offset by less than a frame if the frames lie between them. They run from
    the first valid position to the last, within `from_s` and `to_s` inclusive. A time between two
    frames is interpolated, but never across a missing or uncertain position.
    """
    segments, first, last = [], np.inf, -np.inf
    for segment in stream_positions(chunks, animals, step_s, from_s, to_s):
        first, last = min(first, segment.ticks[0]), max(last, segment.ticks[-1])
        _validate_position_count((last - first + 1) * len(animals), segment.step_s)
        segments.append(segment)
    if not segments:
        return SampledPositions(
            tuple(animals), step_s or 1.0, np.empty(0), *np.empty((3, 0, len(animals)))
        )
    ticks = np.arange(first, last + 1)
    table = np.full((3, len(ticks), len(animals)), np.nan)
    for segment in segments:
        table[:, segment.ticks - int(first), segment.animal] = segment.values
    time_s = segments[0].origin_s + ticks * segments[0].step_s
    return SampledPositions(tuple(animals), segments[0].step_s, time_s, *table)


class PositionSegment(NamedTuple):
    """One animal's valid positions in one chunk, at the times `origin_s + ticks * step_s`."""

    animal: int
    ticks: np.ndarray
    values: np.ndarray  # three rows: x, y and the cumulative gap time in seconds
    step_s: float
    origin_s: float


def stream_positions(
    chunks: Iterable[pa.Table],
    animals: Sequence[str],
    step_s: float | None,
    from_s: float | None = None,
    to_s: float | None = None,
) -> Iterator[PositionSegment]:
    """Yield the positions of `sample_positions` for one chunk and animal at a time.

    A segment may repeat the last tick of the animal's previous segment.
    """
    grid, last_rows, gap_totals_s = None, None, np.zeros(len(animals))
    for chunk in chunks:
        rows = to_track_arrays(chunk, animals).prepend(last_rows)
        if not (same_animal := rows.animal[1:] == rows.animal[:-1]).any():
            last_rows = rows
            continue
        grid = grid or _create_grid(rows, step_s)
        ends = np.flatnonzero(np.append(~same_animal, True))
        last_rows = rows.take(ends)
        is_gapless = np.isfinite(compute_steps(rows, grid.cadence).dx)
        for start, end in zip(np.append(0, ends[:-1] + 1), ends, strict=True):
            animal, track = rows.animal[start], rows.take(slice(start, end + 1))
            gaps_s = np.where(is_gapless[start:end], 0.0, np.diff(track.time_s))
            cumulative_gap_s = gap_totals_s[animal] + np.append(0.0, np.cumsum(gaps_s))
            gap_totals_s[animal] = cumulative_gap_s[-1]
            ticks, values = _interpolate_at_ticks(
                track, is_gapless[start:end], cumulative_gap_s, grid, from_s, to_s
            )
            if len(ticks):
                yield PositionSegment(int(animal), ticks, values, grid.step_s, grid.origin_s)


class _Grid(NamedTuple):
    cadence: Cadence
    step_s: float
    origin_s: float


def _create_grid(rows: TrackArrays, step_s: float | None) -> _Grid:
    """Return the grid with `step_s` (default: the frame interval), aligned with `rows`."""
    cadence = estimate_cadence(rows)
    # The mean, since the median of rounded times (0.033 for 30 fps) drifts from the frames.
    intervals_s = np.diff(rows.time_s)[np.diff(rows.frame) == cadence.frames]
    typical_s = intervals_s[np.abs(intervals_s - cadence.interval_s) <= 0.5 * cadence.interval_s]
    interval_s = float(typical_s.mean()) if len(typical_s) else cadence.interval_s
    if step_s is not None and step_s < (1 - _SNAP_FRAMES) * interval_s:
        raise InputError(
            f"a step of {step_s:g} s is shorter than the {interval_s:.3g} s between frames; "
            "choose a longer step"
        )
    phase = (rows.time_s.min() / interval_s + _SNAP_FRAMES) % 1 - _SNAP_FRAMES
    origin_s = phase * interval_s if phase > _SNAP_FRAMES else 0.0
    return _Grid(cadence, step_s or interval_s, origin_s)


def _interpolate_at_ticks(
    track: TrackArrays,
    is_gapless: np.ndarray,
    cumulative_gap_s: np.ndarray,
    grid: _Grid,
    from_s: float | None,
    to_s: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ticks at which `track` is defined, and its x, y and `cumulative_gap_s` there.

    `track` holds one animal, and `is_gapless` is the mask of its steps that span no gap.
    """
    tolerance_s, times_s = _SNAP_FRAMES * grid.cadence.interval_s, track.time_s
    begin_s = max(times_s[0] - tolerance_s, -np.inf if from_s is None else from_s - 1e-9)
    end_s = min(times_s[-1] + tolerance_s, np.inf if to_s is None else to_s + 1e-9)
    _validate_position_count((end_s - begin_s) / grid.step_s, grid.step_s)
    low, high = ((edge - grid.origin_s) / grid.step_s for edge in (begin_s, end_s))
    ticks = np.arange(int(np.ceil(low)), int(np.floor(high)) + 1)
    grid_s = grid.origin_s + ticks * grid.step_s
    before = np.maximum(np.searchsorted(times_s, grid_s + tolerance_s, side="right") - 1, 0)
    between = (grid_s - times_s[before] > tolerance_s) & (before < len(times_s) - 1)
    after = before + between
    is_defined = track.is_valid[before] & (~between | np.append(is_gapless, False)[before])
    before, after, between = before[is_defined], after[is_defined], between[is_defined]
    span_s = np.where(between, times_s[after] - times_s[before], np.inf)
    weight = (grid_s[is_defined] - times_s[before]) / span_s
    values = [
        column[before] + weight * (column[after] - column[before])
        for column in (track.x, track.y, cumulative_gap_s)
    ]
    return ticks[is_defined], np.array(values)


def _validate_position_count(position_count: float, step_s: float) -> None:
    if position_count > MAX_POSITIONS:
        raise InputError(
            f"a step of {step_s:g} s gives more than the limit of {MAX_POSITIONS:,} positions in "
            "one recording; choose a longer step, or a shorter span with `from_s` and `to_s`"
        )
