"""Simulated shoals with set speed, alignment and freezing, and studies with known variances."""

from typing import NamedTuple

import numpy as np
import pandas as pd

TANK_RADIUS_MM = 250.0


class Shoal(NamedTuple):
    """The behaviour of simulated fish."""

    speed_mm_s: float = 60.0
    alignment: float = 2.0  # the rate of turning towards the mean heading, per second
    cohesion: float = 0.8  # the rate of turning towards the shoal's centre, per second
    freezes_per_min: float = 0.3


def simulate_shoal(
    shoal: Shoal, fish_count: int, duration_s: float, fps: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Return tracks in mm in a round tank: animal, frame, x, y. A freeze lasts 3 to 8 s."""
    frame_count, dt_s = round(duration_s * fps), 1 / fps
    speed = shoal.speed_mm_s * rng.lognormal(0, 0.08, fish_count)
    position = 0.2 * TANK_RADIUS_MM * (rng.normal(size=(fish_count, 2)) @ [1, 1j])
    heading, frozen_s = rng.uniform(0, 2 * np.pi, fish_count), np.zeros(fish_count)
    positions = np.empty((frame_count, fish_count), complex)
    for frame in range(frame_count):
        direction, to_centre = np.exp(1j * heading), np.sign(position.mean() - position)
        steering = shoal.alignment * direction.mean() + shoal.cohesion * to_centre
        steering -= 12 * (np.abs(position) / TANK_RADIUS_MM) ** 6 * np.sign(position)  # the wall
        heading += np.abs(steering) * np.sin(np.angle(steering / direction)) * dt_s
        heading += rng.normal(0, np.sqrt(0.8 * dt_s), fish_count)
        starts_freezing = rng.random(fish_count) < shoal.freezes_per_min / 60 * dt_s
        frozen_s = np.where(starts_freezing, rng.uniform(3, 8, fish_count), frozen_s - dt_s)
        next_position = position + speed * dt_s * np.exp(1j * heading)
        next_position /= np.maximum(1, np.abs(next_position) / TANK_RADIUS_MM)
        positions[frame] = position = np.where(frozen_s > 0, position, next_position)
    return pd.DataFrame(
        {
            "animal": np.repeat([f"fish{index + 1}" for index in range(fish_count)], frame_count),
            "frame": np.tile(np.arange(frame_count), fish_count),
            "x": positions.real.T.ravel(),
            "y": positions.imag.T.ravel(),
        }
    )


def build_layout(
    batch_count: int, batch_size: int, is_shared: bool, vessel: str = "plate"
) -> pd.DataFrame:
    """Return the trials of the groups `control` and `treated`, on `batch_count` plates or tanks.

    If `is_shared`, every batch holds both groups, and otherwise only one.
    """
    animal = np.arange(batch_count * batch_size)
    batch, well = np.divmod(animal, batch_size)
    is_treated = (batch + well if is_shared else batch) % 2
    group = pd.Categorical.from_codes(is_treated, ["control", "treated"])
    return pd.DataFrame(
        {
            "plate": batch,
            "individual": animal,
            "well": animal,
            "vessel": vessel,
            "clutch": "",
            "group": group,
        }
    )


def simulate_endpoints(
    trials: pd.DataFrame,
    endpoint_count: int,
    difference: float | np.ndarray,
    sd_batches: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Add independent endpoints e0, e1 ... to `trials`, with an SD of 1 within a batch.

    The mean is 10 in the control, and `difference` more in the treated group.
    """
    values = 10 + rng.normal(size=(len(trials), endpoint_count))
    batch_effects = rng.normal(0, sd_batches, (trials["plate"].max() + 1, endpoint_count))
    values += batch_effects[trials["plate"]]
    values += difference * (trials["group"] == "treated").to_numpy()[:, None]
    return trials.join(pd.DataFrame(values).add_prefix("e"))
