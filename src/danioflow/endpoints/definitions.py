"""The definitions of the endpoints. To add an endpoint, add one to ENDPOINT_DEFINITIONS.

Planning imports this module, so a function that needs numpy imports it in its body.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from danioflow.core.errors import InputError, format_suggestion
from danioflow.endpoints import units
from danioflow.endpoints.columns import ALL_TIME
from danioflow.endpoints.inputs import (
    Bins,
    BoutEnds,
    BoutStarts,
    Context,
    Derived,
    ExportedMeasures,
    Immobility,
    Input,
    Nights,
    Positions,
    Runs,
    ShoalSamples,
    SleepBouts,
    SleepRuns,
    Steps,
    Sum,
    average_repeats,
    divide,
    is_sleep_period,
)
from danioflow.motion.settings import MIN_PAUSE_S

if TYPE_CHECKING:
    from numpy import ndarray

# From one day to the next, a response changes with the larva's growth, which is no habituation.
_MAX_REPEAT_INTERVAL_S = 6 * 3600
_MIN_TRACKED_FRACTION = 0.5  # of a phase, for a total over it
TERMINAL_IMMOBILITY = "terminal_immobility"


@dataclass(frozen=True)
class EndpointDefinition:
    """An endpoint, which is measured in every phase, or for every stimulus, that has its `inputs`.

    `compute` takes the values of `inputs`, and returns an array with a value for each animal, NaN
    for an animal without data. `label`, `description` and the unit's symbol are format strings
    over the fields of `Context`. Of definitions that share a `name`, the first applicable is used.
    """

    name: str  # in column names and the config
    label: str  # in figures and sentences
    unit: units.Unit
    description: str  # in definitions.csv and the report's methods
    inputs: tuple[Input, ...]
    compute: Callable[..., ndarray]
    applies: Callable[[Context], bool] = lambda context: True
    # For a total: the endpoint that is this total per second, and is compared in its place where
    # the phase has different lengths.
    rate_endpoint: str = ""
    # Completes "It has no value where ...", for an animal that has data and a value of NaN.
    undefined_if: str = ""


def compute_percent(part: ndarray, total: ndarray) -> ndarray:
    """Return `part` as a percentage of `total`, with NaN where that is 0."""
    return 100 * divide(part, total)


def extrapolate_total(total: ndarray, tracked_s: ndarray, context: Context) -> ndarray:
    """Scale each `total` over `tracked_s` to the entire phase. NaN if most of that is missing."""
    is_tracked = tracked_s >= _MIN_TRACKED_FRACTION * context.phase_s
    return context.phase_s * divide(total, tracked_s * is_tracked)


def _compute_time_immobile(immobile_s: ndarray, binned_s: ndarray, context: Context) -> ndarray:
    return compute_percent(immobile_s, context.phase_s * (binned_s > 0)).clip(max=100)


def _compute_time_active(activity: ndarray, binned_s: ndarray, context: Context) -> ndarray:
    max_activity = context.info.bin_s if context.activity_unit.is_per_bin else 1
    return compute_percent(activity, binned_s) / max_activity


def _compute_habituation(sizes: ndarray) -> ndarray:
    """With fewer than three repeats, a third is empty and the result is NaN."""
    third = sizes.shape[1] // 3
    return average_repeats(sizes[:, :third]) - average_repeats(sizes[:, -third:])


def _has_distance_bins(context: Context) -> bool:
    return bool(context.activity_unit.length_unit)


def _can_score_sleep(context: Context) -> bool:
    return is_sleep_period(context.longest_period_s)


def _define_exported(name: str, label: str, description: str) -> EndpointDefinition:
    """Define the rate of the export's measure `name`, which is a duration or a distance."""
    is_distance = name.endswith("_distance")
    return EndpointDefinition(
        name,
        label,
        units.Unit(f"{{info.measures[{name}]}}/s", 0) if is_distance else units.PERCENT_OF_TIME,
        description,
        inputs=(Sum(ExportedMeasures, lambda bins: bins.rates.get(name, 0.0)), EXPORTED_S),
        compute=divide if is_distance else compute_percent,
        applies=lambda context: name in context.info.measures,
    )


