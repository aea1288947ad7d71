"""The data of a binomial mixed model: validated, aggregated into counts and scaled."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from danioflow.core.errors import InputError, format_list
from danioflow.stats.glmm.result import TOLERANCE

# Rounding leaves aliased columns near 1e-16; t squared in a short window at 1,000 min has 1e-8.
ALIASING_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Counts:
    """One row for each distinct pair of a design row and a cell, sorted by cell.

    A cell is one combination of the random factors' levels.
    """

    design: np.ndarray  # the distinct design rows
    design_row: np.ndarray  # each row's index in `design`
    cell: np.ndarray
    successes: np.ndarray
    trials: np.ndarray
    cell_levels: dict[str, np.ndarray]  # by factor, the level of each cell, counted from 0

    def sum_by_design_row(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of `values`, one for each row, over each distinct design row."""
        return np.bincount(self.design_row, values, len(self.design))

    def get_totals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the design, successes and trials of the model without random effects."""
        return (
            self.design,
            self.sum_by_design_row(self.successes),
            self.sum_by_design_row(self.trials),
        )

    def select_design_rows(self, keep_mask: np.ndarray) -> Counts:
        """Return the counts of the design rows in `keep_mask`. Levels keep their codes."""
        rows = keep_mask[self.design_row]
        cells, cell = np.unique(self.cell[rows], return_inverse=True)
        return Counts(
            self.design[keep_mask],
            (np.cumsum(keep_mask) - 1)[self.design_row[rows]],
            cell,
            self.successes[rows],
            self.trials[rows],
            {name: level[cells] for name, level in self.cell_levels.items()},
        )


def aggregate_counts(
    design: pd.DataFrame, y: np.ndarray, factors: Mapping[str, np.ndarray]
) -> tuple[Counts, dict[str, pd.Index]]:
    """Validate the arguments of `fit_matrix`. Return the counts and each factor's labels."""
    matrix, response = _validate_design(design), _validate_response(y, len(design))
    codes, labels = {}, {}
    cell = np.zeros(len(matrix), np.intp)
    for name, values in factors.items():
        codes[name], labels[name] = _encode_factor(name, values, len(matrix))
        cell = pd.factorize(cell * len(labels[name]) + codes[name])[0]
    distinct, design_row = _find_distinct_rows(matrix)
    keys, count_index = np.unique(cell * len(distinct) + design_row, return_inverse=True)
    cell_rows = _find_representative_rows(cell)
    counts = Counts(
        distinct,
        keys % len(distinct),
        keys // len(distinct),
        np.bincount(count_index, response),
        np.bincount(count_index).astype(float),
        {name: code[cell_rows] for name, code in codes.items()},
    )
    return counts, labels


def compute_orthonormal_basis(counts: Counts, names: pd.Index) -> np.ndarray:
    """Return the matrix that makes the design's columns orthonormal over all observations.

    Raise InputError, with the terms' `names`, if some columns are linearly dependent.
    """
    weighted = counts.design * np.sqrt(counts.sum_by_design_row(counts.trials))[:, None]
    scale = _compute_column_scales(weighted)
    singular_values, axes = compute_principal_axes(weighted / scale)
    is_aliased = singular_values <= ALIASING_TOLERANCE * singular_values[0]
    if is_aliased.any():
        is_involved = np.linalg.norm(axes[:, is_aliased], axis=1) > TOLERANCE
        raise InputError(
            f"the terms {format_list(names[is_involved])} are aliased (linearly dependent). "
            "Remove a term that follows from the others, or that has no data"
        )
    return axes / singular_values / scale[:, None]


def compute_principal_axes(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a singular value and right singular vector for each column, even of a wide matrix."""
    _, singular_values, axes = np.linalg.svd(np.linalg.qr(matrix, mode="r"))
    return np.pad(singular_values, (0, matrix.shape[1] - len(singular_values))), axes.T


def _validate_design(design: pd.DataFrame) -> np.ndarray:
    if design.empty:
        raise InputError("the model needs at least one row of data and one fixed term")
    matrix = design.to_numpy(dtype=float, na_value=np.nan)
    if not (is_finite := np.isfinite(matrix)).all():
        row, column = np.argwhere(~is_finite)[0]
        raise InputError(
            f"row {row + 1}: the term {design.columns[column]} is missing or infinite; "
            "fill it in or leave the row out"
        )
    return matrix


def _validate_response(y: np.ndarray, row_count: int) -> np.ndarray:
    values = np.asarray(y)
    if values.shape != (row_count,):
        raise InputError(
            f"the response must be one column of {row_count} values, as the design has"
        )
    if (is_missing := pd.isna(values)).any():
        raise InputError(
            f"row {is_missing.argmax() + 1}: the response is missing; "
            "fill it in or leave the row out"
        )
    is_one = values == 1
    if (is_invalid := ~is_one & (values != 0)).any():
        raise InputError(
            f"row {is_invalid.argmax() + 1}: the response is '{values[is_invalid][0]}', but must "
            "be the number 0 or 1; binarise it first, as in activity > 0"
        )
    return is_one.astype(float)


def _encode_factor(name: str, values: np.ndarray, row_count: int) -> tuple[np.ndarray, pd.Index]:
    if len(values) != row_count:
        raise InputError(
            f"the factor {name} has {len(values)} values, but the design {row_count} rows"
        )
    codes, labels = pd.Series(values, copy=False).factorize(sort=True)
    if codes.min() < 0:
        raise InputError(
            f"row {codes.argmin() + 1}: the factor {name} is missing; "
            "fill it in or leave the row out"
        )
    return codes, labels.rename(name)


def _find_distinct_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows of `matrix`, and each row's index among them.

    Hashing is many times faster than sorting. After a hash collision, every row is distinct.
    """
    hash_weights = np.random.default_rng(0).uniform(1, 2, matrix.shape[1])
    codes = pd.factorize(matrix @ (hash_weights / _compute_column_scales(matrix)))[0]
    distinct = matrix[_find_representative_rows(codes)]
    if all(
        (distinct_column[codes] == column).all()
        for distinct_column, column in zip(distinct.T, matrix.T, strict=True)
    ):
        return distinct, codes
    return matrix, np.arange(len(matrix))


def _compute_column_scales(matrix: np.ndarray) -> np.ndarray:
    """Return the largest magnitude in each column, or 1 for a column of zeros."""
    max_abs = np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
    return np.where(max_abs > 0, max_abs, 1.0)


def _find_representative_rows(codes: np.ndarray) -> np.ndarray:
    """Return the index of one row for each value of `codes`."""
    rows = np.empty(codes.max() + 1, np.intp)
    rows[codes] = np.arange(len(codes))
    return rows
