"""Corrections that hold the error rate of a robust t test in small groups.

A small group often misses the long tail of skewed values, and then has both a low mean and a low
variance, which Welch's test takes for an effect. If it catches the tail, its variance hides a real
effect. And the df of CR2 assume equal variances, so they are too many where one group varies more.
"""

import numpy as np
from scipy import special

_MIN_ASYMMETRY = 0.02  # the skewness of the estimate for values of skewness 1; 0 if balanced
_MIN_SKEWNESS_Z = 2.3  # in standard errors of the sample skewness
_MAX_DISTINCT_FRACTION = 0.5  # with fewer distinct values, a small group can be constant by chance
_UNEQUAL_VARIANCE_P = 0.05  # two-sided
_MAX_SMALL_DF = 15  # of a side; with more, Welch's df would hardly change a p-value


def correct_df(weights: np.ndarray, residuals: np.ndarray, df: float) -> np.ndarray:
    """Return `df` by endpoint, reduced to Welch's where a side is small and variances differ.

    `weights` and `residuals` have a row for each animal. A side is the animals of one sign.
    """
    sides = np.array([weights < 0, weights > 0]) * weights**2
    totals = sides.sum(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        side_dfs = totals**2 / (sides**2).sum(axis=1, keepdims=True) - 1
        parts = sides @ residuals**2 * (1 + 1 / side_dfs)
        p = special.fdtr(*side_dfs, np.divide(*(parts / totals)))
        welch_df = parts.sum(axis=0) ** 2 / (parts**2 / side_dfs).sum(axis=0)
    is_unequal = (np.minimum(p, 1 - p) < _UNEQUAL_VARIANCE_P / 2) & (
        0.5 < side_dfs.min() < _MAX_SMALL_DF
    )
    return np.where(is_unequal, np.fmin(welch_df, df), df)


def correct_for_skewness(
    weights: np.ndarray, residuals: np.ndarray, estimate: np.ndarray, se: np.ndarray, df: np.ndarray
) -> np.ndarray:
    """Return `se` of `estimate`, rescaled for the endpoints whose `residuals` are skewed or tied.

    `weights` and `residuals` have a row for each animal. With the result, a t test on `df` gives
    the larger of two p-values: that of the permutation distribution, approximated by a Pearson
    type III curve, and that of the robust test, with Hall's (1992) correction where it is smaller.
    """
    count, norm = len(weights), np.sqrt(weights @ weights)
    asymmetry, is_positive = np.sum(weights**3) / norm**3, weights > 0
    if abs(asymmetry) < _MIN_ASYMMETRY or is_positive.all() or not is_positive.any() or count < 6:
        return se
    sides = np.array([~is_positive, is_positive]) * weights**2
    sds = np.sqrt(sides @ residuals**2 / sides.sum(axis=1)[:, None].clip(1e-300))
    sds = sds[is_positive.astype(int)]
    pooled_se = norm * np.sqrt((residuals**2).sum(axis=0) / (count - 2))
    is_constant = sds <= 1e-9 * sds.max(axis=0)
    skewness = np.mean((residuals / np.where(is_constant, np.inf, sds)) ** 3, axis=0)
    gaps = np.diff(np.sort(residuals, axis=0), axis=0)
    is_tied = np.mean(gaps > 1e-9 * sds.max(axis=0), axis=0) < _MAX_DISTINCT_FRACTION
    needs_correction = (is_tied | (skewness**2 * count / 6 > _MIN_SKEWNESS_Z**2)) & (se > 0)
    if not needs_correction.any():
        return se

    # The scale is undefined at an estimate of 0, so it is taken no nearer than the critical value.
    size, sign = (
        np.maximum(np.abs(estimate), 2 * np.minimum(se, pooled_se)),
        np.where(estimate < 0, -1, 1),
    )
    with np.errstate(all="ignore"):
        z = -special.ndtri(special.stdtr(count - 2, -size / pooled_se))
        tail = _compute_pearson_tail(z, sign * skewness * asymmetry)
        permutation_se = size / -special.stdtrit(df, tail.clip(1e-300, 0.45))
        scaled = weights[:, None] * sds
        cumulant = sign * skewness * (scaled**3).sum(axis=0) / (scaled**2).sum(axis=0) ** 1.5
        t, cumulant = size / se, cumulant.clip(0)
        hall_se = size / (t + cumulant * t**2 / 3 + cumulant**2 * t**3 / 27 + cumulant / 6)
    return np.where(needs_correction, np.fmax(permutation_se, hall_se), se)


def _compute_pearson_tail(z: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """Return the probability above `z` of a standardised gamma variable with `skewness`."""
    shape = 4 / np.maximum(skewness**2, 1e-4)
    above = special.gammaincc(shape, shape + z * np.sqrt(shape))
    below = special.gammainc(shape, (shape - z * np.sqrt(shape)).clip(0))
    return np.where(skewness > 0, above, below)
