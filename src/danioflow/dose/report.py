"""The report's section for a dose series."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from danioflow.core.errors import format_list
from danioflow.dose.outputs import CURVES_FIGURE, POTENCY_FIGURE, TABLES
from danioflow.dose.potency import SECOND_PHASE_P
from danioflow.dose.series import NO_CURVE, NO_RESPONSE, NOT_TESTED, POOR_FIT
from danioflow.dose.settings import DoseSettings
from danioflow.dose.summary import DoseSummary, sort_by_response
from danioflow.io.store import read_json
from danioflow.report.builders import build_figures, build_tables
from danioflow.report.model import (
    Section,
    describe_exclusions,
    describe_reference_and_unit,
    format_covariates,
    format_number,
    format_p_value,
    format_test_units,
    limit_notes,
    select_excluded,
    split_sentences,
)
from danioflow.stats.description import describe_replicates, describe_tests
from danioflow.stats.fdr import ALPHA
from danioflow.stats.outliers import describe_outliers
from danioflow.tables import read_csv

_MAX_FINDINGS = 8
_SHAPE_PHRASES = {
    "rising": "rises with the dose",
    "falling": "falls with the dose",
    "rise then fall": "rises and then falls with the dose",
    "fall then rise": "falls and then rises with the dose",
    NO_CURVE: "responds to the dose",
}


def build_section(directory: Path, settings: DoseSettings) -> Section:
    """Return the section for the results in `directory`, which `settings` produced."""
    summary = read_json(directory / "summary.json", DoseSummary)
    tables = {spec.name: read_csv(directory / f"{spec.name}.csv") for spec in TABLES}
    potency, tests = tables["potency"], tables["tests"]
    significant = tests[tests["p_adjusted"] < ALPHA]
    trends = tests[tests["test"] == "trend"]
    designs = trends["design"].unique()
    has_potency = bool(potency[["ec50", "bmc"]].notna().any(axis=None))
    return Section(
        f"Dose response: {directory.name}",
        [
            *_iter_findings(potency, significant, tables["replicates"], summary),
            *_iter_other_effects(significant, summary),
            *describe_reference_and_unit(summary, tests),
        ],
        limit_notes(
            [
                describe_exclusions(tables["animals"]),
                *summary.notes,
                *split_sentences(designs),
                *_iter_outlier_notes(trends, summary),
            ]
        ),
        build_figures(directory, [CURVES_FIGURE] + [POTENCY_FIGURE] * has_potency),
        build_tables(directory, TABLES, tables, _build_views(tables, summary)),
        _describe_methods(settings, summary, tests),
    )


def _iter_findings(
    potency: pd.DataFrame, significant: pd.DataFrame, replicates: pd.DataFrame, summary: DoseSummary
) -> Iterator[str]:
    """Yield the responses, then the endpoints without a response, then those without a test."""
    potency = sort_by_response(potency)
    potency["label"] = _list_labels(potency, summary)
    responding = potency[~potency["shape"].isin([NO_RESPONSE, NOT_TESTED])]
    for fit in responding.head(_MAX_FINDINGS).itertuples():
        is_match = (significant["endpoint"] == fit.endpoint) & (significant["within"] == fit.within)
        yield " ".join(_describe_response(fit, significant[is_match], summary))
    for (endpoint, level), rows in list(replicates.groupby(["endpoint", "within"]))[:_MAX_FINDINGS]:
        label = summary.labels[endpoint] + f" ({level})" * bool(level)
        yield describe_replicates(rows, f"on the trend in {label}, for each step of dose")
    if labels := responding["label"].tolist()[_MAX_FINDINGS:]:
        yield f"A response is also shown in {format_list(labels)}."
    if labels := potency.loc[potency["shape"] == NO_RESPONSE, "label"].tolist():
        yield f"No response is shown, and so no potency is given, in {format_list(labels)}."
    for note, rows in potency[potency["shape"] == NOT_TESTED].groupby("note"):
        yield f"Not tested: {format_list(rows['label'])}. {note}"


def _iter_outlier_notes(trends: pd.DataFrame, summary: DoseSummary) -> Iterator[str]:
    """Yield a note for each set of outliers in `trends`, with the endpoints that have it."""
    for names, rows in trends[trends["outliers"] != ""].groupby("outliers", sort=False):
        labels = format_list(_list_labels(rows, summary))
        yield f"In {labels}: {describe_outliers(names.split(', '))}"


def _list_labels(table: pd.DataFrame, summary: DoseSummary) -> list[str]:
    """Return the label of each row's endpoint, with any level of the second factor."""
    pairs = table[["endpoint", "within"]].to_numpy()
    return [summary.labels[endpoint] + f" ({level})" * bool(level) for endpoint, level in pairs]


