"""Verification of each frame against the image: first its blobs, and then its positions."""

import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.tank.blobs import Blobs, _measure_blob
from danioflow.tracking.tank.similarity import Appearance, measure_dissimilarities
from danioflow.video.frames import get_padded_view

# Dissimilarities, in multiples of `Appearance.tolerance`.
_CLEAR_MATCH, _POOR_MATCH = 0.6, 1.5
_EVICTION_FRAMES = 4  # for which a clear blob is unassigned before a poorer track must take it
_LONG_ABSENCE_FRAMES, _PROBATION_FRAMES = 60, 8
_MAX_AREA_RATIO = 2.2  # of a blob to its fish; a larger one holds something else too
_MIN_SHARED_AREA_RATIO = 0.55  # below which a merged blob may hold fewer fish than assigned
# In body lengths: the centroid of a bent fish from its body, a usual step, and a dart.
_MAX_EMPTY_RADIUS, _STEP_RADIUS, _DART_RADIUS = 0.22, 0.5, 4.0
# The local search for a fish that is too faint for a blob.
_MAX_FAINT_FRAMES, _MIN_FAINT_CONTRAST, _MIN_FAINT_AREA_RATIO = 15, 0.6, 0.15

_TRACK = np.dtype(
    [
        *[(name, "f8") for name in ("x", "y")],  # the last position; NaN before the first
        ("dissimilarity", "f8"),  # of its last blob; 0 if it shared one
        ("missed_count", "i8"),  # frames since it had a blob
        ("probation_count", "i8"),  # frames for which it is still doubted after a jump
        ("outmatched_count", "i8"),  # consecutive frames in which a better blob was unassigned
    ]
)


class FrameVerifier:
    """Keeps `fish_count` tracks off clutter, and marks positions that match the image poorly."""

    def __init__(self, fish_count: int, appearance: Appearance) -> None:
        self.appearance, self._tracks = appearance, np.zeros(fish_count, _TRACK)
        self._tracks[["x", "y"]] = np.nan, np.nan

    def select_blobs(self, blobs: Blobs, entry_contrasts: np.ndarray) -> Blobs:
        """Return the `blobs` that may hold fish, which are modified.

        `entry_contrasts` is an image of the contrast that a blob needs for a track to jump to it.
        """
        return Blobs(
            _select_blobs(*blobs, entry_contrasts, self._tracks, self.appearance), blobs.pixels
        )

    def verify_detections(
        self,
        blobs: Blobs,
        images: tuple[np.ndarray, np.ndarray, np.ndarray],
        shift: tuple[int, int],
        detections: np.ndarray,
    ) -> int:
        """Correct `detections`, and return the number that are doubtful.

        One that is on none of `blobs` becomes NaN, and one that matches its blob poorly becomes
        uncertain. A missing one gets an uncertain position where `images` show a trace of the fish.
        `images` are the frame, the background and the thresholds, displaced by `shift` (x, y) px.
        """
        (table, pixels), (luma, background, thresholds) = blobs, images
        state = self._tracks, self.appearance, detections
        poor_count, has_missing = _verify_detections(table, pixels, *state)
        if has_missing:
            padded = get_padded_view(luma)
            poor_count += _recover_faint_fish(padded, background, thresholds, shift, *state)
        return poor_count


