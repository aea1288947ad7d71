"""The geometry of each animal's well: from tracking, or else fitted to the positions.

An animal's positions are summarised by their support function: the maximum projection on each of
`_DIRECTIONS`. An array of `supports` has a row for each animal and a column for each direction.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from scipy.optimize import least_squares

from danioflow.core.errors import InputError, format_suggestion
from danioflow.core.plates import Plate, get_plate
from danioflow.core.recording import Arena, RecordingInfo
from danioflow.motion.track_arrays import to_track_arrays
from danioflow.motion.well_settings import WellSettings

# The radius of a typical flat-bottomed well, by the number of wells on a standard plate.
WELL_RADIUS_MM = {6: 17.4, 12: 11.05, 24: 7.8, 48: 5.5, 96: 3.2}
# In pitches: the default radius on a nonstandard plate, and the largest extent of a track.
_DEFAULT_RADIUS, _MAX_TRACK_RADIUS = 0.4, 0.7
_SAMPLES_PER_ANIMAL = 2000
_OUTLIER_FRACTION = 0.005  # of the positions, in each direction, may be tracking errors
# As a fraction of the radius: how far positions must extend to show where a wall is.
_MIN_WALL_EXTENT = 0.8
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])


class WellLayout(NamedTuple):
    """The wells of a recording, and a description of how they were determined."""

    by_animal: dict[str, Arena]  # by animal; one that is never detected may have none
    origin: str  # completes the sentence "the wells come from ..."
    # The animals whose well only encloses their positions, which need not reach the wall.
    unknown_walls: frozenset[str] = frozenset()


def find_wells(
    chunks: Iterable[pa.Table],
    info: RecordingInfo,
    arena: str | None,
    settings: WellSettings | None = None,
    recording: str = "",
) -> WellLayout:
    """Return the well of each animal, in the unit of the tracks.

    The tracks in `chunks` are read only if `info` lacks an arena for some animal. `arena` is the
    cell of the recordings sheet. The entries of `settings` for `recording` override the result.
    """
    tracked = {well.name: well for well in info.arenas}
    if tracked.keys() >= set(info.animals):
        wells = WellLayout({name: tracked[name] for name in info.animals}, "tracking")
    elif not (supports := _compute_supports(chunks, info)):
        wells = WellLayout({}, "nowhere, since there are no positions")
    elif tracked and not _is_frame_without_wall(info.arenas, supports):
        nearest = {name: _find_nearest_arena(support, info) for name, support in supports.items()}
        wells = WellLayout(nearest, "tracking")
    elif plate := get_plate(arena):
        wells = _fit_plate(supports, plate, info.length_unit)
    else:
        wells = _fit_tanks(supports, info.tanks)
    return _apply_settings(
        wells, settings or WellSettings(), recording, info, bool(get_plate(arena))
    )


def describe_wells(wells: WellLayout, length_unit: str | None) -> str:
    """Return a sentence with the radius in `length_unit`, first and last centre, and origin."""
    if not (arenas := list({well.name: well for well in wells.by_animal.values()}.values())):
        return "No wells: there are no positions."
    unit = "" if length_unit in (None, "unknown") else f" {length_unit}"
    examples = dict.fromkeys([arenas[0], arenas[-1]])
    centres = " and ".join(f"{well.name} at ({well.x:.4g}, {well.y:.4g})" for well in examples)
    radius = np.median([well.radius for well in arenas])
    return f"Radius {radius:.3g}{unit}, with {centres}, from {wells.origin}."


def _compute_supports(chunks: Iterable[pa.Table], info: RecordingInfo) -> dict[str, np.ndarray]:
    """Return the support function of each animal that has a position, from a random subsample."""
    frame_count = max(info.duration_s * (info.fps or 1.0), 1.0)
    rng, parts = np.random.default_rng(0), [np.empty((0, 3))]
    for chunk in chunks:
        rows = to_track_arrays(chunk, info.animals)
        selected = rows.is_valid
        # Each animal's first position is included, so that a briefly detected one has a well too.
        first = np.flatnonzero(selected)[np.unique(rows.animal[selected], return_index=True)[1]]
        selected &= rng.random(len(selected)) < _SAMPLES_PER_ANIMAL / frame_count
        selected[first] = True
        parts.append(np.column_stack([rows.animal[selected], rows.x[selected], rows.y[selected]]))
    samples = np.concatenate(parts)
    samples = samples[np.argsort(samples[:, 0], kind="stable")]
    animals, starts = np.unique(samples[:, 0], return_index=True)
    return {
        info.animals[int(index)]: np.quantile(points @ _DIRECTIONS, 1 - _OUTLIER_FRACTION, axis=0)
        for index, points in zip(animals, np.split(samples[:, 1:], starts[1:]), strict=False)
    }


def _compute_centres(supports: np.ndarray) -> np.ndarray:
    """Return the Steiner point (x, y) of each support function."""
    return supports @ _DIRECTIONS.T * (2 / len(_ANGLES))


def _find_nearest_arena(support: np.ndarray, info: RecordingInfo) -> Arena:
    """Return the arena of `info` nearest to the centre of the support function `support`."""
    x, y = _compute_centres(support)
    return min(info.arenas, key=lambda arena: np.hypot(arena.x - x, arena.y - y))


def _fit_centres(supports: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit the centres `design @ coefficients` that enclose the animals most tightly.

    Return the coefficients and each animal's enclosing radius. The high power of the loss makes the
    positions at the wall dominate, so a larva that stays on one side does not shift its well.
    """
    initial = np.linalg.lstsq(design, _compute_centres(supports), rcond=None)[0]
    extents = supports - design @ initial @ _DIRECTIONS
    scale = float(extents.max()) or 1.0

    def compute_residuals(shift: np.ndarray) -> np.ndarray:
        return (extents / scale - design @ shift.reshape(-1, 2) @ _DIRECTIONS).clip(0).ravel() ** 8

    shift = least_squares(compute_residuals, np.zeros(initial.size), gtol=1e-14, max_nfev=60).x
    coefficients = initial + scale * shift.reshape(-1, 2)
    return coefficients, (supports - design @ coefficients @ _DIRECTIONS).max(axis=1)


