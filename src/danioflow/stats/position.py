"""Edge, row and column effects, for layouts in which the groups fill rows or columns.

The edge is a fixed effect. Rows and columns ("lines") are random effects, whose variances come from
mean squares (Henderson's method III). On a balanced layout this equals REML, and it serves all
endpoints in one pass, where a mixed-model library would take a fit for each.
"""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from danioflow.core.plates import STANDARD_PLATES, get_plate
from danioflow.stats.design import encode_combinations, encode_levels
from danioflow.stats.regression import (
    TOLERANCE,
    build_indicators,
    orthonormalize,
    project_out,
    sum_by_code,
)

DIRECTIONS = ("row", "column")
# A layout is not randomised if its groups are this unlikely to be so associated with lines ...
_ASSOCIATION_P = 0.001
# ... or, with too few wells for that, if lines of this mean size explain this fraction of them.
_MIN_LINE_SIZE, _MIN_EXPLAINED_FRACTION = 3, 0.95
# Lines are pooled over plates whose layouts agree this well, where 1 is complete agreement.
_MIN_LAYOUT_AGREEMENT = 0.75
# With fewer df between lines of one group, the other direction's variance is assumed.
_MIN_LINE_DF = 2
_MIN_LINE_INFORMATION = 0.25  # in lines of the mean size
# That assumed variance is at least this fraction of the variance between wells.
_MIN_ASSUMED_VARIANCE = 0.02


@dataclass(frozen=True)
class Positions:
    """The position of each of some animals."""

    plates: np.ndarray  # codes
    lines: dict[str, np.ndarray]  # codes by direction, which plates of one size share
    is_edge: np.ndarray

    def select(self, rows: np.ndarray) -> Positions:
        """Return the positions at the indices `rows`."""
        lines = {direction: encode_levels(codes[rows]) for direction, codes in self.lines.items()}
        return Positions(encode_levels(self.plates[rows]), lines, self.is_edge[rows])

    def encode_lines(self, direction: str, by_plate: bool) -> np.ndarray:
        """Return the codes of the lines of `direction`, which are distinct `by_plate` if set."""
        lines = self.lines[direction]
        return encode_combinations(self.plates, lines) if by_plate else lines

    def encode_wells(self, by_plate: bool) -> np.ndarray:
        """Return the codes of the wells, which are distinct `by_plate` if set."""
        return encode_combinations(self.encode_lines("row", by_plate), self.lines["column"])


def parse_positions(animals: pd.DataFrame) -> tuple[Positions, np.ndarray]:
    """Return the positions of `animals`, and the mask of the rows that are in a named well.

    Without the column `arena`, the plate is the smallest standard one that has all the wells.
    """
    codes, names = pd.factorize(animals["well"])
    rows, columns = np.array([_parse_well(str(name)) for name in names.tolist()]).T[:, codes]
    is_well = rows >= 0
    if "vessel" in animals:
        is_well &= (animals["vessel"] != "tank").to_numpy()
    extent = (rows.max() + 1, columns.max() + 1)
    shapes = [(plate.rows, plate.columns) for plate in STANDARD_PLATES.values()]
    default = next((x for x in shapes if x[0] >= extent[0] and x[1] >= extent[1]), extent)
    arena_codes, sizes = np.zeros(len(rows), int), [default]
    if "arena" in animals:
        arena_codes, arenas = pd.factorize(animals["arena"])
        sizes = [plate[:2] if (plate := get_plate(name)) else default for name in arenas]
    row_counts, column_counts = np.array(sizes).T[:, arena_codes]
    is_edge = (rows % (row_counts - 1).clip(1) == 0) | (columns % (column_counts - 1).clip(1) == 0)
    lines = {
        "row": encode_combinations(arena_codes, rows + 1),
        "column": encode_combinations(arena_codes, columns + 1),
    }
    return Positions(encode_levels(animals["plate"]), lines, is_edge), is_well


@cache
def _parse_well(name: str) -> tuple[int, int]:
    """Return the zero-based row and column of the well `name`, or (-1, -1) if it is no well."""
    match = re.fullmatch(r"([A-Z])0?([1-9]\d?)", name, re.IGNORECASE | re.ASCII)
    return (ord(match[1].upper()) - ord("A"), int(match[2]) - 1) if match else (-1, -1)


