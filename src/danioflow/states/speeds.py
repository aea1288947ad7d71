"""The speed table, from which every later stage of a states analysis starts.

It has a row for each measured speed, with `recording`, `animal`, and `time_s`, `x` and `y` at the
start of the step. `tick` is the step's index, `period` the index of the interval between events,
and `trial` the animal's row in the trial table, or -1 for a speed that is used only as a
neighbour's. `tank` numbers the recording's tanks, `column` is the animal's index in its tank, and
`swap_count` increases at each of its suspected swaps. In shoals the table also has `neighbour` (its
neighbour's index), `neighbour_speed` and `all_tracked`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from msgspec.structs import asdict

from danioflow.core.errors import InputError, format_list
from danioflow.core.recording import RecordingInfo
from danioflow.io.store import TrackLoader
from danioflow.motion.swaps import group_by_tank
from danioflow.states.recording_speeds import SpeedPlan, TankSpeeds, iter_tank_speeds
from danioflow.states.settings import StatesSettings
from danioflow.states.summary import StatesSummary
from danioflow.study.common_terms import harmonize
from danioflow.study.confounding import TrackQuality, attach_quality
from danioflow.study.model import Recording, Selection
from danioflow.study.selection import (
    SelectedAnimals,
    get_common_length_unit,
    get_track_roles,
    select_animals,
    select_trials,
)

MAX_SPEED_COUNT = 20_000_000


@dataclass(frozen=True)
class MeasuredSpeeds:
    """The speed table, with the animals and trials that it covers."""

    table: pd.DataFrame
    selected: SelectedAnimals
    summary: StatesSummary
    # The gap model's speeds for the steps that `table` lacks. They are decoded, but not fitted.
    filled: pd.DataFrame


def select_analysed_rows(speeds: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `speeds` that belong to a trial."""
    return speeds[speeds["trial"] >= 0]


def measure_speeds(
    selection: Selection,
    infos: Mapping[str, RecordingInfo],
    read_tracks: TrackLoader,
    settings: StatesSettings,
) -> MeasuredSpeeds:
    """Measure the speeds of the animals in `selection`, in the tracks' length unit per second.

    `infos` and `read_tracks` give each recording's metadata and tracks, by name. If `selection`
    uses a column of the events sheet, a trial lasts from its event to the next event.
    """
    selected = (select_trials if selection.event_columns else select_animals)(selection, infos)
    tracked = [name for name, info in infos.items() if info.length_unit]
    has_tracks = selected.trials["recording"].isin(tracked)
    selected = selected.exclude_missing(selected.trials[has_tracks], "no tracks")
    length_unit = get_common_length_unit(
        {name: infos[name] for name in selected.trials["recording"].unique()}
    )
    _validate_speed_count([infos[name] for name in selected.trials["recording"].unique()], settings)
    selected, terms = harmonize(selected, infos)
    trials = dict(list(selected.trials.groupby("recording", observed=True)))
    recordings = [recording for recording in selection.recordings if recording.name in trials]
    is_social, notes = _check_neighbours(recordings, infos, settings)

    plan = SpeedPlan(settings, terms, is_social, bool(selection.event_columns))
    tanks: list[TankSpeeds] = []
    for recording in recordings:
        name = recording.name
        try:
            read_chunks = partial(read_tracks, name)
            tanks += iter_tank_speeds(recording, infos[name], read_chunks, trials[name], plan)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    if not any((tank.table["trial"] >= 0).any() for tank in tanks):
        raise InputError(
            "no speed can be measured; check `from_s` and `to_s`, bridge longer gaps with "
            "`bridge_s`, or accept uncertain identities with `trust_identities: true`"
        )
    tables, filled, animal_counts, steps_s = zip(*tanks, strict=True)
    table = pd.concat(tables, ignore_index=True)
    table = table.astype({"recording": "category", "animal": "category"})
    rows, counts = select_analysed_rows(table), pd.concat(animal_counts)
    expected_count, lost_count, _, swapped_count = map(int, counts.sum())
    if lost_count:
        notes.append(
            f"{lost_count:,} of {expected_count:,} steps ({lost_count / expected_count:.1%}) are "
            f"not fitted, because the animal{' or its neighbour' * is_social} jumped in a gap, or "
            f"was lost for over {settings.max_gap_s:g} s."
        )
    fractions = counts[["own_lost", "swapped"]].div(counts["expected"].clip(lower=1), axis=0)
    qualities = {key: TrackQuality(*values) for key, *values in fractions.itertuples()}
    selected = attach_quality(selected.exclude_missing(rows, "no speed known"), qualities)
    summary = StatesSummary(
        **asdict(selected.summarize(notes)),
        length_unit=length_unit,
        step_s=steps_s[0],
        speeds=len(rows),
        social=is_social,
        jitter_speed=terms.resolution.noise.step / steps_s[0],
        swap_fraction=swapped_count / expected_count,
    )
    return MeasuredSpeeds(table, selected, summary, pd.concat(filled, ignore_index=True))


def _validate_speed_count(infos: Iterable[RecordingInfo], settings: StatesSettings) -> None:
    """Raise InputError if the metadata predict more than MAX_SPEED_COUNT speeds."""
    count = sum(
        len(info.animals)
        * max(min(info.duration_s, settings.to_s or np.inf) - (settings.from_s or 0.0), 0)
        / max(settings.step_s, 1 / (info.fps or 1e3))
        for info in infos
    )
    if count > MAX_SPEED_COUNT:
        raise InputError(
            f"about {count:,.0f} speeds are more than the limit of {MAX_SPEED_COUNT:,}; choose a "
            "longer `step_s`, or a subset with `from_s`, `to_s` or `where`"
        )


def _count_smallest_shoal(recording: Recording, info: RecordingInfo) -> int:
    return min(map(len, group_by_tank(info, get_track_roles(recording, info))))


def _check_neighbours(
    recordings: list[Recording], infos: Mapping[str, RecordingInfo], settings: StatesSettings
) -> tuple[bool, list[str]]:
    """Return whether model 3 is fitted, and a note if only some `recordings` are shoals."""
    solitary = [
        recording.name
        for recording in recordings
        if recording.vessel != "tank" or _count_smallest_shoal(recording, infos[recording.name]) < 2
    ]
    is_social = settings.neighbours and not solitary
    if settings.model == 3 and not is_social:
        raise InputError("`model: 3` needs every animal to have a neighbour in its tank; remove it")
    note = (
        f"The animals of {format_list(solitary)} have no neighbour, so model 3 is not fitted. "
        "To look for a social state, choose the shoals with `where`."
    )
    return is_social, [note] if settings.neighbours and 0 < len(solitary) < len(recordings) else []
