"""Each animal's response, as scores that `stats` can compare between groups.

The GLMM's standard errors assume that larvae differ in level alone and that bins are independent.
Neither holds. So each animal gets jackknife pseudo-values of its group's curve: their mean is the
GLMM's estimate, and their variance reflects the observed variation between animals.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from danioflow.response.model import (
    Fit,
    Layout,
    compute_offsets,
    get_coefficients,
    predict_log_odds,
)
from danioflow.stats.design import DESIGN_COLUMNS
from danioflow.stats.groups import get_covariates

_MAX_BATCH_ELEMENTS = 4_000_000  # in the information matrices of one batch of animals


def compute_animal_scores(windows: pd.DataFrame, fit: Fit, layout: Layout) -> pd.DataFrame:
    """Return a row for each animal and curve, from the default model's `fit` and `layout`.

    The columns are the design, groups and covariates of `windows`, the pseudo-value of each term in
    log odds, `share` (the proportion of bins with movement) and `amount` (the mean activity, minus
    any baseline), and `is_immobile` if `windows` has it.
    """
    keys = [*windows.filter([*DESIGN_COLUMNS, "group", "second"]), *get_covariates(windows)]
    cells = windows.groupby(keys, observed=True, sort=False).ngroup().to_numpy()
    rows = np.unique(cells, return_index=True)[1]
    scores = windows[keys].iloc[rows].reset_index(drop=True)

    values = get_coefficients(fit, layout)[layout.curves[rows]]
    values += _compute_jackknife_deviations(windows["moved"].to_numpy(), fit, layout, rows)
    offsets = compute_offsets(fit, layout)
    values[:, 0] += sum(offsets[name][rows] for name in offsets if name != "individual")
    scores[list(layout.terms)] = values

    if "is_immobile" in windows:
        scores["is_immobile"] = np.bincount(cells, windows["is_immobile"]) > 0

    amount, steps = windows["activity"] - windows.get("baseline", 0.0), windows["step"].to_numpy()
    return scores.assign(
        share=_average_over_window(windows["moved"].to_numpy(float), steps, cells),
        amount=_average_over_window(amount.to_numpy(), steps, cells),
    )


def _average_over_window(values: np.ndarray, steps: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return each cell's mean, adjusted so that a gap at the response's peak does not lower it."""
    by_step = pd.Series(values).groupby(steps)
    corrections = by_step.mean().mean() - by_step.transform("mean")
    means = pd.DataFrame({"value": values, "correction": corrections}).groupby(cells).mean()
    has_gaps = np.bincount(cells) % by_step.ngroups != 0
    # An animal with no observed movement stays at 0, whichever bins it lacks.
    needs_correction = has_gaps & (means["value"] != 0)
    return (means["value"] + means["correction"].where(needs_correction, 0.0)).to_numpy()


def _compute_jackknife_deviations(
    moved: np.ndarray, fit: Fit, layout: Layout, rows: np.ndarray
) -> np.ndarray:
    """Return the pseudo-values minus the coefficients, for the animal and curve at `rows`."""
    individuals, curves, curve_count = layout.factors["individual"], layout.curves, len(fit.curves)
    influence = _estimate_influence(moved, fit, layout)[individuals[rows], curves[rows]]
    animal_counts = np.bincount(np.unique(individuals * curve_count + curves) % curve_count)
    deviations = pd.DataFrame(influence * (animal_counts[curves[rows]] - 1)[:, None])
    return (deviations - deviations.groupby(curves[rows]).transform("mean")).to_numpy()


def _estimate_influence(moved: np.ndarray, fit: Fit, layout: Layout) -> np.ndarray:
    """Return the coefficients minus those without each animal, by animal, curve and term.

    Each refit is approximated by one Newton step on the animals' Laplace likelihoods, in which
    their random intercepts are integrated out.
    """
    p = np.nan_to_num(expit(predict_log_odds(fit, layout)))
    weights, individuals = p * (1 - p), layout.factors["individual"]
    animal_count, curve_count, term_count = (
        individuals.max() + 1,
        len(fit.curves),
        len(layout.terms),
    )
    scale = np.abs(layout.basis).max(axis=0)
    basis, cells = layout.basis / scale, individuals * curve_count + layout.curves

    def sum_by_animal(values: np.ndarray) -> np.ndarray:
        """Return the sums of `values` times each basis column, by animal and (curve, term)."""
        sums = [np.bincount(cells, values * x, animal_count * curve_count) for x in basis.T]
        return np.stack(sums, axis=-1).reshape(animal_count, -1)

    variance = fit.variances.get("individual", 0.0)
    mode_variances = variance / (1 + variance * np.bincount(individuals, weights))
    coupling, skew = sum_by_animal(weights), weights * (1 - 2 * p)
    mode_skew = np.bincount(individuals, skew) * mode_variances
    weight_gradient = sum_by_animal(skew) - mode_skew[:, None] * coupling
    scores = sum_by_animal(moved - p) - mode_variances[:, None] * weight_gradient / 2
    scores *= np.repeat([curve is not None for curve in fit.curves], term_count)
    blocks = np.stack([sum_by_animal(weights * x) for x in basis.T], axis=-1)
    blocks = blocks.reshape(animal_count, curve_count, term_count, term_count)
    steps = _solve_leave_one_out(scores, blocks, coupling, mode_variances)
    return steps.reshape(animal_count, curve_count, term_count) / scale


def _solve_leave_one_out(
    scores: np.ndarray, blocks: np.ndarray, coupling: np.ndarray, mode_variances: np.ndarray
) -> np.ndarray:
    """Solve for each animal's `scores` with the summed information of all other animals.

    An animal's information is block diagonal, with `blocks` for its curves, minus the outer product
    of its `coupling` with the random intercept, times that intercept's entry in `mode_variances`.
    """

    def compute_information(batch: slice) -> np.ndarray:
        fixed = np.einsum("acij,cd->acidj", blocks[batch], np.eye(blocks.shape[1]))
        random = np.einsum("a,ai,aj->aij", mode_variances[batch], coupling[batch], coupling[batch])
        return fixed.reshape(random.shape) - random

    animal_count, size = scores.shape
    batch_size = max(1, _MAX_BATCH_ELEMENTS // size**2)
    batches = [slice(start, start + batch_size) for start in range(0, animal_count, batch_size)]
    total = sum(compute_information(batch).sum(axis=0) for batch in batches) + 1e-9 * np.eye(size)
    return np.concatenate(
        [np.linalg.solve(total - compute_information(b), scores[b, :, None]) for b in batches]
    )
