import av
import cv2
import numpy as np
import pytest

from danioflow.core.recording import RecordingSource
from danioflow.video.source import read_frames, sample_frames

RAMP = np.tile(np.arange(0, 256, 4, dtype=np.uint8), (48, 1))


def write_video(path, codec, pixel_format, frames):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, width=64, height=48, pix_fmt=pixel_format)
        for frame in [*frames, None]:
            container.mux(stream.encode(frame))
    return RecordingSource((str(path),))


def assert_frames_equal(source, expected):
    for frames in (read_frames(source), sample_frames(source, 6)):
        lumas = [frame.luma.astype(int) for frame in frames]
        assert len(lumas) >= 6
        np.testing.assert_allclose(lumas[-5:], [expected] * 5, atol=1)


def test_a_palette_survives_seeking(tmp_path):
    palette = np.column_stack([np.full(256, 255), *[np.arange(255, -1, -1)] * 3]).astype(np.uint8)
    frames = [av.VideoFrame.from_ndarray((RAMP, palette), "pal8") for _ in range(30)]
    assert_frames_equal(write_video(tmp_path / "a.avi", "rawvideo", "pal8", frames), 255 - RAMP)


@pytest.mark.parametrize("bit_depth", [10, 12, 16])
def test_a_16_bit_video_is_scaled_by_the_bits_in_use(tmp_path, bit_depth):
    image = RAMP.astype(np.uint16) << (bit_depth - 8)
    # The first frame is dark, so it does not show the bit depth.
    frames = [av.VideoFrame.from_ndarray(each, "gray16le") for each in [image // 8, *[image] * 99]]
    assert_frames_equal(write_video(tmp_path / "a.mkv", "ffv1", "gray16le", frames), RAMP)


@pytest.mark.parametrize("codec", ["mpeg1video", "mpeg2video"])
def test_samples_span_an_mpeg_stream(tmp_path, monkeypatch, codec):
    monkeypatch.setattr("danioflow.video.decoding._MAX_SCANNED_FRAMES", 100)
    noise = np.random.default_rng(0).integers(0, 40, (1000, 48, 64), np.uint8)
    frames = [av.VideoFrame.from_ndarray(noise[n] + n // 5, "gray") for n in range(1000)]
    source = write_video(tmp_path / "a.mpg", codec, "yuv420p", frames)
    samples, means = sample_frames(source, 12), [frame.luma.mean() for frame in read_frames(source)]
    assert len(samples) >= 10 and samples[0].number == 0 and samples[-1].number > 850
    np.testing.assert_allclose(
        [frame.luma.mean() for frame in samples], [means[frame.number] for frame in samples], atol=1
    )


def test_pgm_frames_are_a_video(tmp_path):
    paths = tuple(str(tmp_path / f"{number}.pgm") for number in range(6))
    for path in paths:
        cv2.imwrite(path, RAMP)
    source = RecordingSource(paths, fps=25)
    assert source.is_video
    assert_frames_equal(source, RAMP)
