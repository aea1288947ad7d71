"""A regular subsample of a frame, from which its statistics are estimated quickly."""

import math

import cv2
import numpy as np

_SAMPLES_PER_SIDE = 64  # along the longer side


def get_subsample_stride(shape: tuple[int, ...]) -> int:
    """Return the distance in px between the pixels of `subsample_image`."""
    return max(max(shape) // _SAMPLES_PER_SIDE, 1)


def subsample_image(image: np.ndarray) -> np.ndarray:
    """Return a view of a few thousand evenly spaced pixels of `image`."""
    stride = get_subsample_stride(image.shape)
    return image[stride // 2 :: stride, stride // 2 :: stride]


def compute_quantile(values: np.ndarray, fraction: float = 0.5) -> float:
    """Return `np.quantile(values, fraction)`, in a tenth of its time for a subsample."""
    ordered, rank = np.sort(values, axis=None), fraction * (values.size - 1)
    lower, upper = float(ordered[math.floor(rank)]), float(ordered[math.ceil(rank)])
    return lower + rank % 1 * (upper - lower)


def compute_local_median(image: np.ndarray) -> np.ndarray:
    """Return the median around each pixel of `image`, over a window wider than any fish."""
    small = cv2.medianBlur(np.ascontiguousarray(subsample_image(image)), 11)
    return cv2.resize(small, image.shape[::-1])
