"""Verification of the listed light events against the video or the animals' activity."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from danioflow.core.recording import RecordingInfo
from danioflow.quality.activity import MeanActivity
from danioflow.study.model import Stimulus

type _LightRow = tuple[str, float, float, str, str]  # of _COLUMNS

_COLUMNS = ("stimulus", "planned_s", "seen_s", "seen_in", "verdict")
ON_TIME, NO_EVIDENCE, AFTER_END = "on time", "no clear change", "after the end"
MISMATCH_VERDICTS = ("early", "late", "opposite", "not seen", "not in the events")
_MIN_VIDEO_TOLERANCE_S = 0.5
_WINDOW_BINS = 3  # a change in activity is the difference between two adjacent windows
# In standard deviations. A change that is searched for at any time needs the higher score.
_MIN_CONFIRMATION_SCORE, _MIN_SEARCH_SCORE = 3.0, 5.0
_MIN_ANIMALS = 8  # fewer animals start and stop together by chance


def check_light(
    events: Sequence[Stimulus], info: RecordingInfo, activity: MeanActivity
) -> pd.DataFrame:
    """Return the planned time, observed time (both in seconds) and verdict of each light change.

    The light `events` are compared with those detected in the video (`info.events`), or without
    any with changes in `activity`.
    """
    lights = [event for event in events if event.stimulus in ("light_on", "light_off")]
    # An event at the very start only sets the initial phase.
    start_s = max(activity.start_s, 0)
    planned = [event for event in lights if start_s < event.time_s < info.duration_s]
    rows = [
        *(
            _match_video(planned, info)
            if info.events
            else _match_activity(planned, events, activity)
        ),
        *(
            (event.stimulus, event.time_s, np.nan, "", AFTER_END)
            for event in lights
            if event.time_s >= info.duration_s
        ),
    ]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"planned_s": float, "seen_s": float})


def _match_video(planned: list[Stimulus], info: RecordingInfo) -> Iterator[_LightRow]:
    """Pair `planned` and detected events that are each other's nearest, and list the rest."""
    tolerance_s = max(_MIN_VIDEO_TOLERANCE_S, 1.5 / (info.fps or np.inf))
    detected_s = np.array([event.time_s for event in info.events])
    planned_s = np.array([event.time_s for event in planned])
    unmatched = dict(enumerate(info.events))
    for event in planned:
        index = int(np.abs(detected_s - event.time_s).argmin())
        detected, delay_s = info.events[index], detected_s[index] - event.time_s
        if np.abs(planned_s - detected.time_s).min() < abs(delay_s):  # nearer to another event
            yield event.stimulus, event.time_s, np.nan, "picture", "not seen"
        else:
            unmatched.pop(index, None)
            is_opposite = detected.stimulus != event.stimulus
            verdict = "opposite" if is_opposite else _classify_delay(delay_s, tolerance_s)
            yield event.stimulus, event.time_s, detected.time_s, "picture", verdict
    yield from (
        (event.stimulus, np.nan, event.time_s, "picture", "not in the events")
        for event in unmatched.values()
        if event.time_s > tolerance_s
    )


def _match_activity(
    planned: list[Stimulus], events: Sequence[Stimulus], activity: MeanActivity
) -> Iterator[_LightRow]:
    """Find a change in `activity` at each `planned` event, or a far larger, sustained one nearby.

    The search extends half of the way to the nearest other of `events`.
    """
    means = pd.Series(activity.means)
    windows = means.rolling(_WINDOW_BINS)
    # A knock on the bench startles the animals for one bin, which shifts a mean but not a median.
    transient, sustained = (
        _score_changes(levels, means) for levels in (windows.mean(), windows.median())
    )
    edges_s = activity.start_s + np.arange(len(means)) * activity.bin_s
    event_times_s = np.unique([-np.inf, *(event.time_s for event in events), np.inf])
    tolerance_s = 2 * activity.bin_s + 1e-6
    for event in planned:
        index = int(np.searchsorted(event_times_s, event.time_s))
        search_radius_s = np.diff(event_times_s[index - 1 : index + 2]).min() / 2
        nearby, on_time = (
            slice(*np.searchsorted(edges_s, [event.time_s - radius_s, event.time_s + radius_s]))
            for radius_s in (max(search_radius_s, tolerance_s), tolerance_s)
        )
        on_time_score, observed_s = transient[on_time].max(initial=0), np.nan
        if (
            sustained[nearby].max(initial=0) > max(_MIN_SEARCH_SCORE, 2 * on_time_score)
            and on_time_score < 2 * _MIN_SEARCH_SCORE
            and activity.moving_animal_count >= _MIN_ANIMALS
        ):
            observed_s = edges_s[nearby][(transient + sustained)[nearby].argmax()]
        elif on_time_score > _MIN_CONFIRMATION_SCORE:
            observed_s = edges_s[on_time][transient[on_time].argmax()]
        verdict = _classify_delay(observed_s - event.time_s, tolerance_s)
        yield event.stimulus, event.time_s, observed_s, "activity", verdict


def _score_changes(levels: pd.Series, means: pd.Series) -> np.ndarray:
    """Return the change in the rolling `levels` across each bin's start, in standard deviations."""
    changes = (levels.shift(1 - _WINDOW_BINS) - levels.shift(1)).abs()
    # Where the light changes often, most windows hold a switch but most single bins do not. Even
    # if activity is a random walk, windows differ only 1.5 times as much as bins.
    std = min(_estimate_std(changes), 1.5 * _estimate_std(means.diff().abs()))
    return (changes / std).fillna(0).to_numpy()


def _estimate_std(absolute_changes: pd.Series) -> float:
    """Return the 68th percentile, or half the mean in case most bins have no movement at all."""
    return max(absolute_changes.quantile(0.68), absolute_changes.mean() / 2)


def _classify_delay(delay_s: float, tolerance_s: float) -> str:
    if np.isnan(delay_s):
        return NO_EVIDENCE
    return ON_TIME if abs(delay_s) <= tolerance_s else "late" if delay_s > 0 else "early"
