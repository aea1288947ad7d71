"""The report section of a response analysis."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from danioflow.io.store import read_json
from danioflow.report.builders import build_figures, build_tables
from danioflow.report.model import (
    MAX_FINDINGS,
    Section,
    describe_exclusions,
    describe_reference_and_unit,
    format_covariates,
    format_estimate,
    format_p_value,
    format_test_units,
    group_pair_notes,
    limit_findings,
    limit_notes,
    select_excluded,
    split_sentences,
)
from danioflow.report.specs import ACTIVITY_TRACE
from danioflow.response.model import Fit
from danioflow.response.outputs import AMOUNTS_FIGURE, CONTRASTS_FIGURE, RESPONSE_FIGURE, TABLES
from danioflow.response.settings import ResponseSettings
from danioflow.response.summary import ResponseSummary
from danioflow.stats.description import describe_replicates, describe_tests
from danioflow.stats.factorial import TERMS as FACTORIAL_TERMS
from danioflow.stats.fdr import ALPHA
from danioflow.tables import read_csv

_REFERENCE = (
    "Liu Y, Ma P, Cassidy PA, et al. (2017). Statistical analysis of zebrafish locomotor behaviour "
    "by generalized linear mixed models. Scientific Reports. doi:10.1038/s41598-017-02822-w"
)


def build_section(directory: Path, settings: ResponseSettings) -> Section:
    """Return the report section for the results in `directory`, which `settings` produced."""
    summary = read_json(directory / "summary.json", ResponseSummary)
    fits = read_json(directory / "fits.json", dict[str, Fit])
    tables = {spec.name: read_csv(directory / f"{spec.name}.csv") for spec in TABLES}
    default, paper = (tables["contrasts"].query(f"method == '{m}'") for m in ("default", "paper"))
    findings = (
        _describe_contrasts(default, tables["replicates"], summary)
        if len(default)
        else [_describe_single_group(tables["groups"], summary)]
    )
    notes = [
        describe_exclusions(tables["animals"]),
        *summary.notes,
        *split_sentences(default["design"]),
        *fits["default"].notes,
        *group_pair_notes(default),
    ]
    contrast_figures = [CONTRASTS_FIGURE] if len(summary.order) > 1 else []
    details = {
        "response": f"The window is {summary.window_s:g} s, in bins of {summary.bin_s:g} s."
        + (" The grey background marks darkness." if summary.dark else ""),
        "contrasts": f"The reference is {summary.format_group(summary.reference)}.",
    }
    views = {
        "contrasts": default.merge(paper, "left", ["a", "b", "term"], suffixes=("", "_paper")),
        "factorial": tables["factorial"].replace({"effect": _name_effects(summary)}),
        "animals": select_excluded(tables["animals"]),
    }
    return Section(
        f"Response: {directory.name}",
        [
            *findings,
            *_describe_interactions(tables["interactions"], summary),
            *describe_reference_and_unit(summary, default),
        ],
        limit_notes(notes),
        build_figures(
            directory, [RESPONSE_FIGURE, *contrast_figures, AMOUNTS_FIGURE, ACTIVITY_TRACE], details
        ),
        build_tables(directory, TABLES, tables, views),
        _describe_model(settings, summary) + _describe_tests(settings, default),
        [_REFERENCE],
    )


def _name_effects(summary: ResponseSummary) -> dict[str, str]:
    """Return the display name of each effect in factorial.csv."""
    names = (summary.compare, summary.second_factor, f"{summary.compare} × {summary.second_factor}")
    return dict(zip(FACTORIAL_TERMS, map(str, names), strict=True))


def _describe_contrasts(
    contrasts: pd.DataFrame, replicates: pd.DataFrame, summary: ResponseSummary
) -> list[str]:
    """Return the findings for the pairs of groups in `contrasts`, the significant ones first.

    `replicates` has the estimates of the plates or clutches that disagree.
    """
    significant, others, omitted_count = [], [], 0
    pairs = contrasts.groupby(["a", "b"], sort=False)
    for pair, rows in sorted(pairs, key=lambda item: item[0][1] != summary.reference):
        a, b = map(summary.format_group, pair)
        terms = {row.term: row for row in rows.itertuples()}
        odds = _format_odds_ratio(terms["level"]) if "level" in terms else ""
        caveats = "".join(f" {text}" for text in _iter_caveats(rows, replicates))
        if rows["p"].isna().all():
            others.append(
                f"{a} against {b} cannot be tested{f' ({odds})' if odds else ''}. "
                + rows["note"].iloc[0]
            )
        elif clauses := list(_iter_effect_clauses(terms, summary)):
            significant.append(f"Against {b}, {a} {'; '.join(clauses)}.{caveats}")
        elif pair[1] == summary.reference or caveats:
            size = odds or _format_amount(terms["amount"], summary)
            others.append(
                f"No difference is shown between {a} and {b}{f' ({size})' if size else ''}."
                + caveats
            )
        else:
            omitted_count += 1
    omitted = f"No difference is shown in {omitted_count} other pair{'s' * (omitted_count > 1)}."
    return limit_findings(significant + others, "contrasts") + ([omitted] if omitted_count else [])


def _iter_caveats(rows: pd.DataFrame, replicates: pd.DataFrame) -> Iterator[str]:
    """Yield the sentences that qualify the finding for one pair's contrasts, `rows`."""
    disagreeing = replicates.merge(rows[["a", "b", "term"]]).groupby("term", sort=False)
    for term, estimates in list(disagreeing)[:1]:
        yield describe_replicates(estimates, f"in {term}")
    yield from dict.fromkeys(x for x in split_sentences(rows["note"]) if "immobility" in x)


