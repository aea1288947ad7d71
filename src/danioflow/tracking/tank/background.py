"""The background model of a tank, adapted to the illumination and position of each frame.

`polarity` is 1 for dark fish and -1 for bright ones, here and throughout the package.
"""

import cv2
import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.tank.illumination import fit_illumination
from danioflow.tracking.tank.registration import TankRegistration, shift_image
from danioflow.tracking.tank.subsample import get_subsample_stride, subsample_image
from danioflow.video.frames import get_padded_view

_MASKED = 255  # a threshold that no difference exceeds
_MAX_CACHED_FITS = 16


def compute_thresholds(
    background: np.ndarray, mask: np.ndarray, polarity: int, threshold: float, min_threshold: float
) -> np.ndarray:
    """Return per-pixel thresholds in grey levels, which nothing exceeds outside `mask`.

    `threshold` is scaled with `background`, since a dark fish has less contrast on a dark one.
    """
    dynamic_range = np.arange(256.0)[::polarity]
    levels = subsample_image(background)[subsample_image(mask)]
    median = np.median(dynamic_range[levels]) if levels.size else 128
    scaled = threshold * np.clip(dynamic_range / max(median, 1), 0.6, 1.3)
    table = np.rint(np.clip(scaled, min_threshold, _MASKED)).astype(np.uint8)
    return np.maximum(cv2.LUT(background, table), ~mask * np.uint8(_MASKED))


def compute_min_threshold(noise: float) -> float:
    """Return the lowest usable threshold for noise of SD `noise`, both in grey levels."""
    return max(2.5 * noise, 3.0)


def dilate_background_edges(background: np.ndarray, polarity: int) -> np.ndarray:
    """Dilate static objects in `background` by 1 px, so that edge jitter is not detected."""
    dilated = (cv2.erode if polarity > 0 else cv2.dilate)(background, np.ones((3, 3), np.uint8))
    is_edge = cv2.absdiff(dilated, background) > 8
    return cv2.copyTo(dilated, is_edge.view(np.uint8), background.copy())


class _BackgroundFit:
    """The background `image` and its `thresholds` for one illumination and position."""

    def __init__(
        self, image: np.ndarray, thresholds: np.ndarray, gain: float, tolerance: float
    ) -> None:
        self.image, self.thresholds, self.gain = image, thresholds, gain
        self._subsample, self._tolerance = subsample_image(image).copy(), int(tolerance)
        self._stride = get_subsample_stride(image.shape)
        self._baseline_count: float | None = None

    def check_frame(self, image: np.ndarray) -> bool:
        """Return whether `image` has about as few outliers as the baseline, and update that.

        The first call sets the baseline, and later ones can only lower it.
        """
        count = _count_outliers(image, self._subsample, self._stride, self._tolerance)
        baseline = count if self._baseline_count is None else self._baseline_count
        self._baseline_count = baseline + 0.1 * min(count - baseline, 0)
        return count < baseline + 0.03 * self._subsample.size


@kernel
def _count_outliers(image: np.ndarray, expected: np.ndarray, stride: int, tolerance: int) -> int:
    """Count the subsampled pixels of `image` that differ from `expected` by over `tolerance`."""
    count = 0
    for row in range(len(expected)):
        observed = image[stride // 2 + row * stride, stride // 2 :]
        for column in range(expected.shape[1]):
            difference = np.int64(observed[np.uint64(column * stride)]) - expected[row, column]
            count += abs(difference) > tolerance
    return count


class BackgroundModel:
    """Provides the background `image`, the `thresholds` and the `shift` for the current frame."""

    def __init__(
        self,
        reference: np.ndarray,
        mask: np.ndarray,
        polarity: int,
        threshold: float,
        body_length_px: float,
        black_level: int,
        spread: np.ndarray | None = None,
    ) -> None:
        self._reference, self._dilated = reference, dilate_background_edges(reference, polarity)
        self._threshold, self._body_length_px = threshold, body_length_px
        self._black_level, self._registration = black_level, TankRegistration(reference, spread)
        self._reference_thresholds = compute_thresholds(reference, mask, polarity, threshold, 1)
        self._fit: _BackgroundFit | None = None
        # A mains-powered lamp flickers between a few brightness levels.
        self._fits_by_level: dict[int, _BackgroundFit] = {}
        self.polarity, self.shift = polarity, (0, 0)
        self.image, self.thresholds = reference, self._reference_thresholds

    def update(self, luma: np.ndarray) -> bool:
        """Refit to `luma` if needed. Return whether the tank shifted or the gain changed by 8%."""
        image = get_padded_view(luma)
        shift = self._registration.locate(image, self.shift)
        has_shifted, previous = shift != self.shift, self._fit
        if not has_shifted and previous and previous.check_frame(image):
            return False
        if has_shifted or len(self._fits_by_level) >= _MAX_CACHED_FITS:
            self._fits_by_level.clear()
        level = round(cv2.mean(subsample_image(luma))[0] / max(self._threshold / 20, 1))
        self.shift, fit = shift, self._fits_by_level.get(level)
        if not (fit and fit.check_frame(image)):
            fit = self._fits_by_level[level] = self._refit(luma)
            fit.check_frame(image)  # sets the baseline
        self._fit, self.image, self.thresholds = fit, fit.image, fit.thresholds
        previous_gain = previous.gain if previous else 1.0
        return has_shifted or abs(fit.gain - previous_gain) > 0.08 * previous_gain

    def _refit(self, luma: np.ndarray) -> _BackgroundFit:
        reference = shift_image(self._reference, self.shift)
        illumination = fit_illumination(reference, luma, self._black_level, self._body_length_px)
        gain, _, noise = illumination
        table = np.rint(np.clip(np.arange(256) * gain, compute_min_threshold(noise), _MASKED))
        table[_MASKED] = _MASKED
        return _BackgroundFit(
            illumination.apply(shift_image(self._dilated, self.shift)),
            cv2.LUT(shift_image(self._reference_thresholds, self.shift), table.astype(np.uint8)),
            gain,
            tolerance=max(2.5 * noise, self._threshold * gain / 4, 1),
        )
