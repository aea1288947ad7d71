"""Shared elements of group figures: colours, legends, labels, ribbons and dot plots."""

import math
import textwrap
from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from danioflow.figures.theme import PALETTE, WIDTH_IN, assign_colours
from danioflow.stats.design import UNIT_PLURALS
from danioflow.study.summary import SelectionSummary

_LEGEND_WIDTH_CHARS = 110  # that fit across a figure
_LINE_HEIGHT_IN = 0.15


def assign_group_colours(summary: SelectionSummary) -> dict[str, str]:
    """Return each group's colour, the same throughout the study if the palette suffices."""
    if not summary.compare:
        return dict.fromkeys(summary.order, "#333333")
    is_shared = set(summary.order) <= set(summary.palette) and len(summary.palette) <= len(PALETTE)
    return assign_colours(summary.palette if is_shared else summary.order)


def wrap_label(label: str, width: int = 28, lines: int = 3) -> str:
    """Wrap `label` to at most `lines` lines of `width` characters, ending in … if it is longer."""
    return textwrap.fill(label, width, max_lines=lines, placeholder="…") or label


def format_unit_counts(counts: Iterable[int], unit: str) -> str:
    """Format the range of `counts`, with `unit` unless it is the animal: "41–43", "5 tanks"."""
    values = [int(count) for count in counts] or [0]
    text = "–".join(map(str, dict.fromkeys([min(values), max(values)])))
    if unit in ("", "animal"):
        return text
    return f"{text} {unit if max(values) == 1 else UNIT_PLURALS[unit]}"


def add_legend(
    figure: Figure, colour: Mapping[str, str], counts: Mapping[str, int | str], title: str | None
) -> None:
    """Add a legend of the groups in `counts`, with their n, and make `figure` taller to fit it."""
    labels = [f"{wrap_label(group, 40)} (n = {count})" for group, count in counts.items()]
    max_length = max(len(line) for label in labels for line in label.splitlines())
    width_chars = _LEGEND_WIDTH_CHARS * figure.get_figwidth() / WIDTH_IN
    column_count = int(max(1, min(len(labels), width_chars // (max_length + 8))))
    column_count = math.ceil(len(labels) / math.ceil(len(labels) / column_count))  # even rows
    line_count = sum(label.count("\n") + 1.3 for label in labels) / column_count + 1 + bool(title)
    figure.set_figheight(figure.get_figheight() + _LINE_HEIGHT_IN * line_count)
    handles = [Line2D([], [], color=colour[group], linewidth=2.5) for group in counts]
    # Set afterwards, because a legend hides a label that starts with an underscore.
    legend = figure.legend(
        handles, ["x"] * len(labels), loc="outside lower center", ncols=column_count, title=title
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def draw_ribbon(
    axes: Axes, x: ArrayLike, y: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str
) -> None:
    """Draw `y` in a band from `low` to `high`, or as points with bars if there are under four."""
    if np.size(x) > 3:
        axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
        axes.plot(x, y, color=colour)
    else:
        axes.vlines(x, low, high, color=colour)
        axes.plot(x, y, color=colour, marker="o", markersize=3)


def choose_time_unit(max_time_s: float) -> tuple[str, float]:
    """Return a unit that keeps the numbers up to `max_time_s` short, and its length in seconds."""
    if max_time_s > 3 * 3600:
        return "h", 3600.0
    return ("min", 60.0) if max_time_s > 400 else ("s", 1.0)


def draw_dot_plot(axes: Axes, values: Mapping[str, np.ndarray], colour: Mapping[str, str]) -> None:
    """Draw each group's `values` as jittered dots, with the groups at y = 0, 1, 2 from the top."""
    rng = np.random.default_rng(0)
    for index, (group, group_values) in enumerate(values.items()):
        axes.scatter(
            group_values,
            index + rng.uniform(-0.25, 0.25, len(group_values)),
            s=9 if len(group_values) < 200 else 3,
            color=colour[group],
            alpha=0.6,
            linewidths=0,
            rasterized=len(group_values) > 2000,
        )
    labels = [
        f"{wrap_label(group)} (n = {len(group_values)})" for group, group_values in values.items()
    ]
    axes.set_yticks(range(len(values)), labels)
    axes.set_ylim(len(values) - 0.4, -0.6)
