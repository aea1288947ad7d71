"""The frames of a recording, whose parts are video files or one image sequence."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from danioflow.core.errors import InputError
from danioflow.core.recording import IMAGE_SUFFIXES, RecordingSource
from danioflow.video.decoding import VideoFile
from danioflow.video.frames import Frame, VideoMetadata
from danioflow.video.images import ImageSequence

_MAX_SAMPLE_BYTES = 200_000_000


def probe_video(source: RecordingSource) -> VideoMetadata:
    """Return the duration, frame rate and displayed frame size of `source`, from its headers.

    Raise InputError if a file is missing, truncated or not a video.
    """
    parts, time_scale = _open_parts(source)
    first, notes = parts[0].metadata, [note for part in parts for note in part.metadata.notes]
    if time_scale != 1:
        notes.append(
            f"The video's timestamps are at {first.fps:.4g} frames per second, but the sheet "
            f"specifies {source.fps:.4g}; the specified rate is used."
        )
    duration_s = time_scale * sum(part.metadata.duration_s for part in parts)
    return first._replace(duration_s=duration_s, fps=first.fps / time_scale, notes=tuple(notes))


def read_frames(source: RecordingSource, *, threads: int = 1) -> Iterator[Frame]:
    """Yield every frame of `source` in order. The frames do not depend on `threads`."""
    (parts, time_scale), number, start_s = _open_parts(source), 0, 0.0
    for part in parts:
        time_s = 0.0
        for time_s, luma in part.read(threads):
            yield Frame(number, round((start_s + time_s) * time_scale, 9), luma)
            number += 1
        start_s += time_s + 1 / part.metadata.fps


def sample_frames(
    source: RecordingSource, count: int = 24, *, min_keyframes: int | None = None
) -> list[Frame]:
    """Return up to `count` evenly spaced frames of `source`, including the first.

    Keyframes are cheap to decode, so they are used if there are at least `min_keyframes` of them
    (by default half of `count`). The frame numbers are estimated from the times.
    """
    parts, time_scale = _open_parts(source)
    first, frames = parts[0].metadata, []
    count = min(count, max(_MAX_SAMPLE_BYTES // (first.width * first.height), 3))
    edges_s = np.cumsum([0, *(part.metadata.duration_s for part in parts)]).tolist()
    times_s = np.linspace(0, max(edges_s[-1] - 1 / first.fps, 0), count).tolist()
    min_keyframe_fraction = min(min_keyframes / count, 1) if min_keyframes else 0.5
    for part, start_s, end_s in zip(parts, edges_s, edges_s[1:], strict=False):
        offsets_s = [time_s - start_s for time_s in times_s if start_s <= time_s < end_s]
        for offset_s, luma in part.sample(offsets_s, min_keyframe_fraction) if offsets_s else ():
            time_s = start_s + offset_s
            frames.append(Frame(round(time_s * first.fps), time_s * time_scale, luma))
    return frames


def _open_parts(source: RecordingSource) -> tuple[Sequence[VideoFile | ImageSequence], float]:
    """Return the parts of `source`, and the real seconds per second of their timestamps.

    High-speed cameras write timestamps for slow playback, so `source.fps` overrides a frame rate
    that differs from it by 2% or more.
    """
    images = [path for path in source.paths if Path(path).suffix.lower() in IMAGE_SUFFIXES]
    if len(images) == len(source.paths):
        return [_open_images(images, source.fps)], 1.0
    if images:
        raise InputError(
            f"{images[0]}: an image among video files; make the path match only one file type"
        )
    videos = [_open_video(path, _get_file_signature(path)) for path in source.paths]
    first, rates = videos[0].metadata, videos[0].frame_rates
    for video in videos:
        if (video.metadata.width, video.metadata.height) != (first.width, first.height):
            raise InputError(
                f"{video.path}: its frame size differs from that of {videos[0].path}; "
                "make the path match the parts of one recording only"
            )
    if source.fps is None or any(abs(rate / source.fps - 1) < 0.02 for rate in rates):
        return videos, 1.0
    return videos, rates[0] / source.fps


def _open_images(paths: Sequence[str], fps: float | None) -> ImageSequence:
    """Open `paths` as a sequence. Only a single image needs no `fps`."""
    if fps is not None:
        return ImageSequence(paths, fps)
    if len(paths) > 1 or (sequence := ImageSequence(paths, 1.0)).metadata.duration_s > 1:
        raise InputError(
            f"{paths[0]}: images and stacks have no timestamps; give fps in the recordings sheet"
        )
    return sequence


@lru_cache(maxsize=256)
def _open_video(path: str, file_signature: object) -> VideoFile:
    """Open `path`, which decodes a keyframe. The result is cached for each `file_signature`."""
    return VideoFile(path)


def _get_file_signature(path: str) -> tuple[int, int, int]:
    """Return the inode, size and modification time of `path`."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file; check the path")
    status = Path(path).stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
