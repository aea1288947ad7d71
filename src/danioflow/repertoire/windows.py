"""Cut one recording into windows. Memory grows with the window count, not the frame count."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from danioflow.core.recording import Arena
from danioflow.motion.sampling import stream_positions
from danioflow.repertoire.constants import MEASUREMENTS, MOVING, STATES, STILL, UNTRACKED
from danioflow.repertoire.features import measure_windows

_MAX_BATCH_STEPS = 500_000


class WindowParameters(NamedTuple):
    """These are the same for all recordings of an analysis, so that features are comparable."""

    step_s: float
    step_count: int  # per window
    jitter: float
    min_tracked_fraction: float
    threshold_radius: float | None  # None: each well's own


class WindowRange(NamedTuple):
    """The windows of one recording. A tick is a time in units of `step_s`."""

    first_tick: int
    window_count: int


def cut_windows(
    chunks: Iterable[pa.Table],
    animals: tuple[str, ...],
    wells: Mapping[str, Arena],
    window_range: WindowRange,
    parameters: WindowParameters,
) -> tuple[np.ndarray, pd.DataFrame]:
    """Measure those of a recording's `animals` that are in `wells`, from `chunks` of its tracks.

    Return each window's index in STATES, and the MEASUREMENTS of the moving windows. Both are
    ordered by animal, as in `wells`, and then by time.
    """
    (first_tick, window_count), (step_s, step_count, *_) = window_range, parameters
    buffers = {name: _WindowBuffer(well, window_count, parameters) for name, well in wells.items()}
    last_tick = window_count * step_count
    limits_s = (first_tick + np.array([-1, last_tick + 1])) * step_s
    for segment in stream_positions(chunks, animals, step_s, *limits_s):
        ticks = segment.ticks - first_tick
        in_range = (ticks >= 0) & (ticks <= last_tick)
        if (buffer := buffers.get(animals[segment.animal])) and in_range.any():
            buffer.append(ticks[in_range], segment.values[:, in_range])
    measurements = [np.empty((0, len(MEASUREMENTS)))]
    for buffer in buffers.values():
        buffer.flush(min(buffer.ticks.max(initial=-1) // step_count + 1, window_count))
        measurements += buffer.measurements
    states = np.concatenate([buffer.states for buffer in buffers.values()])
    return states, pd.DataFrame(np.concatenate(measurements), columns=list(MEASUREMENTS))


class _WindowBuffer:
    """Buffers one animal's positions, and measures each window once it is complete."""

    def __init__(self, well: Arena, window_count: int, parameters: WindowParameters) -> None:
        self.well, self.parameters = well, parameters
        self.ticks, self.values = np.empty(0, int), np.empty((3, 0))
        self.next_window, self.heading = 0, np.full(3, np.nan)
        self.states = np.full(window_count, STATES.index(UNTRACKED), np.int8)
        self.measurements: list[np.ndarray] = []

    def append(self, ticks: np.ndarray, values: np.ndarray) -> None:
        """Add `values`, whose rows are x, y and the cumulative missing time, at `ticks`."""
        self.ticks, self.values = np.append(self.ticks, ticks), np.hstack([self.values, values])
        self.flush(ticks[-1] // self.parameters.step_count)

    def flush(self, stop_window: int) -> None:
        """Measure the windows before `stop_window`, and discard their positions."""
        step_s, steps, jitter, min_tracked_fraction, threshold_radius = self.parameters
        while (start := self.next_window) < stop_window:
            self.next_window = stop = min(stop_window, start + _MAX_BATCH_STEPS // steps)
            grid = np.full((3, (stop - start) * steps + 1), np.nan)
            count = np.searchsorted(self.ticks, stop * steps, "right")
            grid[:, self.ticks[:count] - start * steps] = self.values[:, :count]
            x, y, gap_s = np.lib.stride_tricks.sliding_window_view(grid, steps + 1, 1)[:, ::steps]
            is_valid = np.diff(gap_s) <= 1e-6
            rows, is_still = measure_windows(
                x,
                y,
                is_valid,
                step_s,
                self.well,
                threshold_radius or self.well.radius,
                jitter,
                self.heading,
            )
            is_tracked = is_valid.mean(axis=1) >= min_tracked_fraction - 1e-9
            states = np.where(is_still, STATES.index(STILL), STATES.index(MOVING))
            self.states[start:stop][is_tracked] = states[is_tracked]
            self.measurements.append(rows[is_tracked & ~is_still])
            keep_mask = self.ticks >= stop * steps
            self.ticks, self.values = self.ticks[keep_mask], self.values[:, keep_mask]
