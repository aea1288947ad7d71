"""Merge a candidate's clusters until every pair is separated by a valley in density.

A pair's separation score is its test statistic divided by the threshold, so 1 or more passes.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from danioflow.repertoire.cluster_model import OUTLIER_LABEL, ClusterModel

_MIN_CLUSTER_FRACTION, _MIN_CLUSTER_WINDOWS = 0.01, 10
_MAX_VALLEY_HEIGHT = 0.72  # as a fraction of the lower peak
_MIN_VALLEY_Z = 2.5
_BIN_COUNT = 32  # between the two centroids
_SMOOTHING_WIDTHS = (4, 8, 16)  # in bins
_REASSIGNMENT_STEPS = 5


class Separation(NamedTuple):
    """The result of `merge_unseparated`. A score is NaN if there is no such pair."""

    labels: np.ndarray  # from 0, or OUTLIER_LABEL
    min_score: float  # among the remaining pairs
    max_merged_score: float  # among the pairs that were merged


def merge_unseparated(
    dithered: np.ndarray, labels: np.ndarray, units: np.ndarray, max_clusters: int | None = None
) -> Separation:
    """Merge the clusters of `labels`, the lowest score first, until all pairs are separated.

    `dithered` holds the derived features once for each draw of the dither, since a single draw can
    open or fill a valley by chance. `units` holds each row's animal index. If `max_clusters` is
    given, merging stops at that count instead.
    """
    features, max_merged_score = dithered[0], np.nan
    while True:
        for _ in range(_REASSIGNMENT_STEPS):
            labels = ClusterModel.fit(features, _drop_small_clusters(labels)).predict(features)
        labels = _drop_small_clusters(labels)
        model = ClusterModel.fit(features, labels)
        scores = {
            (a, b): _score_pair(dithered, labels, units, model, a, b)
            for a, b in combinations(range(len(model.means)), 2)
        }
        min_score = min(scores.values(), default=np.nan)
        if len(model.means) <= max_clusters if max_clusters else not scores or min_score >= 1:
            return Separation(labels, min_score, max_merged_score)
        a, b = min(scores, key=lambda pair: scores[pair])
        labels = np.where(labels == b, a, labels)
        max_merged_score = np.fmax(max_merged_score, min_score)


def _drop_small_clusters(labels: np.ndarray) -> np.ndarray:
    """Make outliers of small clusters, and renumber. If all are small, return one cluster."""
    sizes = np.bincount(labels + 1, minlength=2)[1:]
    is_large = sizes >= max(_MIN_CLUSTER_WINDOWS, _MIN_CLUSTER_FRACTION * len(labels))
    if not is_large.any():
        return np.zeros_like(labels)
    new_labels = np.where(is_large, np.cumsum(is_large) - 1, OUTLIER_LABEL)
    return np.append(new_labels, OUTLIER_LABEL)[labels]


def _score_pair(
    dithered: np.ndarray, labels: np.ndarray, units: np.ndarray, model: ClusterModel, a: int, b: int
) -> float:
    """Score clusters `a` and `b` on Fisher's discriminant, with their centroids at 0 and 1."""
    difference = model.means[b] - model.means[a]
    direction = np.linalg.solve(model.covariances[a] + model.covariances[b], difference)
    direction /= direction @ difference or 1.0
    projections = dithered @ direction - model.means[a] @ direction
    clusters = [(projections[:, mask], units[mask]) for mask in (labels == a, labels == b)]
    valley_score = _score_valley(np.hstack([values for values, _ in clusters]))
    return min(valley_score, _score_between_animals(clusters))


def _score_valley(projections: np.ndarray) -> float:
    """Score the best valley between the centroids, by the lesser of its depth and its z-score.

    `projections` has a row for each draw of the dither. Bin counts are averaged over the draws.
    """
    bins = np.floor((projections.ravel() + 1) * _BIN_COUNT).clip(-1, 3 * _BIN_COUNT).astype(int)
    cumulative, score = np.cumsum(np.bincount(bins + 1, minlength=3 * _BIN_COUNT + 2))[:-1], 0.0
    for width in _SMOOTHING_WIDTHS:
        counts = (cumulative[width:] - cumulative[:-width]) / len(projections)
        left, right = np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1]
        between = slice(_BIN_COUNT - width // 2, 2 * _BIN_COUNT - width // 2)
        peak, valley = np.minimum(left, right)[between], counts[between]
        z = np.sqrt(2) * (np.sqrt(peak) - np.sqrt(valley))  # of two Poisson counts
        depth_score = (1 - valley / peak.clip(1)) / (1 - _MAX_VALLEY_HEIGHT)
        score = max(score, np.minimum(z / _MIN_VALLEY_Z, depth_score).max())
    return score


def _score_between_animals(clusters: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Score the distance of the centroids in between-animal SDs, from (projections, units) pairs.

    A few animals with different speeds produce valleys by chance alone, so the threshold rises
    as the animal count falls.
    """
    between, within, weight, row_count, animal_count = 0.0, 0.0, 0.0, 0, 0
    for projections, units in clusters:
        values, sizes = projections.mean(axis=0), np.bincount(units)
        animal_means = np.bincount(units, values) / sizes.clip(1)
        between += float(sizes @ (animal_means - values.mean()) ** 2)
        within += ((values - animal_means[units]) ** 2).sum()
        weight = weight + len(values) - float(sizes @ sizes) / len(values)
        row_count, animal_count = row_count + len(values), animal_count + int(np.sum(sizes > 0))
    # The variance component of one-way ANOVA, which subtracts the within-animal variance.
    excess = between - (animal_count - 2) * within / max(row_count - animal_count, 1)
    return 1 / np.sqrt(max(excess / max(weight, 1), 1e-12)) / (3 + 12 / np.sqrt(animal_count))
