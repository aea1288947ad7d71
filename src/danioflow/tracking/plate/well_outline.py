"""The outline of a well: its geometry, its template matching, and its radius."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from danioflow.tracking.plate.well_lattice import Lattice, interpolate_peak, locate_peak
from danioflow.tracking.transforms import INVERSE_LINEAR, downsample_image

Shape = Literal["circle", "square"]

_MAX_WALL_PITCH_PX = 1200  # larger wells are downsampled to measure the wall, to limit the memory
_CELL_PX = 48  # the pitch of the rectified frame
_RADII_PX = np.arange(0.2, 0.52, 0.0125) * _CELL_PX
_MAX_SHIFT_PX = _CELL_PX // 8  # of a well from its lattice point, in the rectified frame


class LatticeMatch(NamedTuple):
    """The match of a well's outline at each point of `lattice`. Arrays are rows × columns."""

    scores: np.ndarray  # 1 for a sharp edge along the entire outline
    centres: np.ndarray  # x + iy in px
    is_in_frame: np.ndarray  # whether the entire well lies within the frame
    shape: Shape
    lattice: Lattice


def compute_radial_distance(offsets: np.ndarray, shape: Shape) -> np.ndarray:
    """Return the norm of `offsets` (x + iy) that is constant along an outline of `shape`."""
    if shape == "circle":
        return np.abs(offsets)
    return np.maximum(np.abs(offsets.real), np.abs(offsets.imag))


def _compute_normals(offsets: np.ndarray, shape: Shape) -> np.ndarray:
    """Return the outward unit normal of the outline through each of `offsets`."""
    if shape == "circle":
        return offsets / (np.abs(offsets) + 1e-9)
    is_horizontal = np.abs(offsets.real) > np.abs(offsets.imag)
    return np.where(is_horizontal, np.sign(offsets.real), 1j * np.sign(offsets.imag))


def match_lattice(edges: np.ndarray, lattice: Lattice, shapes: tuple[Shape, ...]) -> LatticeMatch:
    """Fit an outline of one of `shapes` to the sum of all cells, and match it in each cell.

    `edges` is the result of `compute_edges`.
    """
    pitch_px = min(map(abs, lattice))
    cells, to_frame = _rectify_edges(edges, lattice, pitch_px)
    rows, cell_height, columns, cell_width, _ = cells.shape
    shape, radius, centre_y, centre_x = _fit_outline(cells.sum(axis=(0, 2)) @ [1, 1j], shapes)
    response = _correlate_outline(cells.reshape(rows * cell_height, -1, 2), shape, radius)
    scores, centres = np.zeros((rows, columns)), np.zeros((rows, columns), complex)
    for row, column in np.ndindex(rows, columns):
        top, left = centre_y + row * cell_height, centre_x + column * cell_width
        window = response[top : top + 2 * _MAX_SHIFT_PX + 1, left : left + 2 * _MAX_SHIFT_PX + 1]
        peak = locate_peak(window, complex(left - _MAX_SHIFT_PX, top - _MAX_SHIFT_PX))
        scores[row, column] = window.max()
        centres[row, column] = complex(*to_frame @ [peak.real, peak.imag, 1])
    x, y, (height, width) = centres.real, centres.imag, edges.shape
    margin_px = np.min([x, width - x, y, height - y], axis=0)
    scores[margin_px < 0] = 0
    is_in_frame = margin_px > 0.9 * radius * pitch_px / _CELL_PX
    return LatticeMatch(scores, centres, is_in_frame, shape, lattice)


