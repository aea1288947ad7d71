"""Select the positions by which a correction row's animals can be recognised in other tracks."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from danioflow.core.recording import RecordingInfo
from danioflow.motion.corrections.anchor_file import (
    GroupType,
    Region,
    RowAnchor,
    Sample,
    SampleGroup,
)
from danioflow.motion.corrections.anchor_positions import PositionTable, get_scale
from danioflow.motion.corrections.row import Correction

# Body lengths to the nearest animal. The second applies if no frame of a region has the first.
MIN_SEPARATIONS = (1.5, 0.75)
BOUNDARY_RANKS = np.array([0, 1, 2, 4, 8, 16, 32, 64])
# A typed time is approximate, so the swap that a row undoes may be this far outside its interval.
SWAP_MARGIN_S = 5.0
# A shorter region outside the interval may lack a frame in which the animal is separated.
MIN_REGION_S = 1.0


def estimate_body_length(table: PositionTable) -> float:
    """Return the tracker's body length, or an estimate from the positions, in source units."""
    if (measured := table.info.body_length_px or 0) > 0:
        return float(measured)
    positions = table.position[np.isfinite(table.position)]
    if not positions.size:
        return 1.0
    extent = np.hypot(*np.ptp(np.percentile([positions.real, positions.imag], [1, 99], axis=1), 0))
    arena_radius = max((arena.radius for arena in table.info.arenas), default=0.0)
    extent = max(extent, 2 * arena_radius * get_scale(table.info))
    snapshots = table.position[:, _select_uniform(np.arange(len(table.frame)), 64)]
    separations = np.array([_measure_separation(snapshots, i) for i in range(len(snapshots))])
    separations = separations[np.isfinite(separations)]
    spacing = np.median(separations) if separations.size else np.inf
    length = np.clip(spacing * 2 / 3, 0.01 * extent, 0.05 * extent)
    # The extent of a single still animal is only its jitter.
    is_still = extent < 0.05 * (magnitude := np.median(np.abs(positions))) and not separations.size
    return _round_significant(0.02 * magnitude if is_still else length) or 1.0


def sample_video(table: PositionTable, body_length: float) -> tuple[Sample, ...]:
    """Return samples of all animals in `table`, distributed over the recording."""
    return tuple(
        _create_sample(table, frame, table.position[animal, frame], body_length)
        for animal, frame in _select_uniform(np.argwhere(np.isfinite(table.position)), 128)
    )


def get_well(info: RecordingInfo, animal: str) -> tuple[float, float, float] | None:
    """Return the x, y and radius in source units of the well of `animal`, if each has one."""
    arenas = {arena.name: arena for arena in info.arenas}
    if arenas.keys() != set(info.animals):
        return None
    arena, scale = arenas[animal], get_scale(info)
    return arena.x * scale, arena.y * scale, arena.radius * scale


def sample_row(
    table: PositionTable, row: Correction, rows_above: Sequence[Correction], body_length: float
) -> RowAnchor:
    """Return the anchor of `row`. `table` has `rows_above` applied."""
    is_swapped = any(
        other.action == "swap" and row.animal in other.animals for other in (*rows_above, row)
    )
    if not is_swapped and (well := get_well(table.info, row.animal)):
        return RowAnchor(row, (), well)
    filled = table.interpolate_gaps()
    side = table.compare_to_interval(row)
    inside = np.flatnonzero(side == 0)
    # Each region's frames are ordered by their distance from the interval.
    outside: dict[Region, np.ndarray] = {
        "before": np.flatnonzero(side < 0)[::-1],
        "after": np.flatnonzero(side > 0),
    }
    outside = {region: indices for region, indices in outside.items() if indices.size}
    animals = [table.info.animals.index(name) for name in row.animals]
    samplers = [_AnimalSampler(table, filled, animal, body_length) for animal in animals]
    groups: list[SampleGroup] = []
    if row.action == "swap":
        crossing = np.abs(filled[animals[0]] - filled[animals[1]]) < body_length
        regions: dict[Region, np.ndarray] = {**outside, "inside": inside}
        for sampler in samplers:
            for region, indices in regions.items():
                if not sampler.present[indices].any():
                    groups.append(
                        sampler.create_group(region, "absent", _select_uniform(indices, 16))
                    )
                elif region == "inside":
                    groups += sampler.sample_inside_swap(indices, outside)
                else:
                    groups += sampler.sample_outside_swap(region, indices, crossing)
    else:
        for region, indices in outside.items():
            groups += samplers[0].sample_boundary(region, indices)
        groups += _sample_other_animals(table, filled, animals[0], inside, body_length)
    return RowAnchor(row, tuple(groups), None)


