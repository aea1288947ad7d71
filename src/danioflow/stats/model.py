"""The design model: one linear model for every comparison, with errors that follow the design.

The means of units are regressed on the treatment levels, the blocks and the covariates. Errors are
cluster-robust, with corrections for skewed values and for groups that fill rows or columns.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from danioflow.stats.design import (
    UNIT_PLURALS,
    Design,
    encode_combinations,
    encode_levels,
    get_factor_column,
)
from danioflow.stats.heterogeneity import compute_heterogeneity_p
from danioflow.stats.position import (
    Positions,
    estimate_position_variance,
    find_confounded_lines,
    parse_positions,
)
from danioflow.stats.regression import (
    TOLERANCE,
    Regression,
    average_by_code,
    build_regression,
    compute_satterthwaite_df,
    correct_for_leverage,
    sum_by_code,
)
from danioflow.stats.small_groups import correct_df, correct_for_skewness

CONFOUNDED_NOTE = "The {} are confounded with a covariate, the plates or the clutches."
POSITION_PHRASE = "The groups fill"  # starts the sentence on rows and columns in a description
TOO_FEW_NOTE = "No p-value: too few {} for this model."


class Estimate(NamedTuple):
    """A weighted sum of cell means, for each endpoint. `se` and `df` are NaN if not estimable."""

    value: np.ndarray
    se: np.ndarray
    df: np.ndarray
    scores: np.ndarray  # their cross-products are the robust covariance between endpoints


@dataclass(frozen=True)
class DesignModel:
    """A regression with the structure of its errors. It depends on no endpoint."""

    design: Design
    regression: Regression
    # Each cell's code among the conditions or recordings of one animal. Constant if not paired.
    occasions: np.ndarray
    positions: Positions | None = None  # of the units, if `confounded_lines` has any direction
    confounded_lines: tuple[tuple[str, bool], ...] = ()

    @cached_property
    def units(self) -> np.ndarray:
        """The unit of each cell."""
        return self.design.units[self.regression.first_rows]

    @cached_property
    def clusters(self) -> np.ndarray:
        """The cluster of each cell."""
        return self.design.clusters[self.regression.first_rows]

    @property
    def has_pooled_variance(self) -> bool:
        """Whether the units are plates, tanks or clutches with one value each.

        So few units cannot give each group a variance of its own, and the pooled t test is exact.
        """
        return self.design.unit != "animal" and len(self.units) == self.units.max() + 1

    def fit(self, values: np.ndarray) -> ModelFit:
        """Fit each column of `values`, which has the rows that the design was inferred from."""
        values = values.reshape(len(self.design.is_used), -1)[self.design.is_used]
        means = average_by_code(self.regression.cells, values)
        residuals = self.regression.compute_residuals(means)
        # Rounding error must not count as variation, or equal values would get a tiny p-value.
        rounding_error = TOLERANCE * np.abs(values).max(axis=0)
        residuals *= np.abs(residuals).max(axis=0) > rounding_error
        return ModelFit(self, means, residuals, rounding_error)

    def reduce_to_units(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Factor the cells' `weights` into loadings within a unit, and a weight for each unit.

        The loadings give a unit's mean, or if it is paired, its contrast between occasions.
        """
        units = self.units
        loadings = 1 / np.bincount(units)[units]
        if self.design.is_paired:
            is_heaviest = units == np.bincount(units, weights**2).argmax()
            pattern = np.bincount(self.occasions, weights * is_heaviest)[self.occasions]
            loadings = pattern / (np.abs(pattern).max() or 1)
        norms = np.bincount(units, loadings**2)
        return loadings, np.bincount(units, weights * loadings) / np.where(norms, norms, 1)


