"""One animal's consecutive bins of activity, with a row for each missing bin."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from danioflow.core.recording import RecordingInfo
from danioflow.motion.blocks import Block, iter_blocks
from danioflow.motion.gaps import count_max_gap_samples
from danioflow.motion.track_arrays import encode_animals


class Bins(NamedTuple):
    start_s: np.ndarray
    width_s: np.ndarray
    activity: np.ndarray  # NaN in a gap
    is_core: np.ndarray  # the other bins belong to the adjacent blocks


def iter_bin_blocks(
    chunks: Iterable[pa.Table], info: RecordingInfo, margin: int
) -> Iterator[Block]:
    """Yield the finite bins in `chunks`, as blocks of start_s, width_s and activity."""

    def select_columns(chunk: pa.Table) -> list[np.ndarray]:
        columns = [chunk[name].to_numpy() for name in ("start_s", "width_s", "activity")]
        is_finite = np.isfinite(columns[2]) & (columns[1] > 0)
        columns.insert(0, encode_animals(chunk, info.animals))
        return columns if is_finite.all() else [column[is_finite] for column in columns]

    return iter_blocks(map(select_columns, chunks), margin)


def insert_missing_bins(block: Block, bin_s: float) -> Bins:
    """Return the bins of `block` with its gaps inserted. One too long to fill gets wider bins."""
    start_s, width_s, activity = block.columns
    is_core = np.zeros(len(start_s), bool)
    is_core[block.core] = True
    gaps_s = np.diff(start_s, append=-np.inf) - width_s
    if not (gaps_s > bin_s / 2).any():
        return Bins(start_s, width_s, activity, is_core)
    counts = (gaps_s / bin_s).round().clip(0, count_max_gap_samples(bin_s) + 1).astype(int)
    source = np.repeat(np.arange(len(counts)), counts + 1)
    offsets = np.arange(len(source)) - (np.cumsum(counts + 1) - counts - 1)[source]
    is_missing, inserted_s = offsets > 0, (gaps_s.clip(min=0) / counts.clip(min=1))[source]
    return Bins(
        start_s[source] + is_missing * (width_s[source] + (offsets - 1) * inserted_s),
        np.where(is_missing, inserted_s, width_s[source]),
        np.where(is_missing, np.nan, activity[source]),
        is_core[source],
    )
