"""The test of whether an effect differs between the plates or clutches that each repeat it."""

import numpy as np
from scipy import special

from danioflow.stats.regression import TOLERANCE, sum_by_code


def compute_heterogeneity_p(
    weights: np.ndarray, residuals: np.ndarray, units: np.ndarray, replicates: np.ndarray
) -> np.ndarray:
    """Return the p-value of Cochran's Q between the `replicates`, for each column of `residuals`.

    All arguments have a row for each cell, and `weights` are those of the pooled estimate. A
    replicate's variance is its robust estimate, or the pooled one if that is larger, because a
    robust variance from a few units can be far too small. NaN if the units are too few.
    """
    information = np.bincount(units, weights**2)
    is_used = information > TOLERANCE * information.max()
    first_cells = np.unique(units, return_index=True)[1][is_used]
    blocks = np.unique(replicates[first_cells], return_inverse=True)[1]
    scores, information = (
        sum_by_code(units, weights[:, None] * residuals)[is_used],
        information[is_used],
    )
    has_intercept = np.abs(np.bincount(units, weights)).max() > 1e-6 * np.abs(weights).max()
    sizes, block_information = np.bincount(blocks), np.bincount(blocks, information)[:, None]
    df = len(blocks) - len(sizes) * (1 + has_intercept)
    if len(sizes) < 2 or df < 2:
        return np.full(residuals.shape[1], np.nan)

    deviations = sum_by_code(blocks, scores) / block_information
    squares = (scores - deviations[blocks] * information[:, None]) ** 2
    leverage = information / block_information[blocks, 0] + has_intercept / sizes[blocks]
    robust = sum_by_code(blocks, squares / (1 - leverage.clip(max=0.9))[:, None])
    pooled = (squares / information[:, None]).sum(axis=0) / df
    with np.errstate(divide="ignore", invalid="ignore"):
        precision = block_information / np.maximum(robust / block_information, pooled)
        centre = (precision * deviations).sum(axis=0) / precision.sum(axis=0)
        q = (precision * (deviations - centre) ** 2).sum(axis=0)
    return special.fdtrc(len(sizes) - 1, df, q / (len(sizes) - 1))
