"""Lost frames and jumps in each animal's track, in one pass and bounded memory.

A fish accelerates and glides, so its long steps have long neighbours in a similar direction. A
tracking error is an isolated long step between short ones, or one that the next step reverses.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from danioflow.core.recording import RecordingInfo
from danioflow.motion.steps import Cadence, compute_steps, estimate_cadence
from danioflow.motion.track_arrays import TrackArrays, concatenate_tracks, to_track_arrays

# The reference step is the 90th percentile of the recording's steps with movement. A jump is at
# least this multiple of it.
_REFERENCE_QUANTILE = 0.9
_MIN_ISOLATED_RATIO, _MIN_REVERSED_RATIO = 6.0, 2.0
_MAX_NEIGHBOUR_FRACTION = 0.25  # of a long step; a neighbour or net displacement below it is short
_SLOW_STEP_QUANTILE = 0.05  # of an animal's steps with movement
# The reference step is known only at the end, so until then steps are kept in histograms.
_BIN_EDGES = 2.0 ** np.arange(-24, 24, 1 / 8)


def check_tracks(chunks: Iterable[pa.Table], info: RecordingInfo, threshold: float) -> pd.DataFrame:
    """Return the gap and jump statistics of the track `chunks`, for each of `info.animals`.

    A step longer than `threshold`, in the unit of the tracks, is movement.
    """
    animal_count = len(info.animals)
    gaps, jumps = _GapAccumulator(animal_count), _JumpAccumulator(animal_count, threshold)
    overlap: list[TrackArrays] = []
    cadence = None
    for chunk in filter(len, chunks):
        rows = concatenate_tracks([*overlap, to_track_arrays(chunk, info.animals)]).sort_by_animal()
        cadence = cadence or estimate_cadence(rows)
        offsets = np.searchsorted(rows.animal, np.arange(animal_count + 1))
        is_new = np.ones(len(rows.animal), bool)
        if overlap:
            old = overlap[0].animal  # each animal's carried-over rows precede its new rows
            is_new[offsets[old] + np.arange(len(old)) - old.searchsorted(old)] = False
        gaps.add(rows, is_new, offsets)
        jumps.add(rows, is_new, cadence)
        # A step is classified by its neighbours, so each animal's last rows join the next chunk.
        last_rows = offsets[1:, None] - [3, 2, 1]
        overlap = [rows.take(last_rows[last_rows >= offsets[:-1, None]])]
    return pd.DataFrame(gaps.build_columns(cadence or Cadence()) | jumps.build_columns())


class _GapAccumulator:
    """Each animal's tracked and uncertain frames, and its longest interval between positions."""

    def __init__(self, animal_count: int) -> None:
        self.tracked_counts, self.uncertain_counts, self.longest_s = np.zeros((3, animal_count))
        self.first_s, self.last_s = np.full((2, animal_count), np.nan)
        self.frame_bounds: list[int] = []
        self.time_bounds_s: list[float] = []

    def add(self, rows: TrackArrays, is_new: np.ndarray, offsets: np.ndarray) -> None:
        """Count the `rows` that `is_new` marks. `offsets` delimit each animal's rows."""
        self.frame_bounds += [rows.frame.min(), rows.frame.max()]
        self.time_bounds_s += [rows.time_s.min(), rows.time_s.max()]
        is_tracked = is_new & np.isfinite(rows.x) & np.isfinite(rows.y)
        for animal in np.flatnonzero(np.diff(offsets)):
            span = slice(offsets[animal], offsets[animal + 1])
            if len(times_s := rows.time_s[span][is_tracked[span]]):
                self.tracked_counts[animal] += len(times_s)
                is_uncertain = rows.uncertain[span] & is_tracked[span]
                self.uncertain_counts[animal] += np.count_nonzero(is_uncertain)
                intervals_s = np.diff(times_s, prepend=self.last_s[animal])
                self.longest_s[animal] = np.fmax.reduce(intervals_s, initial=self.longest_s[animal])
                self.first_s[animal] = np.fmin(self.first_s[animal], times_s[0])
                self.last_s[animal] = times_s[-1]

    def build_columns(self, cadence: Cadence) -> dict[str, np.ndarray]:
        """Return the gap columns of checks.csv, for frames at the intervals of `cadence`."""
        frame_count = np.ptp(self.frame_bounds or [0]) // cadence.frames + 1
        start_s, end_s = min(self.time_bounds_s, default=0), max(self.time_bounds_s, default=0)
        gaps_s = [self.longest_s - cadence.interval_s, self.first_s - start_s, end_s - self.last_s]
        longest_s = np.nan_to_num(np.max(gaps_s, axis=0), nan=end_s - start_s + cadence.interval_s)
        return {
            "lost_percent": 100 * np.maximum(1 - self.tracked_counts / frame_count, 0),
            "longest_gap_s": np.where(longest_s > cadence.interval_s / 2, longest_s, 0.0),
            "uncertain_percent": 100 * self.uncertain_counts / frame_count,
        }


