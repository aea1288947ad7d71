"""Rendering of a fish's silhouette, bent along a circular arc, with its derivatives."""

from typing import NamedTuple

import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.tank.body import CELLS_PER_LENGTH, BodyModel

# The columns of a layer, which has a row for each cell that one fish covers. Those from GRADIENT
# on are the derivatives of the coverage with respect to the four fields of a POSE.
ROW, COLUMN, COVERAGE, GRADIENT, LAYER_WIDTH = 0, 1, 2, 3, 7


class CellGrid(NamedTuple):
    """The geometry of a coarse image, in px of the frame."""

    left: float  # the centre of the first cell
    top: float
    cell_px: float


@kernel
def render_fish(
    pose: np.record,
    area: float,
    grid: CellGrid,
    body: BodyModel,
    uncovered: np.ndarray,
    layer: np.ndarray,
) -> int:
    """Render a fish of `area` px² at `pose` into `layer`, and return the number of rows used.

    `uncovered`, the fraction of each cell of `grid` that no fish covers, is reduced accordingly.
    """
    silhouette, length = body.silhouette, body.length * np.sqrt(area / body.area)
    cos, sin, scale = np.cos(pose.heading), np.sin(pose.heading), CELLS_PER_LENGTH / length
    curvature, half_width = pose.bend / length, 0.05 * length + body.width / 2
    # The offset of a bent body's midpoint from its centroid, and its derivative by curvature.
    sag, sag_rate = length * pose.bend / 32 * (1 - pose.bend**2 / 80), length**2 / 32
    count, max_inward = 0, half_width * (2 + abs(curvature) * half_width)
    rows, columns = _get_cell_ranges(pose, length, half_width, grid, uncovered.shape)
    for row in range(*rows):
        for column in range(*columns):
            dx, dy = (
                grid.left + column * grid.cell_px - pose.x,
                grid.top + row * grid.cell_px - pose.y,
            )
            axial, lateral = dx * cos + dy * sin, dy * cos - dx * sin
            # Coordinates from the centre of the midline's circle, in units of its radius.
            ahead, outward = curvature * axial, 1 - curvature * (lateral + sag)
            inward = (lateral + sag) * (1 + outward) - ahead * axial
            if abs(inward) > max_inward:  # excludes most cells without the square root
                continue
            radius = np.sqrt(ahead**2 + outward**2) + 1e-9
            offset = inward / (1 + radius)  # from the midline
            if abs(offset) > half_width:
                continue
            arc = np.arctan2(ahead, outward) / curvature if abs(pose.bend) > 0.2 else axial
            coverage, d_arc, d_offset = _interpolate_silhouette(
                silhouette, arc * scale, offset * scale
            )
            if coverage < 0.02 or count == len(layer):
                continue
            d_arc, d_offset = d_arc * (scale / 2 / radius), scale * d_offset
            d_axial = (d_arc * outward - d_offset * ahead) / radius
            d_lateral = (d_arc * ahead + d_offset * outward) / radius
            layer[count, ROW], layer[count, COLUMN], layer[count, COVERAGE] = row, column, coverage
            layer[count, GRADIENT] = d_lateral * sin - d_axial * cos
            layer[count, GRADIENT + 1] = -d_lateral * cos - d_axial * sin
            layer[count, GRADIENT + 2] = d_axial * lateral - d_lateral * axial
            layer[count, GRADIENT + 3] = (d_lateral * sag_rate - d_offset * arc**2 / 2) / length
            uncovered[row, column] *= 1 - coverage
            count += 1
    return count


@kernel
def _get_cell_ranges(
    pose: np.record, length: float, half_width: float, grid: CellGrid, shape: tuple[int, ...]
) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return the half-open ranges of rows and columns, within `shape`, that bound the fish."""
    cos, sin = abs(np.cos(pose.heading)), abs(np.sin(pose.heading))
    axial, lateral = 0.75 * length, half_width + min(0.2 * abs(pose.bend), 0.5) * length
    extent_x, extent_y = cos * axial + sin * lateral, sin * axial + cos * lateral
    top = (pose.y - extent_y - grid.top) / grid.cell_px
    left = (pose.x - extent_x - grid.left) / grid.cell_px
    return (
        (max(int(top), 0), min(int(top + 2 * extent_y / grid.cell_px) + 1, shape[0])),
        (max(int(left), 0), min(int(left + 2 * extent_x / grid.cell_px) + 1, shape[1])),
    )


@kernel
def _interpolate_silhouette(
    silhouette: np.ndarray, x: float, y: float
) -> tuple[float, float, float]:
    """Return the bilinear coverage at (`x`, `y`) cells from the centre of `silhouette`.

    Also return twice its derivative by `x`, and its derivative by `y`. All are 0 outside it.
    """
    u, v = x + silhouette.shape[1] // 2, y + silhouette.shape[0] // 2
    if not (0 <= u < silhouette.shape[1] - 1 and 0 <= v < silhouette.shape[0] - 1):
        return 0.0, 0.0, 0.0
    i, j = int(v), int(u)
    a, b, c, d = (
        silhouette[i, j],
        silhouette[i, j + 1],
        silhouette[i + 1, j],
        silhouette[i + 1, j + 1],
    )
    upper, lower = a + (u - j) * (b - a), c + (u - j) * (d - c)
    return min(upper + (v - i) * (lower - upper), 0.999), b - a + d - c, lower - upper
