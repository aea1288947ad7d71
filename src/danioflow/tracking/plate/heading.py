"""The heading of a larva, from the pixels of its blob."""

import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.heading import measure_body_axis, measure_trunk_heading
from danioflow.tracking.plate.blobs import Blob, BlobBuffers

_MIN_ASYMMETRY = 0.005  # in blob lengths


@kernel
def measure_heading(blob: Blob, buffers: BlobBuffers, width: int) -> float:
    """Return the direction from tail to head in radians, or NaN for a round or symmetric `blob`.

    `blob` is the last one found with `buffers`, in a box of `width` columns. The head is the end
    with more contrast, and the axis is that of the head and trunk.
    """
    offsets, weights = np.empty(blob.pixel_count, np.complex128), np.empty(blob.pixel_count)
    for index, pixel in enumerate(buffers.queue[: blob.pixel_count]):
        row = int((pixel + 0.5) * (1 / width))
        offsets[index] = complex(pixel - row * width - blob.x, row - blob.y)
        weights[index] = buffers.smoothed[pixel]
    direction, asymmetry_px = measure_body_axis(offsets, weights)
    if not abs(asymmetry_px) > _MIN_ASYMMETRY * blob.length_px:
        return np.nan
    direction *= np.sign(asymmetry_px)
    return measure_trunk_heading(offsets, weights, direction, blob.length_px)
