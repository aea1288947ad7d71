"""The trials of a response analysis: validated before any job runs, then cut into windows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np
import pandas as pd
from msgspec.structs import asdict

from danioflow.core.errors import InputError, format_list
from danioflow.core.recording import RecordingInfo
from danioflow.io.store import TrackLoader
from danioflow.motion.resolution import Resolution, convert_info, find_common_bin_s
from danioflow.response.activity import ActivityReader
from danioflow.response.settings import ResponseSettings
from danioflow.response.summary import ResponseSummary
from danioflow.response.windows import (
    cut_windows,
    get_common_unit,
    get_requested_window_s,
    get_window_length_s,
)
from danioflow.study.common_terms import CommonTerms, harmonize
from danioflow.study.events import expand_events, find_dark_periods
from danioflow.study.model import Selection, Stimulus
from danioflow.study.selection import SelectedAnimals, select_trials
from danioflow.study.stimulus_windows import (
    MAX_FLASH_S,
    StimulusWindow,
    Timeline,
    WindowPlan,
    plan_windows,
)


def select_response_trials(
    selection: Selection, settings: ResponseSettings, infos: Mapping[str, RecordingInfo]
) -> SelectedAnimals | None:
    """Return the trials of `selection`, validated against `settings` and the recordings' `infos`.

    Return None if the events are known only once a video is tracked.
    """
    has_events = all(
        recording.events is not None or infos[recording.name].format != "video"
        for recording in selection.recordings
    )
    selected = (
        select_trials(selection, infos, partial(get_window_length_s, settings))
        if has_events
        else None
    )
    names = (
        selected.trials["recording"].unique()
        if selected
        else [recording.name for recording in selection.recordings]
    )
    try:
        bins = Resolution(find_common_bin_s([infos[name].bin_s for name in names]))
        get_common_unit({name: convert_info(infos[name], bins) for name in names}, names)
        if selected:
            _validate_event_times(selected, infos)
    except InputError as error:
        raise InputError(f"{selection.name}: {error}") from None
    return selected


def _validate_event_times(selected: SelectedAnimals, infos: Mapping[str, RecordingInfo]) -> None:
    """Raise InputError if every event of `selected` is at or after the end of its recording."""
    ends_s = selected.trials["recording"].map(lambda name: infos[name].duration_s).astype(float)
    if (selected.trials["event_s"] >= ends_s).all():
        raise InputError(
            f"its events (at {format_list(selected.trials['event_s'].unique())} s) come after "
            f"the recordings end ({ends_s.max():g} s); correct the events sheet"
        )


def prepare_windows(
    selection: Selection,
    infos: Mapping[str, RecordingInfo],
    read_activity: TrackLoader,
    read_tracks: TrackLoader,
    settings: ResponseSettings,
) -> tuple[pd.DataFrame, pd.DataFrame, ResponseSummary]:
    """Return the windows of `selection`, every animal with any reason for exclusion, and a summary.

    `infos` and the loaders give a recording's metadata and chunks by its name. The windows have the
    column `withheld` if an artefact prevents a test, and `is_immobile` if that is true of any.
    """
    selected = select_trials(selection, infos, partial(get_window_length_s, settings))
    selected, terms = harmonize(selected, infos)
    if (is_common := selected.trials["event_s"] >= (terms.span.from_s or -math.inf)).any():
        selected = replace(selected, trials=selected.trials[is_common])
    trials, bin_s = selected.trials, terms.resolution.bin_s
    has_baseline = bool(settings.baseline_s)
    reader = ActivityReader(infos, read_activity, read_tracks, terms)
    timelines = _build_timelines(selected, infos, settings)
    try:
        converted = {name: convert_info(infos[name], terms.resolution) for name in timelines}
        unit = get_common_unit(converted, timelines)
        _validate_event_times(selected, infos)
        plan = _plan_windows(timelines, trials["event_s"].min(), terms, settings)
        planned = {(name, each.time_s) for name in plan.windows for each in plan.windows[name]}
        trials = trials[pd.MultiIndex.from_frame(trials[["recording", "event_s"]]).isin(planned)]
        windows = cut_windows(trials, reader.read_bins, bin_s, plan.windows, has_baseline)
    except InputError as error:
        raise InputError(f"{selection.name}: {error}") from None
    table, stimuli = windows.table, [each for name in timelines for each in plan.windows[name]]
    if withheld := reader.describe_artefact(trials, windows):
        table["withheld"] = pd.Categorical([withheld]).repeat(len(table))
    onsets_s = pd.Series(reader.immobile_from_s).reindex(
        pd.MultiIndex.from_frame(trials[["recording", "animal"]])
    )
    if (is_immobile := onsets_s.to_numpy() <= trials["event_s"].to_numpy()).any():
        table["is_immobile"] = is_immobile[table["trial"]]
    selected = replace(selected, trials=trials).exclude_missing(table, "no data in the window")
    requested_s = get_window_length_s(settings, trials["event_s"].min())
    notes = [
        *plan.notes,
        *_describe_window(stimuli, requested_s, bin_s, has_baseline),
        *windows.notes,
    ]
    summary = ResponseSummary(
        **asdict(selected.summarize(notes)),
        activity_unit=unit,
        bin_s=bin_s,
        window_s=round(stimuli[0].length_s, 2),
        baseline_s=settings.baseline_s,
        stimuli=tuple(filter(None, dict.fromkeys(each.stimulus for each in stimuli))),
        dark=all(_is_dark(timelines[name].events, plan.windows[name]) for name in timelines),
        withheld=withheld,
    )
    return table, selected.animals, summary


def _build_timelines(
    selected: SelectedAnimals, infos: Mapping[str, RecordingInfo], settings: ResponseSettings
) -> dict[str, Timeline]:
    """Return each recording's events, with those selected at which its trials start."""
    timelines = {}
    starts_s = selected.trials.groupby("recording", observed=True)["event_s"].agg(frozenset)
    for recording in (each for each in selected.selection.recordings if each.name in starts_s):
        info, times_s = infos[recording.name], starts_s[recording.name]
        events = expand_events(recording, info)
        # Without an event to follow, a trial starts at `from_s`.
        events += [Stimulus(time_s, "") for time_s in times_s - {event.time_s for event in events}]
        timelines[recording.name] = Timeline(
            sorted(events, key=attrgetter("time_s")),
            partial(_starts_at, times_s),
            min(info.duration_s, math.inf if settings.to_s is None else settings.to_s),
        )
    return timelines


