"""The animals and events that an analysis uses, with an exclusion reason for each other animal."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from danioflow.core.errors import InputError, format_list, format_suggestion
from danioflow.core.recording import RecordingInfo
from danioflow.stats.settings import COVARIATE_PREFIX
from danioflow.study.events import expand_events
from danioflow.study.labels import (
    choose_reference,
    find_control_label,
    match_label,
    parse_numeric_label,
    sort_labels,
)
from danioflow.study.model import TRACK_ID_COLUMNS, Animal, Recording, Selection, Stimulus
from danioflow.study.summary import SelectionSummary

ONE_GROUP = "all"
MAX_GROUPS = 40
MAX_WINDOW_BINS = 20_000_000
MAX_TRIALS = 2_000_000  # animals times events; about 1 GB while the table is built
NOT_SELECTED_REASON = "not selected by `where`"


@dataclass(frozen=True)
class SelectedAnimals:
    """The result of applying `selection` to the recordings.

    `animals` has a row for every animal: recording, animal, left_out (the exclusion reason, or
    empty). `trials` has a row for each included animal, or for each of its events (`event_s`), with
    individual, plate, vessel, arena, well, clutch, group, and second and covariates where they are
    set. The first category of `group` is the reference, and `order` is the order of the groups in
    figures.
    """

    selection: Selection
    animals: pd.DataFrame
    trials: pd.DataFrame
    order: tuple[str, ...]
    notes: list[str]

    def exclude_missing(self, table: pd.DataFrame, reason: str) -> SelectedAnimals:
        """Return a copy in which the animals without a row in `table` are excluded for `reason`."""
        present = set(table[TRACK_ID_COLUMNS].drop_duplicates().itertuples(index=False))
        has_animal, has_trial = (
            np.array(
                [row in present for row in rows[TRACK_ID_COLUMNS].itertuples(index=False)], bool
            )
            for rows in (self.animals, self.trials)
        )
        reasons = self.animals["left_out"]
        animals = self.animals.assign(left_out=reasons.where(has_animal | (reasons != ""), reason))
        return replace(self, animals=animals, trials=self.trials[has_trial])

    def summarize(self, notes: Iterable[str] = ()) -> SelectionSummary:
        """Return the groups that have data and their animal counts, with `notes` appended."""
        counts = self.trials.groupby("group", observed=True)["individual"].nunique()
        order = tuple(group for group in self.order if group in counts)
        all_notes = [*self.notes, *notes]
        if empty_groups := [group for group in self.order if group not in counts]:
            all_notes.append(f"No animal of {format_list(empty_groups)} has data.")
        if (compared := self.selection.columns.get("group")) and len(order) == 1:
            all_notes.append(f"There is one {compared} only, so it is described and not compared.")
        return SelectionSummary(
            compared,
            self.selection.columns.get("second"),
            order,
            counts.index[0],
            self.selection.palette,
            {group: int(counts[group]) for group in order},
            tuple(all_notes),
        )


def select_animals(selection: Selection, infos: Mapping[str, RecordingInfo]) -> SelectedAnimals:
    """Apply `selection` to the recordings with the metadata `infos`: one trial per animal."""
    single_event = {recording.name: [Stimulus(0.0, "")] for recording in selection.recordings}
    return _build_selection(selection, infos, single_event, [])


def select_trials(
    selection: Selection,
    infos: Mapping[str, RecordingInfo],
    get_window_s: Callable[[float], float] | None = None,
) -> SelectedAnimals:
    """Apply `selection` to the recordings with the metadata `infos`: a trial per animal and event.

    Without any event, each animal has one trial that starts at `from_s`. `get_window_s` maps the
    first event's time to the window length in seconds, for the limit on bins.
    """
    events: dict[str, list[Stimulus]] = {}
    event_count = 0
    for recording in selection.recordings:
        timeline = expand_events(recording, infos[recording.name])
        events[recording.name] = [
            event for event in timeline if _is_event_selected(event, selection)
        ]
        event_count += len(events[recording.name])
        _validate_trial_count(selection, event_count)
    has_events_sheet = any(recording.events is not None for recording in selection.recordings)
    if not any(events.values()):
        if selection.event_columns or (has_events_sheet and selection.from_s is None):
            raise InputError(_describe_missing_events(selection, infos))
        start_s = selection.from_s or 0.0
        notes = [f"There is no event to follow, so the window starts at {start_s:g} s."]
        return _build_selection(
            selection, infos, dict.fromkeys(events, (Stimulus(start_s, ""),)), notes
        )
    notes = []
    if not has_events_sheet:
        notes.append("The events are the light changes that the recordings themselves show.")

    ordered = sorted(
        (event for recording_events in events.values() for event in recording_events),
        key=lambda event: event.time_s,
    )
    stimuli = list(dict.fromkeys(event.stimulus for event in ordered))
    if len(stimuli) > 1 and set(selection.event_columns) <= {"repeat"}:
        # A mean over different stimuli would describe the response to none of them.
        notes.append(
            f"The stimulus is {stimuli[0]}, the first to occur. For {format_list(stimuli[1:])}, "
            "set `where: {stimulus: ...}`."
        )
        events = {
            name: [event for event in recording_events if event.stimulus == stimuli[0]]
            for name, recording_events in events.items()
        }
    if get_window_s:
        _validate_bin_count(selection, infos, events, get_window_s(ordered[0].time_s))
    return _build_selection(selection, infos, events, notes)


def _validate_bin_count(
    selection: Selection,
    infos: Mapping[str, RecordingInfo],
    events: Mapping[str, list[Stimulus]],
    window_s: float,
) -> None:
    """Raise InputError if the windows hold too many complete bins, before any trial is built."""
    bin_count = 0
    for recording in selection.recordings:
        info, recording_events = infos[recording.name], events[recording.name]
        animal_count = sum(
            not reason
            and bool(_build_trials(selection, recording, info, name, recording_events[:1])[0])
            for name, reason in _get_exclusion_reasons(recording, info).items()
        )
        end_s = min(info.duration_s, selection.to_s or np.inf)
        remaining_s = end_s - np.array([event.time_s for event in recording_events])
        lengths_s = remaining_s.clip(0, max(window_s, info.bin_s))
        bin_count += animal_count * int((lengths_s // info.bin_s).sum())
    if bin_count > MAX_WINDOW_BINS:
        raise InputError(
            f"{selection.name}: the windows hold {bin_count:,} bins, more than the limit of "
            f"{MAX_WINDOW_BINS // 10**6} million; check `every_s` (in seconds) in the events "
            "sheet, shorten `window_s`, or choose fewer events with `where`"
        )


def _validate_trial_count(selection: Selection, trial_count: int) -> None:
    if trial_count > MAX_TRIALS:
        raise InputError(
            f"{selection.name}: too many events: the limits are {MAX_TRIALS // 10**6} million "
            f"trials (animals times events) and {MAX_WINDOW_BINS // 10**6} million bins; check "
            "`every_s` (in seconds) in the events sheet, or choose fewer events with `where`"
        )


def _validate_where_values(selection: Selection, infos: Mapping[str, RecordingInfo]) -> None:
    """Raise InputError for each value of `where` that no animal or event of the recordings has."""
    labels: dict[str, set[str]] = defaultdict(set)
    event_columns = selection.where.keys() & selection.event_columns
    for recording in selection.recordings:
        info = infos[recording.name]
        labels["animal"].update(info.animals, recording.animals)
        timeline = expand_events(recording, info) if event_columns else []
        for column in event_columns:
            labels[column].update(event.factors.get(column, "") for event in timeline)
            if info.format == "video" and not timeline:  # it may not be tracked yet
                labels[column].update(selection.where[column])
    if problems := [
        f"{selection.name}: where: no {column} of its recordings is '{text}'; "
        + format_suggestion(text, filter(None, sort_labels(valid_labels)))
        for column, valid_labels in labels.items()
        for text in selection.where.get(column, ())
        if not match_label(text, valid_labels)
    ]:
        raise InputError(*problems)


def _is_event_selected(event: Stimulus, selection: Selection) -> bool:
    """Whether `event` satisfies `from_s`, `to_s` and `where` of `selection`."""
    to_s = np.inf if selection.to_s is None else selection.to_s
    return (selection.from_s or 0.0) <= event.time_s < to_s and all(
        match_label(event.factors.get(name, ""), requested)
        for name, requested in selection.where.items()
        if name in selection.event_columns
    )


def _describe_missing_events(selection: Selection, infos: Mapping[str, RecordingInfo]) -> str:
    available = dict.fromkeys(
        f"{event.stimulus} {event.factors['repeat']} at {event.time_s:g} s"
        for recording in selection.recordings
        for event in expand_events(recording, infos[recording.name])
    )
    hint = (
        f"the events are {format_list(available)}" if available else "list them in an events sheet"
    )
    return f"{selection.name}: no event fits `where`, `from_s` and `to_s`; {hint}"


def _build_selection(
    selection: Selection,
    infos: Mapping[str, RecordingInfo],
    events: Mapping[str, Sequence[Stimulus]],
    notes: list[str],
) -> SelectedAnimals:
    """Build the trials of each included animal for its recording's `events`."""
    _validate_where_values(selection, infos)
    inclusion, trials = [], []
    for recording in selection.recordings:
        info = infos[recording.name]
        for name, reason in _get_exclusion_reasons(recording, info).items():
            rows, trial_reason = _build_trials(
                selection, recording, info, name, events[recording.name]
            )
            inclusion.append((recording.name, name, reason or trial_reason))
            trials += [] if reason else rows
            _validate_trial_count(selection, len(trials))
    animals = pd.DataFrame(inclusion, columns=["recording", "animal", "left_out"])
    if not trials:
        raise InputError(
            f"{selection.name}: no animal is left to analyse ({format_exclusion_counts(animals)}); "
            "check that the sheets name the animals as the recordings do: "
            + format_list(infos[selection.recordings[0].name].animals)
        )
    table = pd.DataFrame(trials)
    reference, note = _resolve_reference(sort_labels(table["group"]), selection)
    table = _convert_columns(table, selection, reference)
    groups = table["group"].cat.categories
    configured = [label for label in selection.order.get("group", ()) if label in groups]
    order = tuple(dict.fromkeys([*configured, *groups]))
    return SelectedAnimals(selection, animals, table, order, [*notes, *filter(None, [note])])


