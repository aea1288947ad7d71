"""What `danioflow check` says of an analysis: its groups, its reference and its unit."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from danioflow.config.preflight import select_analysis_animals
from danioflow.config.study import Study
from danioflow.core.errors import InputError, format_list
from danioflow.core.plates import get_plate
from danioflow.core.recording import RecordingInfo
from danioflow.stats.groups import describe_designs
from danioflow.study.common_terms import harmonize
from danioflow.study.labels import find_control_label
from danioflow.study.model import RecordingEntry
from danioflow.study.selection import SelectedAnimals, format_exclusion_counts

_MAX_LISTED_GROUPS = 20
_ASSUMED_DURATION_S = 3600  # after the last listed event


def describe_analysis(
    study: Study, key: tuple[str, str], infos: Mapping[str, RecordingInfo]
) -> list[str]:
    """Return lines on the analysis whose section and name are `key`, or raise its InputError.

    `infos` is the metadata of the recordings that could be read.
    """
    selection = study.selections[key]
    if unread := [each.name for each in selection.recordings if each.name not in infos]:
        assumed = {name: _assume_info(study.entries[name]) for name in unread}
        heading = f"{selection.name}: from the sheets alone, without {format_list(unread, 3)}"
        with suppress(InputError):  # it may be due to the assumed metadata
            selected = select_analysis_animals(study, key, {**infos, **assumed})
            return [heading, *_describe_comparisons(study, key, selected)]
        return [heading, *_describe_comparisons(study, key, None)]
    selected, _ = harmonize(select_analysis_animals(study, key, infos), infos)
    summary = selected.summarize()
    groups = (f"{group} (n = {count})" for group, count in summary.counts.items())
    reasons = format_exclusion_counts(selected.animals)
    return [
        f"{selection.name}: {format_list(groups, _MAX_LISTED_GROUPS)}",
        *_describe_comparisons(study, key, selected),
        *([f"Left out: {reasons}."] if reasons else []),
        *summary.notes,
    ]


def _assume_info(entry: RecordingEntry) -> RecordingInfo:
    """Return the metadata that the sheets imply for a recording that was not read."""
    plate, (recording, source, *_) = get_plate(entry.source.arena), entry
    numbered = map(str, range(1, (source.animals or 2) + 1))
    last_event_s = max((event.time_s for event in recording.events or ()), default=0)
    animals = tuple(plate.wells if plate else dict.fromkeys([*recording.animals, *numbered]))
    return RecordingInfo("", animals, last_event_s + _ASSUMED_DURATION_S)


def _describe_comparisons(
    study: Study, key: tuple[str, str], selected: SelectedAnimals | None
) -> list[str]:
    """Return a line on the reference, and one on each distinct unit and design."""
    selection = study.selections[key]
    if "group" not in selection.columns:
        return ["No `compare`, so there is no reference and no test between groups."]
    if not (selected and selected.selection.columns):
        reference = selection.reference or find_control_label(selection.palette or ["unknown"])
        return [f"Reference: {reference}.", "Unit: known once the recordings are processed."]
    groups_by_design = defaultdict(list)
    for result in describe_designs(selected.trials):
        description = " ".join(
            filter(None, [f"{result.unit or 'none'}.", result.design, result.note])
        )
        groups_by_design[description].append(result.labels.a)
    lines = [f"Reference: {selected.summarize().reference}."]
    for description, groups in groups_by_design.items():
        scope = f" for {format_list(dict.fromkeys(groups))}" * (len(groups_by_design) > 1)
        lines.append(f"Unit{scope}: {description}")
    return lines
