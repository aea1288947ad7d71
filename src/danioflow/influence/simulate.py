"""Simulated fish that follow, or ignore, a replica or one another.

A path has a row for each frame and the columns x and y, in mm.
"""

import numpy as np
import pandas as pd

from danioflow.motion.sampling import SampledPositions

HALF_WIDTH_MM = 130.0
_DRAG_PER_S, _STIFFNESS_PER_S2 = 1.6, 0.6


def simulate_replica_path(
    frame_count: int, fps: float, period_s: float = 8.0, phase: float = 0.0
) -> np.ndarray:
    """Return a figure-of-eight path along y, of `period_s`, that starts at `phase` radians."""
    angle = 2 * np.pi * np.arange(frame_count) / fps / period_s + phase
    return np.column_stack([15 * np.sin(2 * angle), 100 * np.sin(angle)])


def simulate_fish_path(
    frame_count: int,
    fps: float,
    rng: np.random.Generator,
    leader_path: np.ndarray | None = None,
    coupling: float = 0.6,
    delay_s: float = 0.6,
) -> np.ndarray:
    """Return a burst-and-coast path between soft walls, with a slowly varying activity level.

    The fish is attracted to `coupling` times the position on `leader_path` `delay_s` earlier.
    """
    from scipy.signal import lfilter

    dt_s = 1 / fps
    persistence = np.exp(-dt_s / 10)
    innovations = rng.standard_normal(frame_count)
    activity = lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], innovations)
    bursts = (rng.random(frame_count) < 2.5 * dt_s) * np.exp(0.4 * activity)
    force = 35 * fps * bursts[:, None] * rng.standard_normal((frame_count, 2))
    if leader_path is not None:
        delayed_frames = (np.arange(frame_count) - round(delay_s * fps)).clip(0)
        force += _STIFFNESS_PER_S2 * coupling * leader_path[delayed_frames]
    damping = 1 - _DRAG_PER_S * dt_s
    denominator = [1, _STIFFNESS_PER_S2 * dt_s**2 - 1 - damping, damping]
    return HALF_WIDTH_MM * np.tanh(lfilter([0, dt_s**2], denominator, force, 0) / HALF_WIDTH_MM)


def add_tracking_noise(
    paths: dict[str, np.ndarray], fps: float, rng: np.random.Generator, noise_mm: float = 0.3
) -> SampledPositions:
    """Return `paths`, by animal, as tracks with Gaussian noise of standard deviation `noise_mm`."""
    positions = np.stack(list(paths.values()), axis=2)
    x, y = (positions + rng.normal(0, noise_mm, positions.shape)).transpose(1, 0, 2)
    return SampledPositions(tuple(paths), 1 / fps, np.arange(len(x)) / fps, x, y, np.zeros_like(x))


def simulate_missing_frames(
    shape: tuple[int, ...], fraction: float, mean_gap_frames: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a mask of missing frames: `fraction` of each column, in gaps of `mean_gap_frames`."""
    frame_count = shape[0]
    switch_probabilities = [fraction / (1 - fraction) / mean_gap_frames, 1 / mean_gap_frames]
    run_lengths = rng.geometric(switch_probabilities, (*shape[1:], frame_count, 2))
    run_ends = run_lengths.reshape(-1, 2 * frame_count).cumsum(axis=1)
    columns = [np.searchsorted(ends, np.arange(frame_count), "right") % 2 == 1 for ends in run_ends]
    return np.transpose(columns).reshape(shape)


def to_table(tracks: SampledPositions) -> pd.DataFrame:
    """Return `tracks` as a table of animal, time_s, x and y, rounded as in a tracker's export."""
    return pd.DataFrame(
        {
            "animal": np.repeat(tracks.animals, len(tracks.time_s)),
            "time_s": np.tile(tracks.time_s, len(tracks.animals)).round(4),
            "x": tracks.x.T.ravel().round(2),
            "y": tracks.y.T.ravel().round(2),
        }
    )
