"""Compare stored anchors with new tracks. Each check returns the cause of a mismatch, or None."""

import math
from collections.abc import Sequence

import numpy as np

from danioflow.motion.corrections.anchor_file import AnchorFile, RowAnchor, Sample, SampleGroup
from danioflow.motion.corrections.anchor_positions import PositionTable, get_scale
from danioflow.motion.corrections.anchor_sampling import MIN_SEPARATIONS, get_well
from danioflow.motion.corrections.apply import get_half_frame_s

BOUNDARY_MATCH_COUNT = 3
MIN_MATCH_FRACTION = 2 / 3
# In body lengths: the median offset between tracks of one video, and the shift of a set position.
MAX_MEDIAN_OFFSET = 0.5
MAX_SET_SHIFT = 0.1
MAX_SCALE_CHANGE = 0.01


def list_samples(stored: AnchorFile) -> list[Sample]:
    """Return the video samples of `stored` and the samples of all its anchors."""
    groups = (group for anchor in stored.anchors for group in anchor.groups)
    return [*stored.video_samples, *(sample for group in groups for sample in group.samples)]


def verify_recording(table: PositionTable, stored: AnchorFile) -> str | None:
    """Check the frame times, and that `table` is of the same video, whatever its identities."""
    samples = list_samples(stored)
    tolerance_s = max(get_half_frame_s(table.info) / 2, 1e-5)
    for sample, index in zip(samples, _find_frames(table, samples), strict=True):
        if index >= 0 and abs(table.time_s[index] - sample.time_s) > tolerance_s:
            return (
                f"the frame times changed: frame {sample.frame} was at {sample.time_s:g} s and is "
                f"now at {table.time_s[index]:g} s"
            )
    offsets = _measure_distances(table, stored.video_samples)
    offsets = np.fmin.reduce(offsets, axis=0, initial=np.inf)
    offsets = offsets[np.isfinite(offsets)]
    if not offsets.size:
        return "there is insufficient evidence: the old and new tracks share no sampled position"
    if np.median(offsets) > MAX_MEDIAN_OFFSET * stored.body_length:
        return "the positions do not match the old ones, as with a different video, crop or unit"
    return None


def verify_row(table: PositionTable, anchor: RowAnchor, stored: AnchorFile) -> str | None:
    """Check `anchor`, of the file `stored`, against `table`, which has the rows above applied."""
    row, names, info = anchor.row, anchor.row.animals, table.info
    if missing := [name for name in names if name not in info.animals]:
        return f"there is no longer an animal '{missing[0]}'"
    if row.action == "set":
        scale = get_scale(info)
        shift = math.hypot(row.x or 0, row.y or 0) * abs(scale - stored.scale)
        if info.length_unit != stored.length_unit:
            return f"the unit of x and y changed from {stored.length_unit} to {info.length_unit}"
        if shift > MAX_SET_SHIFT * stored.body_length or not math.isclose(
            scale, stored.scale, rel_tol=MAX_SCALE_CHANGE
        ):
            return f"the scale of x and y changed from {stored.scale:g} to {scale:g} px_per_mm"
    if anchor.well:
        well = get_well(info, row.animal)
        if well is None or math.dist(well[:2], anchor.well[:2]) > anchor.well[2] / 2:
            return f"well '{row.animal}' is at a different position in the image"
        return None
    has_boundary = any(group.region != "inside" for group in anchor.groups)
    if row.action != "swap" and not has_boundary:
        return _verify_by_elimination(table, anchor, stored)

    def verify_groups(new_names: Sequence[str]) -> str | None:
        renamed = dict(zip(names, new_names, strict=True))
        causes = (
            _verify_group(table, group, renamed.get(group.animal, row.animal), stored.body_length)
            for group in anchor.groups
        )
        return next(filter(None, causes), None)

    cause = verify_groups(names)
    # A swap is symmetric in its animals, unless it has no boundary and thus only renames them.
    if cause and row.action == "swap" and has_boundary and not verify_groups(names[::-1]):
        return None
    return cause


