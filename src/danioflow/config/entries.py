"""Joining the recordings sheet with plate maps and the sheets of animals and events."""

from collections import defaultdict
from pathlib import Path

from danioflow.config.archived import locate_file
from danioflow.config.model import Config
from danioflow.config.sources import resolve_source
from danioflow.core.errors import InputError, format_suggestion
from danioflow.core.plates import get_plate
from danioflow.core.recording import RecordingSource
from danioflow.core.settings import Settings
from danioflow.io.spreadsheets import normalize_column_name
from danioflow.study.animals import exclude_empty_wells, exclude_labelled_animals, join_animals
from danioflow.study.file_names import find_name_errors
from danioflow.study.labels import match_label, normalize_stimulus
from danioflow.study.model import Recording, RecordingEntry, Stimulus
from danioflow.study.plate_maps import ParsedPlateMap, read_plate_map
from danioflow.study.sheet_schemas import AnimalRow, EventRow, RecordingRow
from danioflow.study.sheets import SheetRow, read_sheet
from danioflow.study.stored_tracks import TrackingOrigin


def read_rows[S: Settings](
    path: str | None, schema: type[S], config: Config, problems: list[str]
) -> list[SheetRow[S]]:
    """Return the valid rows of the sheet at `path`, if any, and add its errors to `problems`."""
    if not path:
        return []
    return read_sheet(locate_file(path), schema, problems, config.list_factor_columns())


class RecordingNames:
    """The recordings' names, for the rows of other sheets that refer to them.

    An unknown name is added to `problems` only if `complete`: no row of the sheet was invalid.
    """

    def __init__(
        self, rows: list[SheetRow[RecordingRow]], problems: list[str], complete: bool
    ) -> None:
        self.plates_by_name = {row.values.recording: row.values.plate for row in rows}
        self.problems, self.complete = problems, complete

    def find(self, raw_text: str, location: str, plates: set[str] | None = None) -> str:
        """Return the recording, or one of `plates`, that `raw_text` names, or record an error."""
        choices, noun = (self.plates_by_name, "recording") if plates is None else (plates, "plate")
        if len(candidates := match_label(raw_text, choices)) == 1:
            return candidates[0]
        if self.complete:
            self.problems.append(
                f"{location}: {noun} '{raw_text}' is not in the recordings sheet; "
                + format_suggestion(raw_text, sorted(choices))
            )
        return raw_text


def build_entries(
    config: Config,
    rows: list[SheetRow[RecordingRow]],
    names: RecordingNames,
    origins: dict[str, TrackingOrigin],
    problems: list[str],
) -> dict[str, RecordingEntry]:
    """Return the entry of each valid row, and add the origin of any stored tracks to `origins`."""
    rows_by_recording, rows_by_plate = _group_animal_rows(config, names, problems)
    events = _read_events(config, names, problems)
    entries: dict[str, RecordingEntry] = {}
    first_uses: dict[object, str] = {}
    name_errors = find_name_errors(names.plates_by_name, "recordings")
    for row in rows:
        name = row.values.recording
        try:
            source, origin = resolve_source(row.values, config)
        except InputError as error:
            problems += [f"{row.location}: {problem}" for problem in error.problems]
            continue
        data_key = (tuple(str(Path(path).resolve()) for path in source.paths), source.part)
        if (earlier := first_uses.setdefault(name.casefold(), row.location)) != row.location:
            problems.append(
                f"{row.location}: '{name}' is already a recording ({earlier}); rename it"
            )
        elif name in name_errors:
            problems.append(f"{row.location}: {name_errors[name]}")
        elif name not in config.per_recording and first_uses.setdefault(data_key, name) != name:
            problems.append(
                f"{row.location}: this file is already recording '{first_uses[data_key]}', and its "
                "animals would count twice; correct the path, or give each row its `part`"
            )
        plate = names.plates_by_name[name] or name
        mapped_rows, notes = _read_mapped_wells(row, source, config, problems)
        numbering = config.per_recording.get(name, config).importing.well_numbering
        layers = [mapped_rows, rows_by_plate[plate], rows_by_recording[name]]
        animals = join_animals(layers, source, numbering, problems)
        recording = Recording(
            name,
            plate,
            row.cells | {"plate": plate, "arena": source.arena or ""},
            animals,
            None if events is None else (*events[""], *events[name]),
            bool(row.values.plate_map),
            "plate" if get_plate(source.arena) else "tank",
        )
        entries[name] = RecordingEntry(recording, source, row.location, notes)
        if origin:
            origins[name] = origin
    return entries


