"""One contrast between groups, tested on the experimental units of the design."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from danioflow.stats.design import UNIT_PLURALS, Design, encode_levels, infer_design
from danioflow.stats.effect_size import estimate_animal_sd
from danioflow.stats.model import (
    CONFOUNDED_NOTE,
    TOO_FEW_NOTE,
    Estimate,
    build_model,
    check_replication,
)
from danioflow.stats.regression import TOLERANCE
from danioflow.stats.results import Labels, TestResult

MAX_CONDITION_NUMBER = 1e9  # of the correlation matrix in a joint test
NO_VARIANCE_NOTE = "No p-value: the {} of each group do not vary."


@dataclass(frozen=True)
class Difference:
    """The first group minus the second, for each column of values."""

    # The unit, counts and design that all its tests share, with a note if no test is possible.
    base_result: TestResult
    is_used: np.ndarray  # mask of the rows of the compared groups that enter the test
    estimate: Estimate | None = None  # None if the groups are confounded
    sd: tuple[np.ndarray, np.ndarray] | None = None  # between animals, and its df
    heterogeneity: tuple[list[str], np.ndarray] | None = None  # the factor, and its p-value

    def compute_test(self, column_index: int, labels: Labels) -> TestResult:
        """Return the t test of the column at `column_index`, with `labels`."""
        if not (self.estimate and self.sd and self.heterogeneity):
            return replace(self.base_result, labels=labels)
        value, se, df = (values[column_index] for values in self.estimate[:3])
        result = replace(
            self.base_result,
            labels=labels,
            estimate=value,
            sd=self.sd[0][column_index],
            sd_df=self.sd[1][column_index],
            heterogeneity_factor=self.heterogeneity[0][column_index],
            heterogeneity_p=self.heterogeneity[1][column_index],
        )
        if result.note:
            return result
        if se == 0:
            return replace(result, note=NO_VARIANCE_NOTE.format(UNIT_PLURALS[result.unit]))
        return result.add_t_test(value, se, df)

    def compute_joint_test(self, labels: Labels) -> TestResult:
        """Return Hotelling's F test that the groups are equal in every column, with `labels`."""
        result = replace(self.base_result, labels=labels)
        if result.note or not self.estimate:
            return result
        value, se, dfs, scores = self.estimate
        term_count, norms = len(value), np.linalg.norm(scores, axis=0)
        df = dfs.min() - term_count + 1
        correlation = scores.T @ scores / np.outer(norms, norms).clip(1e-300)
        if (
            df < 2 - TOLERANCE
            or not norms.all()
            or np.linalg.cond(correlation) > MAX_CONDITION_NUMBER
        ):
            note = f"Too few {UNIT_PLURALS[result.unit]} for a joint test of {term_count} terms."
            return replace(result, note=note)
        t_squared = (value / se) @ np.linalg.solve(correlation, value / se)
        f_statistic = t_squared * df / (dfs.min() * term_count)
        return replace(result, df=df, p=special.fdtrc(term_count, df, f_statistic))


def estimate_difference(
    values: np.ndarray, animals: pd.DataFrame, in_first: np.ndarray, covariates: pd.DataFrame
) -> Difference:
    """Return the rows in the mask `in_first` minus the others, for each column of `values`.

    `animals` identifies each row (see `infer_design`), and `covariates` may have no columns.
    """
    design, contrast = infer_design(animals, in_first), np.array([-1.0, 1.0])
    return estimate_contrast(values, animals, design, in_first.astype(int), contrast, covariates)


def estimate_contrast(
    values: np.ndarray,
    animals: pd.DataFrame,
    design: Design,
    levels: np.ndarray,
    contrast: np.ndarray,
    covariates: pd.DataFrame,
    *,
    is_interaction: bool = False,
) -> Difference:
    """Return the `contrast` of the means of `levels` in `design`, for each column of `values`.

    `values`, `levels` and `covariates` have the rows of `animals`. `is_interaction` requires
    replication in every level, and not only on each side of `contrast`.
    """
    values = values.reshape(len(animals), -1)
    used_levels, is_finite = levels[design.is_used], np.isfinite(values).all(axis=1)
    sides = [contrast[used_levels] > 0, contrast[used_levels] < 0]
    sides += [used_levels == level for level in np.flatnonzero(contrast) if is_interaction]
    counts = [len(np.unique(design.units[mask])) for mask in sides]
    model = build_model(animals, design, levels, contrast[None], covariates, is_finite)
    result = TestResult(
        unit=design.unit, n_a=counts[0], n_b=counts[1], design=model.design.description
    )
    if not (contrast.any() and model.regression.is_estimable(contrast[None])):
        return Difference(replace(result, note=CONFOUNDED_NOTE.format("groups")), design.is_used)
    fit, weights = model.fit(values), model.regression.compute_weights(contrast)
    estimate, note = fit.estimate(weights), check_replication(design, min(counts))
    if not note and np.isnan(estimate.df).any():
        note = TOO_FEW_NOTE.format(UNIT_PLURALS[design.unit])
    individuals = encode_levels(animals["individual"])[design.is_used]
    return Difference(
        replace(result, note=note),
        design.is_used,
        estimate,
        estimate_animal_sd(values[design.is_used], individuals, used_levels, design),
        fit.test_heterogeneity(weights),
    )
