"""Tracks outlive their video."""

import hashlib
import shutil
import zipfile
from pathlib import Path

import pytest

from danioflow.config.study import load_study
from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo, RecordingSource
from danioflow.study.stored_tracks import write_origin
from danioflow.tracking.settings import TrackingSettings

TRACKS = Path("results/tracks/filmed.parquet")
VIDEO = Path("data/filmed.mp4")


def test_tracks_outlive_a_failed_tracking_and_their_video(small_study, danioflow):
    danioflow("run", TRACKS)
    expected, video = TRACKS.read_bytes(), VIDEO.read_bytes()
    VIDEO.write_bytes(video[:1000])
    danioflow("run", TRACKS, fails=True)
    assert not TRACKS.exists()

    VIDEO.unlink()
    shutil.rmtree(".snakemake")
    assert "The video is absent" in danioflow("check")
    danioflow("archive", "study.zip", "--videos", "--forceall")
    assert TRACKS.read_bytes() == expected
    assert "The video is absent" in Path("results/report.html").read_text()
    manifest = zipfile.ZipFile("study.zip").read("study/RECORDINGS.sha256").decode()
    assert f"{hashlib.sha256(video).hexdigest()}  {VIDEO}" in manifest


@pytest.fixture
def write_tracked_study(write):
    """Writes a study whose video of two parts is tracked and absent, with the given row."""

    def write_study(path="video/*.mp4", arena="plate6", config=""):
        write(
            {
                "config/config.yaml": f"recordings: recordings.tsv\n{config}",
                "recordings.tsv": f"recording|path|arena\none|{path}|{arena}",
                "results/tracking/one.parquet": "tracks",
            }
        )
        source = RecordingSource(("video/1.mp4", "video/2.mp4"), "plate6")
        write_origin(
            "one", source, TrackingSettings(), ["1", "2"], RecordingInfo("video", ("A1",), 1.0)
        )

    return write_study


@pytest.mark.parametrize("path", ["video/*.mp4", "video", "./video/", r"video\*.mp4"])
def test_a_video_is_absent_until_all_its_parts_are_back(write_tracked_study, write, path):
    write_tracked_study(path)
    for part in ("video/2.mp4", "video/1.mp4"):
        study = load_study()
        assert study.absent_videos == ["one"]
        assert study.entries["one"].source.paths == ("video/1.mp4", "video/2.mp4")
        write({part: "frames"})
    assert load_study().absent_videos == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"path": "other.mp4"}, "there is no file other.mp4"),
        ({"path": "video/1.mp4"}, "there is no file video/1.mp4"),
        ({"arena": "plate24"}, "made with `arena` plate6"),
        ({"config": "tracking: {threshold: 9}"}, "made with `threshold` unset"),
    ],
)
def test_stored_tracks_do_not_stand_in_for_another_row(write_tracked_study, change, message):
    write_tracked_study(**change)
    with pytest.raises(InputError, match=message):
        load_study()
    assert Path("results/tracking/stored/one.parquet").read_text() == "tracks"
