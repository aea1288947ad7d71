"""Hotelling's test and MANOVA, on one row of values for each animal.

Columns that are constant or collinear take no degree of freedom. Where the data allow no test, the
statistics are NaN and a note says why.

Hand-written because statsmodels' MANOVA disagrees with R: it uses another F approximation for the
Hotelling-Lawley trace (76.8 degrees of freedom for R's 104, on the data in tests/oracle).
"""

from collections.abc import Iterator
from itertools import combinations
from math import nan, sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from danioflow.core.errors import InputError, format_list
from danioflow.stats.regression import TOLERANCE, project_out

TESTS = ("Pillai", "Wilks", "Hotelling-Lawley", "Roy")
MANOVA_COLUMNS = ("term", "test", "statistic", "F", "df1", "df2", "p", "note")
MAX_FACTORS = 6
MAX_CELLS = 2_000

# A value for each of MANOVA_COLUMNS.
type _Row = tuple[str, str, float, float, float, float, float, str]


class Hotelling(NamedTuple):
    T2: float
    F: float
    df1: float
    df2: float
    p: float
    note: str = ""


def hotelling(a: np.ndarray, b: np.ndarray) -> Hotelling:
    """Return the pooled test of equal means in `a` and `b`, which have a row for each animal."""
    a, b = _validate_matrix(a, "values"), _validate_matrix(b, "values")
    if a.shape[1] != b.shape[1]:
        raise InputError(
            f"the groups have {a.shape[1]} and {b.shape[1]} columns; give both the same columns"
        )
    if not len(a) or not len(b):
        return Hotelling(nan, nan, nan, nan, nan, "No test: a group has no animals.")
    group = np.repeat([0, 1], [len(a), len(b)])
    rows = list(_iter_tests(np.vstack([a, b]), {"group": group}, {}))
    _, _, trace, f, df1, df2, p, note = rows[TESTS.index("Hotelling-Lawley")]
    return Hotelling(trace * (len(group) - 2), f, df1, df2, p, note)


