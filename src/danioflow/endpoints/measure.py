"""Every endpoint of every animal of one recording, in bounded memory."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from danioflow.core.plates import get_plate
from danioflow.core.recording import Arena, RecordingInfo
from danioflow.endpoints import inputs, streams
from danioflow.endpoints.accumulator import Accumulator, Span
from danioflow.endpoints.columns import ALL_TIME, EndpointColumn, Phase, format_name
from danioflow.endpoints.definitions import ENDPOINT_DEFINITIONS, EndpointDefinition
from danioflow.endpoints.inputs import Context, Derived, Input, is_sleep_period
from danioflow.endpoints.lifetime import reweight_sleep
from danioflow.endpoints.measure_settings import Scope
from danioflow.endpoints.phases import DARK, build_phases, build_timeline
from danioflow.endpoints.responses import ResponseScorer
from danioflow.endpoints.scorers import BoutScorer, SleepScorer, truncate_intervals
from danioflow.endpoints.table import EndpointTable, build_table
from danioflow.endpoints.units import parse_activity_unit
from danioflow.endpoints.withholding import COVERAGE_INPUTS, measure_diagnostics
from danioflow.motion.bouts import Intervals
from danioflow.motion.resolution import Resolution, convert_info, get_resolution
from danioflow.motion.steps import peek_cadence
from danioflow.motion.streams import ReadChunks, iter_activity
from danioflow.study.common_terms import CommonTerms
from danioflow.study.events import find_dark_periods
from danioflow.study.immobility import MIN_IMMOBILITY_S, ImmobilityDetector
from danioflow.study.model import Stimulus
from danioflow.study.stimulus_windows import StimulusWindow, Timeline, WindowPlan, plan_windows

type InputValues = dict[Input, Any]  # of one phase or stimulus

_MAX_BOUT_BIN_S = 1.5  # wider bins resolve neither bouts, freezing nor latency
_BINNED_STREAMS = (inputs.Bins, inputs.ExportedMeasures)
# A stimulus with such a name would collide with a phase in column names.
_RESERVED_NAME = re.compile(r"all|(light|dark)(_\d+)?")


class MeasureTerms(NamedTuple):
    """The terms on which one recording is measured: its own, or those of an analysis."""

    resolution: Resolution
    to_s: float  # the end of the time span
    windows: list[StimulusWindow]


def plan_response_windows(
    timelines: Mapping[str, Timeline], scope: Scope, terms: CommonTerms
) -> WindowPlan:
    """Return the windows of `timelines`, in which a response and the next baseline are equal."""
    return plan_windows(
        timelines,
        terms.resolution.bin_s,
        scope.settings.response_s,
        interval_fraction=0.5,
        common_to_s=terms.span.to_s,
        separate_light=True,
    )


def get_recording_terms(info: RecordingInfo, events: list[Stimulus], scope: Scope) -> MeasureTerms:
    """Return the terms of the recording `info` when it is compared with no other."""
    resolution, timelines = get_resolution(info), {"": build_timeline(events, info, scope)}
    plan = plan_response_windows(timelines, scope, CommonTerms(resolution))
    return MeasureTerms(resolution, info.duration_s, plan.windows[""])


def measure_endpoints(
    activity: Iterable[pa.Table],
    read_tracks: ReadChunks,
    info: RecordingInfo,
    events: list[Stimulus],
    scope: Scope | None = None,
    arena: str | None = None,
    recording: str = "",
    terms: MeasureTerms | None = None,
) -> EndpointTable:
    """Return a row for each of `info.animals`, with every endpoint that the recording allows.

    `activity` and `read_tracks()` yield the chunks of the stored tables, and `events` are those of
    the recording, with repeats expanded. `arena` is the cell of the recordings sheet. `recording`
    is the name for error messages. The default `terms` are the recording's own.
    """
    scope = scope or Scope()
    terms = terms or get_recording_terms(info, events, scope)
    settings, animal_count = scope.settings, len(info.animals)
    analysed = replace(convert_info(info, terms.resolution), duration_s=terms.to_s)
    events = list(build_timeline(events, analysed, scope).events)
    phases = build_phases(events, terms.to_s, scope)
    keys = chain(COVERAGE_INPUTS, *(definition.inputs for definition in ENDPOINT_DEFINITIONS))
    accumulator = Accumulator(keys, chain(*phases.values()), animal_count)
    make_scorer = partial(
        BoutScorer,
        accumulator,
        end_s=terms.to_s,
        freezing_s=settings.freezing_s,
        windows=terms.windows,
    )

    bouts, shoal_step_s, starts_s = None, 0.0, []
    if interval_s := _find_interval_s(read_tracks, info):
        bouts = make_scorer(max(interval_s, terms.resolution.interval_s), is_binned=False)
        arenas, compartments = _find_arenas(read_tracks, info, arena, scope, recording)
        positions = streams.PositionAccumulator(accumulator, info, arenas, interval_s)
        chunks = streams.observe_chunks(read_tracks(), positions.add)
        breaks_s = streams.accumulate_steps(bouts, chunks, info, terms.resolution)
        starts_s.append(positions.start_s)
        if arena == "tank" and any(map(info.list_tank_mates, info.animals)):
            shoal_step_s = streams.accumulate_shoal_samples(
                accumulator, read_tracks(), info, compartments, terms.resolution, breaks_s
            )
    elif analysed.bin_s <= _MAX_BOUT_BIN_S:
        bouts = make_scorer(analysed.bin_s, is_binned=True)

    def inspect_export(chunk: pa.Table) -> None:
        starts_s.append(chunk["start_s"].to_numpy().min(initial=math.ceil(info.duration_s)))
        streams.accumulate_measures(accumulator, chunk, info)

    stored = activity if interval_s else streams.observe_chunks(activity, inspect_export)
    unit, by_bins = parse_activity_unit(analysed), bouts if bouts and bouts.is_binned else None
    bins = streams.iter_bins(
        iter_activity(lambda: stored, read_tracks, info, terms.resolution),
        analysed,
        unit,
        settings.still_activity,
    )
    sleep = _make_sleep_scorer(accumulator, analysed, events, phases, settings.sleep_s)
    responses = ResponseScorer(terms.windows, animal_count, analysed.bin_s)
    is_immobile = _score_bins(bins, analysed, accumulator, responses, by_bins, sleep)

    context = Context(
        analysed,
        settings,
        unit,
        length_unit=info.length_label if interval_s else unit.length_unit,
        has_binned_runs=bool(by_bins),
        resolution=f"in bins of {analysed.bin_s:.2g} s" if by_bins else "frame by frame",
        shoal_step_s=shoal_step_s,
    )
    recorded = min(starts_s, default=0.0), info.duration_s - interval_s
    by_phase = list(_iter_phase_inputs(context, phases, recorded, accumulator))
    reweight_sleep(dict(zip(phases, by_phase, strict=True)), is_immobile)
    by_stimulus = list(_iter_stimulus_inputs(context, terms.windows, responses, bouts))
    diagnostics = measure_diagnostics(by_phase, interval_s, responses.compute_mean_offsets())
    return build_table(info.animals, _evaluate_definitions(by_phase + by_stimulus), diagnostics)


def _find_interval_s(read_tracks: ReadChunks, info: RecordingInfo) -> float:
    """Return the seconds between positions, which older metadata lack, or 0 without tracks."""
    if not info.length_unit:
        return 0.0
    return info.sample_interval_s or peek_cadence(read_tracks(), info.animals)[0].interval_s


def _find_arenas(
    read_tracks: ReadChunks, info: RecordingInfo, arena: str | None, scope: Scope, recording: str
) -> tuple[Mapping[str, Arena], Mapping[str, str]]:
    """Return the arena of each animal whose wall is known, and the name of each animal's tank."""
    if not (info.arenas or get_plate(arena) or scope.settings.wells.radius):
        return {}, info.tanks
    from danioflow.motion.wells import find_wells  # imports scipy, which activity does not need

    wells = find_wells(read_tracks(), info, arena, scope.settings.wells, recording)
    names = {animal: well.name for animal, well in wells.by_animal.items()}
    known = {animal: wells.by_animal[animal] for animal in names.keys() - wells.unknown_walls}
    return known, info.tanks or names


