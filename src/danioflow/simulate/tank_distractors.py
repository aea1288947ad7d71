"""Objects and artefacts of real tank videos that are not fish, added to simulated frames.

Each function takes the frames and the body length in px, which sets the size of its objects.
"""

from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np

from danioflow.video.frames import Luma

type Distractor = Callable[[Iterable[Luma], float], Iterator[Luma]]


def _darken(frame: Luma, layer: np.ndarray, contrast: float) -> Luma:
    """Return `frame` with the fraction `contrast` of its light absorbed where `layer` is 255."""
    return np.rint(frame * (1 - contrast / 255 * layer)).astype(np.uint8)


def add_counter(frames: Iterable[Luma], length_px: float, grey: int = 255) -> Iterator[Luma]:
    """Burn the frame number into the upper left corner, in digits as tall as a fish is long."""
    for number, frame in enumerate(frames):
        origin, font = (16, 16 + round(length_px)), cv2.FONT_HERSHEY_SIMPLEX
        labelled = frame.copy()
        cv2.putText(labelled, f"{7 * number:03}", origin, font, length_px / 24, (grey,), 3)
        yield labelled


def add_dark_counter(frames: Iterable[Luma], length_px: float) -> Iterator[Luma]:
    return add_counter(frames, 0.7 * length_px, 70)


def add_bubbles(frames: Iterable[Luma], length_px: float) -> Iterator[Luma]:
    """Add rings and dots that rise through the frame."""
    starts = np.random.default_rng(0).random((12, 2))
    for number, frame in enumerate(frames):
        layer = np.zeros_like(frame)
        for index, (x, y) in enumerate(starts):
            centre = round(x * frame.shape[1]), round((y - 0.01 * number) % 1 * len(frame))
            radius, thickness = (0.07, -1) if index % 3 else (0.16, 1)
            cv2.circle(layer, centre, round(radius * length_px), (255,), thickness, cv2.LINE_AA)
        yield _darken(frame, layer, 0.5)


def add_probe(frames: Iterable[Luma], length_px: float) -> Iterator[Luma]:
    """Add a faint rod that reaches in from the lower edge and sways."""
    for number, frame in enumerate(frames):
        height, width = frame.shape
        tip = round(width / 2 + length_px * np.sin(number / 15)), round(height - 3 * length_px)
        layer = cv2.line(
            np.zeros_like(frame), (width // 2, height), tip, (255,), round(length_px / 8)
        )
        yield _darken(frame, layer, 0.25)


def add_ribs(frames: Iterable[Luma], length_px: float) -> Iterator[Luma]:
    """Add static bars and an arc of a rim, each with the size and the contrast of a fish."""
    size, thickness = round(0.8 * length_px), round(length_px / 8)
    for frame in frames:
        layer, (height, width) = np.zeros_like(frame), frame.shape
        for x in width // 4, width // 2:
            cv2.line(layer, (x, 20), (x + size, 20), (255,), thickness)
        centre, axes = (width - 4 * size, height - 4 * size), (3 * size, 3 * size)
        cv2.ellipse(layer, centre, axes, 0, 30, 50, (255,), thickness)
        yield _darken(frame, cv2.GaussianBlur(layer, (0, 0), 0.7), 0.55)


def add_ripples(frames: Iterable[Luma], length_px: float) -> Iterator[Luma]:
    """Add rings of dark and bright waves that spread from a splash, from the 30th frame on."""
    for number, frame in enumerate(frames):
        y, x = np.indices(frame.shape, np.float32)
        offsets = (x - frame.shape[1] / 2 + 1j * y) / length_px
        phase = 9 * np.abs(offsets) - number / 3 + np.sin(7 * np.angle(offsets) + number / 9)
        envelope = np.exp(-((np.abs(offsets) - number / 25) ** 2)) * (number >= 30)
        yield (frame * (1 + 0.3 * envelope * np.sin(phase))).clip(0, 255).astype(np.uint8)


def add_floor_reflection(frames: Iterable[Luma], length_px: float) -> Iterator[Luma]:
    """Extend each frame downwards by a mirror image of its lower part, at 85% of its contrast."""
    for frame in frames:
        image = frame[: -2 * round(1.5 * length_px) - 1 : -1]
        yield np.vstack([frame, np.rint(0.85 * image + 0.15 * 190).astype(np.uint8)])


DISTRACTORS: dict[str, Distractor] = {
    "counter": add_counter,
    "dark counter": add_dark_counter,
    "bubbles": add_bubbles,
    "probe": add_probe,
    "ribs": add_ribs,
    "ripples": add_ripples,
    "floor reflection": add_floor_reflection,
}
