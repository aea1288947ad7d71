"""The two feature spaces: z-scores for the candidates, and five derived features.

The default method tests cluster separation in the derived features. The twelve original features
are discontinuous even within one behaviour: a window has no burst or some, one move or two, and a
slow larva stays inside the inner area or outside it. The derived features are always defined, and
independent of position.
"""

import numpy as np
import pandas as pd

from danioflow.repertoire.constants import FEATURES

_MIN_SD = 1e-6  # a smaller SD is rounding error
# Typical values of the fraction of time moving, the move count, the turn and the net turn. Near
# them, a derived feature has the slope of the logarithm, so all five have one scale.
_TYPICAL_TOTALS = np.array([0.3, 5.0, 400.0, 800.0])
_MIN_TURN_DEG = 40.0
_COUNT_DITHER_SD = 0.5
_MIN_DITHER_SD = 0.06  # behaviours differ by more than 6%


def standardize_features(moving: pd.DataFrame) -> np.ndarray:
    """Return the z-scores of the `moving` windows' features. A constant feature is 0."""
    features = moving[list(FEATURES)]
    sd = features.std()
    return ((features - features.mean()) / sd.where(sd > _MIN_SD, np.inf)).to_numpy()


def derive_features(
    windows: pd.DataFrame, window_s: float, step_s: float, rng: np.random.Generator | None = None
) -> np.ndarray:
    """Return the five `DERIVED_FEATURES` of moving `windows`, one row each.

    They are the logarithm of the speed, and the square roots of four totals over moves. With
    `rng`, counts are dithered by about 0.5, so that the gap between one move and two is not
    mistaken for a gap between behaviours.
    """
    moving_s = np.maximum(window_s - windows["freeze_time_s"].to_numpy(), step_s)
    log_speed = np.log(windows["total_distance"].to_numpy() / moving_s)
    fraction, moves = moving_s / window_s, windows["moves"].to_numpy()
    # The sharpest turn is excluded, or collisions with the wall would form a cluster.
    turn = (windows["total_turn_deg"] - windows["sharpest_turn_deg"].abs()).to_numpy()
    net_turn = (windows["net_turn_deg"] - windows["sharpest_turn_deg"]).to_numpy()
    if rng is not None:
        move_noise, step_noise = rng.normal(0, _COUNT_DITHER_SD, (2, len(moves)))
        turn_noise = rng.normal(0, _COUNT_DITHER_SD, (2, len(moves)))
        move_noise /= moves
        step_noise *= np.sqrt(moves) * step_s / moving_s
        # One more move increases the totals of an animal that mostly rests. It only subdivides
        # those of an animal that always swims.
        scale = 1 + move_noise * (1 - fraction)
        turn_noise *= np.maximum(windows["next_turn_deg"].to_numpy(), _MIN_TURN_DEG)
        turn, net_turn = turn * scale + turn_noise[0], net_turn + 2 * turn_noise[1]
        log_speed, moves = log_speed - step_noise, moves * (1 + move_noise)
        fraction = fraction * scale * np.exp(step_noise)
    totals = np.abs([fraction, moves, turn, net_turn]).T + _MIN_TURN_DEG * np.array([0, 0, 1, 2])
    features = np.column_stack([log_speed, 2 * np.sqrt(totals / _TYPICAL_TOTALS)])
    return features if rng is None else features + rng.normal(0, _MIN_DITHER_SD, features.shape)
