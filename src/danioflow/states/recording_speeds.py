"""One recording's rows of the speed table, which speeds.py describes."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from danioflow.core.recording import RecordingInfo
from danioflow.motion.gap_interpolation import MAX_MOVING_GAP_S, iter_filled_tracks
from danioflow.motion.gaps import MAX_GAP_S
from danioflow.motion.neighbours import find_nearest_neighbours
from danioflow.motion.sampling import SampledPositions, sample_positions
from danioflow.motion.swaps import NO_SWAPS, find_swaps, group_by_tank, mask_swapped_steps
from danioflow.states.settings import StatesSettings
from danioflow.study.common_terms import CommonTerms
from danioflow.study.events import expand_events
from danioflow.study.model import Recording
from danioflow.study.selection import get_track_roles

FILLED_COLUMNS = ["trial", "tick", "swap_count", "speed", "neighbour_speed"]


class SpeedPlan(NamedTuple):
    """What is the same for all recordings of an analysis."""

    settings: StatesSettings
    terms: CommonTerms
    is_social: bool
    has_event_trials: bool  # a trial lasts from its event to the next


class TankSpeeds(NamedTuple):
    table: pd.DataFrame
    filled: pd.DataFrame  # FILLED_COLUMNS, for the steps that only the gap model gives
    # By recording and animal: the steps that are `expected`, `lost` in its or its neighbour's gaps,
    # lost in its own (`own_lost`), and dropped as `swapped`.
    counts: pd.DataFrame
    step_s: float


def iter_tank_speeds(
    recording: Recording,
    info: RecordingInfo,
    read_chunks: Callable[[], Iterable[pa.Table]],
    trials: pd.DataFrame,
    plan: SpeedPlan,
) -> Iterator[TankSpeeds]:
    """Yield the speeds of each tank, or of the plate, in the recording's rows of `trials`."""
    settings, resolution = plan.settings, plan.terms.resolution
    span_s = plan.terms.span.get_limits(info, settings.from_s, settings.to_s)
    present = get_track_roles(recording, info)

    def sample_steps(max_gap_s: float, max_rest_s: float = 0.0) -> SampledPositions:
        chunks = iter_filled_tracks(read_chunks(), info, resolution, max_gap_s, max_rest_s)
        return sample_positions(chunks, info.animals, settings.step_s or None, *span_s)

    if len((sampled := sample_steps(settings.max_gap_s)).time_s) < 2:
        return
    is_spanned, filled = _mask_track_spans(sampled), sampled
    if (is_spanned & np.isnan(sampled.compute_speeds())).any():
        filled = sample_steps(max(settings.max_gap_s, MAX_MOVING_GAP_S), MAX_GAP_S)
        filled = _align_times(filled, sampled.time_s)
    swaps = NO_SWAPS
    if recording.vessel == "tank" and not settings.trust_identities:
        swaps = find_swaps(read_chunks(), info, resolution, present, *span_s)
    has_swap = mask_swapped_steps(sampled, swaps.list_intervals())[1:]
    event_s = np.unique([event.time_s for event in expand_events(recording, info)])
    period = np.searchsorted(event_s, sampled.time_s[:-1] + 1e-9, side="right")
    trial = _assign_trials(sampled, trials, period, event_s if plan.has_event_trials else None)

    for columns in group_by_tank(info, present):
        tracked = _measure_grids(sampled, columns, False, plan)
        grids, filled_grids = (
            _measure_grids(each, columns, has_swap[:, columns], plan) for each in (sampled, filled)
        )
        is_selected, is_used = trial[:, columns] >= 0, _mask_usable(grids)
        is_expected, is_tracked = is_selected & is_spanned[:, columns], _mask_usable(tracked)
        counts = {
            "expected": is_expected,
            "lost": is_expected & ~is_tracked,
            "own_lost": is_expected & np.isnan(tracked["speed"]),
            "swapped": is_expected & is_tracked & ~is_used,
        }
        grids["trial"] = np.where(is_used, trial[:, columns], -1)
        grids["swap_count"] = has_swap[:, columns].cumsum(axis=0, dtype=np.int32)
        table = _stack_grids(grids, np.isfinite(grids["speed"]) & (plan.is_social | is_selected))
        table = table.assign(
            recording=recording.name,
            animal=pd.Categorical.from_codes(np.take(columns, table["column"]), info.animals),
            tank=np.int32(columns[0]),
            time_s=sampled.time_s[table["tick"]],
            period=period[table["tick"]].astype(np.int32),
        )
        filled_grids |= {"trial": trial[:, columns], "swap_count": grids["swap_count"]}
        is_filled = is_selected & ~is_used & _mask_usable(filled_grids)
        index = pd.MultiIndex.from_product([[recording.name], np.take(info.animals, columns)])
        yield TankSpeeds(
            table,
            _stack_grids(filled_grids, is_filled).filter(FILLED_COLUMNS),
            pd.DataFrame({name: mask.sum(axis=0) for name, mask in counts.items()}, index),
            sampled.step_s,
        )