def _fit_circle(support: np.ndarray) -> tuple[float, float, float]:
    """Return the x, y and radius of the circle that encloses `support`."""
    centre, radius = _fit_centres(support[None], np.ones((1, 1)))
    return float(centre[0, 0]), float(centre[0, 1]), max(float(radius[0]), 0.0)


def _is_frame_without_wall(arenas: tuple[Arena, ...], supports: dict[str, np.ndarray]) -> bool:
    """Whether the only one of `arenas` is a video's frame, and the positions do not fill it."""
    corners = np.array(arenas[0].corners)
    if len(arenas) > 1 or arenas[0].name != "tank" or len(corners) != 4 or corners[0].any():
        return False
    centre = corners.mean(axis=0) @ _DIRECTIONS
    extents = np.max(list(supports.values()), axis=0) - centre
    return bool(np.any(extents < _MIN_WALL_EXTENT * ((corners @ _DIRECTIONS).max(axis=0) - centre)))


def _fit_tanks(supports: dict[str, np.ndarray], tanks: dict[str, str]) -> WellLayout:
    """Fit a circle around the positions in each tank. `tanks` is empty if there is only one."""
    names, arenas = {animal: tanks.get(animal, "tank") for animal in supports}, {}
    for tank in dict.fromkeys(names.values()):
        support = np.max([supports[animal] for animal in names if names[animal] == tank], axis=0)
        arenas[tank] = Arena(tank, "circle", *_fit_circle(support))
    by_animal = {animal: arenas[tank] for animal, tank in names.items()}
    return WellLayout(by_animal, "the circle around all positions", frozenset(supports))


def _fit_plate(
    supports: dict[str, np.ndarray], plate: Plate, length_unit: str | None
) -> WellLayout:
    """Fit the wells as the grid of `plate`, or else a circle to each animal separately."""
    is_standard_mm = plate.pitch_mm and length_unit == "mm"
    min_radius = WELL_RADIUS_MM[len(plate.wells)] if is_standard_mm else 0.0
    is_named_by_well = len(supports) > 3 and supports.keys() <= set(plate.wells)
    if is_named_by_well and (wells := _fit_grid(supports, plate, min_radius)):
        return wells
    circles = {name: _fit_circle(support) for name, support in supports.items()}
    radius = min_radius or max(circle[2] for circle in circles.values())
    return WellLayout(
        {name: Arena(name, "circle", x, y, radius) for name, (x, y, _) in circles.items()},
        "each animal's own positions, which bias the centre if it stays on one side",
        frozenset(name for name in circles if circles[name][2] < _MIN_WALL_EXTENT * radius),
    )


