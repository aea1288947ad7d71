"""Finding the recordings and plate maps in a directory."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from glob import escape
from pathlib import Path

from danioflow.cli.recording_files import (
    FoundRecording,
    find_duplicate_exports,
    find_source_videos,
    name_recordings,
)
from danioflow.config.model import Config
from danioflow.core.errors import InputError
from danioflow.core.plates import STANDARD_PLATES, get_plate
from danioflow.core.recording import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from danioflow.core.well_labels import parse_wells
from danioflow.io.spreadsheets import normalize_column_name
from danioflow.readers.identify import (
    RecordingProperties,
    identify_recording,
    read_recording_factors,
)
from danioflow.study.animals import exclude_empty_wells, exclude_labelled_animals
from danioflow.study.labels import sort_labels
from danioflow.study.plate_maps import NOT_A_MAP, read_plate_map
from danioflow.tables import is_formula

_MAX_FILES = 500_000
SHEET_SUFFIXES = (".tsv", ".csv", ".txt", ".xlsx", ".xls", ".ods")
_OUTPUT_DIRECTORIES = ("results", "logs")
_STUDY_DIRECTORIES = (*_OUTPUT_DIRECTORIES, "config")
_DATE = re.compile(r"\d\d[-_.]\d\d[-_.]20\d\d|20\d\d[-_.]\d\d[-_.]\d\d")
_MAP_NAME = re.compile(r"map|geno|layout|plan", re.IGNORECASE)
_MAX_MAP_BYTES = 100_000
_MIN_FRAMES = 10  # fewer images in a directory are photographs, not a recording
_NOT_FACTORS = ("recording", "plate", "animal", "exclude", "role", "individual")

Cells = dict[str, str]
PlateMap = dict[str, Cells]  # the factors of each filled well of a 96-well plate


@dataclass
class DirectoryScan:
    """The drafted rows of the three sheets, and the other files. Paths are relative."""

    recordings: list[Cells] = field(default_factory=list)
    animals: list[Cells] = field(default_factory=list)
    events: list[Cells] = field(default_factory=list)
    plate_maps: dict[str, PlateMap] = field(default_factory=dict)
    measures: set[str] = field(default_factory=set)  # units or formats; an analysis needs one
    matrix_follows_map: bool = False
    questions: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by path

    def list_animal_factors(self) -> list[Cells]:
        """Return the non-empty factor cells of each animal of the drafted study."""
        maps = (self.plate_maps.get(row.get("plate_map", ""), {}) for row in self.recordings)
        return [
            {key: cell for key, cell in row.items() if cell and key not in _NOT_FACTORS}
            for row in [*(cells for wells in maps for cells in wells.values()), *self.animals]
        ]


def scan_directory(directory: Path, sheets: Collection[str] = ()) -> DirectoryScan:
    """Identify the files under `directory`, except `sheets`, which are the study's own."""
    scan = DirectoryScan()
    recordings = _find_recordings(scan, directory, sheets)
    duplicates = find_duplicate_exports(recordings)
    for path, preferred in duplicates.items():
        scan.skipped[path.as_posix()] = f"another export of {preferred.as_posix()}, which is listed"
    recordings = [recording for recording in recordings if recording.path not in duplicates]
    scan.questions += [
        f"{export.as_posix()} may hold the tracks of {video.as_posix()}; if so, keep one row"
        for export, video in find_source_videos(recordings).items()
    ]
    plates = [each.path for each in recordings if each.properties.arena != "tank"]
    for name, recording in zip(name_recordings(recordings), recordings, strict=True):
        _add_recording(scan, name, recording, plates)
    # A factor needs two values, and must not run as a formula when the sheet is opened.
    factors = [
        key
        for key, labels in collect_labels(scan.animals).items()
        if len(labels) > 1 and not any(map(is_formula, [key, *labels]))
    ]
    columns, rows = ("recording", "animal", *factors), scan.animals
    scan.animals = [
        {key: row.get(key, "") for key in columns} for row in rows if row.keys() & factors
    ]
    return scan


