"""Limiting BLAS threads around many small matrix operations."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_get_controller = cache(ThreadpoolController)  # scanning the loaded libraries is slow


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use one BLAS thread within the block, or the decorated function. Import scipy first.

    L-BFGS-B calls BLAS on tiny matrices, and on busy cores its threads then spend most of their
    time waiting for each other. The limit is process-wide, so enclose any thread pool in it too.
    """
    with _get_controller().limit(limits=1):
        yield
