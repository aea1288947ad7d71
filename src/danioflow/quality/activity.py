"""A recording's activity by animal and by time, in one pass and bounded memory."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from danioflow.core.recording import RecordingInfo

_MAX_TIMELINE_COLUMNS = 240


class MeanActivity(NamedTuple):
    """The mean over animals in each of the recording's bins."""

    start_s: float
    bin_s: float
    means: np.ndarray  # NaN where no animal has data
    moving_animal_count: int


def summarise_activity(
    chunks: Iterable[pa.Table], info: RecordingInfo
) -> tuple[pd.DataFrame, pd.DataFrame, MeanActivity]:
    """Return three summaries of the activity `chunks` of the recording `info`, in its unit.

    The first has activity, last_moved_s and lost_percent for each of `info.animals`. The second is
    the timeline, with a row for each animal and a column for each start time in seconds.
    """
    nonempty_chunks = filter(len, chunks)
    first_chunk = next(nonempty_chunks)
    origin_s, animal_count = pc.min(first_chunk["start_s"]).as_py(), len(info.animals)
    bin_count = max(1, math.ceil((info.duration_s - origin_s) / info.bin_s - 0.1))
    stride = math.ceil(bin_count / _MAX_TIMELINE_COLUMNS)
    column_count = math.ceil(bin_count / stride)
    # Each has a row of activity totals and a row of counts.
    cell_sums, bin_sums = np.zeros((2, animal_count * column_count)), np.zeros((2, bin_count))
    covered_s, last_moved_s = np.zeros(animal_count), np.full(animal_count, np.nan)
    names = pa.array(info.animals, pa.string())
    for chunk in chain([first_chunk], nonempty_chunks):
        rows = chunk.filter(pc.is_finite(chunk["activity"]))
        animal = pc.index_in(rows["animal"], names).to_numpy().astype(np.intp)
        start_s, width_s, activity = (rows[name].to_numpy() for name in rows.column_names[1:])
        covered_s += np.bincount(animal, width_s, animal_count)
        np.fmax.at(last_moved_s, animal[activity > 0], (start_s + width_s)[activity > 0])
        bin_position = (start_s + width_s / 2 - origin_s) / info.bin_s
        bin_index = bin_position.astype(np.intp).clip(0, bin_count - 1)
        is_full = width_s >= 0.9 * info.bin_s  # a sum over a short last bin would resemble rest
        cell_index = animal * column_count + bin_index // stride
        for sums, index in ((cell_sums, cell_index), (bin_sums, bin_index)):
            sums += [
                np.bincount(index, row, sums.shape[1]) for row in (activity * is_full, is_full)
            ]

    totals, counts = cell_sums.reshape(2, animal_count, column_count)
    starts_s = (origin_s + np.arange(column_count) * stride * info.bin_s).round(6)
    # An export may begin long after time 0, and a short last bin may be alone in its column.
    filled_columns = np.flatnonzero(counts.sum(axis=0))
    span = slice(filled_columns[0], filled_columns[-1] + 1) if len(filled_columns) else slice(None)
    with np.errstate(invalid="ignore"):
        animals = {
            "activity": totals.sum(axis=1) / counts.sum(axis=1),
            "last_moved_s": last_moved_s,
            "lost_percent": 100 * np.maximum(1 - covered_s / (info.duration_s - origin_s), 0),
        }
        timeline = pd.DataFrame(totals / counts, pd.Index(info.animals, name="animal"), starts_s)
        mean_activity = MeanActivity(
            origin_s, info.bin_s, bin_sums[0] / bin_sums[1], np.isfinite(last_moved_s).sum()
        )
    return pd.DataFrame(animals), timeline.iloc[:, span], mean_activity
