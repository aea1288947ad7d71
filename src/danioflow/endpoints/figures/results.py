"""All figures of an analysis of endpoints, from its result tables."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.figures.fingerprint import draw_fingerprint
from danioflow.endpoints.figures.replicates import draw_replicates
from danioflow.endpoints.figures.values import draw_values
from danioflow.endpoints.scales import scale_columns
from danioflow.study.summary import SelectionSummary

TABLE_NAMES = ("fingerprint", "values", "groups", "outliers", "replicates")


def draw_figures(
    tables: Mapping[str, pd.DataFrame], columns: Sequence[EndpointColumn], summary: SelectionSummary
) -> Iterator[tuple[str, Figure]]:
    """Yield the name and figure for `tables`, which has `TABLE_NAMES`. `columns` are unscaled."""
    scaled = scale_columns(columns, tables["groups"])
    selected = [column for column in columns if column.name in scaled]
    yield "fingerprint", draw_fingerprint(tables["fingerprint"], selected, summary)
    yield "values", draw_values(tables, selected, summary)
    yield "replicates", draw_replicates(tables["replicates"], list(scaled.values()), summary)
