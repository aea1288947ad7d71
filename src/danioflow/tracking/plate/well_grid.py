"""Location of the wells in a frame of a plate.

The frame's autocorrelation gives the lattice. The sum of all lattice cells has one distinct
outline, which gives the wells' shape, size and centre, and is then matched at every lattice point.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from danioflow.core.errors import InputError
from danioflow.core.plates import Plate
from danioflow.tracking.plate.well_centres import fit_smooth_grid, refine_centres
from danioflow.tracking.plate.well_lattice import compute_edges, find_candidate_lattices
from danioflow.tracking.plate.well_outline import (
    LatticeMatch,
    Shape,
    compute_radial_distance,
    match_lattice,
    measure_wall,
)
from danioflow.tracking.settings import TrackingSettings
from danioflow.tracking.transforms import RigidTransform, downsample_image

_MIN_OUTLINE_SCORE = 0.06
_HINT = (
    "check the arena in the recordings sheet, or give the centres of three corner wells as "
    "wells_px under tracking in the config"
)


class WellGrid(NamedTuple):
    centres: np.ndarray  # x + iy in px, in row-major order
    shape: Shape
    radius_px: float  # half the side of a square
    pitch_px: float  # the smaller one, if rows and columns differ
    tilt: float  # radians

    def measure_distance(self, offsets: np.ndarray) -> np.ndarray:
        """Return the norm of `offsets` from a centre that equals `radius_px` all along the wall."""
        return compute_radial_distance(offsets * np.exp(-1j * self.tilt), self.shape)

    def transform(self, transform: RigidTransform) -> WellGrid:
        """Return the grid after the plate has moved by `transform`."""
        tilt = self.tilt + float(np.angle(transform.rotation))
        return self._replace(centres=transform.apply(self.centres), tilt=tilt)


class _Placement(NamedTuple):
    window: tuple[slice, slice]  # the plate's rows and columns in a `LatticeMatch`
    is_detected: np.ndarray  # for each well in the window


def find_wells(image: np.ndarray, plate: Plate, settings: TrackingSettings, path: str) -> WellGrid:
    """Return the first of `iter_well_grids`."""
    return next(iter_well_grids(image, plate, settings, path))


def iter_well_grids(
    image: np.ndarray, plate: Plate, settings: TrackingSettings, path: str
) -> Iterator[WellGrid]:
    """Yield the possible wells of `plate` in `image`, those with the clearest outlines first.

    Any geometry that `settings` specifies is used. The last candidate for a single well is the
    entire frame. Raise an `InputError` that names `path` if the wells do not match `plate`.
    """
    shapes: tuple[Shape, ...] = (
        (settings.well_shape,) if settings.well_shape else ("circle", "square")
    )
    if settings.wells_px:
        centres = _expand_specified_centres(settings.wells_px, plate, image.shape, path)
        yield _measure_grid(image, centres, shapes, plate, settings, path)
        return
    for centres, shape in _iter_centres(image, plate, shapes, path):
        yield _measure_grid(image, centres, (shape,), plate, settings, path)
    if len(plate.wells) == 1 and not settings.well_radius_px:
        centre, side = complex(*image.shape[::-1]) / 2, max(image.shape)
        yield WellGrid(np.array([centre]), settings.well_shape or "square", side / 2, side, 0.0)


def _measure_grid(
    image: np.ndarray,
    centres: np.ndarray,
    shapes: tuple[Shape, ...],
    plate: Plate,
    settings: TrackingSettings,
    path: str,
) -> WellGrid:
    """Return the grid with these `centres`, and the one of `shapes` that fits `image` best."""
    grid = centres.reshape(plate.rows, plate.columns)
    steps = [np.diff(grid, axis=axis) for axis in (1, 0) if grid.shape[axis] > 1]
    pitch_px = min((float(np.abs(step).mean()) for step in steps), default=1.1 * min(image.shape))
    if pitch_px < 8:
        raise InputError(f"{path}: the wells are only {pitch_px:.0f} pixels apart; {_HINT}")
    tilt = float(np.angle(steps[0].mean() ** 4) / 4) if steps else 0.0
    shape, radius_px = measure_wall(image, centres, pitch_px, tilt, shapes)
    return WellGrid(centres, shape, settings.well_radius_px or radius_px, pitch_px, tilt)


def _expand_specified_centres(
    points: tuple[tuple[float, float], ...], plate: Plate, frame_shape: tuple[int, ...], path: str
) -> np.ndarray:
    """Validate `points`, the `wells_px` setting, and return the centres of all wells."""
    centres, (height, width) = np.array([complex(*point) for point in points]), frame_shape
    if len(centres) != len(plate.wells):
        if len(centres) != 3:
            raise InputError(
                f"{path}: wells_px has {len(centres)} points; give three corner wells, or all "
                f"{len(plate.wells)} of {plate}"
            )
        top_left, top_right, bottom_left = centres
        row_offsets = np.linspace(0, bottom_left - top_left, plate.rows)
        centres = np.add.outer(row_offsets, np.linspace(top_left, top_right, plate.columns)).ravel()
    for name, centre in zip(plate.wells, centres, strict=True):
        if not (0 <= centre.real < width and 0 <= centre.imag < height):
            raise InputError(
                f"{path}: wells_px puts {name} outside the frame of {width} x {height} "
                "pixels; give each centre as [x, y] from the top left"
            )
    return centres


def _iter_centres(
    image: np.ndarray, plate: Plate, shapes: tuple[Shape, ...], path: str
) -> Iterator[tuple[np.ndarray, Shape]]:
    """Yield the wells' centres in px and their shape, for each lattice of `image` that fits."""
    target_side = max(40 * max(plate.rows, plate.columns), 400)
    factor = max(round(max(image.shape) / target_side), 1)
    edges = compute_edges(downsample_image(image.astype(np.float32), factor))
    match = _select_match(edges, plate, shapes, path)
    if (placement := _fit_plate_window(match, plate)) is None:
        is_well = (match.scores > 0.6 * match.scores.max()) & match.is_in_frame
        raise InputError(
            f"{path}: the frame appears to show {is_well.any(axis=1).sum()} rows of "
            f"{is_well.any(axis=0).sum()} wells, but the arena has {plate.rows} rows of "
            f"{plate.columns}; {_HINT}"
        )
    yield _refine_match(image, match, placement, factor), match.shape
    for lattice in find_candidate_lattices(edges, plate) if len(plate.wells) > 1 else ():
        other = match_lattice(edges, lattice, shapes)
        if lattice != match.lattice and (placement := _fit_plate_window(other, plate)):
            yield _refine_match(image, other, placement, factor), other.shape


