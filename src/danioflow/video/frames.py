"""The frame and metadata types that all video sources return, and their shared helpers."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Luma = NDArray[np.uint8]


class Frame(NamedTuple):
    """One decoded frame of a recording."""

    number: int  # from 0, continuing through all files of the recording
    time_s: float  # since the first frame
    luma: Luma  # in display orientation; may be a view of the decoder's buffer, so never modify it


class VideoMetadata(NamedTuple):
    """Metadata from the headers. The exact duration is known only after decoding every frame."""

    duration_s: float
    fps: float
    width: int
    height: int
    black_level: int = 0  # the luma of black: 16 in limited-range video, which is the most common
    notes: tuple[str, ...] = ()


def compute_scale_to_uint8(samples: Iterable[np.ndarray]) -> float:
    """Return the factor that scales the bit depth of the images `samples` to 8 bits.

    Cameras store 10, 12 or 14 bits in 16-bit files, which do not record the bit depth.
    """
    return float(256 / 2.0 ** np.ceil(np.log2(max(float(image.max()) for image in samples) + 1e-3)))


def get_padded_view(luma: np.ndarray) -> np.ndarray:
    """Return a read-only, C-contiguous view of the frame or crop `luma`, for compiled kernels.

    Each row is extended to the row stride, so nothing is copied. The caller must not read beyond
    the width of `luma`.
    """
    if luma.flags.c_contiguous and not luma.flags.writeable:
        return luma
    return np.lib.stride_tricks.as_strided(luma, (len(luma), luma.strides[0]), writeable=False)


def map_buffered[T, U](function: Callable[[T], U], items: Iterable[T], threads: int) -> Iterator[U]:
    """Yield `function` of each of `items` in order, computing a few ahead on `threads` threads."""
    if threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, items, buffersize=2 * threads)
