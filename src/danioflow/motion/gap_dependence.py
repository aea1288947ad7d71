"""A test of whether the gaps in activity depend on what the animal is doing.

Positions on both sides of a gap show whether the animal moved in it. Bins of activity do not, so
if a tracker loses mainly resting animals, or mainly fast ones, no imputation is unbiased.
"""

from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa

from danioflow.core.recording import RecordingInfo
from danioflow.motion.bins import Bins, insert_missing_bins, iter_bin_blocks

# In bins. Movement within each distance of a gap is compared with that within the next distance.
_DISTANCES = (1, 4, 60)
_SEGMENT_BINS = 60  # segments this long are taken as independent
_MIN_SAMPLE_SIZE = 8
_TAIL_PROBABILITY = 0.0005  # with random gaps, each of the five tests fails once in 1,000 groups


def has_dependent_gaps(
    recordings: Iterable[tuple[Iterable[pa.Table], RecordingInfo, Collection[str]]],
) -> bool:
    """Test the gaps of one group. Each of `recordings` is its chunks, metadata and animals.

    If bins are lost at random, an animal moves no more near a gap than further away, or than on
    average, and the animals that lose more bins move no more than the others.
    """
    segments, residuals = [np.empty((0, len(_DISTANCES) + 1))], [np.empty((0, 2))]
    for chunks, info, animals in recordings:
        counts = np.zeros((len(info.animals), 3))  # of missing, moving and all bins
        for block in iter_bin_blocks(chunks, info, _DISTANCES[-1]):
            if info.animals[block.animal] in animals:
                bins = insert_missing_bins(block, info.bin_s)
                segments.append(_score_segments(bins))
                core = bins.activity[bins.is_core]
                counts[block.animal] += np.isnan(core).sum(), (core > 0).sum(), len(core)
        missing, moving, total = counts[counts[:, 2] > counts[:, 0]].T
        fractions = np.column_stack([missing / total, moving / (total - missing)])
        residuals.append(fractions - fractions.sum(axis=0) / max(len(fractions), 1))
    return _has_nonzero_mean(np.concatenate(segments)) or _is_correlated(
        *np.concatenate(residuals).T
    )


def _score_segments(bins: Bins) -> np.ndarray:
    """Return a row for each segment with a gap: the excesses of movement around its gaps."""
    nearest, near, far = (_average_neighbours(bins.activity, size) for size in _DISTANCES)
    index = np.flatnonzero(np.isnan(bins.activity) & bins.is_core)
    segments = np.unique(index // _SEGMENT_BINS, return_inverse=True)[1]
    excesses = (nearest - near, nearest - far, near - far, far - np.nanmean(far))
    return np.column_stack([np.bincount(segments, np.nan_to_num(each[index])) for each in excesses])


def _has_nonzero_mean(scores: np.ndarray) -> bool:
    if len(scores) < _MIN_SAMPLE_SIZE:
        return False
    limits = _get_critical_t(len(scores) - 1) * scores.std(axis=0, ddof=1) / np.sqrt(len(scores))
    return bool(np.any(np.abs(scores.mean(axis=0)) > limits + 1e-9))


def _is_correlated(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the centred `first` and `second` are correlated beyond doubt."""
    if len(first) < _MIN_SAMPLE_SIZE:
        return False
    ratio = _get_critical_t(len(first) - 2) ** 2 / (len(first) - 2)
    return bool(
        (first @ second) ** 2 > ratio / (1 + ratio) * (first @ first) * (second @ second) + 1e-18
    )


def _get_critical_t(df: int) -> float:
    from scipy.special import stdtrit  # slow to import, and needed only with unequal gaps

    return float(-stdtrit(df, _TAIL_PROBABILITY))


def _average_neighbours(activity: np.ndarray, distance: int) -> np.ndarray:
    """Return the fraction of the observed bins within `distance` of each that have movement."""
    window = np.ones(2 * distance + 1)
    moving_counts, counts = (
        np.convolve(mask, window)[distance:-distance]
        for mask in (activity > 0, np.isfinite(activity))
    )
    return moving_counts / np.where(counts > 0, counts, np.nan)
