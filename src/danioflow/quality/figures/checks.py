"""Figures of the checks of one recording, and of all recordings side by side."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from danioflow.core.plates import Plate, get_plate
from danioflow.core.recording import RecordingInfo
from danioflow.figures.groups import choose_time_unit, wrap_label
from danioflow.figures.plate_map import format_plate_axes
from danioflow.figures.theme import DARK_PERIOD_COLOUR, PALETTE, create_figure
from danioflow.study.events import expand_events, find_dark_periods
from danioflow.study.model import Recording

_DEFAULT_COLOUR, _FLAG_COLOUR, _NO_DATA_COLOUR = *PALETTE[:2], "#BDBDBD"
_FLAG_LETTERS = {
    "empty": "E",
    "still": "S",
    "stops": "T",
    "lost": "L",
    "uncertain": "U",
    "jumps": "J",
}
_MAX_LABELLED_RECORDINGS = 40
_MAX_TICKS = 13


def draw_checks(
    animals: pd.DataFrame,
    timeline: pd.DataFrame,
    light: pd.DataFrame,
    info: RecordingInfo,
    recording: Recording,
) -> Figure:
    """Draw activity and lost data by animal, then each animal's and the mean activity over time.

    `animals`, `timeline` and `light` are the tables of `check_recording` for `recording`.
    """
    plate = get_plate(recording.factors["arena"])
    plate = plate if plate and set(animals["animal"]) <= set(plate.wells) else None
    figure = create_figure(7.0)
    top, bottom = np.ravel(np.array(figure.subfigures(2, height_ratios=[2.7, 4.3])))
    _draw_animal_panels(top, animals.set_index("animal"), plate, info.activity_unit)

    raster_axes, mean_axes = bottom.subplots(2, sharex=True, height_ratios=[2, 1])
    activity = timeline.set_index("animal")
    starts_s = activity.columns.to_numpy(float)
    width_s = starts_s[1] - starts_s[0] if len(starts_s) > 1 else info.duration_s - starts_s[0]
    unit, unit_s = choose_time_unit(info.duration_s)
    edges = np.append(starts_s, starts_s[-1] + width_s) / unit_s
    _draw_raster(raster_axes, activity, edges, plate)
    mean_axes.stairs(activity.mean(), edges, baseline=None, color="black", linewidth=0.8)
    mean_axes.set(xlim=edges[[0, -1]], xlabel=f"Time ({unit})", ylabel="Activity")
    mean_axes.update_datalim([(edges[0], 0)])
    mean_axes.autoscale(axis="y")
    mean_axes.set_title("d  Mean of all animals", loc="left")
    dark_periods_s = np.reshape(
        find_dark_periods(expand_events(recording, info), info.duration_s), (-1, 2)
    )
    legend = _draw_light(mean_axes, dark_periods_s, light, unit_s)
    bottom.legend(legend.values(), legend, loc="outside lower center", ncols=3)
    return figure


def _draw_animal_panels(
    figure: SubFigure, animals: pd.DataFrame, plate: Plate | None, activity_unit: str
) -> None:
    """Draw the activity and lost data of `animals`, as maps of `plate` or as bars, with flags."""
    letters = ["".join(map(_FLAG_LETTERS.__getitem__, flags.split())) for flags in animals["flags"]]
    panels = (
        (f"a  Mean activity ({wrap_label(activity_unit, 40, 1)})", animals["activity"], 0.0),
        ("b  Lost (%)", animals["lost_percent"].mask(animals["flags"] == "empty"), 10.0),
    )
    for axes, (title, values, min_upper_limit) in zip(figure.subplots(1, 2), panels, strict=True):
        if plate:
            _draw_plate(axes, plate, values, letters, min_upper_limit)
        else:
            _draw_bars(axes, values, letters, min_upper_limit)
        axes.set_title(title, loc="left")
    used = "".join(letters)
    if legend := [f"{letter}: {flag}" for flag, letter in _FLAG_LETTERS.items() if letter in used]:
        figure.supxlabel("   ".join(legend), size="medium")


def _draw_light(
    axes: Axes, dark_periods_s: np.ndarray, light: pd.DataFrame, unit_s: float
) -> dict[str, Patch | Line2D]:
    """Shade `dark_periods_s` and mark the changes observed in `light`. Return legend handles."""
    transform = axes.get_xaxis_transform()
    spans = [(start, end - start) for start, end in dark_periods_s / unit_s]
    axes.broken_barh(spans, (0, 1), color=DARK_PERIOD_COLOUR, lw=0, zorder=0, transform=transform)
    legend: dict[str, Patch | Line2D] = {"no data": Patch(color=_NO_DATA_COLOUR)}
    legend |= {"dark, by the events": Patch(color=DARK_PERIOD_COLOUR)} if spans else {}
    for source, rows in light.dropna(subset="seen_s").groupby("seen_in"):
        axes.vlines(rows["seen_s"] / unit_s, 0, 1, _FLAG_COLOUR, ":", lw=1, transform=transform)
        legend[f"change seen in the {source}"] = Line2D([], [], color=_FLAG_COLOUR, linestyle=":")
    return legend


def _draw_plate(
    axes: Axes, plate: Plate, values: pd.Series, letters: list[str], min_upper_limit: float
) -> None:
    """Draw `values`, indexed by well, as a heat map with each well's flag `letters`."""
    grid = values.reindex(plate.wells).to_numpy(float).reshape(plate.rows, plate.columns)
    cmap = colormaps["Oranges" if min_upper_limit else "Blues"].with_extremes(bad=_NO_DATA_COLOUR)
    low, high = np.nanmin(grid, initial=0), np.nanmax(grid, initial=min_upper_limit) or 1
    edges = (np.arange(count + 1) - 0.5 for count in grid.shape[::-1])
    mesh = axes.pcolormesh(*edges, grid, cmap=cmap, vmin=low, vmax=high, ec="white", lw=0.4)
    axes.figure.colorbar(mesh, cax=axes.inset_axes((1.03, 0, 0.035, 1)), ticks=MaxNLocator(4))
    for (well, value), text in zip(values.items(), letters, strict=True):
        if text:
            row, column = divmod(plate.wells.index(well), plate.columns)
            colour = "white" if value - low > 0.6 * (high - low) else "black"
            size = min(8, 190 / max(plate.columns, 1.5 * plate.rows) / max(len(text), 1.6))
            axes.text(column, row, text, c=colour, size=size, ha="center", va="center_baseline")
    format_plate_axes(axes, plate, _MAX_TICKS)


