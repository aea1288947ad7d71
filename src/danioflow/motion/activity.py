"""Burst duration (Liu et al. 2017): the fraction of each second's frames with movement."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.io.store import ACTIVITY_SCHEMA, CHUNK_ROWS
from danioflow.motion.movement_steps import MovementSteps, iter_steps
from danioflow.motion.noise import estimate_noise
from danioflow.motion.resolution import Resolution, get_resolution, pool_noise
from danioflow.motion.settings import ActivitySettings
from danioflow.motion.steps import peek_cadence
from danioflow.motion.track_arrays import create_animal_column

MAX_ACTIVITY_BINS = 150_000_000  # 96 wells for 18 days
TIME_TOLERANCE_S = 1e-6  # a frame at 0.9999999 s belongs to second 1


def calibrate_movement(
    chunks: Iterable[pa.Table], info: RecordingInfo, settings: ActivitySettings | None = None
) -> RecordingInfo:
    """Return `info` with the sample interval, noise and movement thresholds of its track `chunks`.

    A threshold in `settings` replaces the noise. Our tracker's resting positions are constant, so
    a video has none.
    """
    cadence, rows = peek_cadence(chunks, info.animals)
    info = replace(info, sample_interval_s=cadence.interval_s)
    if settings and settings.threshold is not None:
        return replace(info, movement_threshold=settings.threshold)
    if info.format == "video":
        return info
    noise = estimate_noise(rows, info, cadence)
    pooled = pool_noise(noise.values())
    return replace(
        info, noise=noise, movement_threshold=pooled.step, travel_threshold=pooled.travel or None
    )


def compute_burst_duration(
    chunks: Iterable[pa.Table],
    info: RecordingInfo,
    resolution: Resolution | None = None,
    *,
    fill_seconds: bool = False,
) -> Iterator[pa.Table]:
    """Yield activity, one row for each animal and second, from the tracks in `chunks`.

    `info` comes from `calibrate_movement`, and has the default `resolution`. A step counts in the
    second in which it ends, and in any seconds without a frame that it spans. Activity is the
    fraction of steps that are movement. It is NaN in a second without an observed step, unless
    `fill_seconds` is set and the gap model fills it.
    """
    end_s = math.ceil(info.duration_s - TIME_TOLERANCE_S)
    validate_bin_count(end_s, len(info.animals))
    parts, first_s = [], 0
    for steps in iter_steps(chunks, info, resolution or get_resolution(info)):
        start_s = math.floor(steps.from_s[0] + TIME_TOLERANCE_S)
        first_s = min(first_s, start_s)
        validate_bin_count(end_s - first_s, len(info.animals))
        start_s = min(start_s, end_s - 1)
        parts.append((steps.animal[0], start_s, _count_steps(steps, start_s, end_s)))
    bin_count = max(end_s - first_s, 1)
    counts = np.zeros((3, len(info.animals), bin_count), np.uint16)
    while parts:
        animal, start_s, part = parts.pop()
        offset = max(start_s - first_s, 0)
        counts[:, animal, offset : offset + part.shape[1]] += part
    step_counts, moving_counts, observed_counts = counts.reshape(3, -1)
    if not fill_seconds:
        step_counts[observed_counts == 0] = 0
    yield from iter_activity_tables(moving_counts, step_counts, info, first_s)


def iter_activity_tables(
    active_counts: np.ndarray, total_counts: np.ndarray, info: RecordingInfo, first_s: int
) -> Iterator[pa.Table]:
    """Yield the ratio of the counts, which are flattened animals × seconds from `first_s`."""
    bin_count = len(total_counts) // max(len(info.animals), 1)
    for start in range(0, len(total_counts), CHUNK_ROWS):
        totals = total_counts[start : start + CHUNK_ROWS]
        animal, second = np.divmod(start + np.arange(len(totals)), bin_count)
        starts_s = second + float(first_s)
        remaining_s = info.duration_s - starts_s
        activity = active_counts[start : start + CHUNK_ROWS] / np.where(totals, totals, np.nan)
        width_s = np.where(remaining_s > 1 - TIME_TOLERANCE_S, 1.0, remaining_s)
        columns = [create_animal_column(animal, info.animals), starts_s, width_s, activity]
        yield pa.table(columns, schema=ACTIVITY_SCHEMA)


def validate_bin_count(bin_count: int, animal_count: int) -> None:
    """Raise InputError if `bin_count` seconds of `animal_count` animals exceed the limit."""
    if bin_count * animal_count > MAX_ACTIVITY_BINS:
        raise InputError(
            f"{animal_count} animals over {bin_count:,} s make more than "
            f"{MAX_ACTIVITY_BINS:,} bins of activity; check that times are seconds from the start, "
            "or split the recording"
        )


def _count_steps(steps: MovementSteps, start_s: int, end_s: int) -> np.ndarray:
    """Return the counts of all, moving and observed `steps` in each second from `start_s`."""
    from_bin, bins = (
        (time_s + (TIME_TOLERANCE_S - start_s)).astype(np.int64).clip(0, end_s - start_s - 1)
        for time_s in (steps.from_s, steps.to_s)
    )
    moving, is_filled = steps.moving, steps.is_filled
    spans = np.maximum(bins - from_bin, 1)
    if spans.max() > 1:  # fewer than one frame a second
        offsets = np.arange(spans.sum()) - np.repeat(np.cumsum(spans) - spans, spans)
        bins = np.repeat(bins, spans) - offsets
        moving, is_filled = np.repeat(moving, spans), np.repeat(is_filled, spans)
    totals = np.bincount(bins)
    moving_counts, filled_counts = (
        np.bincount(bins[mask], minlength=len(totals)) for mask in (moving, is_filled)
    )
    return np.array([totals, moving_counts, totals - filled_counts], np.uint16)
