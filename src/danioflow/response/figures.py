"""The figures of `response`: the paper's three panels, odds ratios and amounts of activity."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from danioflow.figures.groups import (
    add_legend,
    assign_group_colours,
    choose_time_unit,
    draw_dot_plot,
    draw_ribbon,
    format_unit_counts,
    wrap_label,
)
from danioflow.figures.theme import DARK_PERIOD_COLOUR, create_figure
from danioflow.response.summary import ResponseSummary

_EFFECT_WIDTH_IN = 5.0


def draw_response(curves: pd.DataFrame, summary: ResponseSummary) -> Figure:
    """Draw `curves` (response.csv), with a row of panels for each level of the second factor."""
    levels = list(curves.groupby("second", sort=False)) if "second" in curves else [("", curves)]
    figure = create_figure(0.2 + 2.1 * len(levels))
    grid = figure.subplots(
        len(levels), 3, squeeze=False, sharex=True, sharey="col", gridspec_kw={"wspace": 0.06}
    )
    colours = assign_group_colours(summary)
    end_s = curves["time_s"].max() + summary.bin_s / 2
    unit, seconds_per_unit = choose_time_unit(end_s)
    for (level, table), row in zip(levels, grid, strict=True):
        for group in summary.order:
            _draw_group(row, table[table["group"] == group], seconds_per_unit, colours[group])
        if table["predicted"].isna().all():
            row[1].text(0.5, 0.5, "No estimate", ha="center", transform=row[1].transAxes)
        labels = (
            "Proportion moving ± SE",
            "Predicted probability\n(median and quartiles)",
            f"Mean activity ± SE\n({wrap_label(summary.activity_unit, 30)})",
        )
        for axes, label in zip(row, labels, strict=True):
            axes.set(ylabel=label, facecolor=DARK_PERIOD_COLOUR if summary.dark else "white")
        if level:
            row[1].set_title(wrap_label(f"{summary.second_factor}: {level}", 60))

    max_probability = min(1.02, max(grid[0, 0].get_ylim()[1], grid[0, 1].get_ylim()[1], 0.05))
    for column, letter in enumerate("abc"):
        grid[0, column].set_title(letter, loc="left", fontweight="bold")
        grid[0, column].set_ylim(0, max_probability if column < 2 else None)
        grid[-1, column].set(
            xlim=(0, end_s / seconds_per_unit),
            xlabel=f"Time since {_describe_onset(summary)} ({unit})",
        )
    add_legend(figure, colours, summary.counts, summary.compare)
    return figure


def _draw_group(row: np.ndarray, curve: pd.DataFrame, seconds_per_unit: float, colour: str) -> None:
    """Draw one group's `curve` on the three axes of `row`."""
    times = curve["time_s"] / seconds_per_unit
    for axes, name in ((row[0], "proportion"), (row[2], "activity")):
        mean, se = curve[name], curve[f"{name}_se"]
        draw_ribbon(axes, times, mean, mean - se, mean + se, colour)
    draw_ribbon(
        row[1], times, curve["predicted"], curve["predicted_q1"], curve["predicted_q3"], colour
    )


def _describe_onset(summary: ResponseSummary) -> str:
    """Return a name for time zero that fits in an axis label."""
    if len(summary.stimuli) == 1 and len(summary.stimuli[0]) <= 14:
        return summary.stimuli[0].replace("light_", "light ")
    return "the stimulus" if summary.stimuli else "the start"


