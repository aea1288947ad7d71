"""Partitioning around medoids: Kaufman and Rousseeuw's BUILD, then the best SWAP at each step.

Neither scikit-learn nor scipy has PAM. Ties are broken as in R's `pam`.
"""

from collections.abc import Sequence

import numpy as np

from danioflow.core.jit import kernel

_TIE_TOLERANCE = 1e-11  # relative to the total distance


def fit_pam(distances: np.ndarray, ks: Sequence[int]) -> dict[int, np.ndarray]:
    """Return the labels for each cluster count in `ks`, from a square matrix of `distances`.

    BUILD's medoids for k + 1 extend those for k, so it runs once.
    """
    costs, labels_by_k = _SwapCosts(distances, max(ks)), {}
    medoids = [_find_last_minimum(distances.sum(axis=1))]
    for k in range(2, max(ks) + 1):
        costs.set_medoids(medoids)
        totals = costs.addition.copy()
        totals[medoids] = np.inf
        medoids.append(_find_last_minimum(totals))
        if k in ks:
            labels_by_k[k] = distances[_swap_medoids(costs, medoids.copy())].argmin(axis=0)
    return labels_by_k


class _SwapCosts:
    """The total distance to the nearest medoid after each possible change of medoids.

    It is `addition[j]` if row j is added, plus `removal[m, j]` if medoid m is removed too. Both
    are sums over rows, so an update visits only the rows whose two nearest medoids change.
    """

    def __init__(self, distances: np.ndarray, max_k: int) -> None:
        self.distances, size = distances, len(distances)
        self.addition, self.removal = np.zeros(size), np.zeros((max_k, size))
        # Each row's nearest medoid, and its distances to the two nearest.
        self.labels, self.nearest = np.zeros(size, np.int64), np.zeros((2, size))

    def set_medoids(self, medoids: list[int]) -> None:
        to_medoids = self.distances[medoids]
        labels = to_medoids.argmin(axis=0)
        nearest = np.sort(to_medoids, axis=0)[[0, min(1, len(medoids) - 1)]]
        changed = np.flatnonzero((labels != self.labels) | (nearest != self.nearest).any(axis=0))
        old = self.labels, self.nearest
        _update_costs(self.distances, changed, *old, labels, nearest, self.addition, self.removal)
        self.labels, self.nearest = labels, nearest


def _find_last_minimum(costs: np.ndarray) -> int:
    return int(np.flatnonzero(costs <= costs.min() + abs(costs.min()) * _TIE_TOLERANCE)[-1])


def _swap_medoids(costs: _SwapCosts, medoids: list[int]) -> list[int]:
    """Apply the best swap until none lowers the total distance. Return the sorted medoids."""
    while True:
        costs.set_medoids(medoids)
        total = costs.nearest[0].sum()
        swap_totals = (costs.addition + costs.removal[: len(medoids)]).T
        swap_totals[medoids] = np.inf
        if total == 0 or swap_totals.min() >= total * (1 - 100 * _TIE_TOLERANCE):
            return sorted(medoids)
        row, index = np.argwhere(swap_totals <= swap_totals.min() + total * _TIE_TOLERANCE)[0]
        medoids[index] = int(row)


@kernel
def _update_costs(
    distances: np.ndarray,
    rows: np.ndarray,
    old_labels: np.ndarray,
    old_nearest: np.ndarray,
    labels: np.ndarray,
    nearest: np.ndarray,
    addition: np.ndarray,
    removal: np.ndarray,
) -> None:
    """Replace the old contribution of `rows` to `addition` and `removal` by the new one."""
    for i in rows:
        row, old_removal, new_removal = distances[i], removal[old_labels[i]], removal[labels[i]]
        (old_first, old_second), (first, second) = old_nearest[:, i], nearest[:, i]
        for j in range(len(row)):
            addition[j] += min(row[j], first) - min(row[j], old_first)
            old_removal[j] -= min(row[j], old_second) - min(row[j], old_first)
        for j in range(len(row)):
            new_removal[j] += min(row[j], second) - min(row[j], first)
