"""Endpoints as a table with a row for each animal, and a typed description of each column."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd
from msgspec.structs import replace

from danioflow.endpoints.columns import ALL_TIME, EndpointColumn
from danioflow.endpoints.definitions import list_endpoint_names
from danioflow.study.model import TRACK_ID_COLUMNS


class EndpointTable(NamedTuple):
    """`values` has identifying columns, then each of `columns`. NaN means not measured."""

    values: pd.DataFrame
    columns: list[EndpointColumn]

    def write(self, path: str | Path) -> None:
        """Save as a Parquet file, with `columns` in its metadata."""
        values = self.values.copy()
        values.attrs = {"columns": msgspec.to_builtins(self.columns)}
        values.to_parquet(path)


def read_table(path: str | Path) -> EndpointTable:
    """Return the table that `EndpointTable.write` saved at `path`."""
    values = pd.read_parquet(path)
    return EndpointTable(values, msgspec.convert(values.attrs.pop("columns"), list[EndpointColumn]))


def list_names(columns: Iterable[EndpointColumn]) -> list[str]:
    """Return the names that `columns` have in a table."""
    return [column.name for column in columns]


def build_definitions(columns: Iterable[EndpointColumn]) -> pd.DataFrame:
    """Return definitions.csv, with a row for each of `columns`."""
    return pd.DataFrame(
        [
            (c.name, c.definition, c.unit.symbol, c.endpoint, c.phase_name, c.label, c.analysis)
            for c in columns
        ],
        columns=["column", "definition", "unit", "endpoint", "phase", "label", "analysis"],
    )


def build_table(
    animals: Sequence[str],
    measurements: Iterable[tuple[EndpointColumn, np.ndarray]],
    diagnostics: Mapping[str, np.ndarray] | None = None,
) -> EndpointTable:
    """Return a row for each of `animals`, and the first non-empty measurement of each name.

    An endpoint that can be undefined keeps an empty column for the whole time. `diagnostics` become
    columns of `values` that are no endpoints.
    """
    values, columns = {}, []
    for column, measured in measurements:
        is_declared = column.undefined_if and column.phase == ALL_TIME
        if column.name not in values and (is_declared or np.isfinite(measured).any()):
            values[column.name] = _round_values(measured)
            columns.append(column)
    table = pd.DataFrame({"animal": list(animals), **values, **(diagnostics or {})})
    return EndpointTable(table, columns)


def _round_values(values: np.ndarray) -> np.ndarray:
    """Round to 12 digits, or a test would take errors from the order of summation for variation."""
    finite = np.where(np.isfinite(values), values, np.nan)
    return np.array([float(f"{value:.12g}") for value in finite.tolist()])


def stack_recordings(recordings: Mapping[str, EndpointTable]) -> EndpointTable:
    """Concatenate the tables of `recordings`, by name, and add the column `recording`.

    An endpoint that the recordings measure in different ways gets a column for each variant.
    """
    if not recordings:
        return EndpointTable(pd.DataFrame(columns=TRACK_ID_COLUMNS, dtype=str), [])
    variants = _assign_variants(column for table in recordings.values() for column in table.columns)
    values = pd.concat(
        [
            table.values.rename(
                columns={column.name: variants[column].name for column in table.columns}
            ).assign(recording=name)
            for name, table in recordings.items()
        ],
        ignore_index=True,
    )
    order = [*list_endpoint_names(), *(column.endpoint for column in variants)]
    columns = sorted(variants.values(), key=lambda column: order.index(column.endpoint))
    columns = [column for column in columns if not _is_only_period(values, column)]
    return EndpointTable(values[[*TRACK_ID_COLUMNS, *list_names(columns)]], columns)


def _assign_variants(columns: Iterable[EndpointColumn]) -> dict[EndpointColumn, EndpointColumn]:
    """Map each distinct column to a copy whose name is unique.

    A way of measuring has the same variant in every phase, even in one that no other way has.
    """
    methods = {column: replace(column, phase=ALL_TIME) for column in columns}
    by_name = defaultdict(list)
    for method in dict.fromkeys(methods.values()):
        by_name[method.name].append(method)
    variants: dict[EndpointColumn, str] = {}
    for homonyms in (homonyms for homonyms in by_name.values() if len(homonyms) > 1):
        variants |= zip(homonyms, _make_variant_names(homonyms), strict=True)
    return {
        column: replace(column, variant=variants.get(method, ""))
        for column, method in methods.items()
    }


def _make_variant_names(columns: list[EndpointColumn]) -> list[str]:
    """Return a suffix for each column: its unit, or else the unique words of its definition."""
    if len({column.unit.symbol for column in columns}) == len(columns):
        phrases = ["in " + column.unit.symbol.replace("%", "percent") for column in columns]
    else:
        texts = [re.findall(r"[\w.]*\w", f"{c.definition} {c.unit.symbol}") for c in columns]
        common = set(texts[0]).intersection(*texts)
        phrases = [" ".join([word for word in text if word not in common][:6]) for text in texts]
    # Definitions that differ only in a number differ in a bin, a step or a window.
    phrases = [re.sub(r"^([\d.]+)$", r"in \1 s", phrase) for phrase in phrases]
    slugs = [re.sub(r"\W+", "_", phrase).strip("_") for phrase in phrases]
    numbered = [f"kind_{number}" for number in range(1, len(slugs) + 1)]
    return slugs if len(set(slugs)) == len(slugs) else numbered


def _is_only_period(values: pd.DataFrame, column: EndpointColumn) -> bool:
    """Whether a period duplicates its pooled phase, as `dark_1` does with a single night."""
    pooled = column.phase.pooled and values.get(replace(column, phase=column.phase.pooled).name)
    return values[column.name].equals(pooled)
