"""Alignment of a tank's sampled frames in position and illumination, and their statistics."""

from collections.abc import Sequence
from itertools import compress

import cv2
import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.tank.illumination import fit_illumination
from danioflow.tracking.tank.registration import TankRegistration, shift_image
from danioflow.tracking.tank.subsample import (
    compute_quantile,
    subsample_image,
)

_BAND_ROWS = 16  # sorted at once, so that they fit the CPU cache


def align_samples(lumas: Sequence[np.ndarray], black_level: int) -> list[np.ndarray]:
    """Match `lumas` to the one of median brightness, omitting blank and occluded ones."""
    ranges = np.array([np.ptp(subsample_image(luma)) for luma in lumas])
    nonblank = list(compress(lumas, ranges >= 0.2 * ranges.max()))
    reference = sorted(nonblank, key=lambda luma: subsample_image(luma).mean())[len(nonblank) // 2]
    # The edges come from a median, since those of the fish in one frame would move with them.
    minimum, median, maximum = compute_order_statistics(nonblank[:: max(len(nonblank) // 5, 1)][:5])
    registration, samples = (
        TankRegistration(median, np.minimum(maximum - median, median - minimum)),
        [],
    )
    x, y = registration.locate(reference)
    reference = shift_image(reference, (-x, -y))
    for luma in nonblank:
        x, y = registration.locate(luma)
        aligned = shift_image(luma, (-x, -y))
        if (illumination := fit_illumination(reference, aligned, black_level)).gain > 0.15:
            samples.append(illumination.invert().apply(aligned))
    if not samples:
        return [reference.copy()]
    # A hand or a net biases the illumination fit, and walls would then be taken for resting fish.
    differences = [cv2.absdiff(subsample_image(x), subsample_image(reference)) for x in samples]
    outlier_fractions = np.mean(np.array(differences) > 20, axis=(1, 2))
    return list(compress(samples, outlier_fractions <= 2 * np.median(outlier_fractions) + 0.02))


def compute_order_statistics(images: Sequence[np.ndarray]) -> np.ndarray:
    """Return each pixel's minimum, median and maximum over `images`.

    Of 8 or more images, the most extreme value at either end is dropped as a possible highlight.
    """
    trimmed = int(len(images) > 7)
    ranks = [trimmed, len(images) // 2, -1 - trimmed]
    result = np.empty((3, *images[0].shape), np.uint8)
    for top in range(0, len(images[0]), _BAND_ROWS):
        band = np.array([image[top : top + _BAND_ROWS] for image in images])
        _sort_columns(band.reshape(len(band), -1))
        result[:, top : top + _BAND_ROWS] = band[ranks]
    return result


@kernel
def _sort_columns(rows: np.ndarray) -> None:
    """Sort in place by odd-even transposition, which vectorizes and is far faster than numpy."""
    for sweep in range(len(rows)):
        for row in range(sweep % 2, len(rows) - 1, 2):
            low, high = rows[row], rows[row + 1]
            for x in range(len(low)):
                low[x], high[x] = min(low[x], high[x]), max(low[x], high[x])


def estimate_noise(samples: Sequence[np.ndarray], background: np.ndarray) -> float:
    """Return the SD of `samples` about `background` in grey levels, winsorized to exclude fish."""
    stds = []
    for luma in samples:
        difference = subsample_image(luma).astype(np.float32) - subsample_image(background)
        limit = 1.5 * compute_quantile(np.abs(difference), 0.9)
        stds.append(np.std(difference.clip(-limit, limit)))
    return float(np.median(stds))
