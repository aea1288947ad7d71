import csv
import unicodedata
from pathlib import Path

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from danioflow.core.errors import InputError
from danioflow.io import spreadsheets
from danioflow.io.spreadsheets import normalize_column_name, read_cells

LABELS = ["HOM", "NA", "None", "0.10", "-/-", "10 µM", "été", "0,5", "a;b", 'say "x"', "=1+1"]


@given(
    st.lists(st.lists(st.sampled_from(LABELS), min_size=3, max_size=3), min_size=1, max_size=6),
    st.sampled_from("\t;,"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([[], [["Plate 2, day 5"], []]]),
)
def test_cells_round_trip_in_any_dialect_and_encoding(
    tmp_path_factory, body, separator, encoding, line_ending, title
):
    path = tmp_path_factory.mktemp("données") / "my sheet.csv"
    rows = [*title, ["animal", "group", "dose"], *body]
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator, lineterminator=line_ending).writerows(rows)
    assert read_cells(path) == rows


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("对照组", "gbk"), ("контроль", "cp1251"), ("コントロール", "cp932"), ("对照组", "utf-16-le")],
)
def test_non_latin_encodings_are_detected(tmp_path, word, encoding):
    (tmp_path / "a.csv").write_bytes(f"animal,group\nA1,{word}\nA2,{word}\n".encode(encoding))
    assert read_cells(tmp_path / "a.csv")[1] == ["A1", word]


def test_decomposed_accents_are_normalized(tmp_path):
    (tmp_path / "a.csv").write_text(unicodedata.normalize("NFD", "a,b\nA1,été\n"), "utf-8")
    assert read_cells(tmp_path / "a.csv")[1] == ["A1", "\xe9t\xe9"]


def test_a_workbook_keeps_its_rows_and_merged_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "map.xlsx") as workbook:
        workbook.add_worksheet("blank")
        sheet = workbook.add_worksheet()
        sheet.merge_range("A2:C2", "Plate 1")
        sheet.write_row("A3", [6, 0.1, True])
        sheet.write("A4", "A")
        sheet.merge_range("B4:C4", "wt")
    rows = [["", "", ""], ["Plate 1", "", ""], ["6", "0.1", "TRUE"], ["A", "wt", "wt"]]
    assert read_cells(tmp_path / "map.xlsx") == rows


def test_a_worksheet_of_notes_is_skipped(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet().write_column("A1", ["Notes", "Fed on Monday"])
        workbook.add_worksheet().write_row("A1", ["animal", "group"])
    assert read_cells(tmp_path / "a.xlsx") == [["animal", "group"]]


@pytest.mark.parametrize("name", ["sheet.xls", "sheet.ods"])
def test_xls_and_ods_workbooks_are_read(name):
    rows = read_cells(Path(__file__).parents[1] / "readers" / "data" / name)
    assert rows == [["animal", "start_s", "activity"], ["A1", "0", "6"], ["A1", "1", "0.5"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"\n ,\n", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "neither text nor a workbook"),
        (b"PK\3\4 cut", "damaged or truncated"),
        (b'a,b\n1,"x\n2,y\n', "quote"),
        (b"a,b\n" * 100, "at most"),
    ],
)
def test_an_invalid_sheet_raises_an_error_with_its_cause(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(spreadsheets, "MAX_SHEET_BYTES", 300)
    if content is not None:
        (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        read_cells(tmp_path / "a.csv")


def test_rows_are_limited_but_empty_ones_at_the_end_do_not_count(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,\n" + ",\n" * spreadsheets.MAX_SHEET_ROWS)
    assert read_cells(tmp_path / "a.csv") == [["a", "b"], ["1", ""]]
    (tmp_path / "a.csv").write_text("a,b\n" * (spreadsheets.MAX_SHEET_ROWS + 1))
    with pytest.raises(InputError, match="500,000 rows"):
        read_cells(tmp_path / "a.csv")


def test_a_distant_cell_exceeds_the_worksheet_limit(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "animal")
        sheet.write("XFD20000", "x")
    with pytest.raises(InputError, match="stray cells"):
        read_cells(tmp_path / "a.xlsx")


def test_a_distant_formatted_blank_cell_is_ignored(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "animal")
        sheet.write_blank("XFD20000", None, workbook.add_format({"bold": True}))
    assert read_cells(tmp_path / "a.xlsx") == [["animal"]]


def test_column_names_ignore_case_and_spacing():
    assert normalize_column_name(" Time  S") == "time_s"
