import struct

import av
import cv2
import numpy as np
import pytest

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingSource
from danioflow.video.encoding import write_video
from danioflow.video.source import probe_video, read_frames, sample_frames

B_FRAME_OPTIONS = {"preset": "medium", "g": "12", "x264-params": "b-adapt=0:scenecut=0"}
FORMATS = [
    ("mp4", "libx264", B_FRAME_OPTIONS),
    ("mov", "libx264", B_FRAME_OPTIONS),
    ("mkv", "libx264", B_FRAME_OPTIONS),
    ("avi", "libx264", B_FRAME_OPTIONS),
    ("avi", "mpeg4", {"bf": "2"}),
    ("avi", "mjpeg", {}),
    ("mov", "mjpeg", {}),
    ("mkv", "ffv1", {}),
    ("avi", "rawvideo", {}),
]


def generate_numbered_frames(count=40, start=0):
    """Yield frames whose number is encoded by the x position of a white bar."""
    for number in range(start, start + count):
        frame = np.random.default_rng(number).integers(40, 80, (48, 170), np.uint8)
        frame[:24, 4 * number : 4 * number + 4] = 250
        yield frame


def decode_frame_number(luma):
    return int(luma[:20].mean(axis=0).argmax()) // 4


def make_source(*paths, fps=None):
    return RecordingSource(tuple(map(str, paths)), fps=fps)


def read_times_and_numbers(*paths, fps=None, threads=1):
    frames = list(read_frames(make_source(*paths, fps=fps), threads=threads))
    assert [frame.number for frame in frames] == list(range(len(frames)))
    return [frame.time_s for frame in frames], [decode_frame_number(frame.luma) for frame in frames]


def overwrite_bytes(path, marker, offset, data):
    content = bytearray(path.read_bytes())
    start = content.index(marker) + offset
    content[start : start + len(data)] = data
    path.write_bytes(content)


@pytest.mark.parametrize(("suffix", "codec", "options"), FORMATS)
def test_frames_are_read_and_sampled_in_order_with_their_times(tmp_path, suffix, codec, options):
    path = tmp_path / f"day 1: 100%d é.{suffix}"
    write_video(path, generate_numbered_frames(), fps=25, codec=codec, options=options)
    assert (
        read_times_and_numbers(path)
        == read_times_and_numbers(path, threads=3)
        == (list(np.arange(40) / 25), list(range(40)))
    )
    assert probe_video(make_source(path))[:4] == pytest.approx((1.6, 25, 170, 48), abs=0.1)
    samples = sample_frames(make_source(path), 6, min_keyframes=3)
    numbers = [decode_frame_number(sample.luma) for sample in samples]
    assert len(set(numbers)) >= 3
    assert (numbers[0], numbers[-1] > 30) == (0, True)
    assert [sample.number for sample in samples] == pytest.approx(numbers, abs=2)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_variable_frame_rate_uses_the_timestamps(tmp_path, suffix):
    times_s = np.cumsum([0.0, *[0.04] * 15, 1.5, *[0.1] * 23]).round(3)
    path = tmp_path / f"varies.{suffix}"
    write_video(
        path, generate_numbered_frames(), fps=25, times_s=times_s + 7, options=B_FRAME_OPTIONS
    )
    assert (
        read_times_and_numbers(path)
        == read_times_and_numbers(path, threads=2)
        == (pytest.approx(times_s), list(range(40)))
    )


@pytest.mark.parametrize("codec", ["mjpeg", "mpeg4"])
def test_dropped_frames_in_an_avi_leave_a_time_gap(tmp_path, codec):
    path, ticks = tmp_path / "dropped.avi", [*range(20), *range(30, 50)]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25)
        context = stream.codec_context
        context.width, context.height = 170, 48
        context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for tick, image in zip(ticks, generate_numbered_frames(), strict=True):
            frame = av.VideoFrame.from_ndarray(image, format="gray")
            frame.pts = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert (
        read_times_and_numbers(path)
        == read_times_and_numbers(path, threads=2)
        == (list(np.divide(ticks, 25)), list(range(40)))
    )


