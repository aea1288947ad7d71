"""Measurement of a shift of the tank or the camera, in integer pixels."""

from itertools import product

import cv2
import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.tank.subsample import compute_quantile, subsample_image
from danioflow.tracking.transforms import RigidTransform
from danioflow.video.frames import get_padded_view

_TILES_PER_SIDE = 16  # along the longer side; each tile supplies at most one edge
_MIN_EDGE_COUNT = 24  # more than a few fish can supply


def shift_image(image: np.ndarray, shift: tuple[int, int]) -> np.ndarray:
    """Return `image` moved by `shift` (x, y) px; the same array if that is zero."""
    transform = RigidTransform(shift=complex(*shift))
    return transform.warp(image, flags=cv2.INTER_NEAREST) if any(shift) else image


class TankRegistration:
    """Locates frames relative to `reference`, from sharp edges distributed over it.

    `spread` is each pixel's variation over time, which excludes the edges of fish and ripples.
    """

    def __init__(self, reference: np.ndarray, spread: np.ndarray | None = None) -> None:
        height, self._width = reference.shape
        self._max_shift_px = min(max(reference.shape) // 25, 40)
        gradient_x, gradient_y = (
            cv2.Sobel(reference, cv2.CV_16S, *order, ksize=1) for order in ((1, 0), (0, 1))
        )
        strength = np.maximum(np.abs(gradient_x), np.abs(gradient_y))
        min_strength = max(12.0, 6 * compute_quantile(subsample_image(strength)))
        if spread is not None:
            strength *= cv2.dilate(spread, np.ones((3, 3), np.uint8)) < strength
        side, points = max(reference.shape) // _TILES_PER_SIDE + 1, []
        for top, left in product(range(0, height, side), range(0, self._width, side)):
            _, maximum, _, position = cv2.minMaxLoc(strength[top : top + side, left : left + side])
            if maximum >= min_strength:
                points.append((left + position[0], top + position[1]))
        x, y = np.array(points, np.int64).reshape(-1, 2).T
        is_along_x = np.abs(gradient_x[y, x]) == strength[y, x]
        gradients = np.where(is_along_x, gradient_x[y, x], gradient_y[y, x])
        # One row per edge: its x and y, the x and y of its normal, and the gradient along that.
        self._edges = np.column_stack([x, y, is_along_x, ~is_along_x, gradients])

    def locate(self, luma: np.ndarray, previous: tuple[int, int] = (0, 0)) -> tuple[int, int]:
        """Return the shift (x, y) of `luma` in px; `previous` unless another fits better."""
        if len(self._edges) < _MIN_EDGE_COUNT:
            return previous
        return _search_shift(
            get_padded_view(luma), self._width, self._edges, self._max_shift_px, *previous
        )


@kernel
def _search_shift(
    image: np.ndarray, width: int, edges: np.ndarray, max_shift_px: int, x: int, y: int
) -> tuple[int, int]:
    """Return the shift (`x`, `y`) if it still fits, else the result of an exhaustive search."""
    luma, ratios = image[:, :width], np.empty(len(edges))
    current = _compute_similarity(luma, edges, x, y, ratios)
    if current > 0.85:
        return x, y
    best, best_score, best_similarity = (x, y), -np.inf, current
    for dy in range(-max_shift_px, max_shift_px + 1):
        for dx in range(-max_shift_px, max_shift_px + 1):
            similarity = _compute_similarity(luma, edges, dx, dy, ratios)
            # All shifts along a straight wall fit equally, so the penalty selects the smallest.
            score = similarity - 0.001 * np.hypot(dx - x, dy - y)
            if score > best_score:
                best, best_score, best_similarity = (dx, dy), score, similarity
    return best if best_similarity > max(0.8, current + 0.1) else (x, y)


@kernel
def _compute_similarity(
    luma: np.ndarray, edges: np.ndarray, dx: int, dy: int, ratios: np.ndarray
) -> float:
    """Return a value near 1 if all `edges` are in `luma` at the shift (`dx`, `dy`), at any gain.

    `ratios` is overwritten with each gradient relative to the reference's.
    """
    (height, width), mean, total, sum_of_squares = luma.shape, 0.0, 0.0, 0.0
    for i in range(len(edges)):
        gradient = 0
        for sign in range(-1, 2, 2):
            x = min(max(edges[i, 0] + sign * edges[i, 2] + dx, 0), width - 1)
            y = min(max(edges[i, 1] + sign * edges[i, 3] + dy, 0), height - 1)
            gradient += sign * luma[y, x]
        ratios[i] = gradient / edges[i, 4]
        mean += abs(ratios[i])
    mean /= len(edges)
    for ratio in ratios:
        clipped = min(max(ratio, -0.5 * mean), 1.5 * mean)  # limits the effect of a fish on an edge
        total, sum_of_squares = total + clipped, sum_of_squares + clipped**2
    return total / np.sqrt(sum_of_squares * len(edges) + 1e-9)
