"""The inputs that an endpoint can be computed from.

A recording is read in batches. Each class below is a stream of such batches, with one array
element for each interval or instant. Short gaps are filled, and long ones have no elements.
A `Sum` reduces a stream to one number for each animal and phase, so memory does not grow with the
recording.

Planning imports this module, so it needs no numerical library.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

from danioflow.core.recording import RecordingInfo
from danioflow.endpoints.columns import ALL_TIME, Phase
from danioflow.endpoints.measure_settings import MeasureSettings
from danioflow.endpoints.units import ActivityUnit

if TYPE_CHECKING:
    from numpy import ndarray

MIN_SLEEP_PERIOD_S = 1800  # in a shorter recording or period, a rest is not scored as sleep


class Bins(NamedTuple):
    """Intervals: the activity bins, which every recording has."""

    activity: ndarray  # an amount per bin is scaled to a bin of `Info.bin_s`
    is_moving: ndarray
    is_filled: ndarray


class ExportedMeasures(NamedTuple):
    """Intervals: the bins of an export that has `Info.measures`."""

    rates: Mapping[str, ndarray]  # per second, by measure


class Steps(NamedTuple):
    """Intervals between consecutive positions. Needs tracks."""

    speed: ndarray  # in the unit of the tracks per second; 0 at rest
    is_moving: ndarray
    is_filled: ndarray


class Positions(NamedTuple):
    """Instants: the positions. In a short gap, the next one is repeated. Needs tracks."""

    x: ndarray
    y: ndarray
    has_arena: ndarray
    is_near_wall: ndarray  # false without an arena
    is_filled: ndarray


class Runs(NamedTuple):
    """Intervals of uninterrupted movement or rest. Needs tracks, or bins of about 1 s."""

    is_in_bout: ndarray  # movement, or a rest shorter than MIN_PAUSE_S
    is_freezing: ndarray
    length_s: ndarray


class BoutStarts(NamedTuple):
    """Instants at which movement starts after a pause. Available with `Runs`."""

    pause_s: ndarray


class BoutEnds(NamedTuple):
    """Instants at which a pause starts after movement. Available with `Runs`."""

    pause_s: ndarray


class Immobility(NamedTuple):
    """Intervals from terminal immobility's onset to the end. Needs a recording of 10 minutes."""


class SleepRuns(NamedTuple):
    """Intervals of sleep or waking, up to any terminal immobility.

    Needs MIN_SLEEP_PERIOD_S of bins no longer than `sleep_s`.
    """

    is_asleep: ndarray


class SleepBouts(NamedTuple):
    """Instants at which sleep is first observed. Available with `SleepRuns`."""

    length_s: ndarray  # 0 if it lasts to the end of the data
    has_started: ndarray  # the animal was awake just before
    has_ended: ndarray  # it is awake just after


class Nights(NamedTuple):
    """Instants of lights off, for animals that sleep in that night. Available with `SleepRuns`."""

    sleep_latency_s: ndarray


class ShoalSamples(NamedTuple):
    """Instants, `Context.shoal_step_s` apart, at which all fish have a position. Needs a tank."""

    neighbour_distance: ndarray
    has_polarisation: ndarray  # at least two fish are moving
    polarisation: ndarray  # 0 where there is none


@dataclass(frozen=True)
class Sum[Batch]:
    """The total of `get_values(batch)` over a `stream`, for each animal and phase.

    Over intervals it is the integral over time, so a condition gives the seconds for which it
    holds. Over instants it is the sum, so a condition gives a count. The default counts all.
    """

    stream: type[Batch]
    get_values: Callable[[Batch], ndarray | float] | None = None


class Derived(Enum):
    """The inputs that are no sums. An endpoint of the last three is measured for each stimulus."""

    CONTEXT = auto()
    # Animals by repeats: activity after the stimulus minus that before. NaN in a gap.
    RESPONSE_SIZES = auto()
    # Animals by repeats: seconds to the first movement, or NaN without one. Available with `Runs`.
    RESPONSE_LATENCIES = auto()
    # Animals by repeats: 1 with movement in the window, 0 without. Available with `Runs`.
    RESPONSE_OCCURRENCES = auto()


type Input = Sum[Any] | Derived


class Context(NamedTuple):
    """The recording, and the phase or stimulus, for which an endpoint is computed."""

    info: RecordingInfo
    settings: MeasureSettings
    activity_unit: ActivityUnit
    length_unit: str
    has_binned_runs: bool  # `Runs` come from bins, and not from tracks
    resolution: str  # of `Runs`, as a phrase: "frame by frame"
    shoal_step_s: float
    phase: Phase = ALL_TIME
    phase_s: float = 0.0  # the recorded time in `phase`, gaps included
    longest_period_s: float = 0.0  # of `phase`
    stimulus: str = ""
    window_s: float = 0.0  # of the response to `stimulus`
    repeat_interval_s: float = 0.0  # the median time between repeats of `stimulus`


def is_sleep_period(length_s: float) -> bool:
    """Whether a period of `length_s` is long enough for sleep, given that its ends are inexact."""
    return length_s >= 0.95 * MIN_SLEEP_PERIOD_S


def divide(numerator: ndarray, denominator: ndarray) -> ndarray:
    """Return the ratios, with NaN where `denominator` is 0 within rounding error."""
    import numpy as np

    return numerator / np.where(denominator > 1e-6, denominator, np.nan)


def average_repeats(values: ndarray) -> ndarray:
    """Return the mean of the finite `values` in each row, or NaN if there are none."""
    import numpy as np

    return divide(np.nansum(values, axis=1), np.isfinite(values).sum(axis=1))