def build_inclusion_table(selection: Selection, infos: Mapping[str, RecordingInfo]) -> pd.DataFrame:
    """Return every animal of `selection`, with its study-wide exclusion reason in `left_out`.

    `infos` holds each recording's metadata.
    """
    rows = [
        (recording.name, name, reason)
        for recording in selection.recordings
        for name, reason in _get_exclusion_reasons(recording, infos[recording.name]).items()
    ]
    return pd.DataFrame(rows, columns=["recording", "animal", "left_out"])


def format_exclusion_counts(animals: pd.DataFrame) -> str:
    """Format the counts of the exclusion reasons in `animals`: "3 dead, 1 empty well"."""
    counts = animals.loc[animals["left_out"] != "", "left_out"].value_counts()
    return format_list(f"{count} {reason}" for reason, count in counts.items())


def get_track_roles(recording: Recording, info: RecordingInfo) -> dict[str, str]:
    """Return the role of each track of `recording` that is neither excluded nor empty in `info`.

    This ignores `where`, since an animal that is not selected can still be a neighbour.
    """
    return {
        name: animal.role
        for name in info.animals
        if not (animal := recording.animals.get(name, Animal())).exclude
        and info.flags.get(name) != "empty"
    }


def get_common_length_unit(infos: Mapping[str, RecordingInfo]) -> str:
    """Return the unit of length of `infos`, the recordings that have tracks.

    Raise InputError if there are none, or if their units differ.
    """
    units = {info.length_label: name for name, info in infos.items()}
    if not units:
        raise InputError(
            "this analysis needs positions, and its recordings hold activity only; "
            "export the tracks, or choose other recordings with `where`"
        )
    if len(units) > 1:
        raise InputError(
            "the recordings' units differ "
            f"({format_list(f'{name} is in {unit}' for unit, name in units.items())}); give "
            "each its `px_per_mm` in the recordings sheet, or choose among them with `where`"
        )
    return next(iter(units))


