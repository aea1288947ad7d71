"""Each well's count of pixels that changed since the previous frame, as ZebraBox measures it."""

import numpy as np

from danioflow.core.jit import kernel
from danioflow.tracking.plate.boxes import WellBoxes

_BLOCK_PX = 128  # a constant length, so that the loop over a block is fully vectorized


class ChangedPixelCounter:
    """Counts the searched pixels of each well whose grey value changed by over `sensitivity`."""

    def __init__(self, boxes: WellBoxes, frame_shape: tuple[int, ...], sensitivity: float) -> None:
        self._frame_shape, self._sensitivity = frame_shape, int(sensitivity)
        self._previous: np.ndarray | None = None
        self.set_boxes(boxes)

    def set_boxes(self, boxes: WellBoxes) -> None:
        """Label each pixel with its well's index, or with the well count if it is in none."""
        well_count, (height, width) = len(boxes.origins), boxes.shape
        self._labels = np.full(self._frame_shape, well_count, np.uint16)
        self._counts = np.empty(well_count + 1, np.int64)
        for index, origin in enumerate(boxes.origins):
            window = self._labels[int(origin.imag) :, int(origin.real) :][:height, :width]
            window[boxes.search_weights[index] > 0] = index
        x, y = boxes.origins.real.astype(int), boxes.origins.imag.astype(int)
        self._bounds = x.min(), y.min(), x.max() + width, y.max() + height

    def count_changes(self, image: np.ndarray) -> np.ndarray | float:
        """Return the count of each well in the contiguous `image`, or NaN in the first frame."""
        previous, self._previous = self._previous, image
        if previous is None:
            return np.nan
        _count_by_label(
            image, previous, self._labels, self._bounds, self._sensitivity, self._counts
        )
        return self._counts[:-1]


@kernel
def _count_by_label(
    image: np.ndarray,
    previous: np.ndarray,
    labels: np.ndarray,
    bounds: tuple[int, int, int, int],
    sensitivity: int,
    counts: np.ndarray,
) -> None:
    """Fill `counts` from the pixels within `bounds`, skipping blocks that have no change."""
    left, top, right, bottom = bounds
    counts[:] = 0
    for row in range(top, bottom):
        new, old, row_labels = image[row], previous[row], labels[row]
        for start in range(left, right, _BLOCK_PX):
            if right >= _BLOCK_PX:
                first, maximum = np.uint64(min(start, right - _BLOCK_PX)), np.uint8(0)
                for offset in range(np.uint64(_BLOCK_PX)):
                    a, b = new[first + offset], old[first + offset]
                    maximum = max(maximum, np.uint8(max(a, b) - min(a, b)))
                if maximum <= sensitivity:
                    continue
            for column in range(np.uint64(start), np.uint64(min(start + _BLOCK_PX, right))):
                if abs(np.int64(new[column]) - np.int64(old[column])) > sensitivity:
                    counts[row_labels[column]] += 1
