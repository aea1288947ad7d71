"""Each tool's own conventions: missing values, axes, scales, rounded times, arenas and heading."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from danioflow import InputError, read_activity, read_tracks
from danioflow.core.recording import RecordingSource
from danioflow.io import store
from danioflow.quality.figures.trajectories import draw_trajectories
from danioflow.readers.api import import_recording
from danioflow.readers.settings import ImportSettings
from danioflow.readers.sidecars import append_sidecars

DATA = Path(__file__).parent / "data"
IDTRACKERAI_EXPORTS = [
    "trajectories.h5",
    "trajectories.parquet",
    "trajectories_tidy.csv",
    "trajectories_csv/trajectories.csv",
]


def compute_path_length(table):
    points = table[["x", "y"]].to_numpy()
    return np.nansum(np.hypot(*np.diff(points, axis=0).T))


def write_table(write, x, y):
    rows = (f"a,{frame},{a},{b}\n" for frame, (a, b) in enumerate(zip(x, y, strict=True)))
    return write("animal,frame,x,y\n" + "".join(rows))


def test_zebrabox_bins_without_a_detected_animal_are_gaps(run_import):
    table, info = run_import(DATA / "zebrabox_undetected_bins/plate.xls", arena="plate24")
    np.testing.assert_array_equal(table.activity, [0, 0, np.nan, np.nan])
    assert (info.flags, info.missing) == ({"A2": "empty"}, 0)


def test_zebrabox_raw_baseline_of_one_is_no_movement():
    table = read_activity(DATA / "zebrabox_raw_baseline_one/box_raw_0001.xls", arena="plate96")
    assert list(zip(table.animal, table.activity, strict=True)) == [
        *[("A1", 0), ("A1", 0)],
        *[("A2", 25), ("A2", 0)],
    ]


@pytest.mark.parametrize(
    ("writer", "measures"),
    [
        ("zebrabox_text", {"burdur": "s", "middur": "s"}),
        ("zebrabox_xlsx", {"small_distance": "mm", "large_distance": "mm"}),
    ],
)
def test_zebrabox_measures_are_stored_and_read_again(exports, tmp_path, writer, measures):
    values = exports.simulate_activity(6, 3)
    (path,) = getattr(exports, f"write_{writer}")(tmp_path, values, 60)
    info = import_recording(
        RecordingSource((str(path),), "plate96"),
        ImportSettings(),
        None,
        lambda chunks: store.write_chunks(tmp_path / "a.parquet", chunks, store.ACTIVITY_SCHEMA),
    )
    table = read_activity(tmp_path / "a.parquet")
    assert info.measures == table.attrs["measures"] == measures
    assert table.attrs["unit"] == info.activity_unit
    quarter = table["burdur" if "burdur" in measures else "large_distance"]
    np.testing.assert_allclose(quarter, np.round(values.T.ravel() / 4, 1))


@pytest.fixture
def arena_paths(exports, tmp_path):
    """EthoVision's files of three arenas, of which the last has two subjects."""
    names = [("Arena 1", "F1"), ("Arena 2", "F1"), ("Arena 3", "F1"), ("Arena 3", "F2")]
    xy = exports.simulate_positions(20, 4)
    return [
        exports.write_ethovision_file(
            tmp_path / f"{index}.txt",
            exports.build_ethovision_rows(xy[:, index], 25, arena, subject=subject),
        )
        for index, (arena, subject) in enumerate(names)
    ]


def test_ethovision_arenas_are_separate_tanks(arena_paths, run_import):
    _, info = run_import(arena_paths, arena="tank")
    assert list(info.tanks.values()) == ["Arena 1", "Arena 2", "Arena 3", "Arena 3"]
    assert [info.list_tank_mates(name) for name in info.animals] == [
        *[[], []],
        *[["Arena 3 F2"], ["Arena 3 F1"]],
    ]
    assert read_tracks(arena_paths).attrs["tanks"] == info.tanks
    assert run_import(arena_paths[2:], arena="tank")[1].tanks == {}


