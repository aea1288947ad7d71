"""Gaussian mixtures by EM, with the covariance form selected by BIC.

scikit-learn's `GaussianMixture` would lose agreement with mclust. It has 4 of the 14 forms, and
lacks those that mclust selects for the oracle's data at k = 2 to 5, so its BIC at k = 2 is 1.8%
worse. It also regularises a singular covariance, which mclust rejects. Burst features are often
exactly 0, so BIC would select such degenerate fits.
"""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import ward
from scipy.spatial.distance import cdist

from danioflow.repertoire.clusterers.covariances import (
    FORMS,
    count_free_parameters,
    estimate_covariances,
)
from danioflow.repertoire.clusterers.upgma import cut_linkage
from danioflow.repertoire.distances import compute_centroids

_MAX_WARD_ROWS = 1000
# Forms are screened in rounds, the best BIC first: (number of forms, further EM iterations).
_SCREENING_ROUNDS = ((len(FORMS), 3), (6, 7), (2, 500))
_TOLERANCE = 1e-5  # mclust's, relative to the log-likelihood
_MIN_RELATIVE_VARIANCE = 1e-9  # below this fraction of the data's, a covariance is singular
_MIN_COMPONENT_SIZE = 1e-3  # in rows


class _Moments:
    """`terms` holds 1, each column and each product of two columns, for every row of a matrix.

    The E step and the M step are each one matrix product with `terms`.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        centred = np.ascontiguousarray((matrix - matrix.mean(axis=0)).T)
        self.dimensions, self.row_count = centred.shape
        self.upper_triangle = i, j = np.triu_indices(self.dimensions)
        self.terms = np.vstack([np.ones(self.row_count), centred, centred[i] * centred[j]])
        self.product_indices = indices = np.empty((self.dimensions, self.dimensions), int)
        indices[i, j] = indices[j, i] = 1 + self.dimensions + np.arange(len(i))
        self.quadratic_factors = np.where(i == j, -0.5, -1.0)
        self.variances = centred.var(axis=1) + 1e-12 * centred.var()


class Mixture:
    """The fit of one covariance `form`. A larger `bic` is better, as in mclust."""

    def __init__(self, form: str, moments: _Moments, responsibilities: np.ndarray) -> None:
        self.form, self.loglik, self.bic = form, -np.inf, -np.inf
        self.responsibilities, self._moments, self._is_finished = responsibilities, moments, False
        self._covariances: tuple[np.ndarray, np.ndarray] | None = None
        parameter_count = count_free_parameters(form, len(responsibilities), moments.dimensions)
        self._penalty = parameter_count * np.log(moments.row_count)

    @np.errstate(all="ignore")
    def run_em(self, max_iterations: int) -> bool:
        """Continue EM for up to `max_iterations`. Return False if the fit is degenerate."""
        for _ in range(max_iterations):
            if self._is_finished:
                break
            previous, coefficients = self.loglik, self._run_m_step()
            self.loglik = -np.inf if coefficients is None else self._run_e_step(coefficients)
            self.bic = 2 * self.loglik - self._penalty
            tolerance = _TOLERANCE * (1 + abs(self.loglik))
            self._is_finished = not abs(self.loglik - previous) > tolerance
        return self.bic > -np.inf

    def _run_m_step(self) -> np.ndarray | None:
        """Return each component's weighted log density, as coefficients of the moments' `terms`.

        Return None if a component is empty or its covariance is singular.
        """
        moments = self._moments
        sums = self.responsibilities @ moments.terms.T
        sizes, totals = sums[:, 0], sums[:, 1 : 1 + moments.dimensions]
        if sizes.min() < _MIN_COMPONENT_SIZE:
            return None
        means = totals / sizes[:, None]
        scatters = sums[:, moments.product_indices] - totals[:, :, None] * means[:, None]
        self._covariances = estimate_covariances(self.form, scatters, sizes, self._covariances)
        axes, variances = self._covariances
        if not (variances > _MIN_RELATIVE_VARIANCE * (moments.variances @ axes**2)).all():
            return None
        precisions = axes / variances[:, None] @ axes.swapaxes(-1, -2)
        linear = (precisions @ means[:, :, None])[..., 0]
        normalizer = (linear * means + np.log(2 * np.pi * variances)).sum(axis=1)
        constant = np.log(sizes / moments.row_count) - normalizer / 2
        quadratic = precisions[:, *moments.upper_triangle] * moments.quadratic_factors
        return np.concatenate([constant[:, None], linear, quadratic], axis=1)

    def _run_e_step(self, coefficients: np.ndarray) -> float:
        """Update the responsibilities, and return the log-likelihood."""
        # One buffer holds the log densities, then the densities, then the responsibilities.
        self.responsibilities = buffer = coefficients @ self._moments.terms
        max_log_densities = buffer.max(axis=0)
        buffer -= max_log_densities
        # Responsibilities below exp(-100) are negligible, and denormal numbers are slow.
        totals = np.exp(np.maximum(buffer, -100, out=buffer), out=buffer).sum(axis=0)
        buffer /= totals
        return float(max_log_densities.sum() + np.log(totals).sum())


def fit_mixtures(matrix: np.ndarray, ks: Sequence[int]) -> dict[int, Mixture]:
    """Return the best mixture for each component count in `ks`, started from Ward's clusters.

    A k at which every form is degenerate is omitted.
    """
    moments, mixtures = _Moments(matrix), {}
    rows = np.linspace(0, len(matrix) - 1, min(len(matrix), _MAX_WARD_ROWS)).astype(int)
    for k, labels in cut_linkage(ward(matrix[rows]), ks).items():
        if len(rows) < len(matrix):
            labels = cdist(matrix, compute_centroids(matrix[rows], labels, k)).argmin(axis=1)
        fits = [Mixture(form, moments, np.eye(k)[:, labels]) for form in FORMS]
        for form_count, iterations in _SCREENING_ROUNDS:
            valid_count = 0
            for fit in fits:  # the next best form replaces one that degenerates
                if valid_count < form_count and fit.run_em(iterations):
                    valid_count += 1
            fits.sort(key=lambda fit: -fit.bic)
        if fits[0].bic > -np.inf:
            mixtures[k] = fits[0]
    return mixtures