class _JumpAccumulator:
    """Histograms of each animal's steps with movement, and of its candidate jumps."""

    def __init__(self, animal_count: int, threshold: float) -> None:
        self.threshold, self.path_lengths = threshold, np.zeros(animal_count)
        shape = animal_count, len(_BIN_EDGES)
        self.step_counts = np.zeros(shape)  # by animal and step length
        # By animal, and by the reference step below which a candidate counts as a jump.
        self.jump_counts, self.jump_lengths = np.zeros((2, *shape))
        self.first_jump_s = np.full(shape, np.inf)

    def add(self, rows: TrackArrays, is_new: np.ndarray, cadence: Cadence) -> None:
        """Count each step of `rows` whose following step ends in a row that `is_new` marks."""
        steps = compute_steps(rows, cadence)
        is_movement = (steps.dx**2 + steps.dy**2)[:-1] > self.threshold**2
        index = np.flatnonzero(is_movement & is_new[2:] & (rows.animal[2:] == rows.animal[:-2]))
        step, following = (steps.dx[i] + 1j * steps.dy[i] for i in (index, index + 1))
        previous = np.where(index > 0, steps.dx[index - 1] + 1j * steps.dy[index - 1], np.nan)
        length, animal, shape = np.abs(step), steps.animal[index], self.step_counts.shape
        self.path_lengths += np.bincount(animal, length, len(self.path_lengths))
        flat_index = np.ravel_multi_index((animal, _bin_lengths(length)), shape)
        self.step_counts += np.bincount(flat_index, minlength=self.step_counts.size).reshape(shape)

        limit = _MAX_NEIGHBOUR_FRACTION * length
        # The comparisons are negated, so that a missing neighbour (NaN) counts too.
        is_reversed = (np.abs(step + following) < limit) & ~(np.abs(step + previous) < limit)
        is_isolated = ~(np.abs(previous) >= limit) & ~(np.abs(following) >= limit)
        for mask, min_ratio, steps_per_jump in (
            (is_reversed, _MIN_REVERSED_RATIO, 2),
            (is_isolated, _MIN_ISOLATED_RATIO, 1),
        ):
            cells = animal[mask], _bin_lengths(length[mask] / min_ratio)
            np.add.at(self.jump_counts, cells, 1.0)
            np.add.at(self.jump_lengths, cells, steps_per_jump * length[mask])
            np.minimum.at(self.first_jump_s, cells, steps.to_s[index[mask]])

    def build_columns(self) -> dict[str, np.ndarray]:
        """Return the jump columns of checks.csv, relative to the recording's reference step."""
        cumulative = self.step_counts.cumsum(axis=1)
        reference_rank = _REFERENCE_QUANTILE * self.step_counts.sum()
        jump_bins = slice(np.searchsorted(cumulative.sum(axis=0), reference_rank) + 1, None)
        slow_step = _BIN_EDGES[(cumulative < _SLOW_STEP_QUANTILE * cumulative[:, -1:]).sum(axis=1)]
        first_s = self.first_jump_s[:, jump_bins].min(axis=1, initial=np.inf)
        path_lengths = np.where(self.path_lengths > 0, self.path_lengths, np.inf)
        return {
            "jumps": self.jump_counts[:, jump_bins].sum(axis=1).astype(int),
            "jumps_percent": 100
            * np.minimum(self.jump_lengths[:, jump_bins].sum(1) / path_lengths, 1),
            "first_jump_s": np.where(np.isfinite(first_s), first_s, np.nan),
            "slow_step": np.where(cumulative[:, -1] > 0, slow_step, np.nan),
        }


def _bin_lengths(lengths: np.ndarray) -> np.ndarray:
    """Return the index in `_BIN_EDGES` of each of `lengths`."""
    return (8 * np.log2(lengths / _BIN_EDGES[0])).clip(0, len(_BIN_EDGES) - 1).astype(np.intp)
