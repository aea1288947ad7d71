"""A sequence of image files, or of the pages of TIFF stacks, read as a video."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from danioflow.core.errors import InputError
from danioflow.video.frames import Luma, VideoMetadata, compute_scale_to_uint8, map_buffered

_READ_FLAGS = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH


class ImageSequence:
    """The images in `paths` as frames at `fps`, with the same interface as a video file."""

    def __init__(self, paths: Sequence[str], fps: float) -> None:
        self.path, self.frame_rates = paths[0], [fps]
        self._pages = [(path, page) for path in paths for page in range(_count_pages(path))]
        samples = [_read_image(*page) for page in self._pages[:: len(self._pages) // 8 + 1]]
        self._scale_to_uint8, (height, width) = compute_scale_to_uint8(samples), samples[0].shape
        self.metadata = VideoMetadata(len(self._pages) / fps, fps, width, height)

    def read(self, threads: int = 1) -> Iterator[tuple[float, Luma]]:
        """Iterate over each frame's time in seconds and its luma, read on `threads` threads."""
        return map_buffered(self._read_frame, range(len(self._pages)), threads)

    def sample(
        self, times_s: Sequence[float], min_keyframe_fraction: float
    ) -> Iterator[tuple[float, Luma]]:
        """Iterate over the distinct frames nearest to `times_s`. Every image is a keyframe."""
        indices = {min(round(t * self.metadata.fps), len(self._pages) - 1) for t in times_s}
        return map(self._read_frame, sorted(indices))

    def _read_frame(self, index: int) -> tuple[float, Luma]:
        path, page = self._pages[index]
        image = _read_image(path, page)
        if image.shape != (self.metadata.height, self.metadata.width):
            raise InputError(
                f"{path}: its size differs from that of {self.path}; "
                "make the path match the images of one recording only"
            )
        if image.dtype != np.uint8:
            image = cv2.convertScaleAbs(image, alpha=self._scale_to_uint8)
        return index / self.metadata.fps, image


def _count_pages(path: str) -> int:
    return max(cv2.imcount(path), 1) if Path(path).suffix.lower() in (".tif", ".tiff") else 1


def _read_image(path: str, page: int) -> np.ndarray:
    """Return `page` of the file `path` in greyscale, at its stored bit depth."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file; check the path")
    if page:
        image = next(iter(cv2.imreadmulti(path, page, 1, flags=_READ_FLAGS)[1]), None)
    else:  # imdecode fails on a truncated JPEG, whereas imread fills the rest with grey
        data = np.fromfile(path, np.uint8)
        image = cv2.imdecode(data, _READ_FLAGS) if data.size else None
    if image is None:
        raise InputError(f"{path}: the image is damaged or truncated; copy it again")
    return image