def test_toxtrac_arenas_and_an_arena_column_are_separate_tanks(write, run_import):
    rows = "".join(f"{n}\t{arena}\t1\t1.5\t{n}\t1\n" for arena in (0, 1) for n in range(9))
    assert run_import(write(rows), arena="tank", fps=1)[1].tanks == {"1-1": "1", "2-1": "2"}
    path = write("animal,arena,frame,x,y\na,L,0,1,2\nb,R,0,5,2\n")
    assert read_tracks(path, fps=1).attrs["tanks"] == {"a": "L", "b": "R"}


def test_stored_tracks_carry_their_unit_rate_axes_and_tanks(arena_paths, tmp_path, run_import):
    path = tmp_path / "tracks.parquet"
    info = import_recording(
        RecordingSource(tuple(map(str, arena_paths)), "tank"),
        ImportSettings(),
        lambda chunks: store.write_chunks(path, chunks, store.TRACKS_SCHEMA),
        None,
    )
    again = run_import(path, arena="tank")[1]
    assert (again.length_unit, again.fps, again.y_direction) == ("mm", 25, "up")
    assert again.tanks == info.tanks


def test_tracks_stored_without_heading_get_nan(tmp_path):
    columns = {"animal": ["a"], "frame": [0], "time_s": [0.0], "x": [1.0], "y": [2.0]}
    pq.write_table(pa.table(columns | {"uncertain": [False]}), tmp_path / "a.parquet")
    (chunk,) = store.read_chunks(tmp_path / "a.parquet")
    assert chunk.schema == store.TRACKS_SCHEMA and np.isnan(chunk["heading"]).all()
    assert read_tracks(tmp_path / "a.parquet", fps=1).heading.isna().all()


@pytest.mark.parametrize(("setting", "direction"), [(None, "up"), ("down", "down")])
def test_ethovision_is_drawn_with_y_up(run_import, setting, direction):
    path, settings = DATA / "ethovision_y_axis/track.txt", ImportSettings(y_direction=setting)
    table, info = run_import(path, settings, arena="tank")
    assert (info.y_direction, table.y.iloc[0], table.y.iloc[-1]) == (direction, -50, 50)
    figure, _ = draw_trajectories([pa.table(table)], info)
    assert figure.axes[0].yaxis_inverted() == (direction == "down")


def test_wells_are_assigned_from_the_top_when_y_points_up(exports, tmp_path):
    wells = np.array([[x, y] for y in (0, 100) for x in (0, 100, 200)])
    xy = exports.simulate_positions(30, 6) + wells
    paths = exports.write_idtrackerai_h5(tmp_path, xy, 25)
    table = read_tracks(paths, arena="plate6", y_direction="up")
    np.testing.assert_allclose(table.x[table.animal == "A1"], xy[:, 3, 0])


def test_ethovision_activity_column_is_read_by_sample_or_in_bins(run_import):
    path = DATA / "daniovision_activity_column/A1.txt"
    table = read_activity(path)
    assert (list(table.activity), table.attrs["unit"]) == ([0, 0.1, 0.2], "%")
    assert (list(table.start_s), list(table.width_s)) == ([0, 0.04, 0.08], [0.04] * 3)
    settings = ImportSettings(ethovision_measure="activity")
    table, info = run_import(path, settings, arena="plate96", bin_s=0.08)
    assert (list(table.activity), list(table.width_s)) == ([0.05, 0.2], [0.08, 0.04])
    assert (info.animals, info.length_unit) == (("A1",), None)
    assert list(read_tracks(path).x) == [1, 1, 1]


