"""Figures of a repertoire's clusters: example tracks, profiles, time budgets and the ethogram."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from danioflow.figures.groups import (
    add_legend,
    assign_group_colours,
    choose_time_unit,
    draw_dot_plot,
    wrap_label,
)
from danioflow.figures.layout import draw_placeholder, fill_grid
from danioflow.figures.theme import assign_colours, create_figure
from danioflow.repertoire.constants import FEATURES, OUTLIER, STILL, UNTRACKED, format_state
from danioflow.repertoire.summary import RepertoireSummary

_FIXED_COLOURS = {STILL: "#DDDDDD", UNTRACKED: "#FFFFFF", OUTLIER: "#000000"}
_ETHOGRAM_WIDTH_PX, _MAX_ETHOGRAM_ROWS = 1200, 1200


def _assign_state_colours(clusters: Sequence[str]) -> dict[str, str]:
    return (
        assign_colours([name for name in clusters if name not in _FIXED_COLOURS]) | _FIXED_COLOURS
    )


def draw_examples(tracks: pd.DataFrame, clusters: Sequence[str], unit: str) -> Figure:
    """Draw a row of wells for each cluster in `tracks`, coloured by the order of `clusters`.

    All wells share one Axes, which is much faster to draw than one each.
    """
    rows = list(tracks["cluster"].unique())
    if not rows:
        return draw_placeholder("There are too few moving windows for clusters.")
    figure, palette = create_figure(0.55 + 1.05 * len(rows)), _assign_state_colours(clusters)
    axes, scale = figure.subplots(), 0.45 / tracks["radius"].max()
    for (cluster, example), track in tracks.groupby(["cluster", "example"], sort=False):
        centre, radius = (example, rows.index(cluster)), scale * track["radius"].iloc[0]
        axes.add_patch(Circle(centre, radius, fill=False, color="0.45", linewidth=0.7))
        inner = radius / math.sqrt(2)
        axes.add_patch(Circle(centre, inner, fill=False, color="0.6", linewidth=0.6, linestyle=":"))
        path = track[["x", "y"]].to_numpy(float) * scale + centre
        axes.plot(*path.T, color=palette[cluster], linewidth=0.9, marker=".", markersize=1.2)
        start = path[np.isfinite(path).all(axis=1)][:1]
        axes.plot(*start.T, "o", color=palette[cluster], markersize=3.5, markerfacecolor="white")
    axes.set(xlim=(0.45, 5.55), ylim=(len(rows) - 0.45, -0.55), aspect="equal", xticks=[])
    axes.set_yticks(range(len(rows)), [wrap_label(format_state(name), 18) for name in rows])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    diameter = 2 * tracks["radius"].max()
    axes.set_xlabel(f"The well is {diameter:.3g} {unit} across. A ring marks the start.")
    return figure


def draw_profiles(profiles: pd.DataFrame, clusters: pd.DataFrame, unit: str) -> Figure:
    """Draw a heat map of the mean z-scores in `profiles`, annotated with the medians."""
    clusters = clusters[clusters["windows"] > 0]
    if clusters.empty:
        return draw_placeholder("No animal moved.")
    wide = profiles.pivot(index="feature", columns="cluster").reindex(list(FEATURES))
    z_scores, medians = (
        wide[name][clusters["cluster"]].to_numpy() for name in ("mean_z", "median")
    )
    figure = create_figure(4.2, 3.2 + 0.78 * len(clusters))
    axes = figure.subplots()
    image = axes.imshow(z_scores, cmap="RdBu_r", vmin=-2, vmax=2, aspect="auto")
    for (row, column), value in np.ndenumerate(medians):
        text = f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 2) + 0:.2g}"
        colour = "white" if abs(z_scores[row, column]) > 1.3 else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour)
    labels = [
        f"{wrap_label(format_state(row.cluster), 11)}\nn = {row.windows:,}"
        for row in clusters.itertuples()
    ]
    axes.set_xticks(range(len(clusters)), labels)
    axes.set_yticks(range(len(FEATURES)), [label.format(unit) for label in FEATURES.values()])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    label = "Mean, in SDs from that of all moving windows"
    figure.colorbar(image, label=label, extend="both", aspect=30, ticks=range(-2, 3))
    return figure


def draw_time_budgets(
    budgets: pd.DataFrame, groups: pd.DataFrame, summary: RepertoireSummary
) -> Figure:
    """Draw a panel for each state, with a dot for each animal and a bar at each group's mean."""
    keys = [name for name in ("group", "second") if name in budgets]
    cells = sorted(
        budgets[keys].drop_duplicates().itertuples(index=False, name=None),
        key=lambda cell: (cell[1:], summary.order.index(cell[0])),
    )
    states, palette = list(budgets["state"].unique()), assign_group_colours(summary)
    line_breaks = max(wrap_label(", ".join(cell)).count("\n") for cell in cells)
    column_count = len(states) if len(states) <= 4 else 3 if len(states) in (5, 6, 9) else 4
    row_count = math.ceil(len(states) / column_count)
    figure = create_figure(0.3 + row_count * (0.65 + (0.28 + 0.08 * line_breaks) * len(cells)))
    panels = fill_grid(figure, len(states), column_count, sharey=True)
    fractions = dict(list(budgets.groupby(["state", *keys])["share"]))
    means, y = groups.set_index(["state", *keys])["mean"], np.arange(len(cells))
    for axes, state in zip(panels, states, strict=True):
        values = {", ".join(cell): fractions[state, *cell].to_numpy() for cell in cells}
        draw_dot_plot(axes, values, {", ".join(cell): palette[cell[0]] for cell in cells})
        axes.vlines([means[state, *cell] for cell in cells], y - 0.35, y + 0.35, "black")
        max_value = max(0.05, *map(np.max, values.values()))
        axes.set(
            title=wrap_label(format_state(state), 20), xlim=(-0.05 * max_value, 1.05 * max_value)
        )
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.supxlabel("Share of tracked time", fontsize=8)
    return figure


