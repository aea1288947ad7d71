"""Least-squares curves through the doses' differences from the control.

A curve is linear in its heights once its shape (midpoints and slopes) is fixed. So the heights are
solved for over a grid of shapes, which needs no starting values and escapes local optima.

    one phase:  A h(dose; m, n)
    two phases: A h(dose; m, n) (1 - h(dose; m', n')) + B h(dose; m', n')

where h is the Hill function, 1 / (1 + (m / dose)^n). The loss of a curve is its residual sum of
squares, in units of the residual variance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy import optimize

from danioflow.core.threads import limit_blas_threads

SLOPE_BOUNDS = (0.4, 10.0)
MAX_EXTRAPOLATION = 30.0  # the factor by which a midpoint may lie outside the tested doses
_DEFAULT_SLOPE = 2.0
_GRID_SIZES = {1: (96, 24), 2: (22, 7, 12, 5)}  # by phase count
_MAX_PEAK_RATIO = 2.0  # of the first of two phases to the largest observed difference
_MAX_BOUNDARY_SHAPES = 400
_REFINEMENT_STEPS = 12
_GRADIENT_STEP = 1e-6
_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_UNIT_CIRCLES = {1: np.array([[-1.0, 1.0]]), 2: np.array([np.cos(_ANGLES), np.sin(_ANGLES)])}


class Curves(NamedTuple):
    """Curves in rows. `shapes` has the logs of m and n, and for two phases of m' / m and n'."""

    shapes: np.ndarray
    heights: np.ndarray

    def predict(self, doses: np.ndarray) -> np.ndarray:
        """Return each curve's change from the first of `doses` to each of the others."""
        return np.einsum("pds,sp->sd", _evaluate_phases(self.shapes, doses), self.heights)

    def select(self, index: np.ndarray | list[int]) -> Curves:
        """Return the curves at `index`, which may be a mask."""
        return Curves(self.shapes[index], self.heights[index])


type Statistic = Callable[[Curves], np.ndarray]  # a number for each curve, such as its EC50