class _AnimalSampler:
    """Builds the sample groups of one animal. `indices` are always frame indices of the table."""

    def __init__(
        self, table: PositionTable, filled: np.ndarray, animal: int, body_length: float
    ) -> None:
        self.table, self.animal, self.body_length = table, animal, body_length
        self.present = np.isfinite(table.position[animal])
        self.certain = self.present & ~table.uncertain[animal]
        self.separation = _measure_separation(filled, animal)

    def find_separated(self, indices: np.ndarray) -> np.ndarray:
        """Return the offsets into `indices` at which the animal is certain and separated."""
        for body_lengths in MIN_SEPARATIONS:
            is_separated = self.certain[indices] & (
                self.separation[indices] >= body_lengths * self.body_length
            )
            if is_separated.any():
                break
        return np.flatnonzero(is_separated)

    def create_group(
        self, region: Region, group_type: GroupType, indices: np.ndarray
    ) -> SampleGroup:
        """Return a group with the animal's position in each frame of `indices`."""
        positions = np.nan_to_num(self.table.position[self.animal, indices])
        radii = np.fmin(self.separation[indices] / 2, self.body_length)
        samples = (
            _create_sample(self.table, *values)
            for values in zip(indices, positions, radii, strict=True)
        )
        return SampleGroup(self.table.info.animals[self.animal], region, group_type, tuple(samples))

    def sample_boundary(self, region: Region, indices: np.ndarray) -> Iterator[SampleGroup]:
        """Sample the separated frames nearest to the boundary, and crowded ones before them."""
        offsets = self.find_separated(indices)
        times_s = self.table.time_s[indices[self.present[indices]]]
        if offsets.size or (times_s.size and np.ptp(times_s) >= MIN_REGION_S):
            yield self.create_group(region, "boundary", _select_nearest(indices[offsets]))
        if offsets.size:
            yield from self.sample_crowded(region, indices[: offsets[0]])

    def sample_crowded(self, region: Region, indices: np.ndarray) -> Iterator[SampleGroup]:
        """Sample frames with a close neighbour: a dense shoal may have no separated frames."""
        body_lengths = self.separation[indices] / self.body_length
        is_crowded = (body_lengths >= MIN_SEPARATIONS[1]) & (body_lengths < MIN_SEPARATIONS[0])
        if (crowded := indices[self.certain[indices] & is_crowded]).size:
            yield self.create_group(region, "crowded", _select_span(crowded, 16))

    def sample_outside_swap(
        self, region: Region, indices: np.ndarray, crossing: np.ndarray
    ) -> Iterator[SampleGroup]:
        """Sample from the boundary to beyond both SWAP_MARGIN_S and the pair's nearest crossing."""
        yield from self.sample_boundary(region, indices)
        elapsed_s = np.abs(self.table.time_s[indices] - self.table.time_s[indices[0]])
        crossings = np.append(np.flatnonzero(crossing[indices]), len(indices))
        limit = max(crossings[0], np.count_nonzero(elapsed_s <= SWAP_MARGIN_S))
        offsets = self.find_separated(indices)
        if (within := offsets[offsets < limit]).size:
            yield self.create_group(region, "span", indices[_select_span(within, 8)])
        if offsets.size:
            yield from self.sample_crowded(region, indices[offsets[0] : limit])
        if (beyond := offsets[offsets >= limit]).size:
            yield self.create_group(region, "boundary", _select_nearest(indices[beyond]))

    def sample_inside_swap(
        self, indices: np.ndarray, outside_regions: Collection[Region]
    ) -> Iterator[SampleGroup]:
        """Sample the interval uniformly, and densely where it borders `outside_regions`."""
        separated = indices[self.find_separated(indices)]
        if not separated.size:  # the interval lies within one crossing
            separated = indices[self.present[indices]]
        selected = [_select_uniform(separated, 32)]
        for step in (1 if region == "before" else -1 for region in outside_regions):
            yield from self.sample_crowded("inside", indices[::step])
            yield self.create_group("inside", "boundary", _select_nearest(separated[::step]))
            selected.append(_select_span(separated[::step], 0))
        yield self.create_group("inside", "span", np.unique(np.concatenate(selected)))


def _sample_other_animals(
    table: PositionTable, filled: np.ndarray, animal: int, inside: np.ndarray, body_length: float
) -> Iterator[SampleGroup]:
    """Sample all animals but `animal`, whose positions `inside` the interval may be wrong."""
    indices = _select_uniform(inside, 64)
    subset, filled = table.select_frames(indices), filled[:, indices]
    filled[animal] = np.nan
    sample_count = int(np.clip(128 // len(filled), 3, 16))
    for other in range(len(filled)):
        sampler = _AnimalSampler(subset, filled, other, body_length)
        separated = sampler.find_separated(np.arange(len(indices)))
        if other != animal and separated.size:
            yield sampler.create_group(
                "inside", "excluded", _select_uniform(separated, sample_count)
            )


def _measure_separation(position: np.ndarray, animal: int) -> np.ndarray:
    """Return the distance from `animal` to the nearest other per frame; infinite if undefined."""
    distances = np.abs(position - position[animal])
    distances[animal] = np.inf
    return np.fmin.reduce(distances, axis=0)


def _select_uniform(indices: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` evenly spaced elements of `indices`."""
    offsets = np.linspace(0, len(indices) - 1, min(count, len(indices)))
    return indices[offsets.round().astype(int)]


def _select_nearest(indices: np.ndarray) -> np.ndarray:
    """Return the elements of `indices` at BOUNDARY_RANKS."""
    return indices[BOUNDARY_RANKS[len(indices) > BOUNDARY_RANKS]]


def _select_span(indices: np.ndarray, uniform_count: int) -> np.ndarray:
    """Return the midpoints of the first 16 consecutive runs, geometric ranks and uniform ones."""
    edges = np.r_[0, np.flatnonzero(np.abs(np.diff(indices)) > 1) + 1, len(indices)][:17]
    midpoints = (edges[:-1] + edges[1:]) // 2
    ranks = 2 ** np.arange(len(indices).bit_length()) - 1
    return np.union1d(indices[np.r_[midpoints, ranks]], _select_uniform(indices, uniform_count))


def _create_sample(table: PositionTable, index: int, position: complex, radius: float) -> Sample:
    return Sample(
        int(table.frame[index]),
        round(float(table.time_s[index]), 6),
        *map(_round_significant, (position.real, position.imag, radius)),
    )


def _round_significant(value: float) -> float:
    return float(f"{value:.6g}")
