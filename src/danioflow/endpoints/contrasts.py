"""The tables of an analysis of endpoints: groups described and compared in each."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from danioflow.endpoints.collect import describe_immobility_findings
from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.duplicates import find_duplicate_findings
from danioflow.endpoints.family import select_columns
from danioflow.endpoints.group_statistics import clip_intervals, describe_groups, list_cell_keys
from danioflow.endpoints.pairs import find_controls, get_reference, list_compared_pairs
from danioflow.endpoints.replicates import build_replicates
from danioflow.endpoints.scales import SCALE_COLUMNS, scale_column, scale_endpoints
from danioflow.endpoints.settings import EndpointSettings
from danioflow.stats.factorial import run_factorial_tests
from danioflow.stats.groups import compare_groups
from danioflow.stats.outliers import winsorize_outliers

_FINGERPRINT_COLUMNS = [
    *("a", "b", "within", "endpoint", "measure", "phase"),
    *("effect_size", "effect_low", "effect_high", "p_adjusted", "heterogeneity_p_adjusted"),
    *("unit", "n_a", "n_b"),
]


class _Family(NamedTuple):
    """The endpoints of one analysis, on the scale on which they are compared."""

    trials: pd.DataFrame
    compared: pd.DataFrame  # `trials`, without the values of withheld columns
    columns: dict[str, EndpointColumn]  # by name
    metadata: pd.DataFrame  # the columns that result tables get, by endpoint

    def add_metadata(self, table: pd.DataFrame) -> pd.DataFrame:
        """Join `metadata` to the rows of `table`, and extend or replace their notes."""
        metadata = self.metadata.loc[table["endpoint"]].set_axis(table.index)
        notes = [
            self.columns[name].withheld or f"{note} {scale_note}".strip()
            for name, note, scale_note in zip(
                table["endpoint"],
                table.get("note", [""] * len(table)),
                metadata["note"],
                strict=True,
            )
        ]
        return table.assign(**metadata.assign(note=pd.Series(notes, table.index, str)))


def build_comparison_tables(
    trials: pd.DataFrame, columns: Sequence[EndpointColumn], settings: EndpointSettings
) -> dict[str, pd.DataFrame]:
    """Return the tables of the rule `endpoints_compare`, for the result of `select_endpoints`."""
    family = _prepare_family(trials, columns, settings)
    names, tests = list(family.columns), _compare_family(family, trials, settings)
    tested_names = [name for name, column in family.columns.items() if not column.withheld]
    tests["duplicate_of"] = find_duplicate_findings(tests, family.compared, family.columns)
    groups = clip_intervals(describe_groups(family.compared, names), family.columns)
    factorial = _rename_terms(run_factorial_tests(family.compared, tested_names), settings)
    animals = family.trials.groupby([*list_cell_keys(trials), "plate", "individual"], observed=True)
    return {
        "comparisons": tests,
        "fingerprint": _select_fingerprint_rows(tests, trials)[_FINGERPRINT_COLUMNS],
        "groups": family.add_metadata(groups),
        "values": animals[names].mean().reset_index(),
        "factorial": family.add_metadata(factorial),
        "replicates": family.add_metadata(build_replicates(family.compared, tests, family.columns)),
        "outliers": _list_outliers(family.compared, tested_names, family.columns),
    }


def build_comparisons(
    trials: pd.DataFrame, columns: Sequence[EndpointColumn], settings: EndpointSettings
) -> pd.DataFrame:
    """Return the comparisons of `build_comparison_tables` alone, without `duplicate_of`."""
    return _compare_family(_prepare_family(trials, columns, settings), trials, settings)


def compare_endpoints(
    trials: pd.DataFrame, names: list[str], pairs: str | None = None
) -> pd.DataFrame:
    """Test the columns `names` of `trials` as one family, in the `pairs` of the settings."""
    return compare_groups(trials, names, pairs=list_compared_pairs(trials, pairs))


def _prepare_family(
    trials: pd.DataFrame, columns: Sequence[EndpointColumn], settings: EndpointSettings
) -> _Family:
    selected = select_columns(trials, columns, settings)
    trials, scales = scale_endpoints(trials, [column.name for column in selected], settings)
    scaled = {
        column.name: scale_column(column, *scale)
        for column, scale in zip(selected, scales[SCALE_COLUMNS].to_numpy(), strict=True)
    }
    metadata = pd.DataFrame(
        [(column.endpoint, column.phase_name, column.unit.symbol) for column in scaled.values()],
        scales.index,
        ["measure", "phase", "value_unit"],
    )
    # A column without values gets no estimate, and does not count in the family.
    withheld = {column.name: np.nan for column in selected if column.withheld}
    return _Family(trials, trials.assign(**withheld), scaled, metadata.join(scales))


def _compare_family(
    family: _Family, trials: pd.DataFrame, settings: EndpointSettings
) -> pd.DataFrame:
    """Return the tests of `family`. `caveat` names terminal immobility if it drives a finding."""

    def compare_rows(rows: pd.DataFrame) -> pd.DataFrame:
        return compare_endpoints(
            family.compared.loc[rows.index], list(family.columns), settings.pairs
        )

    tests = family.add_metadata(compare_rows(trials))
    caveats = describe_immobility_findings(trials, tests, compare_rows).astype(str)
    return tests.assign(note=(tests["note"] + " " + caveats).str.strip(), caveat=caveats)


def _select_fingerprint_rows(tests: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Return each group against one control, within each level of any second factor.

    That is the reference, unless the group cannot be tested against it and has its own control.
    """
    reference, controls = get_reference(trials), find_controls(trials)
    tested = set(tests.loc[(tests["b"] == reference) & tests["p"].notna(), "a"])
    controls = {
        group: reference if group in tested else control
        for group, control in controls.items()
        if group in tested or group not in controls.values()
    }
    is_control = [controls.get(a) == b for a, b in zip(tests["a"], tests["b"], strict=True)]
    rows = tests[np.array(is_control, bool) & (tests["minus_within"] == "")]
    is_within = rows["within"] != ""
    return rows[is_within | ~rows["a"].isin(rows.loc[is_within, "a"])]


def _rename_terms(factorial: pd.DataFrame, settings: EndpointSettings) -> pd.DataFrame:
    """Name the terms after the sheets' columns, and add `test`: main effect or interaction."""
    first, second = settings.compare or "group", settings.second_factor or "second"
    terms = {"group": first, "second": second, "group:second": f"{first}:{second}"}
    table = factorial.assign(term=factorial["term"].map(terms))
    table.insert(
        2, "test", np.where(factorial["term"] == "group:second", "interaction", "main effect")
    )
    return table


def _list_outliers(
    trials: pd.DataFrame, names: list[str], columns: Mapping[str, EndpointColumn]
) -> pd.DataFrame:
    """Return the outliers in the columns `names`, each with its recording, animal and group."""
    outliers = winsorize_outliers(trials, names)[1].reset_index(drop=True)
    identifiers = trials.filter(["recording", "animal", "individual", "group", "second"])
    return (
        identifiers.iloc[outliers["row"].to_numpy(int)]
        .reset_index(drop=True)
        .join(outliers[["endpoint", "value", "winsorized"]])
        .assign(value_unit=[columns[name].unit.symbol for name in outliers["endpoint"]])
    )
