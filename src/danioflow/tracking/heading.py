"""The direction from tail to head, from the pixels of one animal.

`offsets` are the pixels as x + iy, in px from the centroid. `weights` rise with their contrast.
"""

import numpy as np

from danioflow.core.jit import kernel

_MIN_ANISOTROPY = 0.25  # of the second moments: 0 for a disc, 1 for a line
_TRUNK_LENGTH = 0.15  # behind the centroid, in body lengths; the rest bends with the tail


@kernel
def measure_body_axis(offsets: np.ndarray, weights: np.ndarray) -> tuple[complex, float]:
    """Return a unit vector along the body, or 0 if it is round, and the asymmetry along that.

    The asymmetry is the offset in px of high from low contrast, which is towards the head.
    """
    axis = _measure_anisotropy(offsets, weights, 0j, 1.0)
    if not abs(axis) > _MIN_ANISOTROPY:
        return 0j, 0.0
    unweighted, weighted, total = 0j, 0j, 0.0
    for index, offset in enumerate(offsets):
        squared = float(weights[index]) ** 2
        unweighted += offset
        weighted += complex(squared * offset.real, squared * offset.imag)
        total += squared
    direction = np.sqrt(axis / abs(axis))
    skew = weighted * (1 / total) - unweighted * (1 / len(offsets))
    return direction, (skew * direction.conjugate()).real


@kernel
def measure_trunk_heading(
    offsets: np.ndarray, weights: np.ndarray, direction: complex, length_px: float
) -> float:
    """Return the heading in radians of the head and trunk, given a unit vector towards the head."""
    axis = _measure_anisotropy(offsets, weights, direction, _TRUNK_LENGTH * length_px)
    if abs(axis) > _MIN_ANISOTROPY:
        direction *= np.sqrt(axis / direction**2)
    return np.arctan2(direction.imag, direction.real)


@kernel
def _measure_anisotropy(
    offsets: np.ndarray, weights: np.ndarray, direction: complex, max_behind_px: float
) -> complex:
    """Return the anisotropy, at twice the axis' angle, without pixels far behind the centroid."""
    total = sum_x = sum_y = xx = xy = yy = 0.0
    for index, offset in enumerate(offsets):
        x, y = offset.real, offset.imag
        weight = float(weights[index]) * (x * direction.real + y * direction.imag > -max_behind_px)
        total, sum_x, sum_y = total + weight, sum_x + weight * x, sum_y + weight * y
        xx, xy, yy = xx + weight * x * x, xy + weight * x * y, yy + weight * y * y
    xx, xy, yy = xx - sum_x**2 / total, xy - sum_x * sum_y / total, yy - sum_y**2 / total
    return complex(xx - yy, 2 * xy) * (1 / (xx + yy + 1e-9))