@dataclass(frozen=True)
class CurveModel:
    """The curves of `phase_count` phases, fitted to one endpoint's `differences`."""

    phase_count: int
    doses: np.ndarray
    differences: np.ndarray
    precision: np.ndarray  # of the differences, if the residual variance were 1
    residual_variance: float

    @cached_property
    def bounds(self) -> np.ndarray:
        """The minimum and the maximum shape."""
        lowest, highest = np.log(self.doses[[1, -1]])
        margin, slopes = np.log(MAX_EXTRAPOLATION), np.log(SLOPE_BOUNDS)
        if self.phase_count == 1:
            return np.array([(lowest - margin, highest + margin), slopes]).T
        gaps = (np.log(2), highest - lowest + margin)
        return np.array([(lowest - margin / 2, highest), slopes, gaps, slopes]).T

    @cached_property
    def _whitening(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The whitening matrix, the whitened differences, and a small ridge penalty."""
        root = np.linalg.cholesky(self.precision / self.residual_variance).T
        ridge = 1e-12 * (root**2).sum() * np.eye(self.phase_count)[..., None]
        return root, root @ self.differences, ridge

    def solve_heights(self, shapes: np.ndarray) -> tuple[Curves, np.ndarray, np.ndarray]:
        """Return the best curve of each of `shapes`, its loss, and its heights' covariance."""
        root, target, ridge = self._whitening
        columns = root @ _evaluate_phases(shapes, self.doses)
        covariance = _invert_matrices(np.einsum("pds,qds->pqs", columns, columns) + ridge)
        heights = (covariance * (target @ columns)).sum(axis=1)
        residuals = np.einsum("pds,ps->ds", columns, heights) - target[:, None]
        curves, loss = Curves(shapes, heights.T), np.einsum("ds,ds->s", residuals, residuals)
        loss[~self.is_feasible(curves)] = np.inf
        return curves, loss, covariance.T

    def is_feasible(self, curves: Curves) -> np.ndarray:
        """Whether each second phase opposes the first, without a tall peak between two doses."""
        if self.phase_count == 1:
            return np.ones(len(curves.shapes), bool)
        first, last = curves.heights.T
        max_height = _MAX_PEAK_RATIO * np.abs(self.differences).max()
        return (np.sign(first) * last < np.abs(first)) & (np.abs(first) <= max_height)

    def fit(self) -> tuple[Curves, float]:
        """Return the best curve and its loss, by L-BFGS-B from the best shape of a grid."""
        grid = _build_grid(self.bounds[0], self.bounds[1], _GRID_SIZES[self.phase_count])
        grid_loss = self._compute_penalized_loss(grid)
        offsets = _GRADIENT_STEP * np.eye(grid.shape[1] + 1, grid.shape[1], -1)

        def compute_objective(shape: np.ndarray) -> tuple[float, np.ndarray]:
            """The finite differences take one call. The line search needs a finite loss."""
            loss = self._compute_penalized_loss(shape + offsets).clip(max=2 * grid_loss.min() + 1)
            return loss[0], (loss[1:] - loss[0]) / _GRADIENT_STEP

        with limit_blas_threads():  # on busy cores, BLAS threads slow this 4-fold
            result = optimize.minimize(
                compute_objective, grid[grid_loss.argmin()], jac=True, bounds=self.bounds.T
            )
        curve, loss, _ = self.solve_heights(result.x[None])
        return curve, float(loss[0])

    def _compute_penalized_loss(self, shapes: np.ndarray) -> np.ndarray:
        """Where the doses do not determine a slope, a weak penalty selects the default."""
        penalty = 0.01 * ((shapes[:, 1::2] - np.log(_DEFAULT_SLOPE)) ** 2).sum(axis=1)
        return self.solve_heights(shapes)[1] + penalty

    def find_region(self, best: Curves, max_loss: float) -> ConfidenceRegion:
        """Return the region around `best` of the curves whose loss is at most `max_loss`."""
        grid_sizes = np.array(_GRID_SIZES[self.phase_count])
        low, high = self.bounds
        for _ in range(6):  # shrink the grid to the bounding box of the shapes that fit
            shapes = np.vstack([best.shapes, _build_grid(low, high, grid_sizes)])
            loss = self.solve_heights(shapes)[1]
            shapes, width = shapes[loss <= max(max_loss, loss[0])], high - low
            cell = width / (grid_sizes - 1)
            low, high = np.clip(
                [shapes.min(axis=0) - cell, shapes.max(axis=0) + cell], *self.bounds
            )
            if (high - low > 0.7 * width).all():
                break
        shapes = shapes[:: len(shapes) // _MAX_BOUNDARY_SHAPES + 1]
        return ConfidenceRegion(
            self, max_loss, self.sample_boundary(best, shapes, max_loss), high - low
        )

    def sample_boundary(self, initial: Curves, shapes: np.ndarray, max_loss: float) -> Curves:
        """Return `initial`, and for each of `shapes`, the curves on its ellipse of `max_loss`."""
        curves, loss, covariance = self.solve_heights(shapes)
        inside = np.flatnonzero(loss <= max_loss)
        axes = np.linalg.cholesky(covariance[inside]) @ _UNIT_CIRCLES[self.phase_count]
        offsets = np.sqrt(max_loss - loss[inside])[:, None, None] * axes
        heights = (curves.heights[inside, :, None] + offsets).transpose(0, 2, 1)
        boundary = Curves(
            np.concatenate([initial.shapes, shapes[inside.repeat(heights.shape[1])]]),
            np.concatenate([initial.heights, heights.reshape(-1, self.phase_count)]),
        )
        return boundary.select(self.is_feasible(boundary))


class ConfidenceRegion(NamedTuple):
    """The curves of `model` whose loss is at most `max_loss`."""

    model: CurveModel
    max_loss: float
    boundary: Curves  # sampled on a grid of shapes
    grid_width: np.ndarray

    def find_extremes(self, statistic: Statistic) -> Curves:
        """Return the curves with the minimum and the maximum `statistic`.

        A pattern search refines the extremes of `boundary`. A potency is discontinuous and can be
        infinite, which rules out gradients, and scipy's Nelder-Mead, which evaluates one shape at
        a time, makes the tests and fits of a series 1.4 times slower.
        """
        model, values, extremes = self.model, statistic(self.boundary), []
        for find_index in (np.ndarray.argmin, np.ndarray.argmax):
            extreme, step = self.boundary.select([int(find_index(values))]), self.grid_width / 4
            for _ in range(_REFINEMENT_STEPS):
                shapes = extreme.shapes + _get_search_pattern(model.phase_count) * step
                curves = model.sample_boundary(extreme, shapes.clip(*model.bounds), self.max_loss)
                extreme, step = curves.select([int(find_index(statistic(curves)))]), step * 0.75
            extremes.append(extreme)
        return Curves(*map(np.vstack, zip(*extremes, strict=True)))


@cache
def _get_search_pattern(phase_count: int) -> np.ndarray:
    """Return the offsets from a shape to its neighbours, each from -1 to 1."""
    ones = np.ones(2 * phase_count)
    return _build_grid(-ones, ones, [(9, 3)[phase_count - 1]] * len(ones))


def _evaluate_phases(shapes: np.ndarray, doses: np.ndarray) -> np.ndarray:
    """Return the change from the first of `doses`, as phases by remaining doses by shapes."""
    with np.errstate(divide="ignore", over="ignore"):
        log_ratio = shapes[:, 0] - np.log(doses)[:, None]
        phases = 1 / (1 + np.exp(np.exp(shapes[:, 1]) * log_ratio))[None]
        if shapes.shape[1] > 2:
            second = 1 / (1 + np.exp(np.exp(shapes[:, 3]) * (log_ratio + shapes[:, 2])))[None]
            phases = np.concatenate([phases * (1 - second), second])
    return phases[:, 1:] - phases[:, :1]


def _invert_matrices(matrices: np.ndarray) -> np.ndarray:
    """Invert 1 × 1 or 2 × 2 matrices along the last axis, for which LAPACK is many times slower."""
    if len(matrices) == 1:
        return 1 / matrices
    (a, b), (c, d) = matrices
    return np.array([[d, -b], [-c, a]]) / (a * d - b * c)


def _build_grid(low: np.ndarray, high: np.ndarray, sizes: np.typing.ArrayLike) -> np.ndarray:
    axes = map(np.linspace, low, high, np.asarray(sizes), strict=True)
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(low))
