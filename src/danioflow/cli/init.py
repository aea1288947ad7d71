"""`danioflow init`: a first config and sheets for the files in a directory."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath

from danioflow.cli.directory_scan import (
    SHEET_SUFFIXES,
    DirectoryScan,
    collect_labels,
    scan_directory,
)
from danioflow.cli.draft_analyses import draft_analyses
from danioflow.config.model import CONFIG_PATH
from danioflow.config.reference import format_reference
from danioflow.config.template import format_config
from danioflow.core.errors import format_list
from danioflow.io.spreadsheets import read_cells

# Each sheet's first columns, and those offered where the recordings give no rows.
_SHEETS = {
    "recordings": (["recording", "path", "arena"], []),
    "animals": (["recording", "animal"], ["genotype", "exclude"]),
    "events": (["time_s", "stimulus", "recording", "every_s"], []),
}
_UNUSED_WELLS = ("x", "-", "blank", "no fish")
_MAX_LISTED_FILES = 50  # for each reason for skipping


def draft_study(directory: Path) -> Iterator[str]:
    """Write the missing config and sheets in `directory`, and yield lines to print."""
    (directory / "config").mkdir(parents=True, exist_ok=True)
    sheets = {name: _find_sheet(directory, name) for name in _SHEETS}
    scan = scan_directory(directory, sheets.values())
    specified, analyses = _draft_settings(scan)
    files = {CONFIG_PATH: format_config({**sheets, **specified}, analyses)}
    for name, (columns, offered) in _SHEETS.items():
        rows = getattr(scan, name)
        files[sheets[name]] = _format_sheet(columns if rows else columns + offered, rows)
    files["config/README.md"] = f"# Settings and sheets\n\n{format_reference()}"
    written = []
    for name, text in files.items():
        try:
            with (directory / name).open("x", encoding="utf-8", newline="") as file:
                file.write(text)
            written.append(name)
            yield f"Wrote {directory / name}"
        except FileExistsError:
            yield f"Kept {directory / name} as it is"
    yield from _describe_scan(scan)
    remaining_steps = {
        name: steps
        for name, steps in _list_remaining_steps(scan, sheets, specified, analyses).items()
        if name in written
    }
    if sheets["recordings"] not in written:
        remaining_steps[sheets["recordings"]] = list(
            _list_unlisted_files(scan, directory, sheets["recordings"])
        )
    for name, steps in remaining_steps.items():
        if any(steps):
            yield "\n  - ".join([f"\nIn {name}:", *(str(step) for step in steps if step)])
    yield "\nThen: danioflow check"


def _find_sheet(directory: Path, sheet: str) -> str:
    """Return the relative path of the existing `sheet` in `directory`, or else its default."""
    names = [f"{prefix}{sheet}{suffix}" for prefix in ("config/", "") for suffix in SHEET_SUFFIXES]
    return next((name for name in names if (directory / name).is_file()), names[0])


def _format_sheet(first_columns: Sequence[str], rows: list[dict[str, str]]) -> str:
    text = io.StringIO()
    columns = dict.fromkeys([*first_columns, *(key for row in rows for key in row)])
    writer = csv.DictWriter(text, list(columns), delimiter="\t", lineterminator="\n")
    writer.writeheader()
    for row in rows:
        # A file's name must not run as a formula when the sheet is opened.
        paths = (key for key in ("path", "plate_map") if row.get(key, "").startswith((*"=+-@",)))
        writer.writerow(row | {key: f"./{row[key]}" for key in paths})
    return text.getvalue()


def _draft_settings(scan: DirectoryScan) -> tuple[dict[str, object], dict[str, dict[str, object]]]:
    """Return the top-level keys of the config, and the analyses that suit the recordings."""
    specified: dict[str, object] = {}
    rows = scan.list_animal_factors()
    labels = collect_labels(rows)
    # Among single-letter labels such as X and Y, X is a group and not an unused well.
    word_labels = (
        values for values in labels.values() if sum(len(label) > 1 for label in values) > 1
    )
    if unused := {
        label for values in word_labels for label in values if label.casefold() in _UNUSED_WELLS
    }:
        specified["empty_labels"] = ["empty", *sorted(unused)]
    if scan.matrix_follows_map:
        specified["import"] = {"matrix_wells": "plate_map"}
    if len(scan.measures) > 1:
        return specified, {}
    sections = ["endpoints"]
    if not scan.recordings or any(row["arena"] != "tank" for row in scan.recordings):
        sections.insert(0, "response")
    return specified, draft_analyses(
        [row for row in rows if unused.isdisjoint(row.values())], sections
    )


def _describe_scan(scan: DirectoryScan) -> Iterator[str]:
    names = format_list(row["recording"] for row in scan.recordings)
    yield f"\nRecordings found: {names or 'none'}"
    for row in scan.recordings:
        if row.get("plate_map"):
            yield f"Plate map of {row['recording']}, matched by file name: {row['plate_map']}"
    paths_by_reason = defaultdict(list)
    for path, reason in sorted(scan.skipped.items()):
        paths_by_reason[reason].append(path)
    for reason, paths in paths_by_reason.items():
        yield f"Skipped {format_list(paths, _MAX_LISTED_FILES)}: {reason}"


def _list_unlisted_files(scan: DirectoryScan, directory: Path, sheet: str) -> Iterator[str]:
    """Yield a step for each recording that was added since `sheet` was written."""
    cells = {PureWindowsPath(cell.strip()) for row in read_cells(directory / sheet) for cell in row}
    patterns = [cell for cell in cells if cell.suffix or "*" in cell.name]
    for raw_path in dict.fromkeys(row["path"] for row in scan.recordings):
        path = PureWindowsPath(raw_path)
        absolute_path = PureWindowsPath(directory.resolve(), path)
        if path not in cells and not any(map(absolute_path.match, map(str, patterns))):
            yield f"add a row for {raw_path}, which is not part of the study until then"


def _list_remaining_steps(
    scan: DirectoryScan,
    sheets: Mapping[str, str],
    specified: Mapping[str, object],
    analyses: Mapping[str, Mapping[str, object]],
) -> dict[str, list[object]]:
    """Return what the user has to do in each file. A step that does not apply is false."""
    compared = next(iter(analyses.values()), {}).get("compare")
    paired = {row.get("plate_map") for row in scan.recordings}
    unpaired = [path for path in scan.plate_maps if path not in paired]
    return {
        sheets["recordings"]: [
            *(scan.questions[:30] if scan.recordings else ["add a row for each recording"]),
            "" in paired and unpaired and f"name each plate's map (found: {format_list(unpaired)})",
            len(scan.recordings) > 1
            and "give recordings of the same larvae the same `plate`, in a column of that name",
        ],
        sheets["animals"]: [
            "review the factors that were copied from the recordings"
            if scan.animals
            else "give the groups that no plate map gives, and any exclusions"
        ],
        sheets["events"]: [
            "confirm the nights, which were taken to run from 14 to 24 h of the export's clock"
            if scan.events
            else "list the stimuli, such as light_off at 600 s"
        ],
        CONFIG_PATH: [
            f"{compared} is compared; change it if necessary"
            if compared
            else "set `compare` to the column of groups",
            (second := analyses.get("dose", {}).get("second_factor"))
            and f"each {second} has its own dose series (`second_factor`); if another column "
            "also divides the animals, choose its label with `where`",
            "empty_labels" in specified and "confirm that `empty_labels` mark unused wells",
            scan.matrix_follows_map
            and "confirm that the matrix's columns are the wells of its map, in ascending order",
            f"in use: {format_list(analyses)}; remove the # before another analysis to add it"
            if analyses
            else "the recordings differ in unit, so no analysis is in use yet; remove the # "
            "before one, and choose its recordings with `where`",
        ],
    }
