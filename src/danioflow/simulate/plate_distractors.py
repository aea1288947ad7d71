"""Objects and changes in a plate's video that a tracker must not take for larvae."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from danioflow.core.plates import Plate
from danioflow.simulate.plate_motion import WELL_RADIUS_PITCHES, get_pitch_mm
from danioflow.simulate.plate_rendering import RenderSettings, compute_well_centres_px
from danioflow.video.frames import Luma

_SUBPIXEL_BITS = 4


class Distractors(NamedTuple):
    """Fractions are of the wells, and the other fields name wells."""

    rib_fraction: float = 0.5  # a block of plastic on the rim, as dark as a larva
    arc_fraction: float = 0.5  # a dark meniscus along a part of the wall
    bubble_fraction: float = 0.5  # a static ring, darker than a larva
    drifting_bubble_wells: tuple[str, ...] = ()
    probe_wells: tuple[str, ...] = ()  # a faint needle that enters and leaves
    counter_wells: tuple[str, ...] = ()  # a burned-in frame number
    flicker: float = 0.02  # the amplitude of the lamp's flicker, relative to its brightness


def add_distractors(
    frames: Iterable[Luma],
    plate: Plate,
    settings: RenderSettings,
    distractors: Distractors,
    *,
    seed: int = 0,
) -> Iterator[Luma]:
    """Yield the `frames` of `plate`, which were rendered with `settings`, with `distractors`."""
    centres, shape = compute_well_centres_px(plate, settings)
    radius_px = WELL_RADIUS_PITCHES * get_pitch_mm(plate) * settings.px_per_mm
    body_px, rng = settings.body_mm * settings.px_per_mm, np.random.default_rng(seed)
    static = np.zeros(shape, np.uint8)  # the opacity, where 200 is that of a larva's head
    for centre in centres:
        rib, arc, bubble = np.exp(2j * np.pi * rng.random(3))
        if rng.random() < distractors.rib_fraction:
            _draw_line(static, centre + rib * radius_px * np.array([1.1, 1.3]), 0.2 * body_px, 200)
        if rng.random() < distractors.arc_fraction:
            points = centre + 1.03 * radius_px * arc * np.exp(1j * np.linspace(0, 1.5, 16))
            _draw_line(static, points, 0.06 * body_px, 120)
        if rng.random() < distractors.bubble_fraction:
            _draw_bubble(static, centre + rng.uniform(0.3, 0.9) * radius_px * bubble, body_px)
    centre_by_well = dict(zip(plate.wells, centres, strict=True))
    for number, frame in enumerate(frames):
        opacity = static.copy()
        for well in distractors.drifting_bubble_wells:
            offset = 0.6 * radius_px * np.exp(0.3j * number / np.sqrt(radius_px))
            _draw_bubble(opacity, centre_by_well[well] + offset, body_px)
        for well in distractors.probe_wells:
            depths = np.array([1.25, 1.25 - max(np.sin(0.1 * number), 0)])
            _draw_line(opacity, centre_by_well[well] + 1j * radius_px * depths, 0.04 * body_px, 70)
        gain = 1 + distractors.flicker * np.sin(2.1 * number)
        transmission = 1 - settings.contrast / 200 * cv2.GaussianBlur(opacity, (0, 0), 0.5)
        invert_mask = np.uint8(255 * settings.inverted)
        luma = cv2.convertScaleAbs((frame ^ invert_mask) * transmission * gain)
        for well in distractors.counter_wells:
            corner = centre_by_well[well] + radius_px * complex(-0.6, -0.5)
            origin = round(corner.real), round(corner.imag)
            cv2.putText(luma, f"{number:02}", origin, cv2.FONT_HERSHEY_PLAIN, body_px / 25, (0,))
        yield np.asarray(luma ^ invert_mask, np.uint8)


def _draw_bubble(opacity: np.ndarray, centre: complex, body_px: float) -> None:
    ring = centre + 0.12 * body_px * np.exp(2j * np.pi * np.linspace(0, 1, 16))
    _draw_line(opacity, ring, 0.05 * body_px, 230)


def _draw_line(opacity: np.ndarray, points: np.ndarray, width_px: float, value: int) -> None:
    vertices = np.rint(np.column_stack([points.real, points.imag]) * 2**_SUBPIXEL_BITS)
    options = (value,), max(round(width_px), 1), cv2.LINE_AA, _SUBPIXEL_BITS
    cv2.polylines(opacity, [vertices.astype(np.int32)], False, *options)
