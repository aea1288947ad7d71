"""An animal's position, speed or heading as an evenly sampled time series with gaps."""

from typing import NamedTuple

import numpy as np

from danioflow.core.noise import TrackNoise
from danioflow.motion.gap_interpolation import MAX_MOVING_GAP_S, fill_positions
from danioflow.motion.gaps import MAX_GAP_S
from danioflow.motion.sampling import SampledPositions


class Series(NamedTuple):
    values: np.ndarray  # a row for each time and one or two columns; NaN in gaps
    run_length: np.ndarray  # steps since the last gap, which may lie between samples; -1 in a gap


class BridgedSeries(NamedTuple):
    values: np.ndarray  # as in Series
    run_length: np.ndarray  # steps since the last gap that is not bridged; -1 in such a gap
    is_observed: np.ndarray  # the samples that do not depend on a bridge


def compute_stride(step_s: float, frame_interval_s: float) -> int:
    """Return the number of frames, at least 1, whose duration is nearest to `step_s`."""
    # The offset keeps the rounding error in an export's timestamps from deciding a tie.
    return max(1, round(min(step_s / frame_interval_s, 1e9) - 0.01))


def round_to_frames(step_s: float, frame_interval_s: float) -> float:
    """Return the positive multiple of `frame_interval_s` that is nearest to `step_s`."""
    return compute_stride(step_s, frame_interval_s) * frame_interval_s


def slice_frames(frames: SampledPositions, start: int = 0, stride: int = 1) -> SampledPositions:
    """Return every `stride`-th row of `frames`, from the row `start`."""
    arrays = (array[start::stride] for array in frames[2:])
    return SampledPositions(frames.animals, stride * frames.step_s, *arrays)


def subsample_frames(frames: SampledPositions, step_s: float) -> SampledPositions:
    """Return the `frames` about `step_s` apart. Interpolation would leak future positions."""
    return slice_frames(frames, stride=compute_stride(step_s, frames.step_s))


def get_positions(frames: SampledPositions, animal: str) -> np.ndarray:
    """Return the positions of `animal`, with a row for each of `frames` and the columns x and y."""
    column = frames.animals.index(animal)
    return np.column_stack([frames.x[:, column], frames.y[:, column]])


def extract_series(
    sampled: SampledPositions, animal: str, variable: str, axis: str | None = None
) -> Series:
    """Return the `variable` (position, speed or heading) of `animal` at each time of `sampled`.

    Position has both coordinates, unless `axis` selects one. Speed (length units per second) and
    heading (a unit vector) are those of the step that ends at each time.
    """
    values = get_positions(sampled, animal)
    is_connected = (
        np.diff(sampled.cumulative_gap_s[:, sampled.animals.index(animal)], prepend=np.nan) <= 1e-6
    )
    if variable != "position":
        steps = np.where(is_connected[:, None], np.diff(values, axis=0, prepend=np.nan), np.nan)
        lengths = np.hypot(*steps.T)[:, None]
        divisors = np.where(lengths == 0, np.inf, lengths)  # at rest, heading is the zero vector
        values = lengths / sampled.step_s if variable == "speed" else steps / divisors
    elif axis:
        values = values[:, ["xy".index(axis)]]
    return Series(values, compute_run_lengths(values, is_connected))


def extract_bridged_series(
    frames: SampledPositions,
    animal: str,
    step_s: float,
    variable: str,
    axis: str | None,
    noise: TrackNoise,
    has_swap: np.ndarray | None = None,
) -> BridgedSeries:
    """Return `extract_series` every `step_s`, with short gaps filled.

    The series breaks before each frame that `has_swap` marks, by frame and animal. A sample counts
    as observed if there is a tracked frame within half a step on both sides of it, or if it lies
    in a gap whose ends are no further apart than `noise`.
    """
    column, stride = frames.animals.index(animal), compute_stride(step_s, frames.step_s)
    tracked = frames.x[:, column] + 1j * frames.y[:, column]
    filled = fill_positions(tracked, frames.step_s, noise, MAX_MOVING_GAP_S, MAX_GAP_S)
    is_gap, observed = np.isnan(filled), np.flatnonzero(np.isfinite(tracked))
    if has_swap is not None:
        is_gap |= has_swap[:, column]
    track = np.array([filled.real, filled.imag, is_gap.cumsum()])[:, :, None]
    bridged = SampledPositions((animal,), frames.step_s, frames.time_s, *track)
    values, run_length = extract_series(slice_frames(bridged, 0, stride), animal, variable, axis)
    samples = np.arange(0, len(filled), stride)
    ends = np.append(observed, 0)[
        [observed.searchsorted(samples, "right") - 1, observed.searchsorted(samples)]
    ]
    is_observed = np.abs(ends - samples).max(axis=0) <= stride // 2
    is_observed |= np.abs(np.subtract(*tracked[ends])) <= noise.step
    is_observed &= np.isfinite(filled[samples])
    if variable != "position":  # speed and heading need both ends of their step
        is_observed = is_observed & np.append(False, is_observed)[:-1]
    return BridgedSeries(values, run_length, is_observed & (run_length >= 0))


def compute_run_lengths(values: np.ndarray, is_connected: np.ndarray | bool = True) -> np.ndarray:
    """Return the number of steps since the last gap for each row of `values`, or -1 in a gap.

    `is_connected` marks the rows that have no gap between them and the previous row.
    """
    is_finite, index = np.isfinite(values).all(axis=1), np.arange(len(values))
    continues_run = is_connected & is_finite & np.append(False, is_finite)[:-1]
    return np.where(is_finite, index - np.maximum.accumulate(np.where(continues_run, 0, index)), -1)


def extract_normalised_series(
    frames: SampledPositions, animal: str, variable: str, axis: str, step_s: float
) -> Series:
    """Return `extract_series` every `step_s`, as one column from -1 to 1, as in the paper.

    Heading is its angle divided by pi. Position is scaled by its range in all `frames`, so that
    the scaling is independent of `step_s`.
    """
    values, run_length = extract_series(subsample_frames(frames, step_s), animal, variable, axis)
    if variable == "heading":
        return Series(np.arctan2(values[:, 1:], values[:, :1]) / np.pi, run_length)
    reference = getattr(frames, axis)[:, frames.animals.index(animal)]
    reference = reference if variable == "position" else values[:, 0]
    low, high = (extreme.reduce(reference, initial=np.nan) for extreme in (np.fmin, np.fmax))
    return Series(2 * (values - low) / (high - low) - 1 if high > low else values * 0, run_length)
