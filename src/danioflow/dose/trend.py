"""The trend with dose, and each dose against the control, as one family of tests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from danioflow.dose.effects import DoseEffects, estimate_dose_effects
from danioflow.stats.cells import build_cells
from danioflow.stats.compare import Difference
from danioflow.stats.design import get_factor_column
from danioflow.stats.fdr import ALPHA, adjust_p_values
from danioflow.stats.groups import (
    Comparison,
    flag_outliers,
    group_by_finite_rows,
    iter_crossed_comparisons,
)
from danioflow.stats.outliers import replace_outliers
from danioflow.stats.results import Labels, TestResult, tabulate_results
from danioflow.study.immobility import describe_driven_findings

COLUMNS = (
    *("endpoint", "test", "a", "b", "within", "minus_within", "estimate", "se", "ci_low"),
    *("ci_high", "p", "p_adjusted", "df", "unit", "n_a", "n_b", "design", "note", "outliers"),
    *("heterogeneity_factor", "heterogeneity_p", "heterogeneity_p_adjusted"),
)
REPLICATE_COLUMNS = (
    *("endpoint", "within", "heterogeneity_factor", "block", "estimate", "se", "ci_low"),
    *("ci_high", "p", "unit", "n_a", "n_b"),
)


def run_dose_tests(
    animals: pd.DataFrame, endpoints: Sequence[str], withheld: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Return the tests of each column in `endpoints`, with the `COLUMNS` of tests.csv.

    `animals` has `dose` (NaN outside the series) and `group`, whose first category is the control.
    The column `test` is trend (the change from one dose to the next), dose (a minus the control),
    other (a group that has no dose) or interaction. `withheld` has the reason for each endpoint
    that gets estimates only.
    """
    run_tests = partial(_tabulate_tests, endpoints=endpoints, withheld=withheld or {})
    tests = run_tests(animals)
    if "terminal_immobility" in animals:
        keys = ["endpoint", "test", "within", "minus_within", "a"]
        is_immobile = animals["terminal_immobility"] > 0
        notes = describe_driven_findings(animals, is_immobile, tests, run_tests, keys)
        notes = notes.mask(tests["endpoint"] == "terminal_immobility", "")
        tests["note"] = (tests["note"] + " " + notes).str.strip()
    return tests


def estimate_replicate_trends(animals: pd.DataFrame, tests: pd.DataFrame) -> pd.DataFrame:
    """Return each plate's or clutch's own trend, where they disagree on a trend in `tests`."""
    trends = tests[(tests["test"] == "trend") & (tests["heterogeneity_p_adjusted"] < ALPHA)]
    winsorized, tables = replace_outliers(animals, list(trends["endpoint"].unique()))[0], []
    for factor, rows in trends.groupby("heterogeneity_factor"):
        for block, table in winsorized.groupby(get_factor_column(animals, factor), observed=True):
            results = _iter_tests(table, list(rows["endpoint"].unique()))
            own = rows[["endpoint", "test", "within"]].merge(tabulate_results(results, COLUMNS))
            tables.append(
                own.dropna(subset="estimate").assign(heterogeneity_factor=factor, block=block)
            )
    return pd.concat(tables or [pd.DataFrame()]).reindex(columns=REPLICATE_COLUMNS)


def _tabulate_tests(
    animals: pd.DataFrame, endpoints: Sequence[str], withheld: Mapping[str, str]
) -> pd.DataFrame:
    order = {endpoint: index for index, endpoint in enumerate(endpoints)}
    results = sorted(_iter_tests(animals, endpoints), key=lambda r: order[r.labels.endpoint])
    tests = tabulate_results(
        (x.withhold(withheld.get(x.labels.endpoint, "")) for x in results), COLUMNS
    )
    # Each endpoint and series is also a family, or strong effects in other endpoints would raise
    # the false-positive rate of an endpoint that has none.
    families = tests.groupby(["endpoint", "within", tests["test"].isin(["trend", "dose"])])
    return tests.assign(
        p_adjusted=np.maximum(tests["p_adjusted"], families["p"].transform(adjust_p_values))
    )


def select_dosed_animals(table: pd.DataFrame, has_value: np.ndarray) -> tuple[pd.DataFrame, str]:
    """Return the rows in the mask `has_value` that have a dose, and a note if too few remain."""
    table = table[has_value & table["dose"].notna().to_numpy()]
    if not (table["group"] == table["group"].cat.categories[0]).any():
        return table, "No control animal has a value."
    return table, "" if table["dose"].nunique() > 1 else "No treated animal has a value."


def _iter_tests(animals: pd.DataFrame, endpoints: Sequence[str]) -> Iterator[TestResult]:
    """Yield each series' trends and its groups against the control, then the interactions."""
    control, *treated = animals["group"].cat.categories
    winsorized, outliers = replace_outliers(animals, endpoints)
    cells = build_cells(animals)
    for level, codes in cells.by_level.items():
        in_series = np.isin(cells.codes, list(codes.values()))
        for is_finite, names in group_by_finite_rows(animals, endpoints):
            labels = [Labels(b=control, within=level, endpoint=n, test="trend") for n in names]
            table, note = select_dosed_animals(winsorized, is_finite & in_series)
            if note:
                yield from (TestResult(endpoint_labels, note=note) for endpoint_labels in labels)
                continue
            effects = estimate_dose_effects(table[names].to_numpy(float), table)
            is_dosed = in_series & animals["dose"].notna().to_numpy()
            for result in _iter_trends(effects, labels):
                yield flag_outliers(result, outliers, is_dosed)
        for group in filter(codes.__contains__, treated if control in codes else ()):
            has_dose = animals["dose"][cells.codes == codes[group]].notna().all()
            comparison = Comparison(
                Labels(group, control, level, test="dose" if has_dose else "other"),
                winsorized,
                cells,
                [(codes[group], codes[control])],
            )
            yield from comparison.compute_tests(endpoints, outliers)
    pairs = [(group, control) for group in treated]
    for comparison in iter_crossed_comparisons(winsorized, Labels(test="interaction"), pairs):
        if comparison.labels.minus_within:
            yield from comparison.compute_tests(endpoints, outliers)


def _iter_trends(effects: DoseEffects, labels: Sequence[Labels]) -> Iterator[TestResult]:
    """Yield the slope of the dose means on dose rank, for the endpoint of each of `labels`.

    Ranks are used because a control at dose 0 has no log dose.
    """
    design, counts = effects.design, effects.counts
    result = TestResult(
        unit=design.unit,
        n_a=counts[1:].sum(),
        n_b=counts[0],
        design=design.description,
        note=effects.note,
    )
    ranks = np.arange(len(counts)) - (len(counts) - 1) / 2
    weights = ranks[1:] / (ranks @ ranks) @ effects.weights
    difference = Difference(result, design.is_used)
    if not effects.note:
        unknown = np.full(len(labels), np.nan)
        difference = replace(
            difference,
            estimate=effects.fit.estimate(weights),
            sd=(unknown, unknown),
            heterogeneity=effects.fit.test_heterogeneity(weights),
        )
    return (difference.compute_test(*column) for column in enumerate(labels))
