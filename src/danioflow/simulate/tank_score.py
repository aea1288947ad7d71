"""The accuracy of a tank's tracks against the ground truth."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment


class TankScore(NamedTuple):
    matched_fraction: (
        float  # the fraction of true positions that are matched one to one within their frame
    )
    idf1: float  # the F1 score with one fish per track throughout (Ristani et al. 2016)
    median_error: float  # of the matched positions


def score_tank(truth: np.ndarray, tracks: np.ndarray, max_distance: float) -> TankScore:
    """Compare `tracks` with `truth`: arrays of x + iy, with a row per frame and a column per fish.

    A match needs a distance of at most `max_distance`, in the unit of the positions.
    """
    distances = np.abs(truth[:, :, None] - tracks[:, None, :])
    costs = np.where(is_near := distances <= max_distance, distances, 1e6)
    errors = np.concatenate([frame[linear_sum_assignment(frame)] for frame in costs])
    errors, overlaps = errors[errors <= max_distance], is_near.sum(axis=0)
    identity_matches = overlaps[linear_sum_assignment(overlaps, maximize=True)].sum()
    true_count, tracked_count = np.isfinite(truth).sum(), np.isfinite(tracks).sum()
    return TankScore(
        float(len(errors) / true_count),
        float(2 * identity_matches / (true_count + tracked_count)),
        float(np.median(errors)) if len(errors) else np.nan,
    )
