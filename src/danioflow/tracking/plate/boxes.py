"""The wells as a stack of equally sized boxes, cropped from the frame."""

from typing import NamedTuple

import numpy as np

from danioflow.tracking.plate.blobs import BORDER_PX, INSIDE_WEIGHT, OUTSIDE_WEIGHT
from danioflow.tracking.plate.well_grid import WellGrid
from danioflow.tracking.transforms import RigidTransform


class WellBoxes(NamedTuple):
    """Each array has one entry per well."""

    origins: np.ndarray  # the top left corner in the frame, as x + iy in integer px
    centres: np.ndarray  # of the well, within its box
    radial_distance: np.ndarray  # of each pixel from the centre, in well radii
    search_weights: np.ndarray  # of each pixel; 0 where it is not searched

    @property
    def shape(self) -> tuple[int, ...]:
        """The height and width of a box."""
        return self.search_weights.shape[1:]

    def crop(self, image: np.ndarray, indices: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        """Return a copy of the boxes at `indices` from `image`, as wells × height × width."""
        windows = np.lib.stride_tricks.sliding_window_view(image, self.shape)
        origins = self.origins[indices]
        return windows[origins.imag.astype(int), origins.real.astype(int)]

    def compute_static_prior(self) -> np.ndarray:
        """Return search weights from 0 to 1 for static objects, lowest among ribs and rims."""
        weights = np.clip(1 - 2 * (self.radial_distance - 1.15), 0.4, 1)
        return weights * (self.search_weights > 0)

    def take(self, indices: np.ndarray) -> WellBoxes:
        """Return the boxes of the wells at `indices`."""
        return WellBoxes(*(field[indices] for field in self))

    def exclude_pixels(self, mask: np.ndarray) -> WellBoxes:
        """Return these boxes, without the pixels of the frame's `mask` in their search."""
        return self._replace(search_weights=self.search_weights * ~self.crop(mask))

    def align_images(self, source: WellBoxes, images: np.ndarray, rotation: complex) -> np.ndarray:
        """Align `images` of the `source` boxes with these, with a `rotation` about each centre."""
        pairs = zip(images, self.centres - rotation * source.centres, strict=True)
        return np.array([RigidTransform(rotation, shift).warp(image) for image, shift in pairs])


def create_boxes(grid: WellGrid, frame_shape: tuple[int, ...]) -> WellBoxes:
    """Return a box around each well of `grid`, moved inside a frame of `frame_shape`."""
    # The detected outline can be that of the floor, and larvae swim up to the wall beyond it.
    search_px = max(min(1.4 * grid.radius_px, 0.5 * grid.pitch_px), grid.radius_px)
    tilt_factor = abs(np.cos(grid.tilt)) + abs(np.sin(grid.tilt)) if grid.shape == "square" else 1
    side = 2 * int(search_px * tilt_factor) + 5
    height, width = min(side, frame_shape[0]), min(side, frame_shape[1])
    left = np.clip(np.rint(grid.centres.real) - side // 2, 0, frame_shape[1] - width)
    top = np.clip(np.rint(grid.centres.imag) - side // 2, 0, frame_shape[0] - height)
    centres = grid.centres - (left + 1j * top)
    pixels = (np.arange(width) + 1j * np.arange(height)[:, None]).astype(np.complex64)
    distance = np.array([grid.measure_distance(pixels - complex(z)) for z in centres], np.float32)
    distance /= grid.radius_px
    weights = (distance <= search_px / grid.radius_px) * np.uint8(OUTSIDE_WEIGHT)
    weights[distance <= 1] = INSIDE_WEIGHT
    weights[:, :BORDER_PX] = weights[:, -BORDER_PX:] = 0
    weights[:, :, :BORDER_PX] = weights[:, :, -BORDER_PX:] = 0
    return WellBoxes(left + 1j * top, centres, distance, weights)