@kernel
def _select_blobs(
    table: np.ndarray,
    pixels: np.ndarray,
    entry_contrasts: np.ndarray,
    tracks: np.ndarray,
    appearance: Appearance,
) -> np.ndarray:
    """Return the rows of `table` that continue one of `tracks`, or that one may move to.

    A track enters a blob outside the tank only by swimming there, or after a long absence, since
    the tank's outline may be wrong.
    """
    dissimilarities = measure_dissimilarities(table, appearance) / appearance.tolerance
    is_inside, (height, width) = np.empty(len(table), np.bool_), entry_contrasts.shape
    for row, blob in enumerate(table):
        y, x = min(max(int(blob.y), 0), height - 1), min(max(int(blob.x), 0), width - 1)
        is_inside[row] = blob.contrast > entry_contrasts[y, x]
        if is_inside[row] and entry_contrasts[y, x] > 0:  # an edge, where no fish was nearby
            distances = np.hypot(tracks["x"] - blob.x, tracks["y"] - blob.y)
            is_inside[row] = not np.all(distances > _DART_RADIUS * appearance.length)
    is_long_absent = tracks["missed_count"].max() > _LONG_ABSENCE_FRAMES
    is_kept = (dissimilarities < _CLEAR_MATCH) & (is_inside | is_long_absent)
    is_evicted = np.zeros(len(table), np.bool_)
    has_blob, is_near = np.zeros(len(tracks), np.bool_), np.empty(len(tracks), np.bool_)
    continued_count = 0
    for row, blob in enumerate(table):
        for i, track in enumerate(tracks):
            is_near[i] = _is_near(blob, pixels, track, _STEP_RADIUS * appearance.length)
            is_evicted[row] |= is_near[i] and track.outmatched_count >= _EVICTION_FRAMES
        near_count = is_near.sum()
        is_evicted[row] &= near_count == 1 and not is_kept[row]
        if not near_count or is_evicted[row]:
            continue
        is_kept[row] = True
        if blob.area > 0.3 * appearance.min_area:
            has_blob |= is_near
            continued_count += 1
        max_area = _MAX_AREA_RATIO * appearance.area * (near_count + np.isnan(tracks["x"]).sum())
        if blob.area > max_area:
            _crop_blob(blob, pixels, tracks[is_near], appearance)
    for row, blob in enumerate(table):
        if continued_count >= len(tracks) or is_kept[row] or is_evicted[row] or not is_inside[row]:
            continue
        is_merged = len(tracks) > 1 and _is_merged_fish(blob, appearance)
        is_kept[row] = is_merged or dissimilarities[row] < _POOR_MATCH
        for i, track in enumerate(tracks):
            if not (has_blob[i] or track.missed_count):
                is_kept[row] |= _is_near(blob, pixels, track, _DART_RADIUS * appearance.length)
    return table[is_kept]


@kernel
def _is_merged_fish(blob: np.record, appearance: Appearance) -> bool:
    return blob.area > appearance.area and blob.contrast > 0.8 * appearance.min_contrast


@kernel
def _crop_blob(
    blob: np.record, pixels: np.ndarray, tracks: np.ndarray, appearance: Appearance
) -> None:
    """Reduce `blob` to its pixels of a fish's contrast that are near one of `tracks`, if any."""
    stop, max_squared = blob.start, (0.7 * appearance.length) ** 2
    for index in range(blob.start, blob.stop):
        pixel = pixels[index]
        for track in tracks:
            is_near = (pixel.x - track.x) ** 2 + (pixel.y - track.y) ** 2 < max_squared
            if is_near and pixel.contrast > 0.65 * appearance.min_contrast:
                pixels[stop] = pixel
                stop += 1
                break
    if stop > blob.start:
        _measure_blob(blob, pixels, blob.start, stop)


@kernel
def _is_near(blob: np.record, pixels: np.ndarray, point: np.record, max_px: float) -> bool:
    """Return whether the centroid or a pixel of `blob` is within `max_px` of `point`."""
    squared = (blob.x - point.x) ** 2 + (blob.y - point.y) ** 2
    if squared < max_px**2 or not squared < (blob.length + max_px) ** 2:
        return squared < max_px**2
    return _measure_distance(blob, pixels, point) < max_px


@kernel
def _measure_distance(blob: np.record, pixels: np.ndarray, point: np.record) -> float:
    """Return the distance in px from `point` to the nearest pixel of `blob`."""
    min_squared = np.inf
    for pixel in pixels[blob.start : blob.stop]:
        min_squared = min(min_squared, (pixel.x - point.x) ** 2 + (pixel.y - point.y) ** 2)
    return np.sqrt(min_squared)