def draw_odds_ratios(contrasts: pd.DataFrame, summary: ResponseSummary) -> Figure:
    """Draw the odds ratios to the reference in `contrasts`, with the paper's method in grey.

    With a second factor, `contrasts` is interactions.csv, and each level has its own rows.
    """
    rows = contrasts if "within" in contrasts else contrasts.assign(within="", minus_within="")
    rows = rows[
        (rows["term"] == "level") & (rows["b"] == summary.reference) & (rows["minus_within"] == "")
    ]
    default = rows[rows["method"] == "default"].set_index(["within", "a"])
    cells = [
        (x, a) for x in rows["within"].unique() for a in summary.order if (x, a) in default.index
    ]
    figure = create_figure(1.2 + 0.42 * max(1, len(cells)), _EFFECT_WIDTH_IN)
    axes, colours = figure.subplots(), assign_group_colours(summary)
    axes.axvline(1, color="black", linewidth=0.6)
    for row in rows.itertuples():
        is_default = row.method == "default"
        y = cells.index((row.within, row.a)) + (-0.08 if is_default else 0.2)
        style = {"color": colours[row.a], "linewidth": 1.8} if is_default else {"color": "0.6"}
        axes.plot([row.odds_ratio_low, row.odds_ratio_high], [y, y], **style)
        axes.plot(row.odds_ratio, y, marker="o", markersize=5 if is_default else 3, **style)
        if is_default:
            p = "no p-value" if np.isnan(row.p_adjusted) else f"adj. p = {row.p_adjusted:.2g}"
            text = f"{p}\nno estimate" if np.isnan(row.odds_ratio) else p
            axes.annotate(text, (1.02, y), xycoords=("axes fraction", "data"), va="center")
    if not cells:
        axes.text(0.5, 0.5, "No groups to compare", ha="center", transform=axes.transAxes)
    _format_ratio_axis(axes)
    labels = [
        f"{wrap_label(', '.join(filter(None, [group, level])))} "
        f"(n = {_format_count(*default.loc[(level, group), ['n_a', 'unit']])})"
        for level, group in cells
    ]
    axes.set_yticks(range(len(cells)), labels)
    reference = wrap_label(summary.format_group(summary.reference))
    if cells:
        count = format_unit_counts(default["n_b"].dropna(), default["unit"].iloc[0])
        reference += f" (n = {count})"
    axes.set(
        ylim=(max(1, len(cells)) - 0.4, -0.6), xlabel=f"Odds of moving, as a ratio to\n{reference}"
    )
    has_paper = (rows["method"] == "paper").any()
    axes.set_title("95% intervals" + "; grey: the paper's method" * int(has_paper), fontsize=8)
    return figure


def _format_count(count: float, unit: str) -> str:
    return format_unit_counts([0 if pd.isna(count) else int(count)], unit)


def _format_ratio_axis(axes: Axes) -> None:
    """Make the x axis of `axes` logarithmic, covering at least 0.5 to 2."""
    axes.set_xscale("log")
    low, high = axes.set_xlim(min(axes.get_xlim()[0], 0.48), max(axes.get_xlim()[1], 2.1))
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5) if high / low < 200 else (1,), numticks=8),
        major_formatter=StrMethodFormatter("{x:g}"),
        minor_formatter=NullFormatter(),
    )


def draw_amounts(amounts: pd.DataFrame, groups: pd.DataFrame, summary: ResponseSummary) -> Figure:
    """Draw a dot for each animal in `amounts`, and the means and 95% intervals in `groups`."""
    means = groups[groups["term"] == "amount"]
    palette, values, colours = assign_group_colours(summary), dict[str, np.ndarray](), {}
    figure = create_figure(0.8 + 0.45 * len(means), _EFFECT_WIDTH_IN)
    axes, tick_labels = figure.subplots(), []
    for level, level_means in (
        means.groupby("second", sort=False) if "second" in means else [(None, means)]
    ):
        animals = amounts if level is None else amounts[amounts["second"] == level]
        for mean in sorted(
            level_means.itertuples(), key=lambda row: summary.order.index(row.group)
        ):
            label, y = mean.group if level is None else f"{mean.group}, {level}", len(values)
            axes.plot([mean.ci_low, mean.ci_high], [y, y], color="black", zorder=3)
            axes.plot(mean.estimate, y, "|", color="black", markersize=12, zorder=3)
            values[label] = (
                animals.loc[animals["group"] == mean.group, "amount"].dropna().to_numpy()
            )
            colours[label] = palette[mean.group]
            tick_labels.append(f"{wrap_label(label)} (n = {_format_count(mean.units, mean.unit)})")
    draw_dot_plot(axes, values, colours)
    axes.set_yticks(range(len(values)), tick_labels)
    quantity = "Activity above baseline" if summary.baseline_s else "Mean activity in the window"
    axes.set_xlabel(f"{quantity}\n({wrap_label(summary.activity_unit, 40)})")
    return figure
