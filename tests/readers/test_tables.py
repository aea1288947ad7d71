"""Generic tables, and behaviour common to all formats: gaps, names, parts, times and errors."""

import numpy as np
import pyarrow as pa
import pytest

from danioflow import InputError, read_activity, read_tracks
from danioflow.io import store
from danioflow.motion.steps import compute_steps, estimate_cadence
from danioflow.motion.track_arrays import to_track_arrays
from danioflow.readers import loading, text
from danioflow.readers import table as tables
from danioflow.readers.identify import identify_recording
from danioflow.readers.names import normalize_format_name

TRACKS_HEADER = "animal,frame,x,y\n"
ACTIVITY_HEADER = "animal,start_s,activity\n"


@pytest.mark.parametrize("gap_row", ["a,2,NaN,NaN\n", "a,2,inf,5\n", "a,2,-,-\n", "a,2,,\n", ""])
def test_no_step_spans_a_missing_frame(write, run_import, gap_row):
    path = write(f"{TRACKS_HEADER}a,0,0,0\na,1,1,0\n{gap_row}a,3,9,0\na,4,11,0\n")
    table, info = run_import(path, arena="tank", fps=10)
    assert table.x.isna().equals(table.y.isna())
    assert (info.missing, info.duration_s) == pytest.approx((0.2, 0.5))
    rows = to_track_arrays(pa.Table.from_pandas(table), info.animals)
    dx = compute_steps(rows, estimate_cadence(rows)).dx
    assert list(dx[~np.isnan(dx)]) == [1, 2]


def test_absent_rows_are_gaps_in_a_table_with_only_times(write):
    rows = "".join(f"a,{frame / 30:.3f},1,1\n" for frame in [*range(40), *range(100, 140)])
    table = read_tracks(write("animal,time_s,x,y\n" + rows))
    assert list(table.frame) == [*range(40), *range(100, 140)]
    assert table.attrs["fps"] == 30


def test_names_stay_text_and_paths_may_have_accents(write):
    names = ["0.10", "HOM", "NA", "None", "été"]
    path = write(TRACKS_HEADER + "".join(f"{name},0,1,1\n" for name in names), "où est-il.csv")
    assert list(read_tracks(path, fps=1).animal) == names


def test_an_accent_far_below_an_ascii_head_is_read(write):
    path = write(
        TRACKS_HEADER + "".join(f"a,{n},1,1\n" for n in range(9000)) + "é,0,1,1\n",
        encoding="cp1252",
    )
    assert read_tracks(path, fps=1).animal.iloc[-1] == "é"


def test_rows_in_any_order_are_sorted(write):
    table = read_tracks(write(f"{TRACKS_HEADER}f10,1,4,0\nf2,1,2,0\nf10,0,3,0\nf2,0,1,0\n"), fps=1)
    assert (list(table.x), list(table.animal)) == ([1, 2, 3, 4], ["f2", "f2", "f10", "f10"])


def test_each_animals_frames_ascend_from_chunk_to_chunk(exports, tmp_path, run_import, monkeypatch):
    monkeypatch.setattr(store, "CHUNK_ROWS", 7)
    table, _ = run_import(
        exports.write_tracks(tmp_path, exports.simulate_positions(20, 3), 25), arena="tank", fps=25
    )
    assert [list(rows.frame) for _, rows in table.groupby("animal")] == [list(range(20))] * 3
    assert table.animal[:7].nunique() == 3


def test_columns_can_be_mapped(write):
    path = write("Larva ID;Minute;Moved;value\nA1;0;3,5;9\nA1;1;4;9\n")
    mapped = {"animal": "larva id", "bin": "Minute", "activity": "Moved"}
    table = read_activity(path, bin_s=60, columns=mapped)
    assert (list(table.start_s), list(table.activity)) == ([0, 60], [3.5, 4])


def test_units_in_the_header_are_used(write, run_import):
    path = write("animal,time (ms),x (cm),y (cm)\na,0,1,2\na,40,3,4\n")
    assert list(read_tracks(path).x) == [1, 3]
    table, info = run_import(path, arena="tank", px_per_mm=5)
    assert (list(table.x), info.length_unit, info.fps) == ([10, 30], "mm", 25)


def test_activity_unit_depends_on_the_bin_width(write, run_import):
    units = {
        run_import(write(f"{ACTIVITY_HEADER}A1,0,1\nA1,{width},1\n"), arena="plate6")[
            1
        ].activity_unit
        for width in (1, 60)
    }
    assert len(units) == 2


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (['"1,234.5"', "2.5"], [1234.5, 2.5]),
        (['"1.234,5"', '"2,5"'], [1234.5, 2.5]),
        (["1\xa0234", "−2"], [1234, -2]),
        (['"1,234"', '"0,500"'], [1.234, 0.5]),
    ],
)
def test_numbers_are_parsed_in_any_locale(write, cells, numbers):
    path = write(f"{ACTIVITY_HEADER}a,0,{cells[0]}\na,1,{cells[1]}\n")
    assert list(read_activity(path).activity) == numbers


