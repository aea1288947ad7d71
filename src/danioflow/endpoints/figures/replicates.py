"""Forest plots of the differences on which plates or clutches disagree."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.figures.labels import format_title
from danioflow.endpoints.replicates import COMPARISON_KEYS
from danioflow.figures.groups import assign_group_colours, wrap_label
from danioflow.figures.layout import add_notes, create_panel_grid, draw_placeholder
from danioflow.study.summary import SelectionSummary

MAX_PANELS = 12
_MAX_LABELLED_ROWS = 30
_ROW_IN = 0.19


def draw_replicates(
    replicates: pd.DataFrame, columns: Sequence[EndpointColumn], summary: SelectionSummary
) -> Figure:
    """Draw a panel for each comparison in `replicates`, in that order, with a row for each block.

    `columns` describe its endpoints, in the units of the table.
    """
    if replicates.empty:
        return draw_placeholder("No plates or clutches disagree beyond chance")
    by_name, colours = {column.name: column for column in columns}, assign_group_colours(summary)
    comparisons = [rows for _, rows in replicates.groupby(COMPARISON_KEYS, sort=False)]
    panels = comparisons[:MAX_PANELS]
    row_count = min(_MAX_LABELLED_ROWS, max(map(len, panels)))
    column_count = 3 if replicates["block"].str.len().max() < 12 else 2
    figure, grid = create_panel_grid(len(panels), column_count, 1.0 + _ROW_IN * row_count)
    for axes, rows in zip(grid, panels, strict=True):
        a, b, level, endpoint = rows.iloc[0][COMPARISON_KEYS]
        _draw_estimates(axes, rows, colours[a])
        column, width = by_name[endpoint], 66 // column_count
        axes.set_title(
            format_title(column.label + f", {summary.second_factor} {level}" * bool(level), width),
            fontsize=8,
        )
        names = (wrap_label(summary.format_group(group), width // 2, 1) for group in (a, b))
        unit = f"\n({wrap_label(column.unit.symbol, width + 2, 2)})" * bool(column.unit.suffix)
        axes.set_xlabel(" − ".join(names) + unit)
    if len(comparisons) > len(panels):
        add_notes(figure, [f"The first {len(panels)} of {len(comparisons)} comparisons."])
    return figure


def _draw_estimates(axes: Axes, rows: pd.DataFrame, colour: str) -> None:
    """Draw each of `rows` with its interval. The row without a block is the pooled estimate."""
    y, is_pooled = np.arange(len(rows)), (rows["block"] == "").to_numpy()
    axes.axvline(0, color="0.6", linewidth=0.6)
    axes.hlines(y, rows["ci_low"], rows["ci_high"], list(np.where(is_pooled, "black", colour)))
    axes.scatter(rows["estimate"][~is_pooled], y[~is_pooled], 14, colour, zorder=3)
    axes.scatter(rows["estimate"][is_pooled], y[is_pooled], 16, "black", marker="D", zorder=3)
    is_labelled = is_pooled | (len(rows) <= _MAX_LABELLED_ROWS)
    labels = [
        f"{wrap_label(row.block, 20, 1) or 'pooled'} ({row.n_a:.0f}, {row.n_b:.0f})"
        for row in rows[is_labelled].itertuples()
    ]
    axes.set_yticks(y[is_labelled], labels, fontsize=7)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.locator_params("x", nbins=4)
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)
