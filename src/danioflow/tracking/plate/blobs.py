"""Segmentation of one well: a global search for the peak difference, then region growing.

Growing only downhill excludes noise and the larva's reflection in the wall (Zhang et al. 2013).
A well's box is a flat array, so that the loops over it are vectorized. A difference image is the
background minus the frame, so a larva is positive in it.
"""

from typing import NamedTuple

import numpy as np

from danioflow.core.jit import kernel

INSIDE_WEIGHT, OUTSIDE_WEIGHT = 8, 6  # search weights within the wall and beyond it
# A blob may be a reflection, and so is no evidence of a larva, if it lies beyond NEAR_WALL_RADIUS
# with under MIN_WALL_CONTRAST of the typical contrast, or if it has under MIN_NEIGHBOUR_CONTRAST
# of the contrast of a nearby larva in another well.
NEAR_WALL_RADIUS, MIN_WALL_CONTRAST, MIN_NEIGHBOUR_CONTRAST = 0.85, 0.6, 0.75
BORDER_PX = 2  # the margin of a box, or of a band of rows, that is not searched
MIN_MASS_FRACTION = 0.12  # of a larva's mass
_MAX_BODY_LENGTHS = 1.5  # a longer blob is trimmed
SMOOTHING_GAIN = 16  # the sum of the 3 × 3 binomial filter, which is computed in integers


class Blob(NamedTuple):
    peak: float  # the largest smoothed difference in grey levels; 0 in NO_BLOB
    mass: float  # the summed difference
    x: float  # the centroid, in the well's box
    y: float
    length_px: float
    radial_distance: float  # of the peak, in well radii
    pixel_count: int  # the pixels are at the start of `BlobBuffers.queue`
    left: int  # the bounds, inclusive
    top: int
    right: int
    bottom: int


NO_BLOB = Blob(0.0, 0.0, np.nan, np.nan, 0.0, 0.0, 0, 0, 0, 0, 0)


class LarvaSize(NamedTuple):
    """The `peak`, `mass` and `length_px` of a typical larva's blob."""

    contrast: float
    mass: float
    length_px: float


class BlobCriteria(NamedTuple):
    min_peak: float
    min_mass: float
    larva_mass: float  # to reject specks of dirt; 0 accepts them
    noise: float
    body_length_px: float
    stride: int  # 2 for large bodies: after smoothing, every other pixel gives the same centroid


class _GrowthLimits(NamedTuple):
    """Where region growing stops. Values are smoothed differences."""

    min_value: int
    max_rise: int  # above the minimum along the path from the peak
    max_radial_distance: float


class BlobBuffers(NamedTuple):
    """Each array has one element per pixel of a box."""

    smoothed: np.ndarray
    weighted: np.ndarray  # `smoothed` times the search weight; set to 0 once visited
    path_minimum: np.ndarray  # of `smoothed`, from the peak to the pixel
    queue: np.ndarray  # flat indices of the blob's pixels


def allocate_blob_buffers(pixel_count: int) -> BlobBuffers:
    """Return the buffers that `find_blob` needs for a box of `pixel_count` pixels."""
    smoothed, weighted, path_minimum = np.zeros((3, pixel_count), np.int16)
    return BlobBuffers(smoothed, weighted, path_minimum, np.zeros(pixel_count, np.uint32))


@kernel
def find_blob(
    difference: np.ndarray,
    search_weights: np.ndarray,
    radial_distance: np.ndarray,
    width: int,
    rows: tuple[int, int],
    criteria: BlobCriteria,
    buffers: BlobBuffers,
) -> Blob:
    """Return the blob with the highest peak that meets `criteria`, or NO_BLOB.

    The first three arrays are a flattened box of `width` columns, of which the half-open range
    `rows` is searched. `search_weights` must be 0 in the outer `BORDER_PX` columns.
    """
    smoothed, weighted = buffers.smoothed, buffers.weighted
    start, stop = rows[0] * width, rows[1] * width
    _smooth_and_weight(difference, search_weights, width, start, stop, smoothed, weighted)
    maximum = _find_maximum(weighted[start:stop])
    for _attempt in range(4):  # specks can have a higher peak than the larva
        if maximum <= 0:
            break
        seed = _locate_maximum(weighted, start, maximum)
        peak = smoothed[seed]
        if peak < criteria.min_peak * SMOOTHING_GAIN:
            break
        floor = _estimate_floor(smoothed, search_weights, start + width, stop - width, 0.25 * peak)
        limits = _GrowthLimits(
            int(min(max(0.1 * peak, floor), 0.5 * peak)),
            int(0.1 * peak + 3 * criteria.noise * SMOOTHING_GAIN),
            max(1.0, radial_distance[seed] + 0.04),
        )
        count, maximum = _grow_fragments(
            seed, radial_distance, width, start, stop, limits, criteria, buffers
        )
        blob = _trim_blob(count, radial_distance, width, limits.min_value, criteria, buffers)
        is_speck = (
            blob.mass < 0.5 * criteria.larva_mass
            and blob.length_px < 0.4 * criteria.body_length_px
            and blob.radial_distance < 1
        )
        if blob.mass >= criteria.min_mass and not is_speck:
            return blob
    return NO_BLOB


