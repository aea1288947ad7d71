"""Sums over streams of batches, for each animal and span of time, in bounded memory."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from danioflow.endpoints.inputs import Input, Sum
from danioflow.motion.bouts import Intervals

type Span = tuple[float, float]  # from and to, in seconds


class Accumulator:
    """Accumulates the sums among `inputs` in each segment between consecutive edges of `spans`."""

    def __init__(
        self, inputs: Iterable[Input], spans: Iterable[Sequence[float]], animal_count: int
    ) -> None:
        self.sums = [each for each in dict.fromkeys(inputs) if isinstance(each, Sum)]
        self.edges = np.unique([-math.inf, *(edge for span in spans for edge in span), math.inf])
        self.animal_count = animal_count
        self.streams: set[type] = set()  # of the batches so far
        self.segment_totals: dict[Input, np.ndarray] = defaultdict(
            lambda: np.zeros((animal_count, len(self.edges) - 1))
        )

    def add_instants(self, animal: np.ndarray, time_s: np.ndarray, batch: Any) -> None:
        """Add each value of `batch` to the segment of its `animal` that contains its `time_s`."""
        end_index = self.edges.searchsorted(time_s, "right")
        self._add_amounts(animal, end_index, self._evaluate_sums(batch, len(animal)).items())

    def add_intervals(self, intervals: Intervals, batch: Any) -> None:
        """Add each value of `batch` to every segment, times its interval's seconds in it."""
        animal, from_s, to_s = intervals[:3]
        rates = self._evaluate_sums(batch, len(animal))
        if len(animal) and animal[0] == animal[-1]:  # most batches of steps lie in one segment
            segment = self.edges.searchsorted(from_s[0], "right") - 1
            if to_s[-1] <= self.edges[segment + 1]:
                lengths_s = to_s - from_s
                for key, rate in rates.items():
                    self.segment_totals[key][animal[0], segment] += (rate * lengths_s).sum()
                return
        while len(animal):
            end_index = self.edges.searchsorted(from_s, "right")
            edge_s = self.edges.take(end_index)
            length_s = np.minimum(to_s, edge_s) - from_s
            amounts = ((key, rate * length_s) for key, rate in rates.items())
            self._add_amounts(animal, end_index, amounts)
            crossing = np.flatnonzero(to_s > edge_s)
            animal, from_s, to_s = animal[crossing], edge_s[crossing], to_s[crossing]
            rates = {key: rate[crossing] for key, rate in rates.items()}

    def compute_total(self, key: Input, spans: Sequence[Span]) -> np.ndarray:
        """Return each animal's total of the sum `key` over `spans`, whose ends must be edges."""
        bounds = np.searchsorted(self.edges, np.reshape(spans, (-1, 2)))
        parts = (self.segment_totals[key][:, start:stop].sum(axis=1) for start, stop in bounds)
        return sum(parts, np.zeros(self.animal_count))

    def compute_totals(self, spans: Sequence[Span]) -> dict[Input, Any]:
        """Return the totals over `spans` of the sums whose streams the recording has."""
        return {
            key: self.compute_total(key, spans) for key in self.sums if key.stream in self.streams
        }

    def _evaluate_sums(self, batch: Any, row_count: int) -> dict[Input, np.ndarray]:
        self.streams.add(type(batch))
        return {
            key: np.broadcast_to(key.get_values(batch) if key.get_values else 1.0, row_count)
            for key in self.sums
            if key.stream is type(batch)
        }

    def _add_amounts(
        self, animal: np.ndarray, end_index: np.ndarray, amounts: Iterable[tuple[Input, np.ndarray]]
    ) -> None:
        """Add to the segments that end at the edges `end_index`.

        Consecutive rows mostly share a segment, and summing those first is fastest.
        """
        is_start = np.ones(len(animal), bool)
        is_start[1:] = (animal[1:] != animal[:-1]) | (end_index[1:] != end_index[:-1])
        starts = np.flatnonzero(is_start)
        for key, amount in amounts:
            subtotals = np.add.reduceat(amount, starts, dtype=float)
            np.add.at(self.segment_totals[key], (animal[starts], end_index[starts] - 1), subtotals)
