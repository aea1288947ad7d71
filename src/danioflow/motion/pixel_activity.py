"""Burst duration from the changed pixels of a plate's video, as ZebraBox computes it."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.io.store import CHANGED_PIXELS
from danioflow.motion.activity import TIME_TOLERANCE_S, iter_activity_tables, validate_bin_count
from danioflow.motion.track_arrays import encode_animals


def compute_pixel_activity(
    chunks: Iterable[pa.Table], info: RecordingInfo, threshold: float
) -> Iterator[pa.Table]:
    """Yield the fraction of each second's frames with more than `threshold` changed pixels.

    Frames without a count are omitted, and a second that has only those is NaN.
    """
    bin_count = max(math.ceil(info.duration_s - TIME_TOLERANCE_S), 1)
    validate_bin_count(bin_count, len(info.animals))
    frame_counts, active_counts = np.zeros((2, len(info.animals) * bin_count), np.uint16)
    for chunk in chunks:
        if CHANGED_PIXELS not in chunk.column_names:
            raise InputError(
                "`activity: {signal: changed_pixels}` needs the tracks' column `changed_pixels`, "
                "which tanks and tracks from earlier versions lack; set `signal: movement` for "
                "this recording under `per_recording`, or restore a plate's video to track it again"
            )
        pixel_counts = chunk[CHANGED_PIXELS].to_numpy()
        seconds = (chunk["time_s"].to_numpy() + TIME_TOLERANCE_S).astype(np.int64)
        bins = encode_animals(chunk, info.animals).astype(np.int64) * bin_count
        bins += seconds.clip(0, bin_count - 1)
        np.add.at(frame_counts, bins[np.isfinite(pixel_counts)], np.uint16(1))
        np.add.at(active_counts, bins[pixel_counts > threshold], np.uint16(1))
    yield from iter_activity_tables(active_counts, frame_counts, info, 0)
