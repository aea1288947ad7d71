"""Geometric transforms of points and images, for the registration of plates and tanks."""

from typing import NamedTuple

import cv2
import numpy as np

INVERSE_LINEAR = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR


class RigidTransform(NamedTuple):
    """Maps a point z, as x + iy in px, to `rotation * z + shift`."""

    rotation: complex = 1 + 0j
    shift: complex = 0j

    def apply(self, points: np.ndarray) -> np.ndarray:
        return self.rotation * points + self.shift

    def apply_inverse(self, points: np.ndarray) -> np.ndarray:
        return (points - self.shift) / self.rotation

    def warp(
        self, image: np.ndarray, shape: tuple[int, ...] = (), flags: int = cv2.INTER_LINEAR
    ) -> np.ndarray:
        """Return the transformed `image`, of `shape` if given, with its border replicated."""
        size = (shape or image.shape)[::-1]
        return cv2.warpAffine(image, self.matrix, size, None, flags, cv2.BORDER_REPLICATE)

    @property
    def matrix(self) -> np.ndarray:
        """The 2 × 3 affine matrix that OpenCV takes."""
        cos, sin = self.rotation.real, self.rotation.imag
        return np.array([[cos, -sin, self.shift.real], [sin, cos, self.shift.imag]])


def downsample_image(image: np.ndarray, factor: int) -> np.ndarray:
    """Average `image` over blocks of `factor` × `factor` px, dropping incomplete blocks."""
    height, width = (side // factor for side in image.shape)
    crop = image[: height * factor, : width * factor]
    return cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA)
