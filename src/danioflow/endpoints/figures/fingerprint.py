"""A heat map of each group's effect size against the reference, in every endpoint."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.family import describe_withheld
from danioflow.endpoints.figures.labels import add_labels, append_phase_to_label, drop_periods
from danioflow.figures.groups import format_unit_counts, wrap_label
from danioflow.figures.layout import add_notes, draw_placeholder, fill_grid
from danioflow.figures.theme import WIDTH_IN, create_figure
from danioflow.stats.fdr import ALPHA
from danioflow.study.summary import SelectionSummary

_MAX_EFFECT = 2.0  # the limit of the colour scale in SDs, the same in every study
_MAX_PANELS = 4
_ROW_IN, _CHARACTER_IN, _COLOURBAR_IN, _MIN_PANEL_IN = 0.17, 0.064, 1.1, 1.7


def draw_fingerprint(
    fingerprint: pd.DataFrame, columns: Sequence[EndpointColumn], summary: SelectionSummary
) -> Figure:
    """Draw the table `fingerprint`, whose endpoints `columns` describe, with a row for each.

    A contrast is a group against its control, within one level of any second factor. Up to four
    get a panel each, with a column for each phase. More get a column each.
    """
    if fingerprint.empty:
        return draw_placeholder("One group: nothing to compare")
    table = add_labels(fingerprint, columns)
    table = table.sort_values("a", key=lambda a: a.map(summary.order.index), kind="stable")
    table["contrast"] = table.groupby(["a", "b", "within"], sort=False).ngroup()
    contrasts = table.groupby("contrast")
    # A control that all contrasts share is named once, under the colour bar.
    controls = {_format_group(rows, "b", summary, 44, 2) for _, rows in contrasts}
    is_shared = len(controls) == 1
    if contrasts.ngroups <= _MAX_PANELS and table["phase_label"].nunique() > 1:
        x_key, x_labels = "phase_label", {label: label for label in table["phase_label"].unique()}
        panels = [
            (_format_contrast(rows, summary, is_shared, 26, 4), rows) for _, rows in contrasts
        ]
    else:
        table = append_phase_to_label(drop_periods(table))
        limits = (24, 4) if contrasts.ngroups == 1 else (44, 2)
        x_key, panels = "contrast", [("", table)]
        x_labels = {
            index: _format_contrast(rows, summary, is_shared, *limits) for index, rows in contrasts
        }
    x_index, y_index = pd.Index(list(x_labels)), pd.Index(table["label"].unique())
    y_labels = [wrap_label(label, 60, 1) for label in y_index]
    figure, grid, colourbar_axes = _create_layout(
        [title for title, _ in panels], list(x_labels.values()), y_labels
    )
    for axes, (title, rows) in zip(grid, panels, strict=True):
        x, y = x_index.get_indexer(rows[x_key]), y_index.get_indexer(rows["label"])
        _draw_cells(axes, rows, x, y, (len(y_index), len(x_index)))
        axes.set_xticks(
            range(len(x_index)), x_labels.values(), rotation=90 * _is_crowded(x_labels.values())
        )
        axes.set_yticks(range(len(y_index)), y_labels)
        axes.set_title(title, fontsize=8)
    figure.colorbar(grid[0].collections[0], colourbar_axes, orientation="horizontal", extend="both")
    keys = {
        f"● adjusted p < {ALPHA:g}": True,
        "◇ replicates disagree": (table["heterogeneity_p_adjusted"] < ALPHA).any(),
        "× not tested": table["p_adjusted"].isna().any(),
    }
    colourbar_axes.set_xlabel(
        "Difference in SDs (Hedges' g)"
        + f" from\n{controls.pop()}" * is_shared
        + "\n"
        + "   ".join(key for key, is_used in keys.items() if is_used),
        fontsize=7.5,
    )
    add_notes(figure, describe_withheld(columns))
    return figure


def _create_layout(
    titles: list[str], x_labels: list[str], y_labels: list[str]
) -> tuple[Figure, list[Axes], Axes]:
    """Return a figure sized for the labels, with axes for each title and for the colour bar."""
    margin_in = 0.3 + _measure_width_in(y_labels)
    cell_in = 0.07 + 0.14 * max(len(label.splitlines()) for label in x_labels)
    panel_in = max(cell_in * len(x_labels) + 0.15, _MIN_PANEL_IN)
    column_count = int(np.clip((WIDTH_IN - margin_in) // panel_in, 1, len(titles)))
    row_count = math.ceil(len(titles) / column_count)
    below_in = 0.2 + (
        _measure_width_in(x_labels)
        if _is_crowded(x_labels)
        else 0.15 * max(len(label.splitlines()) for label in x_labels)
    )
    above_in = 0.15 * max(len(title.splitlines()) for title in titles)
    height_in = row_count * (_ROW_IN * len(y_labels) + below_in + above_in)
    figure = create_figure(height_in + _COLOURBAR_IN, max(3.8, margin_in + column_count * panel_in))
    gridspec = figure.add_gridspec(2, height_ratios=[height_in, _COLOURBAR_IN])
    top, bottom = map(figure.add_subfigure, (gridspec[0], gridspec[1]))
    grid = fill_grid(top, len(titles), column_count, sharey=True)
    return figure, grid, bottom.add_axes((0.25, 0.8, 0.5, 0.12))


def _format_contrast(
    rows: pd.DataFrame, summary: SelectionSummary, omit_control: bool, width: int, max_lines: int
) -> str:
    lines = [_format_group(rows, "a", summary, width, max_lines)]
    if not omit_control:
        lines.append("vs " + _format_group(rows, "b", summary, width - 3, max_lines))
    if level := rows["within"].iloc[0]:
        lines.insert(0, wrap_label(f"{summary.second_factor}: {level}", width, max_lines))
    return "\n".join(lines)


def _format_group(
    rows: pd.DataFrame, side: str, summary: SelectionSummary, width: int, max_lines: int
) -> str:
    """Return the name of the group in the column `side` of `rows`, with the n of its tests."""
    name = wrap_label(summary.format_group(rows[side].iloc[0]), width, max_lines)
    counted = rows[rows[f"n_{side}"].notna()]
    if counted.empty:
        return name
    unit = counted["unit"].mode()[0]
    count = f"(n = {format_unit_counts(counted.loc[counted['unit'] == unit, f'n_{side}'], unit)})"
    is_inline = len(name.rpartition("\n")[2] + count) < width or name.count("\n") + 1 == max_lines
    return name + (" " if is_inline else "\n") + count


def _is_crowded(labels: Collection[str]) -> bool:
    """Whether the x tick `labels` of one panel must be rotated."""
    return len(labels) > 1 and len(labels) * (_measure_width_in(labels) + 0.1) > _MIN_PANEL_IN - 0.2


def _measure_width_in(labels: Collection[str]) -> float:
    return _CHARACTER_IN * max(len(line) for label in labels for line in label.splitlines())


def _draw_cells(
    axes: Axes, rows: pd.DataFrame, x: np.ndarray, y: np.ndarray, shape: tuple[int, int]
) -> None:
    """Draw the effect size of each of `rows` in the cell at `x` and `y`, and mark its test."""
    effect, p = (rows[name].to_numpy(float) for name in ("effect_size", "p_adjusted"))
    matrix = np.full(shape, np.nan)
    matrix[y, x] = effect
    edges = (np.arange(count + 1) - 0.5 for count in shape[::-1])
    axes.pcolor(
        *edges, matrix, cmap="RdBu_r", vmin=-_MAX_EFFECT, vmax=_MAX_EFFECT, edgecolor="0.7", lw=0.3
    )
    axes.set(xlim=(-0.55, shape[1] - 0.45), ylim=(shape[0] - 0.45, -0.55))
    colours = np.where(np.abs(effect) > 0.6 * _MAX_EFFECT, "white", "black")
    for mask, marker in ((p < ALPHA, "o"), (np.isnan(p), "x")):
        axes.scatter(x[mask], y[mask], 10, list(colours[mask]), marker=marker, linewidths=0.6)
    disagrees = rows["heterogeneity_p_adjusted"].to_numpy(float) < ALPHA
    axes.scatter(
        x[disagrees], y[disagrees], 36, "none", marker="D", ec=list(colours[disagrees]), lw=0.6
    )
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
