"""Regrouping of a recording's chunks into overlapping blocks of one animal each.

A block's boundaries depend only on the animal's own samples, so results do not depend on how the
file is chunked, and memory does not grow with the recording.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

BLOCK_SAMPLES = 1 << 14  # arrays that fit the CPU cache are twice as fast


class Block(NamedTuple):
    """Consecutive samples of `animal`. Those outside `core` belong to the adjacent blocks."""

    animal: int
    columns: list[np.ndarray]
    core: slice


def iter_blocks(chunks: Iterable[Sequence[np.ndarray]], margin: int) -> Iterator[Block]:
    """Yield each sample of `chunks` in the core of one block, with `margin` samples around it.

    A chunk is the animals' indices, followed by the columns. Each animal's rows are in time order.
    """
    size = max(BLOCK_SAMPLES, 4 * margin)
    buffers: dict[int, list[list[np.ndarray]]] = {}
    counts: dict[int, int] = {}
    starts: dict[int, int] = {}  # of the next core in each buffer
    for chunk in chunks:
        for animal, columns in _split_by_animal(*chunk):
            buffers.setdefault(animal, []).append(columns)
            counts[animal] = counts.get(animal, 0) + len(columns[0])
            while counts[animal] >= (stop := starts.setdefault(animal, 0) + size) + margin:
                columns = _concatenate_parts(buffers[animal])
                block = [column[: stop + margin] for column in columns]
                yield Block(animal, block, slice(starts[animal], stop))
                buffers[animal] = [[column[stop - margin :] for column in columns]]
                counts[animal], starts[animal] = counts[animal] - stop + margin, margin
            # A view would keep its entire chunk in memory.
            buffers[animal][-1] = [column.copy() for column in buffers[animal][-1]]
    for animal in sorted(buffers):
        columns = _concatenate_parts(buffers.pop(animal))
        yield Block(animal, columns, slice(starts[animal], counts[animal]))


def _split_by_animal(
    animal: np.ndarray, *columns: np.ndarray
) -> Iterator[tuple[int, list[np.ndarray]]]:
    if np.any(animal[1:] < animal[:-1]):
        order = np.argsort(animal, kind="stable")
        animal, columns = animal[order], tuple(column[order] for column in columns)
    starts = np.flatnonzero(np.append(len(animal) > 0, animal[1:] != animal[:-1]))
    for start, stop in pairwise([*starts, None]):
        yield int(animal[start]), [column[start:stop] for column in columns]


def _concatenate_parts(parts: list[list[np.ndarray]]) -> list[np.ndarray]:
    return parts[0] if len(parts) == 1 else list(map(np.concatenate, zip(*parts, strict=True)))
