"""Detection by shape of fish that never move, and so are part of the median background."""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from danioflow.tracking.hypotheses import Hypothesis
from danioflow.tracking.settings import TrackingSettings
from danioflow.tracking.tank.background import compute_thresholds
from danioflow.tracking.tank.blobs import MIN_BLOB_AREA, BlobFinder, Blobs
from danioflow.tracking.tank.body import BodyModel, compute_dissimilarity, fit_body
from danioflow.tracking.tank.candidates import ObjectClass, weight_by_length
from danioflow.tracking.tank.subsample import compute_local_median

_PLAUSIBILITY = 0.1  # of a static object, where that of a clear moving fish is near 1
_MIN_SKEW = 0.12  # a fish tapers towards its tail, unlike a rib or a scale bar
_MIN_STATIC_FRACTION = 0.2  # of an object's contrast, that the background must share
_LENGTH_FRACTIONS = 1 / 6, 1 / 18  # of the frame's longer side: the scales that are searched


def find_static_class(
    sample: np.ndarray,
    background: np.ndarray,
    mask: np.ndarray,
    fish_count: int | None,
    settings: TrackingSettings,
) -> list[ObjectClass]:
    """Return the most fish-like object of `sample` that is in `background` too, if there is one.

    `sample` is the first one. A fish that shifts slightly is whole there, but not in `background`.
    """
    finder, length_px, classes = BlobFinder(background.shape), settings.body_length_px, []
    # Contrast is relative to a wide window, so a gap between dark objects is not a bright fish.
    surround = compute_local_median(background)
    scales = [length_px] if length_px else [max(mask.shape) * item for item in _LENGTH_FRACTIONS]
    polarities = {"dark": [1], "pale": [-1], None: [1, -1]}[settings.polarity]
    for polarity, scale_px in product(polarities, scales):
        empty = _remove_narrow_objects(background, polarity, scale_px, fish_count is not None)
        for threshold in 6, 12, 24, 48:
            thresholds = compute_thresholds(empty, mask, polarity, threshold, 1)
            blobs = finder.find(sample, empty, thresholds, polarity, MIN_BLOB_AREA)
            blobs = _select_static(
                blobs,
                _is_fish_shaped(blobs.table, fish_count, length_px),
                sample,
                background,
                empty,
            )
            is_isolated = [
                bool(fish_count) or _is_isolated(blob, sample, threshold) for blob in blobs.table
            ]
            if not len(table := blobs.table[np.array(is_isolated, bool)]):
                continue
            best = int(np.argmax(table["area"] * table["contrast"] ** 2))
            blob, pixels = table[best], blobs.get_pixels(table[best])
            index = pixels["y"], pixels["x"]
            contrast = float(np.quantile(polarity * (surround[index] - 1.0 * sample[index]), 0.75))
            if contrast > 2 * threshold:
                score = _PLAUSIBILITY * blob["area"] * contrast**1.5
                contrast = max(contrast, float(blob["contrast"]) * threshold)
                position = np.array([blob["x"] + 1j * blob["y"]])
                hypothesis = Hypothesis(polarity, contrast, blob["length"], 1, score, position)
                members = table[best : best + 1]
                classes.append(ObjectClass(hypothesis, _PLAUSIBILITY, members, np.array([-1])))
    classes.sort(key=lambda item: -item.hypothesis.score)
    return [weight_by_length(classes, length_px)] if classes else []