def build_model(
    animals: pd.DataFrame,
    design: Design,
    levels: np.ndarray,
    contrasts: np.ndarray,
    covariates: pd.DataFrame,
    is_available: np.ndarray | None = None,
) -> DesignModel:
    """Return the model of `design` for the rows of `contrasts`, which have a column for each level.

    `levels` and `covariates` have the rows of `animals`. Where the compared groups fill rows or
    columns, the other animals of their recordings in the mask `is_available` join the model, since
    they show the effects of position.
    """
    model = _build_base_model(animals, design, levels, contrasts.shape[1], covariates)
    if (
        design.unit != "animal"
        or "well" not in animals
        or not model.regression.is_estimable(contrasts)
    ):
        return model
    positions, is_well = parse_positions(animals)
    if not is_well[design.is_used].all():
        return model
    weights = model.regression.compute_weights(contrasts)
    unit_weights = np.column_stack([model.reduce_to_units(row)[1] for row in weights])
    if not (lines := find_confounded_lines(_select_units(positions, design), unit_weights)):
        return model

    recordings = encode_levels(get_factor_column(animals, "recording"))
    if is_available is not None:
        is_other = ~np.isin(levels, levels[design.is_used]) & is_available & is_well
        is_other &= np.isin(recordings, recordings[design.is_used])
        design = _add_rows(animals, design, is_other)
    # An effect of the edge on a change within animals is one that differs between recordings.
    edges = recordings if design.is_paired else np.zeros_like(recordings)
    edge_columns = {
        f"edge {code}": (positions.is_edge & (edges == code)).astype(float)
        for code in np.unique(edges[design.is_used])
    }
    with_edge = pd.concat([covariates, pd.DataFrame(edge_columns, covariates.index)], axis=1)
    model = _build_base_model(animals, design, levels, contrasts.shape[1], with_edge)
    effects = "edge, row and column effects"
    if not model.regression.is_estimable(contrasts):
        model = _build_base_model(animals, design, levels, contrasts.shape[1], covariates)
        effects = "row and column effects, but cannot tell a group from an edge effect"
    directions = " and ".join(f"{name}s" for name in lines)
    description = design.description.partition(" The plates repeat")[0] + (
        f" {POSITION_PHRASE} {directions} of the plate, so the test "
        f"allows for {effects}. If each group is one block of {directions}, a steady gradient "
        "across the plate is confounded with the group. A randomised layout avoids that, and has "
        "more power."
    )
    return replace(
        model,
        design=replace(design, description=description),
        positions=_select_units(positions, design),
        confounded_lines=tuple(lines.items()),
    )


def _build_base_model(
    animals: pd.DataFrame,
    design: Design,
    levels: np.ndarray,
    level_count: int,
    covariates: pd.DataFrame,
) -> DesignModel:
    """Return the model of `design` without effects of position."""
    covariates = covariates if covariates.columns.empty else covariates[design.is_used]
    regression = build_regression(design, levels[design.is_used], level_count, covariates)
    occasions = np.zeros(len(design.units), int)
    if design.is_paired:
        # The occasion is the factor that varies within units, or failing that, the recording.
        names = [name for name in ("second", "group", "recording") if name in animals]
        factors = [encode_levels(animals[name])[design.is_used] for name in names]
        unit_count = design.units.max() + 1
        is_within = [
            encode_combinations(design.units, x).max() + 1 >= 1.9 * unit_count for x in factors
        ]
        occasions = factors[is_within.index(True)] if any(is_within) else levels[design.is_used]
    return DesignModel(design, regression, occasions[regression.first_rows])


def _select_units(positions: Positions, design: Design) -> Positions:
    """Return the `positions` of the first row of each unit of `design`."""
    first_rows = np.unique(design.units, return_index=True)[1]
    return positions.select(np.flatnonzero(design.is_used)[first_rows])


def _add_rows(animals: pd.DataFrame, design: Design, is_added: np.ndarray) -> Design:
    """Return `design`, whose unit is the animal, with the rows in the mask `is_added`."""
    is_used = design.is_used | is_added

    def encode_factor(name: str) -> np.ndarray:
        return encode_levels(encode_levels(get_factor_column(animals, name))[is_used])

    return replace(
        design,
        is_used=is_used,
        units=encode_factor("animal"),
        clusters=encode_factor("animal"),
        blocks={name: encode_factor(name) for name in design.blocks},
        replicates={name: encode_factor(name) for name in design.replicates},
    )


