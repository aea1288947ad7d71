"""A recording's tracks, steps and activity at the resolution of an analysis."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa

from danioflow.core.recording import PIXEL_ACTIVITY_UNIT, RecordingInfo
from danioflow.motion.activity import compute_burst_duration
from danioflow.motion.bins import insert_missing_bins, iter_bin_blocks
from danioflow.motion.gaps import count_max_gap_samples, fill_bin_gaps, find_gaps
from danioflow.motion.movement_steps import MovementSteps, iter_steps
from danioflow.motion.resampling import merge_bins, resample_positions
from danioflow.motion.resolution import (
    Resolution,
    convert_info,
    get_bin_amount,
    get_resolution,
)
from danioflow.motion.steps import peek_cadence
from danioflow.motion.track_arrays import create_animal_column

__all__ = ["MovementSteps", "ReadChunks", "iter_activity", "iter_steps", "resample_tracks"]

type ReadChunks = Callable[[], Iterable[pa.Table]]  # starts at the first chunk on each call

_BATCH_ROWS = 1 << 17


def resample_tracks(
    chunks: Iterable[pa.Table], info: RecordingInfo, resolution: Resolution
) -> Iterator[pa.Table]:
    """Yield the tracks in `chunks` at the frame rate, smoothing and rounding of `resolution`.

    No gap is filled. Resampled tracks have new frame numbers, and no row for a missing position.
    """
    cadence, rows = peek_cadence(chunks, info.animals)
    for part in resample_positions(rows, cadence, info, resolution)[1]:
        yield part.to_table(info.animals)


def iter_activity(
    read_activity: ReadChunks, read_tracks: ReadChunks, info: RecordingInfo, resolution: Resolution
) -> Iterator[pa.Table]:
    """Yield the activity of `info` at `resolution`, in the unit of `convert_info`.

    Short gaps between bins are filled, and marked in an added column, `is_filled`. Each animal's
    bins are in time order, from its first finite bin to its last.
    """
    stored = get_resolution(info)
    is_stored = (stored.interval_s, stored.noise) == (resolution.interval_s, resolution.noise)
    is_from_positions = info.length_unit and info.activity_unit != PIXEL_ACTIVITY_UNIT
    chunks = (
        compute_burst_duration(read_tracks(), info, resolution, fill_seconds=True)
        if is_from_positions and (info.missing or not is_stored)
        else read_activity()
    )
    bin_s, is_amount = convert_info(info, resolution).bin_s, bool(get_bin_amount(info))
    max_gap_count = count_max_gap_samples(info.bin_s)
    batch, row_count = [], 0
    for block in iter_bin_blocks(chunks, info, max_gap_count + 2 * round(bin_s / info.bin_s)):
        start_s, width_s, activity, is_core = insert_missing_bins(block, info.bin_s)
        if (is_filled := np.isnan(activity)).any():
            gaps = find_gaps(is_filled)
            fill_bin_gaps(activity, gaps.take(gaps.size <= max_gap_count), info.bin_s)
            is_filled &= np.isfinite(activity)
        if bin_s != info.bin_s:
            rates = activity / width_s if is_amount else activity
            first, width_s, activity = merge_bins(start_s, width_s, rates, bin_s)
            activity *= width_s if is_amount else 1
            start_s, is_core = start_s[first], is_core[first]
            is_filled = np.logical_and.reduceat(is_filled, first)
        animal = np.full(len(start_s), block.animal)
        batch.append([each[is_core] for each in (animal, start_s, width_s, activity, is_filled)])
        if (row_count := row_count + len(start_s)) >= _BATCH_ROWS:
            yield _build_activity_table(batch, info)
            batch, row_count = [], 0
    if batch:
        yield _build_activity_table(batch, info)


def _build_activity_table(batch: list[list[np.ndarray]], info: RecordingInfo) -> pa.Table:
    animal, *columns = map(np.concatenate, zip(*batch, strict=True))
    names = ["animal", "start_s", "width_s", "activity", "is_filled"]
    return pa.table([create_animal_column(animal, info.animals), *columns], names=names)
