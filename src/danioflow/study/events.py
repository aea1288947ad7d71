"""Expansion of a recording's event schedules, and the dark periods that they define."""

import math
from collections import Counter
from itertools import groupby

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.study.model import Recording, Stimulus

EVENT_COLUMNS = ("stimulus", "repeat")
LIGHT_STIMULI = ("light_on", "light_off")
MAX_EVENTS = 1_000_000  # per recording


def expand_events(recording: Recording, info: RecordingInfo) -> list[Stimulus]:
    """Return the single events of `recording` in time order, with factors `stimulus` and `repeat`.

    Schedules repeat until the end given by `info`, whose detected light changes are used if the
    recording has no events. Raise InputError for more than MAX_EVENTS.
    """
    schedules = recording.events
    if schedules is None:
        schedules = tuple(Stimulus(event.time_s, event.stimulus) for event in info.events)
    counts = [_count_repeats(event, get_max_event_time_s(info)) for event in schedules]
    if sum(counts) > MAX_EVENTS:
        raise InputError(
            f"recording '{recording.name}' has {sum(counts):,} events, more than the limit of "
            f"{MAX_EVENTS:,}; correct `time_s`, `every_s` (in seconds) or `times` in the events "
            "sheet"
        )
    occurrences = [
        (event.time_s + index * (event.every_s or 0), event)
        for event, count in zip(schedules, counts, strict=True)
        for index in range(count)
    ]
    repeat_counts: Counter[str] = Counter()
    events = []
    for time_s, event in sorted(occurrences, key=lambda occurrence: occurrence[0]):
        # An event before the start only sets the phase.
        repeat_counts[event.stimulus] += time_s >= 0
        repeat = event.factors.get("repeat") or str(repeat_counts[event.stimulus])
        factors = event.factors | {"stimulus": event.stimulus, "repeat": repeat}
        events.append(Stimulus(time_s, event.stimulus, factors))
    return events


def get_max_event_time_s(info: RecordingInfo) -> float:
    """Return the time in seconds after which an event is too close to the end to analyse.

    Recordings often overrun by a fraction of a bin, which is too short to show a response or a
    phase.
    """
    return info.duration_s - info.bin_s / 2


def find_dark_periods(events: list[Stimulus], duration_s: float) -> list[tuple[float, float]]:
    """Return the dark (start, end) intervals of `events` in seconds, clipped to `duration_s`.

    Each runs from a light_off to the next light_on. It is dark before an initial light_on.
    """
    lights = [event for event in events if event.stimulus in LIGHT_STIMULI]
    # Only the first of consecutive equal stimuli changes the phase.
    changes_s = [next(run).time_s for _, run in groupby(lights, lambda event: event.stimulus)]
    if lights and lights[0].stimulus == "light_on":
        changes_s.insert(0, 0.0)
    periods = zip(changes_s[::2], [*changes_s[1::2], duration_s], strict=False)
    clipped = [(max(start, 0.0), min(end, duration_s)) for start, end in periods]
    return [(start, end) for start, end in clipped if start < end]


def _count_repeats(event: Stimulus, until_s: float) -> int:
    """Return the number of occurrences of `event` before `until_s`, which is at least 1."""
    if not event.every_s:
        return 1
    max_count = max(1, math.ceil((until_s - event.time_s) / event.every_s))
    return min(event.times or max_count, max_count)