@dataclass(frozen=True)
class ModelFit:
    """The cell `means` and `residuals` of `model`, with a column for each endpoint."""

    model: DesignModel
    means: np.ndarray
    residuals: np.ndarray
    rounding_error: np.ndarray  # by endpoint

    def select_endpoint(self, index: int) -> ModelFit:
        """Return the fit of the endpoint at `index` alone."""
        arrays = (self.means, self.residuals, self.rounding_error)
        return ModelFit(self.model, *(values[..., [index]] for values in arrays))

    def estimate(
        self, weights: np.ndarray, df: float | None = None, *, is_balanced: bool = False
    ) -> Estimate:
        """Return the sum of the cell means times `weights`, with its error.

        `df` replaces the degrees of freedom of the robust variance, and saves computing them.
        `is_balanced` omits the corrections for small groups, in a joint test that has its own.
        """
        value = weights @ self.means
        value = np.where(np.abs(value) > self.rounding_error, value, 0.0)
        scores, df = self.compute_scores(weights, self.model.clusters, df)
        se, dfs = np.sqrt((scores**2).sum(axis=0)), np.full(len(value), df)
        if np.isnan(df):
            return Estimate(value, dfs, dfs, scores)
        if self.model.design.unit != "animal":
            return Estimate(value, se, dfs, scores)

        model = self.model
        loadings, unit_weights = model.reduce_to_units(weights)
        residuals = sum_by_code(model.units, loadings[:, None] * self.residuals)
        if not is_balanced and abs(weights.sum()) < 1e-6:  # a contrast, and not a mean
            dfs = correct_df(unit_weights, residuals, df)
            se = correct_for_skewness(unit_weights, residuals, value, se, dfs)
        if model.positions:
            predictors = sum_by_code(model.units, loadings[:, None] * model.regression.basis)
            lines = dict(model.confounded_lines)
            if result := estimate_position_variance(
                model.positions, lines, unit_weights, residuals, predictors
            ):
                # By chance, rows can agree better than their animals do. That is no evidence.
                position_se, position_df = np.sqrt(result[0]), result[1]
                margins = special.stdtrit([position_df, dfs], 0.975) * [position_se, se]
                is_wider = margins[0] > margins[1]
                se, dfs = np.where(is_wider, position_se, se), np.where(is_wider, position_df, dfs)
        return Estimate(value, se, dfs, scores)

    def compute_scores(
        self, weights: np.ndarray, clusters: np.ndarray, df: float | None = None
    ) -> tuple[np.ndarray, float]:
        """Return scores whose squares sum to the robust variance for `weights`, and its df.

        The df are `df` if given, and NaN if the `clusters` are too few to estimate the variance.
        """
        model, regression = self.model, self.model.regression
        if regression.df < 1:
            return np.zeros_like(self.residuals), np.nan
        if model.has_pooled_variance:
            return self.residuals * np.sqrt(weights @ weights / regression.df), regression.df
        corrected, is_saturated = correct_for_leverage(regression, weights, clusters)
        scores = sum_by_code(clusters, corrected[:, None] * self.residuals)
        if is_saturated.any():
            if model.design.unit != "animal" or clusters is not model.clusters:
                return scores, np.nan
            # An animal that is alone in its cell gets the pooled variance.
            total = np.sum(np.bincount(clusters, np.abs(weights))[is_saturated] ** 2)
            scores = np.vstack([scores, self.residuals * np.sqrt(total / regression.df)])
        return scores, df or compute_satterthwaite_df(regression, corrected[None], clusters)

    def test_heterogeneity(self, weights: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Return the factor over which the estimate for `weights` varies most, and the p-value.

        Both are by endpoint. With plates and clutches to choose from, the p-value is doubled.
        """
        model, p_values = self.model, {}
        factors = {
            codes.tobytes(): name for name, codes in reversed(model.design.replicates.items())
        }
        for name in factors.values():
            codes = model.design.replicates[name][model.regression.first_rows]
            p_values[name] = compute_heterogeneity_p(weights, self.residuals, model.units, codes)
        p_values = {name: p for name, p in p_values.items() if np.isfinite(p).any()}
        if not p_values:
            return [""] * self.means.shape[1], np.full(self.means.shape[1], np.nan)
        names, table = list(p_values), np.array(list(p_values.values()))
        indices = np.nan_to_num(table, nan=2).argmin(axis=0)
        return [names[index] for index in indices], (np.fmin.reduce(table) * len(names)).clip(max=1)


def check_replication(design: Design, unit_count: int) -> str:
    """Return a note if a group's `unit_count` is too small for a p-value, or else ""."""
    if unit_count > 1:
        return ""
    if design.unit == "animal":
        return "No p-value: a group has a single animal with a value."
    if design.is_paired:
        return (
            f"No p-value: with a single {design.unit}, a difference between the conditions is "
            "confounded with whatever else changed between them. Repeat it on more "
            f"{UNIT_PLURALS[design.unit]}, or test its interaction with a control group."
        )
    return (
        f"No p-value: a group has a single {design.unit}, so a difference between the groups "
        f"is confounded with one between {UNIT_PLURALS[design.unit]}."
    )
