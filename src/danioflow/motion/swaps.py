"""Detection of the intervals in which a tracker may have exchanged two animals' identities.

A swap is suspected where the tracker marks an identity as uncertain, at a close encounter, and at a
jump to another animal's position. An encounter is predicted from the positions before it. A test on
the positions after it would drop the steps towards a neighbour, which then looks like avoidance.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from danioflow.core.recording import RecordingInfo
from danioflow.motion.gap_interpolation import MAX_MOVING_GAP_S, fill_positions
from danioflow.motion.gaps import MAX_GAP_S
from danioflow.motion.resampling import resample_positions
from danioflow.motion.resolution import Resolution
from danioflow.motion.sampling import SampledPositions, sample_positions
from danioflow.motion.steps import peek_cadence
from danioflow.motion.track_arrays import TrackArrays, to_track_arrays

_STEP_S = 0.1  # between the positions that are tested, in whole frames
_TOLERANCE_S = 1e-3  # exports round their times
_MAX_EXTRAPOLATION_S = 0.5
# The prediction error of a pair is this quantile of the errors in its separation.
_ERROR_QUANTILE = 0.9
_JUMP_QUANTILE = 0.99  # of the step lengths, which replaces that error while a partner is missing
_JUMP_ERRORS, _ENCOUNTER_ERRORS = 2.5, 0.4
# Of the pair's median distance. At a low frame rate the prediction error far exceeds a body.
_MAX_ENCOUNTER_FRACTION = 0.1
# A jump lands on an animal if it misses it by less than this fraction of its length.
_LANDING_FRACTION = 0.25


class Swaps(NamedTuple):
    """Open intervals of time in which an animal's identity may have changed. They may overlap."""

    animal: np.ndarray  # an index into the recording's animals
    from_s: np.ndarray
    to_s: np.ndarray
    is_evident: np.ndarray  # the track jumps onto another animal, and not only may have

    def take(self, mask: np.ndarray) -> Swaps:
        """Return the swaps that `mask` selects."""
        return Swaps(*(column[mask] for column in self))

    def list_intervals(self) -> tuple[tuple[int, float, float], ...]:
        """Return the distinct (animal, from_s, to_s) in ascending order."""
        return tuple(sorted(set(zip(*(column.tolist() for column in self[:3]), strict=True))))


NO_SWAPS = Swaps(np.empty(0, int), np.empty(0), np.empty(0), np.empty(0, bool))


