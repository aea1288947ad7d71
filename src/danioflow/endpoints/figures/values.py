"""Strip plots of every animal's endpoints, with each group's mean and interval."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from danioflow.endpoints.columns import ALL_TIME, EndpointColumn
from danioflow.endpoints.family import describe_withheld
from danioflow.endpoints.figures.labels import (
    add_labels,
    append_phase_to_label,
    drop_periods,
    format_title,
)
from danioflow.endpoints.figures.strips import (
    CATEGORY_WIDTH,
    collect_points,
    connect_means,
    draw_strips,
)
from danioflow.endpoints.pairs import has_repeated_measures
from danioflow.endpoints.scales import is_log_ratio, scale_column
from danioflow.figures.groups import (
    add_legend,
    assign_group_colours,
    format_unit_counts,
    wrap_label,
)
from danioflow.figures.layout import add_notes, draw_placeholder, fill_grid
from danioflow.figures.theme import DARK_PERIOD_COLOUR, WIDTH_IN, create_figure
from danioflow.study.summary import SelectionSummary

MAX_PANELS = 24


def draw_values(
    tables: Mapping[str, pd.DataFrame], columns: Sequence[EndpointColumn], summary: SelectionSummary
) -> Figure:
    """Draw `values`, `groups` and `outliers` of `tables`, whose endpoints `columns` describe.

    Each endpoint that varies gets a panel, whose categories are its phases, or else the levels of
    the second factor.
    """
    notes, groups = describe_withheld(columns), tables["groups"]
    if groups["mean"].isna().all():
        figure = draw_placeholder("No endpoint can be compared")
        add_notes(figure, notes)
        return figure
    table = _build_strips(groups[groups["mean"].notna()], tables["values"], columns, summary)
    by_label = table.groupby("label", sort=False)
    strip_count = by_label["category"].nunique().max() * (len(summary.order) + 1)
    max_columns = 4 if strip_count < 6 else 3 if strip_count < 16 else 2 if strip_count < 45 else 1
    panels = list(by_label)[:MAX_PANELS]
    row_count = math.ceil(len(panels) / max_columns)
    column_count = math.ceil(len(panels) / row_count)
    figure = create_figure(0.1 + 1.75 * row_count, max(3.5, WIDTH_IN * column_count / max_columns))
    grid = fill_grid(figure, len(panels), column_count)
    colours, text_width = assign_group_colours(summary), 96 // max_columns
    max_counts = table.groupby("group", observed=True)["units"].transform("max")
    is_repeated = summary.second_factor and has_repeated_measures(tables["values"])
    for axes, (title, means) in zip(grid, panels, strict=True):
        points = collect_points(tables["values"], tables["outliers"], means, summary.reference)
        if means["is_log"].all():
            _set_log_scale(axes, points["y"].max() - points["y"].min())
        draw_strips(axes, points, means, colours)
        if is_repeated:
            connect_means(axes, means, colours)
        _format_axes(axes, means, text_width, summary.second_factor)
        if (means["units"] < max_counts[means.index]).any():
            _annotate_counts(axes, means, text_width)
        axes.set_title(format_title(str(title), text_width), fontsize=8)
    if len(by_label) > len(panels):
        notes.append(f"The first {len(panels)} of {len(by_label)} endpoints.")
    add_notes(figure, notes)
    counts = {
        group: format_unit_counts(rows["units"], rows["unit"].mode()[0])
        for group in summary.order
        if len(rows := table[table["group"] == group])
    }
    title = summary.compare
    if summary.second_factor:
        title = f"{title} (n for each {summary.second_factor})"
    add_legend(figure, colours, counts, title)
    return figure


def _build_strips(
    groups: pd.DataFrame,
    values: pd.DataFrame,
    columns: Sequence[EndpointColumn],
    summary: SelectionSummary,
) -> pd.DataFrame:
    """Return the rows of `groups` to draw, with their panel's `label`, `category`, `x`, `width`."""
    table = drop_periods(add_labels(groups, columns))
    ranges = values[table["endpoint"].unique()].agg(["min", "max"]).diff().iloc[1]
    varies = (table["endpoint"].map(ranges) > 0).groupby(table["label"]).transform("any")
    table = (table[varies] if varies.any() else table).assign(category=table["phase_label"])
    if summary.second_factor:
        table = append_phase_to_label(table).assign(category=table["second"], is_dark=False)
    else:  # phases share an axis only if they share a scale
        has_mixed_units = table.groupby("label")["value_unit"].transform("nunique") > 1
        table["label"] = table["label"].mask(has_mixed_units, append_phase_to_label(table)["label"])

    # Logarithms are drawn in the unit that they were taken of, on a log axis.
    by_name, is_log = {column.name: column for column in columns}, is_log_ratio(table)
    table["value_unit"] = [
        scale_column(by_name[row.endpoint], "", row.normalise).unit.symbol
        if row_is_log
        else row.value_unit
        for row, row_is_log in zip(table.itertuples(), is_log, strict=True)
    ]
    width = CATEGORY_WIDTH / len(summary.order)
    offsets = width * (table["group"].astype(object).map(summary.order.index).astype(float) + 0.5)
    categories = table.groupby("label")["category"].transform(lambda each: pd.factorize(each)[0])
    return table.assign(
        is_log=is_log, x=categories.astype(float) + offsets - CATEGORY_WIDTH / 2, width=width
    )


