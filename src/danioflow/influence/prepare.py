"""Conversion of the selected recordings to the trials that every later stage reads."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import asdict, replace

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.influence.freezing import FREEZING_RANGE_FRACTION, Movement, measure_movement
from danioflow.influence.replica import FIT_DURATION_S, fit_replica
from danioflow.influence.series import compute_stride, get_positions, round_to_frames
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.summary import FOCAL, REPLICA, InfluenceSummary, Trial
from danioflow.influence.trajectories import prepare_frames, read_frames
from danioflow.io.store import TrackLoader
from danioflow.motion.sampling import SampledPositions
from danioflow.motion.swaps import NO_SWAPS, Swaps, find_swaps, mask_swapped_steps
from danioflow.study.common_terms import CommonTerms, harmonize
from danioflow.study.confounding import TrackQuality, attach_quality
from danioflow.study.events import expand_events
from danioflow.study.model import TRACK_ID_COLUMNS, Recording, Selection
from danioflow.study.selection import (
    SelectedAnimals,
    format_exclusion_counts,
    get_common_length_unit,
    get_track_roles,
    select_animals,
)

type AnimalKey = tuple[str, str]  # recording and animal

MAX_ANIMALS = 20  # in one trial
MAX_SAMPLES = 500_000  # steps times animals, in one trial
MAX_LAGS = 600
_FROZEN, _UNTRACKED = "frozen for too long", "never seen in this span"
_UNPAIRED = "no partner left"
_REPLICA_COLUMNS = ["axis", "period_s", "amplitude", "phase", "centre", "explained", "extrapolated"]


class PreparedTrials(NamedTuple):
    focal: pd.DataFrame  # the selection's table of trials
    animals: pd.DataFrame  # every animal, with its role, frozen fraction and exclusion reason
    replicas: pd.DataFrame  # the parameters of each fitted path
    summary: InfluenceSummary


def prepare_trials(
    selection: Selection,
    infos: Mapping[str, RecordingInfo],
    read_tracks: TrackLoader,
    settings: InfluenceSettings,
) -> PreparedTrials:
    """Assign roles in the recordings of `selection`, fit the replicas and exclude frozen fish.

    `infos` and `read_tracks` give each recording's metadata and tracks. Raise InputError, naming
    the analysis, if a trial exceeds a limit or no trial has a link left.
    """
    selected = select_animals(selection, infos)
    try:
        return _prepare_selected(selected, infos, read_tracks, settings)
    except InputError as error:
        raise InputError(f"{selection.name}: {error}") from None


def _prepare_selected(
    selected: SelectedAnimals,
    infos: Mapping[str, RecordingInfo],
    read_tracks: TrackLoader,
    settings: InfluenceSettings,
) -> PreparedTrials:
    """Implement `prepare_trials` for the `selected` animals."""
    for name in selected.trials["recording"].unique():
        if not infos[name].length_unit:
            raise InputError(f"{name} holds activity, not tracks; leave it out with `where`")
    selected, terms = harmonize(selected, infos)
    focal = dict(list(selected.trials.groupby("recording", observed=True)))
    trials = [
        _build_trial(recording, infos[recording.name], focal[recording.name], terms)
        for recording in selected.selection.recordings
        if recording.name in focal
    ]
    unit = get_common_length_unit({trial.recording: infos[trial.recording] for trial in trials})
    notes: list[str] = []
    trials, movements, qualities, frame_interval_s = _scan_trials(
        trials, read_tracks, settings, notes
    )

    roles = {
        (trial.recording, name): role for trial in trials for name, role in trial.roles.items()
    }
    live_keys = [key for key, role in roles.items() if role != REPLICA]
    max_range = max(float(movements[key].ranges.max()) for key in live_keys)
    distance = settings.freezing_distance or FREEZING_RANGE_FRACTION * max_range
    frozen = {key: movements[key].compute_frozen_fraction(distance) for key in live_keys}
    reasons = {
        key: "" if movement.is_tracked else _UNTRACKED for key, movement in movements.items()
    }
    reasons |= {key: _FROZEN for key in live_keys if frozen[key] > settings.max_freezing}
    trials = [remaining for trial in trials if (remaining := _exclude_animals(trial, reasons))]

    rows = list(
        selected.animals[[*TRACK_ID_COLUMNS, "left_out"]].itertuples(index=False, name=None)
    )
    animals = selected.animals.assign(
        left_out=[reasons.get(row[:2], row[2]) for row in rows],
        role=[roles.get(row[:2], "") for row in rows],
        frozen_share=[frozen.get(row[:2], np.nan) for row in rows],
    )
    if not trials:
        raise InputError(
            f"no trial has two animals left ({format_exclusion_counts(animals)}); influence needs "
            "a fish and a partner in one tank. A fish counts as frozen while it stays within "
            f"{distance:.3g} {unit}: see `freezing_distance` and `max_freezing`"
        )
    included = animals[animals["left_out"] == ""]
    selected = dataclasses.replace(selected, animals=animals).exclude_missing(included, "")
    # Dropping the steps at suspected swaps leaves transfer entropy unbiased, unlike mixing animals.
    biasing = {key: quality._replace(swap_fraction=0.0) for key, quality in qualities.items()}
    selected, linked_keys = attach_quality(selected, biasing), [k for k in roles if not reasons[k]]
    stimulus_keys = [key for key, role in roles.items() if role != FOCAL and not reasons[key]]
    ranges = sum(movements[key].ranges for key in stimulus_keys or live_keys)
    summary = InfluenceSummary(
        **asdict(selected.summarize(notes)),
        variable=settings.variable,
        axis=settings.axis or "xy"[np.argmax(ranges)],
        step_s=round_to_frames(settings.step_s, frame_interval_s),
        length_unit=unit,
        freezing_distance=distance,
        trials=tuple(trials),
        swap_fraction=float(np.mean([qualities[key].swap_fraction for key in linked_keys])),
    )
    fits = [
        {"recording": trial.recording, "animal": name} | asdict(replica)
        for trial in trials
        for name, replica in trial.replicas.items()
    ]
    replicas = pd.DataFrame(fits, columns=[*TRACK_ID_COLUMNS, *_REPLICA_COLUMNS])
    return PreparedTrials(selected.trials, animals, replicas, summary)


def _build_trial(
    recording: Recording, info: RecordingInfo, focal: pd.DataFrame, terms: CommonTerms
) -> Trial:
    """Return the trial of `recording`. Fish that are not in `focal` are only conditioned on."""
    groups = dict(zip(focal["animal"], focal["group"], strict=True))
    present = get_track_roles(recording, info)
    if len(present) > MAX_ANIMALS:
        raise InputError(
            f"{recording.name} has {len(present)} animals, more than the limit of {MAX_ANIMALS} "
            "in one trial; leave it out with `where`, or exclude tracks in the animals sheet"
        )
    roles = {name: role for name, role in present.items() if role != FOCAL or name in groups}
    events = tuple((event.time_s, event.stimulus) for event in expand_events(recording, info))
    unselected = tuple(name for name in present if name not in roles)
    return Trial(recording.name, info.animals, roles, groups, unselected, {}, events, info, terms)


def _scan_trials(
    trials: list[Trial], read_tracks: TrackLoader, settings: InfluenceSettings, notes: list[str]
) -> tuple[list[Trial], dict[AnimalKey, Movement], dict[AnimalKey, TrackQuality], float]:
    """Return `trials` with fitted replicas, each animal's movement and quality, and a frame (s)."""
    movements, qualities, fitted_trials, frame_interval_s = {}, {}, [], 0.0
    for trial in trials:
        frames, swaps = read_frames(trial, read_tracks, settings), NO_SWAPS
        if not settings.trust_identities:
            chunks, resolution = read_tracks(trial.recording), trial.terms.resolution
            span_s = trial.terms.span.get_limits(trial.info, settings.from_s, settings.to_s)
            swaps = find_swaps(chunks, trial.info, resolution, trial.animals, *span_s)
        trial = replace(trial, swaps=swaps.list_intervals())
        fitted_trials.append(_fit_replicas(trial, frames, settings, notes))
        frames = prepare_frames(frames, fitted_trials[-1], settings)
        _validate_size(trial, frames, settings)
        track_qualities = _measure_quality(frames, swaps, settings)
        for name in trial.roles:
            movements[trial.recording, name] = measure_movement(
                frames, name, trial.terms.resolution.noise
            )
            qualities[trial.recording, name] = track_qualities[trial.tracks.index(name)]
        if len(frames.time_s):
            frame_interval_s = max(frame_interval_s, frames.step_s)
    return fitted_trials, movements, qualities, frame_interval_s


