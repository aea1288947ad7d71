"""The response window and the baseline of each stimulus, for endpoints and response analyses.

Compared stimuli share one window length, across recordings too, and no window reaches the next
stimulus. A stimulus that closely follows another takes the baseline from before their train. The
bin that contains a stimulus is never baseline.
"""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import median_high
from typing import NamedTuple

import numpy as np

from danioflow.core.errors import format_list
from danioflow.study.events import LIGHT_STIMULI
from danioflow.study.model import Stimulus

MAX_FLASH_S = 5.0  # a change that is reversed within this time is one brief stimulus
# A baseline starts one window length after the previous event, within these limits.
MIN_RECOVERY_S, MAX_RECOVERY_S = 5.0, 30.0
# The part of its window that a stimulus needs before the data end. It then shortens all windows.
_MIN_FIRST_COVERAGE, _MIN_REPEAT_COVERAGE = 1 / 3, 0.9
# In bins. ZebraBox's minutes last 58.7 to 61.3 s, so a bin edge is no more exact than this.
_EDGE_TOLERANCE = 0.025
# In bins. The clocks of the events sheet and of the recording may disagree by this much.
_MAX_CLOCK_OFFSET = 0.1
_TIME_TOLERANCE_S = 1e-6


class Timeline(NamedTuple):
    """A recording's single `events` in time order, and the time at which its analysed data end."""

    events: Sequence[Stimulus]
    is_selected: Callable[[Stimulus], bool]
    end_s: float


class StimulusWindow(NamedTuple):
    """The response to one stimulus is in the `length_s` after `time_s`."""

    stimulus: str
    time_s: float
    length_s: float
    interval_s: float  # until the next stimulus, or infinity
    baseline_s: float = 0.0  # the length of the baseline
    baseline_end_s: float = 0.0  # `time_s`, or the time of the first stimulus of its train


class WindowPlan(NamedTuple):
    """The windows of each recording in time order, and a sentence for each kind of omission."""

    windows: dict[str, list[StimulusWindow]]
    notes: list[str]


class _Candidate(NamedTuple):
    recording: str
    window: StimulusWindow
    repeat_index: int  # among the selected events of its recording and stimulus
    remaining_s: float


def find_flash_ends(events: Sequence[Stimulus]) -> dict[int, int]:
    """Map the index in `events` of the end of each brief flash to the index of its onset.

    A flash is NAME_off followed by NAME_on, or the reverse, within MAX_FLASH_S.
    """
    onsets: dict[int, int] = {}
    last_changes: dict[str, int] = {}  # by NAME
    for index, event in enumerate(events):
        name, _, state = event.stimulus.rpartition("_")
        previous = last_changes.get(name)
        is_repeated = previous is not None and events[previous].stimulus == event.stimulus
        if state not in ("on", "off") or is_repeated:
            continue
        last_changes[name] = index
        # An event at or before the start only sets the state.
        if previous is None or previous in onsets or events[previous].time_s <= 0:
            continue
        if event.time_s - events[previous].time_s <= MAX_FLASH_S:
            onsets[index] = previous
    return onsets


def plan_windows(
    timelines: Mapping[str, Timeline],
    bin_s: float,
    max_length_s: float,
    *,
    interval_fraction: float,
    baseline_s: float | None = None,
    common_to_s: float | None = None,
    separate_light: bool = False,
) -> WindowPlan:
    """Return the windows of the selected stimuli of `timelines`, which is by recording.

    A window lasts at least `bin_s`. It lasts at most `max_length_s`, `interval_fraction` of the
    shortest interval to a next stimulus, and the shortest time to the end of the data. A baseline
    lasts up to `baseline_s`, by default the window's length. With `separate_light`, sustained light
    changes are not compared with other stimuli, and have a separate length.

    Repeats after `common_to_s` are omitted, unless every recording has as many.
    """
    classes, flash_ends = defaultdict(list), set()
    for name, timeline in timelines.items():
        onsets = find_flash_ends(timeline.events)
        ends = (timeline.events[index] for index in onsets)
        flash_ends |= {event.stimulus for event in ends if timeline.is_selected(event)}
        for is_light, candidate in _iter_candidates(name, timeline, onsets):
            classes[is_light and separate_light].append(candidate)
    windows: dict[str, list[StimulusWindow]] = {name: [] for name in timelines}
    omitted_count = 0
    for candidates in classes.values():
        interval_s = min(candidate.window.interval_s for candidate in candidates)
        length_s = max(min(max_length_s, interval_fraction * interval_s), bin_s)
        retained = _select_complete(candidates, length_s, bin_s, common_to_s)
        omitted_count += len(candidates) - len(retained)
        length_s = max(min([length_s, *(each.remaining_s for each in retained)]), bin_s)
        for name, window, *_ in retained:
            windows[name].append(window._replace(length_s=round(length_s, 6)))
    notes = []
    if flash_ends:
        notes.append(
            f"Where {format_list(sorted(flash_ends))} ends a flash of up to {MAX_FLASH_S:g} s, it "
            "is not analysed as a stimulus."
        )
    if omitted_count:
        notes.append(
            "Events that are not analysed, because a recording ends before their window does: "
            f"{omitted_count:,}."
        )
    for name, timeline in timelines.items():
        windows[name] = _add_baselines(windows[name], timeline.events, bin_s, baseline_s)
    return WindowPlan(windows, notes)