def _set_log_scale(axes: Axes, log_range: float) -> None:
    """Give `axes` a log y axis with plain numbers, at a density that suits `log_range`."""
    axes.set_yscale("log")
    if log_range < np.log(4):
        axes.yaxis.set_major_locator(MaxNLocator(4))
    else:
        axes.yaxis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if log_range < np.log(200) else (1,))
        )
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())


def _format_axes(axes: Axes, means: pd.DataFrame, text_width: int, factor: str | None) -> None:
    """Label the categories within `text_width` characters in all, and shade the dark ones."""
    is_dark = means.groupby("category", sort=False, observed=True)["is_dark"].first()
    categories = list(is_dark.index)
    for index in np.flatnonzero(is_dark):
        axes.axvspan(index - 0.5, index + 0.5, color=DARK_PERIOD_COLOUR, linewidth=0, zorder=0)
    width = (text_width - 4) // len(categories)
    width, max_lines, rotation = (width, 3, 0) if width > 4 else (16, 1, 90)
    labels = [wrap_label(category, width, max_lines) for category in categories]
    labels = labels if categories != [ALL_TIME.label] else []
    axes.set_xticks(range(len(labels)), labels, rotation=rotation)
    axes.set_xlim(-0.5, len(categories) - 0.5)
    axes.set_xlabel(wrap_label(factor or "", text_width, 1))
    if axes.get_yscale() == "linear":
        axes.locator_params("y", nbins=4)
        axes.ticklabel_format(axis="y", useOffset=False, style="plain")
    axes.set_ylabel(wrap_label(means["value_unit"].fillna("").iloc[0], 20, 2))


def _annotate_counts(axes: Axes, means: pd.DataFrame, text_width: int) -> None:
    """Write the n of each strip above it, in a margin that is added to the y axis."""
    strip_chars = text_width * means["width"].iloc[0] / means["category"].nunique()
    is_narrow = strip_chars < len(str(int(means["units"].max()))) + 0.3
    top = (axes.transAxes + axes.transData.inverted()).transform((0, 1.15 if is_narrow else 1.1))[1]
    axes.set_ylim(top=top)
    for row in means.itertuples():
        axes.text(
            row.x,
            0.99,
            f"{row.units:.0f}",
            transform=axes.get_xaxis_transform(),
            fontsize=6,
            rotation=90 * is_narrow,
            ha="center",
            va="top",
        )
