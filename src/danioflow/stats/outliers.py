"""Isolated extreme values, which are flagged and winsorised so that they cannot hide an effect."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from danioflow.core.errors import format_list
from danioflow.stats.design import encode_combinations, encode_levels

_MIN_GAP_RATIO = 2.5  # of an outlier's residual to the largest residual of the other values
_MIN_SD_COUNT = 6.0  # in SDs of the other residuals
_TABLE_P = 0.001  # the probability that normal values give so extreme a residual
# The same within the outlier's cell: the first at `_MIN_SD_COUNT`, rising to the second beyond it,
# where a cell with a larger variance becomes an implausible explanation.
_CELL_P_RANGE = (0.002, 0.05)
_ROWS_PER_OUTLIER = 20  # more outliers than this allows are a subgroup
_MIN_CELL_SIZE = 4  # the median size, for residuals to be taken within recordings


class Outlier(NamedTuple):
    """An extreme value of one endpoint, and the value that replaces it."""

    row: int  # the position in the table of animals
    name: str  # of the recording and the animal
    endpoint: str
    value: float
    winsorized: float


def winsorize_outliers(
    animals: pd.DataFrame, endpoints: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the result of `replace_outliers`, with the outliers as a table."""
    table, outliers = replace_outliers(animals, endpoints)
    return table, pd.DataFrame(outliers, columns=Outlier._fields)


def replace_outliers(
    animals: pd.DataFrame, endpoints: Sequence[str], exempt: Collection[str] = ()
) -> tuple[pd.DataFrame, list[Outlier]]:
    """Return `animals` with the outliers in `endpoints` winsorised, and those outliers.

    A residual is the difference from the median of a cell: one group, level of the second factor
    and recording. An outlier lies beyond all other values, and far beyond all other residuals. It
    gets the most extreme of those residuals. The endpoints in `exempt` stay as they are.
    """
    endpoints = [name for name in endpoints if name not in exempt]
    values = animals[endpoints].to_numpy(float, copy=True)
    values[~np.isfinite(values)] = np.nan
    rows = []
    if len(values) > _MIN_CELL_SIZE and endpoints:
        cells = _encode_cells(animals)
        residuals = values - pd.DataFrame(values).groupby(cells).median().to_numpy()[cells]
        max_count = max(2, len(values) // _ROWS_PER_OUTLIER)
        largest = -np.sort(-np.abs(residuals), axis=0)[: max_count + 1]
        has_gap = (largest[:-1] > _MIN_GAP_RATIO * largest[1:]) & (largest[1:] > 0)
        for index in np.flatnonzero(has_gap.any(axis=0)).tolist():
            column, errors = values[:, index], residuals[:, index]
            counts = np.flatnonzero(has_gap[:, index])[::-1] + 1
            outliers = _find_outliers(column, errors, cells, counts)
            others = np.delete(errors, outliers)
            for row in outliers:
                winsorized = column[row] - errors[row]
                winsorized += np.clip(errors[row], np.nanmin(others), np.nanmax(others))
                name = _format_name(animals.iloc[row])
                rows.append(Outlier(row, name, endpoints[index], column[row], winsorized))
                column[row] = winsorized
    changed = {x.endpoint: values[:, endpoints.index(x.endpoint)] for x in rows}
    return animals.assign(**changed) if changed else animals, rows


def describe_outliers(names: Sequence[str]) -> str:
    """Return a sentence on what a test does with the outliers `names`, or "" if there are none."""
    if not names:
        return ""
    subject = "is an extreme outlier" if len(names) == 1 else "are extreme outliers"
    return f"{format_list(names)} {subject}, winsorised to the range of the other animals."


def _encode_cells(animals: pd.DataFrame) -> np.ndarray:
    """Return each row's combination of groups, and of recording if those cells are large enough."""
    factors = [encode_levels(animals[name]) for name in ("group", "second") if name in animals]
    recordings = encode_levels(animals["recording" if "recording" in animals else "plate"])
    cells = encode_combinations(*factors, recordings)
    is_large = np.median(np.bincount(cells)) >= _MIN_CELL_SIZE
    return cells if is_large else encode_combinations(*factors)


def _find_outliers(
    values: np.ndarray, residuals: np.ndarray, cells: np.ndarray, counts: Iterable[int]
) -> list[int]:
    """Return the rows of the outliers among the largest `residuals`, for the first of `counts`."""
    order = np.argsort(-np.abs(residuals))[: np.isfinite(residuals).sum()]
    for count in counts:
        candidates, others = order[:count], order[count:]
        if np.count_nonzero(residuals[others]) < _MIN_CELL_SIZE - 1:
            continue
        df = len(others) - len(np.unique(cells[others]))
        limit = max(_MIN_SD_COUNT, -special.stdtrit(max(df, 1), _TABLE_P / 2 / len(order)))
        sd_counts = np.abs(residuals) / np.sqrt(np.sum(residuals[others] ** 2) / max(df, 1))
        outliers = [
            int(row)
            for row in candidates
            if sd_counts[row] > limit
            and not values[others].min() <= values[row] <= values[others].max()
            and _is_extreme_in_cell(
                values[row],
                values[others[cells[others] == cells[row]]],
                np.sum(cells[candidates] == cells[row]),
                sd_counts[row],
            )
        ]
        if outliers:
            return outliers
    return []


def _is_extreme_in_cell(
    value: float, others: np.ndarray, candidate_count: int, sd_count: float
) -> bool:
    """Return whether `value` is extreme even for the variance of the `others` of its cell.

    The cell has `candidate_count` candidates, and `value` is `sd_count` pooled SDs from its median.
    """
    size = len(others)
    if size < 2 or candidate_count > 1 + size // _ROWS_PER_OUTLIER:
        return False
    p = min(_CELL_P_RANGE[0] * (sd_count / _MIN_SD_COUNT) ** 2, _CELL_P_RANGE[1])
    limit = -special.stdtrit(size - 1, p / 2 / (size + 1)) * np.sqrt(1 + 1 / size)
    return bool(abs(value - others.mean()) > limit * others.std(ddof=1))


def _format_name(animal: pd.Series) -> str:
    """Return the recording and name of the row `animal`, or else its `individual`."""
    name = animal.get("animal", animal.get("well"))
    if name is None:
        return str(animal["individual"])
    return f"{animal.get('recording', animal['plate'])} {name}".strip()
