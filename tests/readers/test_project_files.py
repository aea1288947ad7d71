"""SLEAP's project file, and ZebraZoom's results."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest

from danioflow import InputError, read_tracks
from danioflow.io import store
from danioflow.readers.formats import slp, zebrazoom
from danioflow.readers.identify import identify_recording

POSITIONS = np.arange(10.0, 22).reshape(3, 2, 2)  # by frame, animal and axis


@pytest.fixture
def tables(exports):
    return exports.build_slp_tables(POSITIONS)


@pytest.fixture
def read_slp(exports, tmp_path, tables):
    def write_and_read(format_id=1.2, videos=("video.mp4",), **options):
        paths = exports.write_slp_file(tmp_path / "a.slp", tables, 3, format_id, videos)
        return read_tracks(paths, fps=10, **options)

    return write_and_read


@pytest.mark.parametrize(("format_id", "offset"), [(1.0, -0.5), (1.2, 0), (3.0, 0)])
def test_slp_layouts_give_the_same_tracks(read_slp, monkeypatch, format_id, offset):
    monkeypatch.setattr(store, "CHUNK_ROWS", 4)
    table = read_slp(format_id)
    assert list(table.animal) == ["1"] * 3 + ["2"] * 3  # the third track is empty
    assert list(table.x) == list(POSITIONS[..., 0].T.ravel() + offset)
    assert set(table.heading) == {0}


def test_slp_hidden_and_unlikely_points_are_gaps(tables, read_slp):
    tables["pred_points"]["visible"][1] = False
    tables["pred_points"]["score"][[4, 9]] = 0.1  # a head and a centroid
    table = read_slp(min_likelihood=0.5)
    np.testing.assert_array_equal(table.x[:3], [np.nan, 14, np.nan])
    assert table.heading[:3].isna().all()


@pytest.mark.parametrize(("track", "source_row"), [(0, -1), (1, 4)])
def test_slp_user_instance_replaces_its_prediction(tables, read_slp, track, source_row):
    row = {"instance_type": 0, "skeleton": 0, "track": track, "from_predicted": source_row}
    for name, values in tables["instances"].items():
        tables["instances"][name] = np.append(values, row.get(name, 0)).astype(values.dtype)
    tables["frames"]["instance_id_end"][-1] += 1
    tables["points"] = {"x": [94.0, 90.0], "y": [5.0, 5.0], "visible": [True, True]}
    table = read_slp()
    expected = {("1", 90), ("2", 20)} if track == 0 else {("2", 90)}
    assert set(table[table.frame == 2][["animal", "x"]].itertuples(index=False)) == expected


def test_slp_videos_are_parts(tables, read_slp):
    tables["frames"]["video"][2], tables["frames"]["frame_idx"][2] = 1, 0
    table = read_slp(videos=("C:\\data\\before.mp4", "/data/after.mp4"), part="after")
    assert (list(table.x), list(table.frame)) == ([18, 20], [0, 0])


def test_slp_import_in_batches_equals_one_read(exports, tmp_path, run_import, monkeypatch):
    paths = exports.write_slp(tmp_path, exports.simulate_positions(30, 3, gap_fraction=0.4), 10)
    expected = read_tracks(paths, fps=10)
    monkeypatch.setattr(store, "CHUNK_ROWS", 8)
    table = run_import(paths, arena="tank", fps=10)[0].sort_values(["animal", "frame"])
    np.testing.assert_array_equal(
        table[["frame", "x", "heading"]], expected[["frame", "x", "heading"]]
    )


def test_slp_landmark_is_not_tracked(exports, tmp_path):
    tables = exports.build_slp_tables(np.linspace(100, 400, 60).reshape(30, 1, 2))
    tables["pred_points"] |= {axis: tables["pred_points"][axis].copy() for axis in "xy"}
    tables["pred_points"]["x"][1::2] = tables["pred_points"]["y"][1::2] = 50
    table = read_tracks(exports.write_slp_file(tmp_path / "a.slp", tables, 1), fps=10)
    assert table.x[0] == 104


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("track", -1, "run tracking in SLEAP"),
        ("track", 7, "refers to a track that the file lacks"),
        ("point_id_start", 11, "refers to a point that the file lacks"),
        ("skeleton", [0, 1] * 3, "several skeletons"),
    ],
)
def test_unusable_slp_instances_are_rejected(tables, read_slp, column, value, message):
    tables["instances"][column][:] = value
    with pytest.raises(InputError, match=message):
        read_slp()


def test_slp_past_its_limits_is_rejected(read_slp, monkeypatch):
    with pytest.raises(InputError, match=r"SLP format 4\.0 is not supported"):
        read_slp(4.0)
    monkeypatch.setattr(slp, "MAX_FRAMES", 2)
    with pytest.raises(InputError, match="3 frames are more than the limit of 2"):
        read_slp()


def build_bout(start=4, **fields):
    """Return a bout of a larva that faces +y."""
    tail = {"TailX_VideoReferential": [[5, 5]] * 2, "TailY_VideoReferential": [[2, 4]] * 2}
    head = {"HeadX": [5, 5], "HeadY": [8, 9], "Heading": [np.pi / 2] * 2}
    return {"BoutStart": start, "BoutEnd": start + 1} | head | tail | fields


@pytest.fixture
def write_results(write):
    return lambda wells, **fields: write(
        json.dumps({"wellPoissMouv": wells, "firstFrame": 4} | fields), "results_a.txt"
    )


def test_zebrazoom_exports_give_the_same_tracks(exports, tmp_path):
    xy = exports.simulate_positions(20, 2, gap_fraction=0.2)
    from_json, from_h5 = (
        read_tracks(write(tmp_path, xy, 50)).dropna(ignore_index=True)
        for write in (exports.write_zebrazoom_json, exports.write_zebrazoom_h5)
    )
    pd.testing.assert_frame_equal(from_json, from_h5)
    assert len(from_json) == np.isfinite(xy[..., 0]).sum()
    assert from_json.attrs["tanks"] == {"well0": "well0", "well1": "well1"}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, np.pi / 2),
        ({"Heading": [3 * np.pi / 2] * 2}, np.pi / 2),
        ({"TailX_VideoReferential": [[5, 0]] * 2, "TailY_VideoReferential": [[8, 0]] * 2}, np.nan),
    ],
    ids=["current", "older versions", "no tail"],
)
def test_zebrazoom_heading_is_from_tail_to_head(write_results, fields, expected):
    table = read_tracks(write_results([[[build_bout(**fields)]]]), fps=10)
    np.testing.assert_allclose(table.heading, expected)


def test_zebrazoom_rest_holds_the_position_and_lost_frames_are_gaps(write_results, run_import):
    lost = [build_bout(11, HeadX=[0], HeadY=[0]), build_bout(13, HeadX=[9, np.nan])]
    path = write_results(
        [[[build_bout(), build_bout(8, HeadX=[8, 9]), *lost], []]], firstFrame=3, lastFrame=15
    )
    table, info = run_import(path, arena="tank", fps=10)
    assert info.flags == {"well0_animal1": "empty"}
    table = table[table.animal == "well0_animal0"]
    np.testing.assert_array_equal(table.x, [5, 5, 5, 5, 5, 8, 9, 9, np.nan, np.nan, 9, np.nan, 9])
    assert list(table.frame[table.uncertain]) == [3, 6, 7, 10, 15]


def test_zebrazoom_h5_without_positions_between_bouts_is_rest(exports, tmp_path):
    (path,) = exports.write_zebrazoom_h5(tmp_path, np.arange(1.0, 11).reshape(5, 1, 2), 50)
    with h5py.File(path, "r+") as file:
        animal = file["dataForWell0/dataForAnimal0"]
        animal["dataPerFrame/HeadPos"][[1, 3]] = (np.nan, np.nan)
        animal.create_group("listOfBouts/bout0").attrs.update({"BoutStart": 2, "BoutEnd": 4})
    np.testing.assert_array_equal(read_tracks(path).x, [1, 1, 5, np.nan, 9])


def test_zebrazoom_calibration_is_from_the_results_or_their_config(
    write, write_results, run_import
):
    path = write_results([[[build_bout()]]], organization={"fps": 25}, videoPixelSize=0.5)
    assert identify_recording(path).needs_fps
    write('{"videoFPS": 100, "videoPixelSize": 0.1}', "configUsed.json")
    table, info = run_import(path, arena="tank")
    assert (info.fps, info.length_unit, list(table.y)) == (100, "mm", [4, 4.5])


def test_zebrazoom_wells_of_a_plate_are_named_by_position(write_results):
    corners = [{"topLeftX": x + y / 99, "topLeftY": y} for x in (0, 100, 200) for y in (99, 0)]
    path = write_results([[[build_bout()]]] + [[[]]] * 5, wellPositions=corners)
    table = read_tracks(path, fps=10, arena="plate6")
    assert table.animal.nunique() == 6
    assert table.dropna()[["animal", "x", "y"]].to_numpy().tolist() == [
        ["B1", 6, 107],
        ["B1", 6, 108],
    ]


def test_invalid_or_oversized_zebrazoom_results_are_rejected(write_results, monkeypatch):
    with pytest.raises(InputError, match="bout from frame 4 to 9 has 2 HeadX"):
        read_tracks(write_results([[[build_bout(BoutEnd=9)]]]), fps=10)
    with pytest.raises(InputError, match="spans 49,999,997 frames, but has only 2 positions"):
        read_tracks(write_results([[[build_bout()]]], lastFrame=5 * 10**7), fps=10)
    monkeypatch.setattr(zebrazoom, "MAX_JSON_BYTES", 100)
    with pytest.raises(InputError, match="bytes of JSON are more than the limit of 100"):
        read_tracks(write_results([[[build_bout()]]]), fps=10)
