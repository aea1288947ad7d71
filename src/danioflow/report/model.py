"""The elements of the report."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from danioflow.core.errors import format_list
from danioflow.study.selection import format_exclusion_counts
from danioflow.study.summary import SelectionSummary

MAX_FINDINGS = 12  # in one list
_MAX_NOTES = 40


@dataclass(frozen=True)
class ReportFigure:
    """A figure on the page."""

    stem: Path  # of its PDF, SVG, PNG and CSV files
    caption: str


@dataclass(frozen=True)
class ReportTable:
    """A table on the page and in the workbook."""

    path: Path  # its CSV file, which also names its sheet in the workbook
    title: str
    content: pd.DataFrame
    view: pd.DataFrame  # the rows and columns on the page, with display headings
    is_collapsed: bool = False
    links: dict[str, Path] = field(default_factory=dict)  # pages, by the first cell of their rows


@dataclass(frozen=True)
class Section:
    """One analysis's part of the report."""

    title: str
    findings: list[str]  # from the default method alone
    notes: list[str] = field(default_factory=list)
    figures: list[ReportFigure] = field(default_factory=list)
    tables: list[ReportTable] = field(default_factory=list)
    methods: str = ""
    references: list[str] = field(default_factory=list)


def format_number(value: object) -> str:
    """Format `value` with three significant digits, and a missing value as a dash."""
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return "–"
    assert isinstance(value, int | float)
    if math.isfinite(value) and (value == int(value) or abs(value) >= 100) and abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def format_p_value(p: float) -> str:
    """Format `p` with two significant digits, as in "p = 0.012"."""
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def format_estimate(estimate: float, low: float, high: float) -> str:
    """Format `estimate`, followed by its 95% confidence interval if it has one."""
    interval = "" if pd.isna(low) else f", 95% CI {format_number(low)} to {format_number(high)}"
    return format_number(estimate) + interval


def describe_exclusions(animals: pd.DataFrame) -> str:
    """State how many of `animals` were analysed, and why the others were excluded."""
    count = int((animals["left_out"] == "").sum())
    text = f"{count:,} of the {len(animals):,} wells or tracks in these recordings were analysed."
    return text + (
        f" Left out: {format_exclusion_counts(animals)}." if count < len(animals) else ""
    )


def select_excluded(animals: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `animals` that have a reason for exclusion."""
    return animals[animals["left_out"] != ""]


def limit_findings(findings: list[str], table: str) -> list[str]:
    """Truncate `findings` to `MOST_FINDINGS`, and refer to the table named `table` for the rest."""
    remainder = f"{len(findings) - MAX_FINDINGS} more are in the table of {table}."
    return findings if len(findings) <= MAX_FINDINGS else [*findings[:MAX_FINDINGS], remainder]


def limit_notes(notes: Iterable[str]) -> list[str]:
    """Return the distinct, non-empty `notes`, at most `_MAX_NOTES`."""
    return [note for note in dict.fromkeys(notes) if note][:_MAX_NOTES]


def split_sentences(texts: Iterable[str]) -> Iterator[str]:
    """Yield each sentence of `texts`."""
    return (sentence for text in texts for sentence in re.split(r"(?<=\.) ", text))


def group_pair_notes(tests: pd.DataFrame) -> Iterator[str]:
    """Yield each sentence in the notes of `tests` once, with the pairs that it holds for."""
    pair_count = len(tests.drop_duplicates(["a", "b"]))
    pairs_by_sentence: dict[str, dict[str, None]] = {}
    for row in tests.itertuples():
        for sentence in filter(None, split_sentences([row.note])):
            pairs_by_sentence.setdefault(sentence, {})[f"{row.a} against {row.b}"] = None
    for sentence, pairs in pairs_by_sentence.items():
        subject = "Every pair" if len(pairs) == pair_count > 1 else format_list(pairs, 4)
        yield f"{subject}: {sentence}"


def describe_untested(a: str, b: str, tests: pd.DataFrame) -> str:
    """State why groups `a` and `b` were not tested, from the first note of `tests`."""
    return f"{a} against {b} cannot be tested. {tests['note'].iloc[0]}"


def format_test_units(tests: pd.DataFrame) -> str:
    """Name the experimental units of `tests`, to follow "the". Empty if no test was made."""
    return " or the ".join(unit for unit in tests["unit"].unique() if unit)


def describe_reference_and_unit(summary: SelectionSummary, tests: pd.DataFrame) -> list[str]:
    """Return a finding that names the reference and the unit of `tests`, or none for one group."""
    if len(summary.order) < 2:
        return []
    is_tested = tests["p"].notna()
    units = format_test_units(tests[is_tested] if is_tested.any() else tests)
    unit_clause = f", and the unit of replication is the {units}" * bool(units)
    return [f"The reference is {summary.format_group(summary.reference)}{unit_clause}."]


def format_covariates(names: Sequence[str]) -> str:
    """Return a clause that names the covariates `names`, if any."""
    return f", adjusted for {', '.join(names)}" if names else ""