@kernel
def _smooth_and_weight(
    difference: np.ndarray,
    search_weights: np.ndarray,
    width: int,
    start: int,
    stop: int,
    smoothed: np.ndarray,
    weighted: np.ndarray,
) -> None:
    """Fill `smoothed` and `weighted` between the flat indices `start` and `stop`."""
    # Unsigned indices spare numba the check for negative ones.
    one, row = np.uint64(1), np.uint64(width)
    first, last = np.uint64(start + width), np.uint64(stop - width)
    for i in range(first, last):
        weighted[i] = difference[i - row] + 2 * difference[i] + difference[i + row]
    for i in range(first, last):
        smoothed[i] = weighted[i - one] + 2 * weighted[i] + weighted[i + one]
    for i in range(first, last):
        weighted[i] = smoothed[i] * search_weights[i]
    for i in range(np.uint64(BORDER_PX * width)):
        weighted[np.uint64(start) + i] = weighted[np.uint64(stop - BORDER_PX * width) + i] = 0


@kernel
def _find_maximum(values: np.ndarray) -> int:
    """Return the maximum of the int16 `values` and 0."""
    maximum = np.int16(0)
    for i in range(len(values)):
        maximum = max(maximum, values[i])
    return int(maximum)


@kernel
def _locate_maximum(values: np.ndarray, start: int, maximum: int) -> int:
    """Return the first index from `start` that holds `maximum`, skipping blocks that lack it."""
    while _find_maximum(values[start : start + 128]) < maximum:
        start += 128
    while values[start] != maximum:
        start += 1
    return start


