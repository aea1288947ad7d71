"""Readers for the tables that quality control writes."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from danioflow.tables import read_csv

_TEXT_COLUMNS = (
    *("flags", "stimulus", "seen_in", "verdict"),
    *("format", "length_unit", "activity_unit"),
)


def read_checks(path: str | Path) -> pd.DataFrame:
    """Return the quality-control table at `path`, with empty text cells as empty strings."""
    return read_csv(path, _TEXT_COLUMNS)


def read_checks_by_recording(paths: Iterable[str]) -> dict[str, pd.DataFrame]:
    """Return the tables at `paths`, by the name of their directory, which is their recording."""
    return {Path(path).parent.name: read_checks(path) for path in paths}
