"""Public recordings match their published values, in the Python API and the workflow's import."""

import numpy as np
import pandas as pd
import pytest

from danioflow import InputError, read_activity, read_tracks
from danioflow.io.spreadsheets import read_cells
from danioflow.readers.identify import identify_recording
from danioflow.readers.settings import ImportSettings

# glob, format, fps argument, expected fps, animal count, sum of x, count of missing x, unit
TRACK_CASES = [
    ("ethovision-analyser/*.xlsx", "ethovision", None, 14.985, 1, -120_055.206, 0, "cm"),
    ("tracktor/*_toxtracked.txt", "toxtrac", 60, 60, 11, 16_183_756.645, 0, "px"),
    ("tracktor/*_tracked.csv", "tracktor", 60, 60, 5, 26_794_530.659, 0, "px"),
    ("drtracker/tidy_derived.csv", "tracks", 25, 25, 24, 24_967_500.526, 0, "unknown"),
    ("trex-tutorials/*id0.npz", "trex", None, 25, 1, 14_083_453.00, 0, "px"),
    ("trex-tutorials/*.npz", "trex", None, 25, 3, 43_837_977.90, 2, "px"),
    ("trajectorytools/*border.npy", "idtrackerai", None, 28, 8, 3_346_659.855, 43, "px"),
    ("trajectorytools/*ies.npy", "idtrackerai", 30, 30, 100, 36_649_959.096, 1744, "unknown"),
    ("aniread/idtrackerai/*.h5", "idtrackerai", None, 28, 8, 3_378_816.118, 7, "px"),
    ("aniread/idtrackerai/*/traj*.csv", "idtrackerai", None, 28, 8, 3_378_816.095, 7, "px"),
    ("aniread/sleap/*.h5", "sleap", 50, 50, 3, 801_286.416, 228, "px"),
    ("fastanalysis/tracking.txt", "fasttrack", 25, 25, 14, 848_875.436, 0, "px"),
    ("aniread/animalta/multi_arena.csv", "animalta", None, 29.884, 9, 152_477.367, 0, "px"),
    ("aniread/animalta/long.csv", "animalta", None, 30, 1, 9951, 0, "px"),
]


@pytest.fixture
def data(shared):
    return shared / "data"


@pytest.mark.parametrize("case", TRACK_CASES, ids=lambda case: case[0])
def test_tracks_match_published_values(data, run_import, case):
    pattern, name, fps, rate, animals, total, missing, unit = case
    paths = sorted(data.glob(pattern))
    identity = identify_recording(paths)
    assert (identity.format, identity.needs_fps) == (name, fps is not None)

    table = read_tracks(paths, fps=fps)
    assert table.x.sum() == pytest.approx(total, abs=0.01)
    assert (table.animal.nunique(), table.x.isna().sum()) == (animals, missing)
    assert table.attrs["unit"] == unit

    stored, info = run_import(paths, arena="tank", fps=fps)
    assert stored.x.sum() == pytest.approx(total * (10 if unit == "cm" else 1), abs=0.1)
    assert (info.format, len(info.animals)) == (name, animals)
    assert (info.length_unit, info.fps) == (unit.replace("cm", "mm"), pytest.approx(rate, abs=1e-3))


def test_ethovision_frames_have_no_gap_though_its_times_are_rounded(data):
    table = read_tracks(data / "ethovision-analyser/Example_import_file.xlsx")
    assert list(table.frame) == list(range(8992))
    assert table.time_s.iloc[-1] == 599.998


def test_idtracker_positions_and_gaps_match_published_values(data, run_import):
    path = data / "tracktor/zebrafish_video_idtracked.txt"
    table, info = run_import(path, arena="tank", fps=60)
    assert table.x[table.animal == "1"].sum() == pytest.approx(5_813_977.49)
    assert (len(table), table.x.isna().sum()) == (5 * 14_999, 6438)
    assert info.missing == pytest.approx(6438 / (5 * 14_999))
    assert read_tracks(path, fps=60).x.sum() == pytest.approx(table.x.sum())


def test_idtrackerai_csv_equals_its_h5(data):
    csv = read_tracks(data / "aniread/idtrackerai/trajectories_csv/trajectories.csv")
    h5 = read_tracks(data / "aniread/idtrackerai/trajectories.h5")
    pd.testing.assert_frame_equal(csv, h5, atol=1e-3)


def test_imported_frames_keep_their_numbers(data):
    table = read_tracks(data / "tracktor/zebrafish_video_tracked.csv", fps=60)
    assert (table.frame.min(), table.frame.max(), table.time_s.min()) == (3, 15_000, 0.05)


def test_a_plate_of_tracks_is_scaled_and_its_absent_rows_counted(data, run_import):
    path = data / "drtracker/tidy_derived.csv"
    table, info = run_import(path, arena="plate24", fps=25, px_per_mm=5.4)
    assert table.x.sum() == pytest.approx(24_967_500.526 / 5.4)
    assert (info.length_unit, info.missing) == ("mm", pytest.approx(8 / 72_000))


