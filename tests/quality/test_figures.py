import av
import numpy as np
import pytest

from danioflow.core.errors import InputError
from danioflow.core.recording import Arena, RecordingInfo
from danioflow.figures.theme import save_figure
from danioflow.motion.track_arrays import TrackArrays
from danioflow.quality.figures import trajectories
from danioflow.quality.figures.overlay import write_overlay
from danioflow.quality.figures.trajectories import draw_trajectories

WELLS = (Arena("A1", "circle", 5, 5, 4), Arena("A2", "square", 15, 5, 4))


def build_chunk(animals, frames):
    """Return tracks in which each animal swims right at 1 mm/s from the centre of its well."""
    index, frame = np.tile(range(len(animals)), len(frames)), np.repeat(frames, len(animals))
    x = 5 + 10 * index + frame / 10
    return TrackArrays(index, frame, frame / 10, x, x * 0 + 5, frame < 0).to_table(animals)


def get_texts(figure):
    return {text.get_text() for axes in figure.axes for text in (*axes.texts, axes.title)}


def test_a_plate_is_one_panel_with_named_wells(tmp_path):
    info = RecordingInfo("video", ("A1", "A2"), 2, 10, "mm", arenas=WELLS, flags={"A2": "still"})
    figure, points = draw_trajectories([build_chunk(info.animals, range(20))], info)
    save_figure(figure, [tmp_path / "plate.png"])
    assert len(figure.axes) == 1 and figure.axes[0].yaxis_inverted()
    assert {"A1", "A2 still"} <= get_texts(figure)
    assert len(points) == 40


def test_long_tracks_are_subsampled_evenly(monkeypatch):
    monkeypatch.setattr(trajectories, "MAX_POINTS", 100)
    info = RecordingInfo("table", ("1", "2", "$3"), 100, 10, "px")
    chunks = (build_chunk(info.animals, range(start, start + 50)) for start in range(0, 1000, 50))
    figure, points = draw_trajectories(chunks, info)
    assert get_texts(figure) == {"Animal 1", "Animal 2", "Animal $3"}
    assert points["frame"].to_pylist() == 3 * list(range(0, 1000, 32))


def test_no_line_spans_absent_rows():
    _, points = draw_trajectories(
        [build_chunk(("1",), [0, 1, 5, 6])], RecordingInfo("table", ("1",), 1)
    )
    assert np.isnan(points["x"]).tolist() == [False, False, True, False, False]


@pytest.mark.parametrize("arenas", [(), WELLS])
def test_a_recording_without_positions_gets_a_placeholder(tmp_path, arenas):
    figure, points = draw_trajectories(
        [], RecordingInfo("zebrabox", ("A1", "A2"), 60, arenas=arenas)
    )
    save_figure(figure, [tmp_path / "none.png"])
    assert "no positions" in figure.texts[0].get_text() and not len(points)


def test_the_overlay_marks_the_animal_in_the_selected_interval(tmp_path):
    info = RecordingInfo("video", ("1",), 4, 10, "mm", px_per_mm=10)
    frames = [(n, n / 10, np.full((101, 151), 128, np.uint8)) for n in range(40)]
    path, tracks = tmp_path / "clip é.mp4", [build_chunk(info.animals, range(40))]
    write_overlay(path, frames, tracks, info, from_s=2, duration_s=1)
    with av.open(path) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        images = [frame.to_ndarray(format="rgb24") for frame in container.decode()]
    assert len(images) == 10
    is_coloured = np.ptp(images[0], axis=2) > 60
    assert is_coloured[100, 140] and not is_coloured[100, 150:].any()  # 7 mm, zoomed twice
    with pytest.raises(InputError, match="lasts 4 s"):
        write_overlay(path, frames, tracks, info, from_s=9)
