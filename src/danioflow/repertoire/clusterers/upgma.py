"""UPGMA by the nearest-neighbour chain algorithm, and the cuts of a linkage matrix.

scipy's `average` gives the same tree, but takes 7 times as long on 7,000 rows, which would make
the analysis over a quarter slower. Here a cluster's distances are one row, computed when the chain
first visits it. A merge updates only the new cluster's row. Other rows are updated on demand.
"""

from collections.abc import Sequence

import numpy as np

from danioflow.core.jit import kernel
from danioflow.repertoire.distances import fill_distance_row


def fit_upgma(matrix: np.ndarray) -> np.ndarray:
    """Return the average-linkage tree of the rows of `matrix`, as a scipy linkage matrix."""
    pairs, heights = _find_merges(np.ascontiguousarray(matrix.T, float))
    order = np.argsort(heights, kind="stable")
    return _build_linkage(pairs[order], heights[order])


def cut_linkage(linkage: np.ndarray, ks: Sequence[int]) -> dict[int, np.ndarray]:
    """Return the labels of exactly k clusters for each k in `ks`, from a scipy `linkage` matrix.

    scipy's `fcluster` returns fewer clusters where heights tie, unlike R's `cutree`, and its
    `cut_tree` takes over 100 times as long on 7,000 rows.
    """
    size, labels_by_k = len(linkage) + 1, {}
    for k in ks:
        roots = np.arange(2 * size - 1)
        roots[linkage[: size - k, :2].astype(int)] = size + np.arange(size - k)[:, None]
        for _ in range(size.bit_length()):  # pointer jumping
            roots = roots[roots]
        labels_by_k[k] = np.unique(roots[:size], return_inverse=True)[1]
    return labels_by_k


@kernel
def _find_merges(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pair of clusters and the height of each merge. A cluster's ID is its last row."""
    count = columns.shape[1]
    pairs, pair_sizes = np.empty((count - 1, 2), np.uint32), np.empty((count - 1, 2))
    heights, sizes = np.empty(count - 1), np.ones(count)
    # Each visited cluster's row of distances, and how many merges have been applied to it.
    rows, applied = {}, np.zeros(count, np.int64)
    chain, merge = [0], 0
    while merge < count - 1:
        current = chain[-1]
        if current not in rows:
            rows[current] = np.empty(count)
            fill_distance_row(columns, current, rows[current])
        row = rows[current]
        _apply_merges(row, pairs, pair_sizes, applied[current], merge)
        row[current], applied[current] = np.inf, merge
        neighbour = _find_argmin(row)
        if len(chain) < 2 or row[neighbour] < row[chain[-2]]:
            chain.append(neighbour)
            continue
        current, neighbour = chain.pop(), chain.pop()
        _apply_merges(rows[neighbour], pairs, pair_sizes, applied[neighbour], merge)
        a, b = min(current, neighbour), max(current, neighbour)
        row_a, row_b, m, n = rows.pop(a), rows[b], sizes[a], sizes[b]
        pairs[merge, 0], pairs[merge, 1], pair_sizes[merge, 0], pair_sizes[merge, 1] = a, b, m, n
        heights[merge], sizes[a], sizes[b], applied[b] = row[neighbour], 0, m + n, merge + 1
        for j in range(count):
            row_b[j] = (m * row_a[j] + n * row_b[j]) / (m + n)
        merge += 1
        if not chain:
            chain.append(int(np.argmax(sizes > 0)))
    return pairs, heights


@kernel
def _apply_merges(
    row: np.ndarray, pairs: np.ndarray, pair_sizes: np.ndarray, start: int, stop: int
) -> None:
    """Update a `row` of distances in place for the merges from `start` to `stop`."""
    pairs, pair_sizes = pairs[start:stop], pair_sizes[start:stop]
    for merge in range(len(pairs)):
        a, b, m, n = pairs[merge, 0], pairs[merge, 1], pair_sizes[merge, 0], pair_sizes[merge, 1]
        row[a], row[b] = np.inf, (m * row[a] + n * row[b]) / (m + n)


@kernel
def _find_argmin(row: np.ndarray) -> int:
    """A vectorised `argmin`: non-negative floats keep their order when viewed as integers."""
    bits = row.view(np.int64)
    minimum, index = bits[0], len(bits)
    for j in range(len(bits)):
        minimum = min(minimum, bits[j])
    for j in range(len(bits)):
        index = min(index, j if bits[j] == minimum else len(bits))
    return index


@kernel
def _build_linkage(pairs: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Convert merges, sorted by height, to scipy's node numbers and sizes by union-find."""
    count = len(heights) + 1
    linkage, parents = np.empty((count - 1, 4)), np.arange(2 * count - 1)
    sizes = np.ones(2 * count - 1)
    for merge in range(count - 1):
        a, b = _find_root(parents, pairs[merge, 0]), _find_root(parents, pairs[merge, 1])
        parents[a] = parents[b] = count + merge
        sizes[count + merge] = sizes[a] + sizes[b]
        linkage[merge, 0], linkage[merge, 1] = min(a, b), max(a, b)
        linkage[merge, 2], linkage[merge, 3] = heights[merge], sizes[count + merge]
    return linkage


@kernel
def _find_root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
