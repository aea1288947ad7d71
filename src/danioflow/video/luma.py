"""Conversion of decoded frames to 8-bit luma, as a player would display them."""

from collections.abc import Iterable
from itertools import chain

import av
import cv2
import numpy as np

from danioflow.video.frames import Luma, compute_scale_to_uint8

_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG


class LumaConverter:
    """Converts frames that have the pixel format and display matrix of `first`.

    `pixel_aspect` is the width of a stored pixel divided by its height. `samples` are frames from
    the entire video, which are read only if it has 16 bits.
    """

    def __init__(
        self, first: av.VideoFrame, pixel_aspect: float, samples: Iterable[av.VideoFrame]
    ) -> None:
        self.stored_size, self._pixel_aspect = (first.width, first.height), pixel_aspect
        matrix = first.side_data.get("DISPLAYMATRIX")
        self._rotation = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]] if matrix else None
        name, bit_depth = first.format.name, first.format.components[0].bits
        self._has_luma_plane = name.startswith(("yuv", "nv", "gray")) and bit_depth == 8
        is_limited = self._has_luma_plane and name != "gray" and first.color_range != _FULL_RANGE
        self.black_level = 16 if is_limited else 0
        self._scale_to_uint8 = (
            compute_scale_to_uint8(map(_convert_to_uint16, chain([first], samples)))
            if bit_depth == 16
            else None
        )

    def convert(self, frame: av.VideoFrame) -> Luma:
        """Return the luma of `frame`, as a view of its buffer if it needs no conversion."""
        luma: Luma
        if self._scale_to_uint8:
            luma = np.asarray(
                cv2.convertScaleAbs(_convert_to_uint16(frame), alpha=self._scale_to_uint8)
            )
        else:
            luma = self._view_luma(frame)
        if abs(self._pixel_aspect - 1) > 0.01:
            display_size = round(frame.width * self._pixel_aspect), frame.height
            luma = np.asarray(cv2.resize(luma, display_size))
        return luma if self._rotation is None else _apply_display_matrix(luma, *self._rotation)

    def _view_luma(self, frame: av.VideoFrame) -> Luma:
        planar = frame if self._has_luma_plane else frame.reformat(format="gray", threads=1)
        plane = planar.planes[0]
        if plane.line_size < 0:  # the rows are stored bottom-up
            return np.ascontiguousarray(frame.to_ndarray(format="gray"), np.uint8)
        shape, strides = (plane.height, plane.width), (plane.line_size, 1)
        return np.ndarray(shape, np.uint8, memoryview(plane).toreadonly(), strides=strides)


def _convert_to_uint16(frame: av.VideoFrame) -> np.ndarray:
    return frame.to_ndarray(format="gray16le")


def _apply_display_matrix(luma: Luma, xx: int, xy: int, yx: int, yy: int) -> Luma:
    """Transpose and flip `luma` by the 2 x 2 matrix, rounded to a multiple of 90 degrees."""
    if abs(xy) > abs(xx):
        luma, xx, yy = np.asarray(cv2.transpose(luma)), yx, xy
    if xx < 0 or yy < 0:
        luma = np.asarray(cv2.flip(luma, -1 if xx < 0 and yy < 0 else int(xx < 0)))
    return luma
