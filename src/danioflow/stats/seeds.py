"""Random generators that depend on the study's seed and on names, never on the order of jobs."""

import zlib

import numpy as np


def create_rng(seed: int, *names: object) -> np.random.Generator:
    """Return a generator that is determined by `seed` and the string form of `names`."""
    return np.random.default_rng([seed, *(zlib.crc32(str(name).encode()) for name in names)])
