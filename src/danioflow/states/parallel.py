"""A thread pool for refits, whose compiled likelihood releases the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from danioflow.core.threads import limit_blas_threads

type ProgressCallback = Callable[[float], None]


def map_in_threads[T, R](
    function: Callable[[T], R],
    items: Sequence[T],
    threads: int,
    report_progress: ProgressCallback | None = None,
) -> list[R]:
    """Return `function` of each of `items`, in order. `report_progress` gets the fraction done."""
    results = []
    with limit_blas_threads(), ThreadPoolExecutor(threads) as pool:
        for result in pool.map(function, items) if threads > 1 else map(function, items):
            results.append(result)
            if report_progress:
                report_progress(len(results) / len(items))
    return results
