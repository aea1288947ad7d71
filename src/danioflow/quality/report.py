"""The report section of quality control, and the page of each recording."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from danioflow.core.errors import format_list
from danioflow.quality import outputs
from danioflow.quality.files import read_checks
from danioflow.quality.flags import FLAG_DESCRIPTIONS
from danioflow.quality.light import AFTER_END, MISMATCH_VERDICTS, NO_EVIDENCE, ON_TIME
from danioflow.quality.plates import MIN_PLATE_EFFECT_PERCENT
from danioflow.report.builders import build_figures, build_tables
from danioflow.report.model import ReportTable, Section, format_number, format_p_value, limit_notes
from danioflow.report.specs import TableSpec
from danioflow.study.selection import format_exclusion_counts

_RECORDING_FLAG_DESCRIPTIONS = {
    "light": "The light does not appear to change at the listed times",
    "edge": "Outer wells differ from inner ones",
    "plate": f"Activity differs by over {MIN_PLATE_EFFECT_PERCENT}% from that of comparable plates",
    "map": "Wells marked as empty are active",
}
_EXCLUSION_NOTE = (
    "A flag leaves no animal out. To leave one out, give the reason under `exclude` in the "
    "animals sheet."
)
_MAX_TRAJECTORY_FIGURES = 4  # those of the other recordings are only on their pages
_MAX_LIGHT_MISMATCHES = 8
_UNIT_HEADINGS = {"percent": "(%)", "s": "(s)"}


def build_section(directory: Path, animals: pd.DataFrame) -> Section:
    """Return the section for `directory` (results/qc) and the inclusion table `animals`."""
    recordings = read_checks(directory / "recordings.csv")
    metadata = read_checks(directory.parent / "recordings.csv")
    findings = [*_describe_flagged_animals(animals), *_describe_flagged_recordings(recordings)]

    figures = build_figures(directory, [outputs.RECORDINGS_FIGURE])
    for name in metadata.loc[metadata["length_unit"] != "", "recording"][:_MAX_TRAJECTORY_FIGURES]:
        details = {outputs.TRAJECTORIES_FIGURE.name: f"Recording: {name}."}
        figures += build_figures(directory / name, [outputs.TRAJECTORIES_FIGURE], details)

    estimates = recordings.filter(regex="^(?!.*_(low|high|p_adjusted)$)").dropna(axis=1, how="all")
    [overview] = _build_table(directory, outputs.RECORDINGS_TABLE, recordings, estimates)
    notable = animals[(animals["left_out"] != "") | (animals["flags"] != "")]
    tables = [
        replace(
            overview, links={name: directory / f"{name}.html" for name in metadata["recording"]}
        ),
        *_build_table(directory, outputs.ANIMALS_TABLE, animals, notable.drop(columns="analysed")),
        *_build_table(directory.parent, outputs.METADATA_TABLE, metadata, metadata),
    ]
    findings = [_describe_inclusion(animals), *(findings or ["No check raised a flag."])]
    return Section("Quality control", findings, [_EXCLUSION_NOTE], figures, tables)


def _describe_inclusion(animals: pd.DataFrame) -> str:
    included_count = (animals["left_out"] == "").sum()
    outcome = "were analysed" if animals["analysed"].any() else "can be analysed"
    return (
        f"{len(animals):,} wells or tracks were recorded, and {included_count:,} {outcome}."
        + f" Left out: {format_exclusion_counts(animals)}." * int(included_count < len(animals))
    )


def _describe_flagged_animals(animals: pd.DataFrame) -> Iterator[str]:
    included = animals[animals["left_out"] == ""]
    flagged = included.assign(flag=included["flags"].str.split()).explode("flag")
    for flag, count in flagged["flag"].value_counts().items():
        groups = flagged.loc[(flagged["flag"] == flag) & (flagged["group"] != ""), "group"]
        group_counts = format_list(f"{group}: {n:,}" for group, n in groups.value_counts().items())
        yield (
            f"Flagged, but not left out: {count:,} {flag} ({FLAG_DESCRIPTIONS[flag]})."
            + f" By group, {group_counts}." * bool(group_counts)
        )


def _describe_flagged_recordings(recordings: pd.DataFrame) -> Iterator[str]:
    for flag, description in _RECORDING_FLAG_DESCRIPTIONS.items():
        if names := recordings.loc[recordings["flags"].str.contains(flag), "recording"].tolist():
            yield f"{description} in {format_list(names)}."


def build_recording_pages(
    directory: Path,
    animals: pd.DataFrame,
    recordings: pd.DataFrame,
    lights: pd.DataFrame,
    metadata: pd.DataFrame,
) -> Iterator[Section]:
    """Yield each recording's page, from the tables of `check_study`. `directory` is results/qc."""
    indexed_tables = [(table, table.groupby("recording").indices) for table in (animals, lights)]
    for row in recordings.merge(metadata.drop(columns="animals"), on="recording").itertuples():
        checks, light = (
            table.take(indices.get(row.recording, [])).drop(columns="recording")
            for table, indices in indexed_tables
        )
        yield _build_page(directory / row.recording, row, checks.dropna(axis=1, how="all"), light)


