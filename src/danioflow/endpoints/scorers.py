"""Scorers of runs, which keep state across batches: bouts, freezing, latencies and sleep."""

from collections.abc import Sequence

import numpy as np

from danioflow.endpoints.accumulator import Accumulator, Span
from danioflow.endpoints.inputs import (
    BoutEnds,
    BoutStarts,
    Nights,
    Runs,
    SleepBouts,
    SleepRuns,
    is_sleep_period,
)
from danioflow.motion.bouts import BoutMerger, Intervals
from danioflow.motion.settings import MIN_PAUSE_S
from danioflow.study.stimulus_windows import StimulusWindow

# As a fraction of a step or bin. ZebraBox's minutes last 58.7 to 61.3 s, and exports round times.
TIMING_TOLERANCE = 0.05
_BATCH_RUNS = 20_000  # scoring fewer at a time is dominated by the overhead of its calls
type MergedRuns = tuple[Intervals, np.ndarray]  # with the mask of those that ended


def truncate_intervals(intervals: Intervals, end_s: float) -> Intervals:
    """Return the `intervals` that start before `end_s`."""
    is_before = intervals.from_s < end_s
    return intervals if is_before.all() else intervals.take(is_before)


def _concatenate_runs(parts: Sequence[MergedRuns]) -> MergedRuns:
    """Return the consecutive results `parts` of a BoutMerger as one, sorted by animal."""
    *columns, has_ended = map(
        np.concatenate, zip(*((*runs, mask) for runs, mask in parts), strict=True)
    )
    order = np.argsort(columns[0], kind="stable")
    return Intervals(*columns).take(order), has_ended[order]


class RunScorer:
    """Merges steps or bins of `resolution_s` into runs, and scores each when it is complete.

    Data after `end_s` are ignored, so that a longer recording is censored as the shortest is.
    """

    def __init__(self, accumulator: Accumulator, resolution_s: float, end_s: float) -> None:
        self.end_s = end_s
        self.accumulator, self.resolution_s = accumulator, resolution_s
        self.tolerance_s = TIMING_TOLERANCE * resolution_s
        self.merger = BoutMerger(resolution_s / 2)
        self.pending: list[MergedRuns] = []
        self.last_has_ended = np.zeros(accumulator.animal_count, bool)

    def add(self, intervals: Intervals) -> None:
        """Take the next batch of steps or bins."""
        self.pending.append(self.merger.add(truncate_intervals(intervals, self.end_s)))
        if sum(len(has_ended) for _, has_ended in self.pending) >= _BATCH_RUNS:
            self._score_pending()

    def flush(self) -> None:
        """Score the remaining runs, including those that the end of the recording truncates."""
        self.pending.append(self.merger.finish())
        self._score_pending()

    def _score_pending(self) -> None:
        runs, has_ended = _concatenate_runs(self.pending)
        self.pending = []
        is_first = np.diff(runs.animal.astype(int), prepend=-1) != 0
        has_started = np.where(is_first, self.last_has_ended[runs.animal], np.roll(has_ended, 1))
        is_last = np.roll(is_first, -1)
        self.last_has_ended[runs.animal[is_last]] = has_ended[is_last]
        self._score_runs(runs, has_started, has_ended)

    def _score_runs(self, runs: Intervals, has_started: np.ndarray, has_ended: np.ndarray) -> None:
        """The masks are false where a gap, or either end of the recording, truncates a run."""
        raise NotImplementedError

    def _is_rest(self, runs: Intervals, min_length_s: float) -> np.ndarray:
        return ~runs.moving & (runs.duration_s >= min_length_s - self.tolerance_s)