def _get_exclusion_reasons(recording: Recording, info: RecordingInfo) -> dict[str, str]:
    """Return the exclusion reason, or an empty string, of each animal in the sheets or the data."""
    present = set(info.animals)
    return {
        name: _get_exclusion_reason(
            recording.animals.get(name), recording, name in present, info.flags.get(name)
        )
        for name in dict.fromkeys([*info.animals, *recording.animals])
    }


def _get_exclusion_reason(
    animal: Animal | None, recording: Recording, present: bool, flag: str | None
) -> str:
    """Return the first reason that applies to `animal`, which is None if no sheet lists it."""
    if animal and animal.exclude:
        return animal.exclude
    if recording.mapped and not animal:
        return "not on the plate map"
    if not present:
        return "not in the recording"
    if flag == "empty":
        return "no animal found"
    return f"role is {animal.role}" if animal and animal.role != "focal" else ""


def _build_trials(
    selection: Selection,
    recording: Recording,
    info: RecordingInfo,
    name: str,
    events: Sequence[Stimulus],
) -> tuple[list[dict[str, str | float]], str]:
    """Return the trials of the animal `name` for `events`, and the reason if there are none."""
    animal = recording.animals.get(name, Animal())
    cells = recording.factors | animal.factors | {"animal": name, "role": animal.role}
    for column, requested in selection.where.items():
        cell = cells.get(column, "")
        is_selected = match_label(cell, requested) if column == "animal" else cell in requested
        if column not in selection.event_columns and not is_selected:
            return [], NOT_SELECTED_REASON
    id_columns: dict[str, str | float] = {
        "recording": recording.name,
        "animal": name,
        "individual": animal.individual or f"{recording.plate}/{name}",
        "plate": f"{recording.plate}/{info.tanks[name]}" if name in info.tanks else recording.plate,
        "vessel": recording.vessel,
        "arena": recording.factors.get("arena", ""),
        "well": name,
        "clutch": cells.get("clutch", ""),
        "group": ONE_GROUP,
    }
    rows, reason = [], "no such event in its recording"
    for event in events:
        event_cells = cells | {key: cell for key, cell in event.factors.items() if cell}
        if missing_columns := [
            column for column in selection.columns.values() if column not in event_cells
        ]:
            reason = f"no {missing_columns[0]} given"
            continue
        model_cells = {role: event_cells[column] for role, column in selection.columns.items()}
        rows.append(id_columns | model_cells | {"event_s": event.time_s})
    return rows, "" if rows else reason