def _make_sleep_scorer(
    accumulator: Accumulator,
    info: RecordingInfo,
    events: list[Stimulus],
    phases: Mapping[Phase, list[Span]],
    sleep_s: float,
) -> SleepScorer | None:
    """Return None if the recording is too short, or its bins too wide, to score sleep."""
    if not is_sleep_period(info.duration_s) or info.bin_s > 1.05 * sleep_s:
        return None
    dusks_s = {event.time_s for event in events if event.stimulus == "light_off"}
    dusks_s &= {from_s for from_s, _ in find_dark_periods(events, info.duration_s)}
    nights = [span for span in phases.get(DARK, []) if span[0] in dusks_s]
    return SleepScorer(accumulator, info.bin_s, info.duration_s, sleep_s, nights)


def _score_bins(
    batches: Iterable[tuple[Intervals, inputs.Bins]],
    info: RecordingInfo,
    accumulator: Accumulator,
    responses: ResponseScorer,
    bouts: BoutScorer | None,
    sleep: SleepScorer | None,
) -> np.ndarray:
    """Pass `batches` to the scorers, and return the mask of animals with terminal immobility.

    Immobility uses no bin after `info.duration_s`.
    """
    detector = ImmobilityDetector(len(info.animals))
    for intervals, bins in batches:
        accumulator.add_intervals(intervals, bins)
        responses.add(intervals, bins)
        detector.add(truncate_intervals(intervals, info.duration_s))
        for scorer in filter(None, (bouts, sleep)):
            scorer.add(intervals)
    if bouts:
        bouts.flush()
    onsets_s = detector.find_onsets_s()
    if info.duration_s >= MIN_IMMOBILITY_S:
        animal = np.flatnonzero(onsets_s < math.inf)
        ends_s, is_moving = np.full(len(animal), info.duration_s), np.zeros(len(animal), bool)
        immobile = Intervals(animal, onsets_s[animal], ends_s, is_moving)
        accumulator.add_intervals(immobile, inputs.Immobility())
    if sleep:
        sleep.score_until(onsets_s)
    return onsets_s < math.inf


