"""The first stage: from the selected recordings' tracks to their windows and features."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec.structs import asdict

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.io.store import TrackLoader
from danioflow.motion.gap_interpolation import iter_filled_tracks
from danioflow.motion.gaps import MAX_GAP_S
from danioflow.motion.resolution import predict_noise
from danioflow.motion.steps import peek_cadence
from danioflow.motion.swaps import drop_evident_swaps, find_swaps
from danioflow.motion.wells import WellLayout, describe_wells, find_wells
from danioflow.repertoire.constants import (
    FEATURES,
    MAX_FILLED_GAP_S,
    MOVING,
    STATES,
    UNTRACKED,
    WINDOW_KEYS,
)
from danioflow.repertoire.descriptions import compute_distributions
from danioflow.repertoire.serialization import Repertoire
from danioflow.repertoire.settings import RepertoireSettings
from danioflow.repertoire.summary import RepertoireSummary
from danioflow.repertoire.windows import WindowParameters, WindowRange, cut_windows
from danioflow.study.common_span import CommonSpan
from danioflow.study.common_terms import CommonTerms, harmonize
from danioflow.study.confounding import TrackQuality, attach_quality
from danioflow.study.model import Recording, Selection
from danioflow.study.selection import get_common_length_unit, get_track_roles, select_animals

PAPER_STEP_S = 0.1
MAX_WINDOWS = 20_000_000
_MIN_STEP_COUNT = 5  # per window
_MIN_JITTER_RADII, _MAX_JITTER_RADII = 1 / 100, 1 / 5  # a burst is never jitter
_MAX_RADIUS_RATIO = 1.25  # radii that are estimated from positions vary this much at one scale


class PreparedWindows(NamedTuple):
    """The result of `prepare_windows`."""

    windows: pd.DataFrame  # all of them: WINDOW_KEYS and state
    moving: pd.DataFrame  # WINDOW_KEYS, individual and MEASUREMENTS
    trials: pd.DataFrame
    animals: pd.DataFrame
    wells: pd.DataFrame
    summary: RepertoireSummary

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables that are written as CSV, by name."""
        return {
            "features": self.moving[[*WINDOW_KEYS, *FEATURES]],
            "distributions": compute_distributions(self.moving),
            "wells": self.wells,
            "animals": self.animals,
        }


def prepare_windows(
    selection: Selection,
    infos: Mapping[str, RecordingInfo],
    arenas: Mapping[str, str],
    read_tracks: TrackLoader,
    settings: RepertoireSettings,
    saved: Repertoire | None = None,
) -> PreparedWindows:
    """Cut the tracks of `selection` into windows, and measure the features of the moving ones.

    `infos` and `arenas` hold each recording's metadata and its `arena` in the recordings sheet.
    With a `saved` repertoire, the windows must be comparable with those that it was fitted on.
    """
    selected, analysis = select_animals(selection, infos), selection.name
    trials = selected.trials
    infos = {name: infos[name] for name in trials["recording"].unique() if infos[name].length_unit}
    unit = get_common_length_unit(infos)
    selected = selected.exclude_missing(trials[trials["recording"].isin(list(infos))], "no tracks")
    selected, terms = harmonize(selected, infos)
    infos = {name: infos[name] for name in selected.trials["recording"].unique()}
    step_count, ranges = _plan_windows(infos, read_tracks, settings, terms.span, analysis)
    step_s = settings.window_s / step_count
    _validate_window_count(ranges, selected.trials, settings, analysis)

    wells = {
        name: find_wells(read_tracks(name), info, arenas[name], settings.wells, name)
        for name, info in infos.items()
    }
    wells_table = _build_wells_table(wells, selected.trials, analysis)
    radii = wells_table.groupby("recording", sort=False)["radius"].median()
    if (jitter := settings.jitter) is None:
        jitter = terms.resolution.noise.step
        jitter = saved.choose_jitter(jitter) if saved else jitter
        jitter = min(jitter, _MAX_JITTER_RADII * radii.min())
    notes = [f"Wells of {name}: {describe_wells(wells[name], unit)}" for name in list(infos)[:3]]
    notes += _validate_comparability(radii, unit, step_s, settings, saved, analysis)

    radius = float(wells_table["radius"].median())
    threshold_radius = saved.threshold_radius if saved else radius
    parameters = WindowParameters(
        step_s, step_count, jitter, settings.least_tracked, threshold_radius
    )
    recordings = {recording.name: recording for recording in selection.recordings}

    def read_filled(name: str) -> Iterable[pa.Table]:
        return _fill_tracks(recordings[name], infos[name], read_tracks, terms)

    windows, features = _cut_recordings(infos, read_filled, wells, wells_table, ranges, parameters)
    if (windows["state"] == UNTRACKED).all():
        raise InputError(
            f"{analysis}: no window has {settings.least_tracked:.0%} of its steps tracked; "
            "repair the tracks, or lower `least_tracked`"
        )
    selected = selected.exclude_missing(windows[windows["state"] != UNTRACKED], "no window tracked")
    lost = (windows["state"] == UNTRACKED).groupby([windows["recording"], windows["animal"]])
    qualities = {
        (name, animal): TrackQuality(
            fraction, jitter=_get_jitter(infos[name], animal, terms, radius)
        )
        for (name, animal), fraction in lost.mean().items()
    }
    selected = attach_quality(selected, qualities)
    moving = windows.loc[windows["state"] == MOVING, WINDOW_KEYS]
    moving = moving.merge(selected.trials[["recording", "animal", "individual"]], how="left")
    summary = RepertoireSummary(
        **asdict(selected.summarize(notes)),
        unit=unit,
        radius=radius,
        threshold_radius=threshold_radius,
        window_s=settings.window_s,
        step_s=step_s,
        jitter=float(jitter),
        windows=windows["state"].value_counts().to_dict(),
    )
    return PreparedWindows(
        windows, moving.join(features), selected.trials, selected.animals, wells_table, summary
    )


