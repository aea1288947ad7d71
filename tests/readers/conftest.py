import runpy
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pyarrow as pa
import pytest

from danioflow.core.recording import RecordingSource
from danioflow.readers.api import import_recording
from danioflow.readers.settings import ImportSettings

_EXPORTS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "exports.py"))


def pytest_generate_tests(metafunc):
    writers = {
        "tracks_writer": _EXPORTS["TRACK_WRITERS"],
        "activity_writer": _EXPORTS["ACTIVITY_WRITERS"],
    }
    binary = ("h5", "json", "npy", "npz", "parquet", "slp", "xlsx")
    for argument, candidates in list(writers.items()):
        writers[f"text_{argument}"] = [
            writer for writer in candidates if not writer.__name__.endswith(binary)
        ]
    for argument in writers.keys() & metafunc.fixturenames:
        metafunc.parametrize(argument, list(writers[argument]), ids=_EXPORTS["get_export_name"])


@pytest.fixture(scope="session")
def exports():
    """The writers of all formats in benchmarks/exports.py."""
    return SimpleNamespace(**_EXPORTS)


@pytest.fixture(scope="session")
def run_import():
    """A function that imports as the workflow does, and returns the written table and the Info."""

    def import_paths(paths, settings=None, **source):
        written = []

        def write_table(chunks):
            written.append(pa.concat_tables(chunks))

        paths = tuple(map(str, paths if isinstance(paths, list) else [paths]))
        info = import_recording(
            RecordingSource(paths, **source),
            settings or ImportSettings(),
            write_table,
            write_table,
        )
        (table,) = written
        return pd.DataFrame(table.to_pandas()), info

    return import_paths


@pytest.fixture
def write(tmp_path):
    def write_text(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_text
