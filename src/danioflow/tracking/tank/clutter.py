"""Separation of fish from the ripples, shadows or hands that they touch."""

import cv2
import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.tank.blobs import BLOB, PIXEL, Blobs, _measure_blob
from danioflow.tracking.tank.similarity import Appearance

_MAX_AREA_RATIO = 1.8  # of a blob to all fish together
_CORE_CONTRAST, _CORE_WIDTH = 0.6, 0.3  # as fractions of those of a fish
_MIN_PART_AREA_RATIO = 0.3


def split_clutter(blobs: Blobs, fish_count: int, appearance: Appearance) -> Blobs:
    """Return `blobs`, with those too large for `fish_count` fish cut where they are thin or faint.

    `blobs` is ordered by area, as `BlobFinder.find` returns it.
    """
    table, max_area = blobs.table, _MAX_AREA_RATIO * fish_count * appearance.area
    if not len(table) or table[0]["area"] < max_area:
        return blobs
    is_large = table["area"] >= max_area
    pixels = np.concatenate([blobs.get_pixels(blob) for blob in table[is_large]])
    x, y = pixels["x"] - pixels["x"].min(), pixels["y"] - pixels["y"].min()
    core = np.zeros((y.max() + 1, x.max() + 1), np.uint8)
    core[y, x] = pixels["contrast"] > _CORE_CONTRAST * appearance.min_contrast
    size = 2 * round(_CORE_WIDTH * appearance.width / 2) + 1
    core = cv2.morphologyEx(
        core, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))
    )
    label_count, labels = cv2.connectedComponents(core)
    min_area = _MIN_PART_AREA_RATIO * appearance.min_area
    parts = _create_parts(pixels, labels[y, x], label_count, min_area)
    others = table[~is_large]
    others["start"] += len(parts[1])
    others["stop"] += len(parts[1])
    return Blobs(np.concatenate([parts[0], others]), np.concatenate([parts[1], blobs.pixels]))


@kernel
def _create_parts(
    pixels: np.ndarray, labels: np.ndarray, label_count: int, min_area: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the table and the pixels of a blob per positive label with `min_area` pixels."""
    sizes = np.bincount(labels)
    stops = np.cumsum(sizes)
    cursors, ordered = stops - sizes, np.empty(len(pixels), PIXEL)
    for index, label in enumerate(labels):
        ordered[cursors[label]] = pixels[index]
        cursors[label] += 1
    table, count = np.empty(label_count, BLOB), 0
    for label in range(1, len(sizes)):
        if sizes[label] >= min_area:
            _measure_blob(table[count], ordered, stops[label] - sizes[label], stops[label])
            count += 1
    return table[:count], ordered
