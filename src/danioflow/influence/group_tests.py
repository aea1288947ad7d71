"""Tests across trials: which partner leads, and whether influence differs between groups."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.regression.linear_model import OLS

from danioflow.influence.summary import OTHER_FISH
from danioflow.stats.design import infer_design
from danioflow.stats.fdr import ALPHA, adjust_p_values
from danioflow.stats.groups import iter_group_tests, list_pairs
from danioflow.stats.results import Labels, TestResult, tabulate_results
from danioflow.study.confounding import describe_confounding
from danioflow.study.model import TRACK_ID_COLUMNS

COLUMNS = (
    *("method", "test", "group", "source", "target", "a", "b", "within", "minus_within"),
    *("estimate", "se", "ci_low", "ci_high", "f", "df", "p", "p_adjusted", "n_a", "n_b"),
    *("leader", "unit", "design", "note"),
)
_INCOMING, _OUTGOING = "from_partner_bits", "to_partner_bits"
_PAIRED_DESIGN = (
    "The two directions of a trial are paired, and trials that share a fish or tank count once."
)


@dataclass(frozen=True)
class DirectionLabels(Labels):
    """The labels of a test of the transfer entropy from `source` to `target`."""

    source: str = ""
    target: str = ""
    group: str = ""  # for a test within one group


def run_group_tests(
    directions: pd.DataFrame, focal: pd.DataFrame, surrogates: pd.DataFrame
) -> pd.DataFrame:
    """Return the tests of the transfer entropies in `directions`, in bits, by both methods.

    `focal` has the group and design columns of each focal fish, and `surrogates` the transfer
    entropies from time-shifted replicas. The column `test` is one of the following, and each is a
    family for the default method's adjustment. The paper's method is not adjusted.

    direction: source to target, minus the reverse. chance: source to target, against zero.
    groups: source to target, in a minus in b. surrogate: the real replica minus shifted ones.
    """
    table = directions.drop(columns="group").merge(
        focal.astype(dict.fromkeys(TRACK_ID_COLUMNS, str)), on=TRACK_ID_COLUMNS
    )
    table = table[np.isfinite(table[_INCOMING].astype(float))]
    default, paper = (table[table["method"] == method] for method in ("default", "paper"))
    results = chain(
        _iter_within_group_tests(default),
        _iter_between_group_tests(default),
        _iter_paper_tests(paper, surrogates),
    )
    tests = tabulate_results(results, COLUMNS)
    is_default = tests["method"] == "default"
    tests["p_adjusted"] = tests[is_default].groupby("test")["p"].transform(adjust_p_values)
    tests["f"] = ((tests["estimate"] / tests["se"]) ** 2).mask(is_default)
    has_leader = (tests["test"] == "direction") & (tests["p_adjusted"].fillna(tests["p"]) < ALPHA)
    leaders = tests["source"].where(tests["estimate"] > 0, tests["target"])
    return tests.assign(leader=leaders.where(has_leader, ""))


def _iter_within_group_tests(table: pd.DataFrame) -> Iterator[TestResult]:
    """Yield the default method's `direction` and `chance` tests."""
    for labels, trials in _iter_dyads(table, "default"):
        forward, reverse = trials[_INCOMING], trials[_OUTGOING]
        result = _run_t_test(forward - reverse, trials, labels)
        # One direction is the larger even if both are at chance, so a leader must also exceed it.
        larger = forward if result.estimate > 0 else reverse
        above_chance = _run_t_test(larger, trials, labels, "greater")
        yield replace(result, p=np.maximum(result.p, above_chance.p))
    for (group, partner), trials in table.groupby(["group", "partner"], observed=True):
        for column, (source, target) in _get_directions(partner).items():
            # Among conspecifics, both directions average the same links.
            if partner != OTHER_FISH or column == _INCOMING:
                labels = DirectionLabels(
                    method="default", test="chance", group=group, source=source, target=target
                )
                result = _run_t_test(trials[column], trials, labels, "greater")
                yield replace(result, design="One-sided.")


def _iter_between_group_tests(table: pd.DataFrame) -> Iterator[TestResult]:
    """Yield the default method's `groups` tests."""
    if table.empty:
        return
    animals, directions = _average_over_partners(table)
    if reason := describe_confounding(animals):
        animals = animals.assign(**dict.fromkeys(directions, np.nan))
    for result in iter_group_tests(animals, [*directions], Labels(method="default", test="groups")):
        source, target = directions[result.labels.endpoint]
        labels = DirectionLabels(**vars(result.labels), source=source, target=target)
        yield replace(result, labels=labels, note=reason or result.note)


