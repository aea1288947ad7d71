"""Reduction of tracks and activity to a coarser resolution."""

from collections.abc import Iterable, Iterator

import numpy as np

from danioflow.core.recording import RecordingInfo
from danioflow.motion.resolution import (
    Resolution,
    compute_stride,
    count_smoothing_samples,
    get_rounding_quantum,
)
from danioflow.motion.steps import Cadence, iter_position_blocks
from danioflow.motion.track_arrays import TrackArrays


def resample_positions(
    chunks: Iterable[TrackArrays], cadence: Cadence, info: RecordingInfo, resolution: Resolution
) -> tuple[Cadence, Iterable[TrackArrays]]:
    """Return the new cadence, and `chunks` smoothed, decimated and rounded to `resolution`."""
    stride = compute_stride(info, resolution)
    widths = [count_smoothing_samples(info, name, resolution) for name in info.animals]
    quanta = [get_rounding_quantum(info, name, resolution) for name in info.animals]

    def iter_resampled() -> Iterator[TrackArrays]:
        for animal, columns, core in iter_position_blocks(chunks, max(widths) + 1):
            frame, time_s, positions, uncertain = columns
            sample = frame // cadence.frames
            positions = _smooth_positions(sample, positions, widths[animal])
            # The new sample j lies at the old sample j * stride, and belongs to the row before it.
            ticks = np.ceil(sample / stride - 1e-9).astype(np.int64)
            weights = (ticks * stride - sample).clip(min=0)
            has_next = np.diff(sample, append=-1) == 1
            rows = np.flatnonzero((weights < 1e-6) | ((weights < 1 - 1e-6) & has_next))
            rows = rows[(rows >= core.start) & (rows < core.stop)]
            following = rows + (weights[rows] >= 1e-6)
            time_s = time_s[rows] + weights[rows] * (time_s[following] - time_s[rows])
            positions = _interpolate_positions(sample, positions, rows, weights[rows])
            if quantum := quanta[animal]:
                positions = (positions / quantum).round() * quantum
            yield TrackArrays(
                np.full(len(rows), animal, np.min_scalar_type(len(info.animals))),
                ticks[rows],
                time_s,
                positions.real,
                positions.imag,
                uncertain[rows] | uncertain[following],
            )

    if stride == max(widths, default=1) == 1 and not any(quanta):
        return cadence, chunks
    return Cadence(1, cadence.interval_s * stride), iter_resampled()


def _interpolate_positions(
    sample: np.ndarray, positions: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the positions `weights` of a sample after `rows`.

    A monotone cubic keeps a rest constant, and blurs the ends of a bout less than a line does.
    """
    if not np.any(weights >= 1e-6):
        return positions[rows]
    from scipy.interpolate import pchip_interpolate  # slow to import, and seldom needed

    # In an exact track, the slightest displacement is movement. A bout that starts or ends between
    # two samples does so halfway, on average.
    is_still = np.pad(np.diff(positions) == 0, (1, 2))
    weights = np.where(
        np.where(weights < 0.5, is_still[rows], is_still[rows + 2]), weights.round(), weights
    )
    axes = positions.view(float).reshape(-1, 2)
    between = pchip_interpolate(sample, axes, sample[rows] + weights) @ np.array([1, 1j])
    return np.where(weights % 1 > 0, between, positions[rows + (weights == 1)])


def _smooth_positions(sample: np.ndarray, positions: np.ndarray, width: int) -> np.ndarray:
    """Return the moving average over `width` samples, in which gaps count as straight lines."""
    if width == 1:
        return positions
    offsets = np.arange(width) - width // 2
    return np.mean([np.interp(sample + offset, sample, positions) for offset in offsets], axis=0)


def merge_bins(
    start_s: np.ndarray, width_s: np.ndarray, rates: np.ndarray, bin_s: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge one animal's bins into bins of `bin_s`, each by its centre.

    Return the index of each new bin's first row, its width in seconds, and the mean of its finite
    `rates`, which is NaN if they cover less than half of it.
    """
    index = np.floor((start_s + width_s / 2) / bin_s)
    first = np.flatnonzero(np.diff(index, prepend=-np.inf))
    is_finite = np.isfinite(rates)
    total_s, covered_s, totals = (
        np.add.reduceat(values, first)
        for values in (width_s, width_s * is_finite, np.where(is_finite, rates * width_s, 0))
    )
    return first, total_s, totals / np.where(2 * covered_s >= total_s, covered_s, np.nan)
