"""Wide tables of positions, the trackers that write them, and times as text."""

import datetime
import json

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from danioflow import InputError, read_tracks
from danioflow.io import store
from danioflow.readers import text
from danioflow.readers.clock_times import parse_clock_times
from danioflow.readers.identify import identify_recording

ANYMAZE_HEADER = "Time,Centre position X,Centre position Y\n"


def build_anymaze_text(*times):
    return ANYMAZE_HEADER + "".join(f"{time},{500 + n},300\n" for n, time in enumerate(times))


def test_wide_table_has_an_animal_for_each_pair_of_columns(write, run_import):
    path = write("FrameIndex,Fish0_x,Fish0_y,Fish1_x,Fish1_y\n1,10,20,110,40\n2,11,20,111,40\n")
    table, info = run_import(path, arena="tank", fps=10)
    assert (info.format, info.animals, info.tanks) == ("wide_xy", ("Fish0", "Fish1"), {})
    expected = [[0.1, 10, 20], [0.2, 11, 20], [0.1, 110, 40], [0.2, 111, 40]]
    assert table[["time_s", "x", "y"]].to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("header", "animals", "unit"),
    [
        ("fish1_x,fish1_y,fish2_x,fish2_y", ["fish1", "fish2"], "unknown"),
        ("X_A1,Y_A1,X_A2,Y_A2", ["A1", "A2"], "unknown"),
        (
            "Larva 1 X (mm),Larva 1 Y (mm),Larva 2 X (mm),Larva 2 Y (mm)",
            ["Larva 1", "Larva 2"],
            "mm",
        ),
        ("fish1X,fish1Y,fish2X,fish2Y", ["fish1", "fish2"], "unknown"),
        ("female.x,female.y,male.x,male.y", ["female", "male"], "unknown"),
        ("id1_x_px,id1_y_px,id2_x_px,id2_y_px", ["id1", "id2"], "px"),
    ],
)
def test_wide_column_spellings_are_read(write, header, animals, unit):
    table = read_tracks(write(f"time_ms,{header}\n0,1,2,3,4\n40,5,6,7,8\n"))
    assert (list(table.animal.unique()), table.attrs["unit"]) == (animals, unit)
    assert (list(table.x), list(table.time_s)) == ([1, 5, 3, 7], [0, 0.04] * 2)


def test_wide_body_parts_are_one_animal_with_a_heading(write):
    table = read_tracks(write("frame,head_x,head_y,body_x,body_y\n0,5,9,5,7\n1,6,7,4,7\n"), fps=1)
    assert (table.animal.nunique(), list(table.x)) == (1, [5, 4])
    assert list(table.heading) == pytest.approx([np.pi / 2, 0])


def test_wide_animals_may_have_body_parts(write):
    names = [f"fish{n}_{part}_{axis}" for n in (1, 2) for part in ("head", "tail") for axis in "xy"]
    table = read_tracks(write(f"frame,{','.join(names)}\n0,1,2,3,2,5,6,5,8\n"), fps=1)
    assert (list(table.animal), list(table.x)) == (["fish1", "fish2"], [1, 5])
    assert list(table.heading) == pytest.approx([np.pi, -np.pi / 2])


def test_numbered_arenas_are_separate_tanks_and_numbered_wells_are_wells(write):
    rows = "\n0,1,2,3,4\n"
    table = read_tracks(write("frame,arena1_x,arena1_y,arena2_x,arena2_y" + rows), fps=1)
    assert table.attrs["tanks"] == {"arena1": "arena1", "arena2": "arena2"}
    table = read_tracks(
        write("frame,well1_x,well1_y,well4_x,well4_y" + rows), fps=1, arena="plate6"
    )
    assert list(table.animal) == ["A1", "B1"]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("nemo_x,nemo_y,dory_x,dory_y", "nemo, dory may be animals or other points"),
        ("fish1_x,fish1_y,food_x,food_y", "may be animals or other points"),
        ("p1_x,p1_y,p2_x,p2_y", "p1, p2 may be animals or other points"),
        ("x_1,y_1,score,class", "1 may be animals or other points"),
        ("velocity_x,velocity_y,area,speed", "velocity may be animals or other points"),
        ("fish1_x,fish1_y,fish1_x,fish1_y", "two columns are named fish1_x"),
        ("fish1_x,fish1_y,fish2_x,fihs2_y", "fish2 has a column for x only"),
        ("fish1_x_mm,fish1_y_mm,fish2_x_cm,fish2_y_cm", "mixed units"),
    ],
)
def test_ambiguous_wide_columns_are_rejected(write, header, message):
    with pytest.raises(InputError, match=f"row 1: .*{message}"):
        read_tracks(write(f"frame,{header}\n0,1,2,3,4\n"), fps=1)