def find_swaps(
    chunks: Iterable[pa.Table],
    info: RecordingInfo,
    resolution: Resolution,
    present: Collection[str],
    from_s: float | None = None,
    to_s: float | None = None,
) -> Swaps:
    """Return the suspected swaps in a recording's `chunks` of tracks, from `from_s` to `to_s`.

    The tracks are tested at `resolution`. Only the `present` animals of one tank can be swapped, so
    an animal that is alone has no swaps, even where its identity is marked as uncertain.
    """
    animals = info.animals
    if not (tanks := [columns for columns in group_by_tank(info, present) if len(columns) > 1]):
        return NO_SWAPS
    cadence, original = peek_cadence(chunks, animals)
    cadence, resampled = resample_positions(original, cadence, info, resolution)
    parts, stride = [NO_SWAPS], max(1, round(_STEP_S / max(cadence.interval_s, 1e-6)))

    def select_frames() -> Iterator[pa.Table]:
        # Whole frames, since an interpolated position would divide a jump between two steps.
        for rows in resampled:
            parts.append(_find_uncertain_runs(rows, cadence.interval_s))
            rows = rows.take(rows.frame // cadence.frames % stride == 0)
            yield rows._replace(uncertain=np.zeros_like(rows.uncertain)).to_table(animals)

    sampled = sample_positions(select_frames(), animals, None, from_s, to_s)
    positions = (sampled.x + 1j * sampled.y).T
    for track in positions:  # an animal that is lost at rest was not swapped
        track[:] = fill_positions(track, sampled.step_s, resolution.noise, 0.0, MAX_GAP_S)
    for columns in tanks:
        for pair in combinations(columns, 2):
            starts, ends, is_evident = _test_pair(np.subtract(*positions[[*pair]]), sampled.step_s)
            interval = sampled.time_s[starts], sampled.time_s[ends], is_evident
            parts += [Swaps(np.full(len(ends), animal), *interval) for animal in pair]
        rows, starts = _find_jumps_to_missing(positions[columns])
        interval = sampled.time_s[starts], sampled.time_s[starts + 1], np.ones(len(rows), bool)
        parts.append(Swaps(np.take(columns, rows), *interval))
    swaps = Swaps(*map(np.concatenate, zip(*parts, strict=True)))
    return swaps.take(np.isin(swaps.animal, np.concatenate(tanks)))


def group_by_tank(info: RecordingInfo, present: Collection[str]) -> list[list[int]]:
    """Return the indices in `info.animals` of the `present` animals, in a list for each tank."""
    tanks: dict[str | None, list[int]] = {}
    for index, name in enumerate(info.animals):
        if name in present:
            tanks.setdefault(info.tanks.get(name), []).append(index)
    return list(tanks.values())


def mask_swapped_steps(sampled: SampledPositions, intervals: ArrayLike) -> np.ndarray:
    """Return a mask, shaped as `sampled.x`, of the times that end a step with a suspected swap.

    `intervals` has a row of animal, from_s and to_s for each.
    """
    animal, from_s, to_s = np.reshape(intervals, (-1, 3)).T
    time_s, tolerance_s = sampled.time_s, min(sampled.step_s / 10, _TOLERANCE_S)
    edges = np.zeros((len(time_s) + 2, len(sampled.animals)), np.int32)
    np.add.at(edges, (np.searchsorted(time_s, from_s + tolerance_s), animal.astype(int)), 1)
    np.add.at(edges, (np.searchsorted(time_s, to_s - tolerance_s) + 1, animal.astype(int)), -1)
    is_swapped = edges[:-2].cumsum(axis=0) > 0
    is_swapped[:1] = False
    return is_swapped


def drop_evident_swaps(
    chunks: Iterable[pa.Table], animals: Sequence[str], swaps: Swaps
) -> Iterator[pa.Table]:
    """Yield the tracks in `chunks` with a gap wherever one jumps onto another of `animals`."""
    evident = swaps.take(swaps.is_evident)
    for chunk in chunks:
        rows, is_jump = to_track_arrays(chunk, animals), np.zeros(len(chunk), bool)
        for animal in np.unique(evident.animal):
            _, from_s, to_s, _ = evident.take(evident.animal == animal)
            time_s = rows.time_s[is_animal := rows.animal == animal] - _TOLERANCE_S
            started, ended = (np.sort(edges_s).searchsorted(time_s) for edges_s in (from_s, to_s))
            is_jump[is_animal] = started > ended
        yield chunk.filter(~is_jump)


def accept_uncertain(chunks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Yield the tracks in `chunks` with no row marked as uncertain."""
    for chunk in chunks:
        index = chunk.schema.get_field_index("uncertain")
        yield chunk.set_column(index, "uncertain", pa.repeat(False, len(chunk)))


def _find_uncertain_runs(rows: TrackArrays, frame_interval_s: float) -> Swaps:
    """Return each run of uncertain `rows`, with the steps into and out of it."""
    rows = rows.take(rows.uncertain).sort_by_animal()
    is_start = np.diff(rows.time_s, prepend=-np.inf) > 1.5 * frame_interval_s
    is_start[1:] |= rows.animal[1:] != rows.animal[:-1]
    margin_s = frame_interval_s / 2
    return Swaps(
        rows.animal[is_start].astype(int),
        rows.time_s[is_start] - margin_s,
        rows.time_s[np.roll(is_start, -1)] + margin_s,
        np.zeros(is_start.sum(), bool),
    )


def _test_pair(separation: np.ndarray, step_s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the first and last index of each suspected swap, and the mask of evident ones.

    `separation` is the complex vector between two animals every `step_s`, which a swap negates. It
    is predicted from its last observed value and velocity, also across a short gap.
    """
    observed = np.flatnonzero(np.isfinite(separation))
    if len(observed) < 3:
        return observed[:0], observed[:0], np.empty(0, bool)
    before, after, spans = separation[observed[:-1]], separation[observed[1:]], np.diff(observed)
    velocity = np.append(0, ((after - before) / spans)[:-1])
    change = velocity * np.minimum(spans, max(1, _MAX_EXTRAPOLATION_S / step_s))
    kept_error, swapped_error = np.abs(after - before - change), np.abs(after + before + change)
    error = np.quantile(kept_error[spans == spans.min()], _ERROR_QUANTILE)
    is_jump = (swapped_error < kept_error) & (kept_error > _JUMP_ERRORS * error)
    # The point of the predicted path at which the two are closest.
    fraction = -(before * change.conj()).real / np.maximum(np.abs(change) ** 2, 1e-300)
    radius = min(_ENCOUNTER_ERRORS * error, _MAX_ENCOUNTER_FRACTION * np.median(np.abs(before)))
    is_encounter = np.abs(before + change * fraction.clip(0, 1)) < radius
    is_suspected = (is_jump | is_encounter) & (spans <= max(1, MAX_MOVING_GAP_S / step_s))
    is_evident = is_jump & (spans == 1) & (swapped_error < _LANDING_FRACTION * kept_error)
    return observed[:-1][is_suspected], observed[1:][is_suspected], is_evident[is_suspected]


def _find_jumps_to_missing(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and start index of each jump to where a missing animal was last observed.

    `positions` has a row of complex positions for each animal.
    """
    lengths, is_observed = np.abs(np.diff(positions)), np.isfinite(positions)
    typical = np.nanquantile(lengths, _JUMP_QUANTILE) if np.isfinite(lengths).any() else np.inf
    rows, starts = np.nonzero(lengths > _JUMP_ERRORS * typical)
    last_observed = np.maximum.accumulate(is_observed * np.arange(positions.shape[1]), axis=1)
    last_positions = np.take_along_axis(positions, last_observed[:, starts + 1], axis=1)
    misses = np.abs(last_positions - positions[rows, starts + 1])
    is_landing = ~is_observed[:, starts + 1] & (misses < _LANDING_FRACTION * lengths[rows, starts])
    return rows[is_landing.any(axis=0)], starts[is_landing.any(axis=0)]