@kernel
def _estimate_floor(
    smoothed: np.ndarray, search_weights: np.ndarray, start: int, stop: int, max_value: float
) -> float:
    """Return the mean plus 2.5 SD of the empty floor: the pixels below `max_value` in magnitude."""
    count = total = sum_of_squares = 0
    for i in range(start, stop, (stop - start) // 100 | 1):
        value = smoothed[i]
        is_floor = (search_weights[i] == INSIDE_WEIGHT) & (abs(value) < max_value)
        count, total = count + is_floor, total + is_floor * value
        sum_of_squares += is_floor * value * value
    mean = total / max(count, 1)
    return mean + 2.5 * np.sqrt(max(sum_of_squares / max(count, 1) - mean**2, 0.0))


@kernel
def _grow_fragments(
    seed: int,
    radial_distance: np.ndarray,
    width: int,
    start: int,
    stop: int,
    limits: _GrowthLimits,
    criteria: BlobCriteria,
    buffers: BlobBuffers,
) -> tuple[int, int]:
    """Grow regions from `seed` and up to three nearby peaks, since a bright band can split a body.

    Return the number of queued pixels, and the largest weighted value that remains.
    """
    smoothed, weighted, path_minimum, queue = buffers
    peak, count = seed, len(queue[:0])  # a literal 0 would compile `_grow_region` twice
    min_maximum = 0.6 * weighted[seed]
    for _fragment in range(4):
        queue[count], path_minimum[peak] = peak, smoothed[peak]
        count = _grow_region(count, width, criteria.stride, limits, radial_distance, buffers)
        maximum = _find_maximum(weighted[start:stop])
        if maximum < min_maximum:
            break
        peak = _locate_maximum(weighted, start, maximum)
        dx, dy = peak % width - seed % width, peak // width - seed // width
        is_beyond_wall = radial_distance[peak] > limits.max_radial_distance
        if is_beyond_wall or dx**2 + dy**2 > criteria.body_length_px**2:
            break
    return count, maximum


@kernel
def _grow_region(
    first: int,
    width: int,
    stride: int,
    limits: _GrowthLimits,
    radial_distance: np.ndarray,
    buffers: BlobBuffers,
) -> int:
    """Queue the pixels downhill of the peak at `queue[first]`, and return the queue's new length.

    A reflection lies beyond a local minimum or beyond the wall, so it is not reached.
    """
    smoothed, weighted, path_minimum, queue = buffers
    weighted[queue[first]] = 0
    head, count = first, first + 1
    while head < count:
        pixel = queue[head]
        head += 1
        minimum = path_minimum[pixel]
        for step in (-stride, stride, -stride * width, stride * width):
            neighbour = np.uint32(pixel + step)
            value, weight = smoothed[neighbour], weighted[neighbour]
            accept = (
                (weight > 0) & (value > limits.min_value) & (value <= minimum + limits.max_rise)
            )
            if (weight != value * INSIDE_WEIGHT) & accept:
                accept = radial_distance[neighbour] <= limits.max_radial_distance
            # Written unconditionally, since a branch here would often be mispredicted.
            queue[np.uint32(count)], weighted[neighbour] = neighbour, weight * (not accept)
            path_minimum[neighbour] = min(minimum, value) if accept else path_minimum[neighbour]
            count += accept
    for i in range(first, count if stride > 1 else first):  # visit the pixels that were skipped
        for step in (-width, 0, width):
            neighbour = np.uint32(queue[i] + step)
            weighted[np.uint32(neighbour - 1)] = weighted[neighbour] = weighted[neighbour + 1] = 0
    return count


@kernel
def _trim_blob(
    count: int,
    radial_distance: np.ndarray,
    width: int,
    min_value: int,
    criteria: BlobCriteria,
    buffers: BlobBuffers,
) -> Blob:
    """Measure the `count` queued pixels, raising `min_value` while the blob is too long.

    A background error along the wall extends a body into a long, faint line.
    """
    smoothed, queue = buffers.smoothed, buffers.queue
    peak, max_length_px = smoothed[queue[0]], _MAX_BODY_LENGTHS * criteria.body_length_px
    while True:
        pixels = queue[:count]
        blob = _measure_blob(pixels, smoothed, width, criteria.stride, min_value, radial_distance)
        if not (0 < max_length_px < blob.length_px and min_value < 0.4 * peak):
            return blob
        min_value, count = min_value + int(0.1 * peak) + 1, 0
        for pixel in pixels:
            queue[count] = pixel
            count += smoothed[pixel] > min_value


@kernel
def _measure_blob(
    pixels: np.ndarray,
    smoothed: np.ndarray,
    width: int,
    stride: int,
    min_value: int,
    radial_distance: np.ndarray,
) -> Blob:
    """Compute the moments and bounds of the flat indices `pixels`, whose first is the peak."""
    total = sx = sy = sxx = sxy = syy = 0
    left, top, right, bottom = width, len(smoothed), 0, 0
    for pixel in pixels:
        row = int((pixel + 0.5) * (1 / width))
        column = pixel - row * width
        # The weight is 0 at `min_value`, so the centroid is continuous when a pixel crosses it.
        weight = min(smoothed[pixel], 3 * (smoothed[pixel] - min_value))
        total, sx, sy = total + weight, sx + weight * column, sy + weight * row
        sxx, sxy, syy = sxx + weight * column**2, sxy + weight * column * row, syy + weight * row**2
        left, right = min(left, column), max(right, column)
        top, bottom = min(top, row), max(bottom, row)
    x, y = sx / total, sy / total
    xx, xy, yy = sxx / total - x * x, sxy / total - x * y, syy / total - y * y
    length_px = 4 * np.sqrt(max((xx + yy) / 2 + np.sqrt((xx - yy) ** 2 / 4 + xy**2), 0.0))
    peak, mass = smoothed[pixels[0]] / SMOOTHING_GAIN, total * stride**2 / SMOOTHING_GAIN
    distance = np.float64(radial_distance[pixels[0]])
    return Blob(peak, mass, x, y, length_px, distance, len(pixels), left, top, right, bottom)