class SleepScorer(RunScorer):
    """Scores rests of `sleep_s` or more as sleep. `nights` are dark spans from a lights off.

    Terminal immobility is known only at the end, so periods of sleep and waking are retained.
    """

    def __init__(
        self,
        accumulator: Accumulator,
        bin_s: float,
        end_s: float,
        sleep_s: float,
        nights: list[Span],
    ) -> None:
        super().__init__(accumulator, bin_s, end_s)
        self.sleep_s = sleep_s
        self.nights = [night for night in nights if is_sleep_period(night[1] - night[0])]
        self.state_merger = BoutMerger(bin_s / 2)  # `moving` means awake
        self.periods: list[MergedRuns] = []

    def _score_runs(self, runs: Intervals, has_started: np.ndarray, has_ended: np.ndarray) -> None:
        states = runs._replace(moving=~self._is_rest(runs, self.sleep_s))
        self.periods.append(self.state_merger.add(states))

    def score_until(self, ends_s: np.ndarray) -> None:
        """Flush, and add each animal's sleep and waking before its time in `ends_s`."""
        self.flush()
        periods, has_ended = _concatenate_runs([*self.periods, self.state_merger.finish()])
        is_before = periods.from_s < ends_s[periods.animal] - self.tolerance_s
        periods, has_ended = periods.take(is_before), has_ended[is_before]
        periods = periods._replace(to_s=np.minimum(periods.to_s, ends_s[periods.animal]))
        self.accumulator.add_intervals(periods, SleepRuns(~periods.moving))

        is_last = np.diff(periods.animal.astype(int), append=-1) != 0
        has_started = np.roll(has_ended & ~is_last, 1)
        # A bout that a gap interrupts adds its time, and its continuation adds the end.
        lengths_s = periods.duration_s * (has_ended | ~is_last)
        is_asleep = ~periods.moving
        bouts = periods.take(is_asleep)
        batch = SleepBouts(lengths_s[is_asleep], has_started[is_asleep], has_ended[is_asleep])
        self.accumulator.add_instants(bouts.animal, bouts.from_s, batch)
        for night in self.nights:
            self._score_latencies(periods, *night)

    def _score_latencies(self, periods: Intervals, dusk_s: float, dawn_s: float) -> None:
        """Add the time observed awake before the night's first sleep. A gap may hide an earlier."""
        night = periods.take((periods.to_s > dusk_s) & (periods.from_s < dawn_s))
        onsets_s = np.full(self.accumulator.animal_count, np.inf)
        np.minimum.at(onsets_s, night.animal[~night.moving], night.from_s[~night.moving])
        awake = night.take(night.from_s < onsets_s[night.animal])
        lengths_s = awake.to_s - awake.from_s.clip(min=dusk_s)
        latencies_s = np.bincount(awake.animal, lengths_s, len(onsets_s))
        animal = np.flatnonzero(onsets_s < np.inf)
        batch = Nights(latencies_s[animal])
        self.accumulator.add_instants(animal, np.full(len(animal), dusk_s), batch)


class BoutScorer(RunScorer):
    """Scores bouts, rests of `freezing_s` or more, and the first movement in each of `windows`.

    `latency_s` and `has_moved` have a row for each animal and a column for each window.
    """

    def __init__(
        self,
        accumulator: Accumulator,
        resolution_s: float,
        end_s: float,
        freezing_s: float,
        windows: Sequence[StimulusWindow],
        *,
        is_binned: bool,
    ) -> None:
        ends_s = [end_s, *(window.time_s + window.length_s for window in windows)]
        super().__init__(accumulator, resolution_s, max(ends_s))
        self.freezing_s, self.is_binned = freezing_s, is_binned
        self.stimulus_s = np.array([window.time_s for window in windows])
        self.window_s = np.array([window.length_s for window in windows])
        shape = (2, accumulator.animal_count, len(windows))
        self.latency_s, self.has_moved = np.full(shape, np.nan)

    def _score_runs(self, runs: Intervals, has_started: np.ndarray, has_ended: np.ndarray) -> None:
        is_pause = self._is_rest(runs, MIN_PAUSE_S)
        is_freezing = self._is_rest(runs, self.freezing_s)
        self.accumulator.add_intervals(runs, Runs(~is_pause, is_freezing, runs.duration_s))
        pauses = runs.take(np.flatnonzero(is_pause & has_ended))
        starts_s = pauses.to_s + self.tolerance_s
        self.accumulator.add_instants(pauses.animal, starts_s, BoutStarts(pauses.duration_s))
        pauses = runs.take(np.flatnonzero(is_pause & has_started))
        ends_s = pauses.from_s - self.tolerance_s
        self.accumulator.add_instants(pauses.animal, ends_s, BoutEnds(pauses.duration_s))
        self._record_latencies(runs, has_ended)

    def _record_latencies(self, runs: Intervals, has_ended: np.ndarray) -> None:
        """For each stimulus during a run, record the remaining rest, if it ends in the window."""
        start, stop = (self.stimulus_s.searchsorted(end - self.tolerance_s) for end in runs[1:3])
        run, trial = expand_ranges(start, stop)
        runs, stimulus_s = runs.take(run), self.stimulus_s[trial]
        rest_s = np.where(runs.moving, 0.0, runs.to_s - stimulus_s)
        is_censored = rest_s >= self.window_s[trial] - self.tolerance_s
        has_moved = np.where(runs.moving | has_ended[run] | is_censored, ~is_censored, np.nan)
        # A bin does not show whether its movement began before the stimulus.
        was_moving = runs.moving & (runs.from_s < stimulus_s - self.resolution_s)
        has_latency = (has_moved == 1) & (self.is_binned | ~was_moving)
        self.has_moved[runs.animal, trial] = has_moved
        self.latency_s[runs.animal, trial] = np.where(has_latency, rest_s, np.nan)


def expand_ranges(start: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair of an index into `start` and an integer from its `start` to its `stop`."""
    counts = stop - start
    index = np.repeat(np.arange(len(counts)), counts)
    return index, np.arange(len(index)) - np.repeat(np.cumsum(counts) - stop, counts)
