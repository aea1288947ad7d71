"""Decoding of one video file to luma frames with their timestamps."""

import errno
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

import av
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from danioflow.core.errors import InputError
from danioflow.io.spreadsheets import translate_parse_errors
from danioflow.video.container import has_undeclared_size, is_truncated
from danioflow.video.frames import Luma, VideoMetadata, map_buffered
from danioflow.video.luma import LumaConverter

_MAX_THREADS = 16  # FFmpeg's limit; each thread buffers frames
_MAX_SCANNED_FRAMES = 3000  # decoded for a sample, if keyframes are rare
_MAX_KEYFRAME_INTERVAL = 300  # packets that are searched after a seek
_MAX_BATCH_PIXELS, _MAX_BATCH_FRAMES = 12_000_000, 16
_DEFAULT_FPS = 25.0  # FFmpeg's, for a raw stream that declares no rate
_HINT = "copy the file again from the camera's computer, or re-encode the part that plays"
_SYSTEM_ERRNOS = frozenset(
    {errno.ENOMEM, errno.EAGAIN, errno.EMFILE, errno.ENFILE}
    | {errno.EACCES, errno.ENOENT, errno.EISDIR, errno.ESTALE}
)


class VideoFile:
    """The video file at `path`. Construction reads its metadata, and rejects a truncated file."""

    def __init__(self, path: str) -> None:
        self.path = path
        with self._open_stream() as (container, stream):
            if is_truncated(path):
                end_s = _measure_packet_span_s(container, stream)
                raise InputError(f"{path}: the file is truncated at {end_s:.1f} s; {_HINT}")
            if (first := next(container.decode(stream), None)) is None:
                raise InputError(f"{path}: the video has no frames; {_HINT}")
            rates = (stream.average_rate, stream.guessed_rate)
            self.frame_rates = [float(rate) for rate in rates if rate] or [_DEFAULT_FPS]
            self._time_base_s = float(stream.time_base or 0)
            # AVI has no presentation timestamps, only the decoding order.
            self._timestamp_field = "dts" if container.format.name == "avi" else "pts"
            self._first_timestamp = getattr(first, self._timestamp_field) or 0
            pixel_aspect = float(stream.sample_aspect_ratio or 1)
            duration_s = _get_declared_duration_s(container, stream)
        if not duration_s:
            with self._open_stream() as (container, stream):
                duration_s = _measure_packet_span_s(container, stream) + 1 / self.frame_rates[0]
        keyframes = self._decode_keyframes([duration_s * index / 8 for index in range(8)], 0)
        self._converter = LumaConverter(first, pixel_aspect, (frame for _, frame in keyframes))
        height, width = self._convert_frame(first).shape
        note = (
            f"{path} does not declare its size, as when a recorder stops without closing its file. "
            f"It ends at {duration_s:.1f} s; check that the recording is complete."
        )
        notes = (note,) if has_undeclared_size(path) else ()
        self.metadata = VideoMetadata(
            duration_s, self.frame_rates[0], width, height, self._converter.black_level, notes
        )

    def read(self, threads: int = 1) -> Iterator[tuple[float, Luma]]:
        """Yield each frame's time in seconds since the first frame, and its luma.

        A frame whose timestamp is missing or not increasing is placed one interval after the last.
        """
        time_s, interval_s = -1 / self.metadata.fps, 1 / self.metadata.fps
        batch_size = _MAX_BATCH_PIXELS // math.prod(self._converter.stored_size) * (threads == 1)
        with self._open_stream() as (container, stream):
            try:
                frames = _decode_frames(container, stream, min(threads, _MAX_THREADS))
                for frame in _prefetch_batches(frames, min(batch_size, _MAX_BATCH_FRAMES)):
                    _validate_complete(frame)
                    timestamp_s = self._get_timestamp_s(frame)
                    time_s = timestamp_s if timestamp_s > time_s else time_s + interval_s
                    yield time_s, self._convert_frame(frame)
            except av.FFmpegError as error:
                problem = f"the video is damaged or truncated at {max(time_s, 0):.1f} s"
                raise self._translate_error(error, problem) from error

    def sample(
        self, times_s: Sequence[float], min_keyframe_fraction: float
    ) -> Iterator[tuple[float, Luma]]:
        """Yield the time and luma of frames near the ascending `times_s`.

        They are the keyframes before those times, if there are at least `min_keyframe_fraction`
        distinct keyframes per time. Otherwise the start of the file is decoded sequentially.
        """
        is_sampled = False
        for time_s, frame in self._decode_keyframes(times_s, min_keyframe_fraction):
            is_sampled = True
            yield time_s, self._convert_frame(frame).copy()
        if not is_sampled:
            yield from self._sample_sequentially(times_s)

    def _decode_keyframes(
        self, times_s: Sequence[float], min_keyframe_fraction: float
    ) -> Iterator[tuple[float, av.VideoFrame]]:
        """Yield the keyframes near `times_s`, or none if they are too few for the fraction."""
        origin = 0 if self._timestamp_field == "dts" else self._first_timestamp
        timestamps = [origin + round(time_s / self._time_base_s) for time_s in times_s]
        with self._open_stream() as (container, stream), suppress(av.FFmpegError):
            context = stream.codec_context
            if context.pix_fmt == "pal8":  # only the first packet that is read carries the palette
                context.decode(next(container.demux(stream)))
            packets = _seek_keyframes(container, stream, timestamps)
            for packet in packets if len(packets) >= min_keyframe_fraction * len(times_s) else ():
                context.flush_buffers()
                ticks = max((getattr(packet, self._timestamp_field) or 0) - origin, 0)
                for frame in (context.decode(packet) + context.decode(None))[:1]:
                    yield ticks * self._time_base_s, frame

    def _sample_sequentially(self, times_s: Sequence[float]) -> Iterator[tuple[float, Luma]]:
        """Yield the frames at `times_s`, scaled to lie within the first _MAX_SCANNED_FRAMES."""
        scale = min(_MAX_SCANNED_FRAMES / self.metadata.fps / self.metadata.duration_s, 1)
        pending_s = [time_s * scale - 0.5 / self.metadata.fps for time_s in times_s]
        for time_s, luma in self.read():
            if time_s >= pending_s[0]:
                yield time_s, luma.copy()
                if not (pending_s := [later_s for later_s in pending_s if later_s > time_s]):
                    return

    @contextmanager
    def _open_stream(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        """Open the first video stream for one thread, and raise FFmpeg's errors as InputError."""
        try:
            # Without the prefix, FFmpeg would parse a name with a colon as a URL.
            container = av.open(f"file:{self.path}")
        except av.FFmpegError as error:
            problem = (
                "the file is truncated before its index, so not even its first frame can be read"
                if isinstance(error, av.InvalidDataError) and is_truncated(self.path)
                else "this is not a video that can be read, or it is truncated"
            )
            raise self._translate_error(error, problem) from error
        with container:
            if not container.streams.video:
                raise InputError(f"{self.path}: the file has no video stream; check the path")
            if (stream := container.streams.video[0]).codec_context is None:
                raise InputError(
                    f"{self.path}: FFmpeg cannot decode its codec; "
                    "export it from the camera's software as MP4, or as images"
                )
            stream.codec_context.thread_count = 1
            try:
                yield container, stream
            except av.FFmpegError as error:
                raise self._translate_error(error, "the video is damaged at its start") from error

    def _translate_error(self, error: av.FFmpegError, problem: str) -> InputError:
        """Return an InputError for `error`, which states `problem` unless the OS is the cause."""
        if error.errno in _SYSTEM_ERRNOS:
            return InputError(f"{self.path}: cannot be read ({error.strerror})")
        if error.errno == errno.EIO:  # also FFmpeg's code for truncation, so test for an I/O error
            with translate_parse_errors(self.path, "video"), Path(self.path).open("rb") as file:
                while file.read(1 << 20):
                    pass
        return InputError(f"{self.path}: {problem} ({error.strerror}); {_HINT}")

    def _get_timestamp_s(self, frame: av.VideoFrame) -> float:
        """Return the seconds from the first frame to `frame`, or NaN if it has no timestamp."""
        if (timestamp := getattr(frame, self._timestamp_field)) is None:
            return math.nan
        # Rounded, so that frame 75 at 25 fps is at exactly 3 s.
        return round((timestamp - self._first_timestamp) * self._time_base_s, 9)

    def _convert_frame(self, frame: av.VideoFrame) -> Luma:
        """Return the luma of `frame`. A size other than the first frame's is an InputError."""
        if (frame.width, frame.height) != self._converter.stored_size:
            raise InputError(f"{self.path}: the frame size changes; split the file at that frame")
        return self._converter.convert(frame)


def _decode_frames(
    container: InputContainer, stream: VideoStream, threads: int
) -> Iterator[av.VideoFrame]:
    """Return the frames of `stream` in presentation order, decoded on `threads` threads."""
    context, packets = stream.codec_context, map(_validate_complete, container.demux(stream))
    if threads > 1 and context.name == "mjpeg":  # FFmpeg's MJPEG decoder is single-threaded
        thread_state = threading.local()

        def decode_packet(packet: av.Packet) -> list[av.VideoFrame]:
            if not hasattr(thread_state, "decoder"):
                decoder = thread_state.decoder = VideoCodecContext.create("mjpeg", "r")
                decoder.extradata, decoder.thread_count = context.extradata, 1
                decoder.width, decoder.height = context.width, context.height
            return list(thread_state.decoder.decode(packet)) if packet.size else []

        return chain.from_iterable(map_buffered(decode_packet, packets, threads))
    # One thread more than cores, because each blocks on its reference frames.
    context.thread_count, context.thread_type = threads + (threads > 1), "FRAME"
    return chain.from_iterable(map(context.decode, packets))


def _prefetch_batches(frames: Iterator[av.VideoFrame], batch_size: int) -> Iterator[av.VideoFrame]:
    """Yield `frames`, decoding `batch_size` (at least 1) of them at a time.

    If the decoder and the tracker alternate at every frame, they evict each other's CPU caches.
    """
    batch = []
    try:
        for frame in frames:
            batch.append(frame)
            if len(batch) >= batch_size:
                yield from batch
                batch.clear()
    except av.FFmpegError:
        yield from batch  # so that the error message has the time of the last valid frame
        raise
    yield from batch


def _validate_complete[T: (av.Packet, av.VideoFrame)](item: T) -> T:
    """Return the packet or frame `item`, unless FFmpeg has flagged it as corrupt."""
    if item.is_corrupt:
        raise av.InvalidDataError(0, "a frame is incomplete")
    return item


def _seek_keyframes(
    container: InputContainer, stream: VideoStream, timestamps: Sequence[int]
) -> list[av.Packet]:
    """Return the packet of the keyframe before each of `timestamps`, without duplicates.

    An MPEG stream has no index, so a seek ends between keyframes, and the next one is taken.
    """
    packets = {}
    for timestamp in timestamps:
        container.seek(timestamp, stream=stream)
        # The first packet after such a seek may be a fragment.
        skip_count = int(container.format.name.startswith("mpeg") and timestamp > timestamps[0])
        for packet in islice(container.demux(stream), skip_count, _MAX_KEYFRAME_INTERVAL):
            if packet.is_keyframe and packet.size:
                packets[packet.dts if packet.pts is None else packet.pts] = packet
                break
    return list(packets.values())


def _get_declared_duration_s(container: InputContainer, stream: VideoStream) -> float:
    """Return the duration in the headers, or 0. An AVI's index, if complete, is more reliable."""
    index, ticks = stream.index_entries, stream.duration or 0
    if (
        container.format.name == "avi"
        and len(index)
        and index[-1].pos > 0.8 * (container.size or 0)
    ):
        ticks = index[-1].timestamp + 1
    return ticks * float(stream.time_base or 0) or (container.duration or 0) / av.time_base


def _measure_packet_span_s(container: InputContainer, stream: VideoStream) -> float:
    """Return the seconds from the first packet to the last readable one, without decoding."""
    first, last = None, 0
    with suppress(av.FFmpegError):
        for packet in container.demux(stream):
            if packet.dts is not None:
                first, last = packet.dts if first is None else first, packet.dts
    return float((last - (first or 0)) * (stream.time_base or 0))
