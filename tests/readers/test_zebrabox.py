"""ZebraBox results, raw frames and the Rihel layout."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from danioflow import InputError, read_activity
from danioflow.readers import text
from danioflow.readers.identify import identify_recording


def save_table(table, path):
    table.to_csv(path, sep="\t", index=False)
    return path


@pytest.mark.parametrize("repeats", [(0, 1, 2), (0,), (1,), (2,), (2, 1)])
def test_repeated_rows_count_once(exports, tmp_path, repeats):
    values = exports.simulate_activity(4, 3)
    table = exports.build_zebrabox_table(values, 60)
    rows = [table.assign(an=an, middur=table.middur + an - min(repeats)) for an in repeats]
    read = read_activity(save_table(pd.concat(rows).sort_index(), tmp_path / "run.xls"))
    np.testing.assert_allclose(read.activity, values.T.ravel())


def test_a_run_over_many_files_keeps_its_short_last_bin(exports, tmp_path, run_import):
    table = exports.build_zebrabox_table(exports.simulate_activity(4, 3), 60).replace(
        {"end": {240.0: 198.6}}
    )
    paths = [
        save_table(table[:7], tmp_path / "run_1.xls"),
        save_table(table[7:], tmp_path / "run_2.xls"),
    ]
    read, info = run_import(paths, arena="plate96")
    assert list(read.width_s) == [60, 60, 60, 18.6] * 3
    assert (info.duration_s, info.bin_s, info.missing) == (198.6, 60, 0)


def test_truncation_at_a_row_boundary_is_detected(exports, tmp_path):
    table = exports.build_zebrabox_table(exports.simulate_activity(4, 3), 60)
    with pytest.raises(InputError, match="bin at 180 s lacks some wells"):
        read_activity(save_table(table[:-1], tmp_path / "run.xls"))


def test_boxes_with_equal_well_names_are_distinguished_by_location(exports, tmp_path):
    table = exports.build_zebrabox_table(np.array([[1.0, 2.0]]), 60)
    path = save_table(table.assign(location=["c1", "c97"], animal="A01"), tmp_path / "run.xls")
    assert list(read_activity(path, arena="plate24", part=2).activity) == [2]


def test_wrong_arena_is_rejected(exports, tmp_path):
    with pytest.raises(InputError, match="well 1-A07 is not on a 24-well plate"):
        read_activity(
            exports.write_zebrabox_text(tmp_path, exports.simulate_activity(2, 12), 60),
            arena="plate24",
        )


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from([1, 10**6]), st.sampled_from([3000, 1 << 22]))
def test_raw_frames_are_summed_despite_duplicates_disorder_and_marker_rows(
    exports, tmp_path_factory, seed, units_per_s, block_bytes
):
    rng, directory = np.random.default_rng(seed), tmp_path_factory.mktemp("raw")
    pixels = rng.integers(0, 50, (310, 3))
    rows = exports.build_raw_rows(pixels, 25, units_per_s)
    markers = rows.sample(20, random_state=seed).assign(type=71, data1="on")
    rows = pd.concat([rows, rows.sample(40, random_state=seed), markers])
    rows = rows.iloc[np.argsort(rows.index + rng.uniform(0, 9, len(rows)))]
    paths = []
    for number, file_rows in enumerate([rows[:400], rows[390:]]):
        paths.append(
            save_table(
                file_rows[rng.permutation(file_rows.columns)], directory / f"run_{number}.xls"
            )
        )
        with paths[-1].open("a") as file:
            file.write("1\t2\tBACK_LIGHT\t0\t0\t100\n3\t4\tBACK_LIGHT\n")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", block_bytes)
        table = read_activity(paths, arena="plate96")
    assert list(table.activity) == list(np.add.reduceat(pixels, range(0, 310, 25)).T.ravel())
    assert list(table.width_s[:13]) == [1] * 12 + [0.4]
    assert table.attrs["unit"] == "changed pixels per 1 s"


def test_raw_seconds_without_frames_are_gaps(exports, tmp_path, run_import):
    rows = exports.build_raw_rows(np.full((75, 2), 2), 25)
    rows = rows[~((rows.time // 10**6 == 1) & (rows.location == "C002"))]
    rows["location"] = rows.location.replace({"C001": "C097", "C002": "C098"})
    table, info = run_import(save_table(rows, tmp_path / "run_1.xls"), arena="plate24")
    np.testing.assert_array_equal(table.activity, [50, 50, 50, 50, np.nan, 50])
    assert (info.animals, info.fps, info.duration_s) == (("A1", "A2"), 25, 3)
    assert identify_recording(tmp_path / "run_1.xls").sibling_glob == "run_*.xls"


def test_raw_files_of_two_runs_or_truncated_are_rejected(exports, tmp_path):
    rows = exports.build_raw_rows(np.ones((250, 2), int), 25)
    paths = [save_table(rows, tmp_path / f"run_{number}.xls") for number in (1, 2)]
    with pytest.raises(InputError, match=r"run_2.xls, row 2: .*does not follow"):
        read_activity(paths)
    paths[0].write_bytes(paths[0].read_bytes()[:-14])
    with pytest.raises(InputError, match="truncated"):
        read_activity(paths[0])


def test_outlying_raw_time_is_rejected_before_bins_are_allocated(exports, tmp_path):
    rows = exports.build_raw_rows(np.ones((50, 2), int), 25)
    rows.loc[99, "time"] = 10**13
    with pytest.raises(InputError, match="for a typing error"):
        read_activity(save_table(rows, tmp_path / "run_1.xls"))


def test_rihel_layout_rejects_mixed_measures(write):
    path = write("TIME(SECONDS)\t\tFISH1\tFISH2\nstart\tend\tmiddur\tburct\n0\t60\t1\t2\n")
    with pytest.raises(InputError, match="row 2: mixed units"):
        read_activity(path)
