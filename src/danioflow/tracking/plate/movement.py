"""Discrimination of a larva's movement from noise.

A larva has moved only if both its centroid and its image have shifted since its template was
captured. Noise and compression perturb the centroid, but do not translate the entire body. A slow
glide accumulates until it reaches the minimum step. The template is a subsample of the body.
"""

from typing import NamedTuple

import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.plate.blobs import SMOOTHING_GAIN, Blob
from danioflow.tracking.plate.state import MAX_TEMPLATE_SIZE, DetectionParameters, Workspace

_CODEC_NOISE = 6.0  # grey levels by which compression alters an edge, even in noise-free video
_MIN_GLIDE_RESIDUAL = 0.04  # `relative_residual` of a slender body that moved along its axis


class _TemplateFit(NamedTuple):
    """The regression of the template pixels' current values on their stored values."""

    gain: float
    relative_residual: float  # the residual sum of squares, over that of the current values
    translation: complex  # px, fitted to the residuals from the gradients (Lucas and Kanade 1981)
    explained_fraction: float  # of the residual sum of squares, by `translation`


@kernel
def capture_template(
    well: np.record, template: np.ndarray, blob: Blob, width: int, workspace: Workspace
) -> None:
    """Store `blob`, the last one found with `workspace`, in `well` and `template`."""
    well.last_step = complex(blob.x - well.x, blob.y - well.y)
    well.x, well.y, well.peak, well.mass = blob.x, blob.y, blob.peak, blob.mass
    well.bounds[0], well.bounds[1] = blob.left, blob.top
    well.bounds[2], well.bounds[3] = blob.right, blob.bottom
    well.template_size = min(blob.pixel_count, MAX_TEMPLATE_SIZE)
    smoothed, stride = workspace.blob_buffers.smoothed, blob.pixel_count / well.template_size
    for i in range(well.template_size):
        pixel, index = template[i], workspace.blob_buffers.queue[int(i * stride)]
        pixel.row = int((index + 0.5) * (1 / width))
        pixel.column = index - pixel.row * width
        pixel.raw, pixel.smoothed = SMOOTHING_GAIN * workspace.difference[index], smoothed[index]
        pixel.gradient_x = (smoothed[index + 1] - smoothed[index - 1]) // 2
        pixel.gradient_y = (smoothed[index + width] - smoothed[index - width]) // 2


@kernel
def is_template_unchanged(
    image: np.ndarray,
    well: np.record,
    template: np.ndarray,
    background: np.ndarray,
    parameters: DetectionParameters,
    pixel_values: np.ndarray,
) -> bool:
    """Return whether `image` matches `template`, reading only the template's pixels.

    The floor is not measured: the last `well.offset` is used. `pixel_values` is overwritten.
    """
    top, left, offset = well.top, well.left, well.offset
    for i in range(well.template_size):
        row, column = template[i].row, template[i].column
        observed = image[np.uint64(top + row), np.uint64(left + column)] ^ parameters.invert_mask
        expected = background[np.uint64(row * parameters.box_width + column)] + offset
        pixel_values[0, i] = template[i].raw
        pixel_values[1, i] = SMOOTHING_GAIN * (expected - observed)
    fit = _fit_template(template, well.template_size, pixel_values)
    is_shifted = (
        abs(fit.translation) > 0.4 * parameters.min_step_px and fit.explained_fraction > 0.15
    )
    max_residual = 0.12 if np.isnan(well.gliding_until_s) else _MIN_GLIDE_RESIDUAL
    return not is_shifted and fit.relative_residual < max_residual and 0.8 < fit.gain < 1.25


@kernel
def has_moved(
    well: np.record,
    template: np.ndarray,
    blob: Blob,
    parameters: DetectionParameters,
    workspace: Workspace,
) -> bool:
    """Return whether `blob`, the last one found with `workspace`, is a step from `template`."""
    shift = complex(blob.x - well.x, blob.y - well.y)
    shift_px = abs(shift)
    is_settling, is_gliding = (
        not np.isnan(well.settling_until_s),
        not np.isnan(well.gliding_until_s),
    )
    min_step_px = parameters.min_step_px * (1.5 if is_settling else 0.6 if is_gliding else 1)
    if shift_px < min_step_px:
        return False
    if shift_px > (0.12 if is_gliding and not is_settling else 0.5) * parameters.larva.length_px:
        return True
    values, smoothed = workspace.pixel_values, workspace.blob_buffers.smoothed
    for i in range(well.template_size):
        index = np.uint64(template[i].row * parameters.box_width + template[i].column)
        values[0, i], values[1, i] = template[i].smoothed, smoothed[index]
    fit = _fit_template(template, well.template_size, values)
    expected_gain = blob.peak / well.peak if is_settling else 1.0
    if fit.gain < 0.6 * expected_gain:  # the body no longer covers the template's pixels
        return True
    noise = max(5 * parameters.noise, min(_CODEC_NOISE, 0.25 * blob.peak)) * max(expected_gain, 1.0)
    max_residual = 0.0
    for i in range(well.template_size):
        max_residual = max(max_residual, abs(values[1, i] - fit.gain * values[0, i]))
    tolerance = min(max(0.2 * is_settling * blob.peak, noise), 0.6 * blob.peak)
    if max_residual < SMOOTHING_GAIN * tolerance:
        return False
    # A glide along the body's axis gives little fitted translation, but repeats the last step.
    repeats_step = is_gliding and abs(shift - well.last_step) < 0.5 * abs(well.last_step)
    if repeats_step and fit.relative_residual > _MIN_GLIDE_RESIDUAL:
        return True
    # The larger the shift on which centroid and fit agree, the less the fit needs to explain.
    projected_px = (fit.translation * shift.conjugate()).real / shift_px
    steps = min(projected_px, shift_px) / min_step_px
    return (steps > 0.6 and steps * fit.explained_fraction > 0.6) or fit.relative_residual > 0.2


@kernel
def _fit_template(template: np.ndarray, size: int, values: np.ndarray) -> _TemplateFit:
    """Fit the first `size` current values, `values[1]`, to the stored ones, `values[0]`."""
    # Sums of products of s (stored), c (current), and the gradients x and y.
    ss = sc = cc = xx = xy = yy = xs = ys = xc = yc = 0
    for i in range(size):
        s, c, x, y = values[0, i], values[1, i], template[i].gradient_x, template[i].gradient_y
        ss, sc, cc = ss + s * s, sc + s * c, cc + c * c
        xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
        xs, ys, xc, yc = xs + x * s, ys + y * s, xc + x * c, yc + y * c
    gain = sc / (ss + 1)
    residual = cc - gain * sc + 1
    xr, yr = xc - gain * xs, yc - gain * ys
    ridge = 0.01 * (xx + yy) + 1
    determinant = (xx + ridge) * (yy + ridge) - float(xy) ** 2
    dx = ((yy + ridge) * xr - xy * yr) / determinant
    dy = ((xx + ridge) * yr - xy * xr) / determinant
    translation = -complex(dx, dy) / max(gain, 0.1)
    return _TemplateFit(gain, residual / (cc + 1), translation, (dx * xr + dy * yr) / residual)
