"""Adults in a round tank, alone or in a shoal, which swim continuously and sometimes freeze."""

from typing import NamedTuple

import numpy as np

from danioflow.core.jit import kernel
from danioflow.core.recording import Arena
from danioflow.simulate.recording import ArrayRecording

TANK = Arena("tank", "circle", 400.0, 300.0, 200.0)  # in mm
_STEP_S = 0.01


class Adult(NamedTuple):
    """The median behaviour of the fish. With `alignment` and `cohesion` 0 they are independent."""

    speed_mm_s: float = 60.0
    freezes_per_min: float = 0.8
    freeze_s: float = 4.0
    alignment: float = 1.5  # the rate of turning towards the others' mean heading, per second
    cohesion: float = 1.0  # the rate of turning towards the others' centre, per second
    wall_preference: float = 0.3  # the rate of turning towards the wall, per second


# The SDs of the logarithm of each field, between tanks and between the fish of one tank.
_TANK_LOG_SD = Adult(0.15, 0.3, 0.1, 0.4, 0.4, 0.5)
_FISH_LOG_SD = Adult(0.15, 0.5, 0.2, 0.2, 0.2, 0.4)


def simulate_adult_tracks(
    rng: np.random.Generator,
    duration_s: float = 300.0,
    fps: float = 30.0,
    fish_count: int = 5,
    adult: Adult = Adult(),  # noqa: B008
    jitter_mm: float = 0.2,
) -> ArrayRecording:
    """Return the tracks of `fish_count` fish in TANK, in mm."""
    traits = np.multiply(adult, rng.lognormal(0, _TANK_LOG_SD))
    traits = traits * rng.lognormal(0, _FISH_LOG_SD, (fish_count, len(adult)))
    step_s = np.arange(-10, duration_s + 2, _STEP_S)  # the shoal forms before the recording
    paths = _simulate_shoal(traits, len(step_s), TANK.radius, rng) + complex(TANK.x, TANK.y)
    return ArrayRecording(
        animals=tuple(f"fish{index + 1}" for index in range(fish_count)),
        samples=np.empty((0, 0), complex),
        interval_s=1 / fps,
        arena="tank",
        arenas=(TANK,),
        jitter_sd=jitter_mm,
        pixel_size=0.6,
        body_length=30.0,
        sample_truth=lambda time_s: np.array([np.interp(time_s, step_s, path) for path in paths]),
    ).resample_truth(1 / fps, duration_s, rng)


@kernel
def _simulate_shoal(
    traits: np.ndarray, step_count: int, radius: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a row of positions for each row of `traits`, which has the fields of `Adult`."""
    fish_count = len(traits)
    paths = np.empty((fish_count, step_count), np.complex128)
    position = radius / 2 * rng.random(fish_count) * np.exp(2j * np.pi * rng.random(fish_count))
    direction = np.exp(2j * np.pi * rng.random(fish_count))
    log_speed, turn_rate, frozen_s = np.zeros((3, fish_count))
    speed = traits[:, 0].copy()
    for step in range(step_count):
        position_sum, direction_sum = position.sum(), direction.sum()
        for fish in range(fish_count):
            median_speed, freezes_per_min, freeze_s, alignment, cohesion, outwards = traits[fish]
            relative_radius = abs(position[fish]) / radius
            steering = (outwards - 10 * relative_radius**12) * position[fish] / radius
            if fish_count > 1:
                to_centre = (position_sum - position[fish]) / (fish_count - 1) - position[fish]
                steering += cohesion * to_centre / abs(to_centre)
                steering += alignment * (direction_sum - direction[fish]) / (fish_count - 1)
            if step % 5 == 0:  # Ornstein-Uhlenbeck processes, updated every 50 ms
                turn_rate[fish] += rng.normal(0, 0.9) - turn_rate[fish] / 6
                log_speed[fish] += rng.normal(0, 0.15) - log_speed[fish] / 14
                if frozen_s[fish] <= 0 and rng.random() < freezes_per_min / 60 * 5 * _STEP_S:
                    frozen_s[fish] = freeze_s * rng.lognormal(0, 0.5)
            frozen_s[fish] -= _STEP_S
            target_speed = 0.0 if frozen_s[fish] > 0 else median_speed * np.exp(log_speed[fish])
            speed[fish] += (target_speed - speed[fish]) * _STEP_S / 0.08
            turn = (steering / direction[fish]).imag + turn_rate[fish]
            direction[fish] *= 1 + 1j * turn * _STEP_S
            direction[fish] /= abs(direction[fish])
            position[fish] += speed[fish] * _STEP_S * direction[fish]
            position[fish] /= max(1.0, abs(position[fish]) / radius)
            paths[fish, step] = position[fish]
    return paths
