"""Figures of influence across trials: the two directions, the delays, and the paper's sweep."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from danioflow.figures.groups import assign_group_colours, wrap_label
from danioflow.figures.layout import create_panel_grid, draw_placeholder
from danioflow.figures.theme import create_figure
from danioflow.influence.figures.trials import draw_networks, draw_series, draw_trajectories
from danioflow.influence.summary import InfluenceSummary, Scale

_METHOD_LABELS = {
    "default": {"title": "Default method", "xlabel": "Effective transfer entropy (bits per step)"},
    "paper": {"title": "The paper's method", "xlabel": "Transfer entropy (bits)"},
}


def draw_figures(
    read_table: Callable[[str], pd.DataFrame], summary: InfluenceSummary, scale: Scale
) -> Iterator[tuple[str, Figure]]:
    """Yield each figure of the analysis with its name. `read_table` loads a result by name."""
    yield "directions", draw_directions(read_table("directions"), read_table("tests"), summary)
    yield "delays", draw_delays(read_table("delays"), summary)
    yield "sweep", draw_sweep(read_table("sweep"), scale, summary)
    yield "network", draw_networks(read_table("network"), read_table("leadership"), summary)
    yield "trajectories", draw_trajectories(read_table("trajectories"), summary)
    yield "series", draw_series(read_table("series"), summary)


def draw_directions(
    directions: pd.DataFrame, tests: pd.DataFrame, summary: InfluenceSummary
) -> Figure:
    """Draw a line for each fish in `directions`, from its incoming to its outgoing bits.

    Each method has a panel, and each group and partner two rows, headed by its p-value in `tests`.
    """
    strata = [
        (group, partner)
        for group in summary.order
        for partner in directions.loc[directions["group"] == group, "partner"].unique()
    ]
    figure, colours = create_figure(0.8 + 0.85 * len(strata)), assign_group_colours(summary)
    grid = figure.subplots(1, 2, sharey=True)
    for axes, (method, axis_labels) in zip(grid, _METHOD_LABELS.items(), strict=True):
        fish = directions[directions["method"] == method]
        tested = tests[(tests["method"] == method) & (tests["test"] == "direction")]
        for index, (group, partner) in enumerate(strata):
            rows = fish[(fish["group"] == group) & (fish["partner"] == partner)]
            bits = rows[["from_partner_bits", "to_partner_bits"]].to_numpy(float).T
            y = [3 * index, 3 * index + 1]
            axes.plot(bits, y, "o-", color=colours[group], alpha=0.7, linewidth=0.6, ms=3.5)
            matches = tested[(tested["group"] == group) & (tested["source"] == partner)]
            heading = f"{wrap_label(group, 24, 1)} " * bool(summary.compare) + f"(n = {len(rows)})"
            axes.annotate(
                heading + "".join(map(_format_p_value, matches.dropna(subset="p").itertuples())),
                (0.02, y[0] - 0.45),
                xycoords=("axes fraction", "data"),
                fontsize=7,
                bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5},
            )
        axes.axvline(0, color="0.8", linewidth=0.6, zorder=0)
        axes.set(**axis_labels)
    labels = [
        text for _, partner in strata for text in (f"{partner} to fish", f"fish to {partner}")
    ]
    grid[0].set_yticks([3 * (index // 2) + index % 2 for index in range(len(labels))], labels)
    grid[0].set(ylim=(3 * len(strata) - 1.4, -1.3), ylabel="Source to target")
    return figure


def _format_p_value(test: Any) -> str:
    return (
        f", p = {test.p:.2g}" if np.isnan(test.p_adjusted) else f", adj. p = {test.p_adjusted:.2g}"
    )


def draw_delays(delays: pd.DataFrame, summary: InfluenceSummary) -> Figure:
    """Draw the mean effective bits in `delays` against the delay, with a panel for each group."""
    figure, grid = create_panel_grid(len(summary.order), 3, 2.8, sharey=True)
    for axes, group in zip(grid, summary.order, strict=True):
        directions = delays[delays["group"] == group].groupby(["source", "target"])
        for (source, target), rows in directions:
            axes.plot(
                rows["delay_s"],
                rows["te_bits"],
                label=f"{source} to {target}",
                color=assign_group_colours(summary)[group],
                linestyle="--" if target != "fish" else "-" if source != "fish" else ":",
                marker="s" if "replica" in (source, target) else "o",
                ms=2.5,
            )
        if len(directions):
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4.5, fontsize=7)
        axes.axhline(0, color="0.8", linewidth=0.6, zorder=0)
        axes.set_xlabel("Delay (s)")
        axes.set_title(f"{wrap_label(group, 22, 2)}\n(n = {summary.counts[group]})", fontsize=8)
    for axes in grid[::3]:
        axes.set_ylabel("Effective transfer\nentropy (bits per step)")
    return figure


def draw_sweep(sweep: pd.DataFrame, scale: Scale, summary: InfluenceSummary) -> Figure:
    """Draw a heat map of `sweep` for each group and direction, with a cross at `scale`."""
    if sweep.empty:
        return draw_placeholder("The frame rate is too low for a sweep")
    panels = [
        (group, direction, rows)
        for group in summary.order
        for direction, rows in sweep[sweep["group"] == group].groupby(["source", "target"])
    ]
    figure, grid = create_panel_grid(len(panels), 3, 2.7)
    limit = np.nanmax(sweep["difference_bits"].abs().to_numpy(float), initial=1e-3)
    for axes, (group, (source, target), rows) in zip(grid, panels, strict=True):
        bits = rows.pivot(index="bins", columns="interval_s", values="difference_bits")
        mesh = axes.pcolormesh(
            bits.columns, bits.index, bits, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True
        )
        axes.plot(scale.interval_s, scale.bins, "x", color="black")
        axes.set(xlabel="Sampling interval (s)", ylabel="Bins")
        axes.set_title(
            f"{wrap_label(group, 22, 2)}\n"
            * bool(summary.compare)
            + f"(n = {rows['pairs'].max()})\n{wrap_label(f'{source} to {target}', 28, 2)},\n"
            "minus the reverse",
            fontsize=8,
        )
    figure.colorbar(mesh, ax=grid, label="Difference (bits)", shrink=min(1, 3 / len(panels)))
    return figure
