"""The table of all seven validation measures for every candidate."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from danioflow.core.errors import InputError, format_suggestion
from danioflow.repertoire.candidates import CandidateFitter, Partitions, drop_incomplete_partitions
from danioflow.repertoire.constants import ALGORITHMS, CLUSTER_COUNTS, MEASURES
from danioflow.repertoire.distances import compute_distance_matrix
from danioflow.repertoire.measures import compute_internal_measures, compute_stability_measures
from danioflow.stats.settings import DEFAULT_SEED

MAX_ROWS = 15_000  # 3.6 GB of distances
MAX_COLUMNS, MAX_CLUSTERS = 100, 50
_BYTES_PER_ROW_PAIR, _THREAD_POOL_BYTES = 17, 1.3e9  # memory use, and its budget over all threads


def validate_clusterings(
    matrix: ArrayLike,
    *,
    algorithms: Iterable[str] = tuple(ALGORITHMS),
    ks: Iterable[int] = CLUSTER_COUNTS,
    seed: int = DEFAULT_SEED,
    threads: int = 1,
) -> pd.DataFrame:
    """Cluster the rows of `matrix` by each of `algorithms`, into each cluster count in `ks`.

    Return a table of `algorithm, k, measure, value`. The matrix is not rescaled. Algorithms:
    kmeans, pam, upgma, diana, som, sota and mog. Measures: connectivity, silhouette, dunn, apn,
    ad, adm and fom. A candidate that failed or left a cluster empty has NaN. Only som depends on
    `seed`, and nothing on `threads`.
    """
    names = [algorithms] if isinstance(algorithms, str) else algorithms
    names, ks = list(dict.fromkeys(name.casefold() for name in names)), list(dict.fromkeys(ks))
    for name in names:
        if name not in ALGORITHMS:
            raise InputError(f"'{name}' is not an algorithm; {format_suggestion(name, ALGORITHMS)}")
    if invalid_ks := [k for k in ks if k not in range(2, MAX_CLUSTERS + 1)]:
        raise InputError(f"each k must be an integer from 2 to {MAX_CLUSTERS}, not {invalid_ks[0]}")
    matrix, ks = _validate_matrix(matrix), [int(k) for k in ks]
    with threadpool_limits(1):
        partitions = drop_incomplete_partitions(CandidateFitter(matrix, ks, seed).fit(names))
    return build_validation_table(matrix, partitions, seed, names, ks, threads)


def build_validation_table(
    matrix: np.ndarray,
    partitions: Partitions,
    seed: int,
    algorithms: Sequence[str] = tuple(ALGORITHMS),
    ks: Sequence[int] = CLUSTER_COUNTS,
    threads: int = 1,
    report_progress: Callable[[float], None] = lambda fraction: None,
) -> pd.DataFrame:
    """Return the table of `validate_clusterings` for `partitions` that have no empty cluster.

    The stability measures refit `algorithms` without each column of `matrix`, on up to `threads`
    threads. `report_progress` receives the fraction of columns done.
    """

    def fit_without_column(column: int) -> Partitions:
        return CandidateFitter(np.delete(matrix, column, axis=1), ks, seed).fit(algorithms)

    internal, stability, reduced_partitions = {}, {}, []
    if partitions:
        columns = range(matrix.shape[1] if matrix.shape[1] > 1 else 0)
        max_threads = int(_THREAD_POOL_BYTES / _BYTES_PER_ROW_PAIR / len(matrix) ** 2)
        with threadpool_limits(1), ThreadPoolExecutor(max(1, min(threads, max_threads))) as pool:
            for reduced in pool.map(fit_without_column, columns):
                reduced_partitions.append(reduced)
                report_progress(len(reduced_partitions) / len(columns))
            distances = compute_distance_matrix(matrix)
            internal = compute_internal_measures(distances, partitions)
            stability = compute_stability_measures(
                matrix, distances, partitions, reduced_partitions
            )
    values = {key: measures | stability.get(key, {}) for key, measures in internal.items()}
    rows = [
        (algorithm, k, measure, values.get((algorithm, k), {}).get(measure, np.nan))
        for algorithm in algorithms
        for k in ks
        for measure in MEASURES
    ]
    return pd.DataFrame(rows, columns=["algorithm", "k", "measure", "value"])


def _validate_matrix(matrix: ArrayLike) -> np.ndarray:
    """Return `matrix` as a finite 2-D float array within the size limits, or raise InputError."""
    try:
        values = np.asarray(matrix, float)
    except TypeError, ValueError:
        raise InputError("the matrix must hold numbers only; drop its columns of labels") from None
    if values.ndim != 2 or not values.size:
        raise InputError("the matrix needs a row for each window and a column for each feature")
    if len(values) > MAX_ROWS or values.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"the matrix is {len(values):,} by {values.shape[1]:,}, and the limit is "
            f"{MAX_ROWS:,} by {MAX_COLUMNS}, since all pairs of rows are compared; take a sample"
        )
    if len(invalid_cells := np.argwhere(~(np.abs(values) < 1e100))):
        row, column = invalid_cells[0]
        raise InputError(
            f"the matrix has {values[row, column]} in row {row + 1}, column {column + 1}; "
            "replace that value or drop the row"
        )
    return values
