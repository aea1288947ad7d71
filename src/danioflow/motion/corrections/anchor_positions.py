"""A bounded subset of a recording's frames, with the positions of all animals in each."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from danioflow.core.recording import RecordingInfo
from danioflow.io.store import TRACKS_SCHEMA, read_chunks
from danioflow.motion.corrections.apply import compare_to_interval
from danioflow.motion.corrections.row import Correction
from danioflow.motion.track_arrays import concatenate_tracks, to_track_arrays

# Frames times animals, once for the whole recording and once for the boundaries of the rows.
MAX_POSITION_COUNT = 500_000
MIN_WINDOW_FRAMES = 16
INVERSE_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass
class PositionTable:
    """Positions (x + iy) in source units, indexed by animal and frame; NaN in gaps."""

    info: RecordingInfo
    frame: np.ndarray
    time_s: np.ndarray
    position: np.ndarray
    uncertain: np.ndarray

    def compare_to_interval(self, row: Correction) -> np.ndarray:
        """Return for each frame: -1 before the interval of `row`, 0 inside it, 1 after it."""
        return compare_to_interval(row, self.frame, self.time_s, self.info)

    def select_frames(self, index: np.ndarray) -> PositionTable:
        """Return a copy with the frames that the integer array or mask `index` selects."""
        return PositionTable(
            self.info,
            self.frame[index],
            self.time_s[index],
            self.position[:, index],
            self.uncertain[:, index],
        )

    def apply_correction(self, row: Correction) -> None:
        """Apply `row` in place. A `set` row blanks: a typed position is no evidence of identity."""
        animals = np.array([[self.info.animals.index(name)] for name in row.animals])
        inside = self.compare_to_interval(row) == 0
        for values, blank in (self.position, np.nan), (self.uncertain, False):
            values[animals, inside] = (
                values[animals[::-1], inside] if row.action == "swap" else blank
            )

    def interpolate_gaps(self) -> np.ndarray:
        """Return `position` with interior gaps filled: a missing animal often overlaps another."""
        filled = self.position.copy()
        for track in filled:
            present = np.isfinite(track)
            if present.any() and not present.all():
                track[~present] = np.interp(
                    self.frame[~present], self.frame[present], track[present], np.nan, np.nan
                )
        return filled


def get_scale(info: RecordingInfo) -> float:
    """Return the number of source units per unit of the tracks."""
    return info.px_per_mm if info.length_unit == "mm" and info.px_per_mm else 1.0


def read_positions(
    raw_tracks: Path,
    info: RecordingInfo,
    corrections: Sequence[Correction],
    required_frames: Collection[int] = (),
) -> PositionTable:
    """Read `required_frames`, a window at each boundary of a row, and a uniform subset of the rest.

    A recording of up to MAX_POSITION_COUNT positions is read completely.
    """
    animal_count = max(len(info.animals), 1)
    row_count = pq.read_metadata(raw_tracks).num_rows
    fps = info.fps or max(row_count, 1) / animal_count / (info.duration_s or 1)
    fraction = MAX_POSITION_COUNT / max(row_count, info.duration_s * fps * animal_count, 1)
    times_s = _sort_boundaries((row.from_s, row.to_s) for row in corrections)
    frames = _sort_boundaries((row.from_frame, row.to_frame) for row in corrections)
    window_count = max(len(times_s) + len(frames), 1)
    window_frames = max(MAX_POSITION_COUNT / animal_count / window_count / 2, MIN_WINDOW_FRAMES)
    parts = [to_track_arrays(TRACKS_SCHEMA.empty_table(), info.animals)]
    for chunk in read_chunks(raw_tracks):
        rows = to_track_arrays(chunk, info.animals)
        # Unlike a fixed stride, this is uniform for any step and offset of the frame numbers.
        phase = rows.frame * INVERSE_GOLDEN_RATIO
        selected = phase - np.floor(phase) < fraction
        selected |= _is_near(rows.time_s, times_s, window_frames / fps)
        selected |= _is_near(rows.frame, frames, window_frames)
        selected |= np.isin(rows.frame, list(required_frames))
        parts.append(rows.take(selected))
    rows = concatenate_tracks(parts)
    frame, first_index, frame_index = np.unique(rows.frame, return_index=True, return_inverse=True)
    position = np.full((len(info.animals), len(frame)), np.nan, complex)
    uncertain = np.zeros(position.shape, bool)
    position[rows.animal, frame_index] = (rows.x + 1j * rows.y) * get_scale(info)
    uncertain[rows.animal, frame_index] = rows.uncertain
    return PositionTable(info, frame, rows.time_s[first_index], position, uncertain)


def _sort_boundaries(intervals: Iterable[tuple[float | None, float | None]]) -> np.ndarray:
    """Return the distinct ends of `intervals` that are not None, in ascending order."""
    return np.unique([float(end) for interval in intervals for end in interval if end is not None])


def _is_near(values: np.ndarray, sorted_targets: np.ndarray, tolerance: float) -> np.ndarray:
    """Return the mask of `values` within `tolerance` of one of `sorted_targets`."""
    next_target = np.append(sorted_targets, np.inf)[sorted_targets.searchsorted(values - tolerance)]
    return next_target <= values + tolerance