@pytest.mark.parametrize(
    ("name", "trials", "rows", "total"),
    [("shoals", 9, 17_244, 8_291_349.731), ("pairs", 2, 60_004, 63_444_318.17)],
)
def test_trials_are_parts(data, run_import, name, trials, rows, total):
    path = data / f"trackr/guppy_{name}_derived.csv"
    table, parts = read_tracks(path, fps=2), identify_recording(path).parts
    assert (len(table), len(parts), table.x.sum()) == (rows, trials, pytest.approx(total))
    part_tables = [run_import(path, arena="tank", fps=2, part=part)[0] for part in parts]
    assert sum(part_table.x.sum() for part_table in part_tables) == pytest.approx(total)
    with pytest.raises(InputError, match=f"set `part` to one of {parts[0]}, {parts[1]}"):
        run_import(path, arena="tank", fps=2)


@pytest.mark.parametrize(("name", "total"), [("single", 44_768.927), ("multi", 713_905.321)])
def test_deeplabcut_body_parts_add_up(data, run_import, name, total):
    path = data / f"aniread/deeplabcut/mouse_{name}.csv"
    parts = next(set(row[1:]) for row in read_cells(path) if row[0] == "bodyparts")
    tables = [read_tracks(path, fps=30, body_part=part, min_likelihood=0) for part in parts]
    assert sum(table.x.sum() for table in tables) == pytest.approx(total)
    settings = [ImportSettings(body_part=part, min_likelihood=0) for part in parts]
    assert sum(run_import(path, s, fps=30)[0].x.sum() for s in settings) == pytest.approx(total)


@pytest.mark.parametrize("cutoff", [None, 0.1])
def test_a_cutoff_that_removes_everything_is_reported(data, cutoff):
    with pytest.raises(InputError, match="removes 100% of the points"):
        read_tracks(data / "aniread/deeplabcut/mouse_single.csv", fps=30, min_likelihood=cutoff)


def test_trex_head_can_be_selected(data, run_import):
    beetle = read_tracks(data / "aniread/trex/beetle.csv", body_part="head")
    assert (len(beetle), beetle.x.sum()) == (19, pytest.approx(180.062))
    assert (beetle.attrs["unit"], beetle.attrs["fps"]) == ("cm", 30)
    stored, _ = run_import(data / "aniread/trex/beetle.csv", ImportSettings(body_part="head"))
    assert stored.x.sum() == pytest.approx(1800.62)
    guppy = read_tracks(data / "trex-tutorials/guppy_20200727_8_id1.npz", body_part="head")
    assert guppy.x.isna().sum() == 32


def test_zebrabox_quantization_sums_match_by_measure_and_box(data, run_import):
    path = data / "f0knockout/200211_26_27_01.XLS"
    both, bursts = read_activity(path), read_activity(path, zebrabox_measure="burdur")
    assert (len(both), both.animal.nunique()) == (6336, 192)
    assert (both.activity.sum(), bursts.activity.sum()) == pytest.approx((4974.5, 1139.4))
    assert ((both.activity > 0).sum(), (bursts.activity > 0).sum()) == (1170, 646)
    assert (both.middur.sum(), both.burdur.sum()) == pytest.approx((3835.1, 1139.4))
    assert both.attrs["unit"] != bursts.attrs["unit"]

    settings = ImportSettings(zebrabox_measure="burdur")
    first, _ = run_import(path, settings, arena="plate96", part="1")
    second, info = run_import(path, settings, arena="plate96", part="box 2")
    assert (first.activity.sum(), second.activity.sum()) == pytest.approx((19.2, 1120.2))
    assert (info.animals[12], info.duration_s, second.width_s.iloc[-1]) == ("B1", 1958.6, 38.6)
    assert identify_recording(path)[:3] == ("zebrabox", ("1", "2"), "plate96")
    with pytest.raises(InputError, match="2 boxes; set `part` to one of 1, 2"):
        run_import(path, arena="plate96")


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
@pytest.mark.parametrize(
    ("plate", "rows", "small_distance_sum"), [(4, 1822, 432_004.6), (5, 1800, 493_702.0)]
)
def test_zebrabox_tracking_distances_match_pandas(
    data, run_import, plate, rows, small_distance_sum
):
    path = data / f"zebRabox/plaque_{plate}_light_dark_24_04_2026.xlsx"
    reference = pd.read_excel(path, engine="calamine").query("an == 0")
    assert reference.smldist.sum() == pytest.approx(small_distance_sum)
    table, info = run_import(path, arena="plate24")
    assert (len(table), len(info.animals), info.activity_unit) == (rows, 24, "mm per 60 s")
    assert table.small_distance.sum() == pytest.approx(small_distance_sum)
    assert table.large_distance.sum() == pytest.approx(reference.lardist.sum())
    detected = reference.query("emptydur <= (end - start) / 2")
    distances = detected[["inadist", "smldist", "lardist"]].to_numpy()
    assert (table.activity.count(), table.activity.sum()) == (
        len(detected),
        pytest.approx(distances.sum()),
    )
    assert plate == 5 or table.query("animal == 'C3'").activity.isna().sum() == 73
    assert read_activity(path).activity.sum() == table.activity.sum()