def test_ethovision_activity_without_positions_needs_no_setting(write, run_import):
    text = "Number of header lines:;4\nArena name;B2\nTrial time;Recording time;Activity\ns;s;%\n"
    table, info = run_import(write(text + "0;0;1.5\n0.5;0.5;-\n"), arena="plate24")
    np.testing.assert_array_equal(table.activity, [1.5, np.nan])
    assert (info.format, info.animals, info.bin_s) == ("ethovision", ("B2",), 0.5)


def test_deeplabcut_never_follows_a_static_landmark(write):
    table = read_tracks(DATA / "deeplabcut_landmark_followed/fish.csv", fps=1)
    assert table.groupby("animal").x.first().to_dict() == {"fish1": 10, "fish2": 110}
    path = DATA / "deeplabcut_landmark_followed/corners_first.csv"
    assert list(read_tracks(path, fps=1).x) == [10, 11, 12]
    assert list(read_tracks(write(path.read_text().replace("tl", "center")), fps=1).x) == [
        10,
        11,
        12,
    ]
    with pytest.raises(InputError, match=r"tl does not move.*`body_part`.*p1"):
        read_tracks(write(path.read_text().replace("nose", "p1")), fps=1)


def test_deeplabcut_landmark_is_found_after_a_long_rest(write):
    header = (DATA / "deeplabcut_landmark_followed/corners_first.csv").read_text().splitlines()[:3]
    rows = [f"{n},{5 + n % 2},5,1,{max(n, 500)},20,1" for n in range(900)]
    assert read_tracks(write("\n".join([*header, *rows, ""])), fps=1).x.max() == 899


@pytest.mark.parametrize("cutoff", [None, 0, 0.4])
def test_deeplabcut_padding_is_missing_at_any_cutoff(write, cutoff):
    text = (DATA / "dlc_padding/videoDLC.csv").read_text()
    path = write(text.replace("0.5", "0.9") if cutoff is None else text)
    assert compute_path_length(read_tracks(path, fps=25, min_likelihood=cutoff)) == 89


def test_repeated_origin_is_missing(run_import):
    table, info = run_import(DATA / "zero_coordinates_as_missing/zero.csv", arena="tank", fps=25)
    assert compute_path_length(table) == 188
    assert info.notes == ("10 positions of (0, 0) or (-1, -1) were read as gaps.",)


@pytest.mark.parametrize(
    ("x", "y", "gap_count"),
    [
        ([90, 91, -1, 93, 94], [50, 50, -1, 50, 50], 1),
        ([90, 90, 0, 0, 90], [50, 50, 0, 0, 50], 2),
        ([0, 0, 0], [0, 0, 0], 3),
        ([2, 1, 0, 0, 0, -1, -2], [2, 1, 0, 0, 0, -1, -2], 0),  # through the centre of a well
    ],
)
def test_origin_is_a_gap_only_if_it_is_reached_by_jumps(write, x, y, gap_count):
    assert read_tracks(write_table(write, x, y), fps=1).x.isna().sum() == gap_count


def test_sleap_axes_follow_the_dims_attribute():
    table = read_tracks(DATA / "sleap_standard_axis_order/pair.analysis.h5", fps=1)
    assert table.animal.value_counts().to_dict() == {"fish1": 4, "fish2": 4}


def test_sleap_csv_and_h5_give_the_same_body_part_and_heading():
    csv, h5 = (
        read_tracks(DATA / f"sleap_node_order/video.analysis.{s}", fps=1) for s in ("csv", "h5")
    )
    pd.testing.assert_frame_equal(csv, h5)
    assert (csv.x[0], csv.heading[0]) == (100, pytest.approx(np.arctan2(-2, -20)))


def test_sleap_instances_without_a_track(write, run_import):
    table, info = run_import(DATA / "sleap_stray_track/fish.csv", arena="tank", fps=1)
    assert (len(info.animals), list(table.x)) == (1, list(range(20)))
    path = DATA / "sleap_untracked_instances_message/pair.csv"
    with pytest.raises(InputError, match="run tracking in SLEAP"):
        run_import(path, arena="tank", fps=1)
    tracked = "".join(f"a,{frame},0.9,5,1,0.9\n" for frame in range(9))
    table = read_tracks(write(path.read_text() + tracked), fps=1)
    assert (len(table), table.attrs["notes"]) == (
        9,
        ["4 instances that have no track were excluded."],
    )


