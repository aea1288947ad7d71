"""Simulated trajectories of fish in a tank, and their rendering as video from above."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from danioflow.video.frames import Luma

_WALL_PX = 12  # from the edge of the frame
_SUPERSAMPLING = 4


class Tank(NamedTuple):
    """The frame size in pixels, and the appearance of the fish."""

    width: int = 480
    height: int = 360
    length_px: float = 40.0  # of a fish
    contrast: float = 0.55  # the fraction of light that a fish absorbs
    noise: float = 2.0  # the SD of the sensor noise, in grey levels
    taper: float = 0.6  # 0 gives an ellipse, whose head and tail are indistinguishable
    reflection: float = 0.0  # the contrast of a reflection in a side wall, relative to the fish's
    clear_band: float = 0.0  # the width of a transparent band across the middle, in body lengths


class TankPoses(NamedTuple):
    """Poses, with a row per frame and a column per fish. A fish whose x is NaN is not drawn."""

    x: np.ndarray  # of the body's centroid, in pixels
    y: np.ndarray
    heading: np.ndarray  # radians
    bend: np.ndarray  # radians from head to tail
    size: np.ndarray  # one value per fish, relative to Tank.length_px


def simulate_tank_poses(
    tank: Tank, fish_count: int, frame_count: int, *, fps: float = 30.0, seed: int = 0
) -> TankPoses:
    """Return the poses of fish that swim in `tank` by burst and coast, for `frame_count` frames.

    They steer towards the shoal's centroid, or towards the tank's centre near a wall, and they can
    overlap.
    """
    rng, substeps = np.random.default_rng(seed), int(np.ceil(60 / fps))
    dt_s, margin_px = 1 / fps / substeps, _WALL_PX + 0.6 * tank.length_px
    low, high = np.full(2, margin_px), np.array([tank.width, tank.height]) - margin_px
    position = rng.uniform(low, high, (fish_count, 2))
    heading, turn_rate = rng.uniform(0, 2 * np.pi, fish_count), np.zeros(fish_count)
    # In body lengths per s, and per s^2.
    speed, thrust = np.full(fish_count, 2.5), np.zeros(fish_count)
    poses = np.empty((4, frame_count, fish_count))
    for step in range(frame_count * substeps):
        is_burst = rng.random(fish_count) < 2.5 * dt_s
        thrust += is_burst * rng.uniform(10, 30, fish_count) - thrust * dt_s / 0.08
        speed += (thrust - (speed - 0.5) / 0.5) * dt_s
        steering = _compute_steering(position, heading, 1.5 * tank.length_px, low, high)
        turn_rate += is_burst * rng.normal(0, 4, fish_count) + (steering - turn_rate) * dt_s / 0.1
        heading += turn_rate * dt_s
        displacement = speed * tank.length_px * dt_s * [np.cos(heading), np.sin(heading)]
        position = np.clip(position + displacement.T, low, high)
        tail_beat = 0.03 * thrust * np.sin(50 * step * dt_s + np.arange(fish_count))
        bend = np.clip(0.15 * turn_rate + tail_beat, -1.5, 1.5)
        poses[:, step // substeps] = *position.T, heading, bend
    return TankPoses(poses[0], poses[1], poses[2], poses[3], np.ones(fish_count))


def _compute_steering(
    position: np.ndarray,
    heading: np.ndarray,
    lookahead_px: float,
    low: np.ndarray,
    high: np.ndarray,
) -> np.ndarray:
    """Return each fish's target turn rate in rad/s, within the corners `low` and `high`."""
    ahead = position + lookahead_px * np.column_stack([np.cos(heading), np.sin(heading)])
    faces_wall = ((ahead < low) | (ahead > high)).any(axis=1)
    to_target = np.where(faces_wall[:, None], (low + high) / 2, position.mean(axis=0)) - position
    heading_error = np.angle((to_target @ [1, 1j]) * np.exp(-1j * heading)) * to_target.any(axis=1)
    return heading_error * np.where(faces_wall, 2.5, 0.4)


