"""DIANA, Kaufman and Rousseeuw's divisive analysis. Neither scikit-learn nor scipy has it."""

import heapq
from collections.abc import Sequence

import numpy as np

from danioflow.core.jit import kernel


def fit_diana(distances: np.ndarray, ks: Sequence[int]) -> dict[int, np.ndarray]:
    """Return the labels for each cluster count in `ks`, from a square matrix of `distances`.

    The tree is cut as by R's `cutree`: at each split, the subset with the lowest row comes first,
    and the cuts are the highest boundaries in that order, the leftmost on a tie. A cluster is
    split only if its diameter can be among those boundaries.
    """
    order = np.arange(len(distances))
    heights = np.zeros(len(order) - 1)  # between adjacent rows of `order`
    queue: list[tuple[float, int, int, np.ndarray]] = []  # the largest diameter first

    def push_cluster(start: int, stop: int) -> None:
        totals, diameter = _compute_totals_and_diameter(distances, order[start:stop])
        if diameter > 0:
            heapq.heappush(queue, (-diameter, start, stop, totals))

    push_cluster(0, len(order))
    while queue and np.sum(heights > -queue[0][0]) < max(ks) - 1:
        negative_diameter, start, stop, totals = heapq.heappop(queue)
        rows = order[start:stop].copy()
        is_splinter = _find_splinter_group(distances, rows, totals)
        is_first = is_splinter == is_splinter[0]
        middle = start + int(is_first.sum())
        order[start:middle], order[middle:stop] = rows[is_first], rows[~is_first]
        heights[middle - 1] = -negative_diameter
        push_cluster(start, middle)
        push_cluster(middle, stop)
    boundaries, ranks = np.argsort(-heights, kind="stable"), np.argsort(order)
    return {k: np.searchsorted(np.sort(boundaries[: k - 1]), ranks) for k in ks}


@kernel
def _compute_totals_and_diameter(
    distances: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the total distance from each of `rows` to the others, and the largest distance."""
    totals, max_distances = np.zeros(len(rows)), np.zeros(len(rows))
    for i in rows:
        row = distances[i]
        for j in range(len(rows)):
            totals[j] += row[rows[j]]
            max_distances[j] = max(max_distances[j], row[rows[j]])
    return totals, max_distances.max()


@kernel
def _find_splinter_group(distances: np.ndarray, rows: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return a mask of the splinter group among `rows`.

    The group starts with the row that has the largest of `totals`, and grows while some row is on
    average nearer to it than to the remainder.
    """
    size, selected = len(rows), int(totals.argmax())
    is_splinter, splinter_totals = np.zeros(size, np.bool_), np.zeros(size)
    for count in range(1, size):
        is_splinter[selected] = True
        if count == size - 1:
            break
        row, max_gain = distances[rows[selected]], 0.0
        for j in range(size):
            splinter_totals[j] += row[rows[j]]
            remainder_mean = (totals[j] - splinter_totals[j]) / (size - count - 1)
            gain = remainder_mean - splinter_totals[j] / count
            if gain > max_gain and not is_splinter[j]:
                max_gain, selected = gain, j
        if max_gain == 0:
            break
    return is_splinter
