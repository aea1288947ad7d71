"""The report section of an influence analysis."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from danioflow.influence.freezing import FREEZING_WINDOW_S
from danioflow.influence.outputs import FIGURES, LINK_KEYS, LINK_RESULTS, MAX_NETWORKS, TABLES
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.summary import FOCAL, OTHER_FISH, ROLE_LABELS, InfluenceSummary, Scale
from danioflow.io.store import read_json
from danioflow.motion.gap_interpolation import MAX_MOVING_GAP_S
from danioflow.motion.swap_settings import describe_swap_method, describe_swap_note
from danioflow.report.builders import build_figures, build_tables
from danioflow.report.model import (
    Section,
    describe_exclusions,
    describe_reference_and_unit,
    describe_untested,
    format_covariates,
    format_estimate,
    format_number,
    format_p_value,
    format_test_units,
    limit_findings,
    limit_notes,
    select_excluded,
)
from danioflow.stats.fdr import ALPHA
from danioflow.tables import read_csv

_REFERENCES = [
    "Butail S, Ladu F, Spinello D, Porfiri M (2014). Information flow in animal-robot "
    "interactions. Entropy 16:1315-1330. doi:10.3390/e16031315",
]


def build_section(directory: Path, settings: InfluenceSettings) -> Section:
    """Return the section for the results in `directory`, which were computed with `settings`."""
    summary = read_json(directory / "summary.json", InfluenceSummary)
    tables = {
        spec.name: read_csv(directory / f"{spec.name}.csv", ["given", "leader"]) for spec in TABLES
    }
    links, tests = (tables[name].query("method == 'default'") for name in ("trials", "tests"))
    directions = tests.query("test == 'direction'").itertuples()
    findings = [
        *limit_findings([_describe_direction(row, summary) for row in directions], "tests"),
        *limit_findings(list(_describe_groups(tests.query("test == 'groups'"), summary)), "tests"),
        *_describe_links(links, tables["estimators"]),
        *limit_findings(list(_describe_leaders(tables["leadership"])), "leadership"),
        *describe_reference_and_unit(summary, tests.query("test == 'groups'")),
    ]
    details = {
        "network": f"The first {MAX_NETWORKS} trials are shown."
        * (len(summary.trials) > MAX_NETWORKS),
        "series": f"The variable is {summary.quantity}.",
    }
    return Section(
        f"Influence: {directory.name}",
        findings,
        limit_notes(_generate_notes(links, tests, tables, summary, settings.max_delay_s)),
        build_figures(directory, FIGURES, details),
        build_tables(directory, TABLES, tables, _build_views(tables)),
        _describe_methods(settings, summary, tests, read_json(directory / "scale.json", Scale)),
        _REFERENCES,
    )


def _add_article(name: str) -> str:
    """Put "the" before a role, but not before the name of a track."""
    return f"the {name}" if name in (*ROLE_LABELS.values(), OTHER_FISH, "partner") else name


def _describe_direction(row: Any, summary: InfluenceSummary) -> str:
    scope = f"With {summary.compare} {row.group}" if summary.compare else "Across the trials"
    source, target = _add_article(row.source), _add_article(row.target)
    if pd.isna(row.p):
        return f"{scope}, the direction between {source} and {target} cannot be tested. {row.note}"
    statistics = (
        f"({row.source} to {row.target} minus the reverse, in bits per step: "
        f"{format_estimate(row.estimate, row.ci_low, row.ci_high)}; "
        f"n = {row.n_a:.0f}, adjusted {format_p_value(row.p_adjusted)})"
    )
    if not row.leader:
        return f"{scope}, neither {source} nor {target} is shown to lead {statistics}."
    leader, follower = (source, target) if row.estimate > 0 else (target, source)
    return f"{scope}, {leader} leads and {follower} follows {statistics}."


def _describe_groups(tests: pd.DataFrame, summary: InfluenceSummary) -> Iterator[str]:
    """Yield significant differences, null results against the reference, and interactions."""
    for pair, rows in tests[tests["within"] == ""].groupby(["a", "b"], sort=False):
        a, b = map(summary.format_group, pair)
        significant = rows[rows["p_adjusted"] < ALPHA]
        for row in significant.itertuples():
            yield (
                f"Influence from {_add_article(row.source)} to {_add_article(row.target)} is "
                f"{'stronger' if row.estimate > 0 else 'weaker'} in {a} than in {b} (in bits per "
                f"step: {format_estimate(row.estimate, row.ci_low, row.ci_high)}; "
                f"adjusted {format_p_value(row.p_adjusted)})."
            )
        if significant.empty and pair[1] == summary.reference:
            yield (
                describe_untested(a, b, rows)
                if rows["p"].isna().all()
                else f"No difference in influence is shown between {a} and {b}."
            )
    for row in tests[(tests["minus_within"] != "") & (tests["p_adjusted"] < ALPHA)].itertuples():
        yield (
            f"How {row.a} differs from {row.b} in influence from {_add_article(row.source)} to "
            f"{_add_article(row.target)} depends on {summary.second_factor} ({row.within} against "
            f"{row.minus_within}; adjusted {format_p_value(row.p_adjusted)})."
        )


def _describe_links(links: pd.DataFrame, estimators: pd.DataFrame) -> Iterator[str]:
    tested = links.dropna(subset="p")
    for (source_role, target_role), rows in tested.groupby(["source_role", "target_role"]):
        delays_s = rows.loc[rows["p_adjusted"] < ALPHA, "delay_s"]
        delay = f", at a median delay of {format_number(delays_s.median())} s" * bool(len(delays_s))
        yield (
            f"From {ROLE_LABELS[source_role]} to {ROLE_LABELS[target_role]}, {len(delays_s)} of "
            f"{len(rows)} links are significant within their trial{delay}."
        )
    if tested.empty:
        yield "No link could be tested: no two animals are tracked together for long enough."
    p_values = estimators.pivot(index=list(LINK_KEYS), columns="estimator", values="p_adjusted")
    if nonlinear_count := ((p_values["binned"] < ALPHA) & ~(p_values["gaussian"] < ALPHA)).sum():
        yield (
            f"The nonlinear estimator finds {nonlinear_count} of the {len(tested)} links that the "
            f"linear one does not; up to {ALPHA:.0%} may be found by chance."
        )


def _describe_leaders(leadership: pd.DataFrame) -> Iterator[str]:
    for recording, rows in leadership.dropna(subset="leadership").groupby("recording", sort=False):
        leader = next(rows.nlargest(1, "leadership").itertuples())
        if len(rows) > 2 and leader.leads:
            yield (
                f"In {recording}, {leader.animal} has the highest leadership "
                f"({format_number(leader.leadership)} bits per step): it leads {leader.leads} "
                f"of the {len(rows) - 1} others, and follows {leader.follows}."
            )


def _generate_notes(
    links: pd.DataFrame,
    tests: pd.DataFrame,
    tables: Mapping[str, pd.DataFrame],
    summary: InfluenceSummary,
    max_delay_s: float,
) -> Iterator[str]:
    yield from (describe_exclusions(tables["animals"]), *summary.notes)
    yield describe_swap_note(summary.swap_fraction)
    for row in tables["animals"].dropna(subset="frozen_share").itertuples():
        if row.left_out.startswith("frozen"):
            yield f"{row.animal} is frozen for {row.frozen_share:.0%} of the trial {row.recording}."
    for note, count in links.loc[links["note"] != "", "note"].value_counts().items():
        yield f"For {count} of the {len(links)} links: {note}"
    delays_s = links["longest_delay_s"]
    if len(truncated_s := delays_s[delays_s < max_delay_s - summary.step_s]):
        yield (
            f"In {len(truncated_s)} links the tracks are too short or too fragmented for delays of "
            f"{max_delay_s:g} s; the search stops as early as {truncated_s.min():.3g} s."
        )
    if count := int(tables["replicas"]["extrapolated"].sum()):
        yield f"The paths of {count} replicas are fitted on their first 10 s and extrapolated."
    focal_pair_count = sum(list(trial.roles.values()) == [FOCAL, FOCAL] for trial in summary.trials)
    if focal_pair_count > 1 and not (tests["test"] == "direction").any():
        yield "To test who leads across trials, give one fish of each pair `role: stimulus`."
    yield from tests.query("test == 'groups'")["design"]


def _build_views(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Return the tables that the report shows in part, or with both methods side by side."""
    test_keys = ["test", "group", "source", "target", "a", "b", "within", "minus_within"]
    tests = _join_methods(
        tables["tests"],
        test_keys,
        ["estimate", "ci_low", "ci_high", "p_adjusted", "leader"],
        {"estimate": "paper's estimate", "f": "paper's F", "p": "paper's p"},
    )
    paper_headings = {"te_bits": "paper's bits", "p": "paper's p"}
    return {
        "tests": tests.drop(columns=[key for key in test_keys if (tests[key] == "").all()]),
        "trials": _join_methods(
            tables["trials"], LINK_KEYS, [*LINK_RESULTS, "given"], paper_headings
        ),
        "animals": select_excluded(tables["animals"]),
    }


