"""Zantiks, FramebyFrame, and EthoVision's statistics."""

import numpy as np
import pytest

from danioflow import InputError, read_activity
from danioflow.io import store
from danioflow.readers import table as table_module
from danioflow.readers import text
from danioflow.readers.identify import identify_recording, read_recording_factors

ZANTIKS_INFO = '0.000,"Info","2026-01-05 10:00:00","Service \'assay\' : Execution start"\n'
ZANTIKS_TABLE = """0.000,"Info","Apparatus","Zantiks MWP"
"TIME","TIME_BIN","A1_TOTAL_DISTANCE","A2_TOTAL_DISTANCE","A1_Z1_T","A2_Z1_T"
51.411,1,7.7,5.1,1.0,0.5
52.416,2,27.0,21.1,1.0,0.4
53.420,3,0.0,4.0,1.0,1.0
"""
ZANTIKS_FOOTER = '53.500,"Info","2026-01-05 10:00:54","Service \'assay\' : Execution end"'
STATISTICS_HEADER = [
    ["", "", "", "", name] for name in ("Distance moved", "center-point", "Total", "mm")
]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 60)
    monkeypatch.setattr(store, "CHUNK_ROWS", 8)


@pytest.mark.parametrize(
    "footer", ["", ZANTIKS_FOOTER, ZANTIKS_FOOTER + "\n", ZANTIKS_FOOTER + ",,\n"]
)
def test_zantiks_distances_are_read_with_or_without_the_footer(write, run_import, footer):
    table, info = run_import(write(ZANTIKS_INFO + ZANTIKS_TABLE + footer), arena="tank")
    assert (info.format, info.animals, info.bin_s, info.missing) == ("zantiks", ("A1", "A2"), 1, 0)
    assert list(table.activity) == [7.7, 27, 0, 5.1, 21.1, 4]
    assert list(table.start_s) == [0, 1, 2] * 2


def test_zantiks_truncated_row_is_rejected(write):
    with pytest.raises(InputError, match="truncated"):
        read_activity(write(ZANTIKS_TABLE + "54.425,4,1"))


def test_zantiks_zones_are_summed_from_the_rows_of_distance(write, run_import, small_batches):
    rows = "".join(
        f"{30 + n * 1.001:.3f},{n},TOTAL_DISTANCE_IN_ZONE,{n},0.1,2,0\n"
        f"{30.001 + n * 1.001:.3f},{n},TOTAL_ENTRIES_IN_ZONE,9,9,9,9\n"
        for n in range(1, 9)
    )
    table, _ = run_import(
        write("TIME,BIN_NUM,ENDPOINT,A1_Z1,A1_Z2,A2_Z1,A2_Z2\n" + rows), arena="tank"
    )
    table = table.sort_values(["animal", "start_s"])
    assert list(table.activity) == [n + 0.1 for n in range(1, 9)] + [2] * 8
    assert list(table.start_s) == list(range(8)) * 2


@pytest.mark.parametrize(
    ("header", "label", "expected", "unit"),
    [
        (
            "VARIABLE,A1,A2,ARENA_ACTIVITY,A1,A2",
            "ARENA_DISTANCES",
            [1, 2],
            "unstated units per 1 s",
        ),
        ("PHASE,MSD_A1,MSD_A2,TEMP,DIST_A1,DIST_A2", "DARK", [4, 5], "unstated units per 1 s"),
        ("PHASE,D.A1.Z1,D.A1.Z2,TEMP,T.A1.Z1,T.A1.Z2", "DARK", [3], "unstated units per 1 s"),
        ("PHASE,A1_MSD,A2_MSD,TEMP,A1_Z1_T,A2_Z1_T", "DARK", [1, 2], "MSD per frame"),
    ],
)
def test_zantiks_measure_is_selected_by_name(write, header, label, expected, unit):
    table = read_activity(write(f"RUNTIME,{header}\n9,{label},1,2,3,4,5\n10,{label},1,2,3,4,5\n"))
    assert (list(table.activity[::2]), table.attrs["unit"]) == (expected, unit)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("TIME,BIN_NUM,A1_Z1,A1_Z2\n1,1,3,4\n2,2,3,4\n", "row 1: no columns are stated to hold"),
        ("RUNTIME,VARIABLE,A1\n1,COUNT,3\n1.01,TIMER,3\n", "row 1: no columns are stated to hold"),
        ("TIME,BIN_NUM,A1,A1\n1,1,3,4\n2,2,3,4\n", "row 1: an arena has two columns"),
        (ZANTIKS_TABLE + "51.411,1,7.7,5.1,1.0,0.5\n", "row 6: the time .* does not advance"),
    ],
    ids=["zones", "variables", "repeated", "two runs"],
)
def test_ambiguous_zantiks_table_is_rejected(write, content, message):
    with pytest.raises(InputError, match=message):
        read_activity(write(content))


def test_zantiks_long_interval_is_a_gap_unless_the_width_is_specified(write):
    path = write("RUNTIME,A1\n" + "".join(f"{time},5\n" for time in (11, 12, 13, 14, 44, 44.5)))
    table = read_activity(path)
    np.testing.assert_array_equal(table.activity, [5, 5, 5, 5, np.nan, 5])
    assert (list(table.start_s), list(table.width_s)) == ([0, 1, 2, 3, 33, 34], [1] * 5 + [0.5])
    assert list(read_activity(path, bin_s=1).activity) == [5] * 6


def test_zantiks_arena_numbers_run_over_the_plate(exports, tmp_path):
    (path,) = exports.write_zantiks(tmp_path, np.tile(np.arange(12.0), (3, 1)), 60)
    assert identify_recording(path).arena == "plate12"
    table = read_activity(path, arena="plate12")
    assert list(table.activity[table.animal == "B3"]) == [6] * 3


