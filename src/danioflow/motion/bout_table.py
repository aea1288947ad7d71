"""The table of every bout of a recording."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from danioflow.core.recording import RecordingInfo
from danioflow.io.store import ACTIVITY_SCHEMA, CHUNK_ROWS
from danioflow.motion.movement_steps import MovementSteps, iter_steps
from danioflow.motion.resolution import get_resolution
from danioflow.motion.settings import MIN_PAUSE_S
from danioflow.motion.track_arrays import create_animal_column

BOUTS_SCHEMA = pa.schema(
    [
        ACTIVITY_SCHEMA.field("animal"),
        *((name, pa.float64()) for name in ("start_s", "duration_s", "distance", "peak_speed")),
        ("turn", pa.float64()),
        ("is_complete", pa.bool_()),
        ("imputed_s", pa.float64()),
    ]
)


class _Runs(NamedTuple):
    """Consecutive intervals of one animal."""

    from_s: np.ndarray
    to_s: np.ndarray
    moving: np.ndarray
    distance: np.ndarray
    peak_speed: np.ndarray
    displacement: np.ndarray
    imputed_s: np.ndarray

    def take(self, index: np.ndarray | slice) -> _Runs:
        return _Runs(*(column[index] for column in self))


def list_bouts(chunks: Iterable[pa.Table], info: RecordingInfo) -> Iterator[pa.Table]:
    """Yield the bouts of the tracks in `chunks`, in BOUTS_SCHEMA, each animal's in time order.

    `turn` is the angle from the previous bout's displacement to this one's, in radians from +x
    towards +y. A bout is complete unless a long gap, or an end of the recording, adjoins it.
    `imputed_s` is its time in short gaps, where its steps come from a donor.
    """
    # Each animal's last runs, which the next steps may extend, and the index of the first new one.
    tails: dict[int, tuple[_Runs, int]] = {}
    tables: list[pa.Table] = []
    for steps in iter_steps(chunks, info, get_resolution(info)):
        animal = int(steps.animal[0])
        tail, start = tails.get(animal, (None, 0))
        runs = _merge_into_bouts(tail, steps)
        stop = max(start, len(runs.moving) - 2)  # the last rest may yet prove too short for a pause
        tables.append(_tabulate_bouts(runs, slice(start, stop), animal, info))
        first = max(0, stop - 2)  # the previous bout gives the next its turn
        tails[animal] = runs.take(np.arange(first, len(runs.moving))), stop - first
        if sum(map(len, tables)) >= CHUNK_ROWS:
            yield pa.concat_tables(tables)
            tables = []
    tables += [
        _tabulate_bouts(runs, slice(start, None), animal, info)
        for animal, (runs, start) in tails.items()
    ]
    if tables:
        yield pa.concat_tables(tables)


def _merge_into_bouts(tail: _Runs | None, steps: MovementSteps) -> _Runs:
    """Return `tail` and `steps` as bouts and rests. A rest under MIN_PAUSE_S joins its bouts."""
    intervals_s = steps.to_s - steps.from_s
    runs = _Runs(
        steps.from_s,
        steps.to_s,
        steps.moving,
        steps.length,
        steps.length / intervals_s,
        steps.displacement,
        intervals_s * steps.is_filled,
    )
    if tail is not None:
        runs = _Runs(*map(np.concatenate, zip(tail, runs, strict=True)))
    runs = _merge_runs(runs)
    is_brief = runs.to_s - runs.from_s < MIN_PAUSE_S - 1e-6
    return _merge_runs(runs._replace(moving=runs.moving | (is_brief & _is_enclosed(runs))))


def _merge_runs(runs: _Runs) -> _Runs:
    """Merge the adjacent `runs` that have the same state."""
    is_boundary = (runs.moving[1:] != runs.moving[:-1]) | (runs.from_s[1:] > runs.to_s[:-1])
    starts = np.flatnonzero(np.append(True, is_boundary))
    return _Runs(
        runs.from_s[starts],
        np.maximum.reduceat(runs.to_s, starts),
        runs.moving[starts],
        np.add.reduceat(runs.distance, starts),
        np.maximum.reduceat(runs.peak_speed, starts),
        np.add.reduceat(runs.displacement, starts),
        np.add.reduceat(runs.imputed_s, starts),
    )


def _is_enclosed(runs: _Runs) -> np.ndarray:
    """Return the mask of `runs` that another run adjoins on both sides."""
    is_adjacent = np.pad(runs.from_s[1:] <= runs.to_s[:-1], 1)
    return is_adjacent[1:] & is_adjacent[:-1]


def _tabulate_bouts(runs: _Runs, span: slice, animal: int, info: RecordingInfo) -> pa.Table:
    """Return the bouts within `span` of `runs`."""
    is_enclosed, turns = _is_enclosed(runs), np.full(len(runs.moving), np.nan)
    products = runs.displacement[2:] * runs.displacement[:-2].conj()
    turns[2:] = np.where(is_enclosed[1:-1] & (products != 0), np.angle(products), np.nan)
    index = np.arange(len(turns))[span][runs.moving[span]]
    bouts = runs.take(index)
    columns = [bouts.from_s, bouts.to_s - bouts.from_s, bouts.distance, bouts.peak_speed]
    names = create_animal_column(np.full(len(index), animal), info.animals)
    columns += [turns[index], is_enclosed[index], bouts.imputed_s]
    return pa.table([names, *columns], schema=BOUTS_SCHEMA)
