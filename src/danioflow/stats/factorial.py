"""Main effects and the interaction of the group and a second factor, which may be time."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from danioflow.stats.cells import Cells, build_cells
from danioflow.stats.compare import NO_VARIANCE_NOTE
from danioflow.stats.design import NOT_COMPARED, UNIT_PLURALS, infer_design
from danioflow.stats.groups import flag_outliers, get_covariates, group_by_finite_rows
from danioflow.stats.model import (
    CONFOUNDED_NOTE,
    TOO_FEW_NOTE,
    ModelFit,
    build_model,
    check_replication,
)
from danioflow.stats.outliers import replace_outliers
from danioflow.stats.regression import (
    TOLERANCE,
    compute_satterthwaite_df,
    correct_for_leverage,
    orthonormalize,
)
from danioflow.stats.results import Labels, TestResult, tabulate_results

TERMS = ("group", "second", "group:second")
COLUMNS = ("endpoint", "term", "f", "df_effect", "df", "p", "p_adjusted", "unit", "design", "note")


def run_factorial_tests(
    animals: pd.DataFrame, endpoints: Sequence[str], exempt: Collection[str] = ()
) -> pd.DataFrame:
    """Return an F test of each of the `TERMS` for each column in `endpoints`, as one family.

    The tests are of type III: cells have equal weights. Each term has the unit that its design
    allows, so with repeated measures `group:second` is the group by time test. The table is empty
    if `animals` has no column `second`. Outliers are winsorised, except in the `exempt` endpoints.
    """
    if "second" not in animals:
        return tabulate_results([], COLUMNS)
    animals, outliers = replace_outliers(animals, endpoints, exempt)
    cells, results = build_cells(animals), {}
    for is_finite, names in group_by_finite_rows(animals, endpoints):
        values = animals[names].to_numpy(float)
        for term in TERMS:
            tests = _iter_term_tests(animals, cells, values, is_finite, term)
            for name, test in zip(names, tests, strict=True):
                test = replace(test, labels=Labels(endpoint=name, term=term))
                results[name, term] = flag_outliers(test, outliers, is_finite)
    return tabulate_results((results[name, term] for name in endpoints for term in TERMS), COLUMNS)


def _find_complete_grid(cells: Cells, is_finite: np.ndarray) -> tuple[np.ndarray, str]:
    """Return the codes of cells that cross completely, by level and group, and a note if not all.

    Groups or levels with an empty cell are removed, the emptiest first. A shared control is in no
    level.
    """
    present = np.unique(cells.codes[is_finite])
    labels = pd.MultiIndex.from_tuples([cells.labels[code] for code in present], names=[0, 1])
    grid = pd.Series(present, labels).unstack()
    grid, removed = grid[grid.index.isin(cells.by_level)].dropna(axis=1, how="all"), []
    while grid.isna().any(axis=None):
        by_level, by_group = grid.isna().mean(axis=1), grid.isna().mean()
        axis = int(by_group.max() > by_level.max())
        removed.append((by_level, by_group)[axis].idxmax())
        grid = grid.drop(removed[-1], axis=axis)
    note = f"Left out of this test, for an empty cell: {', '.join(removed)}." if removed else ""
    return grid.to_numpy(int), note


def _build_orthogonal_contrasts(count: int) -> np.ndarray:
    """Return `count` - 1 orthogonal contrasts of `count` levels, which each involve all levels."""
    return np.cos(np.pi * np.outer(np.arange(1, count), np.arange(count) + 0.5) / count)


def _iter_term_tests(
    animals: pd.DataFrame, cells: Cells, values: np.ndarray, is_finite: np.ndarray, term: str
) -> Iterator[TestResult]:
    """Yield the test of `term` for each column of `values`, among the rows in `is_finite`."""
    grid, note = (
        _find_complete_grid(cells, is_finite) if is_finite.any() else (np.empty((0, 0), int), "")
    )
    if min(grid.shape) < 2:
        result = TestResult(note="No test: fewer than two groups share two levels.")
        yield from [result] * values.shape[1]
        return
    factors = [
        _build_orthogonal_contrasts(count) if name in term else np.full((1, count), 1 / count)
        for name, count in zip(("second", "group"), grid.shape, strict=True)
    ]
    contrasts = np.zeros((len(factors[0]) * len(factors[1]), len(cells.labels)))
    contrasts[:, grid.ravel()] = np.kron(*factors)
    # Cells that no contrast distinguishes are one condition.
    conditions = np.unique(contrasts.round(9), axis=1, return_inverse=True)[1].ravel()[cells.codes]
    is_compared, is_interaction = is_finite & np.isin(cells.codes, grid), ":" in term
    design = infer_design(animals, np.where(is_compared, conditions, NOT_COMPARED), is_interaction)
    model = build_model(animals, design, cells.codes, contrasts, get_covariates(animals), is_finite)
    result = TestResult(unit=design.unit, design=model.design.description, note=note)

    sides = (cells.codes if is_interaction else conditions)[design.is_used]
    unit_count = min(len(np.unique(design.units[sides == side])) for side in np.unique(sides))
    problem = check_replication(design, unit_count)
    if not model.regression.is_estimable(contrasts):
        problem = CONFOUNDED_NOTE.format("groups")
    if problem:
        yield from [replace(result, note=f"{problem} {note}".strip())] * values.shape[1]
        return
    weights = model.regression.compute_weights(contrasts)
    for f, df_effect, df in zip(*_compute_f(model.fit(values), weights), strict=True):
        if np.isfinite(f):
            p = special.fdtrc(df_effect, df, f)
            yield replace(result, f=f, df_effect=df_effect, df=df, p=p)
        else:
            template = TOO_FEW_NOTE if np.isnan(df) else NO_VARIANCE_NOTE
            yield replace(result, note=template.format(UNIT_PLURALS[design.unit]))


def _compute_f(fit: ModelFit, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return F and its two df by endpoint, for the contrasts in the rows of `weights`.

    F is the ratio of the squared estimates to their robust variances, summed over orthonormal
    contrasts, which on a balanced design is the F of the analysis of variance. Unlike a Wald test
    it needs no more units than contrasts. The df have the Huynh-Feldt correction, for unequal
    variances and for correlation over time.
    """
    model, count = fit.model, len(weights)
    weights = orthonormalize((weights / np.linalg.norm(weights, axis=1)[:, None]).T)[0].T
    df: float = model.regression.df
    if not model.has_pooled_variance:
        corrected = [correct_for_leverage(model.regression, x, model.clusters)[0] for x in weights]
        df = compute_satterthwaite_df(model.regression, np.array(corrected), model.clusters)
    leverage = (weights**2).sum(axis=0)
    is_balanced = count > 1 and bool(np.ptp(leverage) < TOLERANCE * leverage.max())
    estimates = [fit.estimate(row, df, is_balanced=is_balanced) for row in weights]
    value, se, dfs = (np.array([estimate[index] for estimate in estimates]) for index in range(3))
    with np.errstate(divide="ignore", invalid="ignore"):
        f, sphericity = (value**2).sum(axis=0) / (se**2).sum(axis=0), np.ones(value.shape[1])
        if count > 1 and not model.has_pooled_variance:
            scores = np.array([x.scores[: model.clusters.max() + 1] for x in estimates])
            covariance = np.einsum("jce,kce->ejk", scores, scores, optimize=True)
            rank = np.einsum("ejj->e", covariance) ** 2 / (covariance**2).sum(axis=(1, 2))
            unbiased = ((df / count + 1) * rank - 2) / (df / count - rank).clip(1e-9)
            sphericity = np.fmin(np.fmax(unbiased, rank) / count, 1)
    return f, count * sphericity, np.minimum(df * sphericity, dfs.mean(axis=0))
