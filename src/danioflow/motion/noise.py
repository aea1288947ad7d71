"""Estimation of jitter: the apparent movement of a resting animal in another tracker's output.

Step length cannot distinguish jitter from slow, steady swimming, but direction can. Jitter reverts
to the true position, while a swimming animal keeps its direction. So short windows of steps are
classed by their length, and the classes whose steps revert are noise. Steps are complex numbers
(dx + i dy) throughout, and NaN across a gap.
"""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from danioflow.core.noise import TrackNoise
from danioflow.core.recording import RecordingInfo
from danioflow.motion.movement import count_travel_samples
from danioflow.motion.steps import Cadence, count_missing_samples, iter_position_blocks
from danioflow.motion.track_arrays import TrackArrays

# Gaussian jitter exceeds k times its median step with probability 2**-(k*k): 5 in a million.
MEDIAN_MULTIPLE = 4.2
# The mean cosine between successive steps is -0.41 for jitter, and -1 for a regular oscillation.
MIN_JITTER_COSINE, MAX_JITTER_COSINE = -0.75, -0.15
MIN_DIRECTED_COSINE = 0.4
# In a longer time an animal can cross a well and return, which also reverses its steps.
MIN_CROSSING_S = 0.11
MAX_SMOOTHING_S, MAX_SMOOTHING_SAMPLES = 0.6, 25
_WINDOW_STEPS, _CLASSES_PER_OCTAVE = 8, 2
_MAX_TRAVEL_RATIO = 2.0  # of the travel threshold to that of unsmoothed steps
# The noise is measured in periods of this many windows, and its peak is this quantile of them.
_PERIOD_WINDOWS, _PEAK_QUANTILE = 16, 0.98
# A longer recording is sampled in evenly spaced segments, so that memory and time are bounded.
_MAX_SAMPLED_STEPS, _SEGMENT_STEPS = 2_000_000, 128


