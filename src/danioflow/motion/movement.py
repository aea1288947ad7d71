"""Classification of steps as movement or rest.

A step longer than the step threshold is movement. A swimming animal's steps shorten as the frame
rate rises, while jitter stays constant. So a shorter step is movement too if it is part of travel:
a net displacement from the mean position just before the step to the mean position just after.
"""

import numpy as np

from danioflow.core.noise import TrackNoise
from danioflow.motion.steps import Cadence

TRAVEL_WINDOW_S = 0.2  # the length of the windows of the two mean positions
# In travel thresholds: how far a step must end after the first mean, and start before the second.
_MIN_PROGRESS = 1 / 3
# In step thresholds. No window spans a longer step, so that distinct bouts are not extended.
_MAX_AVERAGED_STEP = 1.5
_VARIANCE_STEPS = 256  # the jitter is taken as constant over this many steps


def count_travel_samples(cadence: Cadence) -> int:
    """Return the number of samples in TRAVEL_WINDOW_S at `cadence`, which is at least 1."""
    return max(1, round(TRAVEL_WINDOW_S / max(cadence.interval_s, 1e-3)))


def measure_movement(
    steps: np.ndarray, is_filled: np.ndarray | np.bool_, thresholds: TrackNoise, window: int
) -> np.ndarray:
    """Return the length of each of one animal's `steps` (dx + i dy): 0 at rest, NaN in a gap.

    The steps in `is_filled` are interpolated. The mean positions of travel span `window` samples.
    """
    squares = steps.real**2 + steps.imag**2
    variances = np.zeros(len(steps))
    if thresholds.travel and len(steps):  # the thresholds come from jitter
        variances = _estimate_local_variance(np.where(is_filled, np.nan, squares), thresholds.step)
    lengths = np.sqrt((squares - variances).clip(min=0))
    is_short = lengths <= _MAX_AVERAGED_STEP * thresholds.step  # false at a gap
    is_still = lengths <= thresholds.step
    lengths[is_still] = 0
    if not thresholds.travel or window == 1 or not len(steps):
        return lengths
    travel = _find_travel(np.where(is_short, steps, 0), is_short, thresholds.travel, window)
    # Noise would inflate these steps, so up to `window` of them share the length of their sum.
    if len(travel := travel[is_still[travel]]):
        index = np.arange(len(travel))
        is_start = np.diff(travel, prepend=-2) > 1
        offset = index - np.maximum.accumulate(np.where(is_start, index, 0))
        starts = np.flatnonzero(offset % window == 0)
        counts = np.diff(starts, append=len(travel))
        sums = np.abs(np.add.reduceat(steps[travel], starts)) ** 2
        sums = np.maximum(sums - variances[travel[starts]], sums / 4)  # these steps stay movement
        lengths[travel] = np.repeat(np.sqrt(sums) / counts, counts)
    return lengths


def _estimate_local_variance(squares: np.ndarray, threshold: float) -> np.ndarray:
    """Return the variance of the jitter along one axis near each step, from its squared lengths.

    Jitter across a step adds this to its squared length. At rest, `squares` are exponential with
    twice this mean. Their lower quartile is little affected by the slow ends of bouts.
    """
    sample = np.pad(squares, (0, -len(squares) % _VARIANCE_STEPS), "reflect")[::2]
    sample = np.sort(
        np.where(sample <= threshold**2, sample, np.inf).reshape(-1, _VARIANCE_STEPS // 2)
    )
    counts = np.isfinite(sample).sum(axis=1)
    quartiles = np.where(
        counts >= _VARIANCE_STEPS // 16, sample[np.arange(len(sample)), counts // 4], 0
    )
    # Slow swimming is not jitter, whose variance is under a 25th of the squared threshold.
    variances = np.minimum(quartiles / (2 * np.log(4 / 3)), threshold**2 / 25)
    return variances.repeat(_VARIANCE_STEPS)[: len(squares)]


def _find_travel(
    steps: np.ndarray, is_short: np.ndarray, threshold: float, window: int
) -> np.ndarray:
    """Return the indices of `steps` within a shift of the mean position by over `threshold`.

    A mean spans only steps that `is_short` selects. The others are 0 in `steps`.
    """
    # Step i leads from position i to position i + 1.
    positions = np.append(0, steps.cumsum())
    sums, ends = np.append(0, positions.cumsum()), np.arange(1, len(positions))
    start = np.maximum(np.maximum.accumulate(np.where(is_short, 0, ends)), ends - window)
    stop = np.minimum.accumulate(np.where(is_short, len(positions), ends)[::-1])[::-1]
    stop = np.minimum(stop, ends + window)
    with np.errstate(invalid="ignore"):  # the windows of a step that is not short are empty
        mean_before = (sums[1:-1] - sums[start]) / (ends - start)
        travel = (sums[stop] - sums[1:-1]) / (stop - ends) - mean_before
    candidates = np.flatnonzero(travel.real**2 + travel.imag**2 > threshold**2)
    distance = np.abs(travel[candidates])
    # The two ends of each step, projected on the direction of travel.
    step_start, step_end = (
        ((positions[index] - mean_before[candidates]) / travel[candidates]).real * distance
        for index in (candidates, candidates + 1)
    )
    return candidates[np.minimum(step_end, distance - step_start) > _MIN_PROGRESS * threshold]
