"""The algorithms that update centroids after each row: k-means, SOM and SOTA."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from danioflow.core.jit import kernel
from danioflow.repertoire.distances import compute_centroids

_MAX_PASSES = 1000
_SOM_PASSES, _SOM_INITIAL_RATE, _SOM_FINAL_RATE = 100, 0.05, 0.01
_SOTA_WINNER_RATE, _SOTA_SISTER_RATE, _SOTA_TOLERANCE = 0.01, 0.001, 1e-4
Index = int | np.int64  # kernels pass int64 throughout, so that each helper is compiled once


def fit_kmeans(matrix: np.ndarray, initial_labels: np.ndarray) -> np.ndarray:
    """Return the labels of Hartigan-Wong k-means, started from the centroids of `initial_labels`.

    scikit-learn and scipy have only Lloyd's algorithm, which would lose agreement with R: from
    the same start, it gives a different partition of the oracle's data at every k.
    """
    k = int(initial_labels.max()) + 1
    squared_distances = cdist(matrix, compute_centroids(matrix, initial_labels, k), "sqeuclidean")
    labels, second_labels = np.argsort(squared_distances, axis=1, kind="stable")[:, :2].T.copy()
    if len(np.unique(labels)) < k:  # a centroid is nearest to no row
        labels, second_labels = initial_labels.copy(), (initial_labels + 1) % k
    sizes = np.bincount(labels).astype(float)
    _transfer_rows(matrix, compute_centroids(matrix, labels, k), sizes, labels, second_labels)
    return labels


def fit_som(matrix: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Return the labels of Kohonen's online self-organising map, on a chain of `k` nodes.

    The training schedule is that of R's kohonen. Neither scikit-learn nor scipy has a SOM.
    """
    nodes = matrix[rng.choice(len(matrix), k, replace=False)]
    radius = np.quantile(np.abs(np.subtract.outer(np.arange(k), np.arange(k))), 2 / 3)
    training_rows = rng.integers(len(matrix), size=_SOM_PASSES * len(matrix), dtype=np.int32)
    _train_som(matrix, nodes, training_rows, float(radius))
    return cdist(matrix, nodes, "sqeuclidean").argmin(axis=1)


def fit_sota(matrix: np.ndarray, ks: Sequence[int]) -> dict[int, np.ndarray]:
    """Return the labels of Herrero's self-organising tree for each cluster count in `ks`.

    Each step splits the leaf with the largest mean distance to its centroid, so one run serves
    every k. Neither scikit-learn nor scipy has SOTA.
    """
    labels, labels_by_k = np.zeros(len(matrix), np.int64), {}
    centroids, dispersions = np.tile(matrix.mean(axis=0), (max(ks), 1)), np.zeros(max(ks))
    for k in range(2, max(ks) + 1):
        leaf = int(dispersions.argmax())
        rows, children = np.flatnonzero(labels == leaf), centroids[[leaf, leaf]]
        _train_sota_children(matrix[rows], children)
        distances = cdist(matrix[rows], children)
        for child, label in enumerate((leaf, k - 1)):
            is_member = distances.argmin(axis=1) == child
            labels[rows[is_member]], centroids[label] = label, children[child]
            dispersions[label] = distances[is_member, child].mean() if is_member.sum() > 1 else 0
        labels_by_k[k] = labels.copy()
    return {k: labels_by_k[k] for k in ks}


@kernel
def _sum_squares(matrix: np.ndarray, row: Index, centroids: np.ndarray, cluster: Index) -> float:
    """Return the squared distance from `row` to the centroid of `cluster`."""
    total = 0.0
    for c in range(matrix.shape[1]):
        difference = matrix[row, c] - centroids[cluster, c]
        total += difference * difference
    return total


@kernel
def _update_centroid(
    matrix: np.ndarray, row: Index, centroids: np.ndarray, cluster: Index, rate: float
) -> None:
    """Move the centroid of `cluster` towards `row` by the fraction `rate` of their distance."""
    for c in range(matrix.shape[1]):
        centroids[cluster, c] += rate * (matrix[row, c] - centroids[cluster, c])


