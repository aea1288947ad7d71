"""The size of the response to each stimulus, from bins that need not start at the stimulus."""

from collections.abc import Sequence

import numpy as np

from danioflow.endpoints.inputs import Bins, average_repeats, divide
from danioflow.endpoints.scorers import expand_ranges
from danioflow.motion.bouts import Intervals
from danioflow.study.stimulus_windows import StimulusWindow, locate_bins, weigh_baseline_bins


class ResponseScorer:
    """Accumulates activity in the baseline and the response of each of `windows`.

    The bin that contains a stimulus counts in full, since its excess over the baseline follows the
    stimulus. The total excess, divided by the window's length, is thus independent of where the
    bins begin. Results have a row for each animal and a column for each window.
    """

    def __init__(self, windows: Sequence[StimulusWindow], animal_count: int, bin_s: float) -> None:
        self.bin_s, self.stimuli = bin_s, np.array([window.stimulus for window in windows])
        self.time_s, self.length_s, self.interval_s, baseline_s, baseline_end_s = np.reshape(
            [window[1:] for window in windows], (-1, 5)
        ).T
        # The stimuli of a train share one baseline.
        self.baselines, self.baseline_index = np.unique(
            np.column_stack([baseline_end_s, baseline_s]), axis=0, return_inverse=True
        )
        self.response_sums = np.zeros((2, animal_count, len(windows)))  # activity and weight
        self.baseline_sums = np.zeros((2, animal_count, len(self.baselines)))
        self.is_onset_observed = np.zeros((animal_count, len(windows)), bool)
        self.offsets = np.full(len(windows), np.nan)  # the part of its bin before each stimulus
        self.spans = np.ones(len(windows))  # in bins, from the start of that bin

    def add(self, intervals: Intervals, bins: Bins) -> None:
        """Take the next batch of bins."""
        for length_s in np.unique(self.length_s):
            trials = np.flatnonzero(self.length_s == length_s)
            rows, index = self._find_pairs(intervals, self.time_s[trials], 0.0, length_s)
            self._add_responses(intervals.take(rows), bins, rows, trials[index])
        for length_s in np.unique(self.baselines[:, 1]):
            baselines = np.flatnonzero(self.baselines[:, 1] == length_s)
            ends_s = self.baselines[baselines, 0]
            rows, index = self._find_pairs(intervals, ends_s, length_s, 0.0)
            weights = weigh_baseline_bins(
                intervals.from_s[rows], ends_s[index], length_s, self.bin_s
            )
            weights *= ~bins.is_filled[rows]  # it is filled from the response that follows it
            _add_weighted(
                self.baseline_sums,
                intervals.take(rows),
                baselines[index],
                bins.activity[rows],
                weights,
            )

    def _find_pairs(
        self, intervals: Intervals, times_s: np.ndarray, before_s: float, after_s: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pair each of `times_s` with the bins from `before_s` before it to `after_s` after it."""
        starts_s, after_s, before_s = (
            intervals.from_s,
            after_s + self.bin_s,
            before_s + 2 * self.bin_s,
        )
        start = times_s.searchsorted(starts_s - after_s)
        rows = np.flatnonzero(np.append(times_s, np.inf)[start] < starts_s + before_s)
        stop = times_s.searchsorted(starts_s[rows] + before_s)
        index, time_index = expand_ranges(start[rows], stop)
        return rows[index], time_index

    def _add_responses(
        self, intervals: Intervals, bins: Bins, rows: np.ndarray, trial: np.ndarray
    ) -> None:
        time_s = self.time_s[trial]
        index, offset = locate_bins(intervals.from_s, time_s, self.bin_s)
        # The bin that contains the next stimulus belongs to that.
        next_s = time_s + np.minimum(self.interval_s[trial], self.length_s[trial] + 2 * self.bin_s)
        next_index = index - locate_bins(intervals.from_s, next_s, self.bin_s)[0]
        span = np.minimum(offset + self.length_s[trial] / self.bin_s, next_index).clip(min=1)
        weights = np.where(index >= 0, (span - index).clip(0, 1), 0.0)
        _add_weighted(self.response_sums, intervals, trial, bins.activity[rows], weights)
        # The gap model fills a bin from its neighbours, which do not show the stimulus.
        onsets = np.flatnonzero((index == 0) & ~bins.is_filled[rows])
        self.is_onset_observed[intervals.animal[onsets], trial[onsets]] = True
        self.offsets[trial[onsets]], self.spans[trial[onsets]] = offset[onsets], span[onsets]

    def compute_sizes(self) -> np.ndarray:
        """Return response minus baseline, or NaN without a baseline or the stimulus's bin."""
        excess = divide(*self.response_sums) - divide(*self.baseline_sums)[:, self.baseline_index]
        sizes = excess * self.spans * self.bin_s / self.length_s
        return np.where(self.is_onset_observed, sizes, np.nan)

    def compute_mean_offsets(self) -> dict[str, np.ndarray]:
        """Return each animal's mean fraction of a bin that precedes a stimulus, by its name."""
        offsets = np.where(self.is_onset_observed, self.offsets % 1, np.nan)
        return {
            str(name): average_repeats(offsets[:, self.stimuli == name])
            for name in np.unique(self.stimuli)
        }


def _add_weighted(
    sums: np.ndarray,
    intervals: Intervals,
    column: np.ndarray,
    activity: np.ndarray,
    weights: np.ndarray,
) -> None:
    weights_s = weights * intervals.duration_s
    for total, amounts in zip(sums, (weights_s * activity, weights_s), strict=True):
        np.add.at(total, (intervals.animal, column), amounts)
