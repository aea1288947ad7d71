"""Verification of a well's blob against the expected larva, and against the well's other blobs."""

import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.plate.blobs import Blob
from danioflow.tracking.plate.state import DetectionParameters

# A mismatch is a distance between the logarithms of mass, length and peak.
MAX_UNCHALLENGED_MISMATCH = 0.8  # above it, the well's other blobs are compared
MAX_CHALLENGER_MISMATCH = 1.2  # of such another blob
MAX_CERTAIN_MISMATCH = 2.3
MIN_MISMATCH_MARGIN = 0.3  # between two blobs, of which the better is certain
_JUMP_MISMATCH = 0.5


@kernel
def measure_mismatch(
    blob: Blob, well: np.record, parameters: DetectionParameters, may_be_blurred: bool | np.bool_
) -> float:
    """Return how far `blob` is from the larva of `well` in size and contrast, from 0."""
    larva = parameters.larva
    gain = well.gain * (well.contrast / larva.contrast if well.contrast else 1.0)
    mass = np.log(blob.mass / (larva.mass * gain))
    length = np.log((blob.length_px + 1) / (larva.length_px + 1))
    peak = np.log(blob.peak / (larva.contrast * gain))
    if peak < 0 and may_be_blurred:
        length = peak = 0.0  # motion blur preserves only the mass
    return np.sqrt(mass**2 + (1.5 * length) ** 2 + peak**2)


@kernel
def measure_jump(blob: Blob, well: np.record, parameters: DetectionParameters) -> float:
    """Return the mismatch that `blob` gains by lying far from the last position in `well`."""
    is_far = np.hypot(blob.x - well.x, blob.y - well.y) > parameters.larva.length_px
    return _JUMP_MISMATCH if is_far else 0.0


@kernel
def is_separate_object(blob: Blob, other: Blob, parameters: DetectionParameters) -> bool:
    """Return whether `other` can be neither a fragment nor a reflection of `blob`."""
    is_far = np.hypot(other.x - blob.x, other.y - blob.y) > parameters.larva.length_px
    return is_far and other.radial_distance <= max(blob.radial_distance, 1.0)


@kernel
def erase_blob(blob: Blob, difference: np.ndarray, width: int) -> None:
    """Set the bounding box of `blob` to 0 in `difference`, a flat box of `width` columns."""
    for row in range(blob.top - 1, blob.bottom + 2):
        for column in range(blob.left - 1, blob.right + 2):
            difference[row * width + column] = 0
