"""The figures of Zhang et al. 2013: features, validation measures and the dendrogram."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from danioflow.figures.groups import wrap_label
from danioflow.figures.theme import PALETTE, assign_colours, create_figure
from danioflow.repertoire.constants import (
    ALGORITHMS,
    CLUSTER_COUNTS,
    FEATURES,
    LARGER_IS_BETTER,
    MOVING,
)
from danioflow.repertoire.summary import RepertoireSummary

_MARKERS = "osD^vPX"


def draw_distributions(table: pd.DataFrame, summary: RepertoireSummary) -> Figure:
    """Draw each feature's histogram and its smoothed outline, from distributions.csv."""
    figure = create_figure(5.0)
    for axes, feature in zip(figure.subplots(3, 4).flat, FEATURES, strict=True):
        rows = table[table["feature"] == feature]
        edges = np.append(rows["from"], rows["to"].iloc[-1])
        axes.stairs(rows["windows"], edges, fill=True, color=PALETTE[5])
        axes.plot(
            (rows["from"] + rows["to"]) / 2, rows["smoothed"], color=PALETTE[6], linewidth=0.9
        )
        axes.set_xlabel(wrap_label(FEATURES[feature].format(summary.unit), 24))
        axes.set_ylim(0, max(1, 1.05 * rows["windows"].max()))
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    figure.supylabel(f"Moving windows (n = {summary.windows[MOVING]:,})", fontsize=8)
    return figure


def draw_measures(table: pd.DataFrame, measures: Mapping[str, str]) -> Figure:
    """Draw a panel for each of `measures` (titles by name), with a line for each algorithm."""
    figure, palette = create_figure(2.7), assign_colours(list(ALGORITHMS))
    styles: dict[str, dict[str, Any]] = {
        name: {"color": palette[name], "marker": marker, "markersize": 3, "linewidth": 0.9}
        for name, marker in zip(ALGORITHMS, _MARKERS, strict=True)
    }
    for axes, (measure, title) in zip(
        figure.subplots(1, len(measures)), measures.items(), strict=True
    ):
        for name, rows in table[table["measure"] == measure].groupby("algorithm", sort=False):
            axes.plot(rows["k"], rows["value"], **styles[name])
        better = "higher" if measure in LARGER_IS_BETTER else "lower"
        axes.set_title(f"{title}\n({better} is better)", fontsize=8)
        axes.set(xticks=CLUSTER_COUNTS, xlabel="Clusters")
    handles = [Line2D([], [], label=ALGORITHMS[name], **style) for name, style in styles.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


def draw_dendrogram(tree: pd.DataFrame) -> Figure:
    """Draw the `tree` of dendrogram.csv, above the number of windows in each branch."""
    figure = create_figure(4.0)
    axes, below = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    merges, branches = tree.dropna(subset="height"), tree.dropna(subset="cluster")
    x = merges[["left", "left", "right", "right"]].to_numpy(float)
    y = merges[["left_height", "height", "height", "right_height"]].to_numpy(float)
    axes.add_collection(LineCollection(list(np.dstack([x, y])), color="0.2", linewidth=0.7))
    for index, (cluster, rows) in enumerate(branches.groupby("cluster")):
        colour, label = PALETTE[index], f"{cluster:.0f} (n = {rows['windows'].sum():,.0f})"
        axes.axvspan(rows["left"].min(), rows["right"].max(), color=colour, alpha=0.2, linewidth=0)
        below.bar(rows["left"] + 5, rows["windows"], 8, color=colour, label=label)
    axes.set(ylabel="Mean distance between\nwindows (SD)", ylim=(0, 1.05 * y.max(initial=1)))
    below.set(yscale="log", ylabel="Windows", xticks=[], xlabel="Branches")
    below.yaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_locator=NullLocator())
    below.set_ylim(0.5, 2 * branches["windows"].to_numpy(float).max(initial=10))
    if len(branches):
        title = f"Clusters of UPGMA-{branches['cluster'].nunique()}"
        figure.legend(loc="outside lower center", ncols=4, title=title)
    return figure
