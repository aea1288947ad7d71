"""The transitions on which one link is tested, and the predictors of each."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from danioflow.influence.series import BridgedSeries

MIN_TRANSITIONS = 100
_MIN_TRANSITIONS_PER_TERM = 3  # for each column that is conditioned on
_MIN_TRANSITIONS_PER_DELAY = 50  # a long search in a short trial gives false positives
_MIN_OBSERVED_SAMPLES = 3  # of the target: the predicted sample, and those just before it
_MIN_DRIFT_FRACTION = 0.1  # of a source's variance, between the tenths of its trial


class LagLimits(NamedTuple):
    step_s: float
    max_delay: int  # of the source, in steps
    max_history: int  # of the target, in steps

    @classmethod
    def from_seconds(cls, step_s: float, max_delay_s: float, max_history_s: float) -> LagLimits:
        """Round `max_delay_s` and `max_history_s` to at least one step of `step_s`."""
        lags = (max(1, round(span_s / step_s)) for span_s in (max_delay_s, max_history_s))
        return cls(step_s, *lags)


class Transitions(NamedTuple):
    """Arrays with a row for each transition. The animals' values are z-scores."""

    future: np.ndarray  # by the target's columns
    past: np.ndarray  # by lag, by the target's columns
    source: np.ndarray  # by delay, by the source's columns
    covariates: np.ndarray  # the other animals' lags, the source's drift and a replica's cycle
    phases: np.ndarray  # an indicator for each event phase
    conditioning_animals: tuple[str, ...]
    step_s: float