def estimate_noise(
    chunks: Iterable[TrackArrays], info: RecordingInfo, cadence: Cadence
) -> dict[str, TrackNoise]:
    """Return the noise of each animal in `chunks` that has steps, over the entire recording."""
    step_count = len(info.animals) * info.duration_s / max(cadence.interval_s, 1e-6)
    stride = max(1, math.ceil(step_count / _MAX_SAMPLED_STEPS))
    samples, corners = defaultdict(list), []
    for animal, (frame, time_s, positions, _), core in iter_position_blocks(chunks, 1):
        steps = np.diff(positions, append=np.nan)
        steps[:-1][count_missing_samples(frame, time_s, cadence) > 0] = np.nan
        steps = steps[core]
        if stride > 1:
            steps[_SEGMENT_STEPS - 1 :: _SEGMENT_STEPS] = np.nan
            steps = steps[np.arange(len(steps)) // _SEGMENT_STEPS % stride == 0]
        samples[animal].append(steps)
        corners += [(axis.min(), axis.max()) for axis in (positions.real, positions.imag)]
    extent = np.hypot(np.ptp(corners[::2]), np.ptp(corners[1::2])) if corners else 0.0
    # Up to this length, slow reversals are jitter and not crossings of a well.
    max_jitter = {"mm": 0.5, "px": 3.0}.get(info.length_unit or "") or min(3.0, extent / 100)
    return {
        info.animals[animal]: _estimate_track_noise(np.concatenate(segments), cadence, max_jitter)
        for animal, segments in sorted(samples.items())
    }


def _estimate_track_noise(steps: np.ndarray, cadence: Cadence, max_jitter: float) -> TrackNoise:
    # Compression and rounding hold a resting position for several frames, between its changes.
    changes = steps[steps != 0]
    index = _split_blocks(np.flatnonzero(np.isfinite(changes)), _WINDOW_STEPS)
    if not len(index):
        return TrackNoise()
    lengths = np.abs(changes)
    with np.errstate(invalid="ignore"):
        directions = changes / lengths
    medians = np.sort(lengths[index])[:, _WINDOW_STEPS // 2 - 1]
    quantum, is_held = _find_quantum(changes, max_jitter), 2 * len(changes) < len(steps)
    shortest = index[medians <= 2 * np.quantile(medians, 0.05)]
    lag = 1 if is_held else _find_reversal_lag(directions, shortest.ravel()[:4096], cadence)

    classes = np.floor(_CLASSES_PER_OCTAVE * np.log2(medians / medians.min()) + 1e-6).astype(int)
    sizes = medians.min() * 2 ** (np.arange(classes.max() + 1) / _CLASSES_PER_OCTAVE)
    means, errors = _average_cosines(_compute_cosines(directions, lag)[index], classes)
    # An exact track also has held positions, and the bouts of a larva in a well also reverse.
    is_small = sizes * lag <= (max_jitter / 3 if is_held and not quantum else max_jitter)
    if lag * cadence.interval_s < MIN_CROSSING_S and not is_held:
        is_small |= sizes <= 4 * np.quantile(medians, 0.05)
    # Jitter spans adjacent classes, so their evidence is pooled for an animal that seldom rests.
    weights = np.where(means < MAX_JITTER_COSINE, errors**-2, 0)
    totals, precisions = (np.convolve(each, [1, 1, 1])[1:-1] for each in (weights * means, weights))
    is_noise = is_small & (means < MAX_JITTER_COSINE) & (totals < -4.5 * np.sqrt(precisions))
    is_noise &= (means > MIN_JITTER_COSINE) | ((sizes <= max_jitter) & (lag == 1))
    if is_drift := not is_noise.any():
        lag, step = 1, 0.0 if is_held else _find_drift(sizes, means, errors, classes, max_jitter)
    else:
        step = _compute_peak_threshold(lengths[index[is_noise[classes]]])
    is_continuous = len(changes) > 0.9 * len(
        steps
    )  # exact bouts of one length would mimic a filter
    width = _find_filter_width(steps) if is_drift and is_continuous else lag
    smoothing_s = width * cadence.interval_s if width > 1 else 0.0
    if not step:
        return TrackNoise(smoothing_s=smoothing_s, quantum=quantum)
    # A held change shifts the mean position by its full length, so travel needs at least that.
    travel = _estimate_travel(steps, step, count_travel_samples(cadence))
    travel = min(max(step, travel), _MAX_TRAVEL_RATIO * lag * step)
    return TrackNoise(step, travel, is_drift, smoothing_s, quantum)


def _find_reversal_lag(directions: np.ndarray, index: np.ndarray, cadence: Cadence) -> int:
    """Return the lag at which the steps at `index` revert most: the width of any smoothing."""
    max_lag = min(MAX_SMOOTHING_SAMPLES, max(1, int(MAX_SMOOTHING_S / cadence.interval_s)))
    later = np.pad(directions, (0, max_lag), constant_values=np.nan)
    cosines = (later[index + np.arange(1, max_lag + 1)[:, None]] * directions[index].conj()).real
    means, errors = _average_cosines(cosines, np.arange(max_lag))
    lag = int(means.argmin())
    return lag + 1 if means[lag] + 4 * errors[lag] < min(0, means[0]) else 1


def _find_filter_width(steps: np.ndarray) -> int:
    """Return the width in samples of a moving average over `steps` that show no rest, or 1.

    Second differences of steps are mostly noise, even in swimming. A filter makes them revert at
    exactly its width, whereas a bout or a tail beat also affects the adjacent lags.
    """
    differences = np.diff(steps[:8192], 2)
    with np.errstate(invalid="ignore"):
        directions = differences / np.where(np.abs(differences) > 1e-9, np.abs(differences), np.nan)
    cosines = np.array([_compute_cosines(directions, lag) for lag in range(1, 17)])
    means, errors = _average_cosines(cosines, np.arange(len(cosines)))
    index = int(means[2:-1].argmin()) + 2
    adjacent = (means[index - 1] + means[index + 1]) / 2
    is_isolated = adjacent - means[index] > 0.25 and adjacent + means[index] < -0.12
    return index + 1 if is_isolated and means[index] < min(-0.25, -5 * errors[index]) else 1


def _compute_peak_threshold(window_lengths: np.ndarray) -> float:
    """Return the step threshold of the noisiest periods, from the windows at rest in time order."""
    size = min(len(window_lengths), _PERIOD_WINDOWS) * _WINDOW_STEPS
    periods = np.sort(_split_blocks(window_lengths.ravel(), size))
    low, median, high = (periods[:, size * quarter // 4] for quarter in (1, 2, 3))
    # Rounding flickers by one quantum along each axis, and has no tail.
    fences = np.maximum(1.5 * median, median + 6 * (high - low))
    return float(np.quantile(np.minimum(MEDIAN_MULTIPLE * median, fences), _PEAK_QUANTILE))


def _find_drift(
    sizes: np.ndarray, means: np.ndarray, errors: np.ndarray, classes: np.ndarray, max_jitter: float
) -> float:
    """Return the length below which steps are undirected while longer ones are directed, or 0.

    A freezing fish drifts, so its steps at rest are uncorrelated and do not revert. `sizes`,
    `means` and `errors` describe each class of windows, and `classes` holds that of each window.
    """
    faster = classes[classes >= np.median(classes)]
    is_drift = (means + 3 * errors < MIN_DIRECTED_COSINE) & (sizes <= max_jitter / 2)
    if not is_drift.any() or means[faster].mean() < MIN_DIRECTED_COSINE:
        return 0.0
    return float(min(MEDIAN_MULTIPLE * sizes[is_drift].max(), max_jitter / 2))


def _estimate_travel(steps: np.ndarray, step_threshold: float, window: int) -> float:
    """Return the largest shift of the mean position over `window` samples at rest, or 0."""
    short_steps = np.where(np.abs(steps) <= step_threshold, steps, np.nan)
    positions = _split_blocks(short_steps, window).cumsum(axis=1)
    means = positions.mean(axis=1)
    shifts = means[1:] + (positions[:, -1] - means)[:-1]
    if len(lengths := np.abs(shifts[np.isfinite(shifts)])) < 10:
        return 0.0
    # The lower quartile, since slow swimming is among the shifts; it is 0.64 of a median of noise.
    threshold = MEDIAN_MULTIPLE / 0.6 * float(np.quantile(lengths, 0.25))
    with np.errstate(invalid="ignore"):
        directions = np.where(np.abs(shifts) <= threshold, shifts / np.abs(shifts), np.nan)
    (mean,), (error,) = _average_cosines(_compute_cosines(directions, 1)[None], np.zeros(1, int))
    return threshold if mean + 3 * error < MIN_DIRECTED_COSINE else 0.0


def _find_quantum(changes: np.ndarray, max_quantum: float) -> float:
    """Return the length of which both axes of `changes` are integer multiples, or 0."""
    axes = np.abs(changes[np.isfinite(changes)][:4096].view(float).reshape(-1, 2))
    minima = np.where(axes > 1e-9, axes, np.inf).min(axis=0)
    if not (minima.max() <= 1.02 * minima.min() <= 1.02 * max_quantum):
        return 0.0
    # The mean over single quanta, since a file rounds coordinates again in its own unit.
    quantum = float(axes[(axes >= minima.min()) & (axes < 1.5 * minima.min())].mean())
    multiples = axes[(axes > 1e-9) & (axes < 20 * quantum)] / quantum
    is_integer = np.abs(multiples - multiples.round()) < 0.1
    return quantum if len(multiples) >= 20 and is_integer.mean() > 0.99 else 0.0


def _compute_cosines(directions: np.ndarray, lag: int) -> np.ndarray:
    """Return the cosine between each of the unit vectors `directions` and the one `lag` later."""
    cosines = np.full(len(directions), np.nan)
    cosines[:-lag] = (directions[lag:] * directions[:-lag].conj()).real
    return cosines


def _average_cosines(cosines: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's mean of the rows of `cosines`, and its error for random directions."""
    counts = np.bincount(classes, np.isfinite(cosines).sum(axis=1)).clip(min=1e-9)
    return np.bincount(classes, np.nansum(cosines, axis=1)) / counts, np.sqrt(0.5 / counts)


def _split_blocks(values: np.ndarray, size: int) -> np.ndarray:
    """Return a row for each complete block of `size` consecutive `values`."""
    return values[: len(values) // size * size].reshape(-1, size)
