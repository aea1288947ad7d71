"""The metadata of a recording: its source files, arenas, events and timing."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from danioflow.core.noise import TrackNoise

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".avi", ".mov", ".mkv", ".webm", ".mpg", ".wmv"})
IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm"})

PIXEL_ACTIVITY_UNIT = "fraction of frames with changed pixels"

YDirection = Literal["down", "up"]  # in which y increases, in the image as filmed


class RecordingSource(Struct, frozen=True):
    """The cells of the recordings sheet that tracking and importing depend on."""

    paths: tuple[str, ...]  # in natural order: part2 before part10
    arena: str | None = None  # plate96, 4x4 or tank; None for a file that is read outside a study
    format: str | None = None
    fps: float | None = None
    px_per_mm: float | None = None
    animals: int | None = None
    part: str | None = None
    bin_s: float | None = None

    @property
    def is_video(self) -> bool:
        """Whether `paths` are videos or an image sequence, and not a tracker's export."""
        return PurePath(self.paths[0]).suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES


class Arena(Struct, frozen=True):
    """A well, a tank or a compartment, in the unit of the tracks."""

    name: str
    shape: Literal["circle", "square", "polygon"]
    x: float
    y: float
    radius: float  # half the side of a square
    corners: tuple[tuple[float, float], ...] = ()


class Event(Struct, frozen=True):
    """A light change detected in the recording, `time_s` seconds after its start."""

    time_s: float
    stimulus: str


def compute_missing_fraction(observed: Iterable[float], expected: float) -> float:
    """Return the fraction of gaps among the animals that were ever detected, or 1 if none was.

    `observed` holds each animal's valid frames or seconds, and `expected` is the recording's.
    """
    amounts = [float(amount) for amount in observed if amount > 0]
    return max(0.0, round(1 - sum(amounts) / (expected * len(amounts) or 1), 12))


class RecordingInfo(Struct, frozen=True):
    """The metadata of a tracked or imported recording, stored as JSON under these field names."""

    format: str
    animals: tuple[str, ...]  # every well or track, including those never detected
    duration_s: float  # when the last frame or bin ends
    fps: float | None = None
    length_unit: str | None = None  # of x and y: mm, px, or unknown; None without tracks
    px_per_mm: float | None = None
    y_direction: YDirection = "down"
    activity_unit: str = "fraction of frames"
    measures: dict[str, str] = {}  # the unit of each further column of the activity, by its name
    bin_s: float = 1.0  # the typical width of an activity bin
    missing: float = 0.0  # see `compute_missing_fraction`
    arenas: tuple[Arena, ...] = ()
    tanks: dict[str, str] = {}  # each animal's tank, if the recording has several separate tanks
    events: tuple[Event, ...] = ()  # light_on and light_off, as detected in the recording
    measured: dict[str, float | str] = {}  # settings estimated from the data, for display
    flags: dict[str, str] = {}  # animal: empty or still
    notes: tuple[str, ...] = ()  # complete sentences, for `check` and the report
    software: dict[str, str] = {}  # the versions that tracked or imported it; empty if unrecorded
    # Of imported tracks, in their unit: the maximum step length and net displacement of jitter.
    movement_threshold: float | None = None
    travel_threshold: float | None = None
    noise: dict[str, TrackNoise] = {}  # by animal; empty for a video, or with a stated threshold
    start_s: float = 0.0  # when the first frame or bin begins
    sample_interval_s: float | None = None  # the typical time between an animal's positions
    body_length_px: float | None = None  # of tracked animals
    correction_count: int = 0  # rows of the corrections sheet that were applied

    def __post_init__(self) -> None:
        """Keep the typed fields equal to their keys in `measured`, which format version 1 has."""
        for name in ("movement_threshold", "travel_threshold", "body_length_px"):
            if (value := getattr(self, name)) is not None:
                force_setattr(self, "measured", self.measured | {name: value})
            elif name in self.measured:
                force_setattr(self, name, float(self.measured[name]))

    def list_tank_mates(self, animal: str) -> list[str]:
        """Return the other animals in the tank of `animal`, for a recording that is not a plate."""
        tank = self.tanks.get(animal)
        return [name for name in self.animals if name != animal and self.tanks.get(name) == tank]

    @property
    def length_label(self) -> str:
        """The unit of length as displayed in axis labels and sentences."""
        return "track units" if self.length_unit in (None, "unknown") else str(self.length_unit)
