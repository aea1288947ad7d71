"""Rendering of a plate and its larvae as a camera above it would record them.

Points are complex numbers x + iy.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from danioflow.core.plates import Plate
from danioflow.core.recording import Event
from danioflow.simulate.plate_motion import WELL_RADIUS_PITCHES, PlatePoses, get_pitch_mm
from danioflow.video.frames import Luma

# Eyes, yolk, trunk and tail as ellipses: the centre along the body, the half length and the half
# width (all in body lengths), and the opacity.
_BODY_PARTS = np.array(
    [
        (0.40, 0.10, 0.085, 1.0),
        (0.20, 0.17, 0.07, 0.9),
        (0.0, 0.30, 0.045, 0.7),
        (-0.2, 0.3, 0.025, 0.5),
    ]
)


class RenderSettings(NamedTuple):
    """The appearance of the plate and the larvae, and the camera's properties."""

    px_per_mm: float = 4.5
    body_mm: float = 4.0
    contrast: float = 0.6  # the fraction of light that the head absorbs
    noise: float = 2.0  # the SD of the sensor noise, in grey levels
    reflection: float = 0.3  # the contrast of a reflection in the wall, relative to the larva's
    shape: Literal["circle", "square"] = "circle"
    rim_mm: float = 0.6
    rim_brightness: float = 0.6  # the brightness of the wells' rims, relative to their floors
    plastic_brightness: float = 0.85  # the same for the plastic between the wells
    margin: float = 0.2  # around the plate, in well pitches
    tilt_deg: float = 1.0
    vignette: float = 0.2  # the fraction of light lost in the corners
    light_on_level: float = 200.0  # the grey level of a well's floor with the light on
    light_off_level: float = 120.0  # the same with the light off
    exposure_fraction: float = (
        0.0  # the exposure time as a fraction of the frame interval, for motion blur
    )
    inverted: bool = False  # bright larvae on a dark background


def compute_well_centres_px(
    plate: Plate, settings: RenderSettings
) -> tuple[np.ndarray, tuple[int, int]]:
    """Return the well centres of `plate` in pixels, and the frame's height and width."""
    rows, columns = np.divmod(np.arange(plate.rows * plate.columns), plate.columns)
    pitch_px = get_pitch_mm(plate) * settings.px_per_mm
    grid = (columns + 1j * rows) * pitch_px * np.exp(1j * np.radians(settings.tilt_deg))
    grid -= grid.mean()
    border_px = (1 + 2 * settings.margin) * pitch_px
    width, height = (2 * round((np.ptp(axis) + border_px) / 2) for axis in (grid.real, grid.imag))
    return grid + complex(width - 1, height - 1) / 2, (height, width)


def render_plate_frames(
    poses: PlatePoses, settings: RenderSettings, *, events: Sequence[Event] = (), seed: int = 0
) -> Iterator[Luma]:
    """Yield a frame for each time in `poses`. `events` switch the light; `seed` sets the noise."""
    centres, shape = compute_well_centres_px(poses.plate, settings)
    radius_px = WELL_RADIUS_PITCHES * get_pitch_mm(poses.plate) * settings.px_per_mm
    half_pitch_px = round(0.5 * get_pitch_mm(poses.plate) * settings.px_per_mm)
    background = _render_empty_plate(centres, shape, radius_px, settings)
    scene, sprite = background.copy(), _render_sprite(settings)
    offsets, rng = poses.offsets_mm * settings.px_per_mm, np.random.default_rng(seed)
    # Each frame takes a window of this array. New noise for each would dominate the run time.
    noise = np.rint(rng.normal(0, settings.noise, 3 * background.size)).astype(np.int8)
    for frame, level in enumerate(_compute_light_levels(poses.times_s, events, settings)):
        # Only a well whose larva has moved, or was blurred in the last frame, is redrawn.
        recent = offsets[max(frame - 1 - (settings.exposure_fraction > 0), 0) : frame + 1]
        has_moved = np.nan_to_num(recent, nan=np.inf) != np.nan_to_num(recent[-1], nan=np.inf)
        for well in np.flatnonzero(has_moved.any(axis=0) | (frame == 0)):
            x, y = round(centres[well].real), round(centres[well].imag)
            left, top = max(x - half_pitch_px, 0), max(y - half_pitch_px, 0)
            cell = np.s_[top : y + half_pitch_px, left : x + half_pitch_px]
            opacity, centre = np.zeros_like(background[cell]), centres[well] - complex(left, top)
            pose = (
                offsets[frame, well],
                offsets[max(frame - 1, 0), well],
                poses.headings[frame, well],
            )
            for offset, heading, weight in _iter_exposure_samples(*pose, radius_px, settings):
                _add_sprite(opacity, sprite, centre + offset, heading, weight)
            scene[cell] = background[cell] * (1 - settings.contrast * np.minimum(opacity, 1))
        start = rng.integers(2 * background.size)
        frame_noise = noise[start : start + background.size].reshape(shape)
        luma = cv2.add(cv2.convertScaleAbs(scene, alpha=level), frame_noise, dtype=cv2.CV_8U)
        yield np.asarray(255 - luma if settings.inverted else luma, np.uint8)