@pytest.mark.parametrize("has_timestamp", [True, False])
@pytest.mark.parametrize("fps", [60, 120])
def test_trex_times_with_two_decimals_give_even_intervals(write, fps, has_timestamp):
    text = (DATA / f"trex_csv_rounding/video{fps}_id0.csv").read_text()
    table = read_tracks(write(text if has_timestamp else text.replace("timestamp", "other")))
    np.testing.assert_allclose(np.diff(table.time_s), 1 / fps)


def test_short_trex_file_without_timestamps_gives_the_exact_rate(write):
    lines = (DATA / "trex_csv_rounding/video120_id0.csv").read_text().splitlines(True)[:30]
    assert read_tracks(write("".join(lines).replace("timestamp", "other"))).attrs["fps"] == 120


def test_trex_1_stores_cm_and_rejects_a_pixel_scale(run_import):
    path = DATA / "trex_v1_scale/video_fish0.npz"
    assert read_tracks(path).attrs["unit"] == "cm"
    assert compute_path_length(run_import(path, arena="tank")[0]) == 156.25
    with pytest.raises(InputError, match="30 cm wide, so `px_per_mm` does not apply"):
        run_import(path, arena="tank", px_per_mm=5)


@pytest.mark.parametrize("reverse", [False, True])
def test_trex_individual_without_rows_is_empty(run_import, reverse):
    paths = sorted((DATA / "trex_header_only_file").iterdir(), reverse=reverse)
    table, info = run_import(paths, arena="tank")
    assert (list(table.x), info.fps, info.flags) == ([10, 20], 25, {"1": "empty"})
    assert list(read_tracks(paths).x) == [1, 2]


@pytest.mark.parametrize("name", IDTRACKERAI_EXPORTS)
def test_idtrackerai_exports_give_the_same_tracks(run_import, name):
    directory = DATA / "idtrackerai_tidy_and_scale"
    table, expected = read_tracks(directory / name), read_tracks(directory / "trajectories.h5")
    pd.testing.assert_frame_equal(table, expected, atol=1e-3)
    assert (list(table.animal.unique()), table.uncertain.sum()) == (["1", "2"], 40)
    assert table.attrs == expected.attrs and "`length_unit` is 0.05" in table.attrs["notes"][0]
    paths = list(append_sidecars([str(directory / name)]))
    stored, info = run_import(paths, ImportSettings(length_unit="cm"), arena="tank")
    assert (info.length_unit, info.px_per_mm, info.fps) == ("mm", 0.005, 25)
    assert stored.x[0] == pytest.approx(table.x[0] / 0.005)


@pytest.mark.parametrize(("individual", "expected"), [("0", "1"), ("7", "7"), ("male", "male")])
def test_only_individuals_numbered_from_zero_are_idtrackerai(write, individual, expected):
    path = write(f"frame,time,individual,x,y,probability,note\n0,0,{individual},1,2,1,a\n")
    assert list(read_tracks(path, fps=1).animal) == [expected]


