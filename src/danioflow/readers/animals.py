"""Selection of the box, plate or trial, and the final names of the animals."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from danioflow.core.errors import InputError, format_list
from danioflow.core.plates import STANDARD_PLATES, Plate, get_plate
from danioflow.core.well_labels import parse_wells
from danioflow.readers.conversion import normalize_name
from danioflow.readers.model import Activity, Labels, ParsedTable, Request, Tracks
from danioflow.readers.sentinels import SENTINELS
from danioflow.readers.validation import (
    MAX_ANIMALS,
    check_limit,
    is_summary_label,
    reject_summary_label,
)
from danioflow.study.labels import sort_labels

GroupLoader = Callable[[Tracks], Iterable[Tracks]]  # yields all rows, in groups of complete animals

_MAX_OFFSET_IN_PITCHES = 0.75  # from the centre of a row or column of wells
_MAX_OUTLIER_FRACTION = 0.01
_ROW_COLUMN_NAME = re.compile(r"(\d+-)?([A-Z])(\d\d?)")


def are_row_column_names(names: Sequence[str]) -> bool:
    """Return whether all `names` have a row letter and a column number, such as A1 or 2-B07."""
    return all(map(_ROW_COLUMN_NAME.fullmatch, names))


def infer_arena(table: ParsedTable) -> str | None:
    """Return the smallest standard plate with all wells of `table`, "tank", or None if unclear."""
    if _has_arbitrary_names(table):
        return "tank"
    names, is_tracks = table.animal.names, isinstance(table, Tracks)
    has_row_letters = are_row_column_names(names)
    for arena, plate in STANDARD_PLATES.items():
        # Numbers identify a plate only if they fill it. Tracks 1 to 6 may also be a shoal.
        fills_plate = len(names) % len(plate.wells) == 0 and (
            len(plate.wells) >= 24 or not is_tracks
        )
        if (has_row_letters or fills_plate) and all(parse_wells(names, plate)):
            return arena
    return "tank" if is_tracks else None


def list_parts(table: ParsedTable) -> Sequence[str]:
    """Return the separate plates or trials of `table`. Consecutive intervals are one run."""
    if table.part is None:
        return []
    codes, names = table.part
    if isinstance(table, Activity) and table.start_s is not None and len(names) > 1:
        first_s, last_s = np.full(len(names), np.inf), np.full(len(names), -np.inf)
        np.fmin.at(first_s, codes, table.start_s)
        np.fmax.at(last_s, codes, table.start_s if table.max_start_s is None else table.max_start_s)
        order = first_s.argsort()
        if np.all(last_s[order[:-1]] < first_s[order[1:]]):
            return []
    return names


def list_boxes(names: Sequence[str], plate: Plate) -> list[str]:
    """Return the numbers of the boxes that the well `names` belong to, in ascending order."""
    return list(map(str, sorted({well.box for well in parse_wells(names, plate) if well})))


def get_tanks(tracks: Tracks, plate: Plate | None) -> dict[str, str]:
    """Return each animal's tank, or {} for a `plate`, one tank, or animals that change tanks.

    An animal without rows is alone in a tank of its name.
    """
    if plate or tracks.tank is None or len(tracks.tank.names) < 2:
        return {}
    animal, tank = tracks.animal, tracks.tank
    tank_codes = np.full(len(animal.names), -1, tank.codes.dtype)
    tank_codes[animal.codes] = tank.codes
    if np.any(tank_codes.take(animal.codes) != tank.codes):
        return {}
    return {
        name: name if code < 0 else tank.names[code]
        for name, code in zip(animal.names, tank_codes.tolist(), strict=True)
    }


def select_animals[T: ParsedTable](
    table: T, request: Request, all_parts: bool, iter_groups: GroupLoader
) -> T:
    """Return the rows of the requested part, with the animals' final names in natural order.

    If no part is requested, several parts are an InputError. With `all_parts` they are all
    returned, and each name is prefixed with its part.
    """
    part, plate = request.source.part, get_plate(request.source.arena)
    check_limit(table.name, len(table.animal.names), MAX_ANIMALS, "animals")
    table.animal = _validate_labels(table, table.animal, "animal")
    has_parts = table.part and any(table.part.names)
    table.part = _validate_labels(table, table.part, "part") if table.part and has_parts else None
    may_infer_plate = (
        request.source.arena is None and isinstance(table, Activity) and table.plates_only
    )
    if may_infer_plate and (part or are_row_column_names(table.animal.names)):
        plate = get_plate(infer_arena(table))
    if table.part and part and (selected_part := _match_part(part, table.part.names)):
        table, part = table.select(table.part.is_in([selected_part])), None
    elif len(parts := list_parts(table)) > 1 and (part or not all_parts):
        raise _create_part_error(table.name, part, parts, "plates or trials")

    has_prefix = len(list_parts(table)) > 1
    if plate:
        names = table.animal.names
        if isinstance(table, Tracks) and _has_arbitrary_names(table):
            cutoff = table.get_min_likelihood(request.settings.min_likelihood)
            names = _assign_wells_by_position(table, iter_groups, cutoff, plate)
        table = _select_box(table, names, plate, part, request, all_parts)
    elif part:
        raise _create_part_error(table.name, part, list_parts(table), "parts")
    animal = (
        table.part.pair_with(table.animal, "{}-{}") if table.part and has_prefix else table.animal
    )
    check_limit(table.name, len(animal.names), MAX_ANIMALS, "animals")
    return replace(
        table,
        animal=animal.rename(animal.names, sort_labels(animal.names)),
        part=table.part if has_prefix else None,
    )


def _has_arbitrary_names(table: ParsedTable) -> bool:
    """Return whether the animals have a tracker's sequential numbers, and not well names."""
    return (
        isinstance(table, Tracks)
        and table.arbitrary_names
        and not are_row_column_names(table.animal.names)
    )


