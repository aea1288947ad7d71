"""Correction of identity swaps by appearance.

The tracks that follow motion are cut into tracklets wherever two fish may have been swapped. Two
identities are exchanged there if the tracklets that follow outweigh the motion's odds against it.
Each fish's appearance is learnt from the corrected past, as a mean and an autocorrelated
drift around it, so fish that look alike are left to motion.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from danioflow.core.jit import kernel
from danioflow.tracking.tank.detection import FEATURE_COUNT

LOOKAHEAD_BLOCK_COUNT = 5  # a block is about a second of frames
_MEMORY_BLOCK_COUNT = 120  # the time constant of the appearance model
_MIN_BLOCK_SAMPLE_COUNT = 3
_DEGREES_OF_FREEDOM = 5.0  # of Student's t, since a tracklet may show a bent or a wrong fish
# The prior of `_Model.scatters` counts as one block: an SD of 5%, and a correlation of 0.8.
_PRIOR_SCATTERS = 0.05**2 * np.multiply.outer([1, 1, 0.8], np.eye(FEATURE_COUNT))
_MIN_COVARIANCE = 0.004**2 * np.eye(FEATURE_COUNT)
_MAX_CORRELATION = 0.95  # between a fish's consecutive blocks
_MIN_LIKELIHOOD = 1e-12


class _Model(NamedTuple):
    """The running statistics of the features. Arrays are modified in place."""

    means: np.ndarray  # fish × features
    drifts: np.ndarray  # the same shape: the latest block's difference from `means`
    block_counts: np.ndarray  # on which each fish's mean is based
    # Of frames around their block's mean, of blocks around their fish's, and of the latter with the
    # previous block's: 3 × features × features.
    scatters: np.ndarray
    scatter_weights: np.ndarray


class _Basis(NamedTuple):
    """Directions of the features in which blocks have unit variance, and frames no covariance."""

    whitening: np.ndarray  # features × directions
    frame_variances: np.ndarray
    correlations: np.ndarray  # between consecutive blocks


def get_block_frame_count(fps: float) -> int:
    """Return the number of frames between updates of the appearance model."""
    return min(max(round(fps), 10), 250)


class IdentityCorrector:
    """Corrects the identities of the `fish_count` fish of one compartment."""

    def __init__(self, fish_count: int, block_frame_count: int) -> None:
        self._block_frame_count = block_frame_count
        self._identities = np.arange(fish_count)  # of each track
        means, drifts = np.zeros((2, fish_count, FEATURE_COUNT))
        scatters = np.zeros((3, FEATURE_COUNT, FEATURE_COUNT))
        self._model = _Model(means, drifts, np.zeros(fish_count), scatters, np.zeros(3))

    def correct_identities(self, detections: np.ndarray, frame_count: int) -> None:
        """Reorder the fish in the first `frame_count` rows of `detections` (frames × fish).

        The other rows are the lookahead, and must start the next call's `detections`. Except in the
        last call, `frame_count` is a whole number of blocks.
        """
        if len(self._identities) < 2:
            return
        block_size = self._block_frame_count
        for start in range(0, frame_count, block_size):
            # The copy has one memory layout for any compartment, so kernels are compiled once.
            window = detections[start : start + (1 + LOOKAHEAD_BLOCK_COUNT) * block_size].copy()
            basis, row_count = _compute_basis(self._model), min(block_size, frame_count - start)
            block = _relabel_block(window, row_count, self._identities, self._model, basis)
            _update_model(block, self._model, basis)
            detections[start : start + row_count] = block


def _compute_basis(model: _Model) -> _Basis:
    covariances = (model.scatters + _PRIOR_SCATTERS) / (1 + model.scatter_weights[:, None, None])
    frame_variances, whitening = eigh(*covariances[:2] + _MIN_COVARIANCE, check_finite=False)
    correlations = (covariances[2] @ whitening * whitening).sum(axis=0).clip(0, _MAX_CORRELATION)
    return _Basis(np.ascontiguousarray(whitening), frame_variances, correlations)


@kernel
def _relabel_block(
    window: np.ndarray, row_count: int, identities: np.ndarray, model: _Model, basis: _Basis
) -> np.ndarray:
    """Return the first `row_count` rows of `window` by identity, and update `identities`."""
    encounters = _list_encounters(window, len(window) // (1 + LOOKAHEAD_BLOCK_COUNT) // 4 + 1)
    if len(encounters) and encounters[0][0] >= row_count:
        encounters.clear()
    (centres, reliability), block_counts = _predict_appearances(model, basis), model.block_counts
    likelihoods = _propagate_likelihoods(
        window, encounters, centres, reliability, block_counts, basis
    )
    block, index = window[:row_count].copy(), 0
    for row in range(row_count):
        while index < len(encounters) and encounters[index][0] == row:
            _, a, b, cost = encounters[index]
            of_a, of_b = likelihoods[index, 0], likelihoods[index, 1]
            first, second = identities[a], identities[b]
            odds = of_a[second] * of_b[first] / (of_a[first] * of_b[second])
            if np.log(odds) > cost and min(block_counts[first], block_counts[second]) > 0:
                identities[a], identities[b] = second, first
                for track in a, b:  # the step across a swap is not measured
                    window[row, track].is_uncertain = np.isfinite(window[row, track].x)
            index += 1
        for track, identity in enumerate(identities):
            block[row, identity] = window[row, track]
    return block


@kernel
def _list_encounters(window: np.ndarray, radius: int) -> list[tuple[int, int, int, float]]:
    """Return (row, track, track, cost) for each pair's cheapest swap within `radius` rows."""
    encounters = []
    for row in range(len(window)):
        for a in range(window.shape[1]):
            b, cost = window[row, a].swap_partner + 0, window[row, a].swap_cost + 0.0  # to 64 bits
            if b < 0:
                continue
            is_minimum = True
            for other_row in range(max(row - radius, 0), min(row + radius + 1, len(window))):
                for track, partner in (a, b), (b, a):
                    other = window[other_row, track]
                    if other.swap_partner == partner and other.swap_cost <= cost:
                        is_earlier = other_row < row or (other_row == row and track < a)
                        is_minimum &= other.swap_cost == cost and not is_earlier
            if is_minimum:
                encounters.append((row, a, b, cost))
    return encounters


