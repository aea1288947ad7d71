"""Least squares on the means of a design's units, with cluster-robust errors.

Hand-written because statsmodels has neither the CR2 correction nor its degrees of freedom, and
fits one endpoint at a time.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from danioflow.stats.design import Design, encode_combinations, encode_levels

TOLERANCE = 1e-9  # a relative size below this is rounding error
_MIN_EIGENVALUE = 1e-8  # of the cross-products of columns whose values are of order 1
_MAX_DENSE_SIZE = 20_000  # elements; below this, the overhead of sparse arrays dominates


def sum_by_code(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the sums of the rows of the matrix `values`, with a row for each code in `codes`."""
    size, width = codes.max() + 1, values.shape[1]
    indices = codes[:, None] * width + np.arange(width)
    return np.bincount(indices.ravel(), values.ravel(), size * width).reshape(size, width)


def average_by_code(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the means of the rows of the matrix `values`, with a row for each code in `codes`."""
    return sum_by_code(codes, values) / np.bincount(codes).clip(min=1)[:, None]


def build_indicators(codes: np.ndarray) -> np.ndarray:
    """Return a column for each code from 0 to the maximum of `codes`, which is 1 in its rows."""
    return (codes[:, None] == np.arange(codes.max() + 1)).astype(float)


def project_out(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the residuals of `values` regressed on the orthonormal columns of `basis`."""
    return values - basis @ (basis.T @ values)


def orthonormalize(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an orthonormal basis of `columns`, and the matrix that maps `columns` to it."""
    eigenvalues, vectors = np.linalg.eigh(columns.T @ columns)
    is_spanned = eigenvalues > _MIN_EIGENVALUE
    transform = vectors[:, is_spanned] / np.sqrt(eigenvalues[is_spanned])
    return columns @ transform, transform


@dataclass(frozen=True)
class Regression:
    """A regression of cell means on treatment levels, blocks and covariates.

    A cell holds the rows of one unit, level, block and value of each categorical covariate.
    """

    cells: np.ndarray  # the cell of each row
    first_rows: np.ndarray  # of each cell
    absorbed: np.ndarray  # each cell's code in the factor with the most levels
    basis: np.ndarray  # orthonormal, of the other predictors within the `absorbed` factor
    level_transform: np.ndarray  # maps the adjusted indicators of levels to the end of `basis`

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return int(len(self.basis) - self.basis.shape[1] - self.absorbed.max() - 1)

    @cached_property
    def precision(self) -> np.ndarray:
        """The information matrix of the levels' effects, if a cell mean had variance 1."""
        return np.linalg.pinv(self.level_transform @ self.level_transform.T, hermitian=True)

    def is_estimable(self, contrasts: np.ndarray) -> bool:
        """Return whether no row of `contrasts` of the levels is aliased with another predictor."""
        span = self.level_transform / np.linalg.norm(self.level_transform, axis=0)
        return bool(np.abs(project_out(contrasts.T, span)).max() < 1e-6)

    def compute_weights(self, contrasts: np.ndarray) -> np.ndarray:
        """Return the weight of each cell mean in the estimate of one or several `contrasts`."""
        start = self.basis.shape[1] - self.level_transform.shape[1]
        return contrasts @ self.level_transform @ self.basis[:, start:].T

    def compute_residuals(self, means: np.ndarray) -> np.ndarray:
        """Return the residuals of each column of the cell `means`."""
        return project_out(means - average_by_code(self.absorbed, means)[self.absorbed], self.basis)


def build_regression(
    design: Design, levels: np.ndarray, level_count: int, covariates: pd.DataFrame
) -> Regression:
    """Return the regression for the rows that `design` uses, which `levels` and `covariates` have.

    `levels` are codes below `level_count`.
    """
    is_numeric = {name: pd.api.types.is_numeric_dtype(covariates[name]) for name in covariates}
    factors = [*design.blocks.values()]
    factors += [encode_levels(covariates[name]) for name in covariates if not is_numeric[name]]
    cells = encode_combinations(design.units, levels, *factors)
    first_rows = np.unique(cells, return_index=True)[1]
    absorbed, *others = sorted(
        [*(codes[first_rows] for codes in factors), np.zeros(len(first_rows), int)],
        key=np.max,
        reverse=True,
    )

    def centre(columns: np.ndarray) -> np.ndarray:
        return columns - average_by_code(absorbed, columns)[absorbed]

    # A factor that is constant within the absorbed one adds nothing.
    columns = [
        build_indicators(codes)
        for codes in others
        if encode_combinations(absorbed, codes).max() > absorbed.max()
    ]
    for name in filter(is_numeric.get, covariates):
        values = average_by_code(cells, covariates[name].to_numpy(float)[:, None])
        if values.std() > TOLERANCE * np.abs(values).max():
            columns.append((values - values.mean()) / values.std())
    nuisance = orthonormalize(centre(np.hstack([np.empty((len(absorbed), 0)), *columns])))[0]
    indicators = np.eye(level_count)[levels[first_rows]]
    level_basis, transform = orthonormalize(project_out(centre(indicators), nuisance))
    return Regression(cells, first_rows, absorbed, np.hstack([nuisance, level_basis]), transform)


def correct_for_leverage(
    regression: Regression, weights: np.ndarray, clusters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells' `weights` with the CR2 correction, and the mask of saturated `clusters`.

    Each cluster's weights are inflated by its leverage (Bell and McCaffrey 2002), so that the
    squares of its weighted residuals sum to an unbiased variance. For two independent groups this
    is Welch's standard error, and for pairs that of the paired t test. A saturated cluster is
    fitted exactly, so it has no residual and its corrected weights are 0.
    """
    absorbed = regression.absorbed
    pairs = encode_combinations(clusters, absorbed)
    within_absorbed = np.bincount(pairs, weights)[pairs] * weights / np.bincount(absorbed)[absorbed]
    leverage = np.bincount(clusters, within_absorbed)
    leverage += ((_build_row_blocks(weights[:, None], clusters).T @ regression.basis) ** 2).sum(
        axis=1
    )
    total = np.bincount(clusters, weights**2)
    has_residual = total - leverage > 1e-7 * total
    inflation = np.divide(total, total - leverage, out=np.zeros_like(total), where=has_residual)
    is_saturated = ~has_residual & (total > TOLERANCE * total.max())
    return weights * np.sqrt(inflation)[clusters], is_saturated


def compute_satterthwaite_df(
    regression: Regression, corrected: np.ndarray, clusters: np.ndarray
) -> float:
    """Return the df of the summed CR2 variances of the rows of `corrected` weights.

    That sum is r'Ar, for residuals r = My and an A that is block diagonal in `clusters`, so its df
    are tr(AM)² / tr(AMAM). Return NaN if every cluster is saturated.
    """
    if not corrected.any():
        return np.nan
    absorbed, basis = regression.absorbed, regression.basis
    factor = _build_row_blocks(corrected.T, clusters)
    block_basis = _build_row_blocks(np.bincount(absorbed)[absorbed, None] ** -0.5, absorbed)
    if len(corrected) == 1:  # the same traces, from the smaller of the two Gram matrices
        gram, left, right = factor.T @ factor, factor.T @ block_basis, factor.T @ basis
        squares = ((gram @ left) * left).sum() + ((gram @ right) * right).sum()
        overlaps = left.T @ left, left.T @ right, right.T @ right
    else:
        gram = factor @ factor.T
        left, right = gram @ block_basis, gram @ basis
        squares = (left**2).sum() + (right**2).sum()
        overlaps = block_basis.T @ left, block_basis.T @ right, basis.T @ right
    trace = (corrected**2).sum() - overlaps[0].trace() - overlaps[2].trace()
    overlap = sum(count * (x**2).sum() for count, x in zip((1, 2, 1), overlaps, strict=True))
    return float(trace**2 / ((gram**2).sum() - 2 * squares + overlap))


def _build_row_blocks(values: np.ndarray, codes: np.ndarray) -> np.ndarray | sparse.csr_array:
    """Return a matrix with each row of `values` in the block of columns for its code."""
    row_count, width = values.shape
    shape, columns = (row_count, (codes.max() + 1) * width), codes[:, None] * width + range(width)
    if row_count**2 * width > _MAX_DENSE_SIZE:
        offsets = np.arange(row_count + 1) * width
        return sparse.csr_array((values.ravel(), columns.ravel(), offsets), shape)
    matrix = np.zeros(shape)
    np.put_along_axis(matrix, columns, values, axis=1)
    return matrix