@kernel
def _verify_detections(
    table: np.ndarray,
    pixels: np.ndarray,
    tracks: np.ndarray,
    appearance: Appearance,
    detections: np.ndarray,
) -> tuple[int, bool]:
    """Update `detections` and `tracks`. Return the poor positions' count, and if one is missing."""
    dissimilarities = measure_dissimilarities(table, appearance) / appearance.tolerance
    rows, fish_counts = np.full(len(tracks), -1), np.zeros(len(table), np.int64)
    for i, detection in enumerate(detections):
        rows[i] = _find_blob(detection, table, pixels, _MAX_EMPTY_RADIUS * appearance.length + 1)
        if rows[i] >= 0:
            fish_counts[rows[i]] += 1
    # Where the size of a fish varies widely, two that touch look like one, and one like two.
    poor_count, is_variable = 0, appearance.min_area < 0.35 * appearance.area
    for row, blob in enumerate(table[: len(table) * is_variable]):
        if not fish_counts[row] and dissimilarities[row] < 1:
            i = _find_surplus_fish(blob, table, rows, fish_counts, tracks, appearance)
            if i >= 0:
                fish_counts[rows[i]] -= 1
                rows[i], fish_counts[row], detection = row, 1, detections[i]
                detection.x, detection.y = blob.x, blob.y
                detection.is_uncertain = True
    for i, detection in enumerate(detections):
        if rows[i] < 0 and np.isfinite(detection.x):  # a silhouette was fitted to empty water
            rows[i] = _move_to_free_blob(detection, table, fish_counts, dissimilarities)
        track, row = tracks[i], rows[i]
        if row < 0:
            poor_count += np.isfinite(detection.x)
            detection.x = detection.y = np.nan
            detection.is_uncertain = False
            track.missed_count += 1
            track.dissimilarity = 0
            continue
        has_jumped = np.hypot(detection.x - track.x, detection.y - track.y) > 2 * appearance.length
        track.probation_count = (
            _PROBATION_FRAMES if has_jumped else max(track.probation_count - 1, 0)
        )
        track.x, track.y, track.missed_count = detection.x, detection.y, 0
        track.dissimilarity = dissimilarities[row] * (fish_counts[row] == 1)
        area = table[row].area / fish_counts[row]
        is_implausible = fish_counts[row] > 1 and not (
            _MIN_SHARED_AREA_RATIO * appearance.min_area < area < _MAX_AREA_RATIO * appearance.area
        )
        if fish_counts[row] > 1 and not is_implausible:
            is_implausible = not _is_explained(
                table[row], pixels, detections[rows == row], appearance
            )
        for other in detections[: len(detections) * is_variable]:
            distance = np.hypot(other.x - detection.x, other.y - detection.y)
            is_implausible |= 0 < distance < 0.75 * appearance.length
        is_implausible |= is_variable and track.probation_count > 0
        if is_implausible or track.dissimilarity > _POOR_MATCH:
            detection.is_uncertain = True
            poor_count += 1
    best_unassigned = np.inf
    for row in range(len(table)):
        if not fish_counts[row]:
            best_unassigned = min(best_unassigned, dissimilarities[row])
    worst = np.argmax(tracks["dissimilarity"])
    for i, track in enumerate(tracks):
        is_outmatched = best_unassigned < min(_CLEAR_MATCH, track.dissimilarity - _CLEAR_MATCH / 2)
        track.outmatched_count = (track.outmatched_count + 1) * (is_outmatched and i == worst)
    return poor_count, rows.min() < 0


@kernel
def _find_surplus_fish(
    free_blob: np.record,
    table: np.ndarray,
    rows: np.ndarray,
    fish_counts: np.ndarray,
    tracks: np.ndarray,
    appearance: Appearance,
) -> int:
    """Return the fish nearest to `free_blob` whose blob one fish fewer would fill, or -1."""
    nearest, min_distance = -1, np.inf
    for i, row in enumerate(rows):
        if row >= 0 and 1 < fish_counts[row] > table[row].area / appearance.area + 0.2:
            distance = np.hypot(tracks[i].x - free_blob.x, tracks[i].y - free_blob.y)
            if distance < min_distance:
                nearest, min_distance = i, distance
    return nearest