@kernel
def _predict_appearances(model: _Model, basis: _Basis) -> tuple[np.ndarray, float]:
    """Return each fish's expected features in `basis`: its mean, and what remains of its drift.

    The means lose the share of their spread that is sampling error (the James-Stein estimator).
    Also return the share that is left, which is 0 if the fish cannot be told apart.
    """
    means, block_counts = model.means, model.block_counts
    whitening, correlations = basis.whitening, basis.correlations
    centres, centroid = np.zeros(means.shape), np.zeros(FEATURE_COUNT)
    known = np.flatnonzero(block_counts)
    for fish in known:
        _whiten_features(means[fish], whitening, centres[fish])
        for j in range(FEATURE_COUNT):
            centroid[j] += centres[fish, j] / len(known)
    spread = error = 1e-9
    for fish in known:
        for j in range(FEATURE_COUNT):
            error += (1 + correlations[j]) / (1 - correlations[j]) / block_counts[fish]
            spread += (centres[fish, j] - centroid[j]) ** 2 * len(known) / max(len(known) - 1, 1)
    factor, drift = max(1 - error / spread, 0.0), np.empty(FEATURE_COUNT)
    for index, block_count in enumerate(block_counts):
        _whiten_features(model.drifts[index], whitening, drift)
        for j in range(FEATURE_COUNT):
            offset = (centres[index, j] - centroid[j]) * (block_count > 0)
            remaining_drift = correlations[j] * ((1 - factor) * offset + drift[j])
            centres[index, j] = centroid[j] + factor * offset + remaining_drift
    return centres, factor


