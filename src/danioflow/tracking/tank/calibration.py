"""Calibration of a tank from sampled frames: background, and polarity, size and count of fish."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from danioflow.tracking.hypotheses import create_calibration_error, select_hypothesis
from danioflow.tracking.settings import TrackingSettings
from danioflow.tracking.tank.background import (
    compute_min_threshold,
    compute_thresholds,
    dilate_background_edges,
)
from danioflow.tracking.tank.blobs import MIN_BLOB_AREA, BlobFinder, Blobs
from danioflow.tracking.tank.body import (
    BodyModel,
    compute_dissimilarity,
    fit_body,
    fit_lower_limits,
)
from danioflow.tracking.tank.candidates import ObjectClass, find_object_classes
from danioflow.tracking.tank.counting import FishCount, count_fish, fit_appearance, locate_fish
from danioflow.tracking.tank.reflections import MIRROR, detect_mirrors, remove_reflections
from danioflow.tracking.tank.samples import align_samples, compute_order_statistics, estimate_noise
from danioflow.tracking.tank.similarity import Appearance
from danioflow.tracking.tank.static_animals import (
    extract_lines,
    find_static_class,
    inpaint_static_fish,
)
from danioflow.tracking.tank.subsample import compute_local_median

_THRESHOLD_FRACTION = 1 / 3  # of a fish's contrast; a pixel at half that contrast is half covered
_MAX_UNSMOOTHED_NOISE = 8.0  # grey levels
_VARIABLE_THRESHOLD_FRACTION = 1 / 4  # for fish whose contrast varies widely
_MAX_JITTER_WIDTH_PX = 5.0
_MIN_PLAUSIBILITY, _DOUBTFUL_PLAUSIBILITY = 0.03, 0.35
_MAX_BODY_DISSIMILARITY = 0.5  # of the blobs that the body is fitted to


class TankCalibration(NamedTuple):
    background: np.ndarray
    polarity: int  # 1 for dark fish, -1 for bright ones
    threshold: float  # grey levels
    needs_smoothing: bool  # whether each frame must pass through `smooth_frame`
    body: BodyModel | None  # None if no fish was detected
    fish_count: int
    appearance: Appearance | None = None
    mirrors: np.ndarray = np.empty(0, MIRROR)
    positions: tuple[np.ndarray, ...] = ()  # of the fish in each sample, as x + iy in px
    spread: np.ndarray | None = None  # the range of each pixel over the samples
    is_open_water: np.ndarray = np.empty(
        (0, 0), bool
    )  # where a new blob is not the jitter of an edge


def smooth_frame(luma: np.ndarray) -> np.ndarray:
    """Return `luma` with its noise reduced by a 3 × 3 Gaussian filter."""
    return cv2.GaussianBlur(luma, (3, 3), 0)


def calibrate_tank(
    lumas: Sequence[np.ndarray],
    mask: np.ndarray,
    fish_count: int | None,
    settings: TrackingSettings,
    black_level: int,
) -> TankCalibration:
    """Measure what `settings` and `fish_count` omit, from the pixels of `lumas` within `mask`.

    Raise CalibrationError if different classes of objects are equally likely to be the fish.
    """
    scene = _Scene.create(align_samples(lumas, black_level), mask, is_smoothed=False)
    needs_smoothing = scene.noise > _MAX_UNSMOOTHED_NOISE
    if not needs_smoothing:
        fish = _select_fish_class(scene, fish_count, settings)
        needs_smoothing = fish is not None and fish.hypothesis.contrast < 12 * scene.noise
    if needs_smoothing:
        scene = _Scene.create(list(map(smooth_frame, scene.samples)), mask, is_smoothed=True)
        fish = _select_fish_class(scene, fish_count, settings)
    if fish is None:
        return TankCalibration(scene.median, 1, 255, False, None, fish_count or 1)
    threshold = max(_THRESHOLD_FRACTION * fish.hypothesis.contrast, scene.min_threshold)
    result, detected = _fit_fish(scene, fish, fish_count, settings.threshold or threshold)
    if detected.unclear_range and fish_count is None:
        low, high = detected.unclear_range
        raise create_calibration_error(
            f"the number of fish is ambiguous, from {low} to {high} in the sampled frames",
            "`animals` in the recordings sheet",
            scene.samples[0],
            {"": fish.hypothesis},
        )
    if settings.threshold or threshold < 2 * scene.min_threshold or result.fish_count == 1:
        return result
    if detected.is_variable and result.body:
        lowered = threshold * result.body.contrast * _VARIABLE_THRESHOLD_FRACTION
        retry = _fit_fish(scene, fish, result.fish_count, lowered, result.mirrors)[0]
        return retry._replace(positions=result.positions)
    if detected.total < result.fish_count:
        # An unpigmented fish among pigmented ones may be too faint for their threshold.
        retry = _fit_fish(scene, fish, fish_count, threshold / 2)[0]
        if retry.body and retry.body.min_contrast < 0.75 * retry.body.contrast:
            return retry
    return result


class _Scene(NamedTuple):
    """The aligned samples, and their statistics. Levels are grey levels."""

    samples: list[np.ndarray]
    mask: np.ndarray
    is_smoothed: bool
    minimum: np.ndarray
    median: np.ndarray
    maximum: np.ndarray
    surround: np.ndarray  # the local median of `median`
    noise: float
    min_threshold: float

    @classmethod
    def create(cls, samples: list[np.ndarray], mask: np.ndarray, is_smoothed: bool) -> Self:
        minimum, median, maximum = compute_order_statistics(samples)
        noise, surround = estimate_noise(samples, median), compute_local_median(median)
        statistics = minimum, median, maximum, surround, noise, compute_min_threshold(noise)
        return cls(samples, mask, is_smoothed, *statistics)


def _select_fish_class(
    scene: _Scene, fish_count: int | None, settings: TrackingSettings
) -> ObjectClass | None:
    """Return the class of objects that are the fish, or None if none is plausible."""
    background, min_contrast = scene.median, max(2 * scene.noise, 8)
    for extreme in scene.minimum, scene.maximum:
        background = _remove_resting_fish(background, extreme, scene.surround, min_contrast)
    classes = find_object_classes(
        scene.samples, background, scene.mask, scene.min_threshold, fish_count, settings
    )
    classes = [item for item in classes if item.plausibility > _MIN_PLAUSIBILITY]
    if not (classes and classes[0].is_convincing):
        for static in find_static_class(
            scene.samples[0], scene.median, scene.mask, fish_count, settings
        ):
            classes = [item for item in classes if not item.is_part_of(static)]
            classes += [] if classes and static.is_pose_of(classes[0]) else [static]
    if not classes:
        return None
    best = select_hypothesis([item.hypothesis for item in classes], scene.samples[0])
    fish = next(item for item in classes if item.hypothesis is best)
    for rival in (item.hypothesis for item in classes if item.is_static and item is not fish):
        # A frozen fish beside a disturbance has the polarity and size of the disturbance's class.
        is_comparable = rival.score > best.score / 3 and rival.contrast > 0.8 * best.contrast
        if is_comparable and fish.plausibility < _DOUBTFUL_PLAUSIBILITY:
            raise create_calibration_error(
                f"the animals are ambiguous (A: {best.describe()}, moving irregularly; "
                f"B: {rival.describe()}, motionless)",
                "`tracking.tank.masks` in the config to cover the one that is no fish",
                scene.samples[0],
                {"A": best, "B": rival},
            )
    return fish


def _remove_resting_fish(
    median: np.ndarray, extreme: np.ndarray, surround: np.ndarray, threshold: float
) -> np.ndarray:
    """Return `median` with fish that rest in most samples replaced from the `extreme` samples."""
    differs = cv2.threshold(cv2.absdiff(extreme, median), threshold, 255, cv2.THRESH_BINARY)[1]
    # Where `extreme` is further from the surroundings, it is a highlight and `median` is right.
    is_outlier = cv2.subtract(cv2.absdiff(median, surround), cv2.absdiff(extreme, surround))
    mask = cv2.bitwise_and(cv2.dilate(differs, np.ones((5, 5))), is_outlier)
    return cv2.copyTo(extreme, mask, median.copy())


def _fit_fish(
    scene: _Scene,
    fish: ObjectClass,
    fish_count: int | None,
    threshold: float,
    variable_mirrors: np.ndarray | None = None,
) -> tuple[TankCalibration, FishCount]:
    """Return the calibration for the class `fish` at `threshold`, and the number detected.

    `variable_mirrors`, the MIRRORs of a first pass, selects the fit for fish of variable shape.
    """
    is_variable = variable_mirrors is not None
    polarity, length_px = fish.hypothesis.polarity, fish.hypothesis.length_px
    # A fish in front of a darker line is brighter than it, yet the line is no resting fish.
    extreme = scene.maximum if polarity > 0 else scene.minimum
    lines = extract_lines(scene.median, polarity, length_px)
    surround = (cv2.min if polarity > 0 else cv2.max)(scene.surround, lines)
    background = _remove_resting_fish(scene.median, extreme, surround, threshold)
    segmenter = _SampleSegmenter(scene, fish, threshold, variable_mirrors)
    blobs, body, mirrors = segmenter.segment(background)
    detected = _count_blobs(blobs, body)
    if not is_variable and (fish.is_static or detected.total < (fish_count or np.inf)):
        inpainted = inpaint_static_fish(
            scene.samples,
            background,
            scene.mask,
            fish,
            threshold,
            None if fish.is_static else body,
            fish_count and (fish_count if fish.is_static else fish_count - detected.total),
        )
        if inpainted is not background:
            background, (blobs, body, mirrors) = inpainted, segmenter.segment(inpainted)
            detected = _count_blobs(blobs, body)
    count, appearance = fish_count or max(detected.total, 1), None
    if body:
        if is_variable:
            body = _fit_variable_body(blobs, body)
        else:
            body = fit_body(_select_similar(blobs, body), with_silhouette=True) or body
            body = fit_lower_limits(blobs, body, count) if count > 1 else body
        appearance = fit_appearance([sample.table for sample in blobs], body, count)
    is_open = _find_open_water(background, threshold, body)
    positions = tuple(
        locate_fish(sample.table, appearance, count, is_open) for sample in blobs if appearance
    )
    calibration = TankCalibration(
        background,
        polarity,
        threshold,
        scene.is_smoothed,
        body,
        count,
        appearance,
        mirrors,
        positions,
        scene.maximum - scene.minimum,
        is_open,
    )
    return calibration, detected


def _find_open_water(
    background: np.ndarray, threshold: float, body: BodyModel | None
) -> np.ndarray:
    """Return the mask of the pixels at which the jitter of an edge cannot resemble `body`."""
    if body is None or body.width > _MAX_JITTER_WIDTH_PX:
        return np.ones(background.shape, bool)
    return (
        cv2.morphologyEx(background, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        < 1.5 * threshold
    )


def _count_blobs(samples: Sequence[Blobs], body: BodyModel | None) -> FishCount:
    return count_fish([sample.table for sample in samples], body) if body else FishCount(0, False)


def _fit_variable_body(samples: Sequence[Blobs], body: BodyModel) -> BodyModel:
    """Return the body of a fish that shows its whole side, with the limits of one that turns."""
    similar = _select_similar(samples, body)
    min_area = np.median(np.concatenate([sample.table["area"] for sample in similar]))
    whole = [Blobs(table[table["area"] >= min_area], pixels) for table, pixels in similar]
    body = fit_body(whole, with_silhouette=True) or body
    return body._replace(min_area=0.3 * body.area, min_contrast=0.55 * body.contrast)


def _select_similar(samples: Sequence[Blobs], body: BodyModel) -> list[Blobs]:
    return [
        Blobs(table[compute_dissimilarity(table, body) < _MAX_BODY_DISSIMILARITY], pixels)
        for table, pixels in samples
    ]


class _SampleSegmenter(NamedTuple):
    scene: _Scene
    fish: ObjectClass
    threshold: float
    mirrors: np.ndarray | None  # None to detect them

    def segment(self, background: np.ndarray) -> tuple[list[Blobs], BodyModel | None, np.ndarray]:
        """Return each sample's blobs without reflections, the body, and the MIRRORs.

        It segments once to measure the body, and again to merge its fragments.
        """
        scene, fish, threshold, mirrors = self
        finder, polarity = BlobFinder(background.shape), fish.hypothesis.polarity
        criteria = (
            dilate_background_edges(background, polarity),
            compute_thresholds(background, scene.mask, polarity, threshold, scene.min_threshold),
            polarity,
            MIN_BLOB_AREA,
        )
        blobs = [finder.find(luma, *criteria) for luma in scene.samples]
        members = [
            Blobs(table[fish.match_members(table, index)], pixels)
            for index, (table, pixels) in enumerate(blobs)
        ]
        if not (body := fit_body(members)):
            return blobs, None, np.empty(0, MIRROR)
        if mirrors is None or not len(mirrors):
            mirrors = detect_mirrors([sample.table for sample in blobs], body.area, body.length)
        blobs = [
            remove_reflections(
                finder.find(luma, *criteria, body.area, body.length), mirrors, body.length
            )
            for luma in scene.samples
        ]
        return blobs, fit_body(_select_similar(blobs, body)) or body, mirrors