def _verify_by_elimination(
    table: PositionTable, anchor: RowAnchor, stored: AnchorFile
) -> str | None:
    """For an animal without a position outside the interval, check that no other one changed."""
    animal, animals = anchor.row.animal, table.info.animals
    if len(animals) != stored.animal_count:
        return f"the number of animals changed from {stored.animal_count} to {len(animals)}"
    for group in anchor.groups:
        if cause := _verify_group(table, group, animal, stored.body_length):
            return cause
        if group.animal not in animals:
            return f"there is no longer an animal '{group.animal}'"
        distances = _measure_distances(table, group.samples)[animals.index(group.animal)]
        if not np.any(distances <= [sample.radius for sample in group.samples]):
            return (
                f"there is insufficient evidence: animal '{animal}' has no position outside the "
                f"interval, and animal '{group.animal}' changed"
            )
    return None


def _verify_group(
    table: PositionTable, group: SampleGroup, animal: str, body_length: float
) -> str | None:
    """Check that `animal` is the group's fish or, for an excluded group, that it is not."""
    animals, region = table.info.animals, f"{group.region} the interval"
    distances = _measure_distances(table, group.samples)
    distance = distances[animals.index(animal)]
    radii = [sample.radius for sample in group.samples]
    if group.kind == "absent":
        is_present = np.isfinite(distance).sum() > len(distance) / 4
        return f"animal '{animal}' had no position {region}, and now has" if is_present else None
    if group.kind == "excluded":
        expected = distances[animals.index(group.animal)] if group.animal in animals else np.nan
        renumbered = (distance <= radii) & np.logical_not(expected <= body_length)
        # In a crossing `animal` is near the other fish, so a few frames that lose it prove nothing.
        if renumbered.mean() <= MIN_MATCH_FRACTION:
            renumbered &= np.isfinite(expected)
        return (
            _describe_renumbering(group, renumbered.argmax(), animal) if renumbered.any() else None
        )
    min_distance = np.fmin.reduce(distances, axis=0)
    matched = (distance <= radii) | ((distance <= body_length) & (distance == min_distance))
    if group.kind == "crowded":
        renumbered = (distance > MIN_SEPARATIONS[0] * body_length) & (min_distance <= radii)
    else:
        renumbered = ~matched & ~(distance <= body_length) & (min_distance <= radii)
    # The samples of a boundary group after its first BOUNDARY_MATCH_COUNT matches are ignored.
    is_decided = (matched.cumsum() >= BOUNDARY_MATCH_COUNT) & (group.kind == "boundary")
    if (indices := np.flatnonzero(renumbered & ~is_decided)).size:
        return _describe_renumbering(
            group, indices[0], animals[np.nanargmin(distances[:, indices[0]])]
        )
    match_count, valid_count = matched.sum(), np.isfinite(distance).sum()
    is_majority = match_count > 0 and match_count >= MIN_MATCH_FRACTION * valid_count
    if group.kind == "crowded" or is_decided.any() or is_majority:
        return None
    if not group.samples:
        reason = "was never separated from the other animals"
    else:
        reason = "is at other positions" if valid_count > match_count else "is now missing"
        reason += f" near {group.samples[0].time_s:g} s"
    return f"there is insufficient evidence: {region}, animal '{animal}' {reason}"


def _describe_renumbering(group: SampleGroup, index: int | np.intp, new_name: str) -> str:
    return (
        f"the fish that was animal '{group.animal}' at {group.samples[index].time_s:g} s "
        f"({group.region} the interval) is now animal '{new_name}'"
    )


def _find_frames(table: PositionTable, samples: Sequence[Sample]) -> np.ndarray:
    """Return the frame index in `table` of each sample, or -1 if its frame has no row."""
    frames = np.array([sample.frame for sample in samples], np.int64)
    return np.where(np.isin(frames, table.frame), table.frame.searchsorted(frames), -1)


def _measure_distances(table: PositionTable, samples: Sequence[Sample]) -> np.ndarray:
    """Return the distance from each animal (axis 0) to each sample (axis 1); NaN in gaps."""
    indices = _find_frames(table, samples)
    expected = np.array([complex(sample.x, sample.y) for sample in samples])
    distances = np.full((len(table.position), len(samples)), np.nan)
    has_frame = indices >= 0
    distances[:, has_frame] = np.abs(table.position[:, indices[has_frame]] - expected[has_frame])
    return distances
