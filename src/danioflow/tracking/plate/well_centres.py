"""Subpixel refinement of the well centres, on which the scale depends."""

import cv2
import numpy as np

from danioflow.tracking.plate.well_lattice import locate_peak
from danioflow.tracking.transforms import INVERSE_LINEAR

_HALF_PITCH_PX, _MAX_SHIFT_PX = 30, 7  # in a resampled cell


def refine_centres(image: np.ndarray, centres: np.ndarray, pitch_px: float) -> np.ndarray:
    """Refine `centres` (x + iy in px) by matching each well of `image` to the mean well.

    The centre of the mean well is its point of symmetry under a 180° rotation.
    """
    scale = 0.5 * pitch_px / _HALF_PITCH_PX
    blurred = cv2.GaussianBlur(image, (0, 0), max(0.5 * scale, 0.5))
    side = 2 * (_HALF_PITCH_PX + _MAX_SHIFT_PX) + 1
    cells = []
    for origin in centres.ravel() - complex(scale, scale) * (side // 2):
        matrix = np.array([[scale, 0, origin.real], [0, scale, origin.imag]])
        cell = cv2.warpAffine(
            blurred, matrix, (side, side), None, INVERSE_LINEAR, cv2.BORDER_REPLICATE
        )
        detail = cell.astype(np.float32) - cv2.blur(cell, (9, 9))
        # Compressing the amplitude limits the influence of larvae.
        cells.append(detail / (np.abs(detail) + np.abs(detail).mean() + 1))
    mean = np.mean(cells, axis=0)
    mean_offset = _measure_shift(mean, mean[::-1, ::-1]) / 2
    shifts = np.array([_measure_shift(cell, mean) for cell in cells]).reshape(centres.shape)
    return centres + scale * (shifts + mean_offset)


def _measure_shift(cell: np.ndarray, reference: np.ndarray) -> complex:
    """Return the shift of `cell` from `reference`, as x + iy, by cross-correlation."""
    interior = np.s_[_MAX_SHIFT_PX:-_MAX_SHIFT_PX]
    template = np.ascontiguousarray(reference[interior, interior])
    correlation = cv2.matchTemplate(cell, template, cv2.TM_CCORR)
    return locate_peak(correlation, -complex(_MAX_SHIFT_PX, _MAX_SHIFT_PX))


def fit_smooth_grid(centres: np.ndarray, is_detected: np.ndarray, pitch_px: float) -> np.ndarray:
    """Return a robust polynomial fit to `centres` (rows × columns, x + iy in px).

    It models perspective and lens distortion. Wells not `is_detected` have almost no weight.
    """
    row, column = (index.ravel() - index.mean() for index in np.indices(centres.shape))
    powers = [
        (a, b)
        for a in range(min(centres.shape[0] // 2 + 1, centres.shape[0], 4))
        for b in range(min(centres.shape[1] // 2 + 1, centres.shape[1], 4 - a))
    ]
    design = np.column_stack([row**a * column**b for a, b in powers])
    observed = centres.ravel()
    weights = prior_weights = is_detected.ravel() + 1e-3
    for _ in range(4):
        fitted = design @ np.linalg.lstsq(design * weights[:, None], observed * weights)[0]
        weights = prior_weights / np.maximum(np.abs(observed - fitted) / (0.01 * pitch_px), 1)
    return fitted.reshape(centres.shape)
