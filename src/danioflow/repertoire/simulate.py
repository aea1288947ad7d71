"""Simulated larvae with a known behaviour in each window: bouts, or continuous random walks."""

import cmath
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from danioflow.core.plates import STANDARD_PLATES
from danioflow.motion.wells import WELL_RADIUS_MM

WINDOW_S = 5.2


class Behaviour(NamedTuple):
    """The medians of a bout's parameters. They are log-normal, so every feature is skewed."""

    length_mm: float
    duration_s: float
    pause_s: float
    turn_deg: float  # to either side, at the start of the bout
    log_sd: float = 0.25  # the SD of their logarithms


# The four behaviours that Zhang et al. 2013 name.
BEHAVIOURS = {
    "slow scoot": Behaviour(0.8, 0.35, 0.35, 8),
    "move and stop": Behaviour(3.5, 0.6, 2.6, 20),
    "routine turn": Behaviour(1.9, 0.25, 0.55, 85),
    "burst swim": Behaviour(7.0, 0.25, 0.45, 35),
}


def simulate_tracks(
    plans: Mapping[str, Sequence[Behaviour | None]],
    rng: np.random.Generator,
    *,
    arena: str = "plate24",
    fps: float = 10,
    jitter_mm: float = 0.01,
    animal_log_sd: float = 0.08,
) -> pd.DataFrame:
    """Return `animal, frame, time_s, x, y` in mm, for larvae that swim in bouts.

    `plans` holds each well's behaviour in each window, where None is stillness. `jitter_mm` is the
    SD of the position noise, and `animal_log_sd` the between-animal SD of the logarithm of bout
    length. The paths do not depend on `fps`.
    """
    plate, tables = STANDARD_PLATES[arena], []
    radius_mm = 0.97 * WELL_RADIUS_MM[plate.rows * plate.columns]
    paths = {
        well: _simulate_path(plan, radius_mm, math.exp(rng.normal(0, animal_log_sd)), rng)
        for well, plan in plans.items()
    }
    for well, path in paths.items():
        times_s = np.arange(round(len(plans[well]) * WINDOW_S * fps) + 1) / fps
        track = _build_track(arena, well, np.interp(times_s, *path), fps)
        track[["x", "y"]] += rng.normal(0, jitter_mm, (2, len(times_s))).T
        tables.append(track)
    return pd.concat(tables, ignore_index=True)


def simulate_random_walks(
    speeds_mm_s: np.ndarray,
    turns_deg: np.ndarray,
    move_probabilities: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return tracks at 10 fps of random walks without bouts, reflected at a 24-well plate's walls.

    Each array has a row for each well and a column for each window. `turns_deg` is the SD of the
    turn per frame, and `move_probabilities` the probability of moving in a frame.
    """
    fps, radius_mm = 10, WELL_RADIUS_MM[24]
    speed, turn, probability = (
        np.repeat(values, round(WINDOW_S * fps), axis=1).T
        for values in (speeds_mm_s, turns_deg, move_probabilities)
    )
    steps = speed / fps * rng.gamma(8, 1 / 8, speed.shape) * (rng.random(speed.shape) < probability)
    rotations = np.exp(1j * np.radians(rng.normal(0, turn)) * (steps > 0))
    positions = np.zeros((len(steps) + 1, len(speeds_mm_s)), complex)
    heading = np.exp(1j * rng.uniform(0, math.tau, len(speeds_mm_s)))
    for frame, step in enumerate(steps.clip(0, radius_mm)):
        heading *= rotations[frame]
        hits_wall = abs(positions[frame] + step * heading) > radius_mm
        angles = np.angle(positions[frame, hits_wall]) + rng.uniform(-1, 1, hits_wall.sum())
        heading[hits_wall] = -np.exp(1j * angles)
        positions[frame + 1] = positions[frame] + step * heading
    paths = zip(STANDARD_PLATES["plate24"].wells, positions.T, strict=False)
    return pd.concat([_build_track("plate24", *path, fps) for path in paths], ignore_index=True)


def draw_plan(weights: Sequence[float], window_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return an index into `weights` for each window, redrawn every three windows on average."""
    draws = rng.choice(len(weights), window_count, p=np.divide(weights, sum(weights)))
    changes = np.where(rng.random(window_count) < 1 / 3, np.arange(window_count), 0)
    return draws[np.maximum.accumulate(changes)]


def _build_track(arena: str, well: str, positions: np.ndarray, fps: float) -> pd.DataFrame:
    """Return the track in plate coordinates, from complex `positions` about the well's centre."""
    plate, frames = STANDARD_PLATES[arena], np.arange(len(positions))
    assert plate.pitch_mm
    row, column = divmod(plate.wells.index(well), plate.columns)
    positions = positions + complex(column + 1, row + 1) * plate.pitch_mm
    columns = {"frame": frames, "time_s": frames / fps, "x": positions.real, "y": positions.imag}
    return pd.DataFrame({"animal": well} | columns)


def _simulate_path(
    plan: Sequence[Behaviour | None],
    radius_mm: float,
    length_scale: float,
    rng: np.random.Generator,
) -> tuple[list[float], list[complex]]:
    """Return the times in seconds and the complex positions at which bouts start and end."""
    position = cmath.rect(radius_mm * math.sqrt(rng.random()), rng.uniform(0, math.tau))
    heading, time_s, times_s, positions = rng.uniform(0, math.tau), 0.0, [0.0], [position]
    for window, behaviour in enumerate(plan):
        if behaviour is None:
            continue
        end_s = (window + 1) * WINDOW_S
        if window == 0 or plan[window - 1] != behaviour:
            time_s = end_s - WINDOW_S + rng.random() * behaviour.pause_s
        continues = window + 1 < len(plan) and plan[window + 1] == behaviour
        while time_s < end_s:
            length, duration_s, pause_s, turn = behaviour[:4] * rng.lognormal(
                0, behaviour.log_sd, 4
            )
            if time_s + duration_s > end_s and not continues:
                break
            side, length = 1 if rng.random() < 0.5 else -1, min(length * length_scale, radius_mm)
            heading += side * math.radians(turn)
            inward = 1 if (position.conjugate() * cmath.rect(1, heading)).imag > 0 else -1
            while abs(position + cmath.rect(length, heading)) > radius_mm:  # follow the wall
                heading += inward * 0.05
            times_s += [time_s, time_s + duration_s]
            positions += [position, position := position + cmath.rect(length, heading)]
            time_s += duration_s + pause_s
    return times_s, positions
