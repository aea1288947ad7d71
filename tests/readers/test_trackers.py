"""The formats of video trackers."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest

from danioflow import InputError, read_tracks
from danioflow.readers.identify import identify_recording

CHINESE = "标题行数:|实验|试验名称|试验编号|观察区名称|观察区编号|对象名称|对象编号|试验时间|录制时间|X 中心|Y 中心|区域|秒|厘米"  # noqa: E501
FRENCH = (
    "Nombre de lignes d'en-tête :|Expérience|Nom de l'essai|ID de l'essai|Nom de l'arène|"
    "ID de l'arène|Nom du sujet|ID du sujet|Temps de l'essai|Temps d'enregistrement|"
    "Centre X|Centre Y|Surface|s|cm"
)


@pytest.mark.parametrize("vocabulary", [CHINESE, FRENCH], ids=["Chinese", "French"])
def test_ethovision_is_read_in_any_language(exports, tmp_path, run_import, vocabulary):
    xy = exports.simulate_positions(10, 2, gap_fraction=0.3)
    paths = [
        exports.write_ethovision_file(
            tmp_path / f"{index}.txt",
            exports.build_ethovision_rows(xy[:, index], 25, well, vocabulary=vocabulary),
        )
        for index, well in enumerate(["A1", "D6"])
    ]
    table, info = run_import(paths, arena="plate24")
    np.testing.assert_allclose(table.x, 10 * xy[..., 0].T.ravel())
    assert (info.animals, info.length_unit, info.fps) == (("A1", "D6"), "mm", 25)
    assert identify_recording(paths).arena == "plate24"


def test_ethovision_names_subjects_selects_trials_and_flags_empty_wells(
    exports, tmp_path, run_import
):
    xy = exports.simulate_positions(10, 1)[:, 0]

    def write_files(*names):
        rows = (exports.build_ethovision_rows(xy, 25, *labels) for labels in names)
        return [
            exports.write_ethovision_file(tmp_path / f"{n}.txt", file_rows)
            for n, file_rows in enumerate(rows)
        ]

    pair = write_files(("Tank", "Trial 1", "Male"), ("Tank", "Trial 1", "Female"))
    assert run_import(pair, arena="tank")[1].animals == ("Female", "Male")

    trials = write_files(("A1", "Trial     1"), ("A2", "Trial     2"))
    assert run_import(trials, arena="plate6", part="2")[1].animals == ("A2",)
    with pytest.raises(InputError, match="Trial 1, Trial 2"):
        run_import(trials, arena="plate6")

    empty = [
        *exports.build_ethovision_rows(xy[:0], 25, "A2"),
        ["No samples logged for this track!"],
    ]
    paths = [*write_files(("A1",)), exports.write_ethovision_file(tmp_path / "empty.txt", empty)]
    assert run_import(paths, arena="plate6")[1].flags == {"A2": "empty"}


def test_numbered_tracks_are_assigned_to_wells_by_position(exports, tmp_path):
    wells = np.array([[200, 100], [0, 0], [100, 0], [0, 100], [200, 0], [100, 100]])
    xy = exports.simulate_positions(30, 6) + wells
    table = read_tracks(exports.write_idtrackerai_h5(tmp_path, xy, 25), arena="plate6")
    np.testing.assert_allclose(table.x[table.animal == "B3"], xy[:, 0, 0])
    np.testing.assert_allclose(table.x[table.animal == "A2"], xy[:, 2, 0])
    with pytest.raises(InputError, match="set `arena` to tank"):
        read_tracks(
            exports.write_idtrackerai_h5(tmp_path, exports.simulate_positions(300, 6), 25),
            arena="plate6",
        )


def test_improbable_identities_and_predicted_positions_are_uncertain(write):
    idtracker = write("X1\tY1\tProbId1\n1\t1\t0.9\n1\t1\t0.2\n1\t1\tNaN\n")
    assert list(read_tracks(idtracker, fps=1).uncertain) == [False, True, False]
    toxtrac = write("0\t0\t1\t1.5\t1\t1\n1\t0\t1\t1.5\t1\t0\n2\t0\t1\t1.5\t1\t1\n")
    assert list(read_tracks(toxtrac, fps=1).uncertain) == [False, True, False]


def test_specified_fps_overrides_the_file_and_is_noted(exports, tmp_path):
    table = read_tracks(
        exports.write_idtrackerai_h5(tmp_path, exports.simulate_positions(9, 1), 25), fps=50
    )
    assert table.time_s[1] == 0.02
    assert "replaces the file's 25" in table.attrs["notes"][0]


@pytest.mark.parametrize("writer", ["deeplabcut_csv", "deeplabcut_h5", "sleap_h5", "sleap_csv"])
def test_body_part_and_min_likelihood_are_applied(exports, tmp_path, writer):
    xy = exports.simulate_positions(9, 1, gap_fraction=0)
    paths = getattr(exports, f"write_{writer}")(tmp_path, xy, 25)
    front = "snout" if "deeplabcut" in writer else "Head"
    np.testing.assert_allclose(read_tracks(paths, fps=25, body_part=front).x, xy[:, 0, 0] + 4)
    with pytest.raises(InputError, match="no body part 'fin'"):
        read_tracks(paths, fps=25, body_part="fin")
    with pytest.raises(InputError, match="removes 100%"):
        read_tracks(paths, fps=25, min_likelihood=1)


def test_removing_most_points_requires_an_explicit_min_likelihood(exports, tmp_path):
    xy = exports.simulate_positions(10, 1, gap_fraction=1)
    paths = exports.write_deeplabcut_csv(tmp_path, xy, 25)
    with pytest.raises(InputError, match="removes 70%"):
        read_tracks(paths, fps=25)
    table = read_tracks(paths, fps=25, min_likelihood=0.6)
    assert table.x.isna().sum() == 7
    assert "removes 70%" in table.attrs["notes"][-1]


def test_deeplabcut_h5_written_by_pandas_is_read():
    table = read_tracks(Path(__file__).parent / "data" / "deeplabcut.h5", fps=25)
    np.testing.assert_array_equal(table[["x", "y"]], [[4, 5], [np.nan, np.nan], [16, 17]])


def test_a_pickle_never_runs_its_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "a.npy", {"trajectories": np.zeros((3, 1, 2)), "extra": Payload()})
    with pytest.raises(InputError, match=r"would run \w+.mkdir"):
        read_tracks(tmp_path / "a.npy", fps=25)
    assert not (tmp_path / "ran").exists()


def test_oversized_declared_array_is_rejected_before_reading(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("trajectories", (10**10, 8, 2), "f8", chunks=(100, 8, 2))
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**10, 8, 2)}
        np.lib.format.write_array_header_1_0(file, header)
    for name in ("a.h5", "a.npy"):
        with pytest.raises(InputError, match="more than the limit"):
            read_tracks(tmp_path / name, fps=25)


def test_array_of_wrong_shape_is_rejected(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((5, 3)))
    with pytest.raises(InputError, match="frames × animals × 2"):
        read_tracks(tmp_path / "a.npy", fps=25)


def test_truncated_file_is_rejected_in_every_format(exports, tmp_path, tracks_writer):
    path = tracks_writer(tmp_path, exports.simulate_positions(40, 2), 25)[0]
    content = path.read_bytes()
    is_text = path.suffix in (".csv", ".txt") and not content.startswith(b"{")
    path.write_bytes(content[: content.rindex(b"\n", 0, -9) + 4 if is_text else len(content) // 2])
    with pytest.raises(InputError, match="truncated" if is_text else "damaged or truncated"):
        read_tracks(path, fps=25)