def test_matrix_keeps_a_first_row_of_gaps_and_notes_text_columns(write):
    assert list(read_activity(write("NA,NA\n1,2\n"), bin_s=1, arena="1x2").start_s) == [0, 1, 0, 1]
    table = read_activity(write("time_s,1,2,remark\n0,5,6,fed\n2,7,8,\n"))
    assert (list(table.activity), list(table.width_s)) == ([5, 7, 6, 8], [2] * 4)
    assert "remark" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [("bin", "1 2 4"), ("frame", "0 1 3"), ("Minutes", "0 1 3"), ("t", "0 60 180")],
)
def test_a_matrix_keeps_the_gaps_in_its_first_column(write, name, cells):
    path = write(f"{name},A1,A2\n" + "".join(f"{cell},5,6\n" for cell in cells.split()))
    assert list(read_activity(path, bin_s=60).start_s) == [0, 60, 180] * 2


def test_three_decimals_in_every_cell_are_not_thousands(write):
    for separator in ".,":
        path = write(f"animal;frame;x;y\na;0;301{separator}250;1\na;1;302{separator}500;1\n")
        assert list(read_tracks(path, fps=1).x) == [301.25, 302.5]


def test_clip_with_large_frame_numbers_is_accepted(write, run_import):
    path = write(TRACKS_HEADER + "".join(f"{n},2000000,1,1\n" for n in range(50)))
    assert run_import(path, arena="tank", fps=25)[1].duration_s == 80_000.04


def test_matrix_may_be_space_separated(write):
    assert list(read_activity(write(" 1.5   2\n 3.5  14\n"), bin_s=1, arena="1x2").activity) == [
        1.5,
        3.5,
        2,
        14,
    ]


@pytest.mark.parametrize("first", [1, 97])
@pytest.mark.parametrize(("numbering", "well"), [("rows", "A2"), ("columns", "B1")])
def test_numbered_wells_follow_well_numbering(write, first, numbering, well):
    rows = "".join(f"{first + n},0,{n}\n" for n in range(96))
    table = read_activity(
        write(ACTIVITY_HEADER + rows), bin_s=1, arena="plate96", well_numbering=numbering
    )
    assert list(table.animal[table.activity == 1]) == [well]


def test_worksheets_are_parts(exports, tmp_path, run_import):
    sheets = {
        f"Plate {n}": [ACTIVITY_HEADER.strip().split(","), ["A1", 0, n], ["A1", 1, n]]
        for n in (1, 2)
    }
    paths = exports.write_xlsx(tmp_path / "plates.xlsx", sheets)
    assert identify_recording(paths).parts == ("Plate 1", "Plate 2")
    assert list(run_import(paths, arena="plate6", part="2")[0].activity) == [2, 2]
    with pytest.raises(InputError, match="no part '3'; set `part` to one of Plate 1, Plate 2"):
        run_import(paths, arena="plate6", part="3")


def test_files_of_one_animal_are_named_by_how_their_names_differ(write):
    paths = [write("frame,x,y\n0,1,1\n", f"day 1_{well}_xy.csv") for well in ("A1", "A10")]
    assert list(read_tracks(paths, fps=1).animal) == ["A1", "A10"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "the file is empty"),
        ("\n\n", "the file is empty"),
        ("\0\1\2\3" * 9 + "\0", "neither text"),
        ("name,age\nx,y\n", "format is not recognised.*name, age"),
        (TRACKS_HEADER, "no rows below the header"),
        (f"{TRACKS_HEADER}A1,0,1,1\nA1,1,", "last row is truncated"),
        (f"{TRACKS_HEADER}A1,0,1\nA1,1,1,1\n", "row 2: the row has fewer cells"),
        (f"{TRACKS_HEADER}A1,0,1,5,2,5\n", "row 2: the row has more cells"),
        (f"{TRACKS_HEADER}A1,0,1,1\n\nA1,1,one,1\n", "row 4: 'one' is not a number"),
        (
            f'{TRACKS_HEADER}A1,0,"1,234",1.5\nA1,1,999,1\n',
            "row 2: '1,234' may have a decimal mark or",
        ),
        (f'{TRACKS_HEADER}A1,0,1,"1\nA1,1,1,1\nA1,2,1,1\n', "row 2: .*quote"),
        (f"{TRACKS_HEADER}A1,0,1,1\n,1,1,1\n", "row 3: the animal has no name"),
        (f"{TRACKS_HEADER}A1,0,1,1\nA1,,1,1\n", "row 3: the frame is missing"),
        (f"{TRACKS_HEADER}A1,0,1,1\nA1,999999999,1,1\n", "but it has only 2 rows"),
        (f"{ACTIVITY_HEADER}A1,0,1\nA1,1,1\nA1,2,1\nA1,3,1\nA1,9e7,1\n", "for a typing error"),
        ("well;start_s;activity\nA1;0;950\nA1;1;1.234\n", "row 3: '1.234' may have a decimal"),
        (f"{TRACKS_HEADER}A1,0.5,1,1\n", "row 2: the frame is not an integer"),
        (f"{TRACKS_HEADER}A1,0,1,1\nA2,0,1,1\na01,0,2,2\n", "row 4: A1 occurs twice at frame 0"),
        (
            f"{TRACKS_HEADER}A1,0,1,1\nI3,0,1,1\n",
            r"row 3: well I3 is not on a 96-well plate \(A1 to H12\)",
        ),
        (f"{TRACKS_HEADER}A1,0,1,1\nTotal,1,1,1\n", "'Total' looks like a summary"),
        ("animal,frame,x,x,y\nA1,0,1,2,3\n", "two columns are named x"),
        ("animal,frame,x_mm,y_px\nA1,0,1,1\n", r"mixed units \(mm, px\)"),
        ("animal,frame,x,y,unit\nA1,0,1,1,mm\nA1,1,1,1,cm\n", "row 3: mixed units"),
        ("animal,frame,time_s,x,y\nA1,0,1,1,1\nA1,1,0,1,1\n", "row 3: the time does not advance"),
        ("well,start_s,end_s,activity\nA1,5,4,1\n", "row 2: the bin ends before it starts"),
        ("time_s,A1,A1\n0,1,2\n1,1,2\n", "A1 occurs twice at 0 s"),
        ("A1,A2\n1,2\n3,4\n", "specify `bin_s`"),
        ("A1,A2\n1,2\n,\n3,4\n", "row 4: the row above is empty"),
        ("5,2\n3,4\n", "2 columns and no header, for a 96-well plate"),
        ("".join(f"{n},7\n" for n in range(9)), "increases like a time"),
    ],
)
def test_invalid_table_raises_a_located_error(write, run_import, content, problem):
    with pytest.raises(InputError, match=f"table.csv.*{problem}"):
        run_import(write(content), arena="plate96", fps=25)


