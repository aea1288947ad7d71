"""The values that the trackers and the pipeline exchange."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from danioflow.core.recording import Arena


class Positions(NamedTuple):
    """A chunk of tracks in their final unit. Each array is frames × animals."""

    x: np.ndarray  # NaN where the animal is not detected
    y: np.ndarray
    uncertain: np.ndarray  # whether its identity is ambiguous, or it matches the image poorly
    heading: np.ndarray | None = None  # radians, NaN where unknown
    changed_pixels: np.ndarray | None = None  # of each well, NaN where unknown


class SampleDetections(NamedTuple):
    """The animals in the frame that the preview displays."""

    luma: np.ndarray
    labels: Sequence[str]  # empty for an animal whose identity is unknown in this frame
    positions: np.ndarray  # x + iy in px; NaN where the animal is not detected
    flags: dict[str, str]
    masks: tuple[Arena, ...] = ()  # ignored regions, in px


class TrackStatistics:
    """Running totals over the chunks of one recording."""

    def __init__(self, animals: Sequence[str]) -> None:
        self._animals = animals
        self._minima, self._maxima = np.full((2, 2, len(animals)), np.nan)  # of x and y
        self.frame_count, self.last_time_s = 0, 0.0
        self.detection_counts = np.zeros(len(animals), np.int64)
        self.uncertain_count = 0
        self.uncertain_times_s: set[int] = set()

    def add_chunk(self, times_s: np.ndarray, positions: Positions) -> None:
        """Accumulate `positions`, whose frames are at `times_s`."""
        x, y, uncertain = positions[:3]
        self._minima = np.fmin(self._minima, [np.fmin.reduce(x), np.fmin.reduce(y)])
        self._maxima = np.fmax(self._maxima, [np.fmax.reduce(x), np.fmax.reduce(y)])
        self.frame_count, self.last_time_s = self.frame_count + len(times_s), float(times_s[-1])
        self.detection_counts += np.isfinite(x).sum(axis=0)
        self.uncertain_count += int(uncertain.sum())
        self.uncertain_times_s.update(times_s[uncertain.any(axis=1)].astype(int).tolist())

    def get_flags(self) -> dict[str, str]:
        """Flag animals that were never detected as `empty`, and motionless ones as `still`."""
        is_motionless = (self._minima == self._maxima).all(axis=0)
        return {
            name: "still" if self.detection_counts[index] else "empty"
            for index, name in enumerate(self._animals)
            if is_motionless[index] or not self.detection_counts[index]
        }


def format_measured_settings(
    is_bright: bool, threshold: float, body_length_px: float, min_step_px: float
) -> dict[str, float | str]:
    """Return the entries of `Info.measured` that plates and tanks share, by config key."""
    return {
        "polarity": "pale" if is_bright else "dark",
        "threshold": round(threshold, 1),
        "body_length_px": round(body_length_px, 1),
        "min_step_px": round(min_step_px, 2),
    }
