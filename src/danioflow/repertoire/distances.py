"""Euclidean distances between the rows of a matrix, and cluster centroids."""

import numpy as np

from danioflow.core.jit import kernel


def compute_distance_matrix(matrix: np.ndarray) -> np.ndarray:
    """Return the square matrix of distances between the rows of `matrix`.

    scipy's `cdist` gives the same values in over twice the time. On 7,000 rows that would add 10%
    to the 17% that scikit-learn's silhouette costs, and make the computation a quarter slower.
    """
    distances, columns = np.empty((len(matrix), len(matrix))), np.ascontiguousarray(matrix.T)
    _fill_distance_matrix(columns, distances)
    return distances


def compute_centroids(matrix: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """Return the mean row of `matrix` in each of `k` clusters, or 0 for an empty cluster."""
    membership = np.eye(k)[labels]
    return membership.T @ matrix / membership.sum(axis=0).clip(1)[:, None]


@kernel
def _fill_distance_matrix(columns: np.ndarray, distances: np.ndarray) -> None:
    for i in range(len(distances)):
        fill_distance_row(columns, i, distances[i])


@kernel
def fill_distance_row(columns: np.ndarray, i: int, row: np.ndarray) -> None:
    """Write to `row` the distances from row `i` of the matrix whose transpose is `columns`.

    Squares are summed in column order, as in R, so that the same distances tie.
    """
    for j in range(len(row)):
        row[j] = 0.0
    for c in range(len(columns)):
        column, origin = columns[c], columns[c, i]
        for j in range(len(row)):
            row[j] += (column[j] - origin) * (column[j] - origin)
    for j in range(len(row)):
        row[j] = np.sqrt(row[j])