def _iter_exposure_samples(
    offset: complex,
    previous_offset: complex,
    heading: float,
    radius_px: float,
    settings: RenderSettings,
) -> Iterator[tuple[complex, float, float]]:
    """Yield the offset, heading and weight of each copy of the sprite that one larva needs.

    Motion blur takes a copy per pixel moved during the exposure. Near the wall, at `radius_px`
    from the centre, each copy has a reflection. A NaN `offset` is an empty well.
    """
    blur = np.nan_to_num(offset - previous_offset) * settings.exposure_fraction
    count, body_px = int(abs(blur)) + 1, settings.body_mm * settings.px_per_mm
    for index in range(count if np.isfinite(offset) else 0):
        position = offset + blur * ((index + 0.5) / count - 0.5)
        yield position, heading, 1 / count
        if settings.reflection and radius_px - abs(position) < 0.5 * body_px:
            mirrored = position * (2 * radius_px / abs(position) - 1)
            yield mirrored, 2 * np.angle(position) + np.pi - heading, settings.reflection / count


def _compute_light_levels(
    times_s: np.ndarray, events: Sequence[Event], settings: RenderSettings
) -> np.ndarray:
    """Return the floor's grey level at `times_s`. It starts dark if the first switch is to on."""
    level = {"light_on": settings.light_on_level, "light_off": settings.light_off_level}
    switches = sorted((event.time_s, event.stimulus) for event in events if event.stimulus in level)
    starts_dark = switches and switches[0][1] == "light_on"
    levels = np.full(len(times_s), level["light_off" if starts_dark else "light_on"])
    for time_s, stimulus in switches:
        levels[times_s >= time_s - 1e-9] = level[stimulus]
    return levels


def _render_empty_plate(
    centres: np.ndarray, shape: tuple[int, int], radius_px: float, settings: RenderSettings
) -> np.ndarray:
    """Return the background, as brightness relative to a well's floor at the frame's centre."""
    y, x = np.indices(shape, np.float32)
    distance, extent = np.full(shape, np.inf, np.float32), round(2 * radius_px)
    for centre in centres:
        column, row = round(centre.real), round(centre.imag)
        box = np.s_[max(row - extent, 0) : row + extent, max(column - extent, 0) : column + extent]
        offset = (x[box] + 1j * y[box] - centre) * np.exp(-1j * np.radians(settings.tilt_deg))
        chebyshev = np.maximum(np.abs(offset.real), np.abs(offset.imag))
        distance[box] = np.minimum(
            distance[box], chebyshev if settings.shape == "square" else np.abs(offset)
        )
    outer_px = radius_px + max(settings.rim_mm * settings.px_per_mm, 1)
    edges = [radius_px - 0.5, radius_px + 0.5, outer_px - 0.5, outer_px + 0.5]
    brightness = np.interp(
        distance,
        edges,
        [1, settings.rim_brightness, settings.rim_brightness, settings.plastic_brightness],
    )
    brightness *= 1 - settings.vignette * (
        2 * ((x / shape[1] - 0.5) ** 2 + (y / shape[0] - 0.5) ** 2)
    )
    return cv2.GaussianBlur(brightness.astype(np.float32), (0, 0), 0.6)


def _render_sprite(settings: RenderSettings) -> np.ndarray:
    """Return the opacity of a larva that heads along x, with lens blur and a central centroid."""
    body_px = settings.body_mm * settings.px_per_mm
    side = 2 * round(0.75 * body_px + 3) + 1
    y, x = (np.indices((4 * side, 4 * side)) - (4 * side - 1) / 2) / (4 * body_px)  # supersampled

    def render_body(shift: float) -> np.ndarray:
        parts = [
            opacity * (((x + shift - centre) / half_length) ** 2 + (y / half_width) ** 2 < 1)
            for centre, half_length, half_width, opacity in _BODY_PARTS
        ]
        return np.max(parts, axis=0).astype(np.float32)

    centred = render_body(float(np.average(x, weights=render_body(0))))
    return cv2.GaussianBlur(
        cv2.resize(centred, (side, side), interpolation=cv2.INTER_AREA), (0, 0), 0.4
    )


def _add_sprite(
    opacity: np.ndarray, sprite: np.ndarray, position: complex, heading: float, weight: float
) -> None:
    """Add `weight` times `sprite` to `opacity`, centred at `position` and rotated to `heading`."""
    rotation = np.exp(1j * heading)
    shift = position - rotation * complex(1, 1) * (len(sprite) - 1) / 2
    columns = np.array([rotation, 1j * rotation, shift])
    matrix = np.array([columns.real, columns.imag])
    opacity += weight * cv2.warpAffine(sprite, matrix, opacity.shape[::-1])