@kernel
def _propagate_likelihoods(
    window: np.ndarray,
    encounters: list[tuple[int, int, int, float]],
    centres: np.ndarray,
    reliability: float,
    block_counts: np.ndarray,
    basis: _Basis,
) -> np.ndarray:
    """Return the likelihood of each identity for what follows `encounters` on either track.

    This is the backward pass of a hidden Markov model, with the tracks taken as independent. The
    result is encounters × 2 × identities. Log likelihoods are scaled by `reliability`, from 0 to 1.
    """
    fish_count, (whitening, frame_variances, _) = window.shape[1], basis
    result, current = np.empty((len(encounters), 2, fish_count)), np.ones((fish_count, fish_count))
    stops, mean = np.full(fish_count, len(window)), np.empty(FEATURE_COUNT)
    whitened = np.empty(FEATURE_COUNT)
    for index in range(len(encounters) - 1, -1, -1):
        row, a, b, cost = encounters[index]
        for side, track in enumerate((a, b)):
            sample_count = _average_features(window, row, stops[track], track, mean)
            _whiten_features(mean, whitening, whitened)
            stops[track], total = row, 0.0
            for fish in range(fish_count):
                if sample_count:
                    distance, variance = 0.0, 1 + 1 / max(block_counts[fish], 1.0)
                    for j in range(FEATURE_COUNT):
                        residual = whitened[j] - centres[fish, j]
                        distance += residual**2 / (variance + frame_variances[j] / sample_count)
                    exponent = -reliability * (_DEGREES_OF_FREEDOM + FEATURE_COUNT) / 2
                    current[track, fish] *= (1 + distance / _DEGREES_OF_FREEDOM) ** exponent
                total += current[track, fish]
            for fish in range(fish_count):
                result[index, side, fish] = current[track, fish] / total + _MIN_LIKELIHOOD
        odds = np.exp(-cost / 2)  # a swap changes both tracks, so each bears half its cost
        for fish in range(fish_count):
            current[a, fish] = result[index, 0, fish] + odds * result[index, 1, fish]
            current[b, fish] = result[index, 1, fish] + odds * result[index, 0, fish]
    return result


@kernel
def _update_model(block: np.ndarray, model: _Model, basis: _Basis) -> None:
    """Add `block` to the running means and scatters, with less weight where it is an outlier."""
    means, drifts, block_counts, scatters, scatter_weights = model
    for level in range(3):
        scatter_weights[level] *= 1 - 1 / _MEMORY_BLOCK_COUNT
        scatters[level] *= 1 - 1 / _MEMORY_BLOCK_COUNT
    mean, whitened = np.empty(FEATURE_COUNT), np.empty(FEATURE_COUNT)
    residual = np.empty(FEATURE_COUNT)
    for fish in range(len(means)):
        sample_count = _average_features(block, 0, len(block), fish, mean)
        if sample_count < _MIN_BLOCK_SAMPLE_COUNT:
            continue
        for row in range(len(block)):
            features = block[row, fish].features
            if np.isfinite(features[0]):
                for j in range(FEATURE_COUNT):
                    residual[j] = features[j] - mean[j]
                _add_outer_product(scatters[0], residual, residual, 1 / (sample_count - 1))
        scatter_weights[0] += 1
        for j in range(FEATURE_COUNT):
            residual[j] = mean[j] - means[fish, j]
        weight = 1.0
        if block_counts[fish]:
            _whiten_features(residual, basis.whitening, whitened)
            inflation = 1 + 1 / block_counts[fish]
            distance = np.sum(whitened**2) / inflation
            weight = (_DEGREES_OF_FREEDOM + FEATURE_COUNT) / (_DEGREES_OF_FREEDOM + distance)
            _add_outer_product(scatters[1], residual, residual, weight / inflation)
            _add_outer_product(scatters[2], residual, drifts[fish], weight / inflation)
            scatter_weights[1:] += 1
        weight = min(weight, 1.0)
        block_counts[fish] = min(block_counts[fish] + weight, _MEMORY_BLOCK_COUNT)
        for j in range(FEATURE_COUNT):
            means[fish, j] += weight / block_counts[fish] * residual[j]
            drifts[fish, j] = mean[j] - means[fish, j]


@kernel
def _average_features(
    detections: np.ndarray, start: int, stop: int, fish: int, mean: np.ndarray
) -> int:
    """Set `mean` from the rows `start` to `stop` that have features of `fish`; return how many."""
    mean.fill(0.0)
    count = 0
    for row in range(start, stop):
        features = detections[row, fish].features
        if np.isfinite(features[0]):
            count += 1
            for j in range(FEATURE_COUNT):
                mean[j] += (features[j] - mean[j]) * (1 / count)
    return count


@kernel
def _whiten_features(features: np.ndarray, whitening: np.ndarray, result: np.ndarray) -> None:
    """Set `result` to `features @ whitening`, which is too small a product for BLAS."""
    result.fill(0.0)
    for i in range(FEATURE_COUNT):
        for j in range(FEATURE_COUNT):
            result[j] += features[i] * whitening[i, j]


@kernel
def _add_outer_product(
    matrix: np.ndarray, left: np.ndarray, right: np.ndarray, weight: float
) -> None:
    for i in range(FEATURE_COUNT):
        for j in range(FEATURE_COUNT):
            matrix[i, j] += weight * left[i] * right[j]
