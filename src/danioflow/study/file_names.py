"""Validation of recording and analysis names, which become file and directory names."""

import ntpath
import os
import re
import unicodedata
from collections.abc import Collection

from danioflow.core.errors import describe_encoding_error

_FORBIDDEN = re.compile(r'[/\\:*?"<>|{}\x00-\x1f]|^\.|[. ]$')
_MAX_NAME_BYTES = 120  # leaves room for Snakemake's own file names
# Files that are siblings of the directories named after recordings or analyses.
_RESERVED = {
    "recordings": (
        *("animals.csv", "checks.csv", "lights.csv", "recordings.csv"),
        *("recordings.pdf", "recordings.png", "recordings.svg"),
    ),
    "endpoints": ("animals.csv", "definitions.csv", "table.log"),
}
# Recording NAME owns qc/NAME/, qc/NAME.html, check/NAME.png and check/NAME_plate_map.png.
_RECORDING_SUFFIXES = (".html", "_plate_map")


def find_name_errors(names: Collection[str], section: str) -> dict[str, str]:
    """Return an error message for each invalid one of `names`, by name.

    `section` is "recordings" or a section of analyses. Names that differ only in letter case
    collide on every operating system, so that studies and archives are portable.
    """
    first_by_key = {_normalize_name(name): name for name in reversed(list(names))}
    errors = {name: _find_name_error(name, section, first_by_key) for name in names}
    return {name: error for name, error in errors.items() if error}


def _find_name_error(name: str, section: str, first_by_key: dict[str, str]) -> str | None:
    key = _normalize_name(name)
    if forbidden := _FORBIDDEN.search(name):
        return f"'{name}' names result files, so it cannot have {forbidden[0]!r} there; rename it"
    if not 0 < len(name.encode()) <= _MAX_NAME_BYTES:
        return f"'{name[:30]}' names result files, so it needs 1 to {_MAX_NAME_BYTES} letters"
    if os.name == "nt" and ntpath.isreserved(name):
        return f"'{name}' names result files, and is a reserved file name on Windows; rename it"
    if key in _RESERVED.get(section, ()):
        return f"'{name}' collides with an output file of that name; rename it"
    if first_by_key[key] != name:
        return (
            f"'{name}' collides with '{first_by_key[key]}' on a case-insensitive file system; "
            "rename it"
        )
    for suffix in _RECORDING_SUFFIXES if section == "recordings" else ():
        if key.endswith(suffix) and (other := first_by_key.get(key.removesuffix(suffix))):
            return f"'{name}' collides with an output file of recording '{other}'; rename it"
    return describe_encoding_error(name)


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
