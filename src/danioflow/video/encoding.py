"""Encoding of greyscale frames to a video file."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import cast

import av
import cv2
import numpy as np
from av.video.stream import VideoStream

from danioflow.video.frames import Luma

_TIMESTAMP_HZ = 90_000
_TO_LIMITED_RANGE = np.rint(16 + np.arange(256) * 219 / 255).astype(np.uint8)


def write_video(
    path: str | Path,
    frames: Iterable[Luma],
    *,
    fps: float,
    codec: str = "libx264",
    crf: int = 23,
    times_s: Sequence[float] | None = None,
    options: Mapping[str, str] | None = None,
) -> None:
    """Encode `frames`, of even width and height, in the container that the suffix of `path` names.

    `times_s` gives each frame's timestamp, for a frame rate that varies around `fps`. `crf` is the
    quality setting of libx264, and `options` are passed to the encoder of `codec`.
    """
    frames = iter(frames)
    height, width = (first := next(frames)).shape
    rate = Fraction(fps).limit_denominator(1001)
    time_base = 1 / rate if times_s is None else Fraction(1, _TIMESTAMP_HZ)
    defaults = {"crf": str(crf), "preset": "ultrafast"} if codec == "libx264" else {"qmax": "4"}
    with av.open(f"file:{path}", "w") as container:
        stream = cast(
            VideoStream, container.add_stream(codec, rate, defaults | dict(options or {}))
        )
        context = stream.codec_context
        context.width, context.height, context.time_base = width, height, time_base
        context.pix_fmt = pixel_format = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        context.thread_count = 1  # for identical bytes on every machine
        planes = np.full((height * 3 // 2, width), 128, np.uint8)
        for index, luma in enumerate(chain([first], frames)):
            planes[:height] = luma if codec == "mjpeg" else cv2.LUT(luma, _TO_LIMITED_RANGE)
            frame = av.VideoFrame.from_ndarray(planes, format=pixel_format)
            frame.pts = index if times_s is None else round(times_s[index] * _TIMESTAMP_HZ)
            frame.time_base = time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
