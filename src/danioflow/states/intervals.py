"""95% confidence intervals, from the observed information at the maximum."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy import optimize, special

from danioflow.states.forward_backward import allocate_workspace
from danioflow.states.likelihood import THETA_SIZE, TRANSITION_ROOT, compute_log_likelihood
from danioflow.states.parameters import Parameters
from danioflow.states.series import SpeedSeries

_DIFFERENCE_STEP = 1e-6
_MAX_HALF_WIDTH = 20.0  # on the transformed scale; a wider interval is uninformative


def compute_intervals(
    estimate: Parameters, series: SpeedSeries, cluster_edges: np.ndarray | None = None
) -> dict[str, tuple[float, float]]:
    """Return each parameter's Wald interval, or NaN where the likelihood is flat at `estimate`.

    Speeds are transformed by the log, and probabilities by the arcsine of the square root. That
    keeps a probability's interval within [0, 1], and gives it a nonzero width at either bound.

    `cluster_edges` divides `series` into independent animals or tanks. The model ignores their
    heterogeneity, so an interval is replaced by the cluster-robust one where that is wider.
    """
    theta, model, names = estimate.to_theta(), estimate.model, estimate.to_dict(series.has_zeros)
    observations = series.to_observations(model)
    workspace = allocate_workspace(observations)
    is_free = compute_log_likelihood(theta, model, observations, workspace)[2] > 0
    is_speed = np.array([name.startswith(("mean", "sd")) for name in names])

    def compute_score(at: np.ndarray, edges: np.ndarray = series.segment_edges) -> np.ndarray:
        segments = observations._replace(segment_edges=edges)
        return compute_log_likelihood(at, model, segments, workspace)[1][is_free]

    def transform_parameters(at: np.ndarray) -> np.ndarray:
        parameters = Parameters.from_theta(at, model, series.has_zeros)
        values = np.array(list(parameters.to_dict(series.has_zeros).values()))
        return np.where(is_speed, np.log(values + ~is_speed), np.arcsin(np.sqrt(values.clip(0, 1))))

    information = len(series.speed) * _build_scale_penalty(theta)[np.ix_(is_free, is_free)]
    information -= _compute_jacobian(compute_score, theta, is_free)
    eigenvalues, eigenvectors = np.linalg.eigh((information + information.T) / 2)
    # With this lower bound, a flat direction affects only the parameters that vary along it.
    eigenvalues = np.maximum(eigenvalues, 1e-6)
    jacobian = _compute_jacobian(transform_parameters, theta, is_free)
    loadings = jacobian @ eigenvectors
    half_width = special.ndtri(0.975) * np.sqrt(loadings**2 @ (1 / eigenvalues))
    if cluster_edges is not None:
        bounds = pairwise(np.searchsorted(series.segment_edges, cluster_edges))
        scores = [compute_score(theta, series.segment_edges[a : b + 1]) for a, b in bounds]
        influence = (scores @ eigenvectors / eigenvalues) @ loadings.T
        robust_se = np.sqrt(len(scores) * influence.var(axis=0, ddof=1))
        half_width = np.maximum(half_width, special.stdtrit(len(scores) - 1, 0.975) * robust_se)
    half_width[(half_width > _MAX_HALF_WIDTH) | ~np.any(jacobian, axis=1)] = np.nan
    limits = transform_parameters(theta) + np.array([-half_width, half_width])
    low, high = np.where(is_speed, np.exp(limits), np.sin(limits.clip(0, np.pi / 2)) ** 2).tolist()
    return dict(zip(names, zip(low, high, strict=True), strict=True))


def _compute_jacobian(
    function: Callable[[np.ndarray], np.ndarray], theta: np.ndarray, is_free: np.ndarray
) -> np.ndarray:
    """Return the Jacobian of `function` by `theta[is_free]`, from forward differences."""
    basis = np.eye(THETA_SIZE)[is_free]
    return optimize.approx_fprime(
        np.zeros(len(basis)), lambda offset: function(theta + offset @ basis), _DIFFERENCE_STEP
    )


def _build_scale_penalty(theta: np.ndarray) -> np.ndarray:
    """Return a matrix that is positive only along the common factor of each transition row.

    That factor is not identified and changes no parameter, so any curvature along it is valid.
    """
    directions = theta * ((np.arange(THETA_SIZE) - TRANSITION_ROOT) // 3 == np.arange(3)[:, None])
    return directions.T @ directions