def _fit_grid(by_well: dict[str, np.ndarray], plate: Plate, min_radius: float) -> WellLayout | None:
    """Fit centres that are linear in row and column, or return None if the tracks contradict it."""
    supports, well_names = np.array(list(by_well.values())), plate.wells
    half_widths = (supports + np.roll(supports, len(_ANGLES) // 2, axis=1)).max(axis=1) / 2
    grid = np.array([divmod(well_names.index(name), plate.columns) for name in by_well], float)
    design = np.column_stack([np.ones(len(grid)), grid - grid.mean(axis=0)])
    pitch = np.hypot(*np.linalg.lstsq(design, _compute_centres(supports))[0][1:].T).max()
    if pitch < np.median(half_widths) / 4:  # coordinates are relative to each well
        x, y, radius = _fit_circle(np.quantile(supports, 0.9, axis=0))
        arenas = {name: Arena(name, "circle", x, y, max(radius, min_radius)) for name in by_well}
        return WellLayout(arenas, "the positions, which are relative to each well")
    inliers = half_widths < _MAX_TRACK_RADIUS * pitch  # a wider track includes a neighbour's well
    if inliers.sum() <= 3:
        return None
    coefficients, radii = _fit_centres(supports[inliers], design[inliers])
    pitch = np.hypot(*coefficients[1:].T).max()
    if radii.max() >= _MAX_TRACK_RADIUS * pitch:
        return None
    observed_radius = np.quantile(radii, 0.9)
    if plate.pitch_mm:
        radius_in_pitches = WELL_RADIUS_MM[len(well_names)] / plate.pitch_mm
    else:  # the default applies only if the animals do not reach the walls
        radius_in_pitches = 0.0 if observed_radius > 0.3 * pitch else _DEFAULT_RADIUS
    radius = float(max(pitch * radius_in_pitches, min(observed_radius, pitch / 2)))
    centres = zip(by_well, (design @ coefficients).tolist(), strict=True)
    arenas = {name: Arena(name, "circle", x, y, radius) for name, (x, y) in centres}
    return WellLayout(arenas, "the plate's grid, fitted to the positions")


def _apply_settings(
    wells: WellLayout, settings: WellSettings, recording: str, info: RecordingInfo, is_plate: bool
) -> WellLayout:
    """Return `wells` with the centres and radius that `settings` specify for `recording`."""
    valid_names = {well.name for well in wells.by_animal.values()} | set(info.animals)
    centres = {}
    for key in sorted(settings.centres, key=lambda key: "/" in key):  # "plate1/A1" overrides "A1"
        prefix, _, name = key.rpartition("/")
        if prefix in ("", recording):
            if name not in valid_names:
                raise InputError(
                    f"wells.centres: no well is '{name}'; {format_suggestion(name, valid_names)}"
                )
            centres[name] = settings.centres[key]
    if not centres and settings.radius is None:
        return wells

    def override_well(well: Arena) -> Arena:
        x, y = centres.get(well.name, (well.x, well.y))
        radius = settings.radius or well.radius
        scale = radius / (well.radius or 1.0)
        corners = tuple(
            (x + (u - well.x) * scale, y + (v - well.y) * scale) for u, v in well.corners
        )
        return replace(well, x=x, y=y, radius=radius, corners=corners)

    origin = f"`wells` in the config, and otherwise {wells.origin}"
    by_animal = {name: override_well(well) for name, well in wells.by_animal.items()}
    # A tank lacks its radius, and a well on a plate lacks its centre.
    unknown_walls = frozenset(
        name
        for name in wells.unknown_walls
        if not (by_animal[name].name in centres if is_plate else settings.radius)
    )
    return WellLayout(by_animal, origin, unknown_walls)
