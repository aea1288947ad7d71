"""Public exports match their published values, in the Python API and the workflow's import."""

import numpy as np
import pytest

from danioflow import read_activity, read_tracks

# path, format, row count, animal count, sum of x in the file, px per mm
TRACK_CASES = [
    ("aniread/bonsai/LI850.csv", "bonsai", 999, 1, 162_292.158, 1),
    ("opynfield/anymaze_open_field.csv", "anymaze", 15_093, 1, 13_097_513.2, 1),
    ("zebrazoom/results_example1.txt", "zebrazoom", 2059, 12, 184_784.321, 10),
    ("bouter/162934_behavior_log.hdf5", "stytra", 3 * 667, 3, 700_413.380, 17.40972),
]


@pytest.mark.parametrize("case", TRACK_CASES, ids=lambda case: case[1])
def test_tracks_match_published_values(shared, run_import, case):
    name, format_name, row_count, animal_count, total, px_per_mm = case
    stored, info = run_import(shared / "data" / name, arena="tank")
    stored = stored[~stored.uncertain]  # without ZebraZoom's frames between bouts
    assert (info.format, len(info.animals), len(stored)) == (format_name, animal_count, row_count)
    assert stored.x.sum() * px_per_mm == pytest.approx(total, rel=1e-7)
    table = read_tracks(shared / "data" / name).query("not uncertain")
    assert (len(table), table.x.sum()) == (row_count, pytest.approx(total, abs=0.001))


def test_irregular_times_are_kept_and_are_no_gaps(shared):
    table = read_tracks(shared / "data/opynfield/anymaze_open_field.csv")
    assert (table.time_s.iloc[-1], set(np.diff(table.frame))) == (599.975, {1})
    table = read_tracks(shared / "data/aniread/bonsai/LI850.csv")
    assert (table.time_s[1], list(table.frame)) == (0.0233984, list(range(999)))


@pytest.mark.parametrize(
    "name", ["zebrazoom/results_example1.txt", "bouter/162934_behavior_log.hdf5"]
)
def test_larvae_swim_along_their_heading(shared, name):
    table = read_tracks(shared / "data" / name)
    steps = table.groupby("animal")[["frame", "x", "y"]].diff()
    is_moving = (steps.frame == 1) & (np.hypot(steps.x, steps.y) > 1)
    assert np.cos(np.arctan2(steps.y, steps.x) - table.heading)[is_moving].mean() > 0.7


def test_zebrazoom_has_a_run_of_frames_for_each_bout(shared):
    table = read_tracks(shared / "data/zebrazoom/results_example1.txt").query("not uncertain")
    assert (table.groupby("animal").frame.diff() != 1).sum() == 60


def test_slp_matches_published_counts(shared, run_import):
    path = shared / "data/sleap-io/pair_predictions.slp"
    for table in (read_tracks(path, fps=15), run_import(path, arena="tank", fps=15)[0]):
        assert (table.frame.nunique(), len(table), table.animal.nunique()) == (1100, 2274, 27)


@pytest.mark.parametrize(("box", "total"), [(14, 591_597.36), (15, 1_154_025.84)])
def test_framebyframe_minutes_match_published_counts(shared, run_import, box, total):
    path = shared / f"data/zoltar/220531_{box}_middur.csv"
    stored, info = run_import(path, arena="plate96")
    assert (info.animals[::95], info.bin_s, info.missing) == (("A1", "H12"), 60, 0)
    for table in (read_activity(path), stored):
        assert (len(table), table.activity.sum()) == (96 * 4048, pytest.approx(total))
