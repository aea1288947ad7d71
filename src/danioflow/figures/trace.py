"""Whole recordings by group, with the dark periods shaded."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from danioflow.figures.groups import (
    add_legend,
    assign_group_colours,
    choose_time_unit,
    draw_ribbon,
    wrap_label,
)
from danioflow.figures.theme import DARK_PERIOD_COLOUR, create_figure
from danioflow.study.summary import SelectionSummary

_MAX_NAMED_EVENTS = 6


def draw_trace(trace: pd.DataFrame, summary: SelectionSummary) -> Figure:
    """Draw each group's mean activity ± SE over time, from the table of `study.activity_trace`."""
    if trace.empty:
        figure = create_figure(0.6)
        figure.text(0.5, 0.5, "No recording holds a complete bin of activity.", ha="center")
        return figure
    if "second" in trace:
        levels = f"{summary.second_factor}: " + trace["second"].astype(str)
        trace = trace.assign(panel=levels + " (" + trace["panel"].astype(str) + ")")
    panels = trace.groupby("panel", sort=False)
    figure = create_figure(0.2 + 1.9 * panels.ngroups)
    colour = assign_group_colours(summary)
    grid = figure.subplots(panels.ngroups, squeeze=False)[:, 0]
    for axes, (title, table) in zip(grid, panels, strict=True):
        end_s = (table["start_s"] + table["width_s"]).max()
        unit, unit_s = choose_time_unit(end_s)
        for group, group_rows in table.groupby("group", sort=False):
            mean, se = group_rows["activity"], group_rows["activity_se"]
            x = (group_rows["start_s"] + group_rows["width_s"] / 2) / unit_s
            draw_ribbon(axes, x, mean, mean - se, mean + se, colour[group])
        for line in axes.lines:
            line.set_linewidth(0.8)
        axes.set(
            xlim=(table["start_s"].min() / unit_s, end_s / unit_s),
            ylim=(min(0, table["activity"].min()), None),
            xlabel=f"Time ({unit})",
            ylabel=f"Mean activity ± SE\n({wrap_label(table['unit'].iloc[0], 26)})",
        )
        axes.set_title(wrap_label(str(title), 90, 1), loc="left")
        _mark_phases(axes, table.drop_duplicates("start_s").sort_values("start_s"), unit_s)
    if "second" in trace and trace["unit"].nunique() == 1:  # levels are compared across panels
        limits = np.array([axes.get_ylim() for axes in grid])
        for axes in grid:
            axes.set_ylim(limits.min(), limits.max())
    heading = summary.compare and summary.compare + " (n over all panels)" * (panels.ngroups > 1)
    add_legend(figure, colour, summary.counts, heading)
    return figure


def _mark_phases(axes: Axes, bins: pd.DataFrame, unit_s: float) -> None:
    """Shade the dark `bins`, and mark the other events. `unit_s` is the unit of the time axis."""
    edges = np.append(bins["start_s"], bins["start_s"].iloc[-1] + bins["width_s"].iloc[-1]) / unit_s
    changes = np.flatnonzero(np.diff(bins["dark"] >= 0.5, prepend=False, append=False))
    for start, end in edges[changes].reshape(-1, 2):
        axes.axvspan(start, end, color=DARK_PERIOD_COLOUR, linewidth=0, zorder=0)
    events = bins[~bins["event"].isin(["", "light_on", "light_off"])]
    for event in events.itertuples():
        x = event.start_s / unit_s
        axes.axvline(x, color="0.3", linewidth=0.6, linestyle=":")
        if len(events) <= _MAX_NAMED_EVENTS:
            axes.annotate(
                wrap_label(event.event, 20, 1),
                (x, 1),
                (-2, 0),
                xycoords=("data", "axes fraction"),
                textcoords="offset points",
                rotation=90,
                ha="right",
                va="top",
            )