def _describe_response(fit: Any, significant: pd.DataFrame, summary: DoseSummary) -> Iterator[str]:
    """Yield the sentences for a row of potency.csv, given its `significant` tests."""
    trend, doses = (significant[significant["test"] == test] for test in ("trend", "dose"))
    evidence = "".join(f" (trend: adjusted {format_p_value(p)})" for p in trend["p_adjusted"])
    yield f"{fit.label[:1].upper()}{fit.label[1:]} {_SHAPE_PHRASES[fit.shape]}{evidence}."
    for direction, rows in doses.groupby(np.where(doses["estimate"] > 0, "higher", "lower")):
        yield (
            f"It is {direction} than the control at {summary.compare} {format_list(rows['a'], 12)}."
        )
    notes = split_sentences(significant["note"])
    yield from list(dict.fromkeys(x for x in notes if "immobility" in x))[:1]
    if fit.shape == NO_CURVE:
        yield fit.note
        return
    missing = []
    for key, label in (("ec50", "EC50"), ("bmc", "benchmark concentration")):
        value, low, high = (getattr(fit, key + suffix) for suffix in ("", "_low", "_high"))
        if np.isnan(value):
            missing.append(label)
        else:
            amount = f"{format_number(value)} {summary.unit}".strip()
            yield f"The {label} is {amount} (95% CI {_format_interval(low, high)})."
    if missing:
        yield f"These doses give no {' or '.join(missing)}."
    if POOR_FIT in fit.note:
        yield POOR_FIT


def _format_interval(low: float, high: float) -> str:
    if np.isinf(high):
        return f"{format_number(low)} or more"
    return (
        f"{format_number(low)} to {format_number(high)}"
        if low
        else f"{format_number(high)} or less"
    )


def _iter_other_effects(significant: pd.DataFrame, summary: DoseSummary) -> Iterator[str]:
    """Yield the findings for groups with no dose, such as a positive control, and interactions."""
    for group, rows in significant[significant["test"] == "other"].groupby("a", sort=False):
        yield f"{group} differs from the control in {format_list(_list_labels(rows, summary))}."
    endpoints = significant.loc[significant["test"] == "interaction", "endpoint"].unique()
    if labels := [summary.labels[endpoint] for endpoint in endpoints]:
        yield f"The effect of the dose depends on {summary.second_factor} in {format_list(labels)}."


def _build_views(
    tables: Mapping[str, pd.DataFrame], summary: DoseSummary
) -> dict[str, pd.DataFrame]:
    """Return the parts of `tables` that the page shows, without blank columns."""
    definitions = tables["definitions"]
    views = {
        **tables,
        "definitions": definitions[definitions["column"].isin(list(summary.labels))],
        "animals": select_excluded(tables["animals"]),
    }
    return {
        name: view.loc[:, (view != "").any()].replace(np.inf, "no limit")
        for name, view in views.items()
    }


def _describe_methods(settings: DoseSettings, summary: DoseSummary, tests: pd.DataFrame) -> str:
    doses = ", ".join(f"{dose:g}" for dose in dict.fromkeys(summary.doses.values()))
    separately = f", separately for each {summary.second_factor}" if summary.second_factor else ""
    benchmark = (
        f"{settings.benchmark_percent:g}% of the control's mean"
        if settings.benchmark_percent
        else f"{settings.benchmark_sd:g} SD of the control animals within plates"
    )
    errors = f"{describe_tests(tests)} ".lstrip()
    subject = "endpoints were" if len(summary.units) > 1 else "endpoint was"
    return (
        f"{len(summary.units)} {subject} analysed at {summary.axis_label} {doses}{separately}. "
        f"Each dose was compared with the control ({summary.reference}), and a trend was tested as "
        "the slope of the doses' means on their ranks, in linear models with the "
        f"{format_test_units(tests) or 'animal'} as the unit, within plates where doses shared them"
        f"{format_covariates(settings.covariates)}. {errors}Two-sided p-values were adjusted by "
        f"the Benjamini-Hochberg procedure over all {tests['p'].count()} tests and within each "
        "endpoint, and the larger was kept. Where any test of an endpoint was significant, a Hill "
        "curve was fitted by least squares, with a second, opposing phase if that fitted better "
        f"(F test, p < {SECOND_PHASE_P}). The EC50 is the dose with half the curve's largest "
        "effect, and the benchmark concentration the lowest dose at which the curve departs from "
        f"the control by {benchmark}. Their 95% intervals are profile intervals that allow for "
        "unequal variances and for heterogeneity between plates."
    )
