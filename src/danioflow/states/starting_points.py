"""The starting points of the multi-start search.

The first ones are the same for every seed, and cover the maxima that real shoals have. None depends
on the neighbour's speed, so real and surrogate neighbours get the same search.
"""

import numpy as np

from danioflow.states.parameters import Parameters
from danioflow.states.series import SpeedSeries
from danioflow.stats.seeds import create_rng

# The fraction of speeds that are slow, and the probability of staying slow.
_TWO_STATE_STARTS = ((0.5, 0.9), (0.05, 0.5), (0.2, 0.95), (0.85, 0.95))
# The social state's SD relative to that of all speeds, and its entry and stay probabilities.
_SOCIAL_STARTS = (
    *((0.4, 0.1, 0.6), (0.08, 0.03, 0.8), (1.3, 0.03, 0.9)),
    *((0.015, 0.05, 0.8), (0.2, 0.1, 0.1), (0.9, 0.1, 0.5)),
)


def build_starting_points(
    series: SpeedSeries, model: int, count: int, seed: int, two_state: Parameters | None = None
) -> list[Parameters]:
    """Return `count` starting points for `model`; model 1 needs only its moment estimates.

    Model 3's fixed starts add a social state to `two_state`, the estimate of model 2.
    """
    speeds = series.positive_speeds
    zero_fraction, sd = 1 - len(speeds) / series.observation_count, speeds.std()
    if model == 1:
        return [
            Parameters.from_dict({"mean_1": speeds.mean(), "sd_1": sd, "zero_1": zero_fraction})
        ]
    speeds, starts = np.sort(speeds), []
    if model == 2:
        starts = [_split_speeds(speeds, zero_fraction, *start) for start in _TWO_STATE_STARTS]
    elif two_state:
        starts = [
            _add_social_state(two_state, relative_sd * sd, zero_fraction, p_enter, p_stay)
            for relative_sd, p_enter, p_stay in _SOCIAL_STARTS
        ]
    # The paper's ranges of speed suit only its species and unit, so these come from the data.
    quantiles, rng = (
        np.quantile(speeds, np.linspace(0.02, 0.95, 94)),
        create_rng(seed, "starts", model),
    )
    while len(starts) < count:
        starts.append(_draw_start(quantiles, sd, zero_fraction, model, rng))
    return starts[:count]


def _split_speeds(
    sorted_speeds: np.ndarray, zero_fraction: float, slow_fraction: float, p_stay: float
) -> Parameters:
    """Return a two-state start whose slow state holds the lowest `slow_fraction` of the speeds."""
    slow, fast = np.split(sorted_speeds, [max(2, round(slow_fraction * len(sorted_speeds)))])
    mean = np.array([fast.mean(), slow.mean()])
    p_enter = (1 - p_stay) * slow_fraction / (1 - slow_fraction)
    return Parameters(
        mean,
        np.maximum([fast.std(), slow.std()], 0.4 * mean),
        zero_fraction ** np.array([2, 0.5]),
        np.array([[1 - p_enter, p_enter], [1 - p_stay, p_stay]]),
    )


def _add_social_state(
    two_state: Parameters, sd: float, zero_mass: float, p_enter: float, p_stay: float
) -> Parameters:
    """Return `two_state` extended by a social state with the given parameters."""
    transition = np.full((3, 3), (1 - p_stay) / 2)
    transition[:2, :2] = two_state.transition * (1 - p_enter)
    transition[:, 2] = p_enter, p_enter, p_stay
    sds, zero_masses = np.append(two_state.sd, sd), np.append(two_state.zero_mass, zero_mass)
    return Parameters(two_state.mean, sds, zero_masses, transition).clip_probabilities()


def _draw_start(
    quantiles: np.ndarray, sd: float, zero_fraction: float, model: int, rng: np.random.Generator
) -> Parameters:
    """Draw a random start, with a fast mean above the median and a slow mean below it."""
    mean = np.array([rng.choice(quantiles[48:]), rng.choice(quantiles[:48])])
    sds = np.append(mean * rng.uniform(0.3, 1.5, 2), sd * np.exp(rng.uniform(-4.5, 0.7)))
    transition = rng.uniform(0.001, 0.2, (model, model))
    np.fill_diagonal(transition, rng.uniform(0.7, 1, model))
    zero_mass = zero_fraction ** np.exp(rng.uniform(-1.5, 1.5, model))
    return Parameters(mean, sds[:model], zero_mass, transition)
