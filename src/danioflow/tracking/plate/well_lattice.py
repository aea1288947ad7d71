"""Estimation of the wells' lattice from the autocorrelation of a frame's edges."""

from typing import NamedTuple

import cv2
import numpy as np

from danioflow.core.plates import Plate

_MIN_PITCH_PX = 10
_MAX_ROW_SLOPE = np.tan(np.radians(40))


class Lattice(NamedTuple):
    """The vectors from a well to the next column and to the next row, as x + iy in px."""

    column_step: complex
    row_step: complex


def compute_edges(image: np.ndarray) -> np.ndarray:
    """Return the gradients of `image` as x + iy, compressed so that faint rims count too."""
    smoothed = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.8)
    gradient = cv2.Scharr(smoothed, -1, 1, 0) / 32 + 1j * cv2.Scharr(smoothed, -1, 0, 1) / 32
    magnitude = np.abs(gradient)
    half_saturation = max(float(np.quantile(magnitude[::3, ::3], 0.8)), 0.5)
    return gradient / (magnitude + half_saturation)


def find_candidate_lattices(edges: np.ndarray, plate: Plate) -> list[Lattice]:
    """Return distinct lattices for `plate` from the autocorrelation of `edges`, best first."""
    height, width = edges.shape
    if plate.rows * plate.columns == 1:
        return [Lattice(side, side * 1j) for side in min(height, width) * np.array([1.1, 0.6])]
    correlation = _compute_autocorrelation(edges)
    column_steps = _find_periods(correlation, 0.55 * width if plate.columns > 1 else 0)
    row_steps = [
        complex(step.imag, step.real)
        for step in _find_periods(correlation.T.copy(), 0.55 * height if plate.rows > 1 else 0)
    ]
    pairs = [
        Lattice(u, v)
        for u in column_steps
        for v in row_steps
        if abs(np.angle(v / u / 1j)) < 0.12 and 0.6 < abs(v / u) < 1.67  # nearly square
    ]
    scores = [_get_correlation(correlation, u) + _get_correlation(correlation, v) for u, v in pairs]
    distinct: list[Lattice] = []
    for lattice in (
        *(pairs[index] for index in np.argsort(scores)[::-1][:3]),
        *(Lattice(u, u * 1j) for u in column_steps[:2]),
        *(Lattice(v / 1j, v) for v in row_steps[:2]),
    ):
        if all(
            np.abs(np.subtract(lattice, other)).max() > 0.03 * abs(other.column_step)
            for other in distinct
        ):
            distinct.append(lattice)
    return distinct


def _compute_autocorrelation(edges: np.ndarray) -> np.ndarray:
    """Return the autocorrelation, centred on lag 0, without the ridges of long straight lines."""
    shape = [cv2.getOptimalDFTSize(round(1.6 * side)) for side in edges.shape]
    padded = np.zeros((*shape, 2), np.float32)
    padded[: edges.shape[0], : edges.shape[1]] = np.dstack([edges.real, edges.imag])
    spectrum = cv2.dft(padded)
    raw = np.fft.fftshift(cv2.idft(cv2.mulSpectrums(spectrum, spectrum, 0, conjB=True))[..., 0])
    correlation = cv2.GaussianBlur(np.float32(1 / max(raw.max(), 1e-9)) * raw, (0, 0), 1.0)
    span = min(edges.shape) // 8 | 1
    ridges = [cv2.blur(correlation, size) for size in ((span, 1), (1, span))]
    return correlation - np.maximum(np.maximum(*ridges), 0)


def _find_periods(correlation: np.ndarray, max_px: float) -> list[complex]:
    """Return the lags (x + iy) of the five highest peaks with x up to `max_px`."""
    local_maxima = cv2.dilate(correlation, np.ones((7, 7), np.uint8))
    is_peak = (correlation == local_maxima) & (correlation > 0.005)
    rows, columns = (index + 1 for index in np.nonzero(is_peak[1:-1, 1:-1]))
    x, y = columns - correlation.shape[1] // 2, rows - correlation.shape[0] // 2
    is_valid = (x >= _MIN_PITCH_PX) & (x <= max_px) & (np.abs(y) < _MAX_ROW_SLOPE * x)
    best = np.flatnonzero(is_valid)[np.argsort(-correlation[rows, columns][is_valid])[:5]]
    return [complex(x[i], y[i]) + _refine_peak(correlation, rows[i], columns[i]) for i in best]


def _get_correlation(correlation: np.ndarray, lag: complex) -> float:
    height, width = correlation.shape
    return float(correlation[height // 2 + round(lag.imag), width // 2 + round(lag.real)])


def locate_peak(values: np.ndarray, origin: complex) -> complex:
    """Return the subpixel position (x + iy) of the maximum, where `values[0, 0]` is at `origin`."""
    row, column = divmod(int(values.argmax()), values.shape[1])
    return origin + complex(column, row) + _refine_peak(values, row, column)


def _refine_peak(values: np.ndarray, row: int, column: int) -> complex:
    return complex(interpolate_peak(values[row], column), interpolate_peak(values[:, column], row))


def interpolate_peak(values: np.ndarray, index: int) -> float:
    """Return the offset from `index` of a parabola's vertex through three of the 1-D `values`."""
    if not 0 < index < len(values) - 1:
        return 0.0
    before, peak, after = values[index - 1 : index + 2]
    return float((after - before) / max(4 * peak - 2 * before - 2 * after, 1e-9))
