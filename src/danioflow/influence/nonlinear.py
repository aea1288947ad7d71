"""The nonlinear estimator: binned transfer entropy, tested by permutation within past states."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from danioflow.influence.entropy import MAX_BATCH_SYMBOLS, compute_cmi
from danioflow.influence.gaussian import Estimate, fit_autoregression, whiten_columns
from danioflow.influence.transitions import Transitions

_BIN_COUNT = 4
_VOLATILITY_WINDOW = 5  # previous transitions, whose residuals give the target's recent volatility
_SCALING_WINDOW = 11  # surrounding transitions


def estimate_binned(
    transitions: Transitions, surrogate_count: int, rng: np.random.Generator
) -> Estimate:
    """Return the binned transfer entropy of `transitions`, and of `surrogate_count` surrogates.

    That is the information in the source's quartile about the quartile of the target's residual.
    A contingency table could not hold a long history and other animals, so these are regressed out
    first. The remaining past has eight states: the quartile of the target's last value, and whether
    its last residuals were large. A surrogate shifts the residuals of each state circularly by the
    same fraction, which preserves their runs.

    With two columns, the maximum over the pairs of columns is taken, in surrogates too.
    """
    (size, delay_count, _), covariates = transitions.source.shape, transitions.covariates
    if size > 6 * covariates.shape[1]:  # enough data for a nonlinear dependence on the covariates
        covariates = np.column_stack([covariates, np.abs(covariates), covariates**2])
    fit = fit_autoregression(transitions, covariates)
    sources = _bin_by_quantile(transitions.source.reshape(size, -1).T, _BIN_COUNT)
    shift_fractions = np.append(0, rng.random(surrogate_count))  # the first is the observed data
    bits = np.zeros((len(shift_fractions), delay_count))
    for residuals, last_values in zip(fit.residuals.T, transitions.past[:, 0].T, strict=True):
        if whiten_columns(residuals[:, None]).any():
            future, past = _bin_target(residuals, last_values)
            shifted_bits = _compute_shifted_cmi(future, past, sources, shift_fractions)
            bits = np.maximum(bits, shifted_bits.reshape(*bits.shape, -1).max(axis=2))
    return Estimate(bits[0], bits[1:].max(axis=1), fit.history)


def _bin_target(residuals: np.ndarray, last_values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the symbols of the target's future and of its past state."""
    # Without local scaling, periods of low activity that coincide would count as influence.
    scales = np.convolve(np.abs(residuals), np.ones(_SCALING_WINDOW), "same")
    residuals = residuals / np.where(scales > 0, scales, 1)
    volatility = np.convolve(np.abs(residuals), [0] + [1] * _VOLATILITY_WINDOW)[: len(residuals)]
    past = _bin_by_quantile(last_values, _BIN_COUNT) * 2 + _bin_by_quantile(volatility, 2)
    return _bin_by_quantile(residuals, _BIN_COUNT), past


def _bin_by_quantile(values: np.ndarray, bin_count: int) -> np.ndarray:
    """Return equal-frequency bin indices along the last axis of `values`. Ties share a bin."""
    edges = np.quantile(values, np.arange(1, bin_count) / bin_count, axis=-1, keepdims=True)
    return (values > edges).sum(axis=0, dtype=np.uint8)


def _compute_shifted_cmi(
    future: np.ndarray, past: np.ndarray, sources: np.ndarray, shift_fractions: np.ndarray
) -> np.ndarray:
    """Return the CMI in bits, with a row for each of `shift_fractions` and a column per source."""
    order = np.argsort(past, kind="stable")
    future, past, sources = future[order], past[order], sources[:, order]
    strata = np.split(future, np.searchsorted(past, np.arange(1, 2 * _BIN_COUNT)))
    rotations = [sliding_window_view(np.tile(stratum, 2), len(stratum)) for stratum in strata]
    shifts = np.outer(shift_fractions, [len(stratum) for stratum in strata]).astype(int)
    bits = []
    for batch in np.array_split(shifts, 1 + len(shifts) * len(past) // MAX_BATCH_SYMBOLS):
        futures = np.hstack([view[shift] for view, shift in zip(rotations, batch.T, strict=True)])
        pasts = np.tile(past, (len(batch), 1))
        bits.append(
            [compute_cmi(futures, pasts, np.tile(source, (len(batch), 1)), 0) for source in sources]
        )
    return np.hstack(bits).T
