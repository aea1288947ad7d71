"""A clip of the video with the tracks drawn on it, for visual inspection."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np
import pyarrow as pa

from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo
from danioflow.figures.arenas import compute_outline
from danioflow.figures.theme import assign_colours
from danioflow.io.store import TRACKS_SCHEMA
from danioflow.motion.track_arrays import TrackArrays, concatenate_tracks, to_track_arrays

type Frame = tuple[int, float, np.ndarray]  # its index, its time in seconds and its grey image

_TRAIL_S = 1.0
_LONGER_SIDE_RANGE_PX = 640, 1280  # a frame is scaled into this range, but at most doubled
_MAX_FPS = 60
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_TIME_BASE_S = Fraction(1, 1000)


def write_overlay(
    path: str | Path,
    frames: Iterable[Frame],
    chunks: Iterable[pa.Table],
    info: RecordingInfo,
    *,
    from_s: float = 0.0,
    duration_s: float = 30.0,
) -> None:
    """Write `duration_s` of `frames` from `from_s`, with the track `chunks`, to the MP4 `path`.

    The clip is H.264, which browsers play. A question mark follows the name of an animal whose
    identity is uncertain.
    """
    frames = _select_frames(frames, from_s, from_s + duration_s)
    if (first_frame := next(frames, None)) is None:
        raise InputError(
            f"the overlay starts at {from_s:g} s, but the video lasts {info.duration_s:g} s; "
            "choose an earlier start"
        )
    rows = _select_rows(chunks, info, from_s - _TRAIL_S, from_s + duration_s)
    start_s, (height, width) = first_frame[1], first_frame[2].shape
    zoom = min(float(np.clip(max(height, width), *_LONGER_SIDE_RANGE_PX)) / max(height, width), 2)
    size = 2 * round(width * zoom / 2), 2 * round(height * zoom / 2)  # H.264 needs even sides
    axis_zoom = np.divide(size, (width, height))
    scale = axis_zoom * (info.px_per_mm or 1 if info.length_unit == "mm" else 1)
    points = np.column_stack([rows.x, rows.y]) * scale + (axis_zoom - 1) / 2
    outlines = [
        _to_pixels(compute_outline(arena) * scale + (axis_zoom - 1) / 2) for arena in info.arenas
    ]
    with av.open(f"file:{path}", "w", "mp4", options={"movflags": "faststart"}) as container:
        rate = Fraction(min(info.fps or 25, _MAX_FPS)).limit_denominator(1001)
        stream = container.add_stream("h264", rate, {"crf": "26", "preset": "ultrafast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = *size, "yuv420p"
        codec.time_base, codec.thread_count = _TIME_BASE_S, 1
        for index, time_s, image in chain([first_frame], frames):
            canvas = cv2.cvtColor(cv2.resize(image, size), cv2.COLOR_GRAY2RGB)
            cv2.polylines(canvas, outlines, True, (200, 200, 200), 1, cv2.LINE_AA)
            trail = slice(*np.searchsorted(rows.time_s, [time_s - _TRAIL_S, time_s + 1e-6]))
            _draw_animals(canvas, rows.take(trail), points[trail], info)
            _draw_label(canvas, f"{time_s:.2f} s   frame {index}", 4, 20, (0, 0, 0))
            planes = np.asarray(cv2.cvtColor(canvas, cv2.COLOR_RGB2YUV_I420), np.uint8)
            frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
            frame.pts, frame.time_base = round((time_s - start_s) / _TIME_BASE_S), _TIME_BASE_S
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _select_frames(frames: Iterable[Frame], from_s: float, to_s: float) -> Iterator[Frame]:
    """Yield the `frames` from `from_s` until `to_s`, at no more than `_MAX_FPS`."""
    next_s = from_s
    for index, time_s, image in frames:
        if time_s >= to_s:
            return
        if time_s >= next_s:
            next_s = time_s + 0.99 / _MAX_FPS
            yield index, time_s, image


def _select_rows(
    chunks: Iterable[pa.Table], info: RecordingInfo, from_s: float, to_s: float
) -> TrackArrays:
    """Return the rows of `chunks` from `from_s` until `to_s`, sorted by time."""
    batches = (
        to_track_arrays(chunk, info.animals)
        for chunk in chain([TRACKS_SCHEMA.empty_table()], chunks)
    )
    rows = concatenate_tracks(
        batch.take((batch.time_s >= from_s) & (batch.time_s < to_s)) for batch in batches
    )
    return rows.take(np.argsort(rows.time_s, kind="stable"))


def _draw_animals(
    canvas: np.ndarray, trail: TrackArrays, points: np.ndarray, info: RecordingInfo
) -> None:
    """Draw each animal's `trail` since its last gap, and its name. `points` are in pixels."""
    wells = {arena.name for arena in info.arenas}
    for animal_index, (name, hex_colour) in enumerate(assign_colours(info.animals).items()):
        indices = np.flatnonzero(trail.animal == animal_index)
        missing = np.flatnonzero(~np.isfinite(points[indices]).all(axis=1))
        if len(indices := indices[missing.max(initial=-1) + 1 :]):
            colour = tuple(bytes.fromhex("D55E00" if name in wells else hex_colour[1:]))
            path = _to_pixels(points[indices])
            x, y = path[-1].tolist()
            cv2.polylines(canvas, [path], False, colour, 1, cv2.LINE_AA)
            cv2.circle(canvas, (x, y), 3, colour, -1, cv2.LINE_AA)
            label = name + "?" * bool(trail.uncertain[indices[-1]])
            if name in wells:
                cv2.putText(canvas, label, (x + 8, y - 8), _FONT, 0.35, colour, 1, cv2.LINE_AA)
            else:
                _draw_label(canvas, label, x + 8, y - 8, colour)


def _draw_label(canvas: np.ndarray, text: str, x: int, y: int, colour: tuple[int, ...]) -> None:
    """Draw white `text` on a box of `colour`, legible on any background, inside `canvas`."""
    (width, height), _ = cv2.getTextSize(text, _FONT, 0.5, 1)
    x, y = min(x, canvas.shape[1] - width - 5), max(y, height + 5)
    cv2.rectangle(canvas, (x, y - height - 5), (x + width + 4, y), colour, -1)
    cv2.putText(canvas, text, (x + 2, y - 3), _FONT, 0.5, (255, 255, 255), 1, cv2.LINE_AA)


def _to_pixels(points: np.ndarray) -> np.ndarray:
    return np.rint(points.clip(-1e5, 1e5)).astype(np.int32)