def test_idtrackerai_csv_of_one_animal_equals_its_h5():
    directory = DATA / "idtrackerai_single_csv"
    table = read_tracks(sorted((directory / "trajectories_csv").iterdir()))
    pd.testing.assert_frame_equal(table, read_tracks(directory / "trajectories.h5"), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("attributes.json", "{", "attributes.json: .* damaged"),
        ("id_probabilities.csv", "time,id_probabilities1\n0,1\n", "it has 1 frames"),
    ],
)
def test_invalid_idtrackerai_sidecar_is_named(tmp_path, name, text, message):
    shutil.copytree(DATA / "idtrackerai_single_csv/trajectories_csv", tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_tracks(tmp_path / "trajectories.csv")


def test_idtracker_crossings_keep_their_positions_with_or_without_a_header(write):
    rows = "101\t50\t0.9\t301\t70\t1\n102\t51\t-1\t302\t71\t-2\n103\t52\t0.9\t303\t72\t1\n"
    table = read_tracks(write("X1\tY1\tProbId1\tX2\tY2\tProbId2\t\n" + rows), fps=1)
    assert list(table.x) == [101, 102, 103, 301, 302, 303]
    assert list(table.uncertain) == [False, True, False] * 2
    pd.testing.assert_frame_equal(read_tracks(write(rows), fps=1, format="idtracker"), table)


def test_toxtrac_with_bounding_boxes_is_read():
    table = read_tracks(DATA / "toxtrac_11_columns/Tracking_0.txt", fps=25)
    assert (table.attrs["format"], table.x[1], table.y[1]) == ("toxtrac", 101.5, 200.5)
    assert not table.uncertain.any()


def test_no_break_space_in_a_name_is_a_space():
    table = read_tracks(DATA / "tracks_nbsp_animal_name/tracks.csv", fps=1)
    assert list(table.animal) == ["left fish"] * 3


@pytest.mark.parametrize(
    ("writer", "expected"),
    [
        ("deeplabcut_csv", 0),
        ("deeplabcut_h5", 0),
        ("sleap_csv", 0),
        ("sleap_h5", np.pi / 4),
        ("fasttrack", -1.57),
    ],
)
def test_heading_is_stored_where_the_position_is_known(
    exports, tmp_path, run_import, writer, expected
):
    xy = exports.simulate_positions(20, 2, gap_fraction=0.2)
    table, _ = run_import(
        getattr(exports, f"write_{writer}")(tmp_path, xy, 25), arena="tank", fps=25
    )
    np.testing.assert_allclose(table.heading, expected + 0 * table.x, atol=1e-9)


def test_heading_parts_can_be_named_and_follow_the_cutoff(write):
    header = "scorer,a,a,a,a,a,a\nbodyparts,p,p,p,q,q,q\ncoords" + ",x,y,likelihood" * 2
    path = write(f"{header}\n0,5,5,1,5,9,1\n1,25,5,1,25,9,0.1\n")
    assert read_tracks(path, fps=1).heading.isna().all()
    table = read_tracks(path, fps=1, heading_parts=["p", "q"])
    np.testing.assert_array_equal(table.heading, [np.pi / 2, np.nan])
    with pytest.raises(InputError, match="no body part 'r'"):
        read_tracks(path, fps=1, heading_parts=["p", "r"])


@pytest.mark.parametrize(
    ("cell", "expected"), [("1.5", 1.5), ("6", 6 - 2 * np.pi), ("90", np.nan), ("N", np.nan)]
)
def test_heading_column_is_read_only_in_radians(write, cell, expected):
    table = read_tracks(write(f"animal,frame,x,y,heading\na,0,1,2,{cell}\n"), fps=1)
    np.testing.assert_allclose(table.heading, [expected])


@pytest.mark.parametrize(
    ("read", "text", "column"),
    [
        (read_tracks, "animal,time,x,y\na,0:00:01.5,1,2\na,0:00:02.0,2,2\n", "time_s"),
        (read_activity, "well,time,activity\nA1,0:00:01.5,1\nA1,0:00:02.0,2\n", "start_s"),
        (read_activity, "time,A1,A2\n0:00:01.5,1,2\n0:00:02.0,2,2\n", "start_s"),
    ],
    ids=["tracks", "activity", "matrix"],
)
def test_plain_tables_may_have_clock_times(write, read, text, column):
    table = read(write(text))
    assert (list(table[column].unique()), table.attrs["notes"]) == ([1.5, 2], [])