def _refine_match(
    image: np.ndarray, match: LatticeMatch, placement: _Placement, factor: int
) -> np.ndarray:
    """Return the centres in px of `image`, from a `match` in it when downsampled by `factor`."""
    pitch_px = min(map(abs, match.lattice)) * factor
    centres = (match.centres[placement.window] + complex(0.5, 0.5)) * factor - complex(0.5, 0.5)
    centres = fit_smooth_grid(centres, placement.is_detected, pitch_px)
    centres = refine_centres(image, centres, pitch_px)
    return fit_smooth_grid(centres, placement.is_detected, pitch_px).ravel()


def _select_match(
    edges: np.ndarray, plate: Plate, shapes: tuple[Shape, ...], path: str
) -> LatticeMatch:
    """Return the first lattice with all of at least 12 wells, or else the highest-scoring one."""
    matches, well_count = [], len(plate.wells)
    for lattice in find_candidate_lattices(edges, plate):
        matches.append(match := match_lattice(edges, lattice, shapes))
        placement = _fit_plate_window(match, plate)
        if placement and placement.is_detected.all() and well_count >= 12:
            return match
    if not matches or max(match.scores.max() for match in matches) < _MIN_OUTLINE_SCORE:
        raise InputError(f"{path}: no wells were found; {_HINT}")
    return max(matches, key=lambda match: np.sort(match.scores, axis=None)[-well_count:].sum())


def _fit_plate_window(match: LatticeMatch, plate: Plate) -> _Placement | None:
    """Return the best window for `plate`, or None if the lattice has too few or too many wells."""
    scores, shape = match.scores, (plate.rows, plate.columns)
    if scores.shape[0] < plate.rows or scores.shape[1] < plate.columns:
        return None
    sums = np.lib.stride_tricks.sliding_window_view(scores, shape).sum(axis=(2, 3))
    row, column = np.unravel_index(sums.argmax(), sums.shape)
    window = np.s_[row : row + plate.rows, column : column + plate.columns]
    median = np.median(scores[window])
    is_detected = scores[window] > max(0.45 * median, 0.6 * _MIN_OUTLINE_SCORE)
    is_surplus = (scores > 0.75 * median) & match.is_in_frame
    is_surplus[window] = False
    has_too_many = is_surplus.sum() >= max(0.75 * min(shape), 1)
    has_too_few = min(*is_detected.mean(axis=0), *is_detected.mean(axis=1)) < 0.5
    return None if has_too_many or has_too_few else _Placement(window, is_detected)