def manova(
    values: np.ndarray, factors: pd.DataFrame, covariates: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return the four tests of each factor, interaction (`a:b`) and covariate.

    `values`, the categorical `factors` and the numeric `covariates` have a row for each animal.
    The result's columns are `term, test, statistic, F, df1, df2, p, note`. Each term is adjusted
    for all others that do not contain it (type II), so their order does not matter. With more than
    one degree of freedom on both sides, Roy's F is an upper bound and its p too small.
    """
    values = _validate_matrix(values, "values")
    covariates = factors.iloc[:, :0] if covariates is None else covariates
    if not 0 < len(values) == len(factors) == len(covariates):
        raise InputError("MANOVA needs one row of values, factors and covariates for each animal")
    if not 1 <= factors.shape[1] <= MAX_FACTORS:
        raise InputError(f"MANOVA takes 1 to {MAX_FACTORS} factors, not {factors.shape[1]}")
    factor_codes = {str(name): pd.factorize(column)[0] for name, column in factors.items()}
    for name, codes in factor_codes.items():
        if codes.min() < 0:
            raise InputError(f"row {codes.argmin() + 1}: {name} is missing; fill it in")
    covariate_values = {
        str(name): _validate_matrix(column, f"covariate {name}")
        for name, column in covariates.items()
    }
    if duplicates := factor_codes.keys() & covariate_values.keys():
        raise InputError(
            f"{format_list(sorted(duplicates))}: give a column as a factor or a covariate only"
        )
    return pd.DataFrame(_iter_tests(values, factor_codes, covariate_values), columns=MANOVA_COLUMNS)


def _iter_tests(
    values: np.ndarray, factors: dict[str, np.ndarray], covariates: dict[str, np.ndarray]
) -> Iterator[_Row]:
    """Yield the four tests of each term but the intercept."""
    responses = _compute_basis(_standardize_columns(values))
    dimension = responses.shape[1]
    terms, columns = _build_terms(
        factors, np.hstack([responses, *map(_standardize_columns, covariates.values())])
    )
    responses = columns[:, :dimension]
    terms |= {(name,): columns[:, [index]] for index, name in enumerate(covariates, dimension)}

    model = _compute_basis(np.hstack([*terms.values()]))
    error_df = len(values) - model.shape[1]
    _, error_scales, axes = np.linalg.svd(project_out(responses, model), full_matrices=False)
    is_testable, note = _check_dimensions(values.shape, error_scales, error_df)
    for term in filter(None, terms):
        others = [block for other, block in terms.items() if not set(term) <= set(other)]
        hypothesis = _compute_basis(project_out(terms[term], _compute_basis(np.hstack(others))))
        if is_testable and hypothesis.size:
            whitened = hypothesis.T @ responses @ axes.T / error_scales
            yield from _iter_f_tests(":".join(term), whitened, error_df, note)
        else:
            aliased_note = "No test: this term is constant, or follows from the others."
            reason = aliased_note if is_testable else note
            yield from ((":".join(term), test, nan, nan, nan, nan, nan, reason) for test in TESTS)


def _check_dimensions(
    shape: tuple[int, ...], error_scales: np.ndarray, error_df: int
) -> tuple[bool, str]:
    """Return whether values of `shape` allow a test, and a note.

    `error_scales` are the singular values of the residuals, one for each independent column.
    """
    (animal_count, column_count), dimension = shape, len(error_scales)
    if not dimension:
        return False, "No test: every animal has the same values."
    if error_df < dimension:
        return False, (
            f"No test: {animal_count} animals are too few for {column_count} values each. "
            "Pool adjacent time bins, or add animals."
        )
    if error_scales[-1] < TOLERANCE:
        return False, "No test: some values differ between groups, but never within a group."
    note = (
        f"The test has {dimension} dimensions, since the rest of the {column_count} columns are "
        "constant or follow from others."
    )
    return True, note if dimension < column_count else ""


def _iter_f_tests(term: str, whitened: np.ndarray, error_df: int, note: str) -> Iterator[_Row]:
    """Yield the four tests of `term`, with R's F approximations.

    `whitened` has a row for each of the term's degrees of freedom, and its squared singular values
    are the eigenvalues of E^-1 H.
    """
    roots = np.linalg.svd(whitened, compute_uv=False) ** 2
    df, dimension = whitened.shape
    rank, max_size = sorted(whitened.shape)
    size, extra_df = whitened.size, error_df - dimension
    pillai, log_wilks = (roots / (1 + roots)).sum(), -np.log1p(roots).sum()
    rao_exponent = sqrt((size**2 - 4) / (dimension**2 + df**2 - 5)) if rank > 1 else 1
    wilks_df = (error_df - (dimension - df + 1) / 2) * rao_exponent - size / 2 + 1
    approximations = [  # the statistic, F times df1/df2, df1 and df2
        (pillai, pillai / (1 / (1 + roots)).sum(), size, rank * (extra_df + rank)),
        (np.exp(log_wilks), np.expm1(-log_wilks / rao_exponent), size, wilks_df),
        (roots.sum(), roots.sum() / rank, size, rank * (extra_df - 1) + 2),
        (roots[0], roots[0], max_size, error_df - max_size + df),
    ]
    for test, (statistic, ratio, df1, df2) in zip(TESTS, approximations, strict=True):
        if df2 > 0:
            f = float(ratio * df2 / df1)
            yield term, test, float(statistic), f, df1, df2, float(fdtrc(df1, df2, f)), note
        else:
            reason = "No p-value: the animals are too few for this test's approximation."
            yield term, test, float(statistic), nan, nan, nan, nan, reason


def _build_terms(
    factors: dict[str, np.ndarray], columns: np.ndarray
) -> tuple[dict[tuple[str, ...], np.ndarray], np.ndarray]:
    """Return the indicators of each subset of `factors`, and `columns`, on a reduced set of rows.

    One row for each cell's mean, and a few for the variation within cells, preserve every inner
    product. The empty subset is the intercept.
    """
    cells = _combine_codes(list(factors.values()), len(columns))
    _, first_rows, sizes = np.unique(cells, return_index=True, return_counts=True)
    if len(sizes) > MAX_CELLS:
        raise InputError(
            f"the factors have {len(sizes):,} combinations, and MANOVA takes {MAX_CELLS:,}; "
            "give a measurement as a covariate, not as a factor"
        )
    means = np.zeros((len(sizes), columns.shape[1]))
    np.add.at(means, cells, columns / sizes[cells, None])
    within = np.linalg.qr(columns - means[cells], mode="r")
    terms = {}
    for order in range(len(factors) + 1):
        for term in combinations(factors, order):
            codes = _combine_codes([factors[name][first_rows] for name in term], len(sizes))
            terms[term] = block = np.zeros((len(sizes) + len(within), codes.max() + 1))
            block[np.arange(len(sizes)), codes] = np.sqrt(sizes / np.bincount(codes, sizes)[codes])
    return terms, np.vstack([means * np.sqrt(sizes)[:, None], within])


def _combine_codes(factors: list[np.ndarray], row_count: int) -> np.ndarray:
    """Return a code for each row's combination of the levels of `factors`."""
    combined = np.zeros(row_count, np.intp)
    for codes in factors:
        combined = pd.factorize(combined * (codes.max() + 1) + codes)[0]
    return combined


def _standardize_columns(values: np.ndarray) -> np.ndarray:
    """Return centred columns of length 1, or zeros where a column varies only by rounding."""
    centred = values - values.mean(axis=0)
    varies = np.ptp(values, axis=0) > 1e-13 * np.abs(values).max(axis=0)
    return centred / np.where(varies, np.linalg.norm(centred, axis=0), np.inf)


def _compute_basis(columns: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the span of `columns`, whose lengths are at most 1."""
    basis, singular_values, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, singular_values > TOLERANCE]


def _validate_matrix(values: np.ndarray | pd.Series, name: str) -> np.ndarray:
    """Return `values` as a finite 2-D float array, or raise an InputError about `name`."""
    try:
        matrix = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {name} must be numbers ({error})") from error
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if not (is_finite := np.isfinite(matrix).all(axis=1)).all():
        raise InputError(
            f"row {is_finite.argmin() + 1} of the {name} has a missing or infinite number; "
            "fill it in or leave the animal out"
        )
    return matrix
