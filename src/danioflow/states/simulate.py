"""Speeds and shoals simulated from the fits of Bode and Seitz (2018), in cm/s at 1 s steps.

Positions are complex numbers x + iy, with a row per time and a column per fish.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from danioflow.core.recording import RecordingInfo
from danioflow.io.store import TrackLoader
from danioflow.states.settings import DEFAULT_FLOOR_FRACTION
from danioflow.study.model import Recording, Selection


class TrueModel(NamedTuple):
    """The generating parameters. This shares no code with the fit that is tested against it."""

    mean: tuple[float, ...]
    sd: tuple[float, ...]
    transition: tuple[tuple[float, ...], ...]

    @property
    def stationary_distribution(self) -> np.ndarray:
        return np.linalg.matrix_power(np.array(self.transition), 4096)[0]

    @property
    def floor(self) -> float:
        """The minimum mean of the social state."""
        weights = self.stationary_distribution[:2]
        return DEFAULT_FLOOR_FRACTION * float(np.average(self.mean, weights=weights))

    def to_dict(self) -> dict[str, float]:
        """Return the parameters under the names that `SpeedFit.parameters` uses."""
        transitions = np.ndenumerate(self.transition) if len(self.sd) > 1 else ()
        return (
            {f"mean_{state}": mean for state, mean in enumerate(self.mean, 1)}
            | {f"sd_{state}": sd for state, sd in enumerate(self.sd, 1)}
            | {f"p_{i + 1}{j + 1}": float(p) for (i, j), p in transitions}
        )


# Tables S1 and S2, by model.
GUPPY = {
    1: TrueModel((2.31,), (2.92,), ((1.0,),)),
    2: TrueModel((3.05, 0.22), (2.40, 0.30), ((0.98, 0.02), (0.06, 0.94))),
    3: TrueModel(
        (2.96, 0.20), (2.34, 0.27, 1.24), ((0.95, 0.01, 0.04), (0.05, 0.95, 0), (0.44, 0, 0.56))
    ),
}
STICKLEBACK = {
    1: TrueModel((11.60,), (8.33,), ((1.0,),)),
    2: TrueModel((15.67, 6.38), (4.58, 5.21), ((0.94, 0.06), (0.06, 0.94))),
    3: TrueModel(
        (14.45, 5.59),
        (4.06, 4.92, 3.20),
        ((0.75, 0.01, 0.24), (0.02, 0.86, 0.12), (0.14, 0.07, 0.79)),
    ),
}


def _draw_states(
    truth: TrueModel, step_count: int, animal_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return states numbered from 0, with a row per step and a column per animal."""
    states = np.empty((step_count, animal_count), int)
    cdf = np.cumsum(truth.stationary_distribution)[:-1]
    transition_cdfs = np.cumsum(truth.transition, axis=1)[:, :-1]
    for step, uniform in enumerate(rng.random((step_count, animal_count, 1))):
        states[step] = (uniform > cdf).sum(axis=1)
        cdf = transition_cdfs[states[step]]
    return states


def _draw_speeds(
    truth: TrueModel, states: np.ndarray, neighbour: np.ndarray | float, rng: np.random.Generator
) -> np.ndarray:
    """Return a speed for each of `states`. The social state's mean is the speed `neighbour`."""
    state_mean = np.take(truth.mean, states, mode="clip")
    mean = np.where(states == 2, np.maximum(neighbour, truth.floor), state_mean)
    variance = np.take(truth.sd, states) ** 2
    return rng.gamma(mean**2 / variance, variance / mean)


