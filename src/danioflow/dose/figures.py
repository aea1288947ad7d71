"""The figures of a dose series: each endpoint against the dose, and the potencies."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from danioflow.dose.summary import DoseSummary, sort_by_response
from danioflow.figures.groups import add_legend, format_unit_counts, wrap_label
from danioflow.figures.layout import fill_grid
from danioflow.figures.theme import PALETTE, assign_colours, create_figure

MAX_PANELS, MAX_POTENCIES = 12, 40
_MAX_COLUMNS = 3


def draw_curves(points: pd.DataFrame, potency: pd.DataFrame, summary: DoseSummary) -> Figure:
    """Draw `points`, from curves.csv, with a panel for each endpoint of `potency`.

    Each level of the second factor has a colour.
    """
    endpoints = sort_by_response(potency)["endpoint"].unique()[:MAX_PANELS]
    column_count = min(len(endpoints), _MAX_COLUMNS)
    row_count = math.ceil(len(endpoints) / column_count)
    figure = create_figure(0.3 + 2.2 * row_count, max(3.4, 2.4 * column_count))
    levels = list(potency["within"].unique())
    colour = assign_colours(levels)
    axis = _DoseAxis(np.unique(list(summary.doses.values())))
    for axes, name in zip(fill_grid(figure, len(endpoints), column_count), endpoints, strict=True):
        rows, fits = (table[table["endpoint"] == name] for table in (points, potency))
        for level, series in rows.groupby("within", sort=False):
            offset = (levels.index(level) + 0.5) / len(levels) - 0.5
            _draw_series(axes, series, axis, colour[level], offset, len(levels))
        for fit in fits.dropna(subset="ec50").itertuples():
            x = float(axis.transform(fit.ec50))
            axes.axvline(x, color=colour[fit.within], linewidth=0.7, linestyle=":")
        axis.draw_ticks(axes)
        axes.set_xlabel(wrap_label(summary.axis_label, 36, 2))
        axes.set_ylabel(wrap_label(summary.units[name], 26, 2))
        shape, ec50 = fits.iloc[0][["shape", "ec50"]]
        subtitle = f"\n{shape}" + ("" if np.isnan(ec50) else f", EC50 {ec50:.3g}")
        axes.set_title(
            wrap_label(summary.labels[name], 32, 2) + subtitle * (len(levels) == 1), size=8
        )
    means = points[points["kind"] == "mean"]
    counts = {
        level: format_unit_counts(rows["units"], rows["unit"].iloc[0]) + " at each dose"
        for level, rows in means.groupby("within", sort=False)
    }
    if summary.second_factor and counts:
        add_legend(figure, colour, counts, summary.second_factor)
    elif counts:
        figure.supxlabel(f"n = {counts['']}", size="medium")
    return figure


class _DoseAxis:
    """A log axis for the ascending `doses`, with 0 at its left, beyond an axis break."""

    def __init__(self, doses: np.ndarray) -> None:
        self.doses, logs = doses, np.log10(doses[doses > 0])
        self.span = max(float(np.ptp(logs)), 0.3)
        self.zero_x, self.curve_start_x = logs[0] - 0.24 * self.span, logs[0] - 0.1 * self.span
        self.min_spacing = float(np.diff(self.transform(doses)).min(initial=0.15 * self.span))

    def transform(self, doses: Any) -> np.ndarray:
        """Return the x coordinates of `doses`."""
        return np.where(doses > 0, np.log10(np.maximum(doses, 1e-300)), self.zero_x)

    def draw_ticks(self, axes: Axes) -> None:
        """Draw a tick at each dose, and label those whose labels do not overlap."""
        positions, labels, max_x = self.transform(self.doses), {}, np.inf
        for dose, x in zip(self.doses[::-1], positions[::-1], strict=True):
            text = f"{dose:.3g}" if dose < 1e3 else f"{dose:g}"
            if x + (half_width := 0.027 * self.span * len(text)) < max_x or not dose:
                labels[x], max_x = text, x - half_width - 0.02 * self.span
        axes.set_xticks(list(labels), list(labels.values()))
        axes.set_xticks(positions, minor=True)
        axes.set_xlim(positions[0] - 0.09 * self.span, positions[-1] + 0.09 * self.span)
        if not self.doses[0]:
            axes.text(
                (self.zero_x + positions[1]) / 2,
                0,
                "//",
                size=7,
                bbox={"facecolor": "white", "linewidth": 0, "pad": 0},
                zorder=5,
                transform=axes.get_xaxis_transform(),
                ha="center",
                va="center",
            )


def _draw_series(
    axes: Axes, series: pd.DataFrame, axis: _DoseAxis, colour: str, offset: float, level_count: int
) -> None:
    """Draw one level's animals, means and curve, `offset` strip widths from each dose."""
    animals, means, curve = (series[series["kind"] == key] for key in ("animal", "mean", "curve"))
    width, is_dense = 0.7 * max(axis.min_spacing, 0.05 * axis.span), len(animals) > 1000
    jitter = np.random.default_rng(0).uniform(-0.5, 0.5, len(animals)) / level_count
    x, size = axis.transform(animals["dose"]) + width * (offset + jitter), 2 if is_dense else 5
    y = animals["value"].mask(is_outlier := animals["winsorized"].notna())
    axes.scatter(x, y, size, color=colour, alpha=0.35, lw=0, rasterized=is_dense)
    for position, outlier in zip(x[is_outlier], animals[is_outlier].itertuples(), strict=True):
        axes.plot(position, outlier.winsorized, "x", color=colour, markersize=4)
        text = f"{outlier.animal}: {outlier.value:.4g}"
        axes.annotate(
            text,
            (position, outlier.winsorized),
            (4, 0),
            textcoords="offset points",
            size=6,
            va="center",
            parse_math=False,
        )
    x = axis.transform(means["dose"]) + width * offset
    mean_colour = "black" if level_count == 1 else colour
    axes.vlines(x, means["ci_low"], means["ci_high"], mean_colour, linewidth=0.9, zorder=3)
    axes.scatter(x, means["value"], s=9, color=mean_colour, linewidths=0, zorder=3)
    curve = curve[axis.transform(curve["dose"]) >= axis.curve_start_x]
    axes.plot(axis.transform(curve["dose"]), curve["value"], color=colour)


