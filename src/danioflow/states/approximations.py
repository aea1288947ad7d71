"""Fast approximations of the two special functions in the likelihood's inner loop.

With shape k and mean m, x times the gamma density is exp(g(log k) + k (log r - r + 1)), where
r = x / m and g(log k) = k log k - k - log Gamma(k) is the log normalizer. The social state's shape
changes at every step, so g is interpolated from a table. The error is below 1e-9 at typical shapes
and 1e-6 at the largest. It is evaluated here, because a kernel cannot call scipy's spline.
"""

import math

import numpy as np
from scipy import interpolate, special

from danioflow.core.jit import kernel

MIN_EXPONENT = -80.0  # a relative density below exp(-80) vanishes in a float64 sum
_TAYLOR_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_MIN_LOG_SHAPE, _MAX_LOG_SHAPE, _CELLS_PER_UNIT = -30.0, 12.0, 32  # g is linear outside the table


def _build_spline_table() -> np.ndarray:
    """Return the coefficients of g's cubic Hermite interpolant: a row per cell, constant first."""
    log_k = np.arange(_MIN_LOG_SHAPE, _MAX_LOG_SHAPE + 1.5 / _CELLS_PER_UNIT, 1 / _CELLS_PER_UNIT)
    k = np.exp(log_k)
    values = k * log_k - k - special.gammaln(k)
    slopes = k * (log_k - special.digamma(k)) / _CELLS_PER_UNIT
    spline = interpolate.CubicHermiteSpline(np.arange(len(k)), values, slopes)
    return np.ascontiguousarray(spline.c[::-1].T)


_SPLINE = _build_spline_table()


@kernel
def interpolate_log_normalizer(log_shape: float) -> tuple[float, float]:
    """Return g(`log_shape`) and its derivative."""
    clipped = min(log_shape, _MAX_LOG_SHAPE) if log_shape > _MIN_LOG_SHAPE else _MIN_LOG_SHAPE
    position = (clipped - _MIN_LOG_SHAPE) * _CELLS_PER_UNIT
    cell = np.uint64(position)
    s, b, c, d = position - cell, _SPLINE[cell, 1], _SPLINE[cell, 2], _SPLINE[cell, 3]
    slope = (b + s * (2 * c + 3 * s * d)) * _CELLS_PER_UNIT
    return _SPLINE[cell, 0] + s * (b + s * (c + s * d)) + slope * (log_shape - clipped), slope


@kernel
def exponentiate_in_place(values: np.ndarray) -> None:
    """Replace `values` in [MIN_EXPONENT, 0] by their exponentials, with an error below 1e-12.

    This computes exp(x / 256) ** 256 from a Taylor series, which vectorizes; libm's exp does not.
    """
    for i in range(len(values)):
        x, y = values[i] / 256, 0.0
        for coefficient in _TAYLOR_COEFFICIENTS:
            y = y * x + coefficient
        for _ in range(8):
            y *= y
        values[i] = y
