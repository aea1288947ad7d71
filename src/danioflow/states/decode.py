"""State decoding and pseudo-residuals under a fitted model."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from hmmlearn.base import BaseHMM
from scipy import special

from danioflow.core.jit import kernel
from danioflow.states.likelihood import MIN_PROBABILITY
from danioflow.states.parameters import Parameters
from danioflow.states.series import SpeedSeries


class SpeedHMM(BaseHMM):
    """A speed model in hmmlearn. A row of `X` is a speed (-1 if missing) and the social mean.

    A speed up to `jitter_speed` is censored: its likelihood is the probability of that range.
    """

    def __init__(self, parameters: Parameters, jitter_speed: float = 0.0) -> None:
        super().__init__(n_components=parameters.model, params="", init_params="")
        self.parameters, self.startprob_ = parameters, parameters.stationary_distribution
        self.jitter_speed = jitter_speed
        transition = parameters.transition.clip(MIN_PROBABILITY)
        self.transmat_ = transition / transition.sum(axis=1, keepdims=True)

    def compute_gamma_parameters(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gamma shapes and rates, with a row per row of `X` and a column per state."""
        mean = np.column_stack([np.tile(self.parameters.mean, (len(X), 1)), X[:, 1]])
        mean, sd = mean[:, : self.n_components], self.parameters.sd
        return (mean / sd) ** 2, mean / sd**2

    def _compute_log_likelihood(self, X: np.ndarray) -> np.ndarray:
        zero_mass = self.parameters.zero_mass.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        speed, (shape, rate) = X[:, :1], self.compute_gamma_parameters(X)
        positive = np.where(speed > 0, speed, 1.0)
        log_density = shape * np.log(rate) + (shape - 1) * np.log(positive) - rate * positive
        log_density += np.log1p(-zero_mass) - special.gammaln(shape)
        is_censored = (speed[:, 0] >= 0) & (speed[:, 0] <= self.jitter_speed)
        cdf = special.gammainc(shape[is_censored], rate[is_censored] * self.jitter_speed)
        log_density[is_censored] = np.log(zero_mass + (1 - zero_mass) * cdf)
        return np.where(speed >= 0, log_density, 0.0)


class Decoder:
    """Decodes `series` under `estimates`. A result has a row per speed; its columns are states.

    Speeds up to `jitter_speed` are not distinguished, so that no state depends on the jitter.
    """

    def __init__(
        self, estimates: Mapping[str, float], series: SpeedSeries, jitter_speed: float = 0.0
    ) -> None:
        self.hmm, self.series = SpeedHMM(Parameters.from_dict(estimates), jitter_speed), series
        mean = np.ones(len(series.speed))
        if self.hmm.n_components == 3:
            resting_mean = max(series.floor, jitter_speed / 2)
            mean = np.where(series.social_mean > jitter_speed, series.social_mean, resting_mean)
        self.X = np.column_stack([np.nan_to_num(series.speed, nan=-1), mean])

    def viterbi(self) -> np.ndarray:
        """Return the most likely state sequence, with states numbered from 1."""
        return self.hmm.predict(self.X, np.diff(self.series.segment_edges)) + 1

    @cached_property
    def posteriors(self) -> np.ndarray:
        """The state probabilities given all speeds of the segment."""
        return self.hmm.predict_proba(self.X, np.diff(self.series.segment_edges))

    def compute_exit_probabilities(self) -> np.ndarray:
        """Return the probability of occupying and then leaving a state; NaN at a segment's end."""
        (forecasts, filtered), exits = self._forward_filter, np.empty_like(self.posteriors)
        off_diagonal = self.hmm.transmat_ * (1 - np.eye(self.hmm.n_components))
        exits[:-1] = filtered[:-1] * ((self.posteriors[1:] / forecasts[1:]) @ off_diagonal.T)
        exits[self.series.segment_edges[1:] - 1] = np.nan
        return exits

    def compute_pseudo_residuals(self, rng: np.random.Generator) -> np.ndarray:
        """Return the normal score of each speed in its one-step-ahead forecast distribution.

        A censored speed gets a uniform draw from `rng` in its range, which keeps the scores normal.
        """
        shape, rate = self.hmm.compute_gamma_parameters(self.X)
        speed = np.maximum(self.series.speed, self.hmm.jitter_speed)
        zero_mass = self.hmm.parameters.zero_mass
        state_cdf = zero_mass + (1 - zero_mass) * special.gammainc(shape, rate * speed[:, None])
        cdf = (self._forward_filter[0] * state_cdf).sum(axis=1)
        cdf *= np.where(speed == self.hmm.jitter_speed, rng.random(len(cdf)), 1.0)
        return special.ndtri(cdf.clip(1e-12, 1 - 1e-12))

    @cached_property
    def _forward_filter(self) -> tuple[np.ndarray, np.ndarray]:
        """The state probabilities given the earlier speeds, and given the current one as well."""
        log_densities = self.hmm._compute_log_likelihood(self.X)
        filtered = np.exp(log_densities - log_densities.max(axis=1, keepdims=True))
        forecasts = _predict_states(
            filtered, self.series.segment_edges, self.hmm.startprob_, self.hmm.transmat_
        )
        filtered *= forecasts
        return forecasts, filtered / filtered.sum(axis=1, keepdims=True)


@kernel
def _predict_states(
    densities: np.ndarray, segment_edges: np.ndarray, stationary: np.ndarray, transition: np.ndarray
) -> np.ndarray:
    """Return the one-step-ahead state probabilities, which hmmlearn does not expose."""
    forecasts, state_count = np.zeros(densities.shape), len(stationary)
    for segment in range(len(segment_edges) - 1):
        for i in range(state_count):
            forecasts[segment_edges[segment], i] = stationary[i]
        for t in range(segment_edges[segment], segment_edges[segment + 1] - 1):
            total = 0.0
            for i in range(state_count):
                total += forecasts[t, i] * densities[t, i]
            for i, j in np.ndindex(state_count, state_count):
                forecasts[t + 1, j] += forecasts[t, i] * densities[t, i] / total * transition[i, j]
    return forecasts