def render_tank_frames(
    tank: Tank,
    poses: TankPoses,
    *,
    light: np.ndarray | None = None,
    pigments: np.ndarray | None = None,
    seed: int = 0,
) -> Iterator[Luma]:
    """Yield the frames of `poses` in `tank`.

    `light` is each frame's relative illumination, and `pigments` each fish's relative contrast.
    """
    rng = np.random.default_rng(seed)
    background = _render_background(tank, rng)
    # Each frame takes a window of this array, which is much faster than drawing new noise.
    noise = tank.noise * rng.standard_normal((2 * tank.height, 2 * tank.width), np.float32)
    for frame in range(len(poses.x)):
        image = background * (1.0 if light is None else float(light[frame]))
        for fish in np.flatnonzero(np.isfinite(poses.x[frame])):
            x, y, heading, bend = (float(values[frame, fish]) for values in poses[:4])
            outline = _build_outline(tank, poses.size[fish], heading, bend) + complex(x, y)
            contrast = tank.contrast * (1.0 if pigments is None else float(pigments[fish]))
            _draw_body(image, outline, contrast, heading, tank.clear_band * tank.length_px)
            for wall in _WALL_PX, tank.width - _WALL_PX:
                if tank.reflection and abs(x - wall) < 1.2 * tank.length_px:
                    mirrored = 2 * wall - outline.conj() + np.sign(x - wall) * 0.4 * tank.length_px
                    _draw_body(image, mirrored, contrast * tank.reflection, heading, 0)
        top, left = rng.integers([tank.height, tank.width])
        image += noise[top : top + tank.height, left : left + tank.width]
        yield np.rint(image).clip(0, 255).astype(np.uint8)


def _render_background(tank: Tank, rng: np.random.Generator) -> np.ndarray:
    """Return the grey levels of an unevenly lit floor with debris, inside dark walls."""
    y, x = np.ogrid[-1 : 1 : tank.height * 1j, -1 : 1 : tank.width * 1j]
    reflectance = np.ones((tank.height, tank.width), np.float32)
    bottom_right = tank.width - _WALL_PX, tank.height - _WALL_PX
    cv2.rectangle(reflectance, (_WALL_PX, _WALL_PX), bottom_right, (0.55,), 3)
    for centre in rng.integers([tank.width, tank.height], size=(12, 2)).tolist():
        cv2.circle(reflectance, centre, 1, (0.6,), -1)
    illumination = 200 - 25 * (x**2 + y**2) + 12 * x
    return (cv2.GaussianBlur(reflectance, (0, 0), 0.8) * illumination).astype(np.float32)


def _build_outline(tank: Tank, size: float, heading: float, bend: float) -> np.ndarray:
    """Return the vertices of a fish's outline as x + iy, in pixels from its centroid."""
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    axial = np.cos(angles) / 2
    lateral = 0.1 * np.sin(angles) * (1 + 2 * tank.taper * axial) + bend * axial**2 / 2
    vertices = (axial + 1j * lateral) * tank.length_px * size * np.exp(1j * heading)
    next_vertices = np.roll(vertices, -1)
    areas = (vertices.conj() * next_vertices).imag  # the shoelace formula
    return vertices - ((vertices + next_vertices) * areas).sum() / (3 * areas.sum())


def _draw_body(
    image: np.ndarray, outline: np.ndarray, contrast: float, heading: float, band_px: float
) -> None:
    """Darken `image` by `contrast` inside `outline`, except in a band across `heading`."""
    points = np.column_stack([outline.real, outline.imag])
    low = np.maximum(points.min(axis=0) - 2, 0).astype(int)
    high = np.maximum(points.max(axis=0) + 3, 0).astype(int)
    if not (patch := image[low[1] : high[1], low[0] : high[0]]).size:
        return
    mask = np.zeros(np.multiply(_SUPERSAMPLING, patch.shape), np.uint8)
    mask_points = (points - low + 0.5) * _SUPERSAMPLING - 0.5
    cv2.fillPoly(mask, [np.rint(16 * mask_points).astype(np.int32)], (255,), shift=4)
    if band_px:
        y, x = np.indices(mask.shape) - mask_points.mean(axis=0)[::-1, None, None]
        mask[np.abs(x * np.cos(heading) + y * np.sin(heading)) < _SUPERSAMPLING * band_px / 2] = 0
    coverage = cv2.resize(mask, patch.shape[::-1], interpolation=cv2.INTER_AREA) / 255
    patch *= 1 - contrast * coverage