def _validate_labels(table: ParsedTable, labels: Labels, noun: str) -> Labels:
    """Reject empty and summary `labels`, and strip the ".0" of integers saved as floats."""
    labels = labels.rename(list(map(normalize_name, labels.names)))
    for label in labels.names:
        if not label or is_summary_label(label):
            location = table.locate_first(labels.is_in([label]))
            reject_summary_label(location, label)
            raise InputError(f"{location}: the {noun} has no name; fill it in on every row")
    if all(re.fullmatch(r"\d+[.,]0", label) for label in labels.names):
        return labels.rename([label[:-2] for label in labels.names])
    return labels


@np.errstate(all="ignore")  # trackers write gaps as infinity or NaN
def _assign_wells_by_position(
    tracks: Tracks, iter_groups: GroupLoader, min_likelihood: float, plate: Plate
) -> list[str]:
    """Return the well of each track, with A1 at the top left, and add a note to `tracks`.

    If each track stays in a different well, the mean positions form the grid of `plate`.
    Otherwise this raises an InputError. Points below `min_likelihood` are ignored.
    """
    track_count = len(tracks.animal.names)
    sums = np.zeros((3, track_count))  # of 1, y and x
    if track_count == len(plate.wells):
        for codes, y, x in _iter_positions(iter_groups(tracks), min_likelihood):
            sums += [np.bincount(codes, weights, track_count) for weights in (None, y, x)]
    if sums[0].all():
        row, centre_y, max_dy = _fit_grid_axis(sums[1] / sums[0], plate.rows)
        column, centre_x, max_dx = _fit_grid_axis(sums[2] / sums[0], plate.columns)
        outlier_counts = np.zeros(2)
        for codes, y, x in _iter_positions(iter_groups(tracks), min_likelihood):
            outlier_counts += [
                np.sum(np.abs(y - centre_y[codes]) > max_dy),
                np.sum(np.abs(x - centre_x[codes]) > max_dx),
            ]
        row = plate.rows - 1 - row if tracks.y_direction == "up" else row
        wells = [plate.wells[index] for index in row * plate.columns + column]
        is_confined = outlier_counts.max() < _MAX_OUTLIER_FRACTION * sums[0].sum()
        if is_confined and len(set(wells)) == track_count:
            tracks.notes.append(
                "Tracks were assigned to wells by position, with A1 at the top left."
            )
            return wells
    raise InputError(
        f"{tracks.name}: its {track_count} tracks are not named as wells, and do not lie one in "
        f"each well of {plate}; set `arena` to tank, or name the tracks A1, A2 ..."
    )


