"""Comparison of a well with its background model, and the update of that model."""

import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.plate.state import FLOOR_PIXEL_COUNT, DetectionParameters, WellArrays


@kernel
def measure_floor(
    image: np.ndarray,
    well: np.record,
    arrays: WellArrays,
    parameters: DetectionParameters,
    pixel_values: np.ndarray,
) -> tuple[int, float]:
    """Return the median of `image` minus background at the floor pixels, and their brightness.

    Both are in grey levels. `pixel_values` is overwritten.
    """
    total, invert_mask = 0, parameters.invert_mask
    for i in range(FLOOR_PIXEL_COUNT):
        row, column = arrays.floor_pixels[i, 0], arrays.floor_pixels[i, 1]
        expected = arrays.background[row * parameters.box_width + column]
        pixel_values[0, i] = (image[well.top + row, well.left + column] ^ invert_mask) - expected
        total += expected
    median = -255
    for i in range(FLOOR_PIXEL_COUNT):  # by ranks, since a sort's branches would be mispredicted
        rank = 0
        for j in range(FLOOR_PIXEL_COUNT):
            rank += pixel_values[0, j] < pixel_values[0, i]
        median = max(median, pixel_values[0, i] if rank <= FLOOR_PIXEL_COUNT // 2 else -255)
    return median, abs(total / FLOOR_PIXEL_COUNT + median - invert_mask)


@kernel
def is_well_empty(
    image: np.ndarray, well: np.record, background: np.ndarray, parameters: DetectionParameters
) -> bool:
    """Return whether `image` matches `background` in rows too close for a larva to fit between."""
    max_difference = 1.5 * parameters.threshold * well.gain - well.offset
    left, width = np.uint64(well.left), parameters.box_width
    invert_mask = np.uint8(parameters.invert_mask)
    for row in range(0, parameters.box_height, int(parameters.larva.length_px / 8) + 1):
        y, start, maximum = np.uint64(well.top + row), np.uint64(row * width), np.int16(-255)
        for column in range(np.uint64(width)):
            observed = np.int16(image[y, left + column] ^ invert_mask)
            maximum = max(maximum, np.int16(background[start + column] - observed))
        if maximum > max_difference:
            return False
    return True


@kernel
def subtract_background(
    image: np.ndarray,
    well: np.record,
    background: np.ndarray,
    rows: tuple[int, int],
    parameters: DetectionParameters,
    difference: np.ndarray,
) -> None:
    """Fill the half-open range `rows` of `difference` with `background + well.offset - image`."""
    left, offset, width = np.uint64(well.left), well.offset, parameters.box_width
    for row in range(rows[0], rows[1]):
        y, start = np.uint64(well.top + row), np.uint64(row * width)
        for column in range(np.uint64(width)):
            observed = image[y, left + column] ^ parameters.invert_mask
            difference[start + column] = background[start + column] + offset - observed


@kernel
def update_background(
    well: np.record,
    background: np.ndarray,
    difference: np.ndarray,
    parameters: DetectionParameters,
    rate_shift: int,
) -> None:
    """Move `background` towards the frame by `difference / 2**rate_shift`, and absorb the offset.

    `difference` must cover the entire box, and is modified.
    """
    if not np.isnan(well.x):
        _mask_larva(well, difference, parameters, rate_shift)
    rounding, offset = (1 << rate_shift) >> 1, well.offset
    for i in range(len(background)):
        rounded = np.int16(difference[i] + rounding - (difference[i] < 0 < rounding))
        updated = np.int16(background[i] + offset - np.int16(rounded >> rate_shift))
        background[i] = min(max(updated, np.int16(0)), np.int16(255))
    well.offset = 0


@kernel
def _mask_larva(
    well: np.record, difference: np.ndarray, parameters: DetectionParameters, rate_shift: int
) -> None:
    """Replace `difference` around the larva, so that the background there follows its border."""
    margin, width = int(0.25 * parameters.larva.length_px) + 2, parameters.box_width
    left, top, right, bottom = well.bounds
    left, right = max(left - margin, 0), min(right + margin, width - 1)
    top, bottom = max(top - margin, 0), min(bottom + margin, parameters.box_height - 1)
    border_total = 0
    for row in range(top, bottom + 1):
        for column in (left, right):
            border_total += max(min(difference[row * width + column], 4), -4)
    drift = round(border_total / (2 * (bottom + 1 - top))) << rate_shift
    for row in range(top, bottom + 1):
        for column in range(left, right + 1):
            difference[row * width + column] = drift