def test_framebyframe_minutes_end_at_their_time(write, run_import):
    rows = "".join(f"2026-01-05,{5 + n / 60},{59.9996 * n},{n},NA\n" for n in (1, 2, 4, 5))
    path = write("fullts,zhrs,exsecs,f97,f110\n" + rows)
    table, info = run_import(path, arena="plate96")
    assert (info.animals, info.activity_unit) == (("A1", "B2"), "s of middur per 60 s")
    assert (list(table.start_s[:4]), set(table.width_s)) == ([0, 60, 180, 240], {60})
    events = identify_recording(path).events
    assert [(e["stimulus"], e["time_s"]) for e in events] == [
        ("light_off", "32400"),
        ("light_on", "68400"),
    ]


def test_framebyframe_smoothed_trace_is_not_called_middur(write):
    table = read_activity(write("exsecs,f1\n60,1500\n120,900\n"))
    assert table.attrs["unit"] == "unstated units per 60 s"


def test_framebyframe_frames_are_summed_across_batches(write, run_import, small_batches):
    rows = "".join(f"{n / 25},{n},{'NA' if n < 60 else 1}\n" for n in range(110))
    table, info = run_import(write("exsecs,f1,f2\n" + rows), arena="plate6", bin_s=2)
    table = table.sort_values(["animal", "start_s"])
    np.testing.assert_array_equal(table.activity, [1225, 3725, 1045, np.nan, 40, 10])
    assert (list(table.width_s[:3]), info.fps) == ([2, 2, 0.4], 25)


def test_framebyframe_limit_counts_bins_and_not_frames(write, monkeypatch):
    path = write("exsecs,f1\n" + "".join(f"{n / 25},1\n" for n in range(500)))
    monkeypatch.setattr(table_module, "MAX_ROWS", 30)
    assert list(read_activity(path).activity) == [25] * 20
    with pytest.raises(InputError, match="more than the limit of 30"):
        read_activity(path, bin_s=0.2)


def test_framebyframe_time_that_goes_back_is_rejected(write):
    with pytest.raises(InputError, match="row 5: exsecs is missing, or does not advance"):
        read_activity(write("exsecs,f1\n0.04,1\n0.08,1\n0.12,1\n0.04,1\n"))


def test_ethovision_statistics_give_distance_in_bins(exports, tmp_path, run_import):
    rows = [
        ["Result 1", "Trial     1", "A1", "Start-0:01:00", 12.5],
        ["Result 1", "Trial     1", "A1", "0:01:00-0:02:00", 20],
        ["Result 1", "Trial     1", "A2", "Start-0:01:00", 3],
        ["Result 1", "Trial     1", "A2", "0:01:00-0:02:00", "-"],
    ]
    paths = exports.write_xlsx(tmp_path / "a.xlsx", {"Analysis": STATISTICS_HEADER + rows})
    table, info = run_import(paths, arena="plate6")
    assert (info.animals, info.activity_unit) == (("A1", "A2"), "mm per 60 s")
    np.testing.assert_array_equal(table.activity, [12.5, 20, 3, np.nan])
    assert (list(table.start_s), set(table.width_s)) == ([0, 60] * 2, {60})


def test_ethovision_statistics_have_trials_and_variables(write):
    header = ",,,Independent Variable dose,Distance moved Center-point Total cm\n"
    path = write(header + "wt,Trial 1,Start-0:01:00,0,5\nhom,Trial 2,Start-0:01:00,10,6\n")
    assert identify_recording(path).parts == ("Trial 1", "Trial 2")
    assert list(read_activity(path, part=2).activity) == [6]
    assert read_recording_factors([path])["Trial 2", "1"] == {"dose": "10", "result": "hom"}


@pytest.mark.parametrize("last_bin", ["0:02:00-0:03:00", "0:02:00-End"])
def test_ethovision_last_bin_has_the_width_that_was_tracked(write, last_bin):
    header = ",,,Distance moved center Total mm,Velocity center Mean mm/s\n"
    cells = ("Start-0:01:00,120,2", "0:01:00-0:02:00,60,2", f"{last_bin},10,2")
    table = read_activity(write(header + "".join(f"Result 1,Trial 1,{row}\n" for row in cells)))
    assert (list(table.width_s), list(table.activity)) == ([60, 60, 5], [120, 60, 10])


def test_ethovision_bin_of_unknown_width_is_a_gap(write):
    rows = "Result 1,Trial 1,Start-0:01:00,7\nResult 1,Trial 1,0:01:00-End,3\n"
    table = read_activity(write(",,,Distance moved center Total mm\n" + rows))
    np.testing.assert_array_equal(table.activity, [7, np.nan])


def test_ethovision_other_measure_needs_its_name(write):
    path = write(",,,Activity within arena Mean %\nErgebnis 1,Versuch     1,Start-0:01:00,0.2\n")
    with pytest.raises(InputError, match=r"columns: \{activity.*Activity within arena Mean %"):
        read_activity(path)
    table = read_activity(path, columns={"activity": "Activity within arena Mean %"})
    assert (list(table.activity), table.attrs["unit"]) == ([0.2], "%")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Result 1,Trial 1,A1,7\n", "have no time bins"),
        ("Result 1,Trial 1,Start-0:01:00,7\nResult 1,Trial 1,0:01-0:02,7\n", "row 3: '0:01-0:02'"),
        ("Result 1,Trial 1,Start-0:01:00,7\nResult 2,Trial 1,Start-0:01:00,7\n", "occurs twice"),
    ],
)
def test_unusable_ethovision_statistics_are_rejected(write, rows, message):
    with pytest.raises(InputError, match=message):
        read_activity(write(",,,Distance moved center Total mm\n" + rows))
