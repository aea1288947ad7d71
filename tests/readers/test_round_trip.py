"""Round trips through every format, including after a spreadsheet program re-saves the file."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from danioflow import read_activity, read_tracks
from danioflow.readers import text
from danioflow.readers.identify import identify_recording

SEEDS = st.integers(0, 10**6)


@settings(max_examples=6)
@given(SEEDS, st.integers(12, 150), st.integers(1, 4), st.sampled_from([5, 25, 30]))
def test_tracks_round_trip(exports, tmp_path_factory, tracks_writer, seed, frames, animals, fps):
    xy = exports.simulate_positions(frames, animals, seed, gap_fraction=0.1)
    paths = tracks_writer(tmp_path_factory.mktemp("tracks"), xy, fps)
    table = read_tracks(paths, fps=fps if identify_recording(paths).needs_fps else None)

    assert table.attrs["format"] == exports.TRACK_WRITERS[tracks_writer]
    assert table.attrs["fps"] == pytest.approx(fps, rel=1e-3)
    read = np.full_like(xy, np.nan)
    read[table.frame, table.animal.cat.codes] = table[["x", "y"]]
    np.testing.assert_allclose(read, xy, atol=1e-9)
    np.testing.assert_allclose(table.time_s, table.frame / fps, atol=1e-3)


@settings(max_examples=6)
@given(SEEDS, st.integers(6, 40), st.integers(2, 14), st.sampled_from([1, 2, 10]))
def test_activity_round_trips(exports, tmp_path_factory, activity_writer, seed, bins, wells, bin_s):
    values = exports.simulate_activity(bins, wells, seed)
    paths = activity_writer(tmp_path_factory.mktemp("activity"), values, bin_s)
    table = read_activity(paths, bin_s=bin_s, arena="plate96", matrix_wells=range(1, wells + 1))

    assert table.attrs["format"] == exports.ACTIVITY_WRITERS[activity_writer]
    assert list(table.animal.unique()) == [
        f"{w[0]}{int(w[1:])}" for w in exports.list_well_names(wells)
    ]
    np.testing.assert_allclose(table.activity, values.T.ravel())
    np.testing.assert_allclose(table.start_s, np.tile(np.arange(bins) * bin_s, wells))
    np.testing.assert_allclose(table.width_s, bin_s)


def encode_rows(rows, separator=",", end="\n", encoding="utf-8", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return file.getvalue().encode(encoding)


def map_cells(transform, rows):
    return [list(map(transform, row)) for row in rows]


def to_decimal_comma(cell):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", cell)


RESAVE_VARIANTS = {
    "windows": lambda rows: encode_rows(rows, ",", "\r\n", "utf-8-sig"),
    "western code page": lambda rows: encode_rows([["Été à 28 °C"], *rows], ";", "\r\n", "cp1252"),
    "unicode text": lambda rows: encode_rows(rows, "\t", "\r\n", "utf-16"),
    "old mac": lambda rows: encode_rows(rows, "\t", "\r"),
    "decimal comma": lambda rows: encode_rows(map_cells(to_decimal_comma, rows), ";"),
    "decimal comma in quotes": lambda rows: encode_rows(
        map_cells(to_decimal_comma, rows), quoting=csv.QUOTE_ALL
    ),
    "capitals": lambda rows: encode_rows(map_cells(str.upper, rows)),
    "padding": lambda rows: encode_rows(map_cells(lambda cell: f"  {cell} ", rows), "\t"),
    "empty rows": lambda rows: encode_rows([*rows[:-3], [], *rows[-3:], [], [""] * len(rows[-1])]),
    "title": lambda rows: encode_rows([["Light test, plate 2"], [], *rows], "\t"),
    "empty first column": lambda rows: encode_rows([["", *row, ""] for row in rows], ";"),
}


def check_resaved(read, path, exports, monkeypatch):
    expected = read(path)
    original = path.read_text("utf-16" if path.read_bytes().startswith(b"\xff\xfe") else "utf-8")
    last = original.splitlines()[-1]
    rows = list(csv.reader(io.StringIO(original), delimiter=max("\t;,", key=last.count)))
    monkeypatch.setattr(text, "BLOCK_BYTES", 300)  # so that every file is several blocks
    for name, resave in RESAVE_VARIANTS.items():
        path.write_bytes(resave(rows))
        pd.testing.assert_frame_equal(read(path), expected, obj=name)
    typed_rows = map_cells(
        lambda cell: float(cell) if re.fullmatch(r"[\d.]+", cell) else cell, rows
    )
    exports.write_xlsx(path, {"notes": [["Recorded on Monday"]], "data": typed_rows})
    pd.testing.assert_frame_equal(read(path), expected, obj="workbook")


def test_resaving_does_not_change_tracks(exports, tmp_path, text_tracks_writer, monkeypatch):
    path = text_tracks_writer(tmp_path, exports.simulate_positions(20, 2, gap_fraction=0.2), 25)[0]
    check_resaved(lambda path: read_tracks(path, fps=25), path, exports, monkeypatch)


def test_resaving_does_not_change_activity(exports, tmp_path, text_activity_writer, monkeypatch):
    path = text_activity_writer(tmp_path, exports.simulate_activity(8, 4), 1)[0]
    check_resaved(
        lambda path: read_activity(path, bin_s=1, matrix_wells=range(1, 5)),
        path,
        exports,
        monkeypatch,
    )