def find_confounded_lines(positions: Positions, weights: np.ndarray) -> dict[str, bool]:
    """Return the directions whose lines the groups fill, and for each whether plates differ in it.

    `weights` has each animal's weight in rows, and the contrasts in columns.
    """
    # Correlated contrasts, such as several against one control, would count one pattern twice.
    centred = orthonormalize((weights - weights.mean(axis=0)) / (np.linalg.norm(weights) or 1))[0]
    contrast_count, confounded = centred.shape[1], {}
    for direction in DIRECTIONS if contrast_count else ():
        shared = (sum_by_code(positions.lines[direction], centred) ** 2).sum()
        lines = positions.encode_lines(direction, by_plate=True)
        squares = (sum_by_code(lines, centred) ** 2).sum(axis=1) / np.bincount(lines)
        # This is the value of `shared` if all plates have one layout, and otherwise it is larger.
        limit = np.sqrt(np.bincount(positions.plates, squares[lines])).sum() ** 2
        by_plate = bool(shared < _MIN_LAYOUT_AGREEMENT * limit)
        wells = positions.encode_wells(by_plate)
        first_rows, well_weights = (
            np.unique(wells, return_index=True)[1],
            sum_by_code(wells, centred),
        )
        lines = encode_levels(positions.encode_lines(direction, by_plate)[first_rows])
        sizes, plate_count = np.bincount(lines), by_plate * positions.plates.max() + 1
        if limit < TOLERANCE or not plate_count < len(sizes) < len(lines):
            continue
        explained = (sum_by_code(lines, well_weights) ** 2 / sizes[:, None]).sum()
        explained /= (well_weights**2).sum()
        chi_squared = explained * (len(lines) - plate_count) * contrast_count
        p = special.chdtrc((len(sizes) - plate_count) * contrast_count, chi_squared)
        is_filled = explained > _MIN_EXPLAINED_FRACTION and sizes.mean() >= _MIN_LINE_SIZE
        if is_filled or p < _ASSOCIATION_P:
            confounded[direction] = by_plate
    return confounded


@dataclass(frozen=True)
class _Stratum:
    """The variation between the lines of one direction, given the fixed effects."""

    lines: np.ndarray  # a code for each well
    mean_square: np.ndarray  # by endpoint
    df: int
    line_size: float  # the coefficient of the lines' variance in the expected mean square


def estimate_position_variance(
    positions: Positions,
    confounded: dict[str, bool],
    weights: np.ndarray,
    residuals: np.ndarray,
    predictors: np.ndarray,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the variance of an estimate with random row and column effects, and its df.

    `weights`, `residuals` (by endpoint) and the model's `predictors` have a row for each animal of
    `positions`. `confounded` is from `find_confounded_lines`. Return None if the wells are too few.
    """
    by_plate = any(confounded.values())
    wells = positions.encode_wells(by_plate)
    first_rows, counts = np.unique(wells, return_index=True)[1], np.bincount(wells)
    root = np.sqrt(counts)[:, None]  # well means are weighted by their counts
    fixed = [np.ones((len(counts), 1)), sum_by_code(wells, predictors) / counts[:, None]]
    if by_plate:
        fixed.append(build_indicators(positions.plates[first_rows]))
    basis = orthonormalize(root * np.hstack(fixed))[0]
    means = project_out(sum_by_code(wells, residuals) / root, basis)

    def fit_lines(lines: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, int]:
        """Return the residual sum of squares and its df, given `lines` and the columns `others`."""
        sizes = np.bincount(lines, counts)[:, None]
        values, others = (
            x - root * (sum_by_code(lines, root * x) / sizes)[lines] for x in (means, others)
        )
        others = orthonormalize(others)[0]
        df = len(lines) - len(sizes) - others.shape[1]
        return (project_out(values, others) ** 2).sum(axis=0), df

    strata = {}
    for direction in DIRECTIONS:
        lines = positions.encode_lines(direction, confounded.get(direction, False))[first_rows]
        squares, residual_df = fit_lines(lines, basis)
        df = len(counts) - basis.shape[1] - residual_df
        trace = counts.sum() - (sum_by_code(lines, root * basis) ** 2).sum()
        # With wells missing, blocks leave df that carry almost no information on the lines.
        if trace < _MIN_LINE_INFORMATION * counts.sum() / (lines.max() + 1):
            df = 0
        mean_square = ((means**2).sum(axis=0) - squares).clip(0) / max(df, 1)
        strata[direction] = _Stratum(lines, mean_square, df, trace / max(df, 1))
    fewer, more = sorted((stratum.lines for stratum in strata.values()), key=np.max)
    squares, error_df = fit_lines(more, np.hstack([basis, root * build_indicators(fewer)]))
    if error_df < 1:
        return None
    error = squares / error_df

    well_weights = np.bincount(wells, weights)
    error_weight, terms = float(well_weights**2 @ (1 / counts)), []
    for direction, stratum in strata.items():
        line_weight = np.sum(np.bincount(stratum.lines, well_weights) ** 2)
        # Where layouts partly agree, assume that an effect of a line recurs on every plate.
        line_weight = max(
            line_weight, np.sum(np.bincount(positions.lines[direction], weights) ** 2)
        )
        if direction in confounded and stratum.df >= _MIN_LINE_DF:
            terms.append((stratum.mean_square * line_weight / stratum.line_size, stratum.df))
            error_weight -= line_weight / stratum.line_size
            continue
        sources = strata.values() if direction in confounded else [stratum]
        if df := sum(source.df for source in sources):
            excess = sum((source.mean_square - error) * source.df for source in sources)
            variance = excess / sum(source.line_size * source.df for source in sources)
            floor = _MIN_ASSUMED_VARIANCE * error if direction in confounded else 0
            terms.append((np.maximum(variance, floor) * line_weight, df))
    terms.append((error * max(error_weight, 0), error_df))
    variance = np.sum([term for term, _ in terms], axis=0)
    with np.errstate(invalid="ignore"):
        # Position effects are taken to scale with the SD of the groups in the estimate.
        scale = weights**2 @ residuals**2 / (weights @ weights) / (residuals**2).mean(axis=0)
        return scale * variance, variance**2 / sum(term**2 / df for term, df in terms)
