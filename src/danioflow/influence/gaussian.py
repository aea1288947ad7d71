"""The default estimator: transfer entropy between Gaussian variables, tested by sign flips."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from danioflow.influence.transitions import Transitions

# As a fraction of a series' variance. A smaller residual, as of a motor's path, is rounding error.
_MIN_VARIANCE = 1e-8
# The residuals stay weakly autocorrelated for the duration of a fish's movements. Shorter blocks
# lose that correlation, and their surrogates underestimate the null distribution.
_BLOCK_S = 5.0
_MIN_BLOCKS, _MAX_BLOCKS = 15, 500
_SURROGATES_PER_BATCH = 1000


class Estimate(NamedTuple):
    """Transfer entropy, in bits per step."""

    bits: np.ndarray  # for each delay
    surrogate_peaks: np.ndarray  # each surrogate's maximum over the delays
    history: int  # lags of the target that were conditioned on

    @property
    def effective_bits(self) -> float:
        """The peak over the delays, minus the surrogates' mean peak."""
        return float(self.bits.max() - self.surrogate_peaks.mean())

    @property
    def p(self) -> float:
        """The p-value of the peak. Comparing peaks corrects for the search over delays."""
        exceedance_count = np.sum(self.surrogate_peaks >= self.bits.max() - 1e-12)
        return float((exceedance_count + 1) / (len(self.surrogate_peaks) + 1))


class Autoregression(NamedTuple):
    """The regression of the target's next step on every predictor except the source."""

    residuals: np.ndarray
    basis: np.ndarray  # orthonormal columns that span the predictors
    history: int  # lags


def fit_autoregression(transitions: Transitions, covariates: np.ndarray) -> Autoregression:
    """Regress the target's future on its past, the event phases and `covariates`.

    AIC chooses the number of lags. One Cholesky factor gives the least-squares fit of every number,
    on transitions with gaps between them, which statsmodels' VAR does not accept.
    """
    future, (size, lag_count, width) = transitions.future, transitions.past.shape
    design = np.column_stack([transitions.phases, covariates, transitions.past.reshape(size, -1)])
    gram = design.T @ design + 1e-3 * _MIN_VARIANCE * size * np.eye(design.shape[1])
    # The factor is triangular, so the leading columns of the basis span each shorter history.
    inverse = solve_triangular(np.linalg.cholesky(gram), np.eye(len(gram)), lower=True)
    weights = inverse @ (design.T @ future)
    explained = np.cumsum(weights[:, :, None] * weights[:, None, :], axis=0)
    term_counts = len(gram) - width * np.arange(lag_count)[::-1]
    variances = np.linalg.eigvalsh(future.T @ future - explained[term_counts - 1]) / size
    aic = size * np.log(variances.clip(_MIN_VARIANCE / 10)).sum(axis=1) + 2 * width * term_counts
    best_index = int(np.argmin(aic))
    terms = slice(term_counts[best_index])
    basis = design[:, terms] @ inverse[terms, terms].T
    return Autoregression(_compute_residuals(future, basis), basis, best_index + 1)


def estimate_gaussian(
    transitions: Transitions, surrogate_count: int, rng: np.random.Generator
) -> Estimate:
    """Return the Gaussian transfer entropy of `transitions`, and of `surrogate_count` surrogates.

    A surrogate flips the sign of random blocks of the target's residuals. That preserves their
    magnitude at each time, so bursts and freezing are not taken for influence. It also breaks the
    dependence on a periodic source, which a time shift would preserve.
    """
    fit = fit_autoregression(transitions, transitions.covariates)
    correlations, block_scores = _correlate_residuals(transitions, fit)
    peaks = []
    for start in range(0, surrogate_count, _SURROGATES_PER_BATCH):
        shape = min(_SURROGATES_PER_BATCH, surrogate_count - start), len(block_scores)
        signs = 2.0 * rng.integers(2, size=shape, dtype=bool) - 1
        peaks.append(_to_bits((signs @ block_scores).reshape(-1, *correlations.shape)).max(axis=1))
    return Estimate(_to_bits(correlations), np.concatenate(peaks), fit.history)


def _correlate_residuals(
    transitions: Transitions, fit: Autoregression
) -> tuple[np.ndarray, np.ndarray]:
    """Return the partial correlations (delay, source column, target column), given `fit`.

    Also return each block's contribution to them, as a flattened row, corrected for its leverage.
    """
    size, delay_count, _ = shape = transitions.source.shape
    source = _compute_residuals(transitions.source.reshape(size, -1), fit.basis).reshape(shape)
    source = whiten_columns(source.swapaxes(0, 1)).swapaxes(0, 1)
    block_count = np.clip(round(size * transitions.step_s / _BLOCK_S), _MIN_BLOCKS, _MAX_BLOCKS)
    source, target, basis = (
        _split_blocks(values.reshape(size, -1), block_count)
        for values in (source, whiten_columns(fit.residuals), fit.basis)
    )
    source = source.swapaxes(1, 2)
    products = source @ target  # by block, by the source's delays and columns, by the target's
    # The fit shrinks a block of residuals more than single ones (Bell and McCaffrey 2002).
    leverage = ((source @ basis) ** 2).sum(axis=2) / (source**2).sum(axis=2).clip(1e-300)
    scores = (products / np.sqrt((1 - leverage).clip(0.01))[..., None]).reshape(len(products), -1)
    return products.sum(axis=0).reshape(delay_count, -1, target.shape[2]), scores


def whiten_columns(values: np.ndarray) -> np.ndarray:
    """Orthonormalise the columns of each matrix in `values`. One without variance is zero."""
    eigenvalues, eigenvectors = np.linalg.eigh(values.swapaxes(-1, -2) @ values)
    norms = np.sqrt(np.where(eigenvalues > _MIN_VARIANCE * values.shape[-2], eigenvalues, np.inf))
    return values @ (eigenvectors / norms[..., None, :])


def _split_blocks(values: np.ndarray, block_count: int) -> np.ndarray:
    """Split the rows of `values` into about `block_count` blocks, padding the last with zeros."""
    length = max(1, round(len(values) / block_count))
    return np.pad(values, ((0, -len(values) % length), (0, 0))).reshape(-1, length, values.shape[1])


def _compute_residuals(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return values - basis @ (basis.T @ values)


def _to_bits(correlations: np.ndarray) -> np.ndarray:
    """Return -log2 det(I - R R') / 2 for each matrix R, at most 2 by 2, of `correlations`."""
    determinants = 1 - np.einsum("...ij,...ij->...", correlations, correlations)
    if correlations.shape[-2:] == (2, 2):
        (a, b), (c, d) = np.moveaxis(correlations, (-2, -1), (0, 1))
        determinants += (a * d - b * c) ** 2
    return np.abs(np.log2(determinants.clip(1e-12, 1))) / 2
