"""A format is accepted only on evidence, and a refusal says what the file resembles."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from danioflow import InputError, read_activity, read_tracks
from danioflow.core.recording import RecordingSource
from danioflow.readers.detection import detect_format, open_files
from danioflow.readers.identify import identify_recording
from danioflow.readers.model import Request
from danioflow.readers.names import FORMATS
from danioflow.readers.registry import ModuleReader
from danioflow.readers.settings import ImportSettings

ARENAS = st.sampled_from([None, "tank", "plate6", "plate12"])
# These general formats also fit the files of a specific one, which is detected first.
GENERAL_FORMATS = {"tracks", "wide_xy"}


def check_other_readers_reject(path, expected, arena):
    request = Request(RecordingSource((str(path),), arena), ImportSettings())
    file = next(open_files(path, head_only=False))
    accepting = {name for name in FORMATS if ModuleReader(name).recognises(file, request)}
    assert accepting - GENERAL_FORMATS <= {expected}
    assert detect_format(file, request) == (expected if accepting else None)


@settings(max_examples=4)
@given(st.integers(0, 10**6), st.integers(1, 4), ARENAS)
def test_no_other_reader_accepts_tracks(
    exports, tmp_path_factory, tracks_writer, seed, count, arena
):
    xy = exports.simulate_positions(20, count, seed, gap_fraction=0.1)
    path = tracks_writer(tmp_path_factory.mktemp("tracks"), xy, 25)[0]
    check_other_readers_reject(path, exports.TRACK_WRITERS[tracks_writer], arena)


@settings(max_examples=4)
@given(st.integers(0, 10**6), st.sampled_from([2, 6, 11, 12]), ARENAS)
def test_no_other_reader_accepts_activity(
    exports, tmp_path_factory, activity_writer, seed, count, arena
):
    values = exports.simulate_activity(12, count, seed)
    path = activity_writer(tmp_path_factory.mktemp("activity"), values, 1)[0]
    check_other_readers_reject(path, exports.ACTIVITY_WRITERS[activity_writer], arena)


def build_rows(*cells):
    return "".join(",".join(cells).format(n=n, x=500 + n) + "\n" for n in range(8))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,speed,area\n" + build_rows("{n}", "2", "30"), "speed, area .* `format` to matrix"),
        ("time,A1,A2,temperature\n" + build_rows("{n}", "2", "0", "28"), "columns temperature are"),
        ("time,x_fish1\n" + build_rows("{n}", "{x}"), "table of positions.*`columns`"),
        (" ,Area,X,Y,Slice\n" + build_rows("{n}", "9", "{x}", "3", "1"), "ImageJ"),
        (build_rows(*["{x}", "{x}.5", "0.9"] * 2), "set `format` to idtracker"),
        (build_rows(*["{x}", "{x}.5"] * 3), "table of positions, with 6 columns and no header"),
        (build_rows("0", "3", "1", "0", "7"), "5 columns and no header.*`?matrix_wells"),
    ],
    ids=["measures", "extra", "x", "imagej", "idtracker", "xy", "width"],
)
@pytest.mark.parametrize("arena", [None, "plate6"])
def test_refusal_says_what_the_table_resembles(write, text, message, arena):
    with pytest.raises(InputError, match=message) as caught:
        read_activity(write(text), bin_s=1, arena=arena)
    assert "truncated" not in str(caught.value).rpartition("table.csv")[2]


@pytest.mark.parametrize("header", ["x1,y1,x2,y2,score", "frame,x1,y1,x2,y2,class"])
def test_bounding_boxes_are_not_two_animals(write, header):
    path = write(f"{header}\n" + build_rows("{n}", *["{x}"] * header.count(",")))
    with pytest.raises(InputError, match="if each x and y is an animal"):
        read_tracks(path, fps=25)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("time,Fish 1,larva_2\n0,3,4\n1,5,6\n", {}),
        ("time,wt1,hom1\n0,3,4\n1,5,6\n", {}),
        ("time,Nemo,Dory\n0,3,4\n1,5,6\n", {"format": "matrix"}),
        ("3,4\n5,6\n", {"format": "matrix"}),
        ("3,4\n5,6\n", {"matrix_wells": ["A1", "B2"]}),
        ("3,4\n5,6\n", {"arena": "1x2"}),
    ],
)
def test_matrix_is_accepted_on_evidence(write, text, options):
    assert sorted(read_activity(write(text), bin_s=1, **options).activity) == [3, 4, 5, 6]


def test_sidecar_is_not_a_recording(write):
    write("time,x1,y1\n0,1,2\n", "trajectories.csv")
    with pytest.raises(InputError, match=r"sidecar file, which is read with trajectories\.csv"):
        read_activity(write("time,id_probabilities1\n0,1\n1,1\n", "id_probabilities.csv"))


def test_inspection_reports_the_problem_or_a_headerless_matrix(write):
    assert "`format` to matrix" in identify_recording(write("time,speed\n0,1\n1,2\n")).problem
    assert identify_recording(write(build_rows("0", "3", "1", "0", "7"))).headerless
