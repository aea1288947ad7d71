"""Regions that keep changing in one location and are no larva: a burned-in counter, or a glint."""

import numpy as np

from danioflow.tracking.plate.boxes import WellBoxes
from danioflow.tracking.plate.larva_model import LarvaModel
from danioflow.tracking.plate.static_animals import match_model

_MIN_SAMPLE_COUNT = 5
_MIN_SAMPLE_FRACTION = 0.7
_SIMILARITY_MARGIN = 0.08  # below the model's, within which an object may be a larva


def find_overlays(
    stack: np.ndarray,
    blobs: np.ndarray,
    boxes: WellBoxes,
    model: LarvaModel,
    frame_shape: tuple[int, ...],
) -> np.ndarray:
    """Return the frame's mask of these regions, from `stack` and its moving `blobs`."""
    mask, length_px = np.zeros(frame_shape, bool), model.length_px
    if len(stack) < _MIN_SAMPLE_COUNT:
        return mask
    positions, (height, width) = blobs["x"] + 1j * blobs["y"], boxes.shape
    fractions = (np.abs(positions[:, None] - positions) < 0.75 * length_px).mean(axis=0)
    for well in np.flatnonzero(fractions.max(axis=0) > _MIN_SAMPLE_FRACTION):
        centre, images = positions[fractions[:, well].argmax(), well], stack[:, well]
        distance = np.hypot(
            np.arange(width) - centre.real, np.arange(height)[:, None] - centre.imag
        )
        changes = np.abs(np.diff(images[:, distance < 0.5 * length_px].astype(np.int16), axis=0))
        if (changes.max(axis=1) > 0.5 * model.contrast).mean() < _MIN_SAMPLE_FRACTION:
            continue
        is_other = np.abs(positions[:, well] - centre) < 0.75 * length_px
        weights = boxes.search_weights[well, None] * (distance < 1.25 * length_px)
        # A larva is clearer in the difference if it lies on a rim, and in the image if it rests.
        for differences in images.max(axis=0) - images, np.full_like(images, 255):
            matches = match_model(images, differences, weights, model)
            centroids = matches.head - 0.2 * length_px * matches.direction
            is_near = np.abs(centroids - positions[:, well]) < 0.3 * length_px
            is_other &= ~(is_near & (matches.similarity > model.similarity - _SIMILARITY_MARGIN))
        if is_other.mean() > _MIN_SAMPLE_FRACTION:
            window = mask[int(boxes.origins[well].imag) :, int(boxes.origins[well].real) :]
            window[:height, :width] |= _find_common_region(blobs[is_other, well], boxes, length_px)
    return mask


def _find_common_region(blobs: np.ndarray, boxes: WellBoxes, length_px: float) -> np.ndarray:
    """Return the pixels of a box that are in or near the bounds of several of `blobs`."""
    counts, margin = np.zeros(boxes.shape, np.uint8), round(0.15 * length_px)
    for left, top, right, bottom in blobs[["left", "top", "right", "bottom"]].tolist():
        top, left = max(top - margin, 0), max(left - margin, 0)
        counts[top : bottom + margin + 1, left : right + margin + 1] += 1
    return counts > 1
