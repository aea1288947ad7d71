"""The report's section for a comparison of endpoints."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from danioflow.core.errors import format_list
from danioflow.endpoints.columns import ALL_TIME, IMMOBILITY_NOTE_PREFIX, EndpointColumn
from danioflow.endpoints.duplicates import MIN_CORRELATION
from danioflow.endpoints.family import describe_withheld
from danioflow.endpoints.findings import FindingWriter
from danioflow.endpoints.outputs import (
    FINGERPRINT_FIGURE,
    LABEL_COLUMNS,
    REPLICATES_FIGURE,
    TABLES,
    VALUES_FIGURE,
)
from danioflow.endpoints.scales import SKIP_NOTES, describe_scales, is_log_ratio, scale_columns
from danioflow.endpoints.settings import EndpointSettings
from danioflow.io.store import read_json
from danioflow.report.builders import build_figures, build_tables
from danioflow.report.model import (
    Section,
    describe_exclusions,
    describe_reference_and_unit,
    format_covariates,
    format_number,
    format_test_units,
    limit_notes,
    select_excluded,
    split_sentences,
)
from danioflow.report.specs import ACTIVITY_TRACE
from danioflow.stats.description import describe_tests
from danioflow.stats.design import UNIT_PLURALS
from danioflow.study.summary import SelectionSummary
from danioflow.tables import read_csv

type Columns = Mapping[str, EndpointColumn]  # by name
type Tables = Mapping[str, pd.DataFrame]  # by name

_MAX_VALUE_COLUMNS = 10


def build_section(directory: Path, settings: EndpointSettings) -> Section:
    """Return the section for the results in `directory`, which `settings` produced."""
    summary = read_json(directory / "summary.json", SelectionSummary)
    tables = {
        name: read_csv(directory / f"{name}.csv", LABEL_COLUMNS)
        for name in (*(spec.name for spec in TABLES), "fingerprint")
    }
    tests, groups = tables["comparisons"], tables["groups"]
    unscaled = read_json(directory / "columns.json", list[EndpointColumn])
    columns = scale_columns(unscaled, groups)
    immobility = [note for note in summary.notes if note.startswith(IMMOBILITY_NOTE_PREFIX)]
    findings = [
        *FindingWriter(tables, columns, summary).list_findings(),
        *immobility,
        *describe_withheld(columns.values()),
        *_describe_outliers(tables["outliers"], columns),
        *describe_reference_and_unit(summary, tests),
        *_describe_controls(tables["fingerprint"], summary),
    ]
    notes = [
        describe_exclusions(tables["animals"]),
        *(note for note in summary.notes if note not in immobility),
        *split_sentences(tests.loc[tests["minus_within"] == "", "design"].unique()),
        *_iter_notes(tests, groups, columns),
        _describe_plan(
            tables["sample_size"], columns, set(groups["endpoint"][is_log_ratio(groups)])
        ),
    ]
    figures = [
        *[FINGERPRINT_FIGURE] * (len(summary.order) > 1),
        VALUES_FIGURE,
        *[REPLICATES_FIGURE] * bool(len(tables["replicates"])),
        ACTIVITY_TRACE,
    ]
    measured = [column for column in unscaled if column.name in columns]
    return Section(
        f"Endpoints: {directory.name}",
        findings,
        limit_notes(notes),
        build_figures(directory, figures, _build_caption_details(tables, summary)),
        build_tables(directory, TABLES, tables, _build_views(tables, columns)),
        f"{_describe_measures(measured)} {_describe_statistics(tables, settings)}",
    )


def _build_caption_details(tables: Tables, summary: SelectionSummary) -> dict[str, str]:
    units = tables["groups"]["unit"].unique()
    symbols = [f"A ring is the mean of one {unit}." for unit in units if unit in ("tank", "plate")]
    if len(tables["outliers"]):
        symbols.append("A cross is an outlier, and a triangle is one beyond the axis.")
    return {
        FINGERPRINT_FIGURE.name: f"The reference is {summary.format_group(summary.reference)}.",
        VALUES_FIGURE.name: " ".join(symbols),
    }


def _describe_controls(fingerprint: pd.DataFrame, summary: SelectionSummary) -> Iterator[str]:
    """Yield a sentence for each control in `fingerprint` other than the reference."""
    for control, groups in fingerprint.groupby("b", sort=False)["a"]:
        if control != summary.reference:
            yield (
                f"The control of {format_list(groups.unique())} is {control}, which shares its "
                f"plates; {summary.reference} does not."
            )


def _describe_outliers(outliers: pd.DataFrame, columns: Columns) -> list[str]:
    """Return a finding that names the animals with `outliers`, those with the most first."""
    if outliers.empty:
        return []
    animals = outliers.groupby(list(outliers.filter(["recording", "animal"])) or "individual")
    names = [
        f"{' '.join(keys)} ({format_list((columns[name].label for name in rows['endpoint']), 1)})"
        for keys, rows in sorted(animals, key=lambda item: -len(item[1]))
    ]
    return [
        f"Outliers, by recording and well or track: {format_list(names, 5)}. The tests take each "
        "at a less extreme value, which the table of outliers gives. Check these animals, and "
        "exclude any that was badly tracked."
    ]


def _iter_notes(tests: pd.DataFrame, groups: pd.DataFrame, columns: Columns) -> Iterator[str]:
    """Yield the endpoints that keep their scale, and the reasons for tests without a p-value."""
    endpoints = groups.drop_duplicates("endpoint")
    for note in SKIP_NOTES.values():
        if len(
            names := endpoints.loc[endpoints["note"].str.contains(note, regex=False), "endpoint"]
        ):
            yield f"{note} This holds for {format_list(columns[name].label for name in names)}."
    untested = tests[tests["p"].isna()]
    for endpoint, note in zip(untested["endpoint"], untested["note"], strict=True):
        reason = " ".join(
            text for text in split_sentences([note]) if text not in SKIP_NOTES.values()
        )
        if reason and not columns[endpoint].withheld:
            yield f"Some endpoints are not tested. {reason}"


def _describe_plan(plan: pd.DataFrame, columns: Columns, ratio_endpoints: set[str]) -> str:
    """Describe the first plan for a single test, if any, preferring a pooled phase to a period."""
    plan = plan[(plan["tests"] == 1) & ~plan["basis"].isin(["10% of the mean", "50% of the mean"])]
    plan = plan.dropna(
        how="all", subset=["units_per_group", "animals_per_group", "batches_per_group"]
    )
    if plan.empty:
        return ""
    row = min(
        plan.itertuples(),
        key=lambda row: row.basis != "asked for" and bool(columns[row.endpoint].phase.pooled),
    )
    column, batches = columns[row.endpoint], UNIT_PLURALS[row.batch]
    designs = {
        f"{UNIT_PLURALS.get(row.unit)} a group in the design of this study": row.units_per_group,
        f"animals a group, if groups of different animals share their {batches}": (
            row.animals_per_group
        ),
        f"{batches} of {row.animals_per_batch} a group, if each holds one group": (
            row.batches_per_group
        ),
    }
    sizes = (
        f"{format_number(float(size))} {text}" for text, size in designs.items() if pd.notna(size)
    )
    effect = (
        f"ratio of {format_number(math.exp(row.difference))}"
        if row.endpoint in ratio_endpoints
        else f"difference of {format_number(row.difference)}{column.unit.suffix}"
    )
    return (
        f"In the next experiment, one test of {column.label} with {row.power:.0%} power for a "
        f"{effect} ({row.basis}) needs {'; or '.join(sizes)}."
    )


def _build_views(tables: Tables, columns: Columns) -> dict[str, pd.DataFrame]:
    """Return the parts of `tables` that the page shows, without blank columns."""
    labels = {name: column.label for name, column in columns.items()}
    views = {
        **tables,
        "comparisons": tables["comparisons"].sort_values("p", kind="stable"),
        "replicates": tables["replicates"].replace({"block": {"": "pooled"}}),
        "groups": tables["groups"].drop(columns=["measure", "phase", "transform", "normalise"]),
        "sample_size": tables["sample_size"].query("tests == 1").drop(columns="tests"),
        "values": tables["values"].iloc[:, :_MAX_VALUE_COLUMNS].rename(columns=labels),
        "animals": select_excluded(tables["animals"]),
    }
    return {name: view.loc[:, (view != "").any()] for name, view in views.items()}


def _describe_measures(columns: list[EndpointColumn]) -> str:
    definitions = dict.fromkeys(
        column.label_without_phase.capitalize()
        + f" ({column.unit.symbol})" * bool(column.unit.symbol)
        + f": {column.description[:1].lower()}{column.description[1:]}"
        for column in columns
    )
    phases = list(dict.fromkeys(column.phase.label for column in columns))
    within = f", in these phases: {', '.join(phases)}" if phases != [ALL_TIME.label] else ""
    return f"Endpoints were measured for each animal{within}. {' '.join(definitions)}"


def _describe_statistics(tables: Tables, settings: EndpointSettings) -> str:
    tests, sentences = tables["comparisons"], describe_scales(settings)
    if not (test_count := tests["p"].count()):
        units = (UNIT_PLURALS[unit] for unit in tables["groups"]["unit"].unique() if unit)
        return " ".join(
            [*sentences, *(f"Intervals of means are based on {unit}." for unit in units)]
        )
    adjusted = [name for name in (settings.second_factor, *settings.covariates) if name]
    sentences += [
        "Groups were compared in pairs by two-sided t tests, with the "
        f"{format_test_units(tests.dropna(subset='p'))} as the unit{format_covariates(adjusted)}.",
        "Tests were made within any plates, tanks or clutches that the groups shared.",
        describe_tests(tests),
        f"P-values were adjusted over all {test_count:,} tests by the Benjamini-Hochberg "
        "procedure.",
        "Effect sizes are Hedges' g, with the SD between animals within groups and plates.",
    ]
    conditional_sentences = {
        "Main effects and the interaction were tested by F tests, adjusted as a separate family.": (
            tables["factorial"]["p"].count()
        ),
        "Whether a difference varied between plates or clutches was tested too, and adjusted as a "
        "separate family.": tests["heterogeneity_p_adjusted"].count(),
        "Differences in endpoints whose rank correlation within groups was at least "
        f"{MIN_CORRELATION:g} are reported as one finding.": (tests["duplicate_of"] != "").any(),
    }
    sentences += [text for text, holds in conditional_sentences.items() if holds]
    return " ".join(filter(None, sentences))