def inpaint_static_fish(
    samples: Sequence[np.ndarray],
    background: np.ndarray,
    mask: np.ndarray,
    fish: ObjectClass,
    threshold: float,
    body: BodyModel | None,
    missing_count: int | None,
) -> np.ndarray:
    """Return `background` without up to `missing_count` fish, or if None, without all clear ones.

    They must resemble `body`, that of the moving fish, or else the static object of `fish`.
    """
    polarity, length_px = fish.hypothesis.polarity, fish.hypothesis.length_px
    empty = _remove_narrow_objects(background, polarity, length_px, missing_count is not None)
    thresholds = compute_thresholds(empty, mask, polarity, threshold, 1)
    finder, is_fish = BlobFinder(mask.shape), np.zeros(mask.shape, np.uint8)
    for sample in samples[:: max((len(samples) - 1) // 2, 1)]:
        blobs = finder.find(sample, empty, thresholds, polarity, MIN_BLOB_AREA)
        body = body or fit_body(
            [Blobs(blobs.table[fish.match_members(blobs.table, 0)], blobs.pixels)]
        )
        if body is None:
            break
        # The tolerance is wider when a fish is known to be missing.
        is_similar = compute_dissimilarity(blobs.table, body) < (0.5 if missing_count else 0.28)
        if not missing_count:
            is_similar &= np.abs(blobs.table["skew"] - body.skew) < max(0.45 * body.skew, _MIN_SKEW)
        table = _select_static(blobs, is_similar, sample, background, empty).table
        for blob in table[np.argsort(compute_dissimilarity(table, body))[:missing_count]]:
            if missing_count or _is_isolated(blob, sample, threshold):
                pixels = blobs.get_pixels(blob)
                is_fish[pixels["y"], pixels["x"]] = 1
    if not is_fish.any():
        return background
    return cv2.copyTo(empty, cv2.dilate(is_fish, np.ones((7, 7), np.uint8)), background.copy())


def _select_static(
    blobs: Blobs, mask: np.ndarray, sample: np.ndarray, background: np.ndarray, empty: np.ndarray
) -> Blobs:
    """Return the `blobs` of `sample` in `mask` that also differ from `empty` in `background`."""
    table, is_static = blobs.table[mask], []
    for pixels in map(blobs.get_pixels, table):
        index = pixels["y"], pixels["x"]
        static, total = (
            np.sum(image[index] - 1.0 * empty[index]) for image in (background, sample)
        )
        is_static.append(static / total > _MIN_STATIC_FRACTION)
    return Blobs(table[np.array(is_static, bool)], blobs.pixels)


def _is_fish_shaped(
    table: np.ndarray, fish_count: int | None, length_px: float | None
) -> np.ndarray:
    """Return the mask of the BLOBs with a fish's proportions; a known one need not taper."""
    elongation = table["length"] / table["width"]
    solidity = table["area"] / (np.pi / 4 * table["length"] * table["width"])
    is_fish = (elongation > 2) & (elongation < 10) & (solidity > 0.42) & (table["contrast"] > 1.8)
    is_fish &= table["length"] > (0.4 * length_px if length_px else 10)
    is_fish &= table["length"] < (1.4 * length_px if length_px else np.inf)
    return is_fish & ((table["skew"] > _MIN_SKEW) | (fish_count is not None))


def extract_lines(background: np.ndarray, polarity: int, length_px: float) -> np.ndarray:
    """Return `background` with only the horizontal and vertical lines of over 2 × `length_px`."""
    length = 2 * round(length_px) + 1
    images = (_close_image(background, polarity, size) for size in ((1, length), (length, 1)))
    return (np.minimum if polarity > 0 else np.maximum)(*images)


def _close_image(image: np.ndarray, polarity: int, size: tuple[int, int]) -> np.ndarray:
    """Return `image` without the objects of `polarity` that a rectangle of `size` exceeds."""
    operation = cv2.MORPH_CLOSE if polarity > 0 else cv2.MORPH_OPEN
    return cv2.morphologyEx(image, operation, np.ones(size, np.uint8))


def _remove_narrow_objects(
    background: np.ndarray, polarity: int, length_px: float, keep_walls: bool
) -> np.ndarray:
    """Return `background` without objects as narrow as a fish of `length_px`, by morphology.

    `keep_walls` retains straight lines, which separates a fish from a wall that it touches. It also
    cuts other lines into fish-like fragments, so it is for when a fish is known to be present.
    """
    width = 2 * round(0.2 * length_px) + 3
    empty = _close_image(background, polarity, (width, width))
    if not keep_walls:
        return empty
    lines = extract_lines(background, polarity, length_px)
    return (np.minimum if polarity > 0 else np.maximum)(empty, lines)


def _is_isolated(blob: np.record, background: np.ndarray, threshold: float) -> bool:
    """Return whether open water surrounds most of `blob`, unlike a part of a rim or a probe."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    ring = 0.8 * blob["length"] * np.cos(angles) + 1j * (blob["width"] + 2) * np.sin(angles)
    ring = ring * np.exp(1j * blob["heading"]) + blob["x"] + 1j * blob["y"]
    rows, columns = ring.imag.astype(int), ring.real.astype(int)
    height, width = background.shape
    is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    levels = background[rows.clip(0, height - 1), columns.clip(0, width - 1)]
    return bool(np.mean(is_inside & (np.abs(levels - np.median(levels)) < 0.6 * threshold)) > 0.75)