@kernel
def _move_to_free_blob(
    detection: np.record, table: np.ndarray, fish_counts: np.ndarray, dissimilarities: np.ndarray
) -> int:
    """Move `detection` to the most fish-like blob without a fish, and return its row or -1."""
    best_row, best = -1, _POOR_MATCH
    for row, blob in enumerate(table):
        if not fish_counts[row] and dissimilarities[row] < best:
            best_row, best = row, dissimilarities[row]
            detection.x, detection.y = blob.x, blob.y
            detection.is_uncertain = True
    if best_row >= 0:
        fish_counts[best_row] = 1
    return best_row


@kernel
def _is_explained(
    blob: np.record, pixels: np.ndarray, detections: np.ndarray, appearance: Appearance
) -> bool:
    """Return whether most of `blob` is at its `detections`, and each has a part of it to itself."""
    areas = np.zeros(len(detections))
    for pixel in pixels[blob.start : blob.stop]:
        nearest, min_squared = -1, (0.55 * appearance.length) ** 2
        for i, detection in enumerate(detections):
            squared = (pixel.x - detection.x) ** 2 + (pixel.y - detection.y) ** 2
            if squared < min_squared:
                nearest, min_squared = i, squared
        if nearest >= 0:
            areas[nearest] += pixel.coverage
    return bool(areas.sum() > 0.75 * blob.area and areas.min() > 0.3 * appearance.min_area)


@kernel
def _find_blob(detection: np.record, table: np.ndarray, pixels: np.ndarray, max_px: float) -> int:
    """Return the row of `table` that `detection` is on, or -1 if none is within `max_px`."""
    best_row = -1
    for row, blob in enumerate(table):
        if blob.x == detection.x and blob.y == detection.y:
            return row
    for row, blob in enumerate(table):
        if _is_near(blob, pixels, detection, max_px):
            distance = _measure_distance(blob, pixels, detection)
            if distance <= max_px:
                best_row, max_px = row, distance
    return best_row


@kernel
def _recover_faint_fish(
    luma: np.ndarray,
    background: np.ndarray,
    thresholds: np.ndarray,
    shift: tuple[int, int],
    tracks: np.ndarray,
    appearance: Appearance,
    detections: np.ndarray,
) -> int:
    """Search near each recently lost track, at a lower threshold and in either polarity.

    A fish fades where it passes in front of a background of its own grey, or a darker one.
    """
    (height, width), radius, count = background.shape, 0.7 * appearance.length, 0
    for i, track in enumerate(tracks):
        if np.isnan(track.x) or not 0 < track.missed_count <= _MAX_FAINT_FRAMES:
            continue
        others = tracks[np.hypot(tracks["x"] - track.x, tracks["y"] - track.y) < 2.2 * radius]
        centre_x, centre_y = track.x + shift[0], track.y + shift[1]
        total = sum_x = sum_y = 0.0
        for y in range(max(int(centre_y - radius), 0), min(int(centre_y + radius) + 1, height)):
            for x in range(max(int(centre_x - radius), 0), min(int(centre_x + radius) + 1, width)):
                contrast = abs(float(luma[y, x]) - float(background[y, x])) / thresholds[y, x]
                if contrast < _MIN_FAINT_CONTRAST or thresholds[y, x] == 255:
                    continue
                dx, dy = x - centre_x, y - centre_y
                weight = min(contrast, 1.0) * (dx * dx + dy * dy < radius**2)
                for other in others:
                    distance = np.hypot(other.x - track.x - dx, other.y - track.y - dy)
                    weight *= other.missed_count > 0 or distance > 0.8 * appearance.length
                total, sum_x, sum_y = total + weight, sum_x + weight * dx, sum_y + weight * dy
        if _MIN_FAINT_AREA_RATIO * appearance.area < total < 3 * appearance.area:
            track.x, track.y = track.x + sum_x / total, track.y + sum_y / total
            detection = detections[i]
            detection.x, detection.y, detection.is_uncertain = track.x, track.y, True
            count += 1
    return count
