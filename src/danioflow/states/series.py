"""A validated series of speeds, which is the input of every fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from danioflow.core.errors import InputError
from danioflow.states.forward_backward import Observations
from danioflow.states.settings import DEFAULT_FLOOR_FRACTION

MIN_POSITIVE_SPEEDS = 20


@dataclass(frozen=True)
class SpeedSeries:
    """Speeds at consecutive steps. The Markov chain restarts at each segment."""

    speed: np.ndarray  # NaN has likelihood 1
    neighbour: np.ndarray | None  # the neighbour's speed, finite wherever `speed` is
    segment_edges: np.ndarray  # the start of each segment, and the end of the last
    floor: float  # the minimum mean of the social state

    @classmethod
    def from_arrays(
        cls,
        speed: ArrayLike,
        neighbour: ArrayLike | None = None,
        segment: ArrayLike | None = None,
        floor: float | None = None,
    ) -> SpeedSeries:
        """Validate the arguments of `fit_speed_model`, and raise InputError if one is invalid."""
        speed = _parse_speeds(speed, "speed")
        neighbour = None if neighbour is None else _parse_speeds(neighbour, "neighbour")
        segment = np.zeros(len(speed)) if segment is None else np.asarray(segment)
        for name, column in (("neighbour", neighbour), ("segment", segment)):
            if column is not None and column.shape != speed.shape:
                raise InputError(f"{name} has {column.size} values, but speed has {speed.size}")
        if pd.isna(segment).any():
            raise InputError("segment has missing values; give every speed a segment label")
        if neighbour is not None:
            speed[np.isnan(neighbour)] = np.nan
        if len(positive := speed[speed > 0]) < MIN_POSITIVE_SPEEDS:
            raise InputError(
                f"only {len(positive)} speeds are above zero, and a fit needs "
                f"{MIN_POSITIVE_SPEEDS}; give it more animals or a longer time"
            )
        if positive.std() < 0.01 * positive.mean():
            raise InputError(
                f"all speeds above zero are {positive.mean():.3g}, so they have no states"
            )
        if floor is not None and not 0 < floor < np.inf:
            raise InputError(f"floor must be a speed above zero, not {floor}")
        floor = floor or DEFAULT_FLOOR_FRACTION * float(np.nanmean(speed))
        return cls(speed, neighbour, find_run_edges(segment), floor)

    @classmethod
    def from_table(cls, speeds: pd.DataFrame, floor: float | None) -> SpeedSeries:
        """Build the series from analysed rows of the speed table (see speeds.py)."""
        neighbour = speeds.get("neighbour_speed")
        return cls.from_arrays(speeds["speed"], neighbour, label_segments(speeds), floor)

    @cached_property
    def positive_speeds(self) -> np.ndarray:
        return self.speed[self.speed > 0]

    @cached_property
    def mode(self) -> tuple[float, float]:
        """The most frequent positive speed, and the fraction of positive speeds that equal it."""
        values, counts = np.unique(self.positive_speeds.astype(np.float32), return_counts=True)
        counts[values == 0] = 0  # these underflow in float32
        return float(values[counts.argmax()]), counts.max() / len(self.positive_speeds)

    @property
    def observation_count(self) -> int:
        return int(np.isfinite(self.speed).sum())

    @cached_property
    def has_zeros(self) -> bool:
        return bool((self.speed == 0).any())

    @property
    def social_mean(self) -> np.ndarray:
        assert self.neighbour is not None
        return np.fmax(self.neighbour, self.floor)

    def to_observations(self, model: int) -> Observations:
        """Precompute the terms that the likelihood of `model` needs."""
        log_speed = np.log(np.where(self.speed > 0, self.speed, 1.0))
        log_square = exponent = np.empty(0)
        if model == 3:
            mean = self.social_mean
            log_square = 2 * np.log(mean)
            exponent = mean * (mean * (log_speed - 0.5 * log_square + 1) - self.speed)
        return Observations(
            self.speed, log_speed, log_square, exponent, self.segment_edges, self.has_zeros
        )

    def subsample(self, block_count: int, block_length: int) -> SpeedSeries:
        """Return `block_count` evenly spaced blocks of `block_length` steps, as new segments."""
        starts = np.linspace(0, len(self.speed) - block_length, block_count).astype(int)
        rows = (starts[:, None] + np.arange(block_length)).ravel()
        block_edges = block_length * np.arange(block_count)
        edges = np.union1d(np.searchsorted(rows, self.segment_edges), block_edges)
        neighbour = None if self.neighbour is None else self.neighbour[rows]
        return SpeedSeries(self.speed[rows], neighbour, edges, self.floor)


def find_run_edges(labels: np.ndarray) -> np.ndarray:
    """Return the start of each run of equal `labels`, and the end of the last."""
    return np.flatnonzero(np.concatenate([[True], labels[1:] != labels[:-1], [True]]))


def label_segments(speeds: pd.DataFrame) -> np.ndarray:
    """Return a segment number for each row of `speeds`. Each trial and each gap starts one."""
    is_consecutive = (np.diff(speeds["trial"]) == 0) & (np.diff(speeds["tick"]) == 1)
    return np.append(0, np.cumsum(~is_consecutive))[: len(speeds)]


def _parse_speeds(values: ArrayLike, name: str) -> np.ndarray:
    """Return a float copy of `values`. Errors refer to the argument as `name`."""
    try:
        speeds = np.array(values, dtype=float)
    except TypeError, ValueError:
        raise InputError(f"{name} must be numbers, with NaN for a missing value") from None
    if speeds.ndim != 1:
        raise InputError(
            f"{name} must be one column; concatenate the animals, and label each in `segment`"
        )
    if len(invalid := np.flatnonzero((speeds < 0) | np.isinf(speeds))):
        raise InputError(
            f"{name} is {speeds[invalid[0]]:g} at position {invalid[0]}; a speed must be finite "
            "and non-negative, or NaN if it is missing"
        )
    return speeds
