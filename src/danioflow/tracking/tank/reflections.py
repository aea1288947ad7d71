"""Reflections in a wall, the floor or the surface: detection of the mirror lines, and removal."""

from collections.abc import Sequence

import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.tank.blobs import Blobs, _measure_blob

# Reflections lie where `normal_x * x + normal_y * y > offset`, in px.
MIRROR = np.dtype([(name, "f8") for name in ("normal_x", "normal_y", "offset")])

_MAX_MIRRORS, _MAX_CANDIDATES, _MAX_BLOBS_PER_SAMPLE = 4, 150, 25
_MIN_PAIR_COUNT, _MIN_LOCATION_COUNT, _MIN_PAIRED_FRACTION = 4, 3, 0.4
_MAX_IMAGE_RATIO = 0.6  # of the far side to the near side, in number and contrast together
# Of a reflection from its expected position, along and across the mirror, in body lengths.
_TANGENTIAL_TOLERANCE, _NORMAL_TOLERANCE = 0.2, 0.4


def detect_mirrors(tables: Sequence[np.ndarray], body_area: float, length_px: float) -> np.ndarray:
    """Return a MIRROR for each line beyond which the blobs of `tables` are mirror images.

    `tables` has the BLOBs of each sample. The side of the fish has more blobs, or more contrast.
    """
    tables = [table[np.abs(np.log(table["area"] / body_area)) < 1.2] for table in tables]
    blobs, mirrors = np.concatenate(tables), []
    if not 0 < len(blobs) <= _MAX_BLOBS_PER_SAMPLE * len(tables):
        return np.empty(0, MIRROR)
    samples = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    positions, axes = blobs["x"] + 1j * blobs["y"], np.exp(2j * blobs["heading"])
    fish, images = np.nonzero((samples[:, None] == samples) & ~np.eye(len(blobs), dtype=bool))
    offsets = positions[images] - positions[fish]
    is_similar = np.abs(np.log(blobs["length"][images] / blobs["length"][fish])) < 0.6
    # A mirror with the unit normal n maps the doubled angle of an axis, a, to n⁴ / a.
    is_symmetric = (axes[fish] * axes[images] / np.sign(offsets) ** 4).real > 0.8
    is_similar &= np.abs(offsets) < np.where(is_symmetric, 10, 1) * length_px
    fish, images, offsets = fish[is_similar], images[is_similar], offsets[is_similar]
    midpoints, is_explained = positions[fish] + offsets / 2, np.zeros(len(blobs), bool)
    symmetries = axes[fish] * axes[images]
    seeds = np.flatnonzero(is_symmetric[is_similar])
    seeds = seeds[:: len(seeds) // _MAX_CANDIDATES + 1]
    # The direction between two near blobs is imprecise, and most mirrors follow the frame's axes.
    directions = np.sign(offsets[seeds])
    normals = np.append(directions, 1j ** np.rint(np.angle(directions) / (np.pi / 2)))[:, None]
    lines = (np.tile(midpoints[seeds], 2)[:, None] / normals).real
    depths = (positions / normals).real - lines
    is_beyond = depths > 0.1 * length_px
    is_pair = (
        is_beyond[:, images]
        & (depths[:, fish] < 0)
        & ((symmetries / normals**4).real > 0.5)
        & (np.abs(depths[:, fish] + depths[:, images]) < _NORMAL_TOLERANCE * length_px)
        & (np.abs((offsets / normals).imag) < _TANGENTIAL_TOLERANCE * length_px)
    )
    # Blobs deeper than every image, such as the fish of another tank, are no evidence.
    max_depths = np.max(depths[:, images], axis=1, where=is_pair, initial=0, keepdims=True)
    is_beyond &= depths < max_depths + _NORMAL_TOLERANCE * length_px
    pair_counts, beyond_counts = is_pair.sum(axis=1), is_beyond.sum(axis=1)
    # A few pairs can be chance, unless they are nearly all blobs beyond the line.
    is_likely = pair_counts >= np.maximum(
        _MIN_PAIRED_FRACTION * beyond_counts + 2.3, _MIN_PAIR_COUNT
    )
    sizes = np.maximum(np.rint(blobs["area"] / body_area), 1)
    counts = np.bincount(samples, sizes, len(tables))
    order = np.argsort(beyond_counts - 2 * pair_counts, kind="stable")
    for index in order[is_likely[order]]:
        normal, real, mirrored = normals[index, 0], fish[is_pair[index]], images[is_pair[index]]
        locations = np.rint((positions[mirrored] / normal).imag / (length_px / 2))
        contrast_ratio = np.median(blobs["contrast"][mirrored] / blobs["contrast"][real])
        count_ratio = np.count_nonzero(depths[index] > 0) / np.count_nonzero(depths[index] < 0)
        # The distance from a mirror varies, unlike that between replicas on one rod.
        is_rigid = np.std(depths[index, mirrored]) < 0.02 * length_px
        # Without reflections the count is as constant, but not without fish that swim in pairs.
        remaining = counts - np.bincount(samples[mirrored], minlength=len(tables))
        if (
            np.std(remaining) < np.std(counts) + 0.1
            and len(set(locations)) >= _MIN_LOCATION_COUNT
            and contrast_ratio**4 * (1 if is_rigid else count_ratio) < _MAX_IMAGE_RATIO
            and is_explained[mirrored].mean() < 0.5
            and not is_explained[real].mean() > 0.5
        ):
            line = np.median((midpoints[is_pair[index]] / normal).real)
            mirrors.append((normal.real, normal.imag, line))
            is_explained |= is_beyond[index]
    return np.array(mirrors[:_MAX_MIRRORS], MIRROR)


def remove_reflections(blobs: Blobs, mirrors: np.ndarray, length_px: float) -> Blobs:
    """Return `blobs` without the pixels beyond `mirrors` that are the image of other pixels."""
    if not len(mirrors):
        return blobs
    return Blobs(_remove_reflections(*blobs, mirrors, length_px), blobs.pixels)


@kernel
def _remove_reflections(
    table: np.ndarray, pixels: np.ndarray, mirrors: np.ndarray, length_px: float
) -> np.ndarray:
    """Modify `table` and `pixels` in place, and return the rows that remain."""
    for mirror in mirrors:
        for blob in table:
            if not _has_original(blob, table, pixels, mirror, length_px):
                continue
            stop = blob.start
            for index in range(blob.start, blob.stop):
                if _get_mirror_coordinates(pixels[index], mirror)[0] <= 0:
                    pixels[stop], stop = pixels[index], stop + 1
            if stop > blob.start:
                _measure_blob(blob, pixels, blob.start, stop)
            else:
                blob.stop, blob.area = stop, 0
    return table[table["area"] > 1]


@kernel
def _has_original(
    blob: np.record, table: np.ndarray, pixels: np.ndarray, mirror: np.record, length_px: float
) -> bool:
    """Return whether the part of `blob` beyond `mirror` has a counterpart in front of it."""
    area = depth_sum = tangent_sum = 0.0
    for pixel in pixels[blob.start : blob.stop]:
        depth, tangent = _get_mirror_coordinates(pixel, mirror)
        if depth > 0:
            area += pixel.coverage
            depth_sum += pixel.coverage * depth
            tangent_sum += pixel.coverage * tangent
    if not area:
        return False
    original_area = 0.0
    for other in table:
        for pixel in pixels[other.start : other.stop]:
            depth, tangent = _get_mirror_coordinates(pixel, mirror)
            distance = np.hypot(depth + depth_sum / area, tangent - tangent_sum / area)
            original_area += pixel.coverage * (depth <= 0 and distance < 0.6 * length_px)
    return original_area > 0.3 * area


@kernel
def _get_mirror_coordinates(pixel: np.record, mirror: np.record) -> tuple[float, float]:
    """Return the distance of `pixel` beyond `mirror`, and its coordinate along it."""
    depth = mirror.normal_x * pixel.x + mirror.normal_y * pixel.y - mirror.offset
    return depth, mirror.normal_x * pixel.y - mirror.normal_y * pixel.x
