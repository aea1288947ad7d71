"""The dissimilarity of a blob from the typical fish."""

from typing import NamedTuple

import numpy as np

from danioflow.core.jit import kernel


class Appearance(NamedTuple):
    """The typical BLOB of one fish, and the dissimilarity from it that the fish show."""

    area: float
    length: float
    width: float
    contrast: float
    min_area: float  # of the smallest fish
    min_contrast: float  # of the faintest fish
    tolerance: float  # of most blobs of one fish


@kernel
def measure_dissimilarity(blob: np.record, appearance: Appearance) -> float:
    """Return the largest absolute log ratio of `blob` to the nearest fish of `appearance`.

    Width counts less, because a fish that bends is wider.
    """
    area = min(max(blob.area, appearance.min_area), appearance.area)
    scale = np.sqrt(area / appearance.area)
    contrast = min(max(blob.contrast, appearance.min_contrast), appearance.contrast)
    return max(
        0.7 * abs(np.log(blob.area / area)),
        abs(np.log(blob.length / scale / appearance.length)),
        0.5 * abs(np.log(blob.width / scale / appearance.width)),
        abs(np.log(blob.contrast / contrast)),
    )


@kernel
def measure_dissimilarities(table: np.ndarray, appearance: Appearance) -> np.ndarray:
    return np.array([measure_dissimilarity(blob, appearance) for blob in table], np.float64)
