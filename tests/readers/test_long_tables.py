"""Imports in several batches and chunks: equal results, error locations and bounded memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from danioflow import read_activity, read_tracks
from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingSource
from danioflow.io import store
from danioflow.readers import parquet, spill_buffer, text
from danioflow.readers.api import import_recording
from danioflow.readers.identify import identify_recording, read_recording_factors
from danioflow.readers.settings import ImportSettings

WELLS = ["A1", "A2", "A3", "B1", "B2", "B3"]
ORDERS = {
    "by_animal": lambda table: table,
    "by_frame": lambda table: table.sort_values("frame", kind="stable"),
    "shuffled": lambda table: table.sample(frac=1, random_state=1),
}


@pytest.fixture
def set_chunk_rows(monkeypatch):
    def patch_sizes(rows=50):
        monkeypatch.setattr(store, "CHUNK_ROWS", rows)
        monkeypatch.setattr(text, "BLOCK_BYTES", 6 * rows)
        monkeypatch.setattr(parquet, "BLOCK_CELLS", 2 * rows)
        monkeypatch.setattr(spill_buffer, "MAX_IN_MEMORY_BYTES", 1)

    return patch_sizes


def build_plate_tracks(frames=60):
    """Only B1 has every frame, and only its timestamps give exactly 25 fps."""
    rng, tracks = np.random.default_rng(0), []
    for index, well in enumerate(WELLS):
        frame = np.arange(frames) if well == "B1" else np.arange(index, frames - 20, 2)
        x, y = rng.uniform(0, 9, (2, len(frame))).round(2)
        x[x < (9 if well == "A2" else 1)] = np.nan
        time_s = (frame / 25 + (well != "B1") * rng.uniform(0, 0.005, len(frame))).round(4)
        columns = {"animal": well, "frame": frame, "time_s": time_s}
        columns |= {"x": x, "y": y + 0 * x, "uncertain": y > 8, "heading": np.nan}
        tracks.append(pd.DataFrame(columns))
    return pd.concat(tracks, ignore_index=True)


def save_table(table, path):
    (table.to_csv if path.suffix == ".csv" else table.to_parquet)(path, index=False)
    return path


def sort_by_animal(table):
    table = table.astype({"animal": str})
    return table.sort_values("animal", kind="stable", ignore_index=True)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize("dropped_columns", [[], ["frame"], ["time_s"]], ids=str)
@pytest.mark.parametrize("order", ORDERS)
def test_import_is_independent_of_chunk_size_and_row_order(
    tmp_path, run_import, set_chunk_rows, order, dropped_columns, name
):
    expected = build_plate_tracks()
    path = save_table(ORDERS[order](expected).drop(columns=dropped_columns), tmp_path / name)
    _, expected_info = run_import(path, arena="plate6", fps=25)
    set_chunk_rows()
    table, info = run_import(path, arena="plate6", fps=25)
    assert info == expected_info
    assert (info.fps, info.duration_s, info.flags) == (25, 2.4, {"A2": "empty"})
    assert info.missing == pytest.approx(1 - expected.x.count() / 300)  # A2 is empty
    if "time_s" in dropped_columns:
        expected["time_s"] = expected.frame / 25
    pd.testing.assert_frame_equal(sort_by_animal(table), sort_by_animal(expected))


def test_selected_plate_is_read_from_a_multi_file_run(tmp_path, run_import, set_chunk_rows):
    expected = build_plate_tracks()
    two_plates = pd.concat([expected.assign(plate="p", x=0.0), expected.assign(plate="q")])
    two_plates["animal"] = two_plates.animal.where(
        two_plates.frame % 3 > 0, two_plates.animal.str.lower()
    )
    paths = [
        save_table(rows, tmp_path / f"{n}.csv")
        for n, rows in two_plates.groupby(two_plates.frame // 25)
    ]
    set_chunk_rows()
    table, _ = run_import(paths, arena="plate6", part="q")
    pd.testing.assert_frame_equal(sort_by_animal(table), sort_by_animal(expected))


def test_animals_are_named_after_their_files(tmp_path, run_import, set_chunk_rows):
    expected = build_plate_tracks()
    paths = [
        save_table(rows.drop(columns="animal"), tmp_path / f"fish_{well}.csv")
        for well, rows in expected.groupby("animal")
    ]
    set_chunk_rows(10)
    pd.testing.assert_frame_equal(
        sort_by_animal(run_import(paths, arena="plate6")[0]), sort_by_animal(expected)
    )


@pytest.mark.parametrize(("name", "row"), [("a.csv", 152), ("a.parquet", 151)])
@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        ({"animal": "B1", "frame": "0"}, "B1 occurs twice at frame 0"),
        ({"animal": "C9"}, "well C9 is not on"),
        ({"animal": ""}, "the animal has no name"),
        ({"frame": ""}, "the frame is missing"),
        ({"frame": "70.5"}, "the frame is not an integer"),
        ({"time_s": "0"}, "the time does not advance"),
        ({"x": "far"}, "'far'"),
        ({"unit": "cm"}, "mixed units"),
    ],
    ids=str,
)
def test_error_in_a_later_batch_reports_its_row(
    tmp_path, run_import, set_chunk_rows, cells, problem, name, row
):
    table = (
        ORDERS["by_frame"](build_plate_tracks(90))
        .reset_index(drop=True)
        .astype(str)
        .assign(unit="")
    )
    table.loc[0, "unit"] = "mm"
    table.loc[150, list(cells)] = list(cells.values())
    set_chunk_rows()
    with pytest.raises(InputError, match=f"{name}, row {row}: .*{problem}"):
        run_import(save_table(table, tmp_path / name), arena="plate6")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_error_row_number_includes_empty_lines(write, set_chunk_rows, end):
    rows = [f"a,{frame},1,1\n" for frame in range(200)]
    rows[20] += end
    set_chunk_rows(10)
    with pytest.raises(InputError, match="row 203: 'far'"):
        read_tracks(write("".join(["animal,frame,x,y\n", *rows, "a,200,far,1\n"])), fps=1)


def test_unit_in_a_later_batch_applies_to_all_rows(tmp_path, run_import, set_chunk_rows):
    expected = build_plate_tracks()
    path = save_table(
        expected.assign(unit=np.where(expected.index == 80, "cm", "")), tmp_path / "a.csv"
    )
    set_chunk_rows(20)
    table, info = run_import(path, arena="plate6")
    assert info.length_unit == "mm"
    np.testing.assert_allclose(sort_by_animal(table).x, 10 * expected.x)


@pytest.mark.parametrize("order", ["by_animal", "by_frame"])
def test_peak_memory_is_under_a_third_of_the_table(tmp_path, set_chunk_rows, order):
    animal, frame = np.divmod(np.arange(400_000), 10_000)
    table = pd.DataFrame({"animal": animal, "frame": frame, "x": 1.0, "y": 2.0})
    source = RecordingSource(
        (str(save_table(ORDERS[order](table), tmp_path / "a.parquet")),), "tank", fps=25
    )
    set_chunk_rows(10_000)
    rows = []

    def import_source():
        import_recording(
            source, ImportSettings(), lambda chunks: rows.extend(map(len, chunks)), None
        )

    import_source()  # warm-up, which imports the modules
    tracemalloc.start()
    import_source()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(rows) == 2 * len(table)
    assert peak < table.memory_usage().sum() / 3


@pytest.mark.parametrize("name", ["deeplabcut_h5", "sleap_h5", "activity", "matrix"])
def test_peak_memory_does_not_grow_with_the_row_count(tmp_path, set_chunk_rows, exports, name):
    writer = getattr(exports, f"write_{name}")
    set_chunk_rows(20_000)

    def measure_peak_bytes(frames):
        values = np.ones((frames, 40, 2) if writer in exports.TRACK_WRITERS else (frames, 40))
        source = RecordingSource(tuple(map(str, writer(tmp_path, values, 25))), "tank", fps=25)
        tracemalloc.start()
        import_recording(source, ImportSettings(), id, id)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak_bytes(2)  # warm-up, which imports the modules
    # Less than 4 bytes for each additional row.
    assert measure_peak_bytes(6000) - measure_peak_bytes(2000) < 4 * 40 * 4000


def test_every_track_format_is_independent_of_chunk_size(
    tmp_path, run_import, set_chunk_rows, exports, tracks_writer
):
    paths = tracks_writer(tmp_path, exports.simulate_positions(70, 3, gap_fraction=0.1), 25)
    expected, expected_info = run_import(paths, arena="tank", fps=25)
    set_chunk_rows(40)
    table, info = run_import(paths, arena="tank", fps=25)
    assert info == expected_info
    pd.testing.assert_frame_equal(sort_by_animal(table), sort_by_animal(expected))


def test_every_activity_format_is_independent_of_chunk_size(
    tmp_path, run_import, set_chunk_rows, exports, activity_writer
):
    expected = exports.simulate_activity(30, 96)
    paths = activity_writer(tmp_path, expected, 2)
    _, expected_info = run_import(paths, arena="plate96", bin_s=2)
    set_chunk_rows(700)
    table, info = run_import(paths, arena="plate96", bin_s=2)
    assert info == expected_info
    grid = table.pivot(index="start_s", columns="animal", values="activity")
    np.testing.assert_allclose(grid[list(info.animals)], expected)
    np.testing.assert_array_equal(grid.index, 2 * np.arange(30))


def test_likelihood_cutoff_and_well_assignment_use_all_groups(
    tmp_path, run_import, set_chunk_rows, exports
):
    well_centres = np.array([(x, y) for y in (10, 50) for x in (10, 50, 90)])[::-1]
    xy = well_centres + np.random.default_rng(0).uniform(0, 5, (100, 6, 2))
    xy[10:, 0] = np.nan  # most of one animal, but 15% of all
    set_chunk_rows(60)
    table, info = run_import(exports.write_deeplabcut_h5(tmp_path, xy, 25), arena="plate6", fps=25)
    assert "A likelihood cut-off of 0.6 removes 15% of the points." in info.notes
    assert table.groupby("animal").x.count().to_dict() == dict.fromkeys(WELLS, 100) | {"B3": 10}


def test_one_based_bin_numbers_continue_across_batches_and_files(
    tmp_path, run_import, set_chunk_rows
):
    table = pd.DataFrame({"animal": "a", "bin": np.arange(80, 0, -1), "activity": 1})
    paths = [save_table(rows, tmp_path / f"{n}.csv") for n, rows in table.groupby(table.bin > 50)]
    set_chunk_rows(10)
    assert list(run_import(paths, arena="tank", bin_s=2)[0].start_s) == list(range(0, 160, 2))


def test_plates_that_overlap_after_their_first_rows_are_separate_parts(tmp_path, run_import):
    table = pd.DataFrame(
        {"plate": list("ppqq"), "start_s": [0, 9, 5, 6], "animal": "a", "activity": 1}
    )
    with pytest.raises(InputError, match="2 plates or trials"):
        run_import(save_table(table, tmp_path / "a.csv"), arena="tank")


def test_lowest_zebrabox_repeat_is_selected_across_batches(
    tmp_path, run_import, set_chunk_rows, exports
):
    table = exports.build_zebrabox_table(exports.simulate_activity(5, 96), 1)
    path = save_table(pd.concat([table.assign(an=1, middur=99), table]), tmp_path / "a.csv")
    set_chunk_rows(200)
    activity = run_import(path, arena="plate96")[0].activity
    assert activity.sum() == pytest.approx(table.middur.sum() + table.burdur.sum())


def test_column_that_changes_in_a_later_batch_is_not_a_factor(tmp_path, set_chunk_rows):
    table = ORDERS["by_frame"](build_plate_tracks()).drop(columns="uncertain")
    table = table.assign(dose=table.animal.str[1], phase=np.arange(len(table)) >= 100)
    set_chunk_rows()
    factors = read_recording_factors(
        [save_table(table.astype({"phase": int}), tmp_path / "a.parquet")]
    )
    assert factors == {("", well): {"dose": well[1]} for well in WELLS}


def test_stored_tracks_and_activity_can_be_reimported(tmp_path, run_import, write, danioflow):
    save_table(build_plate_tracks(), tmp_path / "a.csv")
    (tmp_path / "config").mkdir()
    write("recordings: r.tsv", "config/config.yaml")
    write("recording\tpath\tarena\na\ta.csv\tplate6", "r.tsv")
    danioflow("run", "activity")
    stored = [tmp_path / f"results/{table_type}/a.parquet" for table_type in ("tracks", "activity")]
    for path, table_type in zip(stored, ("tracks", "activity"), strict=True):
        table, info = run_import(path, arena="plate6")
        assert (info.format, info.duration_s) == (table_type, 2.4)
        pd.testing.assert_frame_equal(sort_by_animal(table), sort_by_animal(pd.read_parquet(path)))


def test_unused_parquet_categories_are_not_animals(tmp_path):
    table = (
        build_plate_tracks().astype({"animal": "category", "x": "float32"}).query("animal != 'A1'")
    )
    table = table.assign(dose=(table.animal == "B1") * 5)
    table.to_parquet(path := tmp_path / "a.parquet")
    assert list(read_tracks(path).animal.cat.categories) == WELLS[1:]
    assert identify_recording(path)[:3] == ("tracks", (), "plate6")
    assert read_recording_factors([path])["", "B1"] == {"dose": "5"}


@pytest.mark.parametrize(
    ("column", "cell", "problem"),
    [
        ("start_s", pa.scalar(5, pa.duration("ms")), "start_s holds dates or durations"),
        ("activity", [1, 2], "activity holds neither numbers nor text"),
    ],
)
def test_parquet_column_of_unsupported_type_is_rejected(tmp_path, column, cell, problem):
    table = pa.table({"animal": ["a"], "start_s": [0], "activity": [1]} | {column: [cell]})
    path = save_table(table.to_pandas(), tmp_path / "a.parquet")
    with pytest.raises(InputError, match=problem):
        read_activity(path, bin_s=1)


def test_parquet_file_with_too_few_columns_is_rejected(tmp_path):
    path = save_table(build_plate_tracks()[["frame", "time_s", "x", "y"]], tmp_path / "a.parquet")
    with pytest.raises(InputError, match="not a ToxTrac table"):
        read_tracks(path, format="toxtrac")


def test_truncated_parquet_file_is_rejected(tmp_path):
    path = save_table(build_plate_tracks(), tmp_path / "a.parquet")
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="damaged or truncated"):
        read_tracks(path)
