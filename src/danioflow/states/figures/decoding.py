"""Figures of the decoded states: their speeds, where and when they occur, and their occupancy.

Each function takes the result table of the figure's name.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from danioflow.core.recording import RecordingInfo
from danioflow.figures.arenas import compute_outline
from danioflow.figures.groups import assign_group_colours, draw_dot_plot, wrap_label
from danioflow.figures.layout import create_panel_grid, draw_placeholder
from danioflow.figures.theme import PALETTE, create_figure
from danioflow.states.summary import StatesSummary

# These differ from the colours of the first groups.
_COLOURS = {"fast": PALETTE[7], "slow": PALETTE[5], "social": PALETTE[4], "single": "0.3"}
_MARKERS = {"fast": "^", "slow": "o", "social": "s", "single": "o"}


def draw_distributions(curves: pd.DataFrame, summary: StatesSummary) -> Figure:
    """Draw each state's distribution of speed in `curves`, with a panel per step duration."""
    figure, panels = create_panel_grid(curves["step_s"].nunique(), 3, 2.5, sharex=True, sharey=True)
    for axes, (step_s, rows) in zip(panels, curves.groupby("step_s", sort=False), strict=True):
        for state, curve in rows.groupby("state", sort=False):
            label = f"{state} (n = {curve['n'].iloc[0]:,})"
            speed = np.append(curve["speed"].iloc[0], curve["speed"])
            axes.plot(speed, np.append(0, curve["cumulative"]), color=_COLOURS[state], label=label)
        axes.set(title=f"Steps of {step_s:.3g} s", xlabel=f"Speed ({summary.speed_unit})")
        axes.legend(loc="lower right", handlelength=1, fontsize=7)
    if max_speed := curves.loc[curves["cumulative"] < 0.996, "speed"].max():
        panels[0].set_xlim(-0.03 * max_speed, 1.1 * max_speed)
    panels[0].set_ylabel("Cumulative proportion")
    return figure


def draw_tracks(
    excerpts: pd.DataFrame, infos: Mapping[str, RecordingInfo], summary: StatesSummary
) -> Figure:
    """Draw each of `excerpts` as filmed, within the arenas of its recording in `infos`.

    A marker is the start of a step, and shows that step's state. Later markers are larger.
    """
    figure, panels = create_panel_grid(excerpts["excerpt"].nunique(), 3, 2.5)
    for axes, (_, excerpt) in zip(panels, excerpts.groupby("excerpt"), strict=True):
        recording, animals = excerpt["recording"].iloc[0], excerpt["animal"].unique()
        elapsed_s = excerpt["time_s"] - excerpt["time_s"].min()
        sizes = 6 + 22 * elapsed_s / (elapsed_s.max() or 1)
        for _, segment in excerpt.groupby("segment"):
            axes.plot(segment["x"], segment["y"], color="0.6", linewidth=0.6, zorder=0.5)
        for state, rows in excerpt.groupby("state"):
            size, marker = sizes[rows.index], _MARKERS[state]
            axes.scatter(rows["x"], rows["y"], size, color=_COLOURS[state], marker=marker, lw=0)
        info = infos[recording]
        wells = [arena for arena in info.arenas if arena.name in animals]
        for arena in wells or (info.arenas if summary.social else ()):
            axes.fill(*compute_outline(arena).T, facecolor="none", edgecolor="0.8", zorder=0)
        subject = recording if summary.social else f"{recording}, {animals[0]}"
        interval = f"{excerpt['time_s'].min():.6g} to {excerpt['time_s'].max():.6g} s"
        axes.set_title(f"{wrap_label(subject, 32, 2)}\n{interval}", fontsize=8)
        axes.set_aspect("equal", adjustable="datalim")
        axes.set(xlabel=f"x ({summary.length_unit})", yinverted=info.y_direction == "down")
        axes.locator_params(nbins=3)
        axes.ticklabel_format(useOffset=False)
    for axes in panels[::3]:
        axes.set_ylabel(f"y ({summary.length_unit})")
    states = [state for state in _COLOURS if state in set(excerpts["state"])]
    handles = [
        Line2D([], [], color=_COLOURS[name], marker=_MARKERS[name], ls="") for name in states
    ]
    figure.legend(handles, states, loc="outside lower center", ncols=3)
    return figure


def draw_probabilities(time_course: pd.DataFrame, summary: StatesSummary) -> Figure:
    """Draw one animal's `time_course`: speed by Viterbi state, above the state probabilities."""
    figure = create_figure(3.4)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    time_s, states = time_course["time_s"], [s for s in _COLOURS if f"p_{s}" in time_course]
    upper.plot(time_s, time_course["speed"], color="0.3", linewidth=0.5)
    for state in states:
        rows, colour = time_course[time_course["state"] == state], _COLOURS[state]
        upper.plot(rows["time_s"], rows["speed"], _MARKERS[state], color=colour, ms=3, label=state)
    if summary.social:
        neighbour_speed = time_course["neighbour_speed"]
        upper.plot(
            time_s, neighbour_speed, color="0.8", lw=0.8, zorder=1, label="nearest neighbour"
        )
    probabilities = [time_course[f"p_{state}"] for state in states]
    lower.stackplot(time_s, *probabilities, colors=[_COLOURS[s] for s in states], step="mid")
    upper.set_title(wrap_label(", ".join(time_course.iloc[0][["recording", "animal"]]), 90, 2))
    upper.set_ylabel(f"Speed ({summary.speed_unit})")
    lower.set(xlabel="Time (s)", ylabel="Probability", ylim=(0, 1))
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def draw_occupancy(occupancy: pd.DataFrame, groups: pd.DataFrame, summary: StatesSummary) -> Figure:
    """Draw a dot per animal in `occupancy`, and a bar at each mean in `groups`.

    The upper panels show proportions of time, and the lower ones dwell times.
    """
    if occupancy.empty:
        return draw_placeholder("The model has one state, so there is no occupancy to compare")
    animals, means = (table.assign(label=_format_labels(table)) for table in (occupancy, groups))
    levels = means.assign(group_index=means["group"].map(summary.order.index))
    levels = levels.sort_values([*means.filter(["second"]), "group_index"])
    colours = dict(
        zip(levels["label"], levels["group"].map(assign_group_colours(summary)), strict=True)
    )
    line_count = max(wrap_label(label).count("\n") for label in colours) + 1
    figure = create_figure(1.3 + 2 * len(colours) * max(0.35, 0.15 * line_count))
    panels = figure.subplots(2, animals["endpoint"].nunique() // 2).ravel()
    for axes, (endpoint, rows) in zip(panels, animals.groupby("endpoint", sort=False), strict=True):
        values = {label: rows.loc[rows["label"] == label, "value"].to_numpy() for label in colours}
        draw_dot_plot(axes, values, colours)
        mean = means[means["endpoint"] == endpoint].set_index("label")["mean"][list(colours)]
        axes.plot(mean.to_numpy(), range(len(colours)), "|", color="black", markersize=12)
        measure, state = endpoint.split("_")[:2]
        xlabel = f"Proportion of time {state}" if measure == "share" else f"Dwell time {state} (s)"
        max_value = rows["value"].max() if rows["value"].any() else 1
        axes.set(xlabel=xlabel, xlim=(-0.03 * max_value, 1.08 * max_value))
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())
    return figure


def _format_labels(table: pd.DataFrame) -> pd.Series:
    """Return each row's group, followed by its level of the second factor if there is one."""
    return table["group"] + ", " + table["second"] if "second" in table else table["group"]
