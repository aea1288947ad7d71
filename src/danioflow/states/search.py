"""The multi-start search for the global maximum of the likelihood."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from danioflow.states.forward_backward import allocate_workspace
from danioflow.states.likelihood import compute_log_likelihood
from danioflow.states.optimizer import (
    COLLAPSED,
    CONVERGED,
    NOT_CONVERGED,
    LocalMaximum,
    maximize_likelihood,
)
from danioflow.states.parallel import map_in_threads
from danioflow.states.parameters import Parameters, count_free_parameters
from danioflow.states.series import SpeedSeries
from danioflow.states.starting_points import build_starting_points

# In log-likelihood: the gain at which the optimizer stops, and the gap between distinct maxima.
COARSE_TOLERANCE, FINAL_TOLERANCE, _MIN_MAXIMUM_GAP = 1e-3, 1e-8, 0.1
# On a longer series, the starts are screened on a subsample, and only the best maxima are refined.
_MAX_UNSCREENED_LENGTH, _BLOCK_LENGTH, _MAX_BLOCKS, _MAX_CANDIDATES = 30_000, 200, 100, 3
# A subsample's estimate is about 5 / (sampled fraction) below the maximum in log-likelihood. A
# candidate that is _PRUNING_MARGIN / (sampled fraction) below the best maximum cannot overtake it.
_PRUNING_MARGIN = 100.0


class Estimate(NamedTuple):
    """The best of the local maxima."""

    parameters: Parameters
    loglik: float
    aic: float
    status: int  # the optimizer's
    starts_agreeing: int  # the number of starts that reached this maximum

    @property
    def converged(self) -> bool:
        return self.status == CONVERGED


def estimate_parameters(
    series: SpeedSeries,
    model: int,
    start_count: int,
    seed: int,
    threads: int = 1,
    two_state: Parameters | None = None,
) -> Estimate:
    """Fit `model` from `start_count` starts, and refine the best maximum to FINAL_TOLERANCE.

    Model 3 starts from `two_state`, the estimate of model 2, which is computed if it is not given.
    """
    if model == 3 and two_state is None:
        two_state = estimate_parameters(series, 2, start_count, seed, threads).parameters
    starts = build_starting_points(series, model, start_count, seed, two_state)
    coarse = find_best_maximum(series, starts, threads=threads)
    if coarse.status == COLLAPSED:
        return coarse
    refined = find_best_maximum(series, [coarse.parameters], FINAL_TOLERANCE)
    return refined._replace(starts_agreeing=coarse.starts_agreeing)


def find_best_maximum(
    series: SpeedSeries,
    starts: Sequence[Parameters],
    tolerance: float = COARSE_TOLERANCE,
    threads: int = 1,
) -> Estimate:
    """Return the highest maximum from `starts`. A collapsed fit is returned only if all are."""
    if len(starts) > _MAX_CANDIDATES and len(series.speed) > _MAX_UNSCREENED_LENGTH:
        maxima, start_counts = _maximize_with_screening(series, starts, tolerance, threads)
    else:
        maxima, start_counts = maximize_each(series, starts, tolerance, threads), [1] * len(starts)
    model, best = starts[0].model, max(maxima, key=lambda m: (m.status != COLLAPSED, m.loglik))
    agrees = [abs(maximum.loglik - best.loglik) < _MIN_MAXIMUM_GAP for maximum in maxima]
    return Estimate(
        Parameters.from_theta(best.theta, model, series.has_zeros).sort_states(),
        best.loglik,
        2 * count_free_parameters(model, series.has_zeros) - 2 * best.loglik,
        best.status,
        int(np.dot(start_counts, agrees)),
    )


def maximize_each(
    series: SpeedSeries, starts: Sequence[Parameters], tolerance: float, threads: int
) -> list[LocalMaximum]:
    """Run the optimizer on all of `series` from each of `starts`."""
    observations = series.to_observations(starts[0].model)
    return map_in_threads(
        lambda start: maximize_likelihood(start.to_theta(), start.model, observations, tolerance),
        starts,
        threads,
    )


def _maximize_with_screening(
    series: SpeedSeries, starts: Sequence[Parameters], tolerance: float, threads: int
) -> tuple[list[LocalMaximum], list[int]]:
    """Return the maxima of the screened candidates, and the number of starts behind each."""
    block_count = min(len(series.speed) // (4 * _BLOCK_LENGTH), _MAX_BLOCKS)
    subsample = series.subsample(block_count, _BLOCK_LENGTH)
    candidates, start_counts = _screen_starts(subsample, starts, threads)
    model, observations = starts[0].model, series.to_observations(starts[0].model)
    margin = _PRUNING_MARGIN * len(series.speed) / len(subsample.speed)
    maxima, min_loglik = [], -np.inf
    for theta in map(Parameters.to_theta, candidates):
        loglik = compute_log_likelihood(
            theta, model, observations, allocate_workspace(observations)
        )[0]
        maximum = LocalMaximum(theta, loglik, NOT_CONVERGED)
        if not loglik < min_loglik:
            maximum = maximize_likelihood(theta, model, observations, tolerance)
        if maximum.status == CONVERGED:
            min_loglik = max(min_loglik, maximum.loglik - margin)
        maxima.append(maximum)
    return maxima, start_counts


def _screen_starts(
    subsample: SpeedSeries, starts: Sequence[Parameters], threads: int
) -> tuple[Sequence[Parameters], list[int]]:
    """Return the best distinct maxima on `subsample`, and the number of starts behind each.

    If `subsample` has too little movement, or every fit collapses, return all `starts`.
    """
    has_movement = len(subsample.positive_speeds) > _BLOCK_LENGTH
    maxima = maximize_each(subsample, starts, COARSE_TOLERANCE, threads) if has_movement else []
    clusters: list[list[LocalMaximum]] = []
    for maximum in sorted((m for m in maxima if m.status != COLLAPSED), key=lambda m: -m.loglik):
        if not clusters or clusters[-1][0].loglik - maximum.loglik > _MIN_MAXIMUM_GAP:
            clusters.append([])
        clusters[-1].append(maximum)
    if not clusters:
        return starts, [1] * len(starts)
    candidates = [
        Parameters.from_theta(best.theta, starts[0].model, subsample.has_zeros).clip_probabilities()
        for best, *_ in clusters[:_MAX_CANDIDATES]
    ]
    return candidates, [len(cluster) for cluster in clusters[:_MAX_CANDIDATES]]
