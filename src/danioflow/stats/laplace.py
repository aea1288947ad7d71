"""The default engine: a binomial mixed model, fitted by the Laplace approximation.

The likelihood is hand-written because statsmodels has only Bayesian approximations to this model,
which are not the maximum-likelihood fit that R gives. The optimiser is scipy's.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from danioflow.stats.glmm.counts import Counts
from danioflow.stats.glmm.engine import Optimum, fit_with_engine
from danioflow.stats.glmm.likelihood import Evaluation, Likelihood
from danioflow.stats.glmm.result import GlmmFit

INITIAL_SD = 0.5
MAX_ITERATIONS = 100  # of Fisher scoring, and of BFGS
MAX_ATTEMPTS = 5
# Limits on the Newton decrement: a step's squared length in standard errors, which is twice the
# log-likelihood that it gains.
SCORING_DECREMENT, BFGS_DECREMENT, MAX_DECREMENT = 1.0, 1e-9, 1e-7
# Tolerances of the conditional modes, in log odds.
COARSE_TOLERANCE, FINAL_TOLERANCE = 1e-3, 1e-8
DIFFERENCE_STEP = 1e-5


def fit_matrix(design: pd.DataFrame, y: np.ndarray, factors: Mapping[str, np.ndarray]) -> GlmmFit:
    """Fit the 0/1 responses `y` to the columns of `design`, and return the fit in log odds.

    `factors` maps the name of each random intercept to the level of every row.
    """
    return fit_with_engine(_maximize_likelihood, design, y, factors)


def _maximize_likelihood(counts: Counts, initial_coefficients: np.ndarray) -> Optimum | None:
    """Run Fisher scoring, then BFGS until the Hessian confirms a maximum. None on failure."""
    likelihood = Likelihood(counts)
    intercepts, term_count = likelihood.intercepts, likelihood.term_count
    parameters = np.append(initial_coefficients, np.full(len(counts.cell_levels), INITIAL_SD))
    point = likelihood.evaluate(parameters, np.zeros(len(intercepts.factor)), COARSE_TOLERANCE)
    if point is None:
        return None
    information = None
    for _ in range(MAX_ATTEMPTS):
        if information is None:
            point, information = _run_fisher_scoring(likelihood, point)
        point = _run_bfgs(likelihood, point, information)
        if point is None or (information := _compute_information(likelihood, point)) is None:
            return None
        eigenvalues, eigenvectors = np.linalg.eigh(information)
        if eigenvalues[0] <= 0:  # a saddle point, such as a variance at zero that should not be
            point = (
                _search_line(likelihood, point, 0.1 * eigenvectors[:, 0], FINAL_TOLERANCE) or point
            )
            information = None
        elif (
            step := np.linalg.solve(information, point.gradient)
        ) @ point.gradient < MAX_DECREMENT:
            # A last Newton step separates a zero variance from a small one on a flat likelihood.
            point = likelihood.evaluate_step(point, step, FINAL_TOLERANCE) or point
            coefficients, sds = np.split(point.parameters, [term_count])
            return Optimum(
                coefficients,
                (eigenvectors / np.sqrt(eigenvalues))[:term_count],
                sds**2,
                np.split(sds[intercepts.factor] * point.modes, intercepts.starts[1:-1]),
                point.loglik,
            )
    return None


def _run_fisher_scoring(likelihood: Likelihood, point: Evaluation) -> tuple[Evaluation, np.ndarray]:
    """Step to within about one standard error of the maximum, where BFGS needs few iterations.

    Return the last point and its approximate information matrix.
    """
    information = likelihood.estimate_information(point)
    for _ in range(MAX_ITERATIONS):
        step = np.linalg.solve(information, point.gradient)
        if step @ point.gradient <= SCORING_DECREMENT:
            break
        # No standard deviation changes by more than its size plus 0.5.
        sds, sd_steps = np.abs([point.parameters, step])[:, likelihood.term_count :]
        step /= max(1, (sd_steps / (0.5 + sds)).max())
        if not (next_point := _search_line(likelihood, point, step, COARSE_TOLERANCE)):
            break
        point, information = next_point, likelihood.estimate_information(next_point)
    return point, information


def _run_bfgs(
    likelihood: Likelihood, start: Evaluation, information: np.ndarray
) -> Evaluation | None:
    """Maximise from `start` with scipy's BFGS, in coordinates that whiten `information`."""
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    basis, latest = eigenvectors / np.sqrt(np.abs(eigenvalues)), start

    def compute_loss(offset: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal latest
        # The modes are predicted from the latest point, and refined as the gradient vanishes.
        decrement = np.sum((latest.gradient @ basis) ** 2)
        tolerance = np.clip(1e-3 * decrement, FINAL_TOLERANCE, COARSE_TOLERANCE)
        step = start.parameters + basis @ offset - latest.parameters
        if not (
            point := likelihood.evaluate_step(latest, step, tolerance) if step.any() else latest
        ):
            return np.inf, np.zeros_like(offset)
        latest = point
        return -point.loglik, -point.gradient @ basis

    options = {"gtol": BFGS_DECREMENT**0.5, "norm": 2, "maxiter": MAX_ITERATIONS}
    result = minimize(compute_loss, np.zeros(len(basis)), method="BFGS", jac=True, options=options)
    return likelihood.evaluate(start.parameters + basis @ result.x, latest.modes, FINAL_TOLERANCE)


def _search_line(
    likelihood: Likelihood, point: Evaluation, step: np.ndarray, tolerance: float
) -> Evaluation | None:
    """Halve `step` until the log-likelihood falls by no more than rounding error."""
    for halving_count in range(20):
        candidate = likelihood.evaluate_step(point, step / 2**halving_count, tolerance)
        if candidate and candidate.loglik > point.loglik - 1e-12 * (1 + abs(point.loglik)):
            return candidate
    return None


def _compute_information(likelihood: Likelihood, point: Evaluation) -> np.ndarray | None:
    """Return minus the Hessian of all parameters, by forward differences of the exact gradient."""
    rows = []
    for step in DIFFERENCE_STEP * np.eye(len(point.parameters)):
        if (shifted := likelihood.evaluate_step(point, step, FINAL_TOLERANCE)) is None:
            return None
        rows.append((point.gradient - shifted.gradient) / DIFFERENCE_STEP)
    return (np.array(rows) + np.array(rows).T) / 2