def _format_odds_ratio(row: Any) -> str:
    if pd.isna(row.odds_ratio):
        return ""
    return f"odds ratio {format_estimate(row.odds_ratio, row.odds_ratio_low, row.odds_ratio_high)}"


def _format_amount(row: Any, summary: ResponseSummary) -> str:
    if pd.isna(row.estimate):
        return ""
    size = format_estimate(row.estimate, row.ci_low, row.ci_high)
    return f"difference in mean activity, in {summary.activity_unit}: {size}"


def _iter_effect_clauses(terms: dict[str, Any], summary: ResponseSummary) -> Iterator[str]:
    """Yield a clause for each significant effect among one pair's contrasts, `terms`."""
    # The formatted p-value of each significant term.
    p = {
        t: f"adjusted {format_p_value(r.p_adjusted)}"
        for t, r in terms.items()
        if r.p_adjusted < ALPHA
    }
    direction = {term: "more" if row.estimate > 0 else "less" for term, row in terms.items()}
    if "level" in p and pd.isna(terms["level"].estimate):
        yield f"differs in how often it moves ({p['level']})"
    elif "level" in p:
        odds = _format_odds_ratio(terms["level"])
        yield f"is {direction['level']} likely to move ({odds}, {p['level']})"
    if "amount" in p:
        baseline = " relative to its baseline" if summary.baseline_s else ""
        amount = _format_amount(terms["amount"], summary)
        yield f"is {direction['amount']} active{baseline} ({amount}, {p['amount']})"
    if time_course := [f"{term}: {p[term]}" for term in ("slope", "curvature") if term in p]:
        yield f"has a different time course ({'; '.join(time_course)})"
    elif "overall" in p and "level" not in p:
        yield f"differs in its response as a whole ({p['overall']})"


def _describe_interactions(table: pd.DataFrame, summary: ResponseSummary) -> list[str]:
    interactions = table[table["minus_within"] != ""]
    if interactions["p"].isna().all():
        return []
    significant = interactions[interactions["p_adjusted"] < ALPHA].sort_values("p_adjusted")
    return [
        f"How {row.a} differs from {row.b} depends on {summary.second_factor} ({row.within} "
        f"against {row.minus_within}; {row.term}, adjusted {format_p_value(row.p_adjusted)})."
        for row in significant.drop_duplicates(["a", "b"]).head(MAX_FINDINGS).itertuples()
    ] or [f"No effect of {summary.compare} is shown to depend on {summary.second_factor}."]


def _describe_single_group(groups: pd.DataFrame, summary: ResponseSummary) -> str:
    moving, amount = (groups[groups["term"] == term].iloc[0] for term in ("share", "amount"))
    quantity = "change in activity from baseline" if summary.baseline_s else "mean activity"
    count = sum(summary.counts.values())
    return (
        f"In the {summary.window_s:g} s window, {count} animal{'s' * (count > 1)} moved in "
        f"{moving['estimate']:.0%} of bins. The {quantity} was "
        f"{format_estimate(*amount[['estimate', 'ci_low', 'ci_high']])} ({summary.activity_unit})."
    )


def _describe_model(settings: ResponseSettings, summary: ResponseSummary) -> str:
    """Return the Methods sentence on the mixed model."""
    after = f" after {' or '.join(summary.stimuli)}" if summary.stimuli else ""
    bin_count = round(summary.window_s / summary.bin_s)
    is_spline = settings.time == "spline" and bin_count > 3
    curve = {1: "one level", 2: "a line in time"}.get(
        bin_count, f"{'a natural cubic spline' if is_spline else 'a quadratic'} in time"
    )
    factors = " and ".join(name for name in (summary.compare, summary.second_factor) if name)
    engine = "lme4" if settings.engine == "lme4" else "danioflow"
    return (
        f"Activity in the {summary.window_s:g} s{after} was scored as moved or not in each "
        f"{summary.bin_s:g} s bin, and fitted by a binomial mixed model (logit link, Laplace "
        f"approximation, in {engine}; after Liu et al. 2017) with {curve}"
        f"{f' for each {factors}' if factors else ''}{format_covariates(settings.covariates)}, and "
        "random intercepts for animal and, where there were several, plate."
    )


def _describe_tests(settings: ResponseSettings, contrasts: pd.DataFrame) -> str:
    """Return the Methods sentences on `contrasts`, after a space, if there are any."""
    if contrasts.empty:
        return ""
    baseline = (
        f" less its mean over the {settings.baseline_s:g} s before" if settings.baseline_s else ""
    )
    fallback = (
        " (or, where the model gave no estimate, on its proportion of bins with movement)"
        if contrasts.query("term == 'level'")["estimate"].isna().any()
        else ""
    )
    return (
        " Groups were compared in pairs on each animal's jackknife pseudo-values of that "
        f"curve{fallback}, and on its mean activity{baseline}, with the "
        f"{format_test_units(contrasts)} as the unit. "
        "P-values are two-sided, and adjusted over all pairs and terms by the "
        f"Benjamini-Hochberg procedure. {describe_tests(contrasts)}"
    ).rstrip()
