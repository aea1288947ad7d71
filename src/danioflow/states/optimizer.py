"""Local maximization of the likelihood, by scipy's L-BFGS-B.

The variables are scaled by the likelihood's diagonal curvature, so the first step resembles one of
EM. The curvature changes as the states' occupancy does, so the search is restarted with new scales.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import optimize

from danioflow.core.threads import limit_blas_threads
from danioflow.states.forward_backward import Observations, allocate_workspace
from danioflow.states.likelihood import (
    LOG_MEAN,
    LOG_SHAPE,
    LOG_SOCIAL_SD,
    THETA_SIZE,
    compute_log_likelihood,
)

CONVERGED, NOT_CONVERGED, COLLAPSED = 0, 1, 2
# For each run. The first is short, because the curvature at a starting point is soon outdated.
_ITERATION_LIMITS = (5, *[50] * 10)
_MAX_CHANGE = 4.0  # of an element of theta in one run, so that an unbounded one cannot overflow
_MAX_RESIDUAL_GAIN = 1e-3  # at a maximum, where rounding error can stop a run before its tolerance
# A state can collapse onto a repeated speed, where the likelihood is unbounded. This limit of
# log(SD / mean) is a coefficient of variation of 0.25%.
_MIN_LOG_CV = -6.0


class LocalMaximum(NamedTuple):
    """The result of the search from one starting point."""

    theta: np.ndarray
    loglik: float
    status: int


@limit_blas_threads()
def maximize_likelihood(
    theta: np.ndarray, state_count: int, observations: Observations, tolerance: float
) -> LocalMaximum:
    """Search from `theta` until the predicted log-likelihood gain is below `tolerance`."""
    workspace = allocate_workspace(observations)

    @lru_cache(maxsize=1)  # the value, gradient and curvature are requested separately
    def evaluate(theta_bytes: bytes) -> tuple[float, np.ndarray, np.ndarray]:
        point = np.frombuffer(theta_bytes).copy()
        return compute_log_likelihood(point, state_count, observations, workspace)

    for max_iterations in _ITERATION_LIMITS:
        theta, has_stopped = _run_lbfgsb(evaluate, theta, tolerance, max_iterations)
        loglik, gradient, curvature = evaluate(theta.tobytes())
        if _has_collapsed(theta, state_count):
            return LocalMaximum(theta, loglik, COLLAPSED)
        if has_stopped and np.max(gradient**2 / (curvature + 1)) < _MAX_RESIDUAL_GAIN:
            return LocalMaximum(theta, loglik, CONVERGED)
    return LocalMaximum(theta, loglik, NOT_CONVERGED)


def _run_lbfgsb(
    evaluate: Callable[[bytes], tuple[float, np.ndarray, np.ndarray]],
    theta: np.ndarray,
    tolerance: float,
    max_iterations: int,
) -> tuple[np.ndarray, bool]:
    """Return the end of one run from `theta`, and whether it stopped before `max_iterations`."""
    scale = (evaluate(theta.tobytes())[2] + 1) ** -0.5
    result = optimize.minimize(
        lambda step: -evaluate((theta + scale * step).tobytes())[0],
        np.zeros(THETA_SIZE),
        method="L-BFGS-B",
        jac=lambda step: -scale * evaluate((theta + scale * step).tobytes())[1],
        bounds=optimize.Bounds(-_MAX_CHANGE / scale, _MAX_CHANGE / scale),
        options={
            "gtol": tolerance**0.5 / 2,
            "ftol": 0,
            "maxiter": max_iterations,
            "maxcor": THETA_SIZE,
        },
    )
    return theta + scale * result.x, result.nit < max_iterations


def _has_collapsed(theta: np.ndarray, state_count: int) -> bool:
    """Return whether a state's coefficient of variation is below the limit."""
    log_cv = -0.5 * max(theta[LOG_SHAPE], theta[LOG_SHAPE + 1])
    if state_count == 3:
        log_cv = min(log_cv, theta[LOG_SOCIAL_SD] - min(theta[LOG_MEAN], theta[LOG_MEAN + 1]))
    return log_cv < _MIN_LOG_CV
