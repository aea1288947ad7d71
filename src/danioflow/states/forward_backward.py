"""The forward-backward algorithm for three states, with the sums that the gradient needs.

Per-state values are 3-tuples, not arrays, so that the compiler keeps them in registers. Indices in
the inner loops are unsigned, which removes numba's check for a negative index.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from danioflow.core.jit import kernel
from danioflow.states.approximations import (
    MIN_EXPONENT,
    exponentiate_in_place,
    interpolate_log_normalizer,
)

_MIN_SCALE = 1e-60  # a running product below this is rescaled, to avoid underflow
# For the steps of a cached kernel. Without inlining, calls double the time on short segments.
_inline_kernel = numba.njit(  # type: ignore[call-overload]
    forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)

type Triple = tuple[float, float, float]
# A row per step of a segment: the states' relative densities; and their forward probabilities,
# followed by the social state's score (the derivative of its log density by its log shape).
type Workspace = tuple[np.ndarray, np.ndarray]


class Observations(NamedTuple):
    """The speeds, and the terms of their log densities that depend on no parameter.

    The two social arrays are empty in models 1 and 2. In them, m is the social state's mean.
    """

    speed: np.ndarray  # NaN has likelihood 1
    log_speed: np.ndarray  # 0 where the speed is 0 or NaN
    social_log_square: np.ndarray  # log m^2
    social_exponent: np.ndarray  # m^2 (log r - r + 1), where r = speed / m
    segment_edges: np.ndarray  # the start of each segment, and the end of the last
    has_zeros: bool


def allocate_workspace(observations: Observations) -> Workspace:
    """Return buffers for the longest segment of `observations`. Threads cannot share them."""
    max_length = np.diff(observations.segment_edges).max()
    return np.zeros((max_length, 3)), np.zeros((max_length, 4))


@kernel
def run_forward_backward(
    observations: Observations, coefficients: np.ndarray, chain: np.ndarray, workspace: Workspace
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the log-likelihood, the expected sufficient statistics and the gradient by `chain`.

    `coefficients` and the statistics have a column per state, and four corresponding rows:

        row   coefficient of the log density           statistic: the expected sum of
        0     constant                                 steps with movement
        1     factor of log speed; log variance        log speeds
        2     factor of -speed; inverse variance       speeds; scores
        3     the value at zero speed                  steps with zero speed

    After a semicolon is the social state's entry. `chain` is the transition matrix, with the
    stationary distribution as a fourth row.
    """
    edges, flat_densities = observations.segment_edges, workspace[0].ravel()
    loglik, statistics, chain_gradient = 0.0, np.zeros((4, 3)), np.zeros((4, 3))
    for segment in range(len(edges) - 1):
        start, length = edges[segment], edges[segment + 1] - edges[segment]
        loglik = _compute_log_densities(
            observations, start, length, coefficients, workspace, loglik
        )
        exponentiate_in_place(flat_densities[: 3 * length])
        loglik = _run_forward_pass(length, chain, workspace, loglik)
        _run_backward_pass(
            observations, start, length, chain, workspace, statistics, chain_gradient
        )
    return loglik, statistics, chain_gradient


@_inline_kernel
def _compute_log_densities(
    observations: Observations,
    start: int,
    length: int,
    coefficients: np.ndarray,
    workspace: Workspace,
    loglik: float,
) -> float:
    """Store a segment's log densities minus each step's maximum; add the maxima to `loglik`."""
    speed, log_speed, social_log_square, social_exponent, _, _ = observations
    densities, forward = workspace
    constant, shape, rate = _get_matrix(coefficients)
    log_variance, precision = shape[2], rate[2]
    for step in range(length):
        t, row = np.uint64(start + step), np.uint64(step)
        fast = slow = social = 0.0
        if speed[t] > 0:
            fast = constant[0] + shape[0] * log_speed[t] - rate[0] * speed[t]
            slow = constant[1] + shape[1] * log_speed[t] - rate[1] * speed[t]
            social = constant[2]
            if len(social_exponent):
                normalizer, slope = interpolate_log_normalizer(social_log_square[t] - log_variance)
                social += normalizer + precision * social_exponent[t]
                forward[row, 3] = slope + precision * social_exponent[t]
        elif speed[t] == 0:
            fast, slow, social = _get_row(coefficients, 3)
        maximum = max(fast, slow, social)
        loglik += maximum - log_speed[t]
        densities[row, 0] = max(fast - maximum, MIN_EXPONENT)
        densities[row, 1] = max(slow - maximum, MIN_EXPONENT)
        densities[row, 2] = max(social - maximum, MIN_EXPONENT)
    return loglik


