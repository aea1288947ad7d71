"""Calibration of a plate from sampled frames: the backgrounds of its wells, and the larvae."""

from typing import NamedTuple

import numpy as np

from danioflow.tracking.plate.appearance import Matches
from danioflow.tracking.plate.blobs import (
    MIN_NEIGHBOUR_CONTRAST,
    MIN_WALL_CONTRAST,
    NEAR_WALL_RADIUS,
    NO_BLOB,
    Blob,
    BlobCriteria,
    LarvaSize,
    allocate_blob_buffers,
    find_blob,
)
from danioflow.tracking.plate.boxes import WellBoxes, create_boxes
from danioflow.tracking.plate.larva_model import LarvaModel, select_larva_model
from danioflow.tracking.plate.median_well import compute_anomalies, compute_median_wells
from danioflow.tracking.plate.overlays import find_overlays
from danioflow.tracking.plate.samples import (
    align_samples,
    align_to_first_frame,
    estimate_backgrounds,
    estimate_noise,
)
from danioflow.tracking.plate.static_animals import (
    find_foreign_movers,
    find_static_larvae,
    inpaint_larvae,
    match_static_objects,
)
from danioflow.tracking.plate.well_grid import WellGrid
from danioflow.tracking.settings import TrackingSettings
from danioflow.video.frames import Frame

_MIN_CONTRAST = 10.0  # grey levels; compression artefacts nearly reach this


class PlateCalibration(NamedTuple):
    """Grey levels are those of `frame`, inverted if `is_bright`."""

    frame: Frame  # the reference frame
    grid: WellGrid
    boxes: WellBoxes
    is_bright: bool  # whether the larvae are brighter than the background
    backgrounds: np.ndarray  # each box without its larva
    noise: float  # SD after smoothing
    threshold: float  # the minimum peak of a larva's blob
    larva: LarvaSize
    well_contrasts: np.ndarray  # the peak of each well's larva; 0 if none was detected
    wall_radius_px: float  # the radius within which the larvae swim
    overlays: np.ndarray  # the frame's mask of pixels that `boxes` excludes
    is_uncertain: np.ndarray  # for each well, whether its static larva may be another object
    is_moving: bool  # whether the larvae were recognized by their movement
    is_detected: np.ndarray  # whether each sample (row) has a larva in each well


def calibrate_grid(
    samples: list[Frame], frame: Frame, grid: WellGrid, settings: TrackingSettings
) -> PlateCalibration:
    """Measure what `settings` omits from `samples`, for the wells `grid` in the sample `frame`."""
    if frame is not samples[0]:
        frame, grid = align_to_first_frame(frame, grid, samples[0])
    boxes = create_boxes(grid, frame.luma.shape)
    noise = estimate_noise(boxes.crop(frame.luma), boxes)
    min_peak = settings.threshold or max(_MIN_CONTRAST, 7 * noise)
    stack, has_same_light = align_samples(samples, frame, grid, boxes, noise, False)
    model = select_larva_model(stack, boxes, grid.radius_px, min_peak, settings, frame.luma)
    if is_bright := model.is_bright if model else settings.polarity == "pale":
        stack, has_same_light = align_samples(samples, frame, grid, boxes, noise, True)
    backgrounds, anomalies = _build_backgrounds(stack, boxes, noise, min_peak)
    length_px = (
        model.length_px if model else settings.body_length_px or max(0.3 * grid.radius_px, 8)
    )
    criteria = BlobCriteria(float(min_peak), 5.0 * min_peak, 0.0, noise, 1.25 * length_px, 1)
    blobs = _find_blobs(backgrounds, stack, boxes, criteria)
    overlays = np.zeros(frame.luma.shape, bool)
    is_static, is_uncertain = np.zeros((2, len(backgrounds)), bool)
    if model:
        if (overlays := find_overlays(stack, blobs, boxes, model, overlays.shape)).any():
            boxes = boxes.exclude_pixels(overlays)
            blobs = _find_blobs(backgrounds, stack, boxes, criteria)
        matches, is_foreign = _match_wells(stack, blobs, backgrounds, anomalies, boxes, model)
        static_larvae = find_static_larvae(matches, blobs, is_foreign, boxes, model)
        # Without a known shape, as of an animal that is no larva, any moving blob is accepted.
        if (blobs["peak"].any(axis=0) & ~is_foreign).any() or static_larvae.is_larva.any():
            blobs[:, is_foreign] = NO_BLOB
        if (wells := inpaint_larvae(backgrounds, anomalies, static_larvae, model)).size:
            blobs[:, wells] = _find_blobs(
                backgrounds[wells], stack[:, wells], boxes.take(wells), criteria
            )
            is_static[wells], is_uncertain = True, static_larvae.is_uncertain
    # Cameras are nonlinear, so samples in the reference frame's illumination take precedence.
    larva = _estimate_larva_size([blobs[has_same_light], blobs], grid, min_peak) or LarvaSize(
        5 * min_peak, 0.3 * min_peak * length_px**2, length_px
    )
    is_larva = _classify_blobs(blobs, boxes, larva) | (is_static & (blobs["peak"] > 0))
    return PlateCalibration(
        frame,
        grid,
        boxes,
        is_bright,
        backgrounds,
        noise,
        threshold=settings.threshold or max(0.2 * larva.contrast, 6 * noise),
        larva=larva,
        well_contrasts=(blobs["peak"] * is_larva).max(axis=0).clip(0, larva.contrast),
        wall_radius_px=settings.well_radius_px
        or _estimate_wall_radius(blobs, is_larva, boxes, grid, larva.length_px),
        overlays=overlays,
        is_uncertain=is_uncertain & is_static,
        is_moving=bool(model and model.is_moving),
        is_detected=(blobs["peak"] > 0.2 * larva.contrast) & is_larva.any(axis=0),
    )


