"""Standardised effect sizes."""

import numpy as np
from scipy import special

from danioflow.stats.design import Design, encode_combinations
from danioflow.stats.regression import TOLERANCE, average_by_code

EFFECT_COLUMNS = ("effect_size", "effect_low", "effect_high")


def estimate_animal_sd(
    values: np.ndarray, individuals: np.ndarray, levels: np.ndarray, design: Design
) -> tuple[np.ndarray, np.ndarray]:
    """Return the SD between animals of one level and block in each column of `values`, and its df.

    All arrays have the rows that `design` uses. Where blocks hold too few animals, or their animals
    share one value (a shoal's area), the SD is that within levels alone.
    """
    blocks = [codes for name, codes in design.blocks.items() if name != "animal"]
    blocks += design.replicates.values()
    animals = encode_combinations(individuals, levels)
    means, first_rows = average_by_code(animals, values), np.unique(animals, return_index=True)[1]
    sd, sd_df = np.full((2, values.shape[1]), np.nan)
    for factors in ([], blocks):
        cells = encode_combinations(*(codes[first_rows] for codes in (levels, *factors)))
        df = len(cells) - cells.max() - 1
        if df < (len(cells) / 3 if factors else 1):
            continue
        candidate = np.sqrt(((means - average_by_code(cells, means)[cells]) ** 2).sum(axis=0) / df)
        has_variance = candidate > TOLERANCE * np.abs(means).max(axis=0)
        sd[has_variance], sd_df[has_variance] = candidate[has_variance], df
    return sd, sd_df


def compute_hedges_g(
    estimate: np.ndarray, half_width: np.ndarray, sd: np.ndarray, df: np.ndarray
) -> np.ndarray:
    """Return the `EFFECT_COLUMNS`: `estimate` in units of `sd`, which has `df`, with its interval.

    The interval is Fieller's, which contains 0 exactly if `estimate` ± `half_width` does.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        sd = np.where(df > 1, sd, np.nan) / (1 - 3 / (4 * df - 1))
        # The squared half-width of the interval of the SD, relative to the SD.
        g, sd_error = estimate / sd, special.ndtri(0.975) ** 2 / (2 * df)
        margin = np.sqrt(g**2 * sd_error + (half_width / sd) ** 2 * (1 - sd_error))
        return np.column_stack([g, (g - margin) / (1 - sd_error), (g + margin) / (1 - sd_error)])
