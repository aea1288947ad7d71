"""One frame of a recording, with the wells or tank and the animals that were found in it."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from danioflow.core.preview import Detection, Preview
from danioflow.figures.arenas import draw_arenas
from danioflow.figures.theme import PALETTE, WIDTH_IN, create_figure


def draw_preview(preview: Preview) -> Figure:
    """Draw the frame of `preview` with its arenas outlined and its animals circled."""
    figure, axes = _draw_frame(preview.image)
    draw_arenas(axes, preview.arenas, PALETTE[5], preview.info.flags)
    _draw_detections(axes, preview.animals, {arena.name for arena in preview.arenas})
    axes.set_title(f"{len(preview.animals)} of {len(preview.info.animals)} animals found (circled)")
    return figure


def draw_candidates(
    image: np.ndarray, candidates: Sequence[Detection], origin: tuple[int, int]
) -> Figure:
    """Draw `image`, a crop of the frame at `origin` (x, y), with the `candidates` in it circled."""
    figure, axes = _draw_frame(image, origin)
    shifted = [Detection(name, x + origin[0], y + origin[1]) for name, x, y in candidates]
    _draw_detections(axes, shifted, ())
    axes.set_title("Not tracked: the candidates for the animals (circled)")
    return figure


def _draw_frame(image: np.ndarray, origin: tuple[int, int] = (0, 0)) -> tuple[Figure, Axes]:
    (height, width), left, top = image.shape, origin[0] - 0.5, origin[1] - 0.5
    figure = create_figure(min(WIDTH_IN * height / width, 9) + 0.4)
    axes = figure.add_subplot(xlabel="x (px)", ylabel="y (px)")
    axes.imshow(image, cmap="gray", extent=(left, left + width, top + height, top))
    axes.set_autoscale_on(False)
    return figure, axes


def _draw_detections(axes: Axes, detections: Sequence[Detection], wells: Collection[str]) -> None:
    """Circle `detections`, and label those that are not named after one of `wells`."""
    axes.scatter(
        [animal.x for animal in detections],
        [animal.y for animal in detections],
        s=160 if len(detections) <= 24 and len(wells) <= 24 else 60,
        facecolor="none",
        edgecolor=PALETTE[1],
        linewidth=0.9,
    )
    label_box = {"facecolor": PALETTE[1], "linewidth": 0, "pad": 0.8}
    for name, x, y in detections:
        if name and name not in wells:
            axes.annotate(
                name, (x, y), (7, 5), textcoords="offset points", color="w", bbox=label_box
            )