def _measure_quality(
    frames: SampledPositions, swaps: Swaps, settings: InfluenceSettings
) -> list[TrackQuality]:
    """Return the quality of each track. A swap also removes the delays that would span it."""
    is_swapped, is_dropped = (
        mask_swapped_steps(frames, np.column_stack([*swaps[:2], swaps.to_s + extension_s]))
        for extension_s in (0.0, settings.max_delay_s)
    )
    frame_count = max(len(frames.time_s), 1)
    columns = (
        (np.isnan(frames.x) & ~is_swapped).sum(axis=0) / frame_count,
        is_dropped.sum(axis=0) / frame_count,
        np.isin(np.arange(len(frames.animals)), swaps.animal[swaps.is_evident]),
    )
    return [TrackQuality(*row) for row in zip(*columns, strict=True)]


def _validate_size(trial: Trial, frames: SampledPositions, settings: InfluenceSettings) -> None:
    """Raise InputError if `trial` exceeds MAX_SAMPLES, or a lag in `settings` exceeds MAX_LAGS."""
    stride = compute_stride(settings.step_s, frames.step_s)
    if len(frames.time_s) / stride * len(trial.animals) > MAX_SAMPLES:
        raise InputError(
            f"{trial.recording} has more than the limit of {MAX_SAMPLES:,} samples (steps times "
            "animals); choose a span with `from_s` and `to_s`, or a longer `step_s`"
        )
    if (
        max(settings.max_delay_s, settings.max_history_s)
        > (MAX_LAGS + 0.5) * stride * frames.step_s
    ):
        raise InputError(
            f"`max_delay_s` and `max_history_s` may span at most {MAX_LAGS} steps; shorten them, "
            "or choose a longer `step_s`"
        )


