"""Each animal's nearest neighbour, from positions on one grid of times."""

from typing import NamedTuple

import numpy as np


class NearestNeighbours(NamedTuple):
    """Arrays with a row for each time and a column for each animal."""

    column: np.ndarray  # the neighbour's; -1 if the animal or all others are missing
    distance: np.ndarray  # NaN where `column` is -1

    def select_values(self, per_animal: np.ndarray) -> np.ndarray:
        """Return each neighbour's entry in `per_animal`, such as its speed, or NaN without one."""
        return np.where(
            self.column < 0, np.nan, np.take_along_axis(per_animal, self.column, axis=1)
        )


def find_nearest_neighbours(x: np.ndarray, y: np.ndarray) -> NearestNeighbours:
    """Find each animal's nearest neighbour at each time. A tie goes to the lowest column.

    `x` and `y` have a row for each time and a column for each animal. An animal with a missing
    position is skipped, though it may be the true neighbour: `np.isfinite(x).all(axis=1)` selects
    the times without that uncertainty.
    """
    index, min_squared = np.full(x.shape, -1), np.full(x.shape, np.inf)
    for other in range(x.shape[1]):
        squared = (x - x[:, [other]]) ** 2 + (y - y[:, [other]]) ** 2
        squared[:, other] = np.nan
        is_closer = squared < min_squared
        np.copyto(min_squared, squared, where=is_closer)
        np.copyto(index, other, where=is_closer)
    return NearestNeighbours(index, np.sqrt(np.where(index < 0, np.nan, min_squared)))
