"""Surrogate neighbour speeds, under the null hypothesis that the animals do not interact."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from danioflow.motion.neighbours import find_nearest_neighbours


class _Period(NamedTuple):
    """A tank between two events. All arrays but `tracks` have an item per analysed row."""

    tracks: np.ndarray  # x, y and speed, each with a row per step and a column per animal
    output_index: np.ndarray  # among all analysed rows of the speed table
    step: np.ndarray  # a row of `tracks`
    animal: np.ndarray  # a column of `tracks`
    neighbour: np.ndarray  # the column of the real neighbour


class CircularShifter:
    """Shifts each animal's track circularly in time, within its recording and between events.

    Nearest neighbours are recomputed after a shift, because slow fish stay neighbours for longer
    even by chance. Pairs also stay mutual: a real pair counts each coincidence twice, so a shifted
    pair must too.
    """

    def __init__(self, speeds: pd.DataFrame, lag_steps: int) -> None:
        is_analysed = speeds["trial"] >= 0
        self.row_count, self.lag_steps = int(is_analysed.sum()), lag_steps
        speeds = speeds.assign(output_index=is_analysed.cumsum() - 1)
        groups = speeds.groupby(["recording", "tank", "period"], observed=True, sort=False)
        self.periods = [_build_period(rows, lag_steps) for _, rows in groups]

    def draw_neighbour_speeds(self, rng: np.random.Generator) -> np.ndarray:
        """Shift the tracks by offsets from `rng`; return each analysed row's neighbour speed."""
        surrogates = np.empty(self.row_count)
        for tracks, output_index, step, animal, real_neighbour in self.periods:
            _, step_count, animal_count = tracks.shape
            offsets = rng.integers(0, step_count, (animal_count,))
            source_steps = (np.arange(step_count)[:, None] + offsets) % step_count
            x, y, speed = tracks[:, source_steps, np.arange(animal_count)]
            shifted_step = (step - offsets[animal]) % step_count
            nearest = find_nearest_neighbours(x, y).column[shifted_step, animal]
            nearest = np.where(nearest < 0, real_neighbour, nearest)  # if all others are missing
            surrogates[output_index] = speed[shifted_step - self.lag_steps, nearest]
        return surrogates


def _build_period(rows: pd.DataFrame, lag_steps: int) -> _Period:
    """Pivot one period's `rows` of the speed table, with `lag_steps` extra steps at the start."""
    step, animal, neighbour = rows[["tick", "column", "neighbour"]].to_numpy(np.int32).T
    step = step - step.min() + lag_steps
    tracks = np.full((3, step.max() + 1, max(animal.max(), neighbour.max()) + 1), np.nan)
    tracks[:, step, animal] = rows[["x", "y", "speed"]].to_numpy().T
    is_analysed = rows["trial"].to_numpy() >= 0
    rows, step = rows[is_analysed], step[is_analysed]
    animal, neighbour = animal[is_analysed], neighbour[is_analysed]
    tracks[2, step - lag_steps, neighbour] = rows["neighbour_speed"]  # some precede the period
    for speed in tracks[2].T:  # fill gaps with the same animal's speeds, so every shift gives one
        if 0 < (is_missing := np.isnan(speed)).sum() < len(speed):
            speed[is_missing] = np.resize(speed[~is_missing], is_missing.sum())
    return _Period(tracks, rows["output_index"].to_numpy(), step, animal, neighbour)