@pytest.mark.parametrize(
    ("name", "bins", "total"), [("190813_07", 3908, 365_997.5), ("180528_0A", 3774, 235_507.4)]
)
def test_rihel_layout_matches_published_sums(data, run_import, name, bins, total):
    path = data / f"f0knockout/{name}_DATA.txt"
    table, info = run_import(path, arena="plate96")
    assert (len(table), table.activity.sum()) == (96 * bins, pytest.approx(total))
    assert (info.animals[0], info.animals[-1], info.bin_s, info.missing) == ("A1", "H12", 60, 0)
    assert table.width_s.iloc[-1] < 60
    assert read_activity(path).activity.sum() == pytest.approx(total)


def test_headerless_matrix_gives_published_active_fractions(data, run_import):
    groups = np.array(
        [[*row, ""][:2] for row in read_cells(data / "f0knockout/070220_07genotype.txt")[2:] if row]
    )
    wells = sorted(filter(None, groups.ravel().tolist()), key=int)
    path = data / "f0knockout/070220_07_deltapxsqsec.csv"
    table, info = run_import(
        path, ImportSettings(matrix_wells=tuple(wells)), arena="plate96", bin_s=1
    )
    assert (len(table), table.activity.sum(), info.animals[0]) == (45 * 1959, 880_681, "A3")

    table = read_activity(path, bin_s=1, matrix_wells=wells)
    after = table[table.start_s.between(1281, 1461)]
    active_fractions = [(after.activity[after.animal.isin(group)] > 0).mean() for group in groups.T]
    assert active_fractions == pytest.approx([0.188, 0.825], abs=5e-4)


def test_long_table_of_three_plates_matches_published_values(data, run_import):
    path = data / "srpAnalytics/test_behavioral.csv"
    table = read_activity(path, bin_s=6)
    assert (len(table), table.activity.isna().sum(), table.start_s.max()) == (69_120, 15_600, 1434)
    assert table.activity.sum() == pytest.approx(126_552.85, abs=0.01)
    infos = [
        run_import(path, arena="plate96", bin_s=6, part=p)[1]
        for p in identify_recording(path).parts
    ]
    assert sum(len(info.flags) for info in infos) == 65


def test_sheets_and_other_files_are_not_recognised_as_recordings(data):
    patterns = "*/*genotype*", "zebRabox/[tr]*.xlsx", "*/plate_*", "*/dpxresults.csv", "*/*.mov"
    patterns += "*/LICENSE", "*/testfile.txt", "*/*/*/id_probabilities.csv", "*/*/*/*.json"
    paths = [path for pattern in patterns for path in data.glob(pattern)]
    assert len(paths) > 20
    assert [path for path in paths if identify_recording(path).format] == []


def test_deeplabcut_larva_matches_published_values(data, run_import):
    name, part, rows, total = "deepdanio/larva_escape_dlc.csv", "TS", 149, 120_054.645
    table = read_tracks(data / name, fps=500, min_likelihood=0)
    assert (len(table), table.x.sum()) == (rows, pytest.approx(total))
    stored, _ = run_import(data / name, ImportSettings(body_part=part, min_likelihood=0), fps=500)
    assert stored.x.sum() == pytest.approx(total)


@pytest.mark.parametrize(
    "name",
    ["trex-tutorials/guppy_20200727_8_id0.npz", "fastanalysis/tracking.txt", "pheno3d/top_dlc.csv"],
)
def test_heading_points_from_the_centre_to_the_head(data, name):
    options = {"fps": 25, "body_part": "body2" if "dlc" in name else None}
    centre, head = (
        read_tracks(data / name, **options),
        read_tracks(data / name, fps=25, body_part="head"),
    )
    expected = np.arctan2(head.y - centre.y, head.x - centre.x)
    assert centre.heading.count() > 0.75 * len(centre)  # DeepLabCut's cut-off removes a fifth
    assert np.cos(centre.heading - expected).mean() > 0.95


def test_ethovision_heading_agrees_with_its_direction_column(data):
    path = data / "ethovision-analyser/Example_import_file.xlsx"
    degrees = [row[11] for row in read_cells(path)[36:]]
    expected = np.radians(pd.to_numeric(pd.Series(degrees), errors="coerce"))
    assert np.cos(read_tracks(path).heading - expected).mean() > 0.95