def _starts_at(times_s: frozenset[float], event: Stimulus) -> bool:
    return event.time_s in times_s


def _plan_windows(
    timelines: Mapping[str, Timeline],
    first_event_s: float,
    terms: CommonTerms,
    settings: ResponseSettings,
) -> WindowPlan:
    """A default window ends at the next stimulus, or halfway there if that needs a baseline."""
    is_requested = get_requested_window_s(settings, first_event_s) is not None
    plan = plan_windows(
        timelines,
        terms.resolution.bin_s,
        get_window_length_s(settings, first_event_s),
        interval_fraction=math.inf if is_requested else 0.5 if settings.baseline_s else 1.0,
        baseline_s=settings.baseline_s,
        common_to_s=terms.span.to_s,
    )
    if not any(plan.windows.values()):
        raise InputError(
            f"each selected event ends a flash of up to {MAX_FLASH_S:g} s, and is no stimulus; "
            "select the flash's onset with `where: {stimulus: ...}`"
        )
    return plan


def _describe_window(
    windows: Sequence[StimulusWindow], requested_s: float, bin_s: float, has_baseline: bool
) -> Iterator[str]:
    """Yield notes on how `windows`, which have one length, differ from `requested_s`."""
    length_s, interval_s = windows[0].length_s, min(each.interval_s for each in windows)
    if length_s > 1.05 * requested_s:
        yield f"The window is one bin of {bin_s:g} s, not {requested_s:g} s."
    elif length_s < requested_s - 0.75 * bin_s:
        is_close = interval_s <= 2 * length_s + bin_s
        cause = "reaches the next stimulus" if is_close else "overruns the data"
        yield f"The {requested_s:g} s window {cause}, and is cut to {length_s:.4g} s throughout."
    if length_s - bin_s / 2 > interval_s:
        yield f"The window runs past the next stimulus, which can follow after {interval_s:g} s."
    if any(each.baseline_end_s < each.time_s for each in windows) and has_baseline:
        yield "A stimulus that closely follows another has the baseline from before their train."


def _is_dark(events: Sequence[Stimulus], windows: Sequence[StimulusWindow]) -> bool:
    """Whether it is dark throughout each of `windows`."""
    starts_s, ends_s = np.reshape(find_dark_periods(list(events), math.inf), (-1, 2)).T
    return all(
        ((starts_s <= each.time_s) & (each.time_s + each.length_s <= ends_s)).any()
        for each in windows
    )
