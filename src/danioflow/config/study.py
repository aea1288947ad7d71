"""Loading a study from its config and sheets, with all input errors reported at once.

No recording is opened here, so planning is quick however large they are.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from danioflow.config.archived import list_archived_files, validate_archived_origin
from danioflow.config.entries import RecordingNames, build_entries, read_rows
from danioflow.config.model import CONFIG_PATH, Config, Stages, load_config
from danioflow.config.registry import ANALYSES, ENDPOINT_SECTIONS
from danioflow.config.sources import is_simulated
from danioflow.core.errors import InputError, format_suggestion
from danioflow.core.plates import get_plate
from danioflow.core.well_labels import parse_wells
from danioflow.motion.corrections.row import Correction
from danioflow.study.animals import normalize_animal_name
from danioflow.study.file_names import find_name_errors
from danioflow.study.model import EMPTY_WELL_REASON, RecordingEntry, Selection
from danioflow.study.resolve_selection import SheetColumns, prune_selection, resolve_selection
from danioflow.study.sheet_schemas import RecordingRow
from danioflow.study.stored_tracks import TrackingOrigin, validate_origin


@dataclass(frozen=True)
class Study:
    """A validated study. `entries` and `corrections` are by recording name."""

    config: Config
    entries: dict[str, RecordingEntry]
    corrections: dict[str, list[Correction]]
    selections: dict[tuple[str, str], Selection]  # by section and name
    correction_locations: dict[str, list[str]]  # the sheet and row of each of `corrections`
    tracking_origins: dict[str, TrackingOrigin]  # of the videos that have stored tracks

    @cached_property
    def absent_videos(self) -> list[str]:
        """The recordings whose video is absent, so that their stored tracks are used."""
        return [
            name
            for name in self.tracking_origins
            if not is_simulated((paths := self.entries[name].source.paths)[0], self.config)
            and not all(Path(path).is_file() for path in paths)
        ]

    def get_stages(self, recording: str) -> Stages:
        """Return the tracking, import and activity settings of `recording`.

        `matrix_wells: plate_map` is resolved to the filled wells of its map.
        """
        stages = self.config.per_recording.get(recording, self.config)
        if stages.importing.matrix_wells != ("plate_map",):
            return stages
        entry = self.entries[recording]
        plate, animals = get_plate(entry.source.arena), entry.recording.animals
        filled = {name for name, animal in animals.items() if animal.exclude != EMPTY_WELL_REASON}
        numbers = [str(number + 1) for number in range(len(plate.wells))] if plate else []
        ordered_wells = (
            parse_wells(numbers, plate, stages.importing.well_numbering) if plate else []
        )
        wells = tuple(well.name for well in ordered_wells if well and well.name in filled)
        return replace(stages, importing=replace(stages.importing, matrix_wells=wells))


def load_study(
    files: Sequence[str | Path] | None = (), overrides: Mapping[str, Any] | None = None
) -> Study:
    """Load the study in the current directory, or raise InputError with all its errors.

    `files` and `overrides` extend its config. With None for `files`, `overrides` is the whole
    config.
    """
    study, problems = read_study(files, overrides)
    if problems:
        raise InputError(*problems)
    return study


def read_study(
    files: Sequence[str | Path] | None = (), overrides: Mapping[str, Any] | None = None
) -> tuple[Study, list[str]]:
    """Return the valid part of the study, and the errors of the rest. See `load_study`.

    An invalid config raises InputError.
    """
    default_files = [CONFIG_PATH] if Path(CONFIG_PATH).exists() else []
    files = [] if files is None else [*default_files, *files]
    if not (files or overrides):
        raise InputError(
            f"there is no {CONFIG_PATH} here; go to the study, or run `danioflow init`"
        )
    config, key_locations = load_config(files, overrides)

    problems: list[str] = []
    rows = read_rows(config.recordings, RecordingRow, config, problems)
    if not rows and not problems:
        problems.append(f"{config.recordings}: add a row for each recording")
    # After an error here, a recording that another sheet names may be the one that was not read.
    names = RecordingNames(rows, problems, complete=not problems)
    origins: dict[str, TrackingOrigin] = {}
    entries = build_entries(config, rows, names, origins, problems)

    numberings = {
        name: config.per_recording.get(name, config).importing.well_numbering for name in entries
    }
    corrections, locations = defaultdict(list), defaultdict(list)
    for row in read_rows(config.corrections, Correction, config, problems):
        name, correction = names.find(row.values.recording, row.location), row.values
        if name in entries:
            animals = [
                normalize_animal_name(label, entries[name].source, numberings[name])
                for label in correction.animals
            ]
            if len(set(animals)) < len(animals):
                problems.append(f"{row.location}: `animal` and `other` are both {animals[0]}")
                continue
            correction = replace(
                correction, **dict(zip(("animal", "other"), animals, strict=False))
            )
        corrections[name].append(correction)
        locations[name].append(row.location)
    problems += [
        f"{key_locations.format_location('per_recording', name)}: not a recording; "
        + format_suggestion(name, names.plates_by_name)
        for name in config.per_recording
        if name not in names.plates_by_name and names.complete
    ]

    selections = {}
    # Invalid sheets would cause spurious errors in the selections.
    columns, analyses = (
        SheetColumns(entries, numberings),
        () if problems else config.iter_analyses(),
    )
    problems += [
        f"{key_locations.format_location(section, name)}: {message}"
        for section in ANALYSES
        for name, message in find_name_errors(getattr(config, section), section).items()
    ]
    for section, name, settings in analyses:
        try:
            selection = resolve_selection(columns, settings, (section, name), key_locations)
        except InputError as error:
            problems += error.problems
            continue
        try:
            if validate := ANALYSES[section].validate_selection:
                selection = validate(selection, settings, ENDPOINT_SECTIONS) or selection
        except InputError as error:
            problems.append(f"{key_locations.format_location(section, name)}: {error}")
        selections[section, name] = prune_selection(selection)
    study = Study(config, entries, corrections, selections, locations, origins)
    for name in study.absent_videos:
        try:
            validate_origin(origins[name], entries[name].source, study.get_stages(name).tracking)
        except InputError as error:
            problems.append(f"{entries[name].location}: {error}")
    for name in filter(list_archived_files, entries):
        try:
            validate_archived_origin(
                name, entries[name].source, study.get_stages(name), corrections.get(name, [])
            )
        except InputError as error:
            problems.append(f"{entries[name].location}: {error}")
    return study, list(dict.fromkeys(problems))