def simulate_speeds(
    species: dict[int, TrueModel],
    model: int,
    step_count: int,
    animal_count: int,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Return `speed`, `neighbour` and `segment` for `fit_speed_model`, with a segment per animal.

    The animals follow `species[model]`, and their neighbours independently follow model 2.
    """
    size = step_count, animal_count
    neighbour = _draw_speeds(species[2], _draw_states(species[2], *size, rng), 0, rng)
    speed = _draw_speeds(species[model], _draw_states(species[model], *size, rng), neighbour, rng)
    segment = np.repeat(np.arange(animal_count), step_count)
    return {"speed": speed.T.ravel(), "neighbour": neighbour.T.ravel(), "segment": segment}


def simulate_shoal(
    truth: TrueModel,
    step_count: int,
    fish_count: int,
    rng: np.random.Generator,
    radius_cm: float = 60.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Return `step_count` + 1 positions of each fish in a circular tank, and each step's state.

    A social fish matches its nearest neighbour's speed in the same step. If social fish are each
    other's neighbours, the first of them matches the other's previous step.
    """
    states = _draw_states(truth, step_count, fish_count, rng)
    positions = np.empty((step_count + 1, fish_count), complex)
    distance = 0.8 * radius_cm * np.sqrt(rng.random(fish_count))
    positions[0] = distance * np.exp(2j * np.pi * rng.random(fish_count))
    heading, speed = 2 * np.pi * rng.random(fish_count), np.full(fish_count, truth.mean[0])
    independent_speeds, floor = _draw_speeds(truth, states, 0, rng), truth.floor
    for step, (position, is_social) in enumerate(zip(positions, states == 2, strict=False)):
        speed = np.where(is_social, speed, independent_speeds[step])
        if is_social.any():
            distances = np.abs(position - position[:, None]) + np.diag([np.inf] * fish_count)
            nearest = distances.argmin(axis=1)
            for fish in sorted(np.flatnonzero(is_social), key=lambda i: is_social[nearest[i]]):
                mean, variance = max(speed[nearest[fish]], floor), truth.sd[2] ** 2
                speed[fish] = rng.gamma(mean**2 / variance, variance / mean)
        heading = heading + rng.normal(0, 0.4, fish_count)
        inward = np.angle(-position) + rng.uniform(-0.7, 0.7, fish_count)
        is_outside = np.abs(position + speed * np.exp(1j * heading)) > radius_cm
        heading = np.where(is_outside, inward, heading)
        positions[step + 1] = position + speed * np.exp(1j * heading)
    return positions, states


def interpolate_frames(positions: np.ndarray, fps: int) -> np.ndarray:
    """Linearly interpolate `positions`, which are 1 s apart, to `fps` frames per second."""
    seconds, time_s = np.arange(len(positions)), np.arange((len(positions) - 1) * fps + 1) / fps
    return np.column_stack([np.interp(time_s, seconds, track) for track in positions.T])


def build_shoal_tracks(positions: np.ndarray, fps: int = 1) -> pd.DataFrame:
    """Return a table of `animal, time_s, x, y` at `fps`, from `positions` that are 1 s apart."""
    return _build_track_table(interpolate_frames(positions, fps), fps)


def _build_track_table(positions: np.ndarray, fps: int) -> pd.DataFrame:
    time_s = np.arange(len(positions)) / fps
    return pd.concat(
        pd.DataFrame({"animal": f"fish{fish}", "time_s": time_s, "x": track.real, "y": track.imag})
        for fish, track in enumerate(positions.T, 1)
    )


def build_study(
    shoals: Sequence[np.ndarray], fps: int = 1
) -> tuple[Selection, dict[str, RecordingInfo], TrackLoader]:
    """Return the inputs of `measure_speeds` for `shoals`: each tank's positions at `fps`."""
    infos, chunks = {}, {}
    for number, positions in enumerate(shoals, 1):
        tracks, name = _build_track_table(positions, fps), f"tank{number}"
        animals = tuple(tracks["animal"].unique())
        infos[name] = RecordingInfo(
            "tracks", animals, len(positions) / fps, fps=fps, length_unit="cm"
        )
        tracks = tracks.assign(frame=(tracks["time_s"] * fps).round().astype(int), uncertain=False)
        chunks[name] = [pa.Table.from_pandas(tracks)]
    recordings = tuple(Recording(name, name, vessel="tank") for name in infos)
    return Selection("states", recordings), infos, chunks.__getitem__
