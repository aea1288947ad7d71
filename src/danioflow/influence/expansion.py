"""The paper's choice of interval and bins from expansion rates: a reconstruction.

The two series trace a path through N by N boxes. The points of a box, at most δ apart, are at most
Δ apart after a time t, and then cover an area A. Over the boxes, e1 is the mean of log(Δ/δ)/t and
e2 that of log(A/ε²)/t. The path's memory is T = log(N)/e1, and the best t and N are those for
which the number of boxes that a window of T visits is nearest to that of the entire path.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from msgspec.structs import replace

from danioflow.influence.reference_method import (
    SWEEP_BIN_COUNTS,
    bin_values,
    extract_pair_series,
    select_sweep_intervals,
)
from danioflow.influence.series import compute_stride, round_to_frames
from danioflow.influence.summary import Scale, Trial
from danioflow.motion.sampling import SampledPositions

# The largest width of a set along these directions is within 2% of its diameter.
_ANGLES = np.arange(8) * np.pi / 8
_MIN_STEP_S = 0.06
_COLUMNS = ["interval_s", "bins", "e1", "e2", "memory_s", "boxes", "boxes_within", "mismatch"]


def build_expansion_table(
    trials: Iterable[tuple[Trial, SampledPositions]], scale: Scale
) -> pd.DataFrame:
    """Return the expansion rates of each pair in `trials`, by interval and bin count.

    `scale` gives the variable and axis. `chosen` marks each pair's row of lowest `mismatch`.
    """
    rows = []
    for trial, frames in trials:
        step_s = round_to_frames(_MIN_STEP_S, frames.step_s)
        for pair in trial.list_pairs():
            points, run_length = extract_pair_series(
                frames, *pair, replace(scale, interval_s=step_s)
            )
            rates = list(
                compute_expansion_rates(points, run_length, step_s, select_sweep_intervals(frames))
            )
            best = min(rates, key=lambda row: row[-1], default=None)
            rows += [(trial.recording, *pair, *row, row is best) for row in rates]
    return pd.DataFrame(rows, columns=["recording", "source", "target", *_COLUMNS, "chosen"])


def compute_expansion_rates(
    points: np.ndarray, run_length: np.ndarray, step_s: float, intervals_s: Iterable[float]
) -> Iterator[tuple[float, ...]]:
    """Yield a row of `_COLUMNS` for each bin count and each of `intervals_s`; rates are per second.

    `points` has two columns from -1 to 1 and a row every `step_s`, and `run_length` is as in
    `Series`. A scale at which the points do not diverge has no row.
    """
    projections = points @ np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
    strides = {interval_s: compute_stride(interval_s, step_s) for interval_s in intervals_s}
    for bin_count in SWEEP_BIN_COUNTS.tolist():
        box = np.ravel_multi_index(tuple(bin_values(points, bin_count)), (bin_count, bin_count))
        box_order, visited_boxes = np.argsort(box, kind="stable"), box[run_length >= 0]
        box_count = len(np.unique(visited_boxes))
        for interval_s, stride in strides.items():
            ends = box_order[box_order < len(box) - stride] + stride
            ends = ends[run_length[ends] >= stride]
            growth = _measure_log_growth(projections, box, bin_count**2, ends - stride, ends)
            e1, e2 = growth / (stride * step_s)
            if e1 > 1e-9:
                memory_s = np.log(bin_count) / e1
                window_count = _count_boxes_per_window(visited_boxes, round(memory_s / step_s))
                mismatch = 1 - window_count / box_count
                yield interval_s, bin_count, e1, e2, memory_s, box_count, window_count, mismatch


def _measure_log_growth(
    projections: np.ndarray, box: np.ndarray, grid_size: int, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """Return the means of log(Δ/δ) and log(A/ε²) over the boxes, or zeros if no box has a diameter.

    `starts` and `ends` index each transition's samples, sorted by the `box` in which it starts.
    """
    origins, offsets = np.unique(box[starts], return_index=True)
    before, after = (
        (np.maximum.reduceat(rows, offsets) - np.minimum.reduceat(rows, offsets)).max(axis=1)
        for rows in (projections[starts], projections[ends])
    )
    if not (has_diameter := (before > 0) & (after > 0)).any():
        return np.zeros(2)
    areas = np.bincount(np.unique(box[starts] * grid_size + box[ends]) // grid_size)[origins]
    ratios = after[has_diameter] / before[has_diameter], areas[has_diameter]
    return np.array([np.log(ratio).mean() for ratio in ratios])


def _count_boxes_per_window(boxes: np.ndarray, window_size: int) -> float:
    """Return the mean number of distinct `boxes` in a window of `window_size` samples."""
    window_size = min(max(1, window_size), len(boxes))
    windows = np.sort(boxes[: len(boxes) // window_size * window_size].reshape(-1, window_size))
    return float(np.count_nonzero(np.diff(windows)) / len(windows) + 1)
