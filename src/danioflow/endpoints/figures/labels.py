"""The labels by which figures arrange the rows of a result table."""

from collections.abc import Iterable

import pandas as pd

from danioflow.endpoints.columns import ALL_TIME, EndpointColumn
from danioflow.figures.groups import wrap_label


def add_labels(table: pd.DataFrame, columns: Iterable[EndpointColumn]) -> pd.DataFrame:
    """Add `label`, `phase_label`, `is_period` and `is_dark` for each row's `endpoint`."""
    labels = pd.DataFrame(
        {
            "endpoint": column.name,
            "label": column.label_without_phase,
            "phase_label": column.phase.label,
            "is_period": bool(column.phase.pooled),
            "is_dark": column.phase.is_dark,
        }
        for column in columns
    )
    return table.merge(labels, how="left", on="endpoint")


def drop_periods(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows of single periods, unless their endpoint has no other phase."""
    return table[~table["is_period"] | table.groupby("label")["is_period"].transform("all")]


def append_phase_to_label(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with labels such as "sleep, dark"."""
    suffix = (", " + table["phase_label"]).where(table["phase_label"] != ALL_TIME.label, "")
    return table.assign(label=table["label"] + suffix)


def format_title(label: str, width: int) -> str:
    """Return `label` with a capital first letter, in up to two lines of `width` characters."""
    return wrap_label(label[:1].upper() + label[1:], width, 2)
