"""Larvae that respond to a stimulus, with known parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from danioflow.core.plates import Plate

Curve = tuple[float, float, float]  # level, slope and curvature in log odds; time in minutes

# The fixed effects of Tables 1, 3 and 4 of Liu et al. 2017, summed for each group.
STRAINS: dict[str, Curve] = {
    "AB": (-2.9206, -2.4019, 12.5726),
    "TL": (-1.6655, -3.2812, -2.1537),
    "TLAB": (-2.3605, -5.4515, 4.6481),
}
LIGHTS: dict[str, Curve] = {
    "light_off": (0.1268, 0.2496, 4.3020),
    "light_on": (-2.9695, -2.4263, 12.7151),
}
AGES: dict[str, Curve] = {
    "3": (-2.7059, -5.6808, -23.7371),
    "6": (-2.9201, -2.4029, 12.5912),
    "9": (-1.7366, -4.7644, -8.9643),
}
WINDOW_MINUTES = (np.arange(1, 31) - 15.5) / 60


@dataclass(frozen=True)
class Variation:
    """Standard deviations in log odds (per minute for slopes). The default is the paper's fit."""

    well: float = 0.1149**0.5
    larva: float = 0.0
    plate: float = 0.0
    larva_slope: float = 0.0
    plate_slope: float = 0.0
    repeat_probability: float = 0.0  # that a second reuses the previous one's random draw


def assign_larvae(
    groups: Sequence[str], plate_count: int, plate: Plate, design: str, seed: int
) -> pd.DataFrame:
    """Return a row for each larva and group, on `plate_count` plates with the wells of `plate`.

    `design` is `shared` (groups shuffled over each plate), `columns` (the same wells on every
    plate), `nested` (one group a plate) or `repeated` (every larva in every group).
    """
    rng = np.random.default_rng(seed)
    wells = plate.wells
    cycled = np.resize(np.array(groups), len(wells))
    tables = []
    for index in range(plate_count):
        layouts: dict[str, list[np.ndarray] | list[str]] = {
            "shared": [rng.permutation(cycled)],
            "columns": [cycled],
            "nested": [groups[index % len(groups)]],
            "repeated": list(groups),
        }
        name = f"plate{index + 1}"
        larvae = {"plate": name, "well": wells, "individual": [f"{name} {well}" for well in wells]}
        tables += [pd.DataFrame(larvae | {"group": group}) for group in layouts[design]]
    return pd.concat(tables, ignore_index=True)


def evaluate_curve(curve: Curve | np.ndarray, minutes: np.ndarray) -> np.ndarray:
    """Return the log odds of `curve`, or of each row of curves, at the times `minutes`."""
    return np.asarray(curve) @ np.stack([np.ones_like(minutes), minutes, minutes**2])


def draw_activity(
    log_odds: np.ndarray, rng: np.random.Generator, repeat_probability: float = 0.0
) -> np.ndarray:
    """Return burst durations in seconds, from the `log_odds` of moving by larva and second.

    With `repeat_probability` a second reuses the previous draw, so that movement comes in runs.
    """
    draws = rng.random(log_odds.shape)
    for second in range(1, log_odds.shape[1] if repeat_probability else 0):
        is_repeat = rng.random(len(log_odds)) < repeat_probability
        draws[is_repeat, second] = draws[is_repeat, second - 1]
    return np.where(draws < expit(log_odds), 0.1 + 0.5 * rng.beta(2, 4, log_odds.shape), 0.0)


def simulate_windows(
    larvae: pd.DataFrame, curves: Mapping[str, Curve], variation: Variation, seed: int
) -> pd.DataFrame:
    """Return the 30 s after a stimulus for each row of `larvae`, as in `Windows.table`.

    `curves` has each group's true curve, and `variation` the random effects around it.
    """
    rng = np.random.default_rng([seed, 1])
    coefficients = np.array([curves[group] for group in larvae["group"]])
    for term_index, factor, sd in (
        (0, "well", variation.well),
        (0, "plate", variation.plate),
        (0, "individual", variation.larva),
        (1, "individual", variation.larva_slope),
        (1, "plate", variation.plate_slope),
    ):
        codes, levels = pd.factorize(larvae[factor])
        coefficients[:, term_index] += rng.normal(0, sd, len(levels))[codes]
    activity = draw_activity(
        evaluate_curve(coefficients, WINDOW_MINUTES), rng, variation.repeat_probability
    ).ravel()

    trials = np.repeat(np.arange(len(larvae)), len(WINDOW_MINUTES))
    labels = larvae.astype("category").assign(group=pd.Categorical(larvae["group"], list(curves)))
    windows = labels.iloc[trials].reset_index(drop=True)
    seconds = np.tile(np.arange(len(WINDOW_MINUTES)), len(larvae))
    return windows.assign(
        trial=trials,
        step=seconds,
        time_s=seconds + 0.5,
        t=WINDOW_MINUTES[seconds],
        activity=activity,
        moved=activity > 0,
    )
