"""The outlines and names of wells, tanks and compartments."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from danioflow.core.recording import Arena


def compute_outline(arena: Arena) -> np.ndarray:
    """Return the corners of `arena` as a polygon, with a row of x and y for each."""
    if arena.corners:
        return np.array(arena.corners)
    if arena.shape == "square":
        unit_corners = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])
    else:
        angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        unit_corners = np.column_stack([np.cos(angles), np.sin(angles)])
    return unit_corners * arena.radius + [arena.x, arena.y]


def draw_arenas(
    axes: Axes, arenas: Sequence[Arena], colour: str, flags: dict[str, str] | None = None
) -> None:
    """Outline `arenas`. Unless `flags` is None, label each with its name and its flag, if any."""
    outlines = [compute_outline(arena) for arena in arenas]
    axes.add_collection(PolyCollection(outlines, facecolor="none", edgecolor=colour, lw=0.6))
    if flags is None:
        return
    for arena, corners in zip(arenas, outlines, strict=True):
        axes.annotate(
            f"{arena.name} {flags.get(arena.name, '')}".strip(),
            tuple(corners.min(axis=0)),
            (3, -8) if arena.corners else (0, 0),  # a tank's corner is often at the image's edge
            textcoords="offset points",
            annotation_clip=False,
            size=8 if len(arenas) <= 24 else 5,
            va="center",
            bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.6},
            in_layout=False,
        )