def _fit_replicas(
    trial: Trial, frames: SampledPositions, settings: InfluenceSettings, notes: list[str]
) -> Trial:
    """Return `trial` with its replicas' fitted paths. Add to `notes` for each fit that fails."""
    replicas = {}
    for name in (name for name, role in trial.roles.items() if role == REPLICA):
        is_sparse = np.isfinite(get_positions(frames, name)[:, 0]).sum() < len(frames.time_s) / 2
        extrapolated = settings.replica_path == "fitted" or (
            settings.replica_path == "auto" and bool(is_sparse)
        )
        problem = (
            f"the first {FIT_DURATION_S:g} s of the replica {name} in {trial.recording} are not "
            "sinusoidal"
        )
        # The oscillation need not lie along the axis that is analysed.
        if fit := fit_replica(frames, name) or fit_replica(frames, name, settings.axis):
            replicas[name] = replace(fit, extrapolated=extrapolated)
        elif settings.replica_path == "fitted":
            raise InputError(f"{problem}; correct its track, or set `replica_path: tracked`")
        else:
            notes.append(f"As {problem}, it is used as tracked and has no surrogate.")
    return replace(trial, replicas=replicas)


def _exclude_animals(trial: Trial, reasons: dict[AnimalKey, str]) -> Trial | None:
    """Return `trial` with the animals that have exclusion `reasons` only conditioned on.

    Add the animals of a tank without a link of a focal fish to `reasons`. Return None if no
    animal remains.
    """
    roles = {name: role for name, role in trial.roles.items() if not reasons[trial.recording, name]}
    for name, role in roles.items():
        mate_roles = [roles[mate] for mate in trial.list_mates(name, roles)]
        if not mate_roles or FOCAL not in (role, *mate_roles):
            reasons[trial.recording, name] = _UNPAIRED
    roles = {name: role for name, role in roles.items() if not reasons[trial.recording, name]}
    if not roles:
        return None
    excluded = (name for name in trial.roles if name not in roles)
    return replace(
        trial,
        roles=roles,
        groups={name: group for name, group in trial.groups.items() if name in roles},
        unselected_animals=(*trial.unselected_animals, *excluded),
        replicas={name: fit for name, fit in trial.replicas.items() if name in roles},
    )