def _draw_bars(axes: Axes, values: pd.Series, letters: list[str], min_upper_limit: float) -> None:
    """Draw `values`, indexed by animal, as bars with each animal's flag `letters`."""
    colours = [_FLAG_COLOUR if text else _DEFAULT_COLOUR for text in letters]
    axes.hlines(range(len(values)), 0, values, colours, linewidth=min(10, 90 / len(values)))
    rows = zip(values.index, letters, strict=True)
    _label_rows(axes, [f"{wrap_label(name, 16, 1)}  {text}".strip() for name, text in rows])
    axes.set_xlim(min(0, values.min()), np.nanmax([min_upper_limit, 1.05 * values.max()]) or 1)


def _draw_raster(
    axes: Axes, activity: pd.DataFrame, edges: np.ndarray, plate: Plate | None
) -> None:
    """Draw `activity`, with a row for each animal and a column between each two time `edges`."""
    values = activity.to_numpy(float)
    finite_values = values[np.isfinite(values)]
    positive_values = finite_values[finite_values > 0]
    image = axes.imshow(
        values,
        colormaps["Blues"].with_extremes(bad=_NO_DATA_COLOUR),
        vmin=finite_values.min(initial=0),
        vmax=np.quantile(positive_values, 0.98) if len(positive_values) else 1,
        aspect="auto",
        interpolation="nearest",
        extent=(edges[0], edges[-1], len(values) - 0.5, -0.5),
    )
    axes.figure.colorbar(
        image, cax=axes.inset_axes((1.015, 0, 0.015, 1)), ticks=MaxNLocator(4), extend="max"
    )
    # On a full plate, the first well of each row is labelled.
    stride = plate.columns if plate and plate.rows <= 12 < len(values) == len(plate.wells) else None
    _label_rows(axes, [wrap_label(name, 16, 1) for name in activity.index], stride)
    axes.set_title("c  Each animal's activity", loc="left")


def _label_rows(axes: Axes, labels: list[str], stride: int | None = None) -> None:
    """Label the y axis from the top with every `stride`-th of `labels`, or up to `_MAX_TICKS`."""
    stride = stride or len(labels) // _MAX_TICKS + 1
    axes.set_yticks(range(0, len(labels), stride), labels[::stride])
    axes.set_ylim(len(labels) - 0.5, -0.5)


def draw_recordings(recordings: pd.DataFrame) -> Figure:
    """Draw the lost data of `recordings`, and any edge and plate effects with 95% intervals."""
    titles = {
        "lost": "Lost frames or bins (%)",
        "edge": "Activity of outer wells\nagainst inner (%)",
        "plate": "Activity against the\nmedian plate (%)",
    }
    checks = [
        check for check in titles if check == "lost" or recordings[f"{check}_percent"].count()
    ]
    rows, is_dense = np.arange(len(recordings)), len(recordings) > _MAX_LABELLED_RECORDINGS
    figure = create_figure(5.0 if is_dense else 0.9 + 0.18 * len(rows), 2.1 + 1.7 * len(checks))
    grid = figure.subplots(1, len(checks), sharey=True, squeeze=False)[0]
    for axes, check in zip(grid, checks, strict=True):
        colours = [
            _FLAG_COLOUR if check in flags.split() else _DEFAULT_COLOUR
            for flags in recordings["flags"]
        ]
        axes.axvline(0, color="black", linewidth=0.6)
        axes.scatter(recordings[f"{check}_percent"], rows, 3 if is_dense else 14, colours, zorder=3)
        if check == "lost":
            axes.update_datalim([(5, 0)])
        else:
            low, high = recordings[f"{check}_low"], recordings[f"{check}_high"]
            axes.hlines(rows, low, high, colours, linewidth=0.3 if is_dense else 1.2)
        axes.set_xlabel(titles[check])
    labels = [
        name if len(name) <= 28 else f"{name[:13]}…{name[-14:]}" for name in recordings["recording"]
    ]
    _label_rows(grid[0], labels, len(rows) // 25 + 1 if is_dense else 1)
    return figure