def build_transitions(
    source: BridgedSeries,
    target: BridgedSeries,
    other_animals: Mapping[str, BridgedSeries],
    event_phases: np.ndarray,
    limits: LagLimits,
    cycle_terms: np.ndarray | None = None,
) -> Transitions | None:
    """Return the transitions for the link from `source` to `target`, or None if there are too few.

    They are conditioned on `other_animals`, on `event_phases` (from `label_event_phases`) and, if
    the target is a replica, on its `cycle_terms` (from `build_cycle_terms`).

    The target is observed in each transition and the step before it. Its earlier past may hold
    bridges, but no other gap. Where gaps are frequent or the trial is short, the lags are reduced
    below `limits`, so that enough transitions remain.
    """
    size, width = target.values.shape
    cycle_terms = np.empty((size, 0)) if cycle_terms is None else cycle_terms
    # A follower carries information about its leader's recent position, and would appear to lead
    # wherever that position is only interpolated.
    observed_counts = np.convolve(target.is_observed, np.ones(_MIN_OBSERVED_SAMPLES, int))[:size]
    run_length = np.minimum(source.run_length, target.run_length)
    run_length[observed_counts < _MIN_OBSERVED_SAMPLES] = -1
    run_length, conditioning = _select_conditioning_animals(run_length, other_animals)
    fixed_term_count = len(np.unique(event_phases)) + cycle_terms.shape[1]
    delay_count = _choose_delay_count(
        run_length, limits.max_delay, fixed_term_count, width * (1 + len(conditioning))
    )
    if not delay_count:
        return None

    # At least 95% of the usable transitions have this much history.
    target_runs = np.sort(target.run_length[run_length > delay_count])
    supported_history = max(delay_count, len(target_runs) // (10 * width))
    history = min(limits.max_history, target_runs[len(target_runs) // 20], supported_history)
    rows = np.flatnonzero((run_length > delay_count) & (target.run_length >= history))

    lagged_rows = rows[:, None] - np.arange(1, delay_count + 2)
    target_lags = _extract_z_scores(target, rows[:, None] - np.arange(history + 1))
    other_lags = [
        _extract_z_scores(series, lagged_rows[:, :-1]) for series in conditioning.values()
    ]
    # An open bridge ends in the future, where the source may respond to the target. So an
    # unobserved source is held at its last observed sample.
    last_observed = np.maximum.accumulate(np.where(source.is_observed, np.arange(size), 0))
    source_lags = _extract_z_scores(
        source, np.minimum(lagged_rows, last_observed[lagged_rows[:, :1]])
    )
    covariates = [*other_lags, _select_drifting_columns(source_lags[:, -1]), cycle_terms[rows]]
    return Transitions(
        future=target_lags[:, 0],
        past=target_lags[:, 1:],
        source=source_lags[:, :-1],
        covariates=np.column_stack([values.reshape(len(rows), -1) for values in covariates]),
        phases=event_phases[rows, None] == np.unique(event_phases[rows]),
        conditioning_animals=tuple(name for name in other_animals if name in conditioning),
        step_s=limits.step_s,
    )


def label_event_phases(
    time_s: np.ndarray, events: Sequence[tuple[float, str]], limits: LagLimits
) -> np.ndarray:
    """Return an integer label for each of `time_s`: the latest stimulus and the time since it.

    `events` holds times in seconds and stimuli. Each step up to `limits.max_delay` after an event
    has its own label, and later ones share intervals that double. Before any event the label is -1.
    """
    if not events:
        return np.full(len(time_s), -1)
    event_times_s, stimuli = map(np.array, zip(*sorted(events), strict=True))
    latest = np.searchsorted(event_times_s, time_s + 1e-9) - 1
    elapsed_steps = np.floor((time_s - event_times_s[latest]) / limits.step_s + 1e-6).clip(0)
    doublings = np.log2(np.maximum(1, elapsed_steps / limits.max_delay)).clip(max=3).astype(int)
    interval_index = np.minimum(elapsed_steps, limits.max_delay).astype(int) + doublings
    stimulus_index = np.unique(stimuli, return_inverse=True)[1][latest]
    return np.where(latest < 0, -1, stimulus_index * (limits.max_delay + 4) + interval_index)


def _select_conditioning_animals(
    run_length: np.ndarray, candidates: Mapping[str, BridgedSeries]
) -> tuple[np.ndarray, dict[str, BridgedSeries]]:
    """Return the joint run lengths and the `candidates` to condition on, best tracked first.

    An animal is skipped if its gaps would remove over half of the remaining transitions.
    """
    selected = {}
    for name, series in sorted(candidates.items(), key=lambda item: np.sum(item[1].run_length < 0)):
        joint_run_length = np.minimum(run_length, series.run_length)
        if np.sum(joint_run_length >= 2) >= np.sum(run_length >= 2) / 2:
            run_length, selected[name] = joint_run_length, series
    return run_length, selected


def _choose_delay_count(
    run_length: np.ndarray, max_delay: int, fixed_term_count: int, terms_per_delay: int
) -> int:
    """Return the largest number of delays that leaves enough transitions, or 0 if none does."""
    for delay_count in range(min(max_delay, run_length.max(initial=0) - 1), 0, -1):
        if np.sum(run_length > delay_count) >= max(
            MIN_TRANSITIONS,
            _MIN_TRANSITIONS_PER_DELAY * delay_count,
            _MIN_TRANSITIONS_PER_TERM * (fixed_term_count + terms_per_delay * delay_count),
            np.sum(run_length >= 2) / 2,
        ):
            return delay_count
    return 0


def _select_drifting_columns(values: np.ndarray) -> np.ndarray:
    """Return the drifting columns of `values`, the source just before the longest delay.

    Any two drifting series appear to predict each other. Conditioning on this value leaves only the
    source's movement since then (after Toda and Yamamoto 1995). A column without drift is omitted,
    because one value of a periodic replica can predict its entire cycle.
    """
    means = [segment.mean(axis=0) for segment in np.array_split(values, 10)]
    return values[:, np.var(means, axis=0) > _MIN_DRIFT_FRACTION * values.var(axis=0)]


def _extract_z_scores(series: BridgedSeries, indices: np.ndarray) -> np.ndarray:
    """Return the standardised values of `series` at `indices`. A constant column is zero."""
    finite_values = series.values[series.run_length >= 0]
    std = finite_values.std(axis=0)
    divisors = np.where(std > 1e-12 * np.abs(finite_values).max(axis=0), std, np.inf)
    return ((series.values - finite_values.mean(axis=0)) / divisors).take(indices, axis=0)
