"""The Laplace approximation to the likelihood, with its exact gradient.

The parameters are the coefficients, then each factor's standard deviation. The likelihood is even
in a standard deviation, so its sign is unconstrained and a zero variance is an interior maximum.
`glmm.intercepts` defines the matrices Z and H.
"""

from typing import NamedTuple

import numpy as np

from danioflow.stats.glmm.counts import Counts
from danioflow.stats.glmm.intercepts import Intercepts, Precision
from danioflow.stats.glmm.logistic import evaluate_binomial

MAX_NEWTON_ITERATIONS = 200


class Evaluation(NamedTuple):
    """The likelihood at `parameters`, with the intermediate values that the next step reuses."""

    parameters: np.ndarray
    loglik: float
    gradient: np.ndarray
    modes: np.ndarray  # in standard deviations
    weights: np.ndarray  # the binomial variance of each row
    level_residuals: np.ndarray
    precision: Precision
    determinant_gradient: np.ndarray  # of half log |H| in the standard deviations, at fixed weights


class ModeFit(NamedTuple):
    """The last iterate of Newton's method for the conditional modes."""

    modes: np.ndarray  # in standard deviations, without `step`
    joint_loglik: float  # of the responses and the modes
    probabilities: np.ndarray  # this and the next two are by row
    weights: np.ndarray
    residuals: np.ndarray
    level_residuals: np.ndarray
    precision: Precision
    score: np.ndarray
    step: np.ndarray  # the next Newton step, which is below the tolerance


class Likelihood:
    """The marginal likelihood of `counts`, as a function of the parameters."""

    def __init__(self, counts: Counts) -> None:
        self.counts, self.term_count = counts, counts.design.shape[1]
        self.intercepts = Intercepts(list(counts.cell_levels.values()))
        self._cell_sizes = np.bincount(counts.cell)
        self._cell_starts = np.cumsum(self._cell_sizes) - self._cell_sizes

    def evaluate(
        self, parameters: np.ndarray, initial_modes: np.ndarray, tolerance: float
    ) -> Evaluation | None:
        """Return the log-likelihood and gradient at `parameters`, or None if the modes diverge.

        The modes are found from `initial_modes`, to within `tolerance` in log odds.
        """
        if (fit := self._find_modes(parameters, initial_modes, tolerance)) is None:
            return None
        z, sds, precision = self.intercepts, parameters[self.term_count :], fit.precision
        scale = sds[z.factor]
        # log |H| also depends on the parameters through the weights, both directly and via the
        # modes. One adjoint solve carries that, and the last Newton step, into the gradient.
        covariances = precision.compute_cell_covariances()
        skew = fit.weights * (0.5 - fit.probabilities) * self._expand_to_rows(sds @ covariances)
        level_skew = scale * self._sum_by_level(skew)
        adjoint = precision.solve(level_skew) - fit.step
        residuals = fit.residuals - skew + fit.weights * self._predict_random(scale * adjoint)
        determinant_gradient = covariances @ precision.weights
        level_gradient = fit.modes * self._sum_by_level(residuals) - adjoint * fit.level_residuals
        gradient = np.append(
            self.counts.sum_by_design_row(residuals) @ self.counts.design,
            np.add.reduceat(level_gradient, z.starts[:-1]) - determinant_gradient,
        )
        step_correction = (fit.score / 2 - level_skew) @ fit.step
        return Evaluation(
            parameters,
            float(fit.joint_loglik - precision.log_determinant / 2 + step_correction),
            gradient,
            fit.modes + fit.step,
            fit.weights,
            fit.level_residuals,
            precision,
            determinant_gradient,
        )

    def evaluate_step(
        self, point: Evaluation, step: np.ndarray, tolerance: float
    ) -> Evaluation | None:
        """Evaluate at `point` plus `step`, starting from a linear prediction of the modes."""
        z = self.intercepts
        scale, scale_step = (each[self.term_count :][z.factor] for each in (point.parameters, step))
        shift = self._sum_by_cell(point.weights * self._predict_fixed(step))
        shift += point.precision.weights * z.sum_by_cell(scale_step * point.modes)
        mode_step = point.precision.solve(
            scale_step * point.level_residuals - scale * z.sum_by_level(shift)
        )
        return self.evaluate(point.parameters + step, point.modes + mode_step, tolerance)

    def estimate_information(self, point: Evaluation) -> np.ndarray:
        """Return the information at `point` for constant weights: cheap, and never indefinite."""
        counts, term_count = self.counts, self.term_count
        sds = point.parameters[term_count:]
        coupling = sds[self.intercepts.factor] * np.array(
            [self._sum_by_level(point.weights * x[counts.design_row]) for x in counts.design.T]
        )
        explained = coupling @ np.array([point.precision.solve(row) for row in coupling]).T
        total = (counts.design.T * counts.sum_by_design_row(point.weights)) @ counts.design
        information = np.diag(np.append(np.zeros(term_count), 2 * point.determinant_gradient / sds))
        information[:term_count, :term_count] = total - explained
        return information

    def _find_modes(
        self, parameters: np.ndarray, modes: np.ndarray, tolerance: float
    ) -> ModeFit | None:
        """Run Newton's method with step halving from `modes`. None if it does not converge."""
        counts, z, sds = self.counts, self.intercepts, parameters[self.term_count :]
        scale, fixed = sds[z.factor], self._predict_fixed(parameters)
        min_loglik, step = -np.inf, np.zeros_like(modes)
        for _ in range(MAX_NEWTON_ITERATIONS):
            loglik, probabilities, weights = evaluate_binomial(
                fixed + self._predict_random(scale * modes), counts.successes, counts.trials
            )
            loglik -= modes @ modes / 2
            if loglik < min_loglik:
                step = step / 2
                modes = modes - step
                continue
            min_loglik = loglik - 1e-10 * (1 + abs(loglik))
            residuals = counts.successes - counts.trials * probabilities
            level_residuals = self._sum_by_level(residuals)
            precision = Precision(z, sds, self._sum_by_cell(weights))
            score = scale * level_residuals - modes
            step = precision.solve(score)
            if np.abs(scale * step).max() < tolerance:
                return ModeFit(
                    modes,
                    loglik,
                    probabilities,
                    weights,
                    residuals,
                    level_residuals,
                    precision,
                    score,
                    step,
                )
            modes = modes + step
        return None

    def _predict_fixed(self, parameters: np.ndarray) -> np.ndarray:
        return (self.counts.design @ parameters[: self.term_count])[self.counts.design_row]

    def _predict_random(self, level_values: np.ndarray) -> np.ndarray:
        return self._expand_to_rows(self.intercepts.sum_by_cell(level_values))

    def _sum_by_cell(self, row_values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(row_values, self._cell_starts)

    def _sum_by_level(self, row_values: np.ndarray) -> np.ndarray:
        return self.intercepts.sum_by_level(self._sum_by_cell(row_values))

    def _expand_to_rows(self, cell_values: np.ndarray) -> np.ndarray:
        return np.repeat(cell_values, self._cell_sizes)
