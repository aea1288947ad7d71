"""The `Reader` protocol, and the signatures of the public read functions."""

import inspect
import sys
from typing import get_protocol_members

import pytest

from danioflow import read_activity, read_tracks
from danioflow.readers import detection, formats, registry
from danioflow.readers.identify import identify_recording, read_recording_factors
from danioflow.readers.names import FORMATS
from danioflow.readers.registry import Reader

# The example in the released docs/formats.md. It must keep working unchanged.
RELEASED_EXAMPLE = '''
"""MyTracker's table: image, fish, cx, cy. In pixels."""

from danioflow.readers.model import Request, Tracks
from danioflow.readers.table import File

_NEEDED = (["image"], ["fish"], ["cx"], ["cy"])


def recognises(file: File, request: Request) -> bool:
    return file.header(*_NEEDED) is not None


def read(file: File, request: Request) -> Tracks:
    header = file.need_header(*_NEEDED)
    frame, fish, x, y = (header.need(*names) for names in _NEEDED)
    table = file.columns(header.start, len(header.cells), [frame, x, y], [fish])
    return Tracks(
        animal=table.labels[fish],
        frame=table.numbers[frame],
        x=table.numbers[x],
        y=table.numbers[y],
        unit="px",
        where=table.where,
    )
'''
EXAMPLE_TABLE = "image,fish,cx,cy\n0,f1,1,2\n1,f1,3,4\n"


@pytest.fixture
def install_format(tmp_path, write, monkeypatch):
    """A function that adds its source code as the format `mytracker`."""
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    monkeypatch.setattr(detection, "FORMATS", (*FORMATS, "mytracker"))
    yield lambda source_code: write(source_code, "mytracker.py")
    del sys.modules["danioflow.readers.formats.mytracker"], formats.mytracker


@pytest.mark.parametrize("name", FORMATS)
def test_public_functions_of_a_format_match_the_protocol(name):
    module = registry.import_format_module(name)
    functions = {
        key: function
        for key, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not key.startswith("_")
    }
    assert {"recognises"} <= functions.keys() <= get_protocol_members(Reader)
    assert len(functions.keys() & {"read", "read_batches", "read_run"}) == 1
    for key, function in functions.items():
        expected = list(inspect.signature(getattr(Reader, key)).parameters)
        assert ["self", *inspect.signature(function).parameters] == expected


def test_released_example_reader_works_with_default_members(install_format, write, run_import):
    install_format(RELEASED_EXAMPLE)
    path = write(EXAMPLE_TABLE)
    table, info = run_import(path, arena="tank", fps=10)
    assert table[["time_s", "x", "y"]].to_numpy().tolist() == [[0, 1, 2], [0.1, 3, 4]]
    assert (info.format, info.animals, info.length_unit) == ("mytracker", ("f1",), "px")
    identity = identify_recording(path)
    assert (identity.format, identity.sibling_glob, identity.events) == ("mytracker", None, ())
    assert read_recording_factors([path]) == {}


@pytest.mark.parametrize("member", ["recognises", "read"])
def test_format_without_a_required_member_raises_a_type_error(install_format, write, member):
    install_format(RELEASED_EXAMPLE.replace(f"def {member}(", "def misspelled("))
    with pytest.raises(TypeError, match=f"must define `{member}`"):
        read_tracks(write(EXAMPLE_TABLE), fps=10)


@pytest.mark.parametrize(("function", "rate"), [(read_tracks, "fps"), (read_activity, "bin_s")])
def test_public_signatures_can_be_inspected(function, rate):
    expected = ["path", rate, "format", "part", "arena", "settings"]
    assert list(inspect.signature(function).parameters) == expected