def _read_mapped_wells(
    row: SheetRow[RecordingRow], source: RecordingSource, config: Config, problems: list[str]
) -> ParsedPlateMap:
    """Return the plate map of `row`, which may be empty, and append errors to `problems`."""
    if not row.values.plate_map:
        return ParsedPlateMap([])
    if not (plate := get_plate(source.arena)):
        problems.append(f"{row.location}: a tank has no plate map; use the animals sheet")
        return ParsedPlateMap([])
    path = locate_file(row.values.plate_map.replace("\\", "/"))
    column = normalize_column_name(config.plate_map_column)
    try:
        wells, notes = read_plate_map(path, plate, column, config.list_factor_columns())
    except InputError as error:
        problems += error.problems
        return ParsedPlateMap([])
    wells = exclude_empty_wells(wells, config.empty_labels)
    return ParsedPlateMap(exclude_labelled_animals(wells, column), notes)


def _group_animal_rows(
    config: Config, names: RecordingNames, problems: list[str]
) -> tuple[dict[str, list[SheetRow[AnimalRow]]], dict[str, list[SheetRow[AnimalRow]]]]:
    """Return the rows of the animals sheet by recording, and by plate."""
    rows_by_recording, rows_by_plate = defaultdict(list), defaultdict(list)
    column = normalize_column_name(config.plate_map_column)
    rows = read_rows(config.animals, AnimalRow, config, problems)
    rows = exclude_labelled_animals(exclude_empty_wells(rows, config.empty_labels, column), column)
    for row in rows:
        if not row.values.recording:
            continue
        name = names.find(row.values.recording, row.location)
        rows_by_recording[name].append(row)
        if (plate := row.values.plate) and name in names.plates_by_name:
            known_plate = names.plates_by_name[name] = names.plates_by_name[name] or plate
            if not match_label(plate, [known_plate]):
                problems.append(
                    f"{row.location}: recording '{name}' is of plate '{known_plate}', not '{plate}'"
                )
    plates = {plate or name for name, plate in names.plates_by_name.items()}
    for row in rows:
        if row.values.recording:
            continue
        if row.values.plate:
            rows_by_plate[names.find(row.values.plate, row.location, plates)].append(row)
        elif len(plates) == 1:
            rows_by_plate[next(iter(plates))].append(row)
        elif names.complete:
            problems.append(f"{row.location}: give the `recording` or `plate` of this animal")
    return rows_by_recording, rows_by_plate


def _read_events(
    config: Config, names: RecordingNames, problems: list[str]
) -> dict[str, list[Stimulus]] | None:
    """Return the events by recording, with shared ones under "", or None if there are none."""
    events = defaultdict(list)
    locations_by_event: dict[tuple[float, str], dict[str, str]] = defaultdict(dict)
    for row in read_rows(config.events, EventRow, config, problems):
        event = row.values
        name = names.find(event.recording, row.location) if event.recording else ""
        stimulus = normalize_stimulus(event.stimulus)
        event_locations = locations_by_event[event.time_s, stimulus]
        if (
            earlier := event_locations.get(name)
            or event_locations.get("")
            or (not name and next(iter(event_locations.values()), ""))
        ):
            problems.append(f"{row.location}: this event is already listed ({earlier}); keep one")
        if (event.times or 1) > 1 and not event.every_s:
            problems.append(
                f"{row.location}: give `every_s` too, which is the interval between the times"
            )
        event_locations[name] = row.location
        factors = {key: cell for key, cell in row.cells.items() if key != "recording"}
        events[name].append(Stimulus(event.time_s, stimulus, factors, event.every_s, event.times))
    return events or None