def _fill_tracks(
    recording: Recording, info: RecordingInfo, read_tracks: TrackLoader, terms: CommonTerms
) -> Iterable[pa.Table]:
    """Return the tracks of `recording` on `terms`, with short gaps filled and a gap at swaps."""
    chunks = read_tracks(recording.name)
    chunks = iter_filled_tracks(chunks, info, terms.resolution, MAX_FILLED_GAP_S, MAX_GAP_S)
    if recording.vessel != "tank":
        return chunks
    swaps = find_swaps(
        read_tracks(recording.name), info, terms.resolution, get_track_roles(recording, info)
    )
    return drop_evident_swaps(chunks, info.animals, swaps)


def _get_jitter(info: RecordingInfo, animal: str, terms: CommonTerms, radius: float) -> float:
    """Return the jitter of `animal` on `terms`, or the least that matters in a well of `radius`."""
    return max(predict_noise(info, animal, terms.resolution).step, _MIN_JITTER_RADII * radius)


def _plan_windows(
    infos: Mapping[str, RecordingInfo],
    read_tracks: TrackLoader,
    settings: RepertoireSettings,
    span: CommonSpan,
    analysis: str,
) -> tuple[int, dict[str, WindowRange]]:
    """Return the number of steps per window, and each recording's range of complete windows.

    A step lasts PAPER_STEP_S, or the frame interval of the slowest recording if that is longer.
    """
    timings = {name: _read_timing(read_tracks(name), info) for name, info in infos.items()}
    slowest, window_s = max(timings, key=lambda name: timings[name][1]), settings.window_s
    step_count, interval_s = round(window_s / PAPER_STEP_S), timings[slowest][1]
    if interval_s > 1.05 * window_s / step_count:
        step_count = math.floor(window_s / interval_s + 0.05)
    if step_count < _MIN_STEP_COUNT:
        raise InputError(
            f"{analysis}: {slowest} has a frame every {interval_s:.3g} s, too few for windows of "
            f"{window_s:g} s; check its `fps`, or raise `window_s`"
        )
    step_s, ranges = window_s / step_count, {}
    for name, (first_s, _) in timings.items():
        from_s, to_s = span.get_limits(infos[name], settings.from_s, settings.to_s)
        start_s = first_s if from_s is None else max(first_s, from_s)
        end_s = min(infos[name].duration_s, math.inf if to_s is None else to_s)
        first_tick = math.ceil(min(start_s, end_s) / step_s - 1e-6)
        window_count = math.floor((end_s / step_s - first_tick + 0.5) / step_count)
        ranges[name] = WindowRange(first_tick, max(0, window_count))
    return step_count, ranges


def _read_timing(chunks: Iterable[pa.Table], info: RecordingInfo) -> tuple[float, float]:
    """Return a recording's start time and frame interval in seconds, from its first chunk."""
    cadence, remaining = peek_cadence(chunks, info.animals)
    if (rows := next(remaining, None)) is None or len(rows.time_s) < 2:
        return 0.0, 0.0
    first_s = float(rows.time_s.min())
    # Frame numbers that start at 1 must not shift the windows.
    return 0.0 if 0 <= first_s <= 1 else first_s, cadence.interval_s


