"""A plate's wells, coloured by their labels, as parsed from the sheets."""

from collections import Counter
from collections.abc import Collection, Mapping
from string import ascii_uppercase

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from danioflow.core.plates import Plate
from danioflow.figures.groups import add_legend, wrap_label
from danioflow.figures.theme import assign_colours, create_figure
from danioflow.study.labels import sort_labels

_MAX_LEGEND_LABELS = 24


def draw_plate_map(
    plate: Plate, labels: Mapping[str, str], excluded: Collection[str], title: str, column: str
) -> Figure:
    """Draw `plate` with each well's label in `column`, and cross the `excluded` wells."""
    figure = create_figure(min(8.0, 1.3 + 6.6 * plate.rows / plate.columns))
    axes = figure.subplots()
    counts = Counter(label for well, label in labels.items() if label and well not in excluded)
    colour = assign_colours(sort_labels(label for label in labels.values() if label))
    for index, well in enumerate(plate.wells):
        centre, label = divmod(index, plate.columns)[::-1], labels.get(well, "")
        fill = (colour[label], 0.55) if label else "white"
        axes.add_patch(Circle(centre, 0.45, facecolor=fill, edgecolor="0.5", linewidth=0.5))
        text = wrap_label(label, max(4, 84 // plate.columns), 2)
        axes.text(*centre, text, ha="center", va="center", fontsize=min(8, 72 / plate.columns))
        if well in excluded:
            axes.plot(*centre, "x", color="black", markersize=min(30, 220 / plate.columns))
    axes.xaxis.tick_top()
    format_plate_axes(axes, plate, max(plate.rows, plate.columns) + 1)
    figure.suptitle(wrap_label(title, 70) + "  (crossed: empty or excluded)" * bool(excluded))
    if 0 < len(counts) <= _MAX_LEGEND_LABELS:
        add_legend(figure, colour, {label: counts[label] for label in sort_labels(counts)}, column)
    return figure


def format_plate_axes(axes: Axes, plate: Plate, max_tick_count: int) -> None:
    """Fit `axes` to the wells of `plate`, with up to `max_tick_count` labels on each axis."""
    rows, columns = (range(0, n, n // max_tick_count + 1) for n in (plate.rows, plate.columns))
    axes.set_xticks(columns, [str(column + 1) for column in columns])
    axes.set_yticks(rows, [ascii_uppercase[row] for row in rows])
    axes.set(xlim=(-0.5, plate.columns - 0.5), ylim=(plate.rows - 0.5, -0.5), aspect="equal")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
