"""A per-well illumination model: a gain, a planar offset and a saturation level."""

from typing import NamedTuple

import numpy as np

from danioflow.core.jit import kernel

_MIN_SATURATION_LEVEL = 233  # white is 235 in limited-range video


class IlluminationFit(NamedTuple):
    """Each array has one row per box."""

    coefficients: np.ndarray  # gain, offset, slope in x, slope in y, saturation level
    residual: np.ndarray  # the 80th percentile of the absolute residuals, in grey levels

    @property
    def gain(self) -> np.ndarray:
        return self.coefficients[:, 0]


def fit_illumination(images: np.ndarray, targets: np.ndarray) -> IlluminationFit:
    """Fit the model that maps each box of `images` to the same box of `targets`.

    The fit is by trimmed least squares, so that a larva in either does not affect it.
    """
    box_count, height, width = images.shape
    stride = max(min(height, width) // 20, 1) | 1
    response = targets[:, ::stride, ::stride].reshape(box_count, 1, -1).astype(np.float64)
    y, x = np.linspace(-1, 1, height)[::stride, None], np.linspace(-1, 1, width)[::stride]
    predictors = np.broadcast_arrays(images[:, ::stride, ::stride], 1.0, x, y)
    design = np.stack(predictors, axis=1).reshape(box_count, 4, -1)
    point_count = design.shape[2]
    # In a uniform box gain and offset are confounded, so the gain is shrunk to the ratio of means.
    ratio = (response.mean(axis=2, keepdims=True) + 1) / (design[:, :1].mean(2, keepdims=True) + 1)
    prior = np.diag([4.0 * point_count, 1e-6, 1e-6, 1e-6])
    # Saturated pixels are censored: the model may exceed them by any amount.
    white = np.sort(response)[..., [-point_count // 10]]
    ceiling = np.where(white >= _MIN_SATURATION_LEVEL, white, 255)
    saturated = response >= ceiling - 2
    residuals = np.abs(response - ratio * design[:, :1])
    censored, inliers = saturated & ~saturated.all(axis=2, keepdims=True), np.empty_like(design)
    for fraction in (0.9, 0.8, 0.8):
        scale = np.sort(residuals)[..., [int(fraction * point_count)]]
        np.multiply(design, ((residuals <= 2 * scale + 1) & ~censored).astype(float), out=inliers)
        solution = np.linalg.solve(
            inliers @ design.mT + prior, inliers @ response.mT + ratio * prior[:, :1]
        )
        fitted = solution.mT @ design
        residuals = np.abs(response - np.minimum(fitted, ceiling))
        censored = saturated & (fitted > response)
    return IlluminationFit(np.hstack([solution, ceiling])[..., 0].astype(np.float32), scale.ravel())


@kernel
def apply_illumination(images: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return `images` mapped by an `IlluminationFit`'s `coefficients`; rounded if 8-bit."""
    box_count, height, width = images.shape
    x = np.linspace(-1, 1, width).astype(np.float32)
    y = np.linspace(-1, 1, height).astype(np.float32)
    result, plane = np.empty(images.shape, images.dtype), np.empty(height * width, np.float32)
    rounding = np.float32(0.5 * (images.itemsize == 1))
    for box in range(box_count):
        gain, offset, slope_x, slope_y, ceiling = coefficients[box]
        for row in range(height):
            line = plane[row * width :]
            for column in range(width):
                line[column] = offset + slope_x * x[column] + slope_y * y[row]
        image, output = images[box].reshape(-1), result[box].reshape(-1)
        for i in range(len(plane)):
            output[i] = max(min(gain * image[i] + plane[i], ceiling), np.float32(0)) + rounding
    return result