def _iter_candidates(
    recording: str, timeline: Timeline, flash_onsets: Mapping[int, int]
) -> Iterator[tuple[bool, _Candidate]]:
    """Yield each selected stimulus, and whether it is a sustained light change."""
    stimuli = {i: event for i, event in enumerate(timeline.events) if i not in flash_onsets}
    times_s = [*(event.time_s for event in stimuli.values()), math.inf]
    flashes, repeat_counts = set(flash_onsets.values()), Counter[str]()
    for index, event in stimuli.items():
        if timeline.is_selected(event) and event.time_s < timeline.end_s:
            next_s = times_s[bisect_right(times_s, event.time_s + _TIME_TOLERANCE_S)]
            window = StimulusWindow(event.stimulus, event.time_s, 0.0, next_s - event.time_s)
            remaining_s = timeline.end_s - event.time_s
            is_light = event.stimulus in LIGHT_STIMULI and index not in flashes
            yield (
                is_light,
                _Candidate(recording, window, repeat_counts[event.stimulus], remaining_s),
            )
            repeat_counts[event.stimulus] += 1


def _select_complete(
    candidates: list[_Candidate], length_s: float, bin_s: float, common_to_s: float | None
) -> list[_Candidate]:
    """Return the `candidates` that have data for their window, and a match in every recording."""
    typical_s = median_high(min(candidate.remaining_s, length_s) for candidate in candidates)
    min_repeat_s = min(_MIN_REPEAT_COVERAGE * typical_s, max(typical_s - bin_s / 2, bin_s / 2))
    complete = [
        each
        for each in candidates
        if each.remaining_s
        >= (min_repeat_s if each.repeat_index else _MIN_FIRST_COVERAGE * typical_s)
    ]
    if common_to_s is None:
        return complete
    common_counts: dict[str, int] = {}
    for (_, stimulus), count in Counter((c.recording, c.window.stimulus) for c in complete).items():
        common_counts[stimulus] = min(count, common_counts.get(stimulus, count))
    return [
        each
        for each in complete
        if each.repeat_index < common_counts[each.window.stimulus]
        or each.window.time_s + min_repeat_s <= common_to_s
    ]


def _add_baselines(
    windows: list[StimulusWindow],
    events: Sequence[Stimulus],
    bin_s: float,
    baseline_s: float | None,
) -> list[StimulusWindow]:
    """Return `windows` in time order, each with a baseline that holds no earlier response."""
    rests = {
        length_s: _find_preceding_rests(events, length_s, bin_s)
        for length_s in {window.length_s for window in windows}
    }
    result = []
    for window in sorted(windows, key=lambda window: window.time_s):
        from_s, to_s = rests[window.length_s][window.time_s]
        length_s = max(min(baseline_s or window.length_s, to_s - from_s), bin_s)
        result.append(window._replace(baseline_s=length_s, baseline_end_s=to_s))
    return result


def _find_preceding_rests(
    events: Sequence[Stimulus], window_s: float, bin_s: float
) -> dict[float, tuple[float, float]]:
    """Map the time of each of `events` to the latest earlier span that is free of responses.

    A sustained light change is measured against the lighting that it ends, however short.
    """
    recovery_s = max(min(window_s, MAX_RECOVERY_S), MIN_RECOVERY_S, bin_s)
    onsets = find_flash_ends(events)
    flash_events = {*onsets, *onsets.values()}
    rests: dict[float, tuple[float, float]] = {}
    rest, previous_s, follows_light = (-math.inf, 0.0), -math.inf, False
    for index, event in enumerate(events):
        is_light = event.stimulus in LIGHT_STIMULI and index not in flash_events
        from_s = previous_s + recovery_s
        if event.time_s - from_s >= bin_s - _TIME_TOLERANCE_S or (is_light and follows_light):
            rest = from_s, event.time_s
        rests.setdefault(event.time_s, rest)
        if event.time_s > 0:
            previous_s, follows_light = event.time_s, is_light
    return rests


def locate_bins(
    start_s: np.ndarray, event_s: np.ndarray | float, bin_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """Relate the bins that begin at `start_s` to the bin that contains `event_s`.

    Return each bin's index, which is 0 for that bin, and the fraction of that bin before the event.
    The fraction is rounded to 0 or 1 if an offset between clocks can explain it.
    """
    position = (event_s - start_s) / bin_s
    index = -np.floor(position + _EDGE_TOLERANCE)
    offset = position + index
    is_at_edge = np.abs(offset - offset.round()) <= _MAX_CLOCK_OFFSET
    return index, np.where(is_at_edge, np.abs(offset.round()), offset)


def weigh_baseline_bins(
    start_s: np.ndarray, end_s: np.ndarray | float, length_s: np.ndarray | float, bin_s: float
) -> np.ndarray:
    """Return the fraction of each bin at `start_s` that lies in a baseline of `length_s`.

    The baseline ends where the bin that contains `end_s` begins.
    """
    index, _ = locate_bins(start_s, end_s, bin_s)
    return np.where(index < 0, (length_s / bin_s + index + 1).clip(0, 1), 0.0)
