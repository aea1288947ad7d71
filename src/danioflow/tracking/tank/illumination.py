"""A tank's illumination: a gain and a smooth offset field, and the brightness of its lamp."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.tank.subsample import (
    compute_quantile,
    get_subsample_stride,
    subsample_image,
)
from danioflow.video.frames import get_padded_view

_TILES_PER_SIDE = 8  # along the longer side
_SAMPLES_PER_TILE_SIDE = 8


class Illumination(NamedTuple):
    """Models a frame as `gain` times a reference image, plus the interpolated `offsets`."""

    gain: float
    offsets: np.ndarray  # grey levels, one per tile
    noise: float  # the SD of the residuals, in grey levels

    def apply(self, reference: np.ndarray) -> np.ndarray:
        """Return the 8-bit `reference` in the frame's illumination."""
        result = np.empty(reference.shape, np.uint8)
        offset_rows = cv2.resize(self.offsets, (reference.shape[1], len(self.offsets)))
        _apply_gain_and_offsets(
            get_padded_view(reference), np.float32(self.gain), offset_rows, result
        )
        return result

    def invert(self) -> Illumination:
        """Return the model that maps the frame to the reference."""
        return Illumination(1 / self.gain, -self.offsets / self.gain, self.noise / self.gain)


@kernel
def _apply_gain_and_offsets(
    image: np.ndarray, gain: np.float32, offset_rows: np.ndarray, result: np.ndarray
) -> None:
    """Fill `result`, interpolating between `offset_rows` without allocating the full field."""
    last_row = len(offset_rows) - 1
    for y in range(len(result)):
        position = min(max((y + 0.5) * len(offset_rows) / len(result) - 0.5, 0), last_row)
        above, below = offset_rows[int(position)], offset_rows[min(int(position) + 1, last_row)]
        fraction = np.float32(position - int(position))
        for x in range(result.shape[1]):
            value = gain * image[y, x] + above[x] + fraction * (below[x] - above[x])
            result[y, x] = np.rint(min(max(value, np.float32(0)), np.float32(255)))


def fit_illumination(
    reference: np.ndarray, luma: np.ndarray, black_level: int, body_length_px: float = 0
) -> Illumination:
    """Fit the model that maps `reference` to `luma`.

    It uses medians, over tiles larger than `body_length_px`, so that fish do not affect it.
    """
    old, new = (subsample_image(image).astype(np.float32) for image in (reference, luma))
    gain = _estimate_gain(old, new, black_level)
    residuals = new - gain * old
    tile_px = max(max(luma.shape) / _TILES_PER_SIDE, 1.5 * body_length_px)
    rows, columns = (max(round(side / tile_px), 1) for side in luma.shape)
    size = _SAMPLES_PER_TILE_SIDE
    tiles = cv2.resize(residuals, (columns * size, rows * size), interpolation=cv2.INTER_NEAREST)
    offsets = np.median(tiles.reshape(rows, size, columns, size), axis=(1, 3))
    noise = _estimate_sd(residuals - cv2.resize(offsets, residuals.shape[::-1]))
    return Illumination(gain, offsets, noise)


def _estimate_gain(old: np.ndarray, new: np.ndarray, black_level: int) -> float:
    """Return the ratio of the medians above `black_level`, or a slope if it fits clearly better.

    A camera's true black level may differ, and the slope does not depend on it.
    """
    ratio = max(compute_quantile(new) - black_level, 0) / max(
        compute_quantile(old) - black_level, 1
    )
    dim, bright = old <= compute_quantile(old, 0.2), old >= compute_quantile(old, 0.8)
    if (span := compute_quantile(old[bright]) - compute_quantile(old[dim])) >= 10:
        slope = (compute_quantile(new[bright]) - compute_quantile(new[dim])) / span
        if slope >= 0 and _estimate_sd(new - slope * old) < 0.6 * _estimate_sd(new - ratio * old):
            return slope
    return ratio


def _estimate_sd(values: np.ndarray) -> float:
    """Return the SD from the median absolute deviation."""
    return 1.48 * compute_quantile(np.abs(values - compute_quantile(values)))


class BrightnessSampler:
    """Samples the brighter half of the mean of `lumas`, robustly to a passing hand or net."""

    def __init__(self, lumas: Sequence[np.ndarray]) -> None:
        mean = np.mean([subsample_image(luma)[::2, ::2] for luma in lumas], axis=0)
        stride = get_subsample_stride(lumas[0].shape)
        self._pixels = stride // 2 + 2 * stride * np.argwhere(mean >= np.median(mean)).copy()

    def sample(self, luma: np.ndarray) -> np.ndarray:
        """Return the middle quintile of those pixels' values in `luma`, as an image of one row."""
        return _select_middle_quintile(get_padded_view(luma), self._pixels)


@kernel
def _select_middle_quintile(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Sort the values of `image` at `pixels` by counting, and return the middle fifth."""
    counts = np.zeros(256, np.int64)
    for i in range(len(pixels)):
        counts[image[pixels[i, 0], pixels[i, 1]]] += 1
    ordered, stop = np.empty(len(pixels), np.uint8), 0
    for value in range(256):
        start, stop = stop, stop + counts[value]
        for i in range(start, stop):
            ordered[i] = value
    return ordered[2 * stop // 5 : 3 * stop // 5 + 1].reshape(1, -1)
