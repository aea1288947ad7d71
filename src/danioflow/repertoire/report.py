"""The report section of a repertoire analysis."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from danioflow.io.store import read_json
from danioflow.motion.gaps import MAX_GAP_S
from danioflow.repertoire.constants import (
    MAX_FILLED_GAP_S,
    MIN_RECOVERY,
    MOVING,
    OUTLIER,
    RESAMPLE_COUNT,
    STILL,
    UNTRACKED,
    format_candidate,
    format_state,
)
from danioflow.repertoire.outputs import (
    CLUSTER_FIGURES,
    PAPER_EXAMPLES_FIGURE,
    PAPER_FIGURES,
    TABLES,
)
from danioflow.repertoire.serialization import Repertoire
from danioflow.repertoire.settings import RepertoireSettings
from danioflow.repertoire.summary import RepertoireSummary
from danioflow.report.builders import build_figures, build_tables
from danioflow.report.model import (
    Section,
    describe_exclusions,
    describe_reference_and_unit,
    describe_untested,
    format_covariates,
    format_estimate,
    format_p_value,
    format_test_units,
    limit_findings,
    limit_notes,
    select_excluded,
)
from danioflow.report.pair_notes import describe_test_notes
from danioflow.stats.fdr import ALPHA
from danioflow.tables import read_csv

_MIN_RELIABLE_WINDOWS = 200
_SEPARATION_MARGIN, _RECOVERY_MARGIN = 0.15, 0.05  # a result this near its threshold is borderline
_REFERENCES = [
    "Zhang H, Lenaghan SC, Connolly MH, Parker LE (2013). Zebrafish larva locomotor activity "
    "analysis using machine learning techniques. International Conference on Machine Learning and "
    "Applications.",
    "Pihur V, Datta S, Datta S (2007). Weighted rank aggregation of cluster validation measures: "
    "a Monte Carlo cross-entropy approach. Bioinformatics 23:1607-1615.",
]


def build_section(directory: Path, settings: RepertoireSettings) -> Section:
    """Return the report section for the results in `directory`, computed with `settings`."""
    summary = read_json(directory / "summary.json", RepertoireSummary)
    repertoire = read_json(directory / "repertoire.json", Repertoire)
    tables = {
        spec.name: read_csv(directory / f"{spec.name}.csv", ["cluster", "state"]) for spec in TABLES
    }
    tests, counts = tables["comparisons"], summary.windows
    findings = [
        f"Of {sum(counts.values()):,} windows of {summary.window_s:g} s, {counts[MOVING]:,} had "
        f"movement, {counts[STILL]:,} were still, and {counts[UNTRACKED]:,} had too many gaps.",
        *_describe_clusters(tables["clusters"], repertoire, settings),
        *_describe_differences(tests, summary),
        *describe_reference_and_unit(summary, tests),
    ]
    notes = [
        describe_exclusions(tables["animals"]),
        *_describe_caveats(counts[MOVING], repertoire, settings, tables["candidates"]),
        *_describe_paper_ranking(tables["ranking"], read_csv(directory / "paper_clusters.csv")),
        *summary.notes,
        *tests["design"],
        *describe_test_notes(tests, tests["state"].map(_format_time_in)),
    ]
    empty_columns = [column for column in ("within", "minus_within") if not any(tests[column])]
    views = {
        "comparisons": tests.drop(columns=["note", "design", "se", "df", *empty_columns]),
        "animals": select_excluded(tables["animals"]),
    }
    return Section(
        f"Repertoire: {directory.name}",
        findings,
        limit_notes(notes),
        build_figures(directory, (*CLUSTER_FIGURES, *PAPER_FIGURES, PAPER_EXAMPLES_FIGURE)),
        build_tables(directory, TABLES, tables, views),
        _describe_methods(settings, summary, repertoire, tests),
        _REFERENCES,
    )


def _describe_clusters(
    clusters: pd.DataFrame, repertoire: Repertoire, settings: RepertoireSettings
) -> Iterator[str]:
    count = len(repertoire.clusters)
    if not clusters["windows"].any():
        yield "No animal moved, so there is nothing to cluster."
        return
    if settings.saved:
        yield f"They were labelled with the clusters saved in {settings.saved}."
    elif repertoire.algorithm and repertoire.k:
        merged = ", after merging or dissolving the rest" * (repertoire.k != count)
        yield (
            f"{count} clusters are separated, and stable under resampling of "
            f"{repertoire.resampled} (from {format_candidate(repertoire.algorithm, repertoire.k)}"
            f"{merged})."
        )
    else:
        yield (
            f"No clusters are both separated and stable under resampling of "
            f"{repertoire.resampled}, so the moving windows are one cluster."
        )
    for row in clusters.itertuples():
        if row.cluster != OUTLIER or row.windows:
            name = f"Cluster {row.cluster}" if row.cluster.isdecimal() else row.cluster
            size = f"{row.windows:,} windows, {row.share_of_moving:.1%} of those with movement"
            yield f"{name} ({size}): {row.description}"


def _describe_differences(tests: pd.DataFrame, summary: RepertoireSummary) -> list[str]:
    findings = []
    for pair, rows in tests[tests["within"] == ""].groupby(["a", "b"], sort=False):
        a, b = map(summary.format_group, pair)
        clauses = [
            f"{'more' if row.estimate > 0 else 'less'} {_format_time_in(row.state)} (in percentage "
            f"points: {format_estimate(100 * row.estimate, 100 * row.ci_low, 100 * row.ci_high)}, "
            f"adjusted {format_p_value(row.p_adjusted)})"
            for row in rows[rows["p_adjusted"] < ALPHA].itertuples()
        ]
        if clauses:
            findings.append(f"Against {b}, {a} spends {'; '.join(clauses)}.")
        elif rows["p"].isna().all():
            findings.append(describe_untested(a, b, rows))
        elif pair[1] == summary.reference:
            findings.append(f"{a} and {b} do not differ significantly in any share of time.")
    interactions = tests[(tests["minus_within"] != "") & (tests["p_adjusted"] < ALPHA)]
    findings += [
        f"How {row.a} differs from {row.b} in {_format_time_in(row.state)} depends on "
        f"{summary.second_factor} ({row.within} against {row.minus_within}, adjusted "
        f"{format_p_value(row.p_adjusted)})."
        for row in interactions.itertuples()
    ]
    return limit_findings(findings, "comparisons")


def _format_time_in(state: str) -> str:
    phrases = {STILL: "time still", OUTLIER: "time in outlying windows"}
    return phrases.get(state, f"time in {format_state(state)}")


def _describe_caveats(
    moving_count: int,
    repertoire: Repertoire,
    settings: RepertoireSettings,
    candidates: pd.DataFrame,
) -> Iterator[str]:
    if moving_count > settings.sample_windows:
        yield (
            f"The algorithms compare all pairs of windows, so they were fitted on a seeded random "
            f"sample of {settings.sample_windows:,}. All {moving_count:,} were then labelled."
        )
    if settings.saved or not moving_count:
        return
    if moving_count < _MIN_RELIABLE_WINDOWS:
        yield f"With only {moving_count} moving windows, distinct behaviours can go undetected."
    if repertoire.resampled != "animals":
        yield "The animals are too few to resample, so these clusters may be specific to them."
    if (count := candidates["apart"].max()) > len(repertoire.clusters):
        yield f"Up to {count} clusters were separated, but not all were stable under resampling."
    if direction := classify_borderline(repertoire, candidates):
        yield (
            f"The result is borderline: a few more animals could give {direction} clusters. Look "
            "at the example tracks, and at candidates.csv."
        )


def classify_borderline(repertoire: Repertoire, candidates: pd.DataFrame) -> str:
    """Return how the cluster count could change: `more`, `fewer`, `more or fewer`, or "".

    It could rise if a cluster of the `candidates` narrowly failed a threshold, and fall if one in
    `repertoire` narrowly passed.
    """
    count = len(repertoire.clusters)
    max_merged_score = candidates.loc[candidates["apart"] >= count, "joined_apartness"].max()
    max_recovery = candidates.loc[candidates["apart"] > count, "least_recovery"].max()
    is_possible = {
        "more": max_merged_score > 1 - _SEPARATION_MARGIN
        or max_recovery > MIN_RECOVERY - _RECOVERY_MARGIN,
        "fewer": count > 1
        and (
            candidates["least_apartness"].iloc[0] < 1 + _SEPARATION_MARGIN
            or min(c.recovery or 1 for c in repertoire.clusters) < MIN_RECOVERY + _RECOVERY_MARGIN
        ),
    }
    return " or ".join(direction for direction in is_possible if is_possible[direction])


def _describe_paper_ranking(ranking: pd.DataFrame, sizes: pd.DataFrame) -> Iterator[str]:
    rows = ranking[ranking["method"] == "paper"]
    if names := [format_candidate(row.algorithm, row.k) for row in rows.itertuples()]:
        yield (
            f"The paper's method ranks {', '.join(names)} highest. The first has clusters of "
            f"{', '.join(map(str, sizes['windows']))} windows. That method always reports "
            "clusters, and its measures favour partitions that isolate a few outliers."
        )


def _describe_methods(
    settings: RepertoireSettings,
    summary: RepertoireSummary,
    repertoire: Repertoire,
    tests: pd.DataFrame,
) -> str:
    text = (
        f"Tracks were sampled every {summary.step_s:.3g} s and cut into windows of "
        f"{summary.window_s:g} s. Gaps of up to {MAX_FILLED_GAP_S:g} s were filled, and of up to "
        f"{MAX_GAP_S:g} s if the animal rested. Windows that were still, or had under "
        f"{settings.least_tracked:.0%} of their steps tracked, were counted but not clustered. "
        "The others were described by the "
        f"twelve features of Zhang et al. (2013), for wells of radius {summary.radius:.3g} "
        f"{summary.unit} and a jitter of {summary.jitter:.2g} {summary.unit}. "
    )
    if settings.saved:
        text += f"Each was assigned to its most probable cluster in {settings.saved}."
    else:
        text += (
            f"The z-scores of {repertoire.fitted_windows:,} windows were clustered by k-means, "
            "PAM, UPGMA, DIANA, SOM, SOTA and Gaussian mixtures for k = 2 to 8. Each candidate's "
            "clusters were refined in speed, time moving, number of moves, and total and net turn, "
            "and merged until a valley in density separated every pair. The candidate with the "
            f"most clusters of mean Jaccard index {MIN_RECOVERY} or more, over {RESAMPLE_COUNT} "
            f"resamples of the {repertoire.resampled}, was used to label all windows."
        )
    if units := format_test_units(tests):
        text += (
            " Groups were compared in pairs on each animal's shares of time"
            f"{format_covariates(settings.covariates)}, with the {units} as the unit. P-values are "
            "two-sided, and adjusted over all pairs and states by the Benjamini-Hochberg procedure."
        )
    return text
