"""The log-likelihood of the three speed models and its analytic gradient, compiled.

hmmlearn cannot replace this: it has no gradient, and its EM does not tie the initial distribution
to the stationary one, as moveHMM (the R oracle) does. It is also many times slower here
(docs/states.md), and an analysis makes hundreds of refits.

All models use one vector of unconstrained parameters, `theta`; smaller models use a part of it:

    0, 1      log mean of states 1 and 2
    2, 3      log gamma shape of states 1 and 2
    4         log SD of the social state
    5 to 7    angles, whose squared sines are the states' point masses at zero
    8 to 16   square roots of the transition probabilities, by rows, up to a factor per row

With squares, a probability of zero (as in the paper's Table S1) is a smooth interior maximum. On
the logit scale it lies at infinity, where an optimizer converges slowly.
"""

import math

import numpy as np

from danioflow.core.jit import kernel
from danioflow.states.approximations import interpolate_log_normalizer
from danioflow.states.forward_backward import Observations, Workspace, run_forward_backward

LOG_MEAN, LOG_SHAPE, LOG_SOCIAL_SD, ZERO_ANGLE, TRANSITION_ROOT = 0, 2, 4, 5, 8  # offsets in theta
THETA_SIZE = 17
MIN_PROBABILITY = 1e-13  # added to each probability, so that no state sequence is impossible


@kernel
def compute_log_likelihood(
    theta: np.ndarray, state_count: int, observations: Observations, workspace: Workspace
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the log-likelihood at `theta`, its gradient, and its approximate curvature.

    The curvature is the diagonal of the information that the data would have with observed
    states. It is zero for the elements of `theta` that the model does not use.
    """
    has_zeros, segment_count = observations.has_zeros, len(observations.segment_edges) - 1
    coefficients = _compute_density_coefficients(theta, state_count, has_zeros)
    chain, row_sums = build_markov_chain(theta, state_count)
    loglik, statistics, chain_gradient = run_forward_backward(
        observations, coefficients, chain, workspace
    )
    _propagate_stationary_gradient(chain_gradient, chain, row_sums[3], segment_count)
    gradient, curvature = _differentiate_emissions(
        theta, state_count, has_zeros, coefficients, statistics
    )
    for i in range(state_count):  # the chain rule through the square and the row's normalization
        row_mean = 0.0
        for j in range(state_count):
            row_mean += chain_gradient[i, j] * chain[i, j]
        for j in range(state_count):
            index = TRANSITION_ROOT + 3 * i + j
            gradient[index] = 2 * theta[index] * (chain_gradient[i, j] - row_mean) / row_sums[i]
            curvature[index] = 4 * (statistics[0, i] + statistics[3, i]) / row_sums[i]
    return loglik, gradient, curvature


@kernel
def build_markov_chain(theta: np.ndarray, state_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the chain that `theta` encodes, and the sum of each row before normalization.

    Rows 0 to 2 are the transition matrix, and row 3 is the stationary distribution. A state beyond
    `state_count` is unreachable, and its transitions go to the first state.
    """
    chain, row_sums = np.zeros((4, 3)), np.zeros(4)
    for i in range(3):
        for j in range(state_count):
            weight = theta[TRANSITION_ROOT + 3 * i + j] ** 2 + MIN_PROBABILITY
            chain[i, j] = weight if i < state_count else 1.0 * (j == 0)
            row_sums[i] += chain[i, j]
        for j in range(state_count):
            chain[i, j] /= row_sums[i]
    for i in range(3):  # by the Markov chain tree theorem
        j, k = (i + 1) % 3, (i + 2) % 3
        chain[3, i] = chain[k, i] * (chain[j, i] + chain[j, k]) + chain[k, j] * chain[j, i]
        row_sums[3] += chain[3, i]
    for i in range(3):
        chain[3, i] /= row_sums[3]
    return chain, row_sums


@kernel
def _compute_density_coefficients(
    theta: np.ndarray, state_count: int, has_zeros: bool
) -> np.ndarray:
    """Return the coefficients of the states' log densities; see `run_forward_backward`."""
    coefficients = np.zeros((4, 3))
    for i in range(3):
        mass = (math.sin(theta[ZERO_ANGLE + i]) ** 2 + MIN_PROBABILITY) / (1 + 2 * MIN_PROBABILITY)
        coefficients[0, i] = math.log1p(-mass * has_zeros)
        coefficients[3, i] = math.log(mass * has_zeros)
        if i >= state_count:
            coefficients[0, i] = coefficients[3, i] = -np.inf
        elif i < 2:
            log_mean, log_shape = theta[LOG_MEAN + i], theta[LOG_SHAPE + i]
            shape = math.exp(log_shape)
            coefficients[0, i] += interpolate_log_normalizer(log_shape)[0] + shape * (1 - log_mean)
            coefficients[1, i], coefficients[2, i] = shape, shape * math.exp(-log_mean)
        else:
            log_variance = 2 * theta[LOG_SOCIAL_SD]
            coefficients[1, i], coefficients[2, i] = log_variance, math.exp(-log_variance)
    return coefficients


@kernel
def _propagate_stationary_gradient(
    chain_gradient: np.ndarray, chain: np.ndarray, stationary_sum: float, segment_count: int
) -> None:
    """Add to the transition rows of `chain_gradient` their effect through the stationary row."""
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        derivative = (chain_gradient[3, i] - segment_count) / stationary_sum
        chain_gradient[k, i] += derivative * (chain[j, i] + chain[j, k])
        chain_gradient[j, i] += derivative * (chain[k, i] + chain[k, j])
        chain_gradient[j, k] += derivative * chain[k, i]
        chain_gradient[k, j] += derivative * chain[j, i]


@kernel
def _differentiate_emissions(
    theta: np.ndarray,
    state_count: int,
    has_zeros: bool,
    coefficients: np.ndarray,
    statistics: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradient and curvature by `theta`, with zeros for the transition parameters."""
    gradient, curvature = np.zeros(THETA_SIZE), np.zeros(THETA_SIZE)
    for i in range(state_count):
        count, zero_count = statistics[0, i], statistics[3, i]
        if i < 2:
            shape, ratio_sum = coefficients[1, i], statistics[2, i] * math.exp(-theta[LOG_MEAN + i])
            exponent_sum = statistics[1, i] - count * theta[LOG_MEAN + i] - ratio_sum + count
            slope = interpolate_log_normalizer(theta[LOG_SHAPE + i])[1]
            gradient[LOG_MEAN + i] = shape * (ratio_sum - count)
            gradient[LOG_SHAPE + i] = count * slope + shape * exponent_sum
            curvature[LOG_MEAN + i], curvature[LOG_SHAPE + i] = shape * count, 0.7 * count
        else:
            gradient[LOG_SOCIAL_SD], curvature[LOG_SOCIAL_SD] = -2 * statistics[2, i], 2.8 * count
        if has_zeros:
            index, log_mass = ZERO_ANGLE + i, coefficients[3, i]
            mass_gradient = zero_count * math.exp(-log_mass) + count / math.expm1(log_mass)
            gradient[index] = mass_gradient * math.sin(2 * theta[index]) / (1 + 2 * MIN_PROBABILITY)
            curvature[index] = 4 * (count + zero_count)
    return gradient, curvature
