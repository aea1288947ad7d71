"""Resolution of an analysis's settings against the sheets, to the cells that it depends on."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from danioflow.core.errors import InputError, format_list, format_suggestion
from danioflow.core.plates import get_plate
from danioflow.core.well_labels import Numbering, parse_well_selection
from danioflow.io.spreadsheets import normalize_column_name
from danioflow.stats.settings import COVARIATE_PREFIX, AnalysisSettings
from danioflow.study.conversion import SourceLocations
from danioflow.study.events import EVENT_COLUMNS
from danioflow.study.labels import (
    describe_spelling_variants,
    match_label,
    normalize_stimulus,
    sort_labels,
)
from danioflow.study.model import Animal, Recording, RecordingEntry, Selection
from danioflow.study.sheet_schemas import ROLES
from danioflow.study.vehicles import complete_vehicle_cells

_NULL_TOKENS = ("null", "~")  # an unset `reference`, unless a sheet has such a label


class SheetColumns:
    """The columns of all sheets of a study, with the labels in each.

    `numberings` is the direction of each recording's sequential well numbers.
    """

    def __init__(
        self, entries: Mapping[str, RecordingEntry], numberings: Mapping[str, Numbering]
    ) -> None:
        self.entries, self.numberings = entries, numberings
        self.recordings = [entry.recording for entry in entries.values()]
        self.labels: dict[str, set[str]] = defaultdict(set)
        self.event_columns = set(EVENT_COLUMNS)
        # These columns can have labels that are in the recordings but in no sheet.
        self.open_ended = {"animal", "repeat"}
        for recording in self.recordings:
            self._add_labels(recording.factors)
            for animal in recording.animals.values():
                self._add_labels(animal.factors)
            if recording.events is None:
                self.labels["stimulus"].update(("light_on", "light_off"))
            for event in recording.events or ():
                self.event_columns.update(event.factors)
                self._add_labels(event.factors | {"stimulus": event.stimulus})
        self.labels["role"] = set(ROLES)
        self.names = sorted({*self.labels, *self.open_ended, *EVENT_COLUMNS})

    def has_fixed_labels(self, column: str) -> bool:
        """Whether `column` exists, and the sheets list all of its labels."""
        return column in self.names and column not in self.open_ended

    def _add_labels(self, cells: Mapping[str, str]) -> None:
        for key, cell in cells.items():
            self.labels[key].update([cell] if cell else [])


@dataclass
class _Resolver:
    """Resolves the names in one analysis's settings, and collects the errors.

    A `setting` argument is the key path below the analysis, which locates an error.
    """

    columns: SheetColumns
    key: tuple[str, str]
    locations: SourceLocations
    recordings: list[Recording]  # those that `where` may select
    problems: list[str] = field(default_factory=list)

    def add_error(self, message: str, *setting: str) -> None:
        self.problems.append(f"{self.locations.format_location(*self.key, *setting)}: {message}")

    def resolve_column(self, text: str, *setting: str) -> str:
        """Return the column that `text` names. `well` means `animal`, unless it is a column."""
        name, names = normalize_column_name(text), self.columns.names
        if name == "well" and name not in names:
            return "animal"
        if name not in names:
            self.add_error(
                f"no sheet has a column '{text}'; {format_suggestion(text, names)}", *setting
            )
        return name

    def resolve_labels(
        self, texts: Collection[str], column: str, valid_labels: Collection[str], *setting: str
    ) -> tuple[str, ...]:
        """Return those of `valid_labels`, the labels of `column`, that match each of `texts`."""
        if column == "animal":
            return self.resolve_animals(list(texts), *setting)
        labels = []
        for text in texts:
            matched = match_label(text, valid_labels)
            if matched or not self.columns.has_fixed_labels(column):
                labels += matched or [text]
            else:
                hint = (
                    format_suggestion(text, sort_labels(valid_labels))
                    if valid_labels
                    else "its cells are all blank"
                )
                self.add_error(f"no {column} is '{text}'; {hint}", *setting)
        return tuple(labels)

    def resolve_animals(self, texts: list[str], *setting: str) -> tuple[str, ...]:
        """Return the well that each of `texts` names in `recordings`, and the text for any tank."""
        wells: dict[str, set[str]] = {text: set() for text in texts}
        plates = []
        for recording in self.recordings:
            source = self.columns.entries[recording.name].source
            plates.append(plate := get_plate(source.arena))
            numbering = self.columns.numberings[recording.name]
            parsed = parse_well_selection(texts, plate, numbering) if plate else []
            for text, well in zip(texts, parsed, strict=False):
                if well and (well.box == 1 or str(well.box) == source.part):
                    wells[text].add(well.name)
                elif well and wells[text]:
                    wells[text].add(f"no well of {recording.name}")
        for text, names in wells.items():
            if len(names) > 1:
                self.add_error(
                    f"well {text} differs between the recordings ({format_list(sorted(names))}); "
                    "write it as row and column, such as A1",
                    *setting,
                )
            elif not names and plates and all(plates):
                largest = max(filter(None, plates), key=lambda plate: len(plate.wells))
                self.add_error(f"well {text} is not on {largest}", *setting)
        track_names = [] if all(plates) else [text for text in texts if not wells[text]]
        return tuple(dict.fromkeys([*sort_labels(set().union(*wells.values())), *track_names]))

    def resolve_groups(
        self, settings: AnalysisSettings, column: str, selected_labels: Collection[str] | None
    ) -> tuple[tuple[str, ...], str | None]:
        """Return `order` and `reference` as labels of the compared `column`.

        The reference must be among the `selected_labels` of `where`, if there are any.
        """
        labels, text = self.columns.labels[column], settings.reference
        order = self.resolve_labels(settings.order, column, labels, "order")
        texts = [text] if text and (text not in _NULL_TOKENS or text in labels) else []
        references = self.resolve_labels(texts, column, selected_labels or labels, "reference")
        if self.columns.has_fixed_labels(column) and not labels:
            self.add_error(f"fill in the column '{column}'", "compare")
        return order, next(iter(references), None)

    def validate_spellings(self, column: str, declared_labels: set[str]) -> None:
        """Report labels of `column` that are equal after normalization, unless declared."""
        labels = self.columns.labels.get(column, set()) - declared_labels
        if variants := describe_spelling_variants(labels, column):
            self.add_error(
                f"{variants}; spell them identically, or list them under `order` or `where` if "
                "they differ"
            )

    def validate_settings(self, settings: AnalysisSettings, model_columns: list[str]) -> None:
        """Report settings that contradict each other."""
        has_reference = settings.reference not in (None, *_NULL_TOKENS)
        if not settings.compare and (settings.second_factor or settings.order or has_reference):
            self.add_error("`reference`, `order` and `second_factor` need `compare`; add it")
        if len(set(model_columns)) < len(model_columns):
            self.add_error(
                "a column can be only one of `compare`, `second_factor` and `covariates`"
            )
        from_s, to_s = settings.from_s, settings.to_s
        if from_s is not None and to_s is not None and from_s >= to_s:
            self.add_error("`from_s` must come before `to_s`")


def resolve_selection(
    columns: SheetColumns,
    settings: AnalysisSettings,
    key: tuple[str, str],
    locations: SourceLocations,
) -> Selection:
    """Return the selection of the analysis with `settings`, whose section and name are `key`.

    Column names and labels are resolved against `columns`. Raise InputError with every error, each
    at its line in `locations`. The recordings keep all factors until `prune_selection`.
    """
    resolver, where = _Resolver(columns, key, locations, columns.recordings), {}
    where_columns = {text: resolver.resolve_column(text, "where", text) for text in settings.where}
    # Wells are resolved last, since their names depend on the selected recordings' plates.
    for text, name in sorted(where_columns.items(), key=lambda item: item[1] == "animal"):
        values = settings.where[text]
        where[name] = resolver.resolve_labels(values, name, columns.labels[name], "where", text)
        resolver.recordings = [
            recording for recording in columns.recordings if _can_match(recording, where, columns)
        ]
    model_columns = {
        role: resolver.resolve_column(text, setting)
        for role, setting in (("group", "compare"), ("second", "second_factor"))
        if (text := getattr(settings, setting))
    } | {
        COVARIATE_PREFIX + name: resolver.resolve_column(name, "covariates")
        for name in settings.covariates
    }
    resolver.validate_settings(settings, list(model_columns.values()))
    if not resolver.recordings and not resolver.problems:
        resolver.add_error("no recording has all of these values", "where")
    order, reference = {}, None
    if compared := model_columns.get("group"):
        order["group"], reference = resolver.resolve_groups(settings, compared, where.get(compared))
    needed = dict.fromkeys([*model_columns.values(), *where, "clutch"])
    for name in needed:
        listed = where[name] if len(where.get(name, ())) > 1 else ()
        resolver.validate_spellings(name, {*order.get("group", ()), *listed})
    if resolver.problems:
        raise InputError(*resolver.problems)
    value_columns = {
        text: name
        for text in getattr(settings, "value_columns", ())
        if (name := normalize_column_name(text)) in columns.labels
        and name not in columns.event_columns
    }
    recordings = [_prune_recording(recording, columns.labels) for recording in resolver.recordings]
    if compared and (second := model_columns.get("second")):
        recordings = complete_vehicle_cells(recordings, compared, second)
    return Selection(
        ".".join(key),
        tuple(recordings),
        where,
        model_columns,
        tuple(sorted(needed.keys() & columns.event_columns)),
        order,
        reference,
        tuple(sort_labels(map(normalize_stimulus, columns.labels[compared]))) if compared else (),
        settings.from_s,
        settings.to_s,
        value_columns,
    )


def prune_selection(selection: Selection) -> Selection:
    """Return `selection` with only the factors that it uses."""
    needed = {*selection.columns.values(), *selection.where, *selection.value_columns.values()}
    recordings = (_prune_recording(each, needed | {"clutch"}) for each in selection.recordings)
    return replace(selection, recordings=tuple(recordings))


def create_study_selection(
    recordings: Collection[Recording], columns: Collection[str] = ()
) -> Selection:
    """Return a selection of all animals of `recordings` as one group, with factors `columns`."""
    return Selection(
        "study", tuple(_prune_recording(recording, columns) for recording in recordings)
    )


def _can_match(
    recording: Recording, where: Mapping[str, Collection[str]], columns: SheetColumns
) -> bool:
    """Whether `where` may select an animal of `recording`. If not, it need not be read."""
    factor_sets = [recording.factors, *(animal.factors for animal in recording.animals.values())]
    return all(
        any(factors.get(name, "") in requested for factors in factor_sets)
        for name, requested in where.items()
        if name not in columns.event_columns | columns.open_ended | {"role"}
    )


def _prune_recording(recording: Recording, needed: Collection[str]) -> Recording:
    """Return `recording` with only the `needed` factors, so that editing others reruns nothing."""

    def prune_factors(factors: dict[str, str], *extra_columns: str) -> dict[str, str]:
        return {
            key: cell
            for key, cell in factors.items()
            if cell and (key in needed or key in extra_columns)
        }

    animals = {
        name: replace(animal, factors=prune_factors(animal.factors))
        for name, animal in sorted(recording.animals.items())
    }
    if not recording.mapped:
        animals = {name: animal for name, animal in animals.items() if animal != Animal()}
    events = recording.events and tuple(
        replace(event, factors=prune_factors(event.factors, "repeat")) for event in recording.events
    )
    return replace(
        recording, factors=prune_factors(recording.factors, "arena"), animals=animals, events=events
    )