def draw_ethogram(
    runs: pd.DataFrame, clusters: Sequence[str], summary: RepertoireSummary
) -> Figure:
    """Draw each animal's `runs` of one state as a row of pixels, with a block for each group."""
    palette = _assign_state_colours(clusters)
    states = [name for name in (STILL, *clusters, UNTRACKED) if (runs["state"] == name).any()]
    rgb = (np.array([to_rgb(palette[name]) for name in (*states, UNTRACKED)]) * 255).astype(
        np.uint8
    )
    start_s, end_s = runs["start_s"].min(), runs["end_s"].max()
    rasters = _rasterize_runs(runs, states, summary.order, start_s, end_s)
    labels = [f"{wrap_label(group, 24)} (n = {len(rows)})" for group, rows in rasters.items()]
    total = sum(map(len, rasters.values()))
    heights = [
        max(len(rows) * min(0.05, 5 / total), 0.16 * (label.count("\n") + 1.3))
        for label, rows in zip(labels, rasters.values(), strict=True)
    ]
    figure, (unit, unit_s) = (
        create_figure(0.6 + sum(heights) + 0.06 * len(heights)),
        choose_time_unit(end_s),
    )
    axes, tops = figure.subplots(), np.cumsum([0, *heights]) + 0.06 * np.arange(len(heights) + 1)
    for top, height, rows in zip(tops, heights, rasters.values(), strict=False):
        image = rgb[np.array(rows[:: math.ceil(total / _MAX_ETHOGRAM_ROWS)])]
        extent = (start_s / unit_s, end_s / unit_s, top + height, top)
        axes.imshow(image, extent=extent, aspect="auto", interpolation="none")
    axes.set(ylim=(tops[-1], 0), xlabel=f"Time ({unit})")
    axes.set_yticks(tops[:-1] + np.divide(heights, 2), labels)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    counts = ((runs["end_s"] - runs["start_s"]) / summary.window_s).groupby(runs["state"]).sum()
    names = {format_state(name) + " (white)" * (name == UNTRACKED): name for name in states}
    entries = {label: palette[name] for label, name in names.items()}
    add_legend(figure, entries, {label: round(counts[name]) for label, name in names.items()}, None)
    return figure


def _rasterize_runs(
    runs: pd.DataFrame, states: list[str], groups: Sequence[str], start_s: float, end_s: float
) -> dict[str, list[np.ndarray]]:
    """Return each group's pixel rows: indices into `states`, or -1 outside an animal's runs."""
    centres = (np.arange(_ETHOGRAM_WIDTH_PX) + 0.5) / _ETHOGRAM_WIDTH_PX
    times_s = start_s + centres * (end_s - start_s)
    runs = runs.assign(code=pd.Index(states).get_indexer(runs["state"]))
    rasters: dict[str, list[np.ndarray]] = {group: [] for group in groups}
    for (group, *_), animal_runs in runs.groupby(["group", "recording", "animal"], sort=False):
        indices = np.searchsorted(animal_runs["start_s"], times_s, "right") - 1
        in_run = (indices >= 0) & (times_s < animal_runs["end_s"].to_numpy()[indices] + 1e-3)
        codes = np.where(in_run, animal_runs["code"].to_numpy()[indices], -1)
        rasters[group].append(codes.astype(np.int8))
    return rasters
