"""The positions (0, 0) and (-1, -1), which many trackers write for an undetected animal."""

import numpy as np

from danioflow.readers.model import Tracks

SENTINELS = (0, -1)
_MIN_JUMP_RATIO = 3  # to the 90th percentile of the animal's other steps


def mask_sentinels(tracks: Tracks) -> int:
    """Replace the sentinel positions in the sorted `tracks` by NaN, and return their count."""
    candidates, masked_count, codes = np.flatnonzero(tracks.x == tracks.y), 0, tracks.animal.codes
    for value in SENTINELS:
        for code in np.unique(codes[candidates[tracks.x[candidates] == value]]):
            rows = slice(codes.searchsorted(code), codes.searchsorted(code, "right"))
            x, y = tracks.x[rows], tracks.y[rows]
            is_sentinel = (x == value) & (y == value)
            if _is_reached_by_jumps(x - value, y - value):
                x[is_sentinel] = y[is_sentinel] = np.nan
                masked_count += int(is_sentinel.sum())
    return masked_count


def _is_reached_by_jumps(x: np.ndarray, y: np.ndarray) -> bool:
    """Return whether one animal's positions at the origin are disconnected from its path.

    An animal may really visit the origin, if that is the centre of its well.
    """
    x, y = x[is_finite := np.isfinite(x)], y[is_finite]
    is_origin = (x == 0) & (y == 0)
    steps = np.abs(np.diff(x)), np.abs(np.diff(y))
    jumps = np.minimum(*steps)[is_origin[1:] != is_origin[:-1]]
    others = np.hypot(*steps)[~is_origin[1:] & ~is_origin[:-1]]
    if not len(others := others[others > 0]):
        return bool(is_origin.sum() > 1 and jumps.all())
    return bool(np.median(jumps) > _MIN_JUMP_RATIO * np.quantile(others, 0.9))