def test_error_in_a_later_block_reports_its_row(write, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    rows = [f"a,{frame},{'?' if frame == 150 else 1},1\n" for frame in range(200)]
    with pytest.raises(InputError, match=r"row 152: '\?' is not a number"):
        read_tracks(write(TRACKS_HEADER + "".join(rows)), fps=1)


def test_files_in_mixed_units_or_formats_are_rejected(write):
    mm, cm = (write(f"id,frame,x_{u},y_{u}\n{u},0,1,1\n", f"{u}.csv") for u in ("mm", "cm"))
    with pytest.raises(InputError, match=r"cm.csv: mixed units: cm here, and mm in .*mm.csv"):
        read_tracks([mm, cm], fps=1)
    with pytest.raises(InputError, match="its format is activity"):
        read_tracks([mm, write(f"{ACTIVITY_HEADER}a,0,1\n")], fps=1)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({}, "specify its `fps`"),
        ({"fps": 0}, "positive"),
        ({"fps": 1, "format": "zebrabox"}, "no column is named start"),
        ({"fps": 1, "format": "trx"}, "did you mean 'trex'"),
        ({"fps": 1, "part": 2}, "leave `part` empty"),
        ({"fps": 1, "bodypart": "head"}, "unknown field `bodypart`"),
    ],
)
def test_invalid_argument_raises_an_input_error(write, options, problem):
    with pytest.raises(InputError, match=problem):
        read_tracks(write(f"{TRACKS_HEADER}a,0,1,1\n"), **options)


def test_read_activity_on_tracks_suggests_read_tracks(write):
    with pytest.raises(InputError, match="use read_tracks"):
        read_activity(write(f"{TRACKS_HEADER}a,0,1,1\n"))


def test_program_names_are_accepted_as_format_names():
    spellings = ["idtracker.ai", "idTracker", "DanioVision", "ZebraBox raw"]
    assert list(map(normalize_format_name, spellings)) == [
        "idtrackerai",
        "idtracker",
        "ethovision",
        "zebrabox_raw",
    ]


def test_row_limit_is_extrapolated_from_the_first_file(write, monkeypatch):
    monkeypatch.setattr(loading, "MAX_ROWS", 10)
    paths = [write(TRACKS_HEADER + "a,0,1,1\n" * 8), write("not read " * 40, "2.csv")]
    with pytest.raises(InputError, match="more than the limit of 10"):
        read_tracks(paths, fps=1)


def test_animal_limit_is_enforced_before_the_rest_is_read(write, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    monkeypatch.setattr(tables, "MAX_ANIMALS", 3)
    with pytest.raises(InputError, match="animals are more than the limit of 3"):
        read_tracks(
            write(TRACKS_HEADER + "".join(f"{n},0,1,1\n" for n in range(50)) + "a,?,1,1\n"), fps=1
        )


def test_table_over_the_limits_is_rejected_before_parsing(write, monkeypatch):
    with pytest.raises(InputError, match="columns are more than the limit"):
        read_activity(write("0," * 60_000 + "\n"), bin_s=1)
    with pytest.raises(InputError, match="line is longer than the limit"):
        read_activity(write("0," * 5_000_000), bin_s=1)
    monkeypatch.setattr(tables, "MAX_ROWS", 100)
    monkeypatch.setattr(text.TextTable, "iter_blocks", None)
    with pytest.raises(InputError, match="positions or bins are more than the limit of 100"):
        read_tracks(write(TRACKS_HEADER + "a,0,1,1\n" * 200), fps=1)
