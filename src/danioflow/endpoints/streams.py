"""From the chunks of a recording's tracks and activity to the batches of `inputs`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, starmap

import numpy as np
import pyarrow as pa

from danioflow.core.recording import Arena, RecordingInfo
from danioflow.endpoints import inputs
from danioflow.endpoints.accumulator import Accumulator
from danioflow.endpoints.scorers import BoutScorer
from danioflow.endpoints.units import ActivityUnit
from danioflow.motion.bouts import Intervals
from danioflow.motion.gaps import MAX_GAP_S, count_max_gap_samples
from danioflow.motion.neighbours import find_nearest_neighbours
from danioflow.motion.resolution import Resolution
from danioflow.motion.steps import iter_position_blocks
from danioflow.motion.streams import iter_steps, resample_tracks
from danioflow.motion.track_arrays import TrackArrays, to_track_arrays
from danioflow.study.immobility import read_bin_intervals

_HALF_AREA_SCALE = 0.5**0.5  # an outline scaled by this encloses half the area
_MIN_SHOAL_STEP_S = 0.5  # long enough for a step's heading to exceed a tracker's jitter
_MAX_HEADING_STEP = 2.0  # times the upper decile of the fish's steps between samples
_MAX_SHOAL_POSITIONS = 2_000_000


def observe_chunks(
    chunks: Iterable[pa.Table], callback: Callable[[pa.Table], None]
) -> Iterator[pa.Table]:
    """Yield `chunks`, each after passing it to `callback`, so that one read serves two uses."""
    for chunk in chunks:
        callback(chunk)
        yield chunk


def accumulate_steps(
    scorer: BoutScorer, chunks: Iterable[pa.Table], info: RecordingInfo, resolution: Resolution
) -> list[list[float]]:
    """Add the steps and runs of the tracks in `chunks` to the accumulator of `scorer`.

    Return the times within each animal's breaks: its long gaps, and its jumps, as at a swap.
    """
    breaks_s: list[list[float]] = [[] for _ in info.animals]
    last_s = np.full(len(info.animals), np.inf)
    for steps in iter_steps(chunks, info, resolution):
        animal = steps.animal[0]
        previous_s, last_s[animal] = np.append(last_s[animal], steps.to_s[:-1]), steps.to_s[-1]
        index = np.flatnonzero(steps.from_s > previous_s)
        breaks_s[animal] += ((previous_s[index] + steps.from_s[index]) / 2).tolist()
        intervals = Intervals(*steps[:4])
        batch = inputs.Steps(steps.length / intervals.duration_s, steps.moving, steps.is_filled)
        scorer.accumulator.add_intervals(intervals, batch)
        scorer.add(intervals)
    scorer.flush()
    return breaks_s


def iter_bins(
    chunks: Iterable[pa.Table], info: RecordingInfo, unit: ActivityUnit, still_activity: float
) -> Iterator[tuple[Intervals, inputs.Bins]]:
    """Yield the times and values of the bins of `iter_activity`, sorted by animal.

    A bin is movement if its activity exceeds `still_activity`.
    """
    for chunk in chunks:
        intervals, rows = read_bin_intervals(chunk, info.animals, still_activity)
        activity, is_filled = (chunk[name].to_numpy()[rows] for name in ("activity", "is_filled"))
        if unit.is_per_bin:
            activity = activity * info.bin_s / intervals.duration_s
        yield intervals, inputs.Bins(activity, intervals.moving, is_filled)


def accumulate_measures(accumulator: Accumulator, chunk: pa.Table, info: RecordingInfo) -> None:
    """Add the further measures of an export, which are totals for each bin of `chunk`."""
    if names := [name for name in info.measures if name in chunk.column_names]:
        intervals, rows = read_bin_intervals(chunk, info.animals)
        rates = {name: chunk[name].to_numpy()[rows] / intervals.duration_s for name in names}
        accumulator.add_intervals(intervals, inputs.ExportedMeasures(rates))


def is_near_wall(x: np.ndarray, y: np.ndarray, arena: Arena) -> np.ndarray:
    """Return whether each position lies in the outer half of the area of `arena`."""
    u, v = (x - arena.x) / _HALF_AREA_SCALE, (y - arena.y) / _HALF_AREA_SCALE
    if arena.shape == "circle":
        return u**2 + v**2 > arena.radius**2
    if not arena.corners:
        return np.maximum(np.abs(u), np.abs(v)) > arena.radius
    corners = np.array(arena.corners) - (arena.x, arena.y)
    is_outside = np.ones(len(x), bool)
    for (u0, v0), (u1, v1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        if v0 != v1:  # a ray from inside crosses the outline an odd number of times
            is_outside ^= ((v0 > v) != (v1 > v)) & (u < u0 + (v - v0) * (u1 - u0) / (v1 - v0))
    return is_outside


class PositionAccumulator:
    """Adds positions, whether or not their identity is certain. `arenas` is by animal."""

    def __init__(
        self,
        accumulator: Accumulator,
        info: RecordingInfo,
        arenas: Mapping[str, Arena],
        interval_s: float,
    ) -> None:
        self.accumulator, self.animals, self.interval_s = accumulator, info.animals, interval_s
        self.arenas = arenas
        self.last_time_s = np.full(len(info.animals), -np.inf)  # of each animal's positions so far
        self.start_s = np.inf  # of the first row, with or without a position

    def add(self, chunk: pa.Table) -> None:
        """Take the next `chunk` of tracks."""
        for rows in to_track_arrays(chunk, self.animals).iter_blocks():
            self.start_s = rows.time_s.min(initial=self.start_s)
            is_finite = np.isfinite(rows.x) & np.isfinite(rows.y)
            if is_finite.any():
                self._add_rows(rows if is_finite.all() else rows.take(is_finite))

    def _add_rows(self, rows: TrackArrays) -> None:
        has_arena, is_outer = np.zeros((2, len(rows.x)), bool)
        intervals_s = np.diff(rows.time_s, prepend=0.0)
        starts = np.flatnonzero(np.append(True, rows.animal[1:] != rows.animal[:-1]))
        for track in starmap(slice, pairwise([*starts, None])):
            animal, time_s = rows.animal[track.start], rows.time_s[track]
            intervals_s[track.start] = time_s[0] - self.last_time_s[animal]
            self.last_time_s[animal] = time_s[-1]
            if arena := self.arenas.get(self.animals[animal]):
                has_arena[track] = True
                is_outer[track] = is_near_wall(rows.x[track], rows.y[track], arena)
        batch = inputs.Positions(rows.x, rows.y, has_arena, is_outer, np.zeros(len(rows.x), bool))
        self.accumulator.add_instants(rows.animal, rows.time_s, batch)
        after_gap = np.flatnonzero(intervals_s > 1.5 * self.interval_s)
        counts = np.round(intervals_s[after_gap] / self.interval_s) - 1
        is_short = counts <= count_max_gap_samples(self.interval_s)
        if len(copies := np.repeat(after_gap[is_short], counts[is_short].astype(int))):
            batch = inputs.Positions(*(column[copies] for column in batch))
            batch.is_filled[:] = True
            self.accumulator.add_instants(rows.animal[copies], rows.time_s[copies], batch)


def accumulate_shoal_samples(
    accumulator: Accumulator,
    chunks: Iterable[pa.Table],
    info: RecordingInfo,
    compartments: Mapping[str, str],
    resolution: Resolution,
    breaks_s: Sequence[Sequence[float]],
) -> float:
    """Add samples of each shoal, and return the seconds between samples.

    `compartments` names each animal's tank or compartment. A fish has a heading if it moves further
    than the movement threshold from one sample to the next, with none of its `breaks_s` between.
    """
    step_s = max(_MIN_SHOAL_STEP_S, resolution.interval_s)
    step_s *= np.ceil(info.duration_s / step_s * len(info.animals) / _MAX_SHOAL_POSITIONS) or 1
    time_s = np.arange(0, info.duration_s, step_s)
    positions = _interpolate_positions(resample_tracks(chunks, info, resolution), info, time_s)
    steps = np.diff(positions, axis=0, append=np.nan)
    for animal, times_s in enumerate(breaks_s):
        steps[time_s.searchsorted(times_s) - 1, animal] = np.nan
        # At a low frame rate a swap looks like an escape, and is no break. Neither has a heading.
        lengths = np.abs(steps[:, animal])
        if len(moved := lengths[lengths > resolution.noise.step]):
            steps[lengths > _MAX_HEADING_STEP * np.quantile(moved, 0.9), animal] = np.nan
    headings = np.where(np.abs(steps) > resolution.noise.step, np.exp(1j * np.angle(steps)), np.nan)
    names = np.array([compartments.get(name, "") for name in info.animals])
    for compartment in np.unique(names) if len(time_s) else ():
        fish = np.flatnonzero(names == compartment)
        shoal = positions[:, fish]
        is_detected = np.isfinite(shoal)
        # An undetected fish may be the nearest. Tracks may outnumber fish, so the shoal's size is
        # estimated as a high quantile of the number detected.
        detected_count = is_detected.sum(axis=1)
        is_complete = detected_count >= max(2, np.quantile(detected_count, 0.9, method="lower"))
        distance = find_nearest_neighbours(shoal.real, shoal.imag).distance
        moving_count = np.isfinite(headings[:, fish]).sum(axis=1)
        polarisation = inputs.divide(np.abs(np.nansum(headings[:, fish], axis=1)), moving_count)
        sample, member = np.nonzero(is_detected & is_complete[:, None])
        is_defined = moving_count[sample] >= 2
        batch = inputs.ShoalSamples(
            distance[sample, member], is_defined, np.where(is_defined, polarisation[sample], 0.0)
        )
        accumulator.add_instants(fish[member], time_s[sample], batch)
    return step_s


def _interpolate_positions(
    chunks: Iterable[pa.Table], info: RecordingInfo, time_s: np.ndarray
) -> np.ndarray:
    """Return x + iy for each of `time_s` and each animal, with straight lines across short gaps.

    Trackers lose fish that are close together, so omitting gaps would inflate their distances.
    """
    result = np.full((len(time_s), len(info.animals)), complex(np.nan, np.nan))
    rows = (to_track_arrays(chunk, info.animals) for chunk in chunks)
    for animal, (_, known_s, positions, _), _ in iter_position_blocks(rows, 1):
        index = np.arange(*time_s.searchsorted([known_s[0] - 1e-6, known_s[-1] + 1e-6]))
        after = known_s.searchsorted(time_s[index] - 1e-6)
        before = known_s.searchsorted(time_s[index] + 1e-6) - 1
        index = index[known_s[after] - known_s[before] <= MAX_GAP_S]
        result[index, animal] = np.interp(time_s[index], known_s, positions)
    return result
