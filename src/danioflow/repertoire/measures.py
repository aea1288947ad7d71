"""The seven validation measures of a partition, as R's clValid defines them.

scikit-learn has the silhouette width. Neither it nor scipy has the other six.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.metrics import silhouette_score

from danioflow.core.jit import kernel
from danioflow.repertoire.candidates import Candidate, Partitions
from danioflow.repertoire.constants import STABILITY_MEASURES
from danioflow.repertoire.distances import compute_centroids

_NEIGHBOUR_COUNT = 10  # of connectivity
Measures = dict[Candidate, dict[str, float]]


def compute_internal_measures(distances: np.ndarray, partitions: Partitions) -> Measures:
    """Return the connectivity, silhouette width and Dunn index of each of `partitions`.

    `distances` is the square matrix of finite distances between the rows.
    """
    neighbours = np.array([_find_neighbours(row, i) for i, row in enumerate(distances)])
    weights = 1 / np.arange(1, neighbours.shape[1] + 1)
    # The compiler vectorises only integer minima, and distances keep their order as integers.
    extremes = _find_extremes(distances.view(np.int64), np.array([*partitions.values()], np.int64))
    with config_context(assume_finite=True):
        return {
            candidate: {
                "connectivity": (labels[neighbours] != labels[:, None]).sum(axis=0) @ weights,
                "silhouette": silhouette_score(distances, labels, metric="precomputed"),
                "dunn": separation / diameter if diameter else np.inf,
            }
            for (candidate, labels), (separation, diameter) in zip(
                partitions.items(), extremes.view(float), strict=True
            )
        }


def compute_stability_measures(
    matrix: np.ndarray,
    distances: np.ndarray,
    partitions: Partitions,
    reduced_partitions: Sequence[Partitions],
) -> Measures:
    """Return APN, AD, ADM and FOM for the `partitions` of `matrix`, whose rows have `distances`.

    `reduced_partitions[c]` were fitted without column c. A candidate that is missing from one of
    them is omitted.
    """
    # Each row's total distance to each cluster, in one pass over `distances`.
    memberships = np.hstack([np.eye(k)[labels] for (_, k), labels in partitions.items()])
    all_totals = np.split(distances @ memberships, np.cumsum([k for _, k in partitions]), axis=1)
    measures = {}
    for (candidate, labels), totals in zip(partitions.items(), all_totals[:-1], strict=True):
        if reduced_partitions and all(candidate in reduced for reduced in reduced_partitions):
            values = [
                _compare_partitions(matrix, totals, labels, reduced[candidate], column)
                for column, reduced in enumerate(reduced_partitions)
            ]
            measures[candidate] = dict(zip(STABILITY_MEASURES, np.mean(values, 0), strict=True))
    return measures


def _compare_partitions(
    matrix: np.ndarray,
    totals: np.ndarray,
    labels: np.ndarray,
    reduced_labels: np.ndarray,
    column: int,
) -> tuple[float, float, float, float]:
    """Return APN, AD, ADM and FOM between `labels` and those fitted without `column`."""
    (row_count, k), sizes = totals.shape, np.bincount(labels)[:, None]
    overlap = np.bincount(labels * k + reduced_labels, minlength=k * k).reshape(k, k)
    reduced_centroids = compute_centroids(matrix, reduced_labels, k)
    mean_distances = compute_centroids(totals, reduced_labels, k).T / sizes
    centroid_distances = cdist(compute_centroids(matrix, labels, k), reduced_centroids)
    residuals = matrix[:, column] - reduced_centroids[reduced_labels, column]
    return (
        1 - (overlap**2 / sizes).sum() / row_count,
        (overlap * mean_distances).sum() / row_count,
        (overlap * centroid_distances).sum() / row_count,
        np.sqrt(residuals @ residuals / (row_count - k)),
    )


def _find_neighbours(distances: np.ndarray, row: int) -> np.ndarray:
    """Return the nearest neighbours of `row` in order, given its `distances` to all rows.

    The lower index comes first on a tie, as in R. scikit-learn's search leaves that undefined.
    """
    count = min(_NEIGHBOUR_COUNT, len(distances) - 1)
    nearby = np.flatnonzero(distances <= np.partition(distances, count)[count])
    nearby = nearby[np.argsort(distances[nearby], kind="stable")]
    return nearby[nearby != row][:count]


@kernel
def _find_extremes(distances: np.ndarray, partitions: np.ndarray) -> np.ndarray:
    """Return each partition's minimum distance between clusters and maximum within a cluster."""
    extremes, infinity = np.zeros((len(partitions), 2), np.int64), 2**63 - 1
    for i in range(len(distances)):
        row = distances[i]
        for p in range(len(partitions)):
            labels, label = partitions[p], partitions[p, i]
            separation, diameter = extremes[p, 0] if i else infinity, extremes[p, 1]
            for j in range(i):
                distance, is_same_cluster = row[j], labels[j] == label
                separation = min(separation, infinity if is_same_cluster else distance)
                diameter = max(diameter, distance if is_same_cluster else 0)
            extremes[p, 0], extremes[p, 1] = separation, diameter
    return extremes