def _build_page(directory: Path, row: Any, checks: pd.DataFrame, light: pd.DataFrame) -> Section:
    """Return the page of the recording whose checks and metadata are in `row`."""
    findings = [*_describe_animals(checks, row), *_describe_light(light), *_describe_plate(row)]
    figure_specs = [outputs.CHECKS_FIGURE, *[outputs.TRAJECTORIES_FIGURE] * bool(row.length_unit)]
    flagged_first = checks.sort_values("flags", key=lambda flags: flags == "", kind="stable")
    return Section(
        row.recording,
        findings,
        limit_notes(
            [f"Read as {row.format}: {format_number(row.duration_s)} s.", row.note, _EXCLUSION_NOTE]
        ),
        build_figures(directory, figure_specs),
        _build_table(directory, outputs.CHECKS_TABLE, checks, flagged_first)
        + _build_table(directory, outputs.LIGHT_TABLE, light, light),
    )


def _describe_animals(animals: pd.DataFrame, row: Any) -> Iterator[str]:
    exclusions = f" Left out: {format_exclusion_counts(animals)}." * (row.kept < row.animals)
    yield f"{row.kept} of {row.animals} wells or tracks can be analysed.{exclusions}"
    if not pd.isna(row.lost_percent):
        jumps = "" if pd.isna(row.jumps) else f" Jumps in their tracks: {format_number(row.jumps)}."
        sample_type = "frames" if row.length_unit else "bins"
        yield f"Of their {sample_type}, {format_number(row.lost_percent)}% are lost.{jumps}"
    for flag, description in FLAG_DESCRIPTIONS.items():
        if names := animals.loc[animals["flags"].str.contains(flag), "animal"].tolist():
            yield f"{flag.capitalize()} ({description}): {format_list(names, 24)}."


def _describe_light(light: pd.DataFrame) -> Iterator[str]:
    if not (planned_count := light["planned_s"].count()):
        detected = f"The video's {len(light)} changes of light are taken as the events. "
        yield detected * bool(len(light)) + "The events list no change of light to check."
    evidence = "The video" if (light["seen_in"] == "picture").any() else "The animals' activity"
    templates = {
        ON_TIME: evidence + " changes on time at {}.",
        NO_EVIDENCE: "{} cannot be checked: the recording does not show the light, and activity "
        "does not clearly change.",
        AFTER_END: "The recording ends before {}.",
    }
    for verdict, template in templates.items():
        if count := (light["verdict"] == verdict).sum():
            yield template.format(f"{count} of the {planned_count} listed changes of light")
    mismatches = light[light["verdict"].isin(MISMATCH_VERDICTS)]
    yield from map(_describe_light_mismatch, mismatches.head(_MAX_LIGHT_MISMATCHES).itertuples())
    if (remaining_count := len(mismatches) - _MAX_LIGHT_MISMATCHES) > 0:
        yield f"{remaining_count} more changes of light do not match the events; see the table."


def _describe_light_mismatch(row: Any) -> str:
    if pd.isna(row.planned_s):
        return f"The video shows {row.stimulus} at {row.seen_s:,.6g} s, which is not listed."
    observations = {"opposite": "shows the opposite", "not seen": "shows no change"}
    observation = observations.get(row.verdict, f"changes at {row.seen_s:,.6g} s")
    evidence = "video" if row.seen_in == "picture" else row.seen_in
    return f"{row.stimulus} is listed at {row.planned_s:,.6g} s, but the {evidence} {observation}."


def _describe_plate(row: Any) -> Iterator[str]:
    for effect, comparison in (
        ("edge", "Activity in outer wells against inner ones"),
        ("plate", "Activity against the median of comparable plates"),
    ):
        percent, low, high, p = (
            getattr(row, f"{effect}_{suffix}")
            for suffix in ("percent", "low", "high", "p_adjusted")
        )
        if not pd.isna(p):
            verdict = "Flagged" if effect in row.flags.split() else "Not flagged"
            yield (
                f"{comparison}, within groups: {percent:+.0f}% (95% CI {low:+.0f} to {high:+.0f}, "
                f"adjusted {format_p_value(p)}). {verdict}."
            )


def _build_table(
    directory: Path, spec: TableSpec, table: pd.DataFrame, view: pd.DataFrame
) -> list[ReportTable]:
    """Call `build_tables` for one `table`, with units in brackets in the headings of its `view`."""
    # A column with ": " is an analysis, whose name is the user's text and stays unchanged.
    headings = {
        name: name
        if ": " in name
        else " ".join(_UNIT_HEADINGS.get(word, word) for word in name.split("_"))
        for name in view
    }
    spec = replace(spec, headings=headings)
    return build_tables(directory, [spec], {spec.name: table}, {spec.name: view})