def draw_potencies(potency: pd.DataFrame, summary: DoseSummary) -> Figure:
    """Draw the EC50 and BMC of each row of `potency`. An arrow ends an unbounded interval."""
    fits = sort_by_response(potency).dropna(subset=["ec50", "bmc"], how="all").head(MAX_POTENCIES)
    figure = create_figure(1.3 + 0.36 * len(fits), 5.5)
    axes = figure.subplots()
    doses = [dose for dose in summary.doses.values() if dose]
    min_x, max_x = min(doses) / 10, max(doses) * 3
    axes.axvspan(min(doses), max(doses), color="0.95", linewidth=0, zorder=0)
    for name, label, colour, marker, offset in (
        ("ec50", "EC50", PALETTE[0], "o", -0.16),
        ("bmc", "Benchmark concentration", PALETTE[1], "s", 0.16),
    ):
        rows, y = fits.dropna(subset=name), np.flatnonzero(fits[name].notna()) + offset
        low, high = (rows[f"{name}_{end}"].clip(min_x, max_x) for end in ("low", "high"))
        axes.hlines(y, low, high, colour)
        axes.scatter(rows[name], y, s=16, color=colour, marker=marker, zorder=3)
        for end, limit, arrow in ((low, min_x, "<"), (high, max_x, ">")):
            axes.scatter(end[end == limit], y[end == limit], s=14, color=colour, marker=arrow)
        axes.plot([], [], color=colour, marker=marker, markersize=4, label=label)  # for the legend
    labels = [
        wrap_label(summary.labels[fit.endpoint] + f", {fit.within}" * bool(fit.within), 40, 2)
        for fit in fits.itertuples()
    ]
    axes.set(xscale="log", xlim=(min_x / 1.3, max_x * 1.3), ylim=(max(len(fits), 1) - 0.4, -0.6))
    axes.set_yticks(range(len(fits)), labels)
    axes.xaxis.set_major_locator(LogLocator(numticks=6))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(wrap_label(summary.axis_label, 50, 2))
    axes.set_title("95% intervals; grey: the doses tested", size=8)
    if len(fits):
        figure.legend(loc="outside lower center", ncols=2)
    else:
        axes.text(0.5, 0.5, "No endpoint has a potency", ha="center", transform=axes.transAxes)
    return figure
