"""A speed model's parameters, and their conversion to and from the optimizer's `theta`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from danioflow.states.likelihood import (
    LOG_MEAN,
    LOG_SHAPE,
    LOG_SOCIAL_SD,
    THETA_SIZE,
    TRANSITION_ROOT,
    ZERO_ANGLE,
    build_markov_chain,
)


class Parameters(NamedTuple):
    """The parameters on their natural scales. The model's number equals its state count."""

    mean: np.ndarray  # of the positive speeds, in states 1 and 2
    sd: np.ndarray
    zero_mass: np.ndarray  # each state's probability of a speed of exactly zero
    transition: np.ndarray

    @classmethod
    def from_theta(cls, theta: np.ndarray, model: int, has_zeros: bool) -> Parameters:
        """Decode the unconstrained vector that likelihood.py defines."""
        mean = np.exp(theta[LOG_MEAN:LOG_SHAPE])
        sd = mean * np.exp(-0.5 * theta[LOG_SHAPE:LOG_SOCIAL_SD])
        return cls(
            mean[:model],
            np.append(sd, np.exp(theta[LOG_SOCIAL_SD]))[:model],
            np.sin(theta[ZERO_ANGLE:TRANSITION_ROOT])[:model] ** 2 * has_zeros,
            build_markov_chain(theta, model)[0][:model, :model],
        )

    @classmethod
    def from_dict(cls, estimates: Mapping[str, float]) -> Parameters:
        """Invert `to_dict`."""
        states = [state for state in "123" if f"sd_{state}" in estimates]
        return cls(
            np.array([estimates[f"mean_{state}"] for state in states[:2]]),
            np.array([estimates[f"sd_{state}"] for state in states]),
            np.array([estimates.get(f"zero_{state}", 0.0) for state in states]),
            np.array([[estimates.get(f"p_{i}{j}", 1.0) for j in states] for i in states]),
        )

    @property
    def model(self) -> int:
        return len(self.sd)

    @property
    def stationary_distribution(self) -> np.ndarray:
        return build_markov_chain(self.to_theta(), self.model)[0][3, : self.model]

    def to_theta(self) -> np.ndarray:
        """Encode as the unconstrained vector, normalizing each row of `transition`."""
        theta, mean_count = np.zeros(THETA_SIZE), len(self.mean)
        theta[LOG_MEAN : LOG_MEAN + mean_count] = np.log(self.mean)
        theta[LOG_SHAPE : LOG_SHAPE + mean_count] = 2 * np.log(self.mean / self.sd[:mean_count])
        theta[LOG_SOCIAL_SD] = np.log(self.sd[-1])
        theta[ZERO_ANGLE : ZERO_ANGLE + self.model] = np.arcsin(np.sqrt(self.zero_mass))
        rows = self.transition / self.transition.sum(axis=1, keepdims=True)
        theta[TRANSITION_ROOT:].reshape(3, 3)[: self.model, : self.model] = np.sqrt(rows)
        return theta

    def to_dict(self, has_zeros: bool) -> dict[str, float]:
        """Return the parameters under the names of the result tables (`mean_1`, `p_12` ...)."""
        estimates = {
            f"{name}_{state + 1}": values[state]
            for state in range(self.model)
            for name, values in (("mean", self.mean), ("sd", self.sd))
            if state < len(values)
        }
        if has_zeros:
            estimates |= {f"zero_{state}": mass for state, mass in enumerate(self.zero_mass, 1)}
        if self.model > 1:
            estimates |= {f"p_{i + 1}{j + 1}": p for (i, j), p in np.ndenumerate(self.transition)}
        return {name: float(value) for name, value in estimates.items()}

    def sort_states(self) -> Parameters:
        """Order states 1 and 2 by descending mean speed, zeros included."""
        mean_order = np.argsort(-self.mean * (1 - self.zero_mass[:2]), kind="stable")
        order = np.append(mean_order, 2)[: self.model]
        transition = self.transition[np.ix_(order, order)]
        return Parameters(self.mean[mean_order], self.sd[order], self.zero_mass[order], transition)

    def clip_probabilities(self) -> Parameters:
        """Return a usable starting point: at a probability of 0 or 1 the gradient is zero."""
        return self._replace(
            zero_mass=self.zero_mass.clip(1e-4, 1 - 1e-4), transition=self.transition.clip(1e-4)
        )


def count_free_parameters(model: int, has_zeros: bool) -> int:
    """Return the degrees of freedom of `model`. With `has_zeros`, each state adds a point mass."""
    return {1: 2, 2: 6, 3: 11}[model] + model * has_zeros