def _align_times(sampled: SampledPositions, time_s: np.ndarray) -> SampledPositions:
    """Return the rows of `sampled` that are nearest to `time_s`."""
    rows = np.rint((time_s - sampled.time_s[0]) / sampled.step_s).astype(int)
    return SampledPositions(
        *sampled[:2], *(array.take(rows, 0, mode="clip") for array in sampled[2:])
    )


def _assign_trials(
    sampled: SampledPositions, trials: pd.DataFrame, period: np.ndarray, event_s: np.ndarray | None
) -> np.ndarray:
    """Return the trial of each step and animal, or -1. Without `event_s`, trials span all steps."""
    grid = np.full((len(period), len(sampled.animals)), -1, np.int32)
    columns = {name: index for index, name in enumerate(sampled.animals)}
    for trial, animal, start_s in trials[["animal", "event_s"]].itertuples():
        steps = slice(None)
        if event_s is not None:
            trial_period = np.searchsorted(event_s, start_s, side="right")
            steps = slice(*np.searchsorted(period, [trial_period, trial_period + 1]))
        grid[steps, columns[animal]] = trial
    return grid


def _mask_track_spans(sampled: SampledPositions) -> np.ndarray:
    """Return a mask of the steps between each animal's first and last positions."""
    is_tracked = np.isfinite(sampled.x)
    return np.maximum.accumulate(is_tracked)[:-1] & np.maximum.accumulate(is_tracked[::-1])[-2::-1]


def _measure_grids(
    sampled: SampledPositions, columns: list[int], has_swap: np.ndarray | bool, plan: SpeedPlan
) -> dict[str, np.ndarray]:
    """Return columns of the speed table by step and animal, for the `columns` of one tank."""
    speed = np.where(has_swap, np.nan, sampled.compute_speeds()[:, columns])
    x, y = sampled.x[:-1, columns], sampled.y[:-1, columns]
    if not plan.is_social:
        return {"x": x, "y": y, "speed": speed}
    nearest = find_nearest_neighbours(x, y)
    lagged = np.pad(speed, ((plan.settings.lag_steps, 0), (0, 0)), constant_values=np.nan)[: len(x)]
    # A tracker may split a fish into several tracks, so count the most that are ever visible.
    all_tracked = np.isfinite(speed).sum(axis=1, keepdims=True) == np.isfinite(x).sum(axis=1).max()
    return {
        "x": x,
        "y": y,
        "speed": speed,
        "neighbour": nearest.column.astype(np.int32),
        "neighbour_speed": nearest.select_values(lagged),
        "all_tracked": np.broadcast_to(all_tracked, x.shape),
    }


def _mask_usable(grids: dict[str, np.ndarray]) -> np.ndarray:
    """Return a mask of the steps that have a speed, and in a shoal the neighbour's too."""
    return np.isfinite(grids["speed"] + grids.get("neighbour_speed", 0))


def _stack_grids(grids: dict[str, np.ndarray], mask: np.ndarray) -> pd.DataFrame:
    """Return a row for each step and animal in `mask`, with its `column` and `tick`."""
    column, tick = (index.astype(np.int32) for index in np.nonzero(mask.T))
    values = {name: grid[tick, column] for name, grid in grids.items()}
    return pd.DataFrame({"column": column, "tick": tick} | values)