def _find_recordings(
    scan: DirectoryScan, directory: Path, sheets: Collection[str]
) -> list[FoundRecording]:
    """Return the recordings under `directory`, and add its plate maps and other files to `scan`."""
    consumed = {directory / sheet for sheet in sheets}
    images, recordings = defaultdict(list), []
    for name in _OUTPUT_DIRECTORIES:
        if (directory / name).is_dir():
            scan.skipped[f"{name}/"] = "danioflow writes there, so keep recordings elsewhere"
    for file in _list_files(directory):
        path, suffix = file.relative_to(directory), file.suffix.lower()
        if file in consumed:
            continue
        if suffix in VIDEO_SUFFIXES:
            recordings.append(FoundRecording(path.stem, path, [file], RecordingProperties("video")))
            continue
        if suffix in IMAGE_SUFFIXES:
            images[path.parent, file.suffix].append(path.as_posix())
            continue
        wells, map_problem = _try_read_plate_map(file)
        if wells:
            scan.plate_maps[path.as_posix()] = wells
        elif not (identity := identify_recording(file)).format or (
            map_problem and identity.problem
        ):
            reason = map_problem or identity.problem or "neither a recording nor a plate map"
            scan.skipped[path.as_posix()] = _strip_path(reason, file)
        elif (
            identity.sibling_glob
            and len(family := sorted(file.parent.glob(identity.sibling_glob))) > 1
        ):
            consumed.update(family)
            pattern = Path(escape(path.parent.as_posix()), identity.sibling_glob)
            stem = os.path.commonprefix([member.stem for member in family]).rstrip("_- .0")  # noqa: RUF071
            recordings.append(
                FoundRecording(stem or path.stem, pattern, family, identify_recording(family))
            )
        else:
            recordings.append(FoundRecording(path.stem, path, [file], identity))
    for (parent, suffix), frames in images.items():
        if len(frames) < _MIN_FRAMES:
            reason = f"a directory of frames has at least {_MIN_FRAMES} images"
            scan.skipped |= dict.fromkeys(frames, reason)
        else:
            pattern = Path(escape(parent.as_posix()), f"*{suffix}")
            identity = RecordingProperties("video", needs_fps=True)
            recordings.append(FoundRecording(parent.name or "images", pattern, [], identity))
    return recordings


def _strip_path(problem: str, file: Path) -> str:
    """Return the first line of `problem` without the leading `file`, so that reasons can repeat."""
    return problem.partition("\n")[0].removeprefix(str(file)).lstrip(":, ")


def _list_files(directory: Path) -> list[Path]:
    """Return the files under `directory` in natural order, except hidden and study files."""
    files: list[str] = []
    for parent, subdirectories, names in os.walk(directory):
        skipped = _STUDY_DIRECTORIES if Path(parent) == directory else ()
        subdirectories[:] = [
            name for name in subdirectories if not name.startswith(".") and name not in skipped
        ]
        files += [str(Path(parent, name)) for name in names if not name.startswith((".", "~$"))]
        if len(files) > _MAX_FILES:
            raise InputError(
                f"{directory} holds over {_MAX_FILES:,} files; name the study's own directory"
            )
    return [Path(file) for file in sort_labels(files) if Path(file).is_file()]


