"""Logistic regression: the mixed model's starting values, and its check for separation.

Hand-written because that check needs Newton's last step, which statsmodels' GLM does not return.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from danioflow.stats.glmm.counts import compute_principal_axes
from danioflow.stats.glmm.result import TOLERANCE

# Under separation log odds grow by about 1 an iteration, and near 37 rounding mimics convergence.
SEPARATION_CHECK_ITERATIONS = 25


class LogisticFit(NamedTuple):
    coefficients: np.ndarray
    information: np.ndarray
    total_weight: float
    loglik: float
    last_step: np.ndarray
    converged: bool


def evaluate_binomial(
    log_odds: np.ndarray, successes: np.ndarray, trials: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the Bernoulli log-likelihood, and each row's probability and variance."""
    clipped = np.clip(log_odds, -300, 300)
    odds = np.exp(clipped)
    denominator = 1 + odds
    probabilities = odds / denominator
    loglik = successes @ clipped - trials @ np.log(denominator)
    return float(loglik), probabilities, trials * probabilities / denominator


def fit_logistic(
    design: np.ndarray, successes: np.ndarray, trials: np.ndarray, max_iterations: int = 200
) -> LogisticFit:
    """Fit `successes` of `trials` to a full-rank `design` by Newton's method with step halving.

    Under separation it does not converge.
    """
    coefficients = np.zeros(design.shape[1])
    loglik, probabilities, weights = evaluate_binomial(design @ coefficients, successes, trials)
    for _ in range(max_iterations):
        information = (design.T * weights) @ design
        # The ridge keeps the step finite where weights have vanished; it cannot move the optimum.
        ridge = 1e-14 * np.trace(information) * np.eye(len(information))
        step = np.linalg.solve(information + ridge, (successes - trials * probabilities) @ design)
        if np.abs(design @ step).max(initial=0) < 1e-7:
            return LogisticFit(coefficients + step, information, weights.sum(), loglik, step, True)
        min_loglik = loglik - 1e-10 * (1 + abs(loglik))
        while (candidate := evaluate_binomial(design @ (coefficients + step), successes, trials))[
            0
        ] < min_loglik:
            step /= 2
        coefficients = coefficients + step
        loglik, probabilities, weights = candidate
    return LogisticFit(coefficients, information, weights.sum(), loglik, step, False)


def find_separation(
    design: np.ndarray, successes: np.ndarray, trials: np.ndarray, fit: LogisticFit
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of rows that `design` predicts perfectly, and a separating direction.

    `fit` is the logistic fit that did not converge. Adding the direction to the coefficients moves
    each such row's log odds by at least 1 towards its outcome, and changes no other row's.
    """
    outcomes = (successes == trials).astype(float) - (successes == 0)
    # Only rows whose log odds still change, or are extreme, need to enter the linear programme.
    is_changing = np.abs(design @ fit.last_step) > 1e-4
    is_candidate = (outcomes != 0) & (is_changing | (outcomes * (design @ fit.coefficients) > 12))
    is_separated = np.zeros(len(design), bool)
    null_space = split_directions(design[~is_candidate], trials[~is_candidate])[1]
    if not null_space.size:
        return is_separated, np.zeros(design.shape[1])

    rows = outcomes[is_candidate, None] * design[is_candidate]
    margins = rows @ null_space / np.linalg.norm(rows, axis=1, keepdims=True)
    margins[np.linalg.norm(margins, axis=1) < TOLERANCE] = 0
    direction, has_margin = _maximize_margins(margins)
    is_separated[is_candidate] = has_margin
    direction = null_space @ direction
    return is_separated, direction / (rows[has_margin] @ direction).min(initial=np.inf)


def _maximize_margins(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return x such that `margins @ x` is positive in as many rows as possible and never negative.

    Also return the mask of those rows.
    """
    direction, has_margin = np.zeros(margins.shape[1]), np.zeros(len(margins), bool)
    while not has_margin.all():
        costs = -margins[~has_margin].sum(axis=0)
        best = linprog(costs, -margins, np.zeros(len(margins)), bounds=(-1, 1))
        if not best.success or not (is_new := ~has_margin & (margins @ best.x > TOLERANCE)).any():
            break
        direction += best.x
        has_margin |= is_new
    return direction, has_margin


def split_directions(design: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return bases of the row space and the null space of some rows of an orthonormal `design`.

    The first makes these rows orthonormal again, when each is weighted by its `trials`.
    """
    singular_values, axes = compute_principal_axes(design * np.sqrt(trials)[:, None])
    is_determined = singular_values > TOLERANCE
    return axes[:, is_determined] / singular_values[is_determined], axes[:, ~is_determined]