def _join_methods(
    table: pd.DataFrame, keys: Sequence[str], columns: list[str], paper_headings: dict[str, str]
) -> pd.DataFrame:
    """Join the default method's `columns` to the paper's, which `paper_headings` rename."""
    default = table.loc[table["method"] == "default", [*keys, *columns]]
    paper = table.loc[table["method"] == "paper", [*keys, *paper_headings]]
    joined = default.merge(paper.rename(columns=paper_headings), how="outer", on=list(keys))
    return joined.fillna({"leader": ""})


def _describe_methods(
    settings: InfluenceSettings, summary: InfluenceSummary, tests: pd.DataFrame, scale: Scale
) -> str:
    quantity = summary.quantity if settings.axis else summary.variable
    units = format_test_units(tests.query("test == 'groups'"))
    adjustment = format_covariates(settings.covariates)
    origin = " (chosen by a reconstruction of its expansion rates)" * (settings.scale != "fixed")
    return (
        f"Fish that stayed within {summary.freezing_distance:.3g} {summary.length_unit} in more "
        f"than {settings.max_freezing:.0%} of a trial's {FREEZING_WINDOW_S:g} s windows were "
        f"excluded as frozen. Transfer entropy was estimated from {quantity}, sampled every "
        f"{summary.step_s:.3g} s, by a Gaussian estimator, conditioned on the target's own past "
        f"(up to {settings.max_history_s:g} s, chosen by AIC), any other animals and events, and "
        "the level of a source that drifted. Only steps in which the target was observed were "
        f"predicted; in their past, gaps of up to {MAX_MOVING_GAP_S:g} s were interpolated. "
        f"{describe_swap_method(settings.trust_identities, summary.swap_fraction)} "
        f"The peak over delays of up to {settings.max_delay_s:g} s was tested against the peaks of "
        f"at least {settings.surrogates} surrogates, in which blocks of the target's residuals "
        "changed sign; effective transfer entropy is its excess over their mean. A binned "
        "estimator was also run, to detect nonlinear influence. "
        + "Directions were compared by a paired t test over independent trials, and a leader was "
        "named only if its influence also exceeded chance. "
        * bool((tests["test"] == "direction").any())
        + f"Groups were compared with the {units} as the unit{adjustment}. " * bool(units)
        + "P-values were adjusted by the Benjamini-Hochberg procedure, within each trial and "
        "within each type of test across trials. For the method of Butail et al. 2014, "
        f"{summary.quantity} was normalised, sampled every {scale.interval_s:.3g} s and put in "
        f"{scale.bins} bins{origin}, and compared by one-way ANOVA."
    )
