"""The fraction of a trial that a fish spends frozen. The paper drops such trials by no set rule."""

from typing import NamedTuple

import numpy as np

from danioflow.core.noise import TrackNoise
from danioflow.influence.series import get_positions
from danioflow.motion.gap_interpolation import MAX_MOVING_GAP_S, fill_positions
from danioflow.motion.gaps import MAX_GAP_S
from danioflow.motion.sampling import SampledPositions

FREEZING_WINDOW_S = 2.0
FREEZING_RANGE_FRACTION = 0.01  # the default `freezing_distance`, over the widest range of a fish
_SEGMENT_COUNT = 4  # in a window; each is averaged, so that tracking jitter is not movement


class Movement(NamedTuple):
    """How far one animal moves in a trial, in the length unit of the tracks."""

    extents: np.ndarray  # for each window, the bounding-box diagonal of its segments' means
    ranges: np.ndarray  # along x and y, over the trial
    is_tracked: bool  # in any frame

    def compute_frozen_fraction(self, distance: float) -> float:
        """Return the fraction of windows with an extent within `distance`; NaN without windows."""
        return float(np.mean(self.extents <= distance)) if len(self.extents) else np.nan


def measure_movement(frames: SampledPositions, animal: str, noise: TrackNoise) -> Movement:
    """Return the movement of `animal`. A window counts if over half of it is tracked or filled."""
    track = get_positions(frames, animal) @ [1, 1j]
    track = fill_positions(track, frames.step_s, noise, MAX_MOVING_GAP_S, MAX_GAP_S)
    positions = np.array([track.real, track.imag])
    window_size = max(2, round(FREEZING_WINDOW_S / frames.step_s))
    window_count = len(frames.time_s) // window_size
    windows = positions[:, : window_count * window_size].reshape(2, window_count, window_size)
    windows = windows[:, np.isfinite(windows[0]).mean(axis=1) > 0.5]
    segments = np.array_split(windows, min(_SEGMENT_COUNT, window_size), axis=2)
    with np.errstate(invalid="ignore"):
        means = [np.nansum(segment, 2) / np.isfinite(segment).sum(2) for segment in segments]
    tracked = positions[:, np.isfinite(positions[0])]
    # Quantiles, so that a tracking outlier does not widen the range.
    low, high = np.quantile(tracked, [0.01, 0.99], axis=1) if tracked.size else np.zeros((2, 2))
    extents = np.hypot(*(np.fmax.reduce(means) - np.fmin.reduce(means)))
    return Movement(extents, high - low, tracked.size > 0)
