"""Positions in the gaps of a track, by the gap model of `motion.gaps`.

A filled position lies on the line between the ends of its gap. No jump is filled.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from danioflow.core.noise import TrackNoise
from danioflow.core.recording import RecordingInfo
from danioflow.motion.blocks import Block
from danioflow.motion.gaps import Gaps, fill_step_gaps, is_jump
from danioflow.motion.movement import count_travel_samples, measure_movement
from danioflow.motion.resampling import resample_positions
from danioflow.motion.resolution import Resolution
from danioflow.motion.steps import Cadence, iter_position_blocks, peek_cadence
from danioflow.motion.track_arrays import TrackArrays, concatenate_tracks

# In a longer gap a moving animal's path is much longer than the line.
MAX_MOVING_GAP_S = 2.0
_BATCH_ROWS = 1 << 18
_MISSING = complex(np.nan, np.nan)


def fill_positions(
    positions: np.ndarray,
    interval_s: float,
    noise: TrackNoise,
    max_gap_s: float,
    max_rest_s: float = 0.0,
) -> np.ndarray:
    """Return one animal's complex `positions`, `interval_s` apart, with short gaps of NaN filled.

    A gap is short if it lasts up to `max_gap_s`, or up to `max_rest_s` with its ends within the
    step threshold of `noise`. A moving animal covers the line at the pace of a donor, so that bouts
    keep their duration.
    """
    observed = np.flatnonzero(np.isfinite(positions))
    if not len(observed) or len(observed) == observed[-1] - observed[0] + 1:
        return positions
    spans, threshold = Gaps(observed[:-1], np.diff(observed)), noise.step
    chords = np.abs(np.diff(positions[observed]))
    is_step, is_rest, speeds = spans.size == 1, chords <= threshold, chords / spans.size
    limits_s = np.where(is_rest, max(max_gap_s, max_rest_s), max_gap_s)
    is_fillable = spans.size - 1 <= limits_s / interval_s + 0.1
    is_fillable &= ~is_jump(speeds, speeds[is_step & ~is_rest])
    filled = np.interp(np.arange(len(positions)), observed, positions[observed], _MISSING, _MISSING)
    unfilled = spans.take(~is_step & ~is_fillable)
    filled[Gaps(unfilled.start + 1, unfilled.size - 1).list_indices()] = _MISSING
    _apply_donor_pace(filled, spans.take(~is_step & is_fillable & ~is_rest), interval_s, noise)
    return filled


def iter_filled_tracks(
    chunks: Iterable[pa.Table],
    info: RecordingInfo,
    resolution: Resolution,
    max_gap_s: float,
    max_rest_s: float = 0.0,
) -> Iterator[pa.Table]:
    """Yield the tracks in `chunks` at `resolution`, with short gaps filled by `fill_positions`.

    A position that remains missing has no row, and none is marked as uncertain.
    """
    cadence, rows = peek_cadence(chunks, info.animals)
    cadence, resampled = resample_positions(rows, cadence, info, resolution)
    longest_s = min(max(max_gap_s, max_rest_s), info.duration_s)
    margin = int(longest_s / max(cadence.interval_s, 1e-3)) + 2
    batch: list[TrackArrays] = []
    for block in iter_position_blocks(resampled, margin):
        frame, time_s, positions, core = _insert_missing_samples(block, cadence, margin)
        positions = fill_positions(
            positions, cadence.interval_s, resolution.noise, max_gap_s, max_rest_s
        )
        index = core.start + np.flatnonzero(np.isfinite(positions[core]))
        animal = np.full(len(index), block.animal, np.min_scalar_type(len(info.animals)))
        xy, uncertain = (positions.real[index], positions.imag[index]), np.zeros(len(index), bool)
        batch.append(TrackArrays(animal, frame[index], time_s[index], *xy, uncertain))
        if sum(len(part.animal) for part in batch) >= _BATCH_ROWS:
            yield concatenate_tracks(batch).to_table(info.animals)
            batch = []
    if batch:
        yield concatenate_tracks(batch).to_table(info.animals)


def _insert_missing_samples(
    block: Block, cadence: Cadence, max_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, slice]:
    """Return the frames, times, positions and core of `block`, with NaN for its missing samples.

    A gap gets at most `max_count` of them. So does a pause, which has no frames to be filled.
    """
    frame, time_s, positions, _ = block.columns
    sizes = (np.diff(frame) // cadence.frames).clip(1, max_count + 1)
    sizes[np.diff(time_s) > sizes * cadence.interval_s + cadence.max_interval_s] = max_count + 1
    if (sizes == 1).all():
        return frame, time_s, positions, block.core
    edges = np.cumsum(np.concatenate([[0], sizes, [1]]))
    dense, index = np.full(edges[-1], np.nan, complex), np.arange(edges[-1])
    dense[edges[:-1]] = positions
    frame, time_s = (np.interp(index, edges[:-1], values) for values in (frame, time_s))
    core = slice(edges[block.core.start], edges[block.core.stop])
    return frame.round().astype(np.int64), time_s, dense, core


def _apply_donor_pace(
    positions: np.ndarray, gaps: Gaps, interval_s: float, noise: TrackNoise
) -> None:
    """Move the interpolated `positions` in `gaps` along their lines by donors' steps, in place."""
    if not len(gaps.start):
        return
    window = count_travel_samples(Cadence(1, interval_s))
    lengths = measure_movement(np.diff(positions), np.False_, noise, window)
    fill_step_gaps(positions, lengths, gaps, noise.step, interval_s)
    steps, ends = gaps.list_indices(), np.cumsum(gaps.size) - 1
    totals = np.add.reduceat(lengths[steps], ends - gaps.size + 1)
    has_donor = np.repeat(totals > 0, gaps.size)
    with np.errstate(invalid="ignore"):
        fractions = lengths[steps] / np.repeat(totals, gaps.size)
    # The fractions of each gap add up to 1, so that the running sum counts the earlier gaps.
    fractions = np.where(has_donor, fractions, np.repeat(1 / gaps.size, gaps.size))
    progress = np.cumsum(fractions) - np.repeat(np.arange(len(ends)), gaps.size)
    first, last = (np.repeat(positions[gaps.start + k], gaps.size) for k in (0, gaps.size))
    paced = np.where(has_donor, first + progress * (last - first), _MISSING)
    positions[np.delete(steps, ends) + 1] = np.delete(paced, ends)
