"""One animal's steps with their movement state, from positions that may have gaps."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from danioflow.core.noise import TrackNoise
from danioflow.core.recording import RecordingInfo
from danioflow.motion.blocks import Block
from danioflow.motion.gaps import Gaps, count_max_gap_samples, fill_step_gaps
from danioflow.motion.glitches import find_false_positions, find_jumps
from danioflow.motion.movement import count_travel_samples, measure_movement
from danioflow.motion.resampling import resample_positions
from danioflow.motion.resolution import Resolution, get_noise, predict_noise
from danioflow.motion.steps import (
    Cadence,
    count_missing_samples,
    iter_position_blocks,
    peek_cadence,
)

# An animal keeps the common threshold unless its noise exceeds that by more than estimation error.
_NOISE_TOLERANCE = 1.05


class MovementSteps(NamedTuple):
    """Consecutive steps of one animal. The time between two steps is a gap that was not filled."""

    animal: np.ndarray
    from_s: np.ndarray
    to_s: np.ndarray
    moving: np.ndarray
    length: np.ndarray  # in the unit of the tracks; 0 at rest
    is_filled: np.ndarray  # imputed by the gap model
    displacement: np.ndarray  # dx + i dy, jitter included; a straight line through a gap


def iter_steps(
    chunks: Iterable[pa.Table], info: RecordingInfo, resolution: Resolution
) -> Iterator[MovementSteps]:
    """Yield the steps of the tracks in `chunks` at `resolution`, each animal's in time order.

    Short gaps are filled. A position of uncertain identity counts, unless the step to it is a jump.
    """
    cadence, rows = peek_cadence(chunks, info.animals)
    cadence, resampled = resample_positions(rows, cadence, info, resolution)
    for block in iter_position_blocks(resampled, count_max_gap_samples(cadence.interval_s)):
        predicted = predict_noise(info, info.animals[block.animal], resolution)
        thresholds = TrackNoise(
            max(resolution.noise.step, predicted.step / _NOISE_TOLERANCE),
            max(resolution.noise.travel, predicted.travel / _NOISE_TOLERANCE),
        )
        noise = get_noise(info, info.animals[block.animal])
        if resampled is not rows:  # rounding repeats positions
            noise = replace(noise, quantum=max(noise.quantum, resolution.noise.quantum))
        block = _drop_false_positions(block, cadence, noise, thresholds.step)
        steps = _measure_block(block, cadence, thresholds)
        if len(steps[0]):
            animal = np.full(len(steps[0]), block.animal, np.min_scalar_type(len(info.animals)))
            yield MovementSteps(animal, *steps)


def _drop_false_positions(
    block: Block, cadence: Cadence, noise: TrackNoise, threshold: float
) -> Block:
    index = find_false_positions(np.diff(block.columns[2]), cadence.interval_s, noise, threshold)
    if not len(index):
        return block
    start, stop = (
        edge - np.count_nonzero(index < edge) for edge in (block.core.start, block.core.stop)
    )
    return Block(
        block.animal, [np.delete(each, index) for each in block.columns], slice(start, stop)
    )


def _measure_block(block: Block, cadence: Cadence, thresholds: TrackNoise) -> list[np.ndarray]:
    """Return the columns of MovementSteps after `animal`, for the steps that start in the core."""
    frame, time_s, positions, uncertain = block.columns
    missing_counts = count_missing_samples(frame, time_s, cadence)
    steps, intervals_s = np.diff(positions), np.diff(time_s)
    is_break = (missing_counts > count_max_gap_samples(cadence.interval_s)) | (intervals_s <= 0)
    is_doubtful = (missing_counts > 0) | uncertain[1:] | uncertain[:-1]
    is_break |= find_jumps(
        steps, np.where(is_break, np.inf, intervals_s), is_doubtful, thresholds.step
    )
    steps[is_break], core = np.nan, block.core
    sizes = np.where(is_break, 1, missing_counts + 1)
    if has_gaps := (sizes > 1).any():
        index = np.append(0, sizes.cumsum())  # of each row, once the missing samples are inserted
        gaps = Gaps(index[:-1], sizes).take(sizes > 1)
        time_s, positions = (
            np.interp(np.arange(index[-1] + 1), index, v) for v in (time_s, positions)
        )
        steps = np.repeat(steps / sizes, sizes)
        core = slice(index[core.start], index[min(core.stop, len(index) - 1)])
    is_filled = np.repeat(sizes > 1, sizes) if has_gaps else sizes > 1
    lengths = measure_movement(steps, is_filled, thresholds, count_travel_samples(cadence))
    if has_gaps:
        fill_step_gaps(positions, lengths, gaps, thresholds.step, cadence.interval_s)
    columns = [time_s[:-1], time_s[1:], lengths > 0, lengths, is_filled, steps]
    is_valid = ~np.isnan(lengths[core])
    return [column[core] if is_valid.all() else column[core][is_valid] for column in columns]
