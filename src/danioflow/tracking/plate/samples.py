"""Alignment of a plate's sampled frames in position and illumination, and their statistics."""

import cv2
import numpy as np

from danioflow.core.errors import InputError
from danioflow.tracking.plate.boxes import WellBoxes
from danioflow.tracking.plate.illumination import apply_illumination, fit_illumination
from danioflow.tracking.plate.registration import ChangeDetector, PlateRegistration
from danioflow.tracking.plate.well_grid import WellGrid
from danioflow.tracking.transforms import INVERSE_LINEAR, RigidTransform
from danioflow.video.frames import Frame


def select_reference_frame(samples: list[Frame], path: str) -> Frame:
    """Return the earliest of `samples` that correlates with most others: not blank or occluded."""
    stds = np.array([sample.luma[::7, ::7].std() for sample in samples])
    nonblank = [samples[index] for index in np.flatnonzero(stds > max(0.2 * stds.max(), 0.5))]
    if not nonblank:
        raise InputError(
            f"{path}: every sampled frame is blank, so no wells were found; check the video"
        )
    thumbnails = np.array(
        [
            cv2.resize(sample.luma[::4, ::4], (24, 16), interpolation=cv2.INTER_AREA).ravel()
            for sample in nonblank
        ],
        float,
    )
    thumbnails -= thumbnails.mean(axis=1, keepdims=True)
    thumbnails /= np.linalg.norm(thumbnails, axis=1, keepdims=True) + 1e-9
    correlations = np.quantile(thumbnails @ thumbnails.T, 0.7, axis=1, method="lower")
    return nonblank[np.argmax(correlations >= correlations.max() - 0.1)]


def align_to_first_frame(frame: Frame, grid: WellGrid, first: Frame) -> tuple[Frame, WellGrid]:
    """Return `frame` and its `grid`, moved to the plate's position in `first`."""
    identity = RigidTransform()
    transform = PlateRegistration(frame.luma, grid).locate(first.luma, identity) or identity
    return frame._replace(luma=transform.warp(frame.luma)), grid.transform(transform)


def align_samples(
    samples: list[Frame],
    reference: Frame,
    grid: WellGrid,
    boxes: WellBoxes,
    noise: float,
    is_bright: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Crop `boxes` from `samples`, matched to the position and illumination of `reference`.

    Return the stack (samples × wells × height × width, inverted if `is_bright`), and whether each
    sample already had that illumination. The reference comes first. Samples that cannot be matched
    are omitted, and an occluded box is replaced by the reference's.
    """
    change_detector = ChangeDetector(reference.luma, grid)
    registration, transform = PlateRegistration(reference.luma, grid), RigidTransform()
    invert_mask = np.uint8(255 * is_bright)
    target = boxes.crop(reference.luma) ^ invert_mask
    stack, has_same_light = [target], [True]
    for image in (sample.luma for sample in samples if sample is not reference):
        if change_detector.compare(image)[1]:
            if (located := registration.locate(image, transform)) is None:
                continue
            transform, image = located, located.warp(image, flags=INVERSE_LINEAR)
        observed = boxes.crop(image) ^ invert_mask
        fit = fit_illumination(observed, target)
        if 0.2 < (gain := np.median(fit.gain)) < 4:
            stack.append(apply_illumination(observed, fit.coefficients))
            is_occluded = fit.residual > 8 + 8 * noise
            stack[-1][is_occluded] = target[is_occluded]
            has_same_light.append(abs(gain - 1) < 0.15)
    return np.array(stack), np.array(has_same_light)


def estimate_noise(images: np.ndarray, boxes: WellBoxes) -> float:
    """Return the SD of smoothed noise in the cropped `images`, in grey levels.

    It is derived from a low quantile, which is robust to larvae and walls.
    """
    mosaic = images[:12].reshape(-1, images.shape[2]).astype(np.float32)
    band_pass = cv2.GaussianBlur(mosaic, (3, 3), 0) - cv2.blur(mosaic, (7, 7))
    is_floor = boxes.radial_distance[:12].reshape(mosaic.shape) < 0.7
    return max(2.8 * float(np.quantile(np.abs(band_pass[is_floor]), 0.3)), 0.4)


def estimate_backgrounds(stack: np.ndarray, noise: float) -> np.ndarray:
    """Return each pixel's mean over its brightest samples in `stack`, where no larva covers it."""
    first, second = stack[0], np.zeros_like(stack[0])  # the two largest values
    for sample in stack[1:]:
        first, second = np.maximum(first, sample), np.maximum(second, np.minimum(first, sample))
    upper = second if len(stack) >= 6 else first  # one sample may contain a specular highlight
    margin = np.uint8(min(max(10 * noise, 8), 60))
    lower = np.maximum(upper, margin) - margin
    total, count = np.zeros(upper.shape, np.uint16), np.zeros(upper.shape, np.uint8)
    for sample in stack:
        is_uncovered = sample >= lower
        total += np.minimum(sample, upper) * is_uncovered
        count += is_uncovered
    return ((total + count // 2) // count).astype(np.uint8)
