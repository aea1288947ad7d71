"""The steps that both engines share: from the user's data to a well-posed problem, and to a fit."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from danioflow.core.errors import format_list
from danioflow.stats.glmm.counts import Counts, aggregate_counts, compute_orthonormal_basis
from danioflow.stats.glmm.logistic import (
    SEPARATION_CHECK_ITERATIONS,
    LogisticFit,
    find_separation,
    fit_logistic,
    split_directions,
)
from danioflow.stats.glmm.result import GlmmFit

MIN_SD = 1e-4  # a smaller estimate is reported as zero
SEPARATED_LOG_ODDS = 25  # the smallest magnitude that is predicted for a separated row

_get_thread_controller = cache(ThreadpoolController)


class Optimum(NamedTuple):
    """An engine's result. Factors are in the order of `Counts.cell_levels`."""

    coefficients: np.ndarray
    covariance_root: np.ndarray
    variances: np.ndarray
    modes: list[np.ndarray]
    loglik: float


# Takes counts and initial coefficients, and returns None if it does not converge. The counts have
# no separation, a well-scaled design and at least one factor, the largest first, with no unused
# level.
Engine = Callable[[Counts, np.ndarray], Optimum | None]


def fit_with_engine(
    engine: Engine, design: pd.DataFrame, y: np.ndarray, factors: Mapping[str, np.ndarray]
) -> GlmmFit:
    """Validate and fit the arguments of `laplace.fit_matrix`, maximising with `engine`."""
    # On matrices this small, further BLAS threads only add overhead.
    with _get_thread_controller().limit(limits=1, user_api="blas"):
        counts, levels = aggregate_counts(design, y, factors)
        basis = compute_orthonormal_basis(counts, design.columns)
        counts = replace(counts, design=counts.design @ basis)
        totals = counts.get_totals()
        baseline = fit_logistic(*totals, SEPARATION_CHECK_ITERATIONS)
        if not baseline.converged:
            is_separated, direction = find_separation(*totals, baseline)
            if is_separated.any():
                fit = _fit_separated(engine, counts, levels, is_separated, direction)
                fit = _transform_fit(fit, basis, design.columns)
                return _add_separation_note(fit, totals[2][is_separated].sum(), len(design))
            baseline = fit_logistic(*totals)
        return _transform_fit(_fit_counts(engine, counts, levels, baseline), basis, design.columns)


def _fit_separated(
    engine: Engine,
    counts: Counts,
    levels: dict[str, pd.Index],
    is_separated: np.ndarray,
    direction: np.ndarray,
) -> GlmmFit:
    """Fit the design rows that are not separated, then move along `direction` to predict the rest.

    In the limit the separated rows have likelihood 1, so they do not affect other estimates.
    """
    remaining = counts.select_design_rows(~is_separated)
    design, successes, trials = remaining.get_totals()
    row_space, null_space = split_directions(design, trials)
    remaining = replace(remaining, design=design @ row_space)
    fit = _fit_counts(engine, remaining, levels, fit_logistic(remaining.design, successes, trials))
    fit = _transform_fit(fit, row_space)
    log_odds = counts.design[is_separated] @ fit.coefficients.to_numpy()
    return replace(
        fit,
        coefficients=fit.coefficients + (SEPARATED_LOG_ODDS + np.abs(log_odds).max()) * direction,
        undetermined=np.hstack([fit.undetermined, null_space]),
    )


def _add_separation_note(fit: GlmmFit, separated_count: float, row_count: int) -> GlmmFit:
    note = (
        f"The terms predict {separated_count:,.0f} of the {row_count:,} responses perfectly "
        "(separation), as when a group never or always moves. No finite estimate exists for "
        f"{format_list(fit.coefficients.index[np.isinf(fit.standard_errors)])}, so the standard "
        "error of each is infinite and its value means nothing."
    )
    return replace(fit, notes=(note, *fit.notes))


