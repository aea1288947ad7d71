"""Grids of panels, and the placeholder for a figure without data."""

import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from danioflow.figures.theme import WIDTH_IN, create_figure

_NOTE_CHARS_PER_IN, _NOTE_LINE_IN = 17, 0.125


def fill_grid(figure: FigureBase, count: int, columns: int, **options: Any) -> list[Axes]:
    """Add `count` panels to `figure` in rows of `columns`. `options` are passed to `subplots`."""
    panels = list(figure.subplots(-(-count // columns), columns, squeeze=False, **options).flat)
    for unused in panels[count:]:
        unused.remove()
    return panels[:count]


def create_panel_grid(
    count: int, columns: int, height_in: float, **options: bool
) -> tuple[Figure, list[Axes]]:
    """Create a figure of `count` panels, each `height_in` tall. `columns` of them fill the page."""
    column_count = min(count, columns)
    figure = create_figure(
        height_in * -(-count // column_count), WIDTH_IN * max(column_count, 1.4) / columns
    )
    return figure, fill_grid(figure, count, column_count, **options)


def draw_placeholder(text: str) -> Figure:
    """Create a small figure that only shows `text`."""
    figure = create_figure(0.8, 4.0)
    figure.text(0.5, 0.5, text, ha="center", va="center")
    return figure


def add_notes(figure: Figure, notes: Sequence[str]) -> None:
    """Write each of `notes` above the panels, and make `figure` taller to fit them."""
    width = int(_NOTE_CHARS_PER_IN * (figure.get_figwidth() - 0.2))
    if lines := [line for note in notes for line in textwrap.wrap(note, width)]:
        figure.set_figheight(figure.get_figheight() + _NOTE_LINE_IN * (len(lines) + 1))
        figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=7)