def _iter_paper_tests(table: pd.DataFrame, surrogates: pd.DataFrame) -> Iterator[TestResult]:
    """Yield the paper's `direction`, `groups` and `surrogate` tests."""
    for labels, trials in _iter_dyads(table, "paper"):
        yield _run_anova(trials[_INCOMING], trials[_OUTGOING], labels)
    animals, directions = _average_over_partners(table)
    for a, b in list_pairs(animals["group"]):
        for column, (source, target) in directions.items():
            first, second = (animals.loc[animals["group"] == group, column] for group in (a, b))
            labels = DirectionLabels(
                method="paper", test="groups", a=a, b=b, source=source, target=target
            )
            yield _run_anova(first, second, labels)
    for group, shifted in surrogates.dropna(subset="te_bits").groupby("group", sort=False):
        real = table.loc[(table["group"] == group) & (table["partner"] == "replica"), _INCOMING]
        labels = DirectionLabels(
            method="paper", test="surrogate", group=group, source="replica", target="fish"
        )
        yield _run_anova(real, shifted["te_bits"], labels)


def _run_anova(first: pd.Series, second: pd.Series, labels: Labels) -> TestResult:
    """Return the one-way ANOVA of two samples, whose F is the square of the result's t.

    Ten trials in each sample give F(1, 18).
    """
    result = TestResult(labels, first.mean() - second.mean(), n_a=len(first), n_b=len(second))
    values = np.concatenate([first, second]).astype(float)
    if len(first) and len(second) and len(values) > 2:
        fit = OLS(values, np.repeat([[1.0, 1.0], [1.0, 0.0]], [len(first), len(second)], 0)).fit()
        if fit.ssr >= 1e-24:
            result = replace(
                result, unit="animal", design="One-way ANOVA, unpaired and unadjusted."
            )
            return result.add_t_test(result.estimate, fit.bse[1], fit.df_resid)
    return replace(result, note="No p-value: too few trials that differ.")


def _run_t_test(
    values: pd.Series, trials: pd.DataFrame, labels: Labels, alternative: str = "two-sided"
) -> TestResult:
    """Return the t test of `values` against zero, on the means of independent sets of `trials`.

    `alternative` is scipy's, and applies to the p-value. The interval is always two-sided.
    """
    units = infer_design(
        trials[["individual", "plate", "vessel"]], np.ones(len(trials), bool)
    ).units
    means = np.bincount(units, values.to_numpy(float)) / np.bincount(units)
    result = TestResult(labels, means.mean(), unit="tank", n_a=len(means))
    if len(means) < 2:
        return replace(result, note="No p-value across trials: there is one independent trial.")
    if not np.ptp(means):
        return replace(result, note="No p-value across trials: they all give the same value.")
    test = stats.ttest_1samp(means, 0, alternative=alternative)
    result = result.add_t_test(result.estimate, stats.sem(means), float(test.df))
    return replace(result, p=test.pvalue, design=_PAIRED_DESIGN)


def _iter_dyads(table: pd.DataFrame, method: str) -> Iterator[tuple[DirectionLabels, pd.DataFrame]]:
    """Yield each set of trials that share a source and target, with its `direction` labels.

    Roles identify the source. In pairs without roles the track names do, if trials share them.
    """
    labels = DirectionLabels(method=method, test="direction")
    with_roles = table[table["partner"] != OTHER_FISH]
    for (group, partner), trials in with_roles.groupby(["group", "partner"], observed=True):
        yield replace(labels, group=group, source=partner, target="fish"), trials
    pairs = table[table["partner"] == OTHER_FISH].sort_values("animal", kind="stable")
    pairs = pairs[pairs.groupby("recording")["animal"].transform("size") == 2]
    pairs = pairs.assign(source=pairs.groupby("recording")["animal"].transform("first"))
    targets = pairs[pairs["animal"] != pairs["source"]]
    for (group, source, target), trials in targets.groupby(
        ["group", "source", "animal"], observed=True
    ):
        if len(trials) > 1:
            yield replace(labels, group=group, source=source, target=target), trials


def _get_directions(partner: str) -> dict[str, tuple[str, str]]:
    """Return the source and target of each column of transfer entropies with `partner`."""
    return {_INCOMING: (partner, "fish"), _OUTGOING: ("fish", partner)}


def _average_over_partners(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, tuple[str, str]]]:
    """Return one row for each fish, and the source and target of each averaged column."""
    partners = table["partner"].unique()
    means = table.groupby(TRACK_ID_COLUMNS)[[_INCOMING, _OUTGOING]].transform("mean")
    animals = table.assign(**means).drop_duplicates(TRACK_ID_COLUMNS)
    return animals, _get_directions(partners[0] if len(partners) == 1 else "partner")
