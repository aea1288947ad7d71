"""Streaming detection of bouts: uninterrupted intervals of movement or of rest."""

from typing import NamedTuple

import numpy as np


class Intervals(NamedTuple):
    """Time intervals, sorted by animal and then by time. Time between two intervals is a gap."""

    animal: np.ndarray
    from_s: np.ndarray
    to_s: np.ndarray
    moving: np.ndarray

    def take(self, index: np.ndarray) -> Intervals:
        """Return the intervals that the integer array or mask `index` selects."""
        return Intervals(*(column[index] for column in self))

    @property
    def duration_s(self) -> np.ndarray:
        return self.to_s - self.from_s


class BoutMerger:
    """Merges adjacent steps or bins with the same `moving` state into bouts. None spans a gap.

    Only each animal's unfinished bout is retained, so memory does not grow with the recording.
    """

    def __init__(self, tolerance_s: float) -> None:
        """Intervals separated by less than `tolerance_s` are adjacent."""
        self.tolerance_s = tolerance_s
        self.unfinished = Intervals(
            *(np.empty(0, dtype) for dtype in (np.uint8, float, float, bool))
        )

    def add(self, intervals: Intervals) -> tuple[Intervals, np.ndarray]:
        """Add the next `intervals`.

        Return the bouts that are now complete, and a mask of those that end in a change of state
        and not at a gap.
        """
        columns = zip(self.unfinished, self._merge_adjacent(intervals), strict=True)
        combined = Intervals(*map(np.concatenate, columns))
        bouts = self._merge_adjacent(combined.take(np.argsort(combined.animal, kind="stable")))
        complete = np.flatnonzero(bouts.animal[1:] == bouts.animal[:-1])
        self.unfinished = bouts.take(np.delete(np.arange(len(bouts.animal)), complete))
        return bouts.take(complete), self._is_adjacent_to_next(bouts)[complete]

    def finish(self) -> tuple[Intervals, np.ndarray]:
        """Return the bouts that the end of the recording truncates, in the format of `add`."""
        return self.unfinished, np.zeros(len(self.unfinished.animal), bool)

    def _is_adjacent_to_next(self, intervals: Intervals) -> np.ndarray:
        same_animal = intervals.animal[1:] == intervals.animal[:-1]
        return same_animal & (intervals.from_s[1:] - intervals.to_s[:-1] < self.tolerance_s)

    def _merge_adjacent(self, intervals: Intervals) -> Intervals:
        if not len(intervals.animal):
            return intervals
        changes_state = intervals.moving[1:] != intervals.moving[:-1]
        ends = np.flatnonzero(
            np.append(~self._is_adjacent_to_next(intervals) | changes_state, True)
        )
        return intervals.take(np.append(0, ends[:-1] + 1))._replace(to_s=intervals.to_s[ends])