def test_wide_table_without_times_needs_its_format(write):
    path = write("fish1_x,fish1_y\n500,300\n501,300\n")
    with pytest.raises(InputError, match="not recognised"):
        read_tracks(path, fps=2)
    assert list(read_tracks(path, fps=2, format="wide_xy").time_s) == [0, 0.5]


@pytest.mark.parametrize(
    "times",
    [
        ("0:00:00.400", "0:00:00.440", "0:00:00.480"),
        ("00:00:00.4", " 0:00:00.44", '"0:00:00,480"'),
        ("0.40", "0.44", "0.48"),
    ],
)
def test_anymaze_times_are_seconds(write, run_import, times):
    table, info = run_import(write(build_anymaze_text(*times)), arena="tank")
    assert (info.format, info.fps, info.length_unit) == ("anymaze", 25, "unknown")
    assert (list(table.time_s), list(table.x)) == ([0.4, 0.44, 0.48], [500, 501, 502])


@settings(max_examples=25)
@given(st.lists(st.integers(0, 4 * 10**8), min_size=1, max_size=5), st.integers(0, 3))
def test_clock_times_round_trip(exports, milliseconds, decimals):
    expected = np.round(np.array(milliseconds) / 1000, decimals)
    cells = pa.array(["", *exports.format_clock_times(expected, decimals)])[1:]
    assert list(parse_clock_times(cells)) == list(expected)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (("0:00:01.0", "0:00:61.0"), "row 3: '0:00:61.0' is not a time"),
        (("00:01.4", "00:01.5"), "row 2: '00:01.4' .* a spreadsheet may drop their hours"),
        (("0:00:01.0", ""), "row 3: the time is missing"),
        (("23:59:59.9", "00:00:00.0"), "row 3: the time goes back, as a clock does at midnight"),
        (("01/02/2026 09:00:00", "01/02/2026 09:00:01"), "row 2: .* is not a date-time of the"),
        (
            ("2026-02-01 09:00:00", "2026-02-01 09:00:01", "2026-02-31 09:00:02"),
            "row 4: '2026-02-31",
        ),
    ],
)
def test_invalid_times_are_rejected_with_their_row(write, times, message):
    with pytest.raises(InputError, match=message):
        read_tracks(write(build_anymaze_text(*times)))


def test_date_times_count_from_the_first_row_across_blocks_and_offsets(write, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 30)
    times = (
        "2026-10-25T02:59:59.9600000+02:00",
        "2026-10-25T02:00:00+01:00",
        "2026-10-25T01:00:00.04Z",
    )
    path = write(build_anymaze_text(*times))
    assert list(read_tracks(path).time_s) == [0, 0.04, 0.08]
    with pytest.raises(InputError, match="counted from each file's first row"):
        read_tracks([path, write(build_anymaze_text(*times), "other.csv")])


