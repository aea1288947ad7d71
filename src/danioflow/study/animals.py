"""Merging of the rows of the animals sheet and of plate maps into a recording's animals."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from danioflow.core.plates import get_plate
from danioflow.core.recording import RecordingSource
from danioflow.core.well_labels import Numbering, parse_wells
from danioflow.study.conversion import FALSE_TOKENS, TRUE_TOKENS
from danioflow.study.labels import normalize_label
from danioflow.study.model import EMPTY_WELL_REASON, Animal
from danioflow.study.sheet_schemas import AnimalRow
from danioflow.study.sheets import SheetRow

_NON_FACTOR_COLUMNS = ("recording", "plate", "animal", "exclude")
EXCLUSION_LABEL = re.compile(r"(excluded?|omit(ted)?|discard(ed)?)(\.|\s*[:(,-].*)?", re.IGNORECASE)


def join_animals(
    layers: Sequence[Sequence[SheetRow[AnimalRow]]],
    source: RecordingSource,
    numbering: Numbering,
    problems: list[str],
) -> dict[str, Animal]:
    """Merge each animal's rows, and return the animals by name. Append conflicts to `problems`.

    `layers` are the rows of the plate map, those for the plate and those for the recording.
    `source` gives the plate layout and box, and `numbering` the direction of sequential well
    numbers.
    """
    animals: dict[str, Animal] = {}
    factor_locations: dict[tuple[str, str], str] = {}
    for rows in layers:
        row_locations: dict[str, str] = {}
        for name, row in _resolve_names(rows, source, numbering, problems):
            if name in row_locations:
                problems.append(
                    f"{row.location}: {name} is already listed ({row_locations[name]}); keep one"
                )
                continue
            row_locations[name] = row.location
            previous = animals.get(name, Animal())
            factors = {
                key: cell for key, cell in row.cells.items() if key not in _NON_FACTOR_COLUMNS
            }
            for key, cell in factors.items():
                if cell and (previous_cell := previous.factors.get(key)) and previous_cell != cell:
                    problems.append(
                        f"{row.location}: {key} of {name} is '{cell}' here, but "
                        f"'{previous_cell}' in {factor_locations[name, key]}; make them agree, or "
                        "blank one"
                    )
                factor_locations.setdefault((name, key), row.location)
            animals[name] = Animal(
                factors | {key: cell for key, cell in previous.factors.items() if cell},
                parse_exclusion(row.values.exclude) or previous.exclude,
                row.values.role or previous.role,
                row.values.individual or previous.individual,
            )
    well_by_individual: dict[str, str] = {}
    for name, animal in animals.items():
        # A fish in a tank may be split into several tracks, but a larva has one well.
        if (
            animal.individual
            and get_plate(source.arena)
            and (other := well_by_individual.setdefault(animal.individual, name)) != name
        ):
            problems.append(
                f"{factor_locations[name, 'individual']}: individual '{animal.individual}' "
                f"is in both {other} and {name}; give each larva its own name"
            )
    return animals


def exclude_empty_wells(
    rows: Sequence[SheetRow[AnimalRow]], empty_labels: Sequence[str], column: str | None = None
) -> list[SheetRow[AnimalRow]]:
    """Return `rows`, with those that have one of `empty_labels` excluded and in no group.

    Only `column` is searched if it is given.
    """
    empty_keys = set(map(normalize_label, empty_labels))
    return [
        SheetRow(
            row.location, replace(row.values, exclude=row.values.exclude or EMPTY_WELL_REASON), {}
        )
        if any(
            normalize_label(row.cells.get(key, "")) in empty_keys
            for key in ([column] if column else row.cells)
        )
        else row
        for row in rows
    ]


def exclude_labelled_animals(
    rows: Sequence[SheetRow[AnimalRow]], map_column: str
) -> list[SheetRow[AnimalRow]]:
    """Return `rows`, with each factor label such as `excluded` moved to the exclusion reason.

    `dead` counts in `map_column` only: in another column it may be an outcome that is compared.
    """
    result = []
    for row in rows:
        reasons = {
            key: cell
            for key, cell in row.cells.items()
            if key not in _NON_FACTOR_COLUMNS
            and (EXCLUSION_LABEL.fullmatch(cell) or (key, cell.casefold()) == (map_column, "dead"))
        }
        reason = parse_exclusion(row.values.exclude) or next(iter(reasons.values()), None)
        cells = row.cells | dict.fromkeys(reasons, "")
        result.append(SheetRow(row.location, replace(row.values, exclude=reason), cells))
    return result


def normalize_animal_name(label: str, source: RecordingSource, numbering: Numbering) -> str:
    """Return `label` as the tracks of `source` spell it: a01 is A1, and in a tank 1.0 is 1."""
    if not (plate := get_plate(source.arena)):
        return re.sub(r"^(\d+)[.,]0+$", r"\1", re.sub(r"\s", " ", label))
    # Alone, c1 may be well C1 or well number 1, so it stays and is reported as unknown.
    well = None if re.fullmatch(r"c\d\d?", label) else parse_wells([label], plate, numbering)[0]
    return well.name if well and (well.box == 1 or str(well.box) == source.part) else label


def parse_exclusion(cell: str | None) -> str:
    """Return the exclusion reason in the `exclude` cell, or an empty string if there is none."""
    if not cell or cell.casefold() in FALSE_TOKENS | {
        "0.0",
        "0,0",
        "keep",
        "include",
        "included",
        "ok",
    }:
        return ""
    return "excluded, no reason given" if cell.casefold() in TRUE_TOKENS | {"x"} else cell


def _resolve_names(
    rows: Sequence[SheetRow[AnimalRow]],
    source: RecordingSource,
    numbering: Numbering,
    problems: list[str],
) -> Iterator[tuple[str, SheetRow[AnimalRow]]]:
    """Yield each row with its canonical well name, or in a tank with its label."""
    labels = [row.values.animal for row in rows]
    if not (plate := get_plate(source.arena)):
        for label, row in zip(labels, rows, strict=True):
            yield normalize_animal_name(label, source, numbering), row
        return
    wells = parse_wells(labels, plate, numbering)
    box_counts = Counter(well.box for well in wells if well)
    selected_box = next((box for box in box_counts if str(box) == source.part), None)
    # A list may cover several boxes, but a single 97 among wells 1 to 96 is a typing error.
    has_several_boxes = selected_box is not None and min(box_counts.values()) > 1
    box = (
        selected_box
        if has_several_boxes
        else max(box_counts, key=box_counts.__getitem__, default=1)
    )
    for row, label, well in zip(rows, labels, wells, strict=True):
        if well and well.box == box:
            yield well.name, row
        elif not (well and has_several_boxes):
            problems.append(f"{row.location}: well {label} is not on {plate}")
