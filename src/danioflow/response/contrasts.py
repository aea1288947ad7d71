"""Contrasts between every pair of groups, by the default method and by the paper's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from danioflow.response.model import TERMS, Fit, Layout, build_model_layout, get_coefficients
from danioflow.response.scores import compute_animal_scores
from danioflow.response.settings import ResponseSettings
from danioflow.stats.factorial import run_factorial_tests
from danioflow.stats.groups import (
    NO_COMMON_LEVEL_NOTE,
    Comparison,
    estimate_replicates,
    flag_outliers,
    iter_crossed_comparisons,
    iter_main_comparisons,
    list_pairs,
    share_reference,
)
from danioflow.stats.means import estimate_group_means
from danioflow.stats.outliers import Outlier, replace_outliers
from danioflow.stats.results import Labels, TestResult, tabulate_results
from danioflow.study.immobility import describe_driven_findings

COLUMNS = (
    *("method", "a", "b", "term", "estimate", "se", "ci_low", "ci_high", "p", "p_adjusted"),
    *("odds_ratio", "odds_ratio_low", "odds_ratio_high", "df", "unit", "n_a", "n_b"),
    *("design", "note", "outliers", "heterogeneity_factor", "heterogeneity_p"),
    "heterogeneity_p_adjusted",
)
INTERACTION_COLUMNS = (*COLUMNS[:3], "within", "minus_within", *COLUMNS[3:])
REPLICATE_COLUMNS = (
    *("a", "b", "term", "heterogeneity_factor", "block", "estimate", "se", "ci_low", "ci_high"),
    *("p", "unit", "n_a", "n_b"),
)
# These are never winsorised: where movement is rare, the extreme pseudo-values carry the variance.
_BINARY_SCORES = (*TERMS, "share")
_NO_ODDS_NOTE = "No log odds, because the model has no estimate for one of these groups."


def build_contrast_tables(
    windows: pd.DataFrame, fits: Mapping[str, Fit], settings: ResponseSettings
) -> dict[str, pd.DataFrame]:
    """Return the tables contrasts, interactions, factorial, replicates, groups and amounts.

    `fits` holds the model of `windows` for each of the `METHODS`. If `windows` has the column
    `withheld`, its sentence replaces every test of the default method.
    """
    layout = build_model_layout(windows, settings, "default")
    scores = compute_animal_scores(windows, fits["default"], layout)
    withheld = str(windows["withheld"].iloc[0]) if "withheld" in windows else ""
    paper = compute_paper_contrasts(fits["paper"], build_model_layout(windows, settings, "paper"))
    default = compute_default_contrasts(scores, layout.terms, withheld)
    if "is_immobile" in scores:
        run_tests = partial(compute_default_contrasts, terms=layout.terms)
        notes = describe_driven_findings(
            scores, scores["is_immobile"], default, run_tests, ["a", "b", "term"]
        )
        default["note"] = (default["note"] + " " + notes).str.strip()
    winsorized, outliers = replace_outliers(scores, ["amount"])
    crossed = iter_crossed_comparisons(winsorized, Labels(method="default"))
    terms = [term for term in layout.terms if term in TERMS]
    replicates = estimate_replicates(
        scores, default.rename(columns={"term": "endpoint"}), _BINARY_SCORES
    )
    factorial = run_factorial_tests(scores, [] if withheld else [*terms, "amount"], _BINARY_SCORES)
    animals = scores.groupby(list(scores.filter(["second", "group", "individual"])), observed=True)
    return {
        "contrasts": pd.concat([default, paper], ignore_index=True),
        "interactions": _build_contrast_table(
            (x.withhold(withheld) for x in _iter_default_tests(crossed, layout.terms, outliers)),
            INTERACTION_COLUMNS,
        ),
        "factorial": factorial.rename(columns={"term": "effect", "endpoint": "term"}),
        "replicates": replicates.rename(columns={"endpoint": "term"})[list(REPLICATE_COLUMNS)],
        "groups": _describe_groups(scores, [*terms, "share", "amount"]),
        "amounts": share_reference(animals[["share", "amount"]].mean().reset_index()),
    }


def compute_default_contrasts(
    scores: pd.DataFrame, terms: tuple[str, ...], withheld: str = ""
) -> pd.DataFrame:
    """Return the default method's contrasts of the animals' `scores`, in `terms` and in amount.

    `withheld` is the reason for giving estimates without tests, if there is one.
    """
    scores, outliers = replace_outliers(scores, ["amount"])
    results = _iter_default_tests(
        iter_main_comparisons(scores, Labels(method="default")), terms, outliers
    )
    return _build_contrast_table((result.withhold(withheld) for result in results), COLUMNS)


def compute_paper_contrasts(fit: Fit, layout: Layout) -> pd.DataFrame:
    """Return the contrasts of the paper's method, from its model's `fit` and `layout`."""
    return _build_contrast_table(_iter_paper_tests(fit, layout), COLUMNS)


def _iter_default_tests(
    comparisons: Iterable[Comparison], terms: tuple[str, ...], outliers: Sequence[Outlier]
) -> Iterator[TestResult]:
    """Yield the tests of the curve and of the amount, for each of `comparisons`.

    `outliers` are the scores that were winsorised.
    """
    for comparison in comparisons:
        labels = replace(comparison.labels, term="amount")
        if not comparison.differences:
            yield TestResult(labels, note=NO_COMMON_LEVEL_NOTE)
            continue
        difference = comparison.estimate_difference(["amount"])
        amount = (
            difference.compute_test(0, labels)
            if difference
            else TestResult(labels, note="No animal of one group has a baseline.")
        )
        for result in (*_iter_curve_tests(comparison, terms), amount):
            result = replace(result, labels=replace(result.labels, endpoint=result.labels.term))
            yield flag_outliers(result, outliers, comparison.is_compared)


def _iter_curve_tests(comparison: Comparison, terms: tuple[str, ...]) -> Iterator[TestResult]:
    """Yield a test of each of `terms` other than a spline's, then the joint test of all.

    If a group has no log odds, the level is tested on the proportion of bins with movement.
    """
    term_labels = [replace(comparison.labels, term=term) for term in terms if term in TERMS]
    overall_labels = replace(comparison.labels, term="overall")
    has_log_odds = comparison.animals["level"][comparison.is_compared].notna().all()
    if has_log_odds and (difference := comparison.estimate_difference(terms)):
        yield from (difference.compute_test(*column) for column in enumerate(term_labels))
        yield difference.compute_joint_test(overall_labels)
    elif difference := comparison.estimate_difference(["share"]):
        test = difference.compute_test(0, term_labels[0])
        untested = replace(difference.base_result, note=_NO_ODDS_NOTE)
        note = test.note or "The p-value compares the share of bins with movement."
        yield replace(
            untested, labels=test.labels, p=test.p, df=test.df, note=f"{_NO_ODDS_NOTE} {note}"
        )
        yield from (replace(untested, labels=each) for each in (*term_labels[1:], overall_labels))


def _iter_paper_tests(fit: Fit, layout: Layout) -> Iterator[TestResult]:
    """Yield Wald tests on the paper's model, in which bins are independent given the well."""
    groups, term_count = layout.labels["group"], len(layout.terms)
    curves = dict(zip(groups, get_coefficients(fit, layout), strict=True))
    for a, b in list_pairs(groups):
        *term_results, overall_result = results = [
            TestResult(Labels(a, b, term=term, method="paper"), unit="bin")
            for term in (*layout.terms, "overall")
        ]
        estimates = curves[a] - curves[b]
        if np.isnan(estimates).any():
            yield from (replace(result, note=_NO_ODDS_NOTE) for result in results)
            continue
        contrast = np.kron(
            (groups == a).to_numpy(float) - (groups == b).to_numpy(), np.eye(term_count)
        )
        covariance = contrast @ np.array(fit.covariance) @ contrast.T
        for result, estimate, variance in zip(
            term_results, estimates, np.diag(covariance), strict=True
        ):
            yield replace(result.add_t_test(estimate, np.sqrt(variance), np.inf), df=np.nan)
        chi_squared = estimates @ np.linalg.solve(covariance, estimates)
        yield replace(overall_result, p=special.chdtrc(term_count, chi_squared))


def _describe_groups(scores: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Return each group's mean in the `columns` of `scores`, adjusted as the tests are."""
    means = estimate_group_means(scores, columns, _BINARY_SCORES)
    return means.rename(columns={"endpoint": "term", "mean": "estimate"}).filter(
        [
            "group",
            "second",
            "term",
            "animals",
            "estimate",
            "se",
            "ci_low",
            "ci_high",
            "unit",
            "units",
        ]
    )


def _build_contrast_table(results: Iterable[TestResult], columns: tuple[str, ...]) -> pd.DataFrame:
    """Return `results` as one family, with the odds ratio of each contrast in level."""
    table = tabulate_results(results, columns)
    level = table[["estimate", "ci_low", "ci_high"]].where(table["term"] == "level")
    with np.errstate(over="ignore"):
        table[["odds_ratio", "odds_ratio_low", "odds_ratio_high"]] = np.exp(level.to_numpy(float))
    return table