def _build_backgrounds(
    stack: np.ndarray, boxes: WellBoxes, noise: float, min_peak: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each well's background, and its anomalies relative to the median well."""
    backgrounds = estimate_backgrounds(stack, noise)
    anomalies = compute_anomalies(backgrounds, compute_median_wells(backgrounds, boxes))
    # An anomaly that is absent from one sample is a larva that rests in all the others.
    transient = np.minimum(anomalies, stack.max(axis=0) - backgrounds)
    transient *= transient > 0.5 * min_peak
    return backgrounds + transient.astype(np.uint8), anomalies - transient


def _match_wells(
    stack: np.ndarray,
    blobs: np.ndarray,
    backgrounds: np.ndarray,
    anomalies: np.ndarray,
    boxes: WellBoxes,
    model: LarvaModel,
) -> tuple[Matches, np.ndarray]:
    """Return each well's best match in the reference frame, and whether its movers are no larva.

    If they are not, the match is in the well's background, which lacks them.
    """
    matches = match_static_objects(stack[0], anomalies + backgrounds - stack[0], boxes, model)
    if (is_foreign := find_foreign_movers(stack, blobs, matches, boxes, model)).any():
        arguments = backgrounds[is_foreign], anomalies[is_foreign], boxes.take(is_foreign)
        matches.assign(is_foreign, match_static_objects(*arguments, model))
    return matches, is_foreign


def _find_blobs(
    backgrounds: np.ndarray, stack: np.ndarray, boxes: WellBoxes, criteria: BlobCriteria
) -> np.ndarray:
    """Return `Blob` records, samples × wells, of the differences of `stack` from `backgrounds`."""
    height, width = boxes.shape
    options = width, (0, height), criteria, allocate_blob_buffers(height * width)
    blobs = [
        [
            find_blob(difference.ravel(), weights.ravel(), distance.ravel(), *options)
            for difference, weights, distance in zip(
                differences, boxes.search_weights, boxes.radial_distance, strict=True
            )
        ]
        for differences in (np.subtract(backgrounds, sample, dtype=np.int16) for sample in stack)
    ]
    return np.array(blobs, list(Blob.__annotations__.items()))


def _estimate_larva_size(
    blob_sets: list[np.ndarray], grid: WellGrid, min_peak: float
) -> LarvaSize | None:
    """Return the median size in the first of `blob_sets` that contains larvae, if any does."""
    for blobs in blob_sets:
        if (larvae := _select_clear_larvae(blobs, grid, min_peak)).size:
            return LarvaSize(
                *(float(np.median(larvae[key])) for key in ("peak", "mass", "length_px"))
            )
    return None


def _select_clear_larvae(blobs: np.ndarray, grid: WellGrid, min_peak: float) -> np.ndarray:
    """Return the `blobs` that are most likely to be complete larvae."""
    # A slightly misaligned wall also gives blobs, but only faint ones along the wall.
    is_reliable = (blobs["radial_distance"] < NEAR_WALL_RADIUS) | (blobs["peak"] > 3 * min_peak)
    min_px, max_px = max(0.03 * grid.pitch_px, 4), 1.6 * grid.radius_px
    larvae = blobs[is_reliable & (blobs["length_px"] > min_px) & (blobs["length_px"] < max_px)]
    if not larvae.size:
        return larvae
    larvae = larvae[larvae["peak"] >= 0.5 * np.quantile(larvae["peak"], 0.9)]
    if (interior := larvae[larvae["radial_distance"] < NEAR_WALL_RADIUS]).size >= 3:
        larvae = interior
    return larvae[larvae["mass"] >= 0.5 * np.quantile(larvae["mass"], 0.75)]


def _classify_blobs(blobs: np.ndarray, boxes: WellBoxes, larva: LarvaSize) -> np.ndarray:
    """Return which `blobs` are larvae. Others are artefacts, or reflections of a neighbour."""
    min_fraction = np.where(blobs["radial_distance"] > NEAR_WALL_RADIUS, MIN_WALL_CONTRAST, 0.2)
    peaks, positions = blobs["peak"], blobs["x"] + 1j * blobs["y"] + boxes.origins
    is_larva = (
        (peaks > min_fraction * larva.contrast)
        & (blobs["mass"] > 0.6 * min_fraction * larva.mass)
        & (blobs["mass"] < 6 * larva.mass)
        & (blobs["length_px"] < 2.5 * larva.length_px)
    )
    for row, well in np.argwhere(is_larva & (peaks < MIN_NEIGHBOUR_CONTRAST * larva.contrast)):
        is_near = np.abs(positions[row] - positions[row, well]) < 2 * larva.length_px
        is_near[well] = False
        neighbour_peak = (is_near * peaks[row]).max()
        is_larva[row, well] = peaks[row, well] > MIN_NEIGHBOUR_CONTRAST * neighbour_peak
    return is_larva


def _estimate_wall_radius(
    blobs: np.ndarray, is_larva: np.ndarray, boxes: WellBoxes, grid: WellGrid, body_length_px: float
) -> float:
    """Return the well radius in px, enlarged if larvae lie beyond the detected outline.

    Wells widen towards the top, and the clearest outline can be that of the floor.
    """
    radii_px = grid.measure_distance((blobs["x"] + 1j * blobs["y"] - boxes.centres)[is_larva])
    if (radii_px > grid.radius_px).sum() < max(0.05 * len(radii_px), 2):
        return grid.radius_px
    radius_px = float(np.quantile(radii_px, 0.98)) + 0.15 * body_length_px
    return max(min(radius_px, 0.5 * grid.pitch_px), grid.radius_px)
