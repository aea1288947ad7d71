"""Segmentation of a tank: the connected regions that differ from the background."""

from typing import NamedTuple

import numpy as np

from danioflow.core.jit import kernel
from danioflow.video.frames import get_padded_view

# `contrast` is the difference from the background, in multiples of the threshold. `coverage`, the
# fraction of the pixel that a fish covers, rises from 0 at a contrast of 1 to 1 at a contrast of 2.
PIXEL = np.dtype([("x", "i4"), ("y", "i4"), ("coverage", "f4"), ("contrast", "f4")])
BLOB = np.dtype(
    [
        *[(name, "i8") for name in ("start", "stop")],  # its slice of `Blobs.pixels`
        *[(name, "f8") for name in ("area", "x", "y")],
        *[(name, "f8") for name in ("length", "width")],  # of the ellipse with the same moments
        ("heading", "f8"),  # radians, towards the thicker end
        ("skew", "f8"),  # the absolute skewness along the major axis
        ("contrast", "f8"),  # a mean that is weighted towards the blob's core
    ]
)
MIN_BLOB_AREA = 4.0  # px²; a smaller blob is noise
_MAX_BLOBS = 400


class Blobs(NamedTuple):
    table: np.ndarray  # of BLOB
    pixels: np.ndarray  # of PIXEL

    def get_pixels(self, blob: np.record) -> np.ndarray:
        return self.pixels[blob["start"] : blob["stop"]]


class BlobFinder:
    """Segments frames of `shape`, reusing its buffers."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._visited = np.zeros(shape, np.bool_)
        self._pixels = np.empty(shape[0] * shape[1], PIXEL)
        self._table = np.empty(_MAX_BLOBS, BLOB)

    def find(
        self,
        luma: np.ndarray,
        background: np.ndarray,
        thresholds: np.ndarray,
        polarity: int,
        min_area: float,
        body_area: float = 0.0,
        body_length: float = 0.0,
    ) -> Blobs:
        """Return the blobs where `polarity * (background - luma) > thresholds`, largest first.

        Regions under `min_area` are dropped. Fragments of a fish of `body_area` and `body_length`
        (px) are merged; if those are 0, fragments are merged where they are close and collinear.
        """
        stride = max(1, int(body_area / body_length / 2)) if body_area else 1  # half a body width
        images = get_padded_view(luma), background, thresholds
        buffers = self._visited, self._pixels, self._table
        count = _find_regions(*images, polarity, stride, float(min_area), *buffers)
        body_size = float(body_area), float(body_length)
        return Blobs(*_merge_fragments(self._table[:count], self._pixels, *body_size))


@kernel
def _find_regions(
    luma: np.ndarray,
    background: np.ndarray,
    thresholds: np.ndarray,
    polarity: int,
    stride: int,
    min_area: float,
    visited: np.ndarray,
    pixels: np.ndarray,
    table: np.ndarray,
) -> int:
    """Flood-fill from seeds on a grid of `stride` px, and return the number of rows in `table`."""
    height, width = background.shape
    count = stop = 0
    excess = np.empty(width, np.int16)
    for y in range(stride // 2, height, stride):
        max_excess = np.int16(0)
        for x in range(width):  # a vectorized pass over the row is faster than a strided one
            difference = polarity * (np.int16(background[y, x]) - np.int16(luma[y, x]))
            excess[x] = difference - thresholds[y, x]
            max_excess = max(max_excess, excess[x])
        for x in range(stride // 2, width if max_excess else 0, stride):
            if excess[np.uint64(x)] <= 0 or visited[y, x]:
                continue
            start = stop
            stop = _fill_region(luma, background, thresholds, polarity, visited, pixels, stop, x, y)
            if stop - start >= min_area:
                # If `table` is full, the new blob replaces the smallest.
                row = count if count < len(table) else np.argmin(table["area"])
                _measure_blob(table[row], pixels, start, stop)
                count += count < len(table) and table[row].area >= min_area
    for index in range(stop):
        visited[pixels[index].y, pixels[index].x] = False
    return count


@kernel
def _fill_region(
    luma: np.ndarray,
    background: np.ndarray,
    thresholds: np.ndarray,
    polarity: int,
    visited: np.ndarray,
    pixels: np.ndarray,
    stop: int,
    seed_x: int,
    seed_y: int,
) -> int:
    """Append the seed's 8-connected region to `pixels[:stop]`, and return the new `stop`.

    This is a scanline fill, whose queue of horizontal runs is `pixels` itself.
    """

    def get_difference(y: np.uint64, x: np.uint64) -> int:
        return polarity * (int(background[y, x]) - int(luma[y, x]))

    # Unsigned indices spare numba the check for negative ones.
    height, width, one = len(background), np.uint64(background.shape[1]), np.uint64(1)
    head, first, last, rows = stop, seed_x, seed_x, (seed_y, seed_y)
    while True:
        for row in rows:
            y, x, end = np.uint64(row), np.uint64(max(first, 0)), min(np.uint64(last + 1), width)
            while 0 <= row < height and x < end:
                if not visited[y, x] and get_difference(y, x) > thresholds[y, x]:
                    while x and get_difference(y, x - one) > thresholds[y, x - one]:
                        x -= one
                    while x < width and get_difference(y, x) > thresholds[y, x]:
                        pixel = pixels[np.uint64(stop)]
                        contrast = get_difference(y, x) / thresholds[y, x]
                        pixel.x, pixel.y, pixel.contrast = x, y, contrast
                        pixel.coverage, visited[y, x] = min(np.float32(contrast) - 1, 1), True
                        x, stop = x + one, stop + 1
                x += one
        if head == stop:
            return stop
        # Dequeue the next run, and scan the adjacent pixels in the rows above and below.
        row, first = pixels[head].y, pixels[head].x - 1
        last, rows = first + 1, (row - 1, row + 1)
        while head < stop and pixels[head].y == row and pixels[head].x == last:
            head, last = head + 1, last + 1


@kernel
def _measure_blob(blob: np.record, pixels: np.ndarray, start: int, stop: int) -> None:
    """Set all fields of `blob` from the moments of `pixels[start:stop]`."""
    area = x = y = contrast_sum = contrast_weight = 0.0
    for pixel in pixels[start:stop]:
        area += pixel.coverage
        x += pixel.coverage * pixel.x
        y += pixel.coverage * pixel.y
        contrast_sum += pixel.coverage * pixel.contrast**3
        contrast_weight += pixel.coverage * pixel.contrast**2
    x, y = x / area, y / area
    xx = xy = yy = 0.0
    for pixel in pixels[start:stop]:
        xx += pixel.coverage * (pixel.x - x) ** 2
        xy += pixel.coverage * (pixel.x - x) * (pixel.y - y)
        yy += pixel.coverage * (pixel.y - y) ** 2
    # The eigenvalues of the covariance are `mean ± deviation`; 1/12 is the variance within a pixel.
    mean, deviation = (xx + yy) / 2 / area + 1 / 12, np.hypot((xx - yy) / 2, xy) / area
    angle = np.arctan2(2 * xy, xx - yy) / 2
    cos, sin, third_moment = np.cos(angle), np.sin(angle), 0.0
    for pixel in pixels[start:stop]:
        third_moment += pixel.coverage * ((pixel.x - x) * cos + (pixel.y - y) * sin) ** 3
    blob.start, blob.stop, blob.area, blob.x, blob.y = start, stop, area, x, y
    blob.length, blob.width = 4 * np.sqrt(mean + deviation), 4 * np.sqrt(mean - deviation)
    blob.heading = angle + np.pi * (third_moment > 0)  # the skew is towards the tail
    blob.skew = abs(third_moment) / area / (mean + deviation) ** 1.5
    blob.contrast = contrast_sum / contrast_weight


@kernel
def _merge_fragments(
    table: np.ndarray, pixels: np.ndarray, body_area: float, body_length: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a new table and new pixels, in which the fragments of each fish form one blob."""
    pixel_count = 0
    for blob in table:
        pixel_count += blob.stop - blob.start
    merged, merged_pixels = np.empty(len(table) + 1, BLOB), np.empty(pixel_count, PIXEL)
    areas, union = table["area"].copy(), merged[len(table)]  # an area is set to -1 once used
    count = stop = 0
    for _ in range(len(table)):
        largest = np.argmax(areas)
        if areas[largest] < 0:
            break
        areas[largest], merged[count] = -1, table[largest]
        blob = merged[count]
        blob.start, blob.stop = stop, _copy_pixels(table[largest], pixels, merged_pixels, stop)
        for attempt in range(2 * len(table)):  # two passes: a fragment can bridge to another
            row = attempt % len(table)
            fragment = table[row]
            if areas[row] < 0 or _estimate_gap(fragment, blob) > 0.5 * (body_length or blob.length):
                continue
            if body_area and (
                fragment.area > 0.72 * body_area
                or _measure_gap(fragment, pixels, blob, merged_pixels) > body_length / 3
            ):
                continue
            union_stop = _copy_pixels(fragment, pixels, merged_pixels, blob.stop)
            _measure_blob(union, merged_pixels, blob.start, union_stop)
            if _should_merge(fragment, blob, union, body_area, body_length):
                areas[row], merged[count] = -1, union
        count, stop = count + 1, blob.stop
    return merged[:count], merged_pixels