def _add_recording(
    scan: DirectoryScan, stem: str, recording: FoundRecording, plates: Sequence[Path]
) -> None:
    """Add the rows, events and animals of `recording` to `scan`, a row for each of its parts.

    `plates` are the paths of all recordings that may have a plate map.
    """
    path, files, identity = recording.path.as_posix(), recording.files, recording.properties
    row = {"path": path, "arena": identity.arena or ""}
    if scan.plate_maps and identity.arena != "tank":
        row["plate_map"] = (
            "" if identity.parts else _match_plate_map(recording.path, scan.plate_maps, plates)
        )
    wells = scan.plate_maps.get(row.get("plate_map", ""), {})
    if identity.headerless and len(wells) == identity.animal_count:
        scan.matrix_follows_map = True
        row["arena"] = ""  # 24 columns may be a part of any plate
    # Only a 96-well plate has rows G and H, whether the map names or numbers its wells.
    if any(well[0] in "GH" for well in wells) and not row["arena"]:
        row["arena"] = "plate96"
    is_missing = {
        "arena": not row["arena"],
        "fps": identity.needs_fps,
        "bin_s": identity.needs_bin_s,
    }
    if missing_columns := [column for column, missing in is_missing.items() if missing]:
        scan.questions.append(
            f"{path} ({identity.format}): fill in {' and '.join(missing_columns)}"
        )
    if identity.problem and not identity.headerless:
        scan.questions.append(
            f"{path} ({identity.format}): {_strip_path(identity.problem, files[0])}"
        )
    if (
        not wells
        and (plate := get_plate(identity.arena))
        and identity.animal_count % len(plate.wells)
    ):
        scan.questions.append(f"{path}: some wells are missing, so confirm its arena")
    scan.measures.add(identity.unit or str(identity.format))

    factors = read_recording_factors(files) if files and identity.format != "video" else {}
    names = {row["recording"].casefold() for row in scan.recordings}
    for part in identity.parts or ("",):
        base = re.sub(r"[^\w+.-]+", "_", f"{stem[:45]}_{part[:15]}").strip("._").lstrip("+-")
        name, count = (base := base or "recording"), 1
        while name.casefold() in names:
            name = f"{base}_{(count := count + 1)}"
        names.add(name.casefold())
        name_cell = {"recording": name}
        scan.recordings.append(
            name_cell | row | ({"part": part} if part else {}) | dict.fromkeys(missing_columns, "")
        )
        scan.events += [name_cell | event for event in identity.events]
        scan.animals += [
            {normalize_column_name(key): cell for key, cell in cells.items()}
            | name_cell
            | {"animal": animal}
            for (animal_part, animal), cells in factors.items()
            if animal_part == part or not part
        ]


def collect_labels(rows: Iterable[Cells]) -> dict[str, set[str]]:
    """Return the non-empty labels of each factor column of `rows`."""
    labels = defaultdict(set)
    for row in rows:
        for key, cell in row.items():
            if cell and key not in _NOT_FACTORS:
                labels[key].add(cell)
    return labels


def _try_read_plate_map(file: Path) -> tuple[PlateMap, str]:
    """Return the filled wells of `file`, if any, and its error if it is an invalid plate map."""
    plate, defaults = STANDARD_PLATES["plate96"], Config(recordings="")
    if file.suffix.lower() not in SHEET_SUFFIXES or file.stat().st_size > _MAX_MAP_BYTES:
        return {}, ""
    try:
        rows = read_plate_map(str(file), plate, defaults.plate_map_column).rows
    except InputError as error:
        is_map = "grid" in str(error) and NOT_A_MAP not in str(error)
        return {}, str(error) if is_map or _MAP_NAME.search(file.stem) else ""
    wells = parse_wells([row.values.animal for row in rows], plate)
    if not all(wells) or len(set(wells)) < len(wells):
        problem = "as a plate map, it repeats a well or has one that is not on a 96-well plate"
        return {}, problem if _MAP_NAME.search(file.stem) else ""
    rows = exclude_empty_wells(rows, defaults.empty_labels)
    marked = zip(wells, exclude_labelled_animals(rows, defaults.plate_map_column), strict=True)
    return {well.name: row.cells for well, row in marked if well and row.cells}, ""


def _match_plate_map(path: Path, maps: dict[str, PlateMap], plates: Sequence[Path]) -> str:
    """Return the only map of the only plate, or one whose name has only numbers that `path` has.

    Maps in the directory of `path` take precedence, and those beside other `plates` are theirs.
    """
    other_directories = {plate.parent for plate in plates} - set(path.parents)
    names = [name for name in maps if Path(name).parent not in other_directories]
    if path.parent.parts and (
        local := [name for name in names if Path(name).parent == path.parent]
    ):
        names, plates = local, [plate for plate in plates if plate.parent == path.parent]

    def extract_numbers(path: str) -> set[str]:
        tokens = re.findall(r"\d+[A-Z]?", _DATE.sub("", Path(path).stem))
        return {token.lstrip("0") for token in tokens}

    named = [
        name
        for name in names
        if extract_numbers(name) and extract_numbers(name) <= extract_numbers(path.name)
    ]
    candidates = named or (names if len(plates) == 1 else [])
    # A wrong map gives wrong groups, so an uncertain match is left to the user.
    return (
        candidates[0]
        if candidates and all(maps[name] == maps[candidates[0]] for name in candidates)
        else ""
    )