@pytest.mark.parametrize("origin", [pd.Timestamp("2026-01-05 09:00"), pd.Timedelta(0)])
def test_typed_times_are_read_from_workbooks(tmp_path, origin):
    times = origin + pd.to_timedelta([0, 40, 80], "ms")
    if isinstance(origin, pd.Timedelta):
        times = [(datetime.datetime.min + time.to_pytimedelta()).time() for time in times]
    table = pd.DataFrame({"time": times, "fish1_x": 1.0, "fish1_y": 2.0})
    table.to_excel(tmp_path / "a.xlsx", index=False, engine="xlsxwriter")
    table.to_parquet(tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        assert list(read_tracks(path).time_s) == pytest.approx([0, 0.04, 0.08], abs=1e-4)


def test_irregular_sampling_is_no_gap_but_a_pause_is(write, run_import):
    times = np.cumsum([1, 0.033, 0.034, 0.067, 0.033, 0.033, 0.4, 0.033]).round(3)
    table, _ = run_import(write(build_anymaze_text(*times)), arena="tank")
    assert list(np.diff(table.frame)) == [1, 1, 1, 1, 1, 10, 1]
    assert list(table.time_s) == list(times)


def test_anymaze_heading_is_from_centre_to_head(write):
    header = ANYMAZE_HEADER.strip() + ",Head position X,Head position Y,In zone\n"
    table = read_tracks(write(header + "0,5,5,5,3,1\n1,#N/A,#N/A,#N/A,#N/A,0\n"))
    np.testing.assert_allclose(table[["x", "heading"]], [[5, -np.pi / 2], [np.nan, np.nan]])


def test_animalta_layouts_give_the_same_tracks_and_tanks(write):
    header = ";".join(f"{axis}_Arena{a}_Ind{i}" for a, i in ("00", "01", "10") for axis in "XY")
    wide = write(f"Frame;Time;{header}\n0;0.0;1;2;3;4;5;6\n1;0.04;7;8;9;10;11;12\n", "wide.csv")
    rows = ["0;0.0;0;0;1;2", "0;0.0;0;1;3;4", "0;0.0;1;0;5;6"]
    rows += ["1.0;0.04;0;Ind0;7;8", "1.0;0.04;0;Ind1;9;10", "1.0;0.04;1;Ind0;11;12"]
    expected, table = (
        read_tracks(wide),
        read_tracks(write("\n".join(["Frame;Time;Arena;Ind;X;Y", *rows]))),
    )
    pd.testing.assert_frame_equal(table, expected)
    assert table.attrs == expected.attrs
    assert list(table.attrs["tanks"].values()) == ["Arena0", "Arena0", "Arena1"]
    assert (table.attrs["fps"], table.attrs["unit"]) == (25, "px")


@pytest.mark.parametrize("fps", [29.97, 120, 240])
def test_animalta_frame_rate_is_exact_despite_rounded_times(exports, tmp_path, fps):
    paths = exports.write_animalta(tmp_path, exports.simulate_positions(900, 1), fps)
    assert read_tracks(paths).attrs["fps"] == fps


def test_animalta_times_that_fit_no_rate_need_fps(write):
    rows = "".join(f"{n};{n * n};1;2\n" for n in range(9))
    path = write("Frame;Time;X_Arena0_Ind0;Y_Arena0_Ind0\n" + rows)
    assert identify_recording(path).needs_fps
    assert read_tracks(path, fps=4).time_s.iloc[-1] == 2


def test_mapped_columns_keep_a_trackers_table_a_plain_one(write):
    path = write("Frame;Time;Arena;Ind;X;Y\n0;0;0;7;1;2\n1;0.04;0;7;1;2\n")
    table = read_tracks(path, columns={"animal": "Ind"})
    assert (table.attrs["format"], list(table.animal)) == ("tracks", ["7", "7"])


def test_animalta_head_and_tail_are_one_animal(write):
    header = ";".join(f"{axis}_Arena0_Ind0_{part}" for part in ("Head", "Tail") for axis in "XY")
    table = read_tracks(write(f"Frame;Time;{header}\n0;0;5;9;5;1\n1;0.04;NA;NA;NA;NA\n"))
    np.testing.assert_allclose(table[["y", "heading"]], [[9, np.pi / 2], [np.nan, np.nan]])


def test_bonsai_ignores_image_regions_and_numeric_timestamps(write):
    header = "Item1.RegionOfInterest.X,Item1.RegionOfInterest.Y,Item2.Centroid.X,Item2.Centroid.Y"
    path = write(f"{header},Item3.Timestamp\n0,0,5,6,900\n0,0,NaN,NaN,940\n0,0,7,8,980\n")
    assert identify_recording(path).needs_fps
    table = read_tracks(path, fps=10)
    np.testing.assert_array_equal(table[["time_s", "x"]], [[0, 5], [0.1, np.nan], [0.2, 7]])
    assert (table.attrs["unit"], table.heading.isna().all()) == ("px", True)


def test_bonsai_points_of_unknown_meaning_need_body_part(write):
    path = write("Item1.X,Item1.Y,Item2.X,Item2.Y\n1,2,3,4\n")
    with pytest.raises(InputError, match="Item1, Item2 may be animals or other points"):
        read_tracks(path, fps=1)
    assert list(read_tracks(path, fps=1, body_part="Item2").x) == [3]


def test_bonsai_centroids_are_separate_tanks(exports, tmp_path):
    table = read_tracks(exports.write_bonsai(tmp_path, exports.simulate_positions(5, 2), 25))
    assert len(set(table.attrs["tanks"].values())) == 2


def test_stytra_logs_give_the_same_tracks_heading_and_scale(
    exports, tmp_path, run_import, monkeypatch
):
    import hdf5plugin

    monkeypatch.setattr(store, "CHUNK_ROWS", 8)
    xy = exports.simulate_positions(12, 2, gap_fraction=0.2)
    paths = exports.write_stytra_csv(tmp_path, xy, 25) + exports.write_stytra_h5(tmp_path, xy, 25)
    with h5py.File(paths[1], "r+") as file:
        for name in ("data/block0_items", "data/block0_values"):
            file.create_dataset(name, data=file.pop(name)[()], **hdf5plugin.Blosc("blosclz"))
    calibration = {"mm_px": 0.2, "cam_to_proj": [[0.3, 0.4, 80], [-0.4, 0.3, 60]]}
    metadata = {"stimulus": {"calibration_params": calibration}, "other": float("nan")}
    (tmp_path / "120000_metadata.json").write_text(json.dumps(metadata))
    for path in paths:
        table, info = run_import(path, arena="tank")
        table = table.sort_values(["animal", "frame"])
        assert (info.length_unit, info.px_per_mm, info.fps) == ("mm", pytest.approx(10), 25)
        np.testing.assert_allclose(table.x, xy[..., 0].T.ravel() / 10)
        np.testing.assert_allclose(table.heading.dropna(), 0, atol=1e-3)  # the tail points to -x