@kernel
def _should_merge(
    fragment: np.record, blob: np.record, union: np.record, body_area: float, body_length: float
) -> bool:
    """Return whether a nearby `fragment` belongs to `blob`, given the shape of their `union`."""
    if body_area:
        # A fragment of full contrast is part of a fish, whereas a faint one may be a reflection.
        is_solid = fragment.area > 0.1 * body_area and fragment.contrast > 0.8 * blob.contrast
        return is_solid or (union.area < 1.1 * body_area and union.length < 1.2 * body_length)
    return (
        _estimate_gap(fragment, blob) > -fragment.length / 2  # end to end, not side by side
        and fragment.area > 0.1 * blob.area
        and union.width < 1.5 * max(blob.width, fragment.width)
    )


@kernel
def _estimate_gap(a: np.record, b: np.record) -> float:
    """Return the gap in px between the blobs `a` and `b` if they were collinear."""
    return np.hypot(a.x - b.x, a.y - b.y) - (a.length + b.length) / 2


@kernel
def _measure_gap(a: np.record, a_pixels: np.ndarray, b: np.record, b_pixels: np.ndarray) -> float:
    """Return the minimum distance in px between subsamples of the blobs `a` and `b`."""
    min_squared = np.inf
    for p in a_pixels[a.start : a.stop : 1 + (a.stop - a.start) // 40]:
        for q in b_pixels[b.start : b.stop : 1 + (b.stop - b.start) // 200]:
            min_squared = min(min_squared, (p.x - q.x) ** 2 + (p.y - q.y) ** 2)
    return np.sqrt(min_squared)


@kernel
def _copy_pixels(blob: np.record, pixels: np.ndarray, target: np.ndarray, start: int) -> int:
    """Copy the `pixels` of `blob` to `target[start:]`, and return the index after the last."""
    for offset in range(blob.stop - blob.start):
        target[start + offset] = pixels[blob.start + offset]
    return start + blob.stop - blob.start