@_inline_kernel
def _run_forward_pass(length: int, chain: np.ndarray, workspace: Workspace, loglik: float) -> float:
    """Store a segment's forward probabilities; return `loglik` plus the log of their final sum."""
    densities, forward = workspace
    transposed, forecast, alpha = _get_matrix(chain.T), _get_row(chain, 3), (1.0, 1.0, 1.0)
    for step in range(length):
        row = np.uint64(step)
        alpha = _multiply_elements(forecast, _get_row(densities, row))
        if alpha[0] + alpha[1] + alpha[2] < _MIN_SCALE:
            alpha = alpha[0] / _MIN_SCALE, alpha[1] / _MIN_SCALE, alpha[2] / _MIN_SCALE
            loglik += math.log(_MIN_SCALE)
        forward[row, 0], forward[row, 1], forward[row, 2] = alpha
        forecast = _apply_matrix(transposed, alpha)
    return loglik + math.log(alpha[0] + alpha[1] + alpha[2])


@_inline_kernel
def _run_backward_pass(
    observations: Observations,
    start: int,
    length: int,
    chain: np.ndarray,
    workspace: Workspace,
    statistics: np.ndarray,
    chain_gradient: np.ndarray,
) -> None:
    """Add a segment's terms to `statistics` and `chain_gradient`."""
    speed, log_speed, (densities, forward) = observations.speed, observations.log_speed, workspace
    counts, log_sums, speed_sums = _get_matrix(statistics)
    from_fast, from_slow, from_social = _get_matrix(chain_gradient)
    # `future` is the likelihood of the steps after the current one, given the next state.
    transition, beta, future = _get_matrix(chain), (1.0, 1.0, 1.0), (0.0, 0.0, 0.0)
    for step in range(length - 1, -1, -1):
        t, row = np.uint64(start + step), np.uint64(step)
        alpha = _get_row(forward, row)
        scale = 1 / _compute_dot_product(alpha, beta)
        alpha = _multiply_elements(alpha, (scale, scale, scale))
        from_fast = _add_scaled(from_fast, future, alpha[0])
        from_slow = _add_scaled(from_slow, future, alpha[1])
        from_social = _add_scaled(from_social, future, alpha[2])
        posterior = _multiply_elements(alpha, beta)
        if speed[t] > 0:
            counts = _add_scaled(counts, posterior, 1.0)
            log_sums = _add_scaled(log_sums, posterior, log_speed[t])
            weighted = _multiply_elements(posterior, (speed[t], speed[t], forward[row, 3]))
            speed_sums = _add_scaled(speed_sums, weighted, 1.0)
        elif speed[t] == 0:
            for state in range(3):
                statistics[3, state] += posterior[state]
        future = _multiply_elements(beta, _get_row(densities, row))
        if future[0] + future[1] + future[2] < _MIN_SCALE:
            future = future[0] / _MIN_SCALE, future[1] / _MIN_SCALE, future[2] / _MIN_SCALE
        beta = _apply_matrix(transition, future)
    scale = 1 / _compute_dot_product(_get_row(chain, 3), future)
    for i in range(3):
        statistics[0, i], statistics[1, i], statistics[2, i] = counts[i], log_sums[i], speed_sums[i]
        chain_gradient[0, i], chain_gradient[1, i] = from_fast[i], from_slow[i]
        chain_gradient[2, i] = from_social[i]
        chain_gradient[3, i] += future[i] * scale


@_inline_kernel
def _get_row(array: np.ndarray, index: int | np.uint64) -> Triple:
    return array[index, 0], array[index, 1], array[index, 2]


@_inline_kernel
def _get_matrix(array: np.ndarray) -> tuple[Triple, Triple, Triple]:
    """Return the top-left 3 x 3 block of `array`, by rows."""
    return _get_row(array, 0), _get_row(array, 1), _get_row(array, 2)


@_inline_kernel
def _multiply_elements(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@_inline_kernel
def _add_scaled(total: Triple, a: Triple, factor: float) -> Triple:
    """Return `total` + `factor` * `a`."""
    return total[0] + factor * a[0], total[1] + factor * a[1], total[2] + factor * a[2]


@_inline_kernel
def _compute_dot_product(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_inline_kernel
def _apply_matrix(rows: tuple[Triple, Triple, Triple], vector: Triple) -> Triple:
    """Return the product of the matrix `rows` and the column `vector`."""
    return (
        _compute_dot_product(rows[0], vector),
        _compute_dot_product(rows[1], vector),
        _compute_dot_product(rows[2], vector),
    )