# A sum that several definitions share is accumulated once.
ACTIVITY = Sum(Bins, lambda bins: bins.activity)
DISTANCE = Sum(Steps, lambda steps: steps.speed)
# Unlike ACTIVITY, it is scaled with the sleep sums of an animal that becomes immobile.
WAKING_ACTIVITY = Sum(Bins, lambda bins: bins.activity)
EXPORTED_S = Sum(ExportedMeasures)
ASLEEP_S = Sum(SleepRuns, lambda runs: runs.is_asleep)

_DISTANCE_TEXT = "The length of the path. A long gap counts at the animal's mean speed."
_SPEED_TEXT = "Distance over the time tracked, rests included."
_SLEEP_TEXT = "{settings.sleep_s:g} s or more without movement"
_MOSTLY_MISSING = "the animal was tracked for under half of the time"

# In the order of the tables and figures.
ENDPOINT_DEFINITIONS = [
    EndpointDefinition(
        "activity",
        label="activity",
        unit=units.ACTIVITY,
        description="Mean activity.",
        inputs=(ACTIVITY, Sum(Bins)),
        compute=divide,
    ),
    EndpointDefinition(
        "time_active",
        label="time active",
        unit=units.PERCENT_OF_TIME,
        description="Time with movement.",
        inputs=(ACTIVITY, Sum(Bins), Derived.CONTEXT),
        compute=_compute_time_active,
        applies=lambda context: context.activity_unit.is_time,
    ),
    EndpointDefinition(
        "time_active",
        label="time active",
        unit=units.PERCENT_OF_BINS,
        description="Bins of {info.bin_s:.2g} s with movement.",
        inputs=(Sum(Bins, lambda bins: bins.is_moving), Sum(Bins)),
        compute=compute_percent,
        applies=lambda context: context.has_binned_runs,
    ),
    EndpointDefinition(
        "distance",
        label="distance",
        unit=units.LENGTH,
        description=_DISTANCE_TEXT,
        inputs=(DISTANCE, Sum(Steps), Derived.CONTEXT),
        compute=extrapolate_total,
        undefined_if=_MOSTLY_MISSING,
        rate_endpoint="speed",
    ),
    EndpointDefinition(
        "distance",
        label="distance",
        unit=units.LENGTH,
        description=_DISTANCE_TEXT,
        inputs=(ACTIVITY, Sum(Bins), Derived.CONTEXT),
        compute=lambda total, time_s, context: extrapolate_total(
            total / context.info.bin_s, time_s, context
        ),
        undefined_if=_MOSTLY_MISSING,
        applies=_has_distance_bins,
        rate_endpoint="speed",
    ),
    EndpointDefinition(
        "speed",
        label="speed",
        unit=units.SPEED,
        description=_SPEED_TEXT,
        inputs=(DISTANCE, Sum(Steps)),
        compute=divide,
    ),
    EndpointDefinition(
        "speed",
        label="speed",
        unit=units.SPEED,
        description=_SPEED_TEXT,
        inputs=(ACTIVITY, Sum(Bins), Derived.CONTEXT),
        compute=lambda total, time_s, context: divide(total / context.info.bin_s, time_s),
        applies=_has_distance_bins,
    ),
    EndpointDefinition(
        "moving_speed",
        label="speed while moving",
        unit=units.SPEED,
        description="Speed while moving.",
        inputs=(DISTANCE, Sum(Steps, lambda steps: steps.is_moving)),
        compute=divide,
    ),
    EndpointDefinition(
        "bouts",
        label="bout rate",
        unit=units.PER_MINUTE,
        description=f"How often movement starts after a rest of {MIN_PAUSE_S:g} s or more, "
        "{resolution}.",
        inputs=(Sum(BoutStarts), Sum(Runs)),
        compute=lambda bout_count, time_s: 60 * divide(bout_count, time_s),
    ),
    EndpointDefinition(
        "bout_length",
        label="bout length",
        unit=units.SECONDS,
        description="Time in bouts, over the number that end, {resolution}.",
        inputs=(Sum(Runs, lambda runs: runs.is_in_bout), Sum(BoutEnds)),
        compute=divide,
        undefined_if="no bout ended",
    ),
    EndpointDefinition(
        "freezing",
        label="time freezing",
        unit=units.PERCENT_OF_TIME,
        description="Time in stretches of {settings.freezing_s:g} s or more without movement, "
        "{resolution}.",
        inputs=(Sum(Runs, lambda runs: runs.is_freezing), Sum(Runs)),
        compute=compute_percent,
    ),
    EndpointDefinition(
        "near_wall",
        label="time near the wall",
        unit=units.PERCENT_OF_TIME,
        description="Time in the outer half of the arena's area.",
        inputs=(
            Sum(Positions, lambda positions: positions.is_near_wall),
            Sum(Positions, lambda positions: positions.has_arena),
        ),
        compute=compute_percent,
        undefined_if="the wall is not known; give `measure: {wells: {radius: ...}}`, or the tank's "
        "outline as a compartment for tracking",
    ),
    EndpointDefinition(
        "neighbour_distance",
        label="nearest-neighbour distance",
        unit=units.LENGTH,
        description="The mean distance to the nearest other fish, taken every "
        "{shoal_step_s:.2g} s.",
        inputs=(Sum(ShoalSamples, lambda samples: samples.neighbour_distance), Sum(ShoalSamples)),
        compute=divide,
    ),
    EndpointDefinition(
        "polarisation",
        label="polarisation",
        unit=units.PROPORTION,
        description="The length of the mean heading of the shoal's moving fish, over steps of "
        "{shoal_step_s:.2g} s: 1 if all swim the same way. The fish of a shoal share it.",
        inputs=(
            Sum(ShoalSamples, lambda samples: samples.polarisation),
            Sum(ShoalSamples, lambda samples: samples.has_polarisation),
        ),
        compute=divide,
    ),
    EndpointDefinition(
        TERMINAL_IMMOBILITY,
        label="terminal immobility",
        unit=units.PERCENT_OF_TIME,
        description="Time in a rest that lasts to the end, for 10 min or more and at least three "
        "times as long as any earlier rest. It is not counted as sleep.",
        inputs=(Sum(Immobility), Sum(Bins), Derived.CONTEXT),
        compute=_compute_time_immobile,
        applies=lambda context: context.phase == ALL_TIME,
    ),
    EndpointDefinition(
        "sleep",
        label="sleep",
        unit=units.MINUTES_PER_HOUR,
        description=f"Time in stretches of {_SLEEP_TEXT}.",
        inputs=(ASLEEP_S, Sum(SleepRuns)),
        compute=lambda asleep_s, time_s: 60 * divide(asleep_s, time_s),
        applies=_can_score_sleep,
        undefined_if="terminal immobility takes nearly all of the light or of the dark",
    ),
    EndpointDefinition(
        "sleep_bouts",
        label="sleep bout rate",
        unit=units.PER_HOUR,
        description=f"How often stretches of {_SLEEP_TEXT} begin.",
        inputs=(Sum(SleepBouts, lambda bouts: bouts.has_started), Sum(SleepRuns)),
        compute=lambda bout_count, time_s: 3600 * divide(bout_count, time_s),
        applies=_can_score_sleep,
    ),
    EndpointDefinition(
        "sleep_bout_length",
        label="sleep bout length",
        unit=units.MINUTES,
        description=f"The mean length of stretches of {_SLEEP_TEXT}, each counted whole where it "
        "begins. One that lasts to the end is left out.",
        inputs=(
            Sum(SleepBouts, lambda bouts: bouts.length_s),
            Sum(SleepBouts, lambda bouts: bouts.has_ended),
        ),
        undefined_if="no sleep bout ended",
        compute=lambda length_s, bout_count: divide(length_s, bout_count) / 60,
        applies=_can_score_sleep,
    ),
    EndpointDefinition(
        "sleep_latency",
        label="sleep latency",
        unit=units.MINUTES,
        description=f"Time observed awake, from lights off to the first {_SLEEP_TEXT}.",
        undefined_if="the animal did not sleep",
        inputs=(Sum(Nights, lambda nights: nights.sleep_latency_s), Sum(Nights)),
        compute=lambda latency_s, night_count: divide(latency_s, night_count) / 60,
        applies=lambda context: context.phase.is_dark and _can_score_sleep(context),
    ),
    EndpointDefinition(
        "waking_activity",
        label="waking activity",
        unit=units.ACTIVITY,
        description="Activity while awake.",
        inputs=(WAKING_ACTIVITY, Sum(SleepRuns), ASLEEP_S),
        compute=lambda activity, time_s, asleep_s: divide(activity, time_s - asleep_s),
        applies=_can_score_sleep,
    ),
    EndpointDefinition(
        "response_size",
        label="response to {stimulus}",
        unit=units.ACTIVITY,
        description="Activity in the {window_s:g} s after {stimulus}, minus that before it, or "
        "before its train. Mean of repeats.",
        inputs=(Derived.RESPONSE_SIZES,),
        compute=average_repeats,
    ),
    EndpointDefinition(
        "response_probability",
        label="probability of moving after {stimulus}",
        unit=units.PERCENT_OF_REPEATS,
        description="Repeats with movement in the {window_s:g} s after {stimulus}.",
        inputs=(Derived.RESPONSE_OCCURRENCES,),
        compute=lambda occurrences: 100 * average_repeats(occurrences),
    ),
    EndpointDefinition(
        "response_latency",
        label="latency of the response to {stimulus}",
        unit=units.SECONDS,
        description="From {stimulus} to the start of movement, {resolution}. Mean of the "
        "repeats in which it starts within {window_s:g} s.",
        undefined_if="no movement started in the window",
        inputs=(Derived.RESPONSE_LATENCIES,),
        compute=average_repeats,
    ),
    EndpointDefinition(
        "habituation",
        label="habituation to {stimulus}",
        unit=units.ACTIVITY_DIFFERENCE,
        description="The response size in the first third of the repeats of {stimulus}, minus "
        "that in the last third. Positive if the response wanes.",
        inputs=(Derived.RESPONSE_SIZES,),
        compute=_compute_habituation,
        applies=lambda context: context.repeat_interval_s <= _MAX_REPEAT_INTERVAL_S,
    ),
    _define_exported("burdur", "time in bursts", "Time above ZebraBox's burst threshold."),
    _define_exported(
        "middur",
        "time in moderate activity",
        "Time between ZebraBox's freeze and burst thresholds.",
    ),
    _define_exported(
        "small_distance", "distance in small movements", "ZebraBox's `smldist`, per second."
    ),
    _define_exported(
        "large_distance", "distance in large movements", "ZebraBox's `lardist`, per second."
    ),
]


def list_endpoint_names() -> list[str]:
    """Return the name of each endpoint once, in the order of the tables."""
    return list(dict.fromkeys(definition.name for definition in ENDPOINT_DEFINITIONS))


def validate_endpoint_names(names: Iterable[str], provider_sections: Collection[str]) -> None:
    """Raise InputError for any of the config's `names` that can be no endpoint or column.

    This runs before anything is tracked. Phases and stimuli depend on the recordings, so a name
    need only start with an endpoint, or with one of the `provider_sections`.
    """
    endpoints = list_endpoint_names()
    prefixes = tuple(f"{prefix}_" for prefix in (*endpoints, *provider_sections))
    for name in names:
        if not f"{name}_".startswith(prefixes):
            raise InputError(f"no endpoint is '{name}'; {format_suggestion(name, endpoints)}")
