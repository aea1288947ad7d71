"""The points, means and intervals in one panel of the figure of values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

CATEGORY_WIDTH = 0.84  # on the x axis, shared by the strips of all groups
_OUTLIER_MARGIN = 0.12  # of the range of the other points; an outlier beyond it is drawn there


def collect_points(
    values: pd.DataFrame, outliers: pd.DataFrame, means: pd.DataFrame, reference: str
) -> pd.DataFrame:
    """Return `x`, `y`, `group` and `kind` of the points of each strip in `means`.

    The kind is animal, outlier, or vessel for the mean of a plate or tank that is the unit.
    """
    rng, tables = np.random.default_rng(0), []
    keys = list(values.filter(["group", "second", "individual"]))
    identifiers = pd.MultiIndex.from_frame(values[keys].astype(str))
    for row in means.itertuples():
        y = values.loc[_select_strip(values, row, reference), row.endpoint].dropna()
        flagged = outliers.loc[outliers["endpoint"] == row.endpoint, keys].astype(str)
        is_outlier = identifiers[y.index].isin(list(flagged.itertuples(index=False)))
        strip = [pd.DataFrame({"y": y, "kind": np.where(is_outlier, "outlier", "animal")})]
        if row.unit in ("tank", "plate") and row.units < len(y):
            vessel_means = y.groupby(values["plate"], observed=True).mean()
            strip.append(pd.DataFrame({"y": vessel_means, "kind": "vessel"}))
        table = pd.concat(strip)
        jitter = row.width * rng.uniform(-0.33, 0.33, len(table))
        tables.append(table.assign(x=row.x + jitter, group=row.group))
    return pd.concat(tables, ignore_index=True)


def _select_strip(values: pd.DataFrame, row: Any, reference: str) -> pd.Series:
    """Return the mask of the `values` in the strip `row`, which may be a shared vehicle."""
    in_group = values["group"] == row.group
    if "second" not in values:
        return in_group
    if (in_cell := in_group & (values["second"] == row.second)).any():
        return in_cell
    return in_group & ~values["second"].isin(values.loc[values["group"] != reference, "second"])


def draw_strips(
    axes: Axes, points: pd.DataFrame, means: pd.DataFrame, colours: Mapping[str, str]
) -> None:
    """Draw `points` and `means`. On a log axis, both hold natural logarithms.

    All points of a kind form one collection, since hundreds of small ones are slow to draw.
    """
    to_axis = np.exp if axes.get_yscale() == "log" else np.asarray
    regular = pd.concat([points.loc[points["kind"] == "animal", "y"], means["mean"]])
    margin = _OUTLIER_MARGIN * (regular.max() - regular.min()) or np.inf
    clipped = points["y"].clip(regular.min() - margin, regular.max() + margin)
    kinds = points["kind"].mask(points["y"] > clipped, "above").mask(points["y"] < clipped, "below")
    dot_count = (kinds == "animal").sum()
    dot_style = {
        "s": 14 if dot_count < 20 else 6 if dot_count < 600 else 3,
        "alpha": 0.35 if (kinds == "vessel").any() else 0.6,
        "linewidths": 0,
        "rasterized": dot_count > 2000,
    }
    styles = {
        "animal": dot_style,
        "vessel": {"s": 16, "facecolors": "none", "linewidths": 0.7},
        "outlier": {"s": 12, "marker": "x", "linewidths": 0.7},
        "above": {"s": 12, "marker": "^", "linewidths": 0},
        "below": {"s": 12, "marker": "v", "linewidths": 0},
    }
    for kind, rows in points.assign(y=clipped).groupby(kinds):
        colour = [colours[group] for group in rows["group"]]
        axes.scatter(rows["x"], to_axis(rows["y"]), color=colour, **styles[kind])

    mean, low, high = (
        to_axis(means[name].to_numpy(float)) for name in ("mean", "ci_low", "ci_high")
    )
    axes.vlines(means["x"], low, high, color="black", linewidth=1)
    half_width = 0.3 * means["width"]
    axes.hlines(mean, means["x"] - half_width, means["x"] + half_width, "black", linewidth=1)


def connect_means(axes: Axes, means: pd.DataFrame, colours: Mapping[str, str]) -> None:
    """Join each group's `means` across the categories, as for repeated measures."""
    for group, rows in means.groupby("group", observed=True):
        y = np.exp(rows["mean"]) if axes.get_yscale() == "log" else rows["mean"]
        axes.plot(rows["x"], y, color=colours[group], linewidth=0.8, zorder=1)
