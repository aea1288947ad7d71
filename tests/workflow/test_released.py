"""What users stored with a release opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from danioflow import read_activity, read_tracks
from danioflow.config.study import load_study
from danioflow.core.errors import InputError
from danioflow.tables import read_csv

REDUCED = Path(__file__).parents[1] / "released/14937cf"
TRACKS = "results/tracks/pair.parquet"
RAW_TRACKS = "results/tracking/pair.parquet"


@pytest.fixture(params=["reduced", "complete"])
def release(request):
    if request.param == "reduced":
        return REDUCED
    return request.getfixturevalue("shared") / "released/14937cf"


@pytest.fixture
def unpack(tmp_path, tmp_path_factory, monkeypatch):
    """Unpacks a study or an archive into the current directory."""
    monkeypatch.chdir(tmp_path)

    def unpack_study(path):
        shutil.unpack_archive(path, directory := tmp_path_factory.mktemp("unpacked"))
        shutil.copytree(directory / "study", tmp_path, dirs_exist_ok=True)

    return unpack_study


def read_positions(path):
    return pd.read_parquet(path).pivot(index="frame", columns="animal", values=["x", "y"])


def replace_text(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def test_a_study_keeps_its_exclusion_and_corrections(release, unpack, danioflow):
    unpack(release / "study.tar.gz")
    expected = read_positions(TRACKS)
    danioflow("run", *(["tracks", "results/response/tap/animals.csv"] * (release == REDUCED)))
    np.testing.assert_allclose(read_positions(TRACKS), expected, atol=2)  # mm; a fish is 31
    assert read_positions(TRACKS)["x", "1"].isna().sum() == 16
    animals = read_csv("results/response/tap/animals.csv").set_index(["recording", "animal"])
    assert animals.loc[("a", "B3"), "left_out"] == "bent spine"
    if release != REDUCED:
        assert "applied to the tracks (2 in pair)" in Path("results/report.html").read_text()


@pytest.mark.parametrize("has_metadata", [True, False])
def test_a_study_without_its_video_keeps_its_tracks(release, unpack, danioflow, has_metadata):
    unpack(release / "study.tar.gz")
    expected, raw_tracks = read_positions(TRACKS), Path(RAW_TRACKS).read_bytes()
    Path("data/pair.mp4").unlink()
    if not has_metadata:
        shutil.rmtree(".snakemake")
    assert "The video is absent" in danioflow("run", TRACKS, "--forceall")
    pd.testing.assert_frame_equal(read_positions(TRACKS), expected)
    assert Path(RAW_TRACKS).read_bytes() == raw_tracks
    info = json.loads(Path("results/recordings/pair.json").read_text())
    assert (info["px_per_mm"], info["software"]) == (1.3, {})
    assert "The video is absent" in info["notes"][-1]
    assert ("tracks are unverified" in info["notes"][0]) != has_metadata


@pytest.mark.parametrize("has_metadata", [True, False])
def test_an_absent_videos_row_is_compared_with_its_tracks(unpack, has_metadata):
    unpack(REDUCED / "study.tar.gz")
    Path("data/pair.mp4").unlink()
    if not has_metadata:
        shutil.rmtree(".snakemake")
    replace_text("config/recordings.tsv", "1.3\t2", "2.6\t3")
    with pytest.raises(InputError, match=r"row 5: .* made with `px_per_mm` 1.3, `animals` 2;"):
        load_study()
    replace_text("config/recordings.tsv", "2.6\t3", "1.3\t2")
    assert load_study().absent_videos == ["pair"]


@pytest.mark.parametrize("was_loaded", [True, False])
def test_tracks_without_a_recorded_origin_are_unverified_and_no_guess_is_saved(unpack, was_loaded):
    unpack(REDUCED / "study.tar.gz")
    Path("data/pair.mp4").unlink()
    shutil.rmtree(".snakemake")
    if was_loaded:
        load_study()
    replace_text("config/recordings.tsv", "pair.mp4\ttank", "pair.mp4\tplate6")
    with pytest.raises(InputError, match="made with `arena` of another layout"):
        load_study()
    assert Path("results/tracking/stored").exists() == was_loaded
    replace_text("config/recordings.tsv", "pair.mp4\tplate6", "pair.mp4\ttank")
    assert "tracks are unverified" in load_study().tracking_origins["pair"].info.notes[-1]


def test_a_correction_stops_the_run_if_the_new_tracks_are_of_other_fish(unpack, danioflow):
    unpack(REDUCED / "study.tar.gz")
    # As if the released tracker had made the swap that the sheet's first row undoes.
    tracks = pd.read_parquet(RAW_TRACKS)
    swapped = tracks["animal"].map({"1": "2", "2": "1"})
    tracks["animal"] = swapped.where(tracks["time_s"] >= 10, tracks["animal"])
    tracks.to_parquet(RAW_TRACKS)
    for _ in range(2):
        assert "config/corrections.tsv, row 2" in danioflow("run", TRACKS, fails=True)
        assert not Path(TRACKS).exists()
        shutil.rmtree("results")
    replace_text("config/corrections.tsv", "pair\tswap\t1\t2\t10\t\n", "")
    danioflow("run", TRACKS)
    assert read_positions(TRACKS)["x", "1"].isna().sum() == 16


def test_an_archive_verifies_and_reruns_from_its_tracks(release, unpack, danioflow):
    assert "as they were packed" in danioflow("verify", release / "archive.zip")
    unpack(release / "archive.zip")
    comparisons, labels = (
        "results/endpoints/swim/comparisons.csv",
        "results/repertoire/again/labels.csv",
    )
    expected = read_csv(comparisons)
    shutil.copy("results/repertoire/larvae/repertoire.json", "saved.json")
    again = "  again: {saved: saved.json, where: {experiment: swim}, least_tracked: 0.7}\n"
    Path("again.yaml").write_text(f"repertoire:\n{again}")
    danioflow("run", *([comparisons] * (release == REDUCED)))
    # The groups fill columns, which the release's errors ignored, and it tested the repertoire too.
    columns = ["a", "b", "endpoint", "estimate", "unit", "n_a", "n_b"]
    expected = expected[~expected["endpoint"].str.startswith("repertoire_")].reset_index(drop=True)
    pd.testing.assert_frame_equal(read_csv(comparisons)[columns], expected[columns], rtol=1e-6)
    danioflow("run", labels, "--configfile", "again.yaml")
    assert read_csv(labels)["animal"].nunique() == 24


def test_an_archives_parquet_files_are_recordings(release, unpack):
    unpack(release / "archive.zip")
    for read, file, column in [
        (read_tracks, "pair/tracks.parquet", "x"),
        (read_activity, "a/activity.parquet", "activity"),
    ]:
        path = Path("archive-data/recordings", file)
        expected = pd.read_parquet(path)[column]
        np.testing.assert_array_equal(np.sort(read(path)[column]), np.sort(expected))
