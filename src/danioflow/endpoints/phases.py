"""The phases of a recording, and the stimuli that an analysis selects."""

import math

import numpy as np

from danioflow.core.recording import RecordingInfo
from danioflow.endpoints.accumulator import Span
from danioflow.endpoints.columns import ALL_TIME, Phase
from danioflow.endpoints.measure_settings import Scope
from danioflow.study.events import find_dark_periods, get_max_event_time_s
from danioflow.study.labels import match_label
from danioflow.study.model import Stimulus
from danioflow.study.stimulus_windows import Timeline

LIGHT = Phase("light", "in the light")
DARK = Phase("dark", "in the dark", is_dark=True)
MAX_PERIODS = 8  # more periods of light, or of dark, are repeats of a cycle, and are only pooled


def build_phases(
    events: list[Stimulus], duration_s: float, scope: Scope
) -> dict[Phase, list[Span]]:
    """Return the spans of each phase within `scope`.

    The phases are ALL_TIME and, if the light changes, LIGHT, DARK and their periods in time order.
    """
    selected = _select_spans(events, duration_s, scope)
    dark = find_dark_periods(events, duration_s)
    edges = [0.0, *(edge for span in dark for edge in span), duration_s]
    light = [span for span in zip(edges[::2], edges[1::2], strict=True) if span[0] < span[1]]
    phases = {ALL_TIME: selected}
    periods: dict[Phase, list[Span]] = {}
    for pooled, spans in {LIGHT: light, DARK: dark}.items() if dark else ():
        phases[pooled] = _intersect_spans(selected, spans)
        numbered = {
            make_period(pooled, number): overlap
            for number, span in enumerate(spans, 1)
            if (overlap := _intersect_spans(selected, [span]))
        }
        periods |= numbered if len(numbered) <= MAX_PERIODS else {}
    return phases | dict(sorted(periods.items(), key=lambda item: item[1]))


def make_period(pooled: Phase, number: int) -> Phase:
    """Return the period `number`, counted from 1, of the phase `pooled`."""
    return Phase(
        f"{pooled.name}_{number}", f"in {pooled.name} period {number}", pooled.is_dark, pooled
    )


def _select_spans(events: list[Stimulus], duration_s: float, scope: Scope) -> list[Span]:
    """Return the time range of `scope`, or with `where`, its parts that follow a selected event."""
    from_s, to_s = _get_time_range(scope)
    spans = [(from_s, min(duration_s, to_s))]
    if not scope.where:
        return spans
    times = np.array([*(event.time_s for event in events), math.inf])
    starts = sorted({event.time_s for event in events if _is_selected(event, scope)})
    ends = times[np.searchsorted(times, starts, "right")]
    return _intersect_spans(spans, list(zip(starts, ends.tolist(), strict=True)))


def build_timeline(events: list[Stimulus], info: RecordingInfo, scope: Scope) -> Timeline:
    """Return the `events` of the recording `info`, with those selected that `scope` includes."""
    from_s, to_s = _get_time_range(scope)
    return Timeline(
        [event for event in events if event.time_s <= get_max_event_time_s(info)],
        lambda event: event.time_s >= max(from_s, 0) and _is_selected(event, scope),
        min(to_s, info.duration_s),
    )


def _get_time_range(scope: Scope) -> Span:
    return (
        -math.inf if scope.from_s is None else scope.from_s,
        math.inf if scope.to_s is None else scope.to_s,
    )


def _is_selected(event: Stimulus, scope: Scope) -> bool:
    return all(
        match_label(event.factors.get(key, ""), labels) for key, labels in scope.where.items()
    )


def _intersect_spans(first: list[Span], second: list[Span]) -> list[Span]:
    """Return the overlaps of two sorted lists of spans."""
    spans, i, j = [], 0, 0
    while i < len(first) and j < len(second):
        spans.append((max(first[i][0], second[j][0]), min(first[i][1], second[j][1])))
        i, j = (i + 1, j) if first[i][1] < second[j][1] else (i, j + 1)
    return [span for span in spans if span[0] < span[1]]