def _resolve_reference(labels: list[str], selection: Selection) -> tuple[str, str]:
    """Return the reference group among the sorted `labels`, and a note if it is ambiguous."""
    if not selection.reference:
        return choose_reference(labels)
    if selection.reference not in labels:
        raise InputError(
            f"{selection.name}: no animal of the reference group {selection.reference} is left; "
            "choose another with `reference`"
        )
    return selection.reference, ""


def _convert_columns(trials: pd.DataFrame, selection: Selection, reference: str) -> pd.DataFrame:
    """Convert labels to categories, `reference` first, and numeric covariates to floats.

    The categories ignore `selection.order`, since they determine the sign of each comparison.
    """
    categories = {"group": list(dict.fromkeys([reference, *sort_labels(trials["group"])]))}
    if "second" in trials:
        levels = sort_labels(trials["second"])
        categories["second"] = list(dict.fromkeys([find_control_label(levels), *levels]))
    if (count := len(trials.groupby(list(categories)).size())) > MAX_GROUPS:
        raise InputError(
            f"{selection.name}: {count} groups are more than the limit of {MAX_GROUPS}; "
            "choose among them with `where`"
        )
    for column in (name for name in trials if name.startswith(COVARIATE_PREFIX)):
        numbers = {label: parse_numeric_label(label) for label in trials[column].unique()}
        text_labels = [label for label, number in numbers.items() if number is None]
        if not text_labels:
            trials[column] = trials[column].map(numbers).astype(float)
        elif len(text_labels) < len(numbers) / 2 or len(text_labels) > MAX_GROUPS:
            raise InputError(
                f"{selection.name}: the covariate {selection.columns[column]} is neither all "
                f"numbers nor a few labels ({format_list(text_labels, 3)}); "
                "correct or blank those cells"
            )
    text = dict.fromkeys(trials.select_dtypes(exclude="number"), "category")
    ordered = {name: pd.CategoricalDtype(levels) for name, levels in categories.items()}
    return trials.astype(text | ordered)