@pytest.mark.parametrize("count", [0, 10, 400])
def test_an_incorrect_frame_count_in_the_header_is_ignored(tmp_path, count):
    path = tmp_path / "miscounted.avi"
    write_video(path, generate_numbered_frames(), fps=25, codec="mjpeg")
    overwrite_bytes(path, b"avih", 24, struct.pack("<I", count))
    overwrite_bytes(path, b"strh", 40, struct.pack("<I", count))
    assert read_times_and_numbers(path) == (list(np.arange(40) / 25), list(range(40)))
    assert probe_video(make_source(path)).duration_s == pytest.approx(1.6)
    assert decode_frame_number(sample_frames(make_source(path), 5)[-1].luma) == 39


@pytest.mark.parametrize(("suffix", "codec", "options"), FORMATS)
def test_a_truncated_file_is_rejected_when_probed(tmp_path, suffix, codec, options):
    path = tmp_path / f"cut.{suffix}"
    write_video(path, generate_numbered_frames(), fps=10, codec=codec, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    location = (
        "truncated before its index" if suffix in ("mp4", "mov") else r"truncated at [12]\.\d s"
    )
    with pytest.raises(InputError, match=rf"cut\.{suffix}: the file is {location}"):
        probe_video(make_source(path))


def test_an_unclosed_file_is_read_with_a_note(tmp_path):
    write_video(path := tmp_path / "crashed.avi", generate_numbered_frames(), fps=25, codec="mjpeg")
    assert probe_video(make_source(path)).notes == ()
    content = path.read_bytes()
    path.write_bytes(content[: content.rindex(b"idx1")])
    for marker, offset in (b"RIFF", 4), (b"avih", 24), (b"strh", 40), (b"movi", -4):
        overwrite_bytes(path, marker, offset, bytes(4))
    assert read_times_and_numbers(path)[1] == list(range(40))
    assert "It ends at 1.6 s; check" in probe_video(make_source(path)).notes[0]


@pytest.mark.parametrize("threads", [1, 3])
def test_corrupt_data_raise_an_error_with_the_time(tmp_path, threads):
    path = tmp_path / "damaged.mp4"
    write_video(path, generate_numbered_frames(), fps=10)
    overwrite_bytes(path, b"mdat", path.stat().st_size // 2, bytes(path.stat().st_size // 10))
    with pytest.raises(InputError, match=r"damaged or truncated at [12]\.\d s"):
        read_times_and_numbers(path, threads=threads)


@pytest.mark.parametrize(
    ("matrix", "transform"),
    [
        ((0, 1, -1, 0), lambda stored: np.rot90(stored, -1)),  # as a phone held upright writes
        ((-1, 0, 0, -1), lambda stored: np.rot90(stored, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_the_display_matrix_is_applied(tmp_path, matrix, transform):
    path = tmp_path / "turned.mp4"
    write_video(path, generate_numbered_frames(3), fps=25)
    stored = next(read_frames(make_source(path))).luma.copy()
    a, b, c, d = (value << 16 for value in matrix)
    overwrite_bytes(path, b"tkhd", 44, struct.pack(">5i", a, b, 0, c, d))
    np.testing.assert_array_equal(next(read_frames(make_source(path))).luma, transform(stored))
    np.testing.assert_array_equal(sample_frames(make_source(path))[0].luma, transform(stored))
    metadata = probe_video(make_source(path))
    assert (metadata.height, metadata.width) == transform(stored).shape


@pytest.mark.parametrize(
    ("codec", "pixel_format"),
    [
        ("rawvideo", "bgr24"),
        ("rawvideo", "gray"),
        ("rawvideo", "yuyv422"),
        ("ffv1", "gray16le"),
        ("ffv1", "yuv422p10le"),
    ],
)
def test_other_pixel_formats_are_converted_to_luma(tmp_path, codec, pixel_format):
    path, image = tmp_path / "pixels.avi", next(generate_numbered_frames())
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25)
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = 170, 48, pixel_format
        frame = av.VideoFrame.from_ndarray(np.dstack([image] * 3), format="rgb24")
        container.mux([*stream.encode(frame), *stream.encode()])
    luma = next(read_frames(make_source(path))).luma
    assert np.corrcoef(luma.ravel(), image.ravel())[0, 1] > 0.999


def test_the_files_of_a_recording_are_concatenated(tmp_path):
    paths = [tmp_path / f"part{part}.mp4" for part in range(3)]
    for path, start, count in zip(paths, (0, 15, 16), (15, 1, 24), strict=True):
        write_video(path, generate_numbered_frames(count, start), fps=25, options=B_FRAME_OPTIONS)
    assert read_times_and_numbers(*paths) == (list(np.arange(40) / 25), list(range(40)))
    assert probe_video(make_source(*paths)).duration_s == pytest.approx(1.6)


def test_the_sheets_frame_rate_overrides_slow_motion_timestamps(tmp_path):
    write_video(path := tmp_path / "slow.mp4", generate_numbered_frames(), fps=25)
    assert read_times_and_numbers(path, fps=500)[0] == list(np.arange(40) / 500)
    assert "the sheet specifies 500" in probe_video(make_source(path, fps=500)).notes[0]


@pytest.mark.parametrize(("suffix", "scale"), [("png", 1), ("jpg", 1), ("bmp", 1), ("tif", 16)])
def test_images_are_read_as_a_video(tmp_path, suffix, scale):
    paths = [tmp_path / f"{number}.{suffix}" for number in range(8)]
    for path, image in zip(paths, generate_numbered_frames(8), strict=True):
        cv2.imwrite(str(path), image if scale == 1 else image.astype(np.uint16) * scale)
    assert read_times_and_numbers(*paths, fps=4, threads=2) == (
        list(np.arange(8) / 4),
        list(range(8)),
    )
    assert int(next(read_frames(make_source(*paths, fps=4))).luma[8, 1]) == pytest.approx(
        250, abs=5
    )
    with pytest.raises(InputError, match="give fps"):
        read_times_and_numbers(*paths)
    paths[5].write_bytes(paths[5].read_bytes()[:1000])
    with pytest.raises(InputError, match=rf"5\.{suffix}: the image is damaged"):
        read_times_and_numbers(*paths, fps=4)


def test_a_tiff_stack_is_read_page_by_page(tmp_path):
    cv2.imwritemulti(str(path := tmp_path / "stack.tif"), list(generate_numbered_frames(8)))
    assert read_times_and_numbers(path, fps=2) == (list(np.arange(8) / 2), list(range(8)))


def test_an_invalid_video_raises_an_error_that_names_the_file(tmp_path):
    names = ["absent.mp4", "empty.mp4", "text.avi", "codec.avi", "wide.mp4", "narrow.mp4"]
    absent, empty, text, codec, wide, narrow = (tmp_path / name for name in names)
    empty.touch()
    text.write_text("animal,frame,x,y\n" * 20)
    write_video(codec, generate_numbered_frames(3), fps=25, codec="ffv1")
    codec.write_bytes(codec.read_bytes().replace(b"FFV1", b"QQQQ"))
    write_video(wide, generate_numbered_frames(3), fps=25)
    write_video(narrow, (image[:, :100] for image in generate_numbered_frames(3)), fps=25)
    for paths, message in [
        ([absent], "no such file"),
        ([empty], "not a video"),
        ([text], "not a video"),
        ([codec], "its codec"),
        ([wide, narrow], "frame size differs"),
    ]:
        with pytest.raises(InputError, match=f"{paths[-1].name}: .*{message}"):
            probe_video(make_source(*paths))