def _iter_phase_inputs(
    context: Context, phases: Mapping[Phase, list[Span]], recorded: Span, accumulator: Accumulator
) -> Iterator[InputValues]:
    """`recorded` is the time from the first sample to the last, whether or not they are missing."""
    for phase, spans in phases.items():
        values = accumulator.compute_totals(spans)
        lengths_s = np.diff(np.reshape(spans, (-1, 2)).clip(*recorded))
        if phase != ALL_TIME and lengths_s.max(initial=0) < context.info.bin_s / 2:
            # Bins do not resolve such a phase, as of a flash.
            binned = (key for key in accumulator.sums if key.stream in _BINNED_STREAMS)
            values |= {key: 0 * values[key] for key in binned if key in values}
        values[Derived.CONTEXT] = context._replace(
            phase=phase, phase_s=lengths_s.sum(), longest_period_s=lengths_s.max(initial=0)
        )
        yield values


def _iter_stimulus_inputs(
    context: Context,
    windows: list[StimulusWindow],
    responses: ResponseScorer,
    bouts: BoutScorer | None,
) -> Iterator[InputValues]:
    all_sizes = responses.compute_sizes()
    for stimulus in dict.fromkeys(window.stimulus for window in windows):
        repeats = [index for index, window in enumerate(windows) if window.stimulus == stimulus]
        intervals_s = np.diff([windows[index].time_s for index in repeats])
        sizes = all_sizes[:, repeats]
        values: InputValues = {
            Derived.CONTEXT: context._replace(
                stimulus=stimulus + "_event" * bool(_RESERVED_NAME.fullmatch(stimulus)),
                window_s=min(windows[index].length_s for index in repeats),
                repeat_interval_s=float(np.median(intervals_s)) if len(intervals_s) else np.inf,
            ),
            Derived.RESPONSE_SIZES: sizes[:, np.isfinite(sizes).any(axis=0)],
        }
        if bouts:
            is_known = responses.is_onset_observed[:, repeats] | (not bouts.is_binned)
            for key, results in (
                (Derived.RESPONSE_LATENCIES, bouts.latency_s),
                (Derived.RESPONSE_OCCURRENCES, bouts.has_moved),
            ):
                values[key] = np.where(is_known, results[:, repeats], np.nan)
        yield values


def _evaluate_definitions(
    input_values: list[InputValues],
) -> Iterator[tuple[EndpointColumn, np.ndarray]]:
    """Yield each definition's column and values, for each phase and stimulus that it applies to."""
    for definition in ENDPOINT_DEFINITIONS:
        for values in input_values:
            context = values[Derived.CONTEXT]
            if values.keys() >= set(definition.inputs) and definition.applies(context):
                yield (
                    _describe_column(definition, context),
                    definition.compute(*map(values.get, definition.inputs)),
                )


def _describe_column(definition: EndpointDefinition, context: Context) -> EndpointColumn:
    fields = context._asdict()
    return EndpointColumn(
        definition.name,
        definition.label.format_map(fields | {"stimulus": format_name(context.stimulus)}),
        replace(definition.unit, symbol=definition.unit.symbol.format_map(fields)),
        definition.description.format_map(fields),
        context.phase,
        context.stimulus,
        rate_endpoint=definition.rate_endpoint,
        undefined_if=definition.undefined_if,
    )
