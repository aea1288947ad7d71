"""Detection of a file's container type and format from its content."""

from collections.abc import Iterator
from pathlib import Path

from danioflow.core.errors import InputError, format_list
from danioflow.io.spreadsheets import is_workbook, read_head
from danioflow.readers.model import Request
from danioflow.readers.names import FORMATS, normalize_format_name
from danioflow.readers.parquet import ParquetTable
from danioflow.readers.registry import ModuleReader
from danioflow.readers.resemblance import describe_unrecognised
from danioflow.readers.sidecars import find_export, remove_sidecars
from danioflow.readers.table import File
from danioflow.readers.text import TextTable
from danioflow.readers.workbook import iter_worksheets


def open_files(path: str | Path, head_only: bool) -> Iterator[File]:
    """Yield the file at `path`, or each worksheet if it is a workbook."""
    path, magic = Path(path), read_head(path, 64)
    if magic.startswith(b"\x93NUMPY"):
        yield File(path, "npy", head_only)
    elif magic.startswith(b"\x89HDF"):
        yield File(path, "hdf5", head_only)
    elif magic.startswith(b"PK") and (b".npy" in magic or path.suffix.lower() == ".npz"):
        yield File(path, "npz", head_only)
    elif magic.startswith(b"PAR1\x15"):
        yield ParquetTable(path, head_only)
    elif magic.startswith(b"{"):
        yield File(path, "json", head_only)
    elif is_workbook(magic):
        yield from iter_worksheets(path, head_only)
    else:
        yield TextTable(path, head_only)


def detect_format(file: File, request: Request) -> str | None:
    """Return the name of the first format whose reader recognises `file`, or None."""
    readers = {name: ModuleReader(name) for name in FORMATS}
    names = sorted(readers, key=lambda name: readers[name].DETECTION_ORDER)
    return next((name for name in names if readers[name].recognises(file, request)), None)


def iter_recognised_files(
    request: Request, head_only: bool, notes: list[str]
) -> Iterator[tuple[str, File]]:
    """Yield the format name and each file or worksheet of a recording, all of one format.

    Worksheets that are skipped are reported in `notes`.
    """
    specified = normalize_format_name(request.source.format) if request.source.format else None
    recording_format = specified
    for path in remove_sidecars(request.source.paths):
        skipped, has_match = [], False
        for file in open_files(path, head_only):
            file_format = _resolve_format(file, request, specified)
            if file_format is None or (has_match and file_format != recording_format):
                skipped.append(file)
            elif recording_format in (None, file_format):
                recording_format, has_match = file_format, True
                yield file_format, file
            else:
                raise InputError(
                    f"{file.name}: its format is {file_format}, but that of "
                    f"{request.source.paths[0]} is {recording_format}; "
                    "make `path` match the files of one recording only"
                )
        if not has_match:
            if not (specified and skipped):
                raise _create_unknown_format_error(path, skipped, request)
            yield specified, skipped.pop(0)  # so that the reader reports what it lacks
        if skipped:
            sheets = format_list(file.sheet for file in skipped)
            notes.append(f"These sheets of {Path(path).name} were not read: {sheets}.")


def _resolve_format(file: File, request: Request, specified: str | None) -> str | None:
    """Return the `specified` or else detected format, or None for an unrecognised worksheet."""
    if specified and file.sheet and not ModuleReader(specified).recognises(file, request):
        return None
    return specified or detect_format(file, request)


def _create_unknown_format_error(path: str, files: list[File], request: Request) -> InputError:
    if not files or (files[0].container == "table" and not any(files[0].rows)):
        return InputError(f"{path}: the file is empty")
    if export := find_export(path):
        return InputError(f"{path}: it is a sidecar file, which is read with {export.name}")
    description = describe_unrecognised(files[0], request)
    return InputError(f"{path}: its format is not recognised{description}")