@kernel
def _transfer_rows(
    matrix: np.ndarray,
    centroids: np.ndarray,
    sizes: np.ndarray,
    labels: np.ndarray,
    second_labels: np.ndarray,
) -> None:
    """Transfer rows between clusters, in place, until no transfer lowers the sum of squares.

    An optimal-transfer pass tries every cluster for each row. It alternates with quick-transfer
    passes, which try only the row's second-best cluster in `second_labels`.
    """
    is_optimal_pass = True
    for _ in range(_MAX_PASSES):
        has_transferred = False
        for i in range(len(matrix)):
            source, target = labels[i], second_labels[i]
            if sizes[source] == 1:
                continue
            size = sizes[target]
            min_cost = _sum_squares(matrix, i, centroids, target) * size / (size + 1)
            for cluster in range(len(centroids) if is_optimal_pass else 0):
                size = sizes[cluster]
                cost = _sum_squares(matrix, i, centroids, cluster) * size / (size + 1)
                if cost < min_cost and cluster != source:
                    min_cost, target = cost, cluster
            second_labels[i], size = target, sizes[source]
            if min_cost < _sum_squares(matrix, i, centroids, source) * size / (size - 1):
                sizes[source] -= 1
                sizes[target] += 1
                _update_centroid(matrix, i, centroids, source, -1 / sizes[source])
                _update_centroid(matrix, i, centroids, target, 1 / sizes[target])
                labels[i], second_labels[i], has_transferred = target, source, True
        if is_optimal_pass and not has_transferred:
            return
        is_optimal_pass = not has_transferred


@kernel
def _train_som(
    matrix: np.ndarray, nodes: np.ndarray, training_rows: np.ndarray, initial_radius: float
) -> None:
    """Update `nodes` in place. The learning rate and the neighbourhood radius decay linearly."""
    for step in range(len(training_rows)):
        row, progress = np.int64(training_rows[step]), step / len(training_rows)
        winner, min_distance = 0, np.inf
        for node in range(len(nodes)):
            distance = _sum_squares(matrix, row, nodes, node)
            winner = node if distance < min_distance else winner
            min_distance = min(min_distance, distance)
        radius = int(initial_radius * (1 - progress))
        rate = _SOM_INITIAL_RATE + (_SOM_FINAL_RATE - _SOM_INITIAL_RATE) * progress
        for node in range(max(0, winner - radius), min(len(nodes), winner + radius + 1)):
            _update_centroid(matrix, row, nodes, node, rate)


@kernel
def _compute_pair_distances(
    matrix: np.ndarray, row: Index, pair: np.ndarray
) -> tuple[float, float]:
    """Return the squared distances from `row` to both centroids in `pair`."""
    return (
        _sum_squares(matrix, row, pair, np.int64(0)),
        _sum_squares(matrix, row, pair, np.int64(1)),
    )


@kernel
def _train_sota_children(matrix: np.ndarray, pair: np.ndarray) -> None:
    """Update both centroids in `pair` until each wins a row and the total distance converges."""
    previous_error = np.inf
    for _ in range(_MAX_PASSES):
        second_wins, error = np.int64(0), 0.0
        for i in range(len(matrix)):
            to_first, to_second = _compute_pair_distances(matrix, i, pair)
            winner = np.int64(to_second < to_first)
            _update_centroid(matrix, i, pair, winner, _SOTA_WINNER_RATE)
            _update_centroid(matrix, i, pair, 1 - winner, _SOTA_SISTER_RATE)
            second_wins += winner
        for i in range(len(matrix)):
            error += np.sqrt(min(_compute_pair_distances(matrix, i, pair)))
        if abs(error - previous_error) < _SOTA_TOLERANCE * error and 0 < second_wins < len(matrix):
            return
        previous_error = error