def _fit_counts(
    engine: Engine, counts: Counts, levels: dict[str, pd.Index], baseline: LogisticFit
) -> GlmmFit:
    """Fit `counts` that have no separation, starting from their fixed-effects fit `baseline`.

    `levels` holds the labels of each factor's levels.
    """
    names, notes = _select_estimable_factors(counts)
    term_count = len(baseline.coefficients)
    fit = GlmmFit(
        coefficients=pd.Series(baseline.coefficients),
        variances=dict.fromkeys(levels, 0.0),
        modes={name: pd.Series(0.0, index=labels) for name, labels in levels.items()},
        loglik=baseline.loglik,
        converged=True,
        notes=notes,
        covariance_root=np.eye(term_count),
        undetermined=np.empty((term_count, 0)),
    )
    if not baseline.converged:
        return _mark_failed(fit)
    eigenvalues, eigenvectors = np.linalg.eigh(baseline.information)
    root = eigenvectors / np.sqrt(eigenvalues)
    if not names:
        return replace(fit, covariance_root=root)

    # In this basis every coefficient has about the precision of a standard deviation.
    basis = root * np.sqrt(baseline.total_weight)
    codes = {name: np.unique(counts.cell_levels[name], return_inverse=True)[1] for name in names}
    scaled = replace(counts, design=counts.design @ basis, cell_levels=codes)
    if optimum := engine(scaled, np.linalg.solve(basis, baseline.coefficients)):
        fit = replace(
            fit,
            coefficients=pd.Series(basis @ optimum.coefficients),
            covariance_root=basis @ optimum.covariance_root,
            loglik=optimum.loglik,
        )
        return _add_random_effects(fit, counts, names, optimum)
    variances = fit.variances | dict.fromkeys(names, np.nan)
    return _mark_failed(replace(fit, variances=variances, loglik=np.nan))


def _add_random_effects(
    fit: GlmmFit, counts: Counts, names: list[str], optimum: Optimum
) -> GlmmFit:
    """Store `optimum`'s variances and modes for `names` in `fit`, and return it with notes."""
    notes, failure = [*fit.notes], ""
    for name, variance, modes in zip(names, optimum.variances, optimum.modes, strict=True):
        if variance < MIN_SD**2:
            notes.append(
                f"The variance of {name} is estimated as zero: its levels differ no more "
                "than chance and the other terms explain."
            )
            continue
        fit.variances[name] = float(variance)
        fit.modes[name].iloc[np.unique(counts.cell_levels[name])] = modes
        if _is_variance_diverging(counts, name, variance):
            failure = (
                f"The variance of {name} diverges, as when most levels never or always "
                "respond, so the fit did not converge to a trustworthy answer"
            )
    fit = replace(fit, notes=tuple(notes))
    return _mark_failed(fit, failure) if failure else fit


def _mark_failed(fit: GlmmFit, reason: str = "The fit did not converge") -> GlmmFit:
    """Return `fit` as not converged, with every coefficient undetermined."""
    return replace(
        fit,
        converged=False,
        notes=(*fit.notes, f"{reason}. Every standard error is infinite; try a simpler model."),
        covariance_root=np.empty((len(fit.coefficients), 0)),
        undetermined=np.eye(len(fit.coefficients)),
    )


def _select_estimable_factors(counts: Counts) -> tuple[list[str], tuple[str, ...]]:
    """Return the factors whose variance is identifiable, largest first, and notes on the others."""
    groupings: dict[str, np.ndarray] = {}
    notes = []
    for name, codes in counts.cell_levels.items():
        grouping, levels = pd.factorize(codes)
        duplicates = [other for other in groupings if np.array_equal(groupings[other], grouping)]
        if len(levels) < 2:
            reason = "it has fewer than two informative levels"
        elif len(levels) == counts.trials.sum():
            reason = "each level has a single response"
        elif duplicates:
            reason = f"it groups the rows as {duplicates[0]} does, whose variance stands for both"
        else:
            groupings[name] = grouping
            continue
        notes.append(f"The variance of {name} cannot be estimated and is set to zero: {reason}.")
    return sorted(groupings, key=lambda name: -groupings[name].max()), tuple(notes)


def _is_variance_diverging(counts: Counts, name: str, variance: float) -> bool:
    """Return whether the factor `name` is at a spurious maximum of the Laplace approximation.

    That has huge effects and small errors, and appears where most levels never or always respond.
    In simulations, coverage drops once the fraction of such levels times the SD exceeds about 4.
    """
    codes = counts.cell_levels[name][counts.cell]
    successes, trials = np.bincount(codes, counts.successes), np.bincount(codes, counts.trials)
    constant_fraction = ((successes == 0) | (successes == trials))[trials > 0].mean()
    return max(constant_fraction, 0.25) * variance**0.5 > 4


def _transform_fit(fit: GlmmFit, basis: np.ndarray, names: pd.Index | None = None) -> GlmmFit:
    """Convert a fit to `design @ basis` into the fit to `design`, whose columns are `names`."""
    return replace(
        fit,
        coefficients=pd.Series(basis @ fit.coefficients.to_numpy(), index=names),
        covariance_root=basis @ fit.covariance_root,
        undetermined=basis @ fit.undetermined,
    )