def _rectify_edges(
    edges: np.ndarray, lattice: Lattice, pitch_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """Resample `edges` so that `lattice` is axis-aligned, with a margin of one cell.

    Return the cells (rows × cell height × columns × cell width × 2), and the affine matrix from
    rectified to frame coordinates. Edge angles are doubled, so that the opposite gradients on the
    two sides of a line add instead of cancelling.
    """
    u, v = lattice
    cell_width, cell_height = (round(_CELL_PX * abs(step) / pitch_px) for step in lattice)
    basis = np.array([[u.real, v.real], [u.imag, v.imag]])
    height, width = edges.shape
    corners = np.linalg.solve(basis, [[0, width, 0, width], [0, 0, height, height]])
    origin = np.floor(corners.min(axis=1)) - 1
    columns, rows = (np.ceil(corners.max(axis=1)) + 1 - origin).astype(int)
    to_frame = np.column_stack([basis / [cell_width, cell_height], basis @ origin])
    rotated = edges * abs(u) / u
    doubled = rotated**2 / (np.abs(rotated) + 1e-6)
    planes = np.dstack([doubled.real, doubled.imag]).astype(np.float32)
    blurred = cv2.GaussianBlur(planes, (0, 0), 0.5 * pitch_px / _CELL_PX)
    size = columns * cell_width, rows * cell_height
    rectified = cv2.warpAffine(blurred, to_frame, size, flags=INVERSE_LINEAR)
    return rectified.reshape(rows, cell_height, columns, cell_width, 2), to_frame


def _fit_outline(cell: np.ndarray, shapes: tuple[Shape, ...]) -> tuple[Shape, float, int, int]:
    """Return the shape, radius, centre row and centre column that best fit the periodic `cell`."""
    y, x = (np.fft.fftfreq(side, 1 / side) for side in cell.shape)
    templates = np.array(
        [_create_templates(x + 1j * y[:, None], shape, _RADII_PX) for shape in shapes], np.complex64
    )
    spectrum = np.fft.fft2(cell).astype(np.complex64) * np.fft.fft2(templates).conj()
    scores = np.fft.ifft2(spectrum).real
    shape_index, radius_index, row, column = np.unravel_index(scores.argmax(), scores.shape)
    return shapes[shape_index], float(_RADII_PX[radius_index]), int(row), int(column)


def _correlate_outline(edges: np.ndarray, shape: Shape, radius: float) -> np.ndarray:
    """Return the outline's score at each pixel of `edges`, padded by `_MAX_SHIFT_PX`."""
    half_side = _CELL_PX // 2 + 2
    y, x = np.mgrid[-half_side : half_side + 1, -half_side : half_side + 1]
    outline = _create_templates(x + 1j * y, shape, np.array([radius]))[0]
    template = np.dstack([outline.real, outline.imag]).astype(np.float32)
    padding = half_side + _MAX_SHIFT_PX
    padded = np.pad(edges, ((padding, padding), (padding, padding), (0, 0)))
    return cv2.matchTemplate(padded, template, cv2.TM_CCORR)


def _create_templates(offsets: np.ndarray, shape: Shape, radii: np.ndarray) -> np.ndarray:
    """Return for each of `radii` the weights that average angle-doubled edges along an outline."""
    distance = compute_radial_distance(offsets, shape)
    weights = np.exp(-0.5 * ((distance - radii[:, None, None]) / 0.9) ** 2)
    return weights / weights.sum(axis=(1, 2), keepdims=True) * _compute_normals(offsets, shape) ** 2


def measure_wall(
    image: np.ndarray, centres: np.ndarray, pitch_px: float, tilt: float, shapes: tuple[Shape, ...]
) -> tuple[Shape, float]:
    """Return the shape and the radius in px of the mean well's innermost distinct outline.

    `centres` are x + iy in `image`, and `tilt` is in radians.
    """
    if (factor := int(np.ceil(pitch_px / _MAX_WALL_PITCH_PX))) > 1:
        centres = (centres + (0.5 + 0.5j)) / factor - (0.5 + 0.5j)
        small = downsample_image(image, factor)
        shape, radius_px = measure_wall(small, centres, pitch_px / factor, tilt, shapes)
        return shape, factor * radius_px
    half_side = round(0.55 * pitch_px)
    size = (2 * half_side + 1,) * 2
    cells = [cv2.getRectSubPix(image, size, (centre.real, centre.imag)) for centre in centres]
    mean = cv2.GaussianBlur(np.mean(cells, axis=0, dtype=np.float32), (0, 0), 0.5 + half_side / 100)
    profiles = np.array([_compute_radial_profile(mean, tilt, shape) for shape in shapes])
    profiles[:, : round((0.2 if len(centres) > 1 else 0.1) * pitch_px)] = 0
    best = int(profiles.max(axis=1).argmax())
    profile = np.append(profiles[best], 0)
    radius = int(np.argmax((profile[:-1] >= 0.4 * profile.max()) & (profile[:-1] > profile[1:])))
    if profile[radius] < 0.02:  # no outline is visible around the centres from `wells_px`
        return shapes[0], 0.45 * pitch_px
    return shapes[best], radius + interpolate_peak(profile, radius)


def _compute_radial_profile(cell: np.ndarray, tilt: float, shape: Shape) -> np.ndarray:
    """Return the absolute outward gradient at each integer distance from the centre of `cell`."""
    half_side, rotation = len(cell) // 2, np.exp(-1j * tilt)
    gradient_y, gradient_x = np.gradient(cell)
    y, x = np.mgrid[-half_side : half_side + 1, -half_side : half_side + 1]
    offsets, gradient = (x + 1j * y) * rotation, (gradient_x + 1j * gradient_y) * rotation
    sectors = np.floor(np.angle(offsets).ravel() * 4 / np.pi).astype(int) % 8
    rings = np.rint(compute_radial_distance(offsets, shape)).astype(int).ravel()
    outward = (gradient * _compute_normals(offsets, shape).conj()).real.ravel()
    bins, bin_count = rings * 8 + sectors, 8 * (rings.max() + 1)
    counts = np.maximum(np.bincount(bins, None, bin_count), 1)
    means = np.bincount(bins, outward, bin_count) / counts
    # The median over sectors, since a larva or a label affects only one or two.
    return np.abs(np.median(means.reshape(-1, 8)[:half_side], axis=1))