def _cut_recordings(
    infos: Mapping[str, RecordingInfo],
    read_tracks: TrackLoader,
    wells: Mapping[str, WellLayout],
    wells_table: pd.DataFrame,
    ranges: Mapping[str, WindowRange],
    parameters: WindowParameters,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return every window of the animals in `wells_table`, and the moving ones' MEASUREMENTS."""
    results, starts_s = [], []
    for name, animals in wells_table.groupby("recording", sort=False)["animal"]:
        arenas = {animal: wells[name].by_animal[animal] for animal in animals}
        results.append(
            cut_windows(read_tracks(name), infos[name].animals, arenas, ranges[name], parameters)
        )
        ticks = parameters.step_count * np.arange(ranges[name].window_count)
        starts_s += [((ranges[name].first_tick + ticks) * parameters.step_s).round(6)] * len(arenas)
    states, features = zip(*results, strict=True)
    keys = wells_table[["recording", "animal"]].astype("category")
    windows = keys.take(np.repeat(keys.index, list(map(len, starts_s)))).reset_index(drop=True)
    windows["start_s"] = np.concatenate(starts_s)
    windows["state"] = pd.Categorical.from_codes(np.concatenate(states), STATES)
    return windows, pd.concat(features, ignore_index=True)


def _validate_window_count(
    ranges: Mapping[str, WindowRange],
    trials: pd.DataFrame,
    settings: RepertoireSettings,
    analysis: str,
) -> None:
    count = sum(ranges[recording].window_count for recording in trials["recording"])
    if not count:
        raise InputError(
            f"{analysis}: no recording lasts a complete window of {settings.window_s:g} s; check "
            "`fps`, `from_s` and `to_s`, or lower `window_s`"
        )
    if count > MAX_WINDOWS:
        raise InputError(
            f"{analysis}: {count:,} windows exceed the limit of {MAX_WINDOWS:,}; "
            "select fewer with `where`, `from_s` and `to_s`"
        )


def _build_wells_table(
    wells: Mapping[str, WellLayout], trials: pd.DataFrame, analysis: str
) -> pd.DataFrame:
    rows = [
        (recording, animal, well.x, well.y, well.radius, wells[recording].origin)
        for recording, animal in zip(trials["recording"], trials["animal"], strict=True)
        if (well := wells[recording].by_animal.get(animal))
    ]
    table = pd.DataFrame(rows, columns=["recording", "animal", "x", "y", "radius", "origin"])
    if table.empty or (table["radius"] <= 0).any():
        raise InputError(
            f"{analysis}: the well radius cannot be estimated from the positions; check the "
            "tracks, and give `px_per_mm` in the recordings sheet or `wells: {radius: ...}` here"
        )
    return table


def _validate_comparability(
    radii: pd.Series,
    unit: str,
    step_s: float,
    settings: RepertoireSettings,
    saved: Repertoire | None,
    analysis: str,
) -> list[str]:
    """Raise InputError if clusters would be confounded with the recording setup.

    `radii` holds each recording's well radius. Return notes on the differences that are allowed.
    """
    notes = []
    if saved:
        if (saved.unit, saved.window_s) != (unit, settings.window_s):
            raise InputError(
                f"{analysis}: {settings.saved} is for windows of {saved.window_s:g} s in "
                f"{saved.unit}, not {settings.window_s:g} s in {unit}; match `window_s`, and give "
                "`px_per_mm`"
            )
        if not math.isclose(saved.step_s, step_s, rel_tol=0.05):
            raise InputError(
                f"{analysis}: {settings.saved} was fitted on {1 / saved.step_s:.3g} positions a "
                f"second and these recordings give {1 / step_s:.3g}; fit a repertoire on both "
                "together"
            )
        radii = pd.concat([radii, pd.Series({settings.saved: saved.radius})])
    if radii.max() > _MAX_RADIUS_RATIO * radii.min():
        sizes = (
            f"wells have radius {radii.min():.3g} {unit} in {radii.idxmin()} and "
            f"{radii.max():.3g} in {radii.idxmax()}"
        )
        if unit != "mm":
            raise InputError(
                f"{analysis}: {sizes}, so their distances cannot be compared; give `px_per_mm` in "
                "the recordings sheet, or `wells: {radius: ...}` here if the scale is the same"
            )
        notes.append(f"The {sizes}. Only the inner area follows each well's own radius.")
    if step_s > 1.1 * PAPER_STEP_S:
        notes.append(
            f"The slowest recording allows a position only every {step_s:.3g} s, so all were "
            "measured at that step. Distances and turns are smaller than at 10 fps or more."
        )
    return notes
