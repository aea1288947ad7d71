"""Significant differences that are one finding, because their endpoints are near-duplicates."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from danioflow.endpoints.columns import EndpointColumn, Phase
from danioflow.stats.fdr import ALPHA

MIN_CORRELATION = 0.9
_MIN_ANIMAL_COUNT = 6  # with both values; fewer give so high a correlation by chance
_TEST_KEYS = ["a", "b", "within", "minus_within"]


class Finding(NamedTuple):
    """A significant `row` of a table of tests, with the others that add nothing to it."""

    row: Any
    other_phases: list[Phase]  # in which its endpoint differs in the same direction
    duplicates: list[Any]  # the rows of near-duplicate endpoints


def find_duplicate_findings(
    tests: pd.DataFrame, trials: pd.DataFrame, columns: Mapping[str, EndpointColumn]
) -> pd.Series:
    """Return for each row of `tests` the endpoint whose finding it repeats, or an empty string.

    Two significant differences of one contrast are one finding if their endpoints correlate by
    `MIN_CORRELATION` between the animals of `trials`, and differ in the directions that the
    correlation predicts. A pooled phase, and then the smaller p-value, represents the finding.
    """
    duplicate_of = pd.Series("", tests.index)
    significant = tests[tests["p_adjusted"] < ALPHA]
    if significant["endpoint"].nunique() < 2:
        return duplicate_of
    correlations = _correlate_within_cells(trials, list(significant["endpoint"].unique()))
    for _, rows in sort_by_evidence(significant, columns).groupby(_TEST_KEYS, sort=False):
        names, signs = list(rows["endpoint"]), np.sign(rows["estimate"].to_numpy())
        similarity = correlations.loc[names, names].to_numpy() * np.outer(signs, signs)
        representatives: list[int] = []
        for index, row_label in enumerate(rows.index):
            candidates = similarity[index, representatives]
            if (candidates >= MIN_CORRELATION).any():
                duplicate_of[row_label] = names[representatives[candidates.argmax()]]
            else:
                representatives.append(index)
    return duplicate_of


def group_findings(tests: pd.DataFrame, columns: Mapping[str, EndpointColumn]) -> list[Finding]:
    """Return the findings in the significant `tests` of one contrast.

    An endpoint has one finding for each direction, whatever its phases. `tests` are in the order
    of `sort_by_evidence`, and have the columns of comparisons.csv.
    """
    findings: list[Finding] = []
    by_direction: dict[tuple[str, bool], Finding] = {}
    by_name: dict[str, Finding] = {}
    for row in tests.itertuples():
        column = columns[row.endpoint]
        key = column.label_without_phase, row.estimate > 0
        if finding := by_direction.get(key):
            is_same = columns[finding.row.endpoint].label_without_phase == key[0]
            is_qualified = row.heterogeneity_p_adjusted < ALPHA or row.caveat
            if is_same and not (column.phase.pooled or is_qualified):
                finding.other_phases.append(column.phase)
        elif finding := by_name.get(row.duplicate_of):
            finding.duplicates.append(row)
        else:
            findings.append(finding := Finding(row, [], []))
        by_direction[key] = by_name[row.endpoint] = finding
    return findings


def sort_by_evidence(tests: pd.DataFrame, columns: Mapping[str, EndpointColumn]) -> pd.DataFrame:
    """Sort `tests` by p-value, with single periods after the pooled phases."""
    tests = sort_by_p_value(tests)
    is_period = [bool(columns[name].phase.pooled) for name in tests["endpoint"]]
    return tests.iloc[np.argsort(is_period, kind="stable")]


def sort_by_p_value(tests: pd.DataFrame) -> pd.DataFrame:
    """Sort `tests` by p, rounded so that equal ones, as of distance and speed, keep their order."""
    return tests.iloc[np.argsort([float(f"{p:.5e}") for p in tests["p"]], kind="stable")]


def _correlate_within_cells(trials: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Correlate the columns `names` within groups and plates, or 0 where too few rows allow it.

    Differences between groups or plates would make any two affected endpoints correlate.
    """
    keys = list(trials.filter(["group", "second"]))
    if trials.groupby([*keys, "plate"], observed=True).ngroups <= len(trials) / 2:
        keys.append("plate")
    residuals = trials[names] - trials.groupby(keys, observed=True)[names].transform("mean")
    # One wild animal would make a Pearson correlation near 1.
    return residuals.rank().corr(min_periods=_MIN_ANIMAL_COUNT).fillna(0)