def _iter_positions(
    groups: Iterable[Tracks], min_likelihood: float
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the animal codes, y and x of each group's valid points."""
    for group in groups:
        is_valid = np.isfinite(group.x + group.y)
        is_valid &= (group.x != group.y) | ~np.isin(group.x, SENTINELS)
        if group.likelihood is not None:
            is_valid &= ~(group.likelihood < min_likelihood)
        yield group.animal.codes[is_valid], group.y[is_valid], group.x[is_valid]


def _fit_grid_axis(means: np.ndarray, line_count: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Split the tracks by their `means` into `line_count` rows or columns of equal size.

    Return each track's line index, the centre of that line, and the maximum offset from it.
    """
    tracks_per_line = len(means) // line_count
    lines = means.argsort().argsort() // tracks_per_line
    centres = np.bincount(lines, means) / tracks_per_line
    pitch = np.diff(centres).mean() if line_count > 1 else np.inf
    return lines, centres[lines], _MAX_OFFSET_IN_PITCHES * pitch


def _select_box[T: ParsedTable](
    table: T,
    well_labels: Sequence[str],
    plate: Plate,
    part: str | None,
    request: Request,
    all_parts: bool,
) -> T:
    """Name the animals as the wells in `well_labels`, and select the box `part`."""
    parsed = parse_wells(well_labels, plate, request.settings.well_numbering)
    if invalid := [name for name, well in zip(table.animal.names, parsed, strict=True) if not well]:
        others = f" (nor {format_list(invalid[1:], 4)})" if invalid[1:] else ""
        raise InputError(
            f"{table.locate_first(table.animal.is_in(invalid[:1]))}: well {invalid[0]} is not on "
            f"{plate}{others}; correct it, or the `arena`"
        )
    wells = [well for well in parsed if well]
    boxes = list_boxes(well_labels, plate)
    box = _match_part(part, boxes) if part else boxes[0] if len(boxes) == 1 else None
    if box is None and (part or not all_parts):
        choices = boxes if boxes[1:] else list_parts(table) or boxes
        raise _create_part_error(table.name, part, choices, "boxes")
    names = [well.name if str(well.box) == box else f"{well.box}-{well.name}" for well in wells]
    table = replace(table, animal=table.animal.rename(names))
    if box and len(boxes) > 1:
        table = table.select(table.animal.is_in(plate.wells))
        table.notes.append(f"Box {box} was read, of the boxes {format_list(boxes)}.")
    if len(table.animal.names) < len(plate.wells):
        table.notes.append(f"The file has {len(table.animal.names)} of the wells of {plate}.")
    return table


def _match_part(part: str, names: Sequence[str]) -> str | None:
    """Return the one of `names` that `part` denotes: `box 2` matches 2, and `1` matches Trial 1."""

    def normalize_part(text: str) -> str:
        return re.sub(r"^(box|plate|trial)?[_-]?0*(?=.)", "", "".join(text.casefold().split()))

    matches = [name for name in names if normalize_part(name) == normalize_part(part)]
    return part if part in names else matches[0] if len(matches) == 1 else None


def _create_part_error(name: str, part: str | None, parts: Sequence[str], noun: str) -> InputError:
    """Return the error that lists `parts`, for a `part` that is missing or not one of them."""
    if not parts:
        return InputError(f"{name}: it has no boxes, plates or trials; leave `part` empty")
    problem = f"it has no part '{part}'" if part else f"it holds {len(parts)} {noun}"
    return InputError(f"{name}: {problem}; set `part` to one of {format_list(parts, 20)}")
