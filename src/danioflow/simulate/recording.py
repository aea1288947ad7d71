"""A recording held in memory as arrays, which converts to the tables that an import stores."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from danioflow.core.recording import Arena, RecordingInfo
from danioflow.io.store import ACTIVITY_SCHEMA, TRACKS_SCHEMA, cast_chunk
from danioflow.study.model import Stimulus


@dataclass(frozen=True, kw_only=True)
class ArrayRecording:
    """Tracks or activity, with a row of `samples` for each animal and NaN for a missing sample.

    Tracks are complex positions x + iy, one every `interval_s`. Activity is real, in bins of
    `interval_s`. The first sample is at 0 s.
    """

    animals: tuple[str, ...]
    samples: np.ndarray
    interval_s: float
    arena: str  # as in the recordings sheet
    unit: str = "mm"  # of positions, or the amount in a bin
    events: tuple[Stimulus, ...] = ()  # single events, in time order
    arenas: tuple[Arena, ...] = ()
    uncertain: np.ndarray | None = None  # has the shape of `samples`
    excluded: Mapping[str, str] = field(default_factory=dict)  # the sheet's reason, by animal
    # Further columns of an activity export: each one's unit, and its ratio to the activity.
    measures: Mapping[str, tuple[str, float]] = field(default_factory=dict)
    jitter_sd: float = 0.0  # per axis, in `unit`
    pixel_size: float = 0.0  # in `unit`
    body_length: float = 0.0  # in `unit`
    # Of a simulation: maps frame times to noise-free positions, or bin edges to activity.
    sample_truth: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def has_tracks(self) -> bool:
        """Whether `samples` are positions, and not activity."""
        return np.iscomplexobj(self.samples)

    @property
    def time_s(self) -> np.ndarray:
        """The time of each frame, or the start of each bin."""
        return np.round(np.arange(self.samples.shape[1]) * self.interval_s, 9)

    @property
    def duration_s(self) -> float:
        """The time at which the last frame or bin ends."""
        return round(self.samples.shape[1] * self.interval_s, 9)

    def resample_truth(
        self, interval_s: float, duration_s: float, rng: np.random.Generator
    ) -> Self:
        """Return a new recording of the simulated animals, with independent jitter."""
        if self.sample_truth is None:
            raise ValueError("`sample_truth` is None: only a simulation can be sampled again")
        edges_s = np.arange(int(duration_s / interval_s + 1e-6) + 1) * interval_s
        if self.has_tracks:
            samples = self.sample_truth(edges_s[:-1])
            samples += self.jitter_sd * draw_jitter(samples.shape, rng)
        else:
            samples = self.sample_truth(edges_s)
        return replace(self, samples=samples, interval_s=interval_s, uncertain=None)

    def build_info(self) -> RecordingInfo:
        """Return the metadata that an import of this recording has before it is finalized."""
        is_missing = np.isnan(self.samples)
        empty = np.array(self.animals)[is_missing.all(axis=1)].tolist()
        return RecordingInfo(
            format="table",
            animals=self.animals,
            duration_s=self.duration_s,
            fps=round(1 / self.interval_s, 9) if self.has_tracks else None,
            length_unit=self.unit if self.has_tracks else None,
            activity_unit="fraction of frames"
            if self.has_tracks
            else f"{self.unit} per {self.interval_s:g} s",
            bin_s=1.0 if self.has_tracks else self.interval_s,
            missing=float(is_missing.mean()),
            arenas=self.arenas,
            flags=dict.fromkeys(empty, "empty"),
            measures={name: unit for name, (unit, _) in self.measures.items()},
        )

    def build_table(self) -> pa.Table:
        """Return `samples` in TRACKS_SCHEMA or ACTIVITY_SCHEMA, sorted by animal."""
        animal_count, sample_count = self.samples.shape
        codes = np.repeat(np.arange(animal_count, dtype=np.int32), sample_count)
        animal = pa.DictionaryArray.from_arrays(codes, list(self.animals))
        time_s, values = np.tile(self.time_s, animal_count), self.samples.ravel()
        if not self.has_tracks:
            width_s = np.full(len(values), float(self.interval_s))
            measures = {name: ratio * values for name, (_, ratio) in self.measures.items()}
            columns = [animal, time_s, width_s, values, *measures.values()]
            return pa.table(columns, names=[*ACTIVITY_SCHEMA.names, *measures])
        frame = np.tile(np.arange(sample_count), animal_count)
        uncertain = np.zeros(len(frame), bool) if self.uncertain is None else self.uncertain.ravel()
        x, y = (np.where(np.isnan(values), np.nan, axis) for axis in (values.real, values.imag))
        fields = {"animal": animal, "frame": frame, "time_s": time_s, "x": x, "y": y}
        return cast_chunk(pa.table(fields | {"uncertain": uncertain}), TRACKS_SCHEMA)


def draw_jitter(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return complex Gaussian noise of `shape`, with an SD of 1 on each axis."""
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0]
