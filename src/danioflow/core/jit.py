"""Compiled kernels, cached between jobs."""

from collections.abc import Callable
from typing import Any, cast

import numba

from danioflow.core.fingerprint import compute_fingerprint, get_cache_directory


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` with `numba.njit`, releasing the GIL and caching the machine code.

    The cache key is the hash of all code that `function` can call, because numba's default key
    misses an edit to a callee in another file.
    """
    previous_directory = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    fingerprint = compute_fingerprint(function.__code__.co_filename)
    cache_directory = get_cache_directory() / numba.__version__ / fingerprint
    numba.config.CACHE_DIR = str(cache_directory)  # type: ignore[attr-defined]
    try:
        return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = previous_directory  # type: ignore[attr-defined]
