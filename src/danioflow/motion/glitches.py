"""Positions that a tracker reported but an animal cannot have had. They are treated as gaps."""

import numpy as np

from danioflow.core.noise import TrackNoise
from danioflow.motion.gaps import find_gaps, is_jump

# An escape and its glide last at least two such intervals, so one step alone is no escape.
MAX_GLITCH_INTERVAL_S = 0.07
_MAX_NEIGHBOUR_FRACTION = 1 / 3  # of a long step; a neighbour or net displacement below it is short
_MAX_REPEAT_S = 0.2


def find_false_positions(
    steps: np.ndarray, interval_s: float, noise: TrackNoise, threshold: float
) -> np.ndarray:
    """Return the indices of the positions that are spikes or repeated frames.

    Step i of `steps` (dx + i dy) leads from position i to i + 1. A spike is a step above
    `threshold` that the next one undoes. With jitter (`noise`), only a repeated frame is constant.
    """
    squares, indices = steps.real**2 + steps.imag**2, [np.empty(0, int)]
    if interval_s <= MAX_GLITCH_INTERVAL_S:
        is_long = squares > threshold**2
        first = np.flatnonzero(is_long[:-1] & is_long[1:])
        out, back, padded = steps[first], steps[first + 1], np.pad(steps, 1)
        context = np.abs([padded[first], (out + back) / 2, padded[first + 3]]).max(axis=0)
        indices.append(first[context < _MAX_NEIGHBOUR_FRACTION * np.abs(out - back) / 2] + 1)
    is_jittery = not noise.is_drift and noise.step > 10 * noise.quantum
    if is_jittery and 0 < np.count_nonzero(squares == 0) < len(steps) / 2:
        repeats = find_gaps(squares == 0)
        indices.append(repeats.take(repeats.size * interval_s <= _MAX_REPEAT_S).list_indices() + 1)
    return np.concatenate(indices)


def find_jumps(
    steps: np.ndarray, intervals_s: np.ndarray, is_doubtful: np.ndarray, threshold: float
) -> np.ndarray:
    """Return the mask of `steps` that are too fast for the animal, as at an identity swap.

    Such a step is an escape, and no jump, unless it `is_doubtful` or lies between far slower ones.
    """
    distances = np.sqrt(steps.real**2 + steps.imag**2)
    speeds = distances / intervals_s
    mask = is_jump(speeds, speeds[(distances > threshold) & ~is_doubtful])
    if len(index := np.flatnonzero(mask & ~is_doubtful)):
        padded = np.pad(speeds, 1)
        limits = _MAX_NEIGHBOUR_FRACTION * speeds[index]
        is_isolated = np.maximum(padded[index], padded[index + 2]) < limits
        mask[index] = is_isolated & (intervals_s[index] <= MAX_GLITCH_INTERVAL_S)
    return mask
