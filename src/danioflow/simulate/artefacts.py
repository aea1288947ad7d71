"""Recording artefacts: seeded changes to how animals were recorded, and not to their behaviour.

The one exception is death. No function here uses the code that corrects for an artefact.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs
from scipy.ndimage import uniform_filter1d

from danioflow.core.recording import Arena
from danioflow.simulate.recording import ArrayRecording, draw_jitter
from danioflow.study.events import find_dark_periods
from danioflow.study.model import EMPTY_WELL_REASON

type Predicate = Callable[[ArrayRecording], bool]

# Of the samples at rest, at speed or at crossings, no larger fraction is lost.
_MAX_LOSS_PROBABILITY = 0.8


@dataclass(frozen=True)
class Artefact:
    """`apply(recording, rng)` returns a changed copy of any recording that `applies` accepts."""

    kind: str  # missing, jitter, coordinates, frame_rate, bin_width, length, timing, well ...
    apply: Callable[[ArrayRecording, np.random.Generator], ArrayRecording]
    applies: Predicate
    is_per_animal: bool = False  # it can affect only some of the animals of a recording
    is_mild: bool = True  # at most 10% missing, or a twofold difference: no reason to withhold

    def apply_to_animals(
        self, recording: ArrayRecording, is_affected: np.ndarray, rng: np.random.Generator
    ) -> ArrayRecording:
        """Return `recording` with the artefact in the rows `is_affected` only."""
        if not self.is_per_animal:
            raise ValueError(f"an artefact of kind '{self.kind}' affects a whole recording")
        samples = self.apply(recording, rng).samples
        return replace(
            recording, samples=np.where(is_affected[:, None], samples, recording.samples)
        )


def drop_samples(
    recording: ArrayRecording,
    rng: np.random.Generator,
    fraction: float,
    run_length: float = 1,
    condition: str = "at_random",
) -> ArrayRecording:
    """Set `fraction` of all samples to NaN, in runs of a geometric length with mean `run_length`.

    Only samples that meet `condition` are lost, and at most _MAX_LOSS_PROBABILITY of those.
    """
    is_eligible = _CONDITIONS[condition](recording)
    probability = min(fraction / max(is_eligible.mean(), 1e-9), _MAX_LOSS_PROBABILITY)
    run_index = np.cumsum(rng.random(is_eligible.size) < 1 / run_length).reshape(is_eligible.shape)
    is_lost = is_eligible & (rng.random(run_index.max() + 1) < probability)[run_index]
    return replace(recording, samples=recording.samples * np.where(is_lost, np.nan, 1.0))


def _compute_motion(recording: ArrayRecording) -> np.ndarray:
    """Return the activity, or the displacement per frame, which is 0 within the jitter."""
    if not recording.has_tracks:
        return np.nan_to_num(recording.samples)
    if recording.sample_truth is None:
        positions, noise_floor = recording.samples, 3 * recording.jitter_sd
    else:
        positions, noise_floor = recording.sample_truth(recording.time_s), recording.jitter_sd / 100
    motion = np.abs(np.gradient(positions, axis=1))
    return np.where(motion > noise_floor, motion, 0.0)


def _find_fast_samples(recording: ArrayRecording) -> np.ndarray:
    """Return a mask of the samples with movement among the fastest 30%."""
    motion = _compute_motion(recording)
    return motion > np.quantile(motion, 0.7)


def _compute_pair_distances(recording: ArrayRecording) -> np.ndarray:
    """Return distances by animal, other animal and frame, with inf on the diagonal."""
    distances = np.abs(recording.samples[:, None] - recording.samples[None])
    distances[np.diag_indices(len(distances))] = np.inf
    return distances


def find_crossings(recording: ArrayRecording) -> np.ndarray:
    """Return a mask of the positions within a body length of another animal."""
    return (_compute_pair_distances(recording) < recording.body_length).any(axis=1)


_CONDITIONS: dict[str, Callable[[ArrayRecording], np.ndarray]] = {
    "at_random": lambda recording: np.ones(recording.samples.shape, bool),
    "at_rest": lambda recording: _compute_motion(recording) == 0,
    "at_speed": _find_fast_samples,
    "at_crossings": find_crossings,
}


def mark_crossings_uncertain(recording: ArrayRecording, rng: np.random.Generator) -> ArrayRecording:
    """Mark the identity as uncertain at every crossing, and keep the positions."""
    return replace(recording, uncertain=find_crossings(recording))


def swap_identities(
    recording: ArrayRecording,
    rng: np.random.Generator,
    swaps_per_min: float,
    max_body_lengths: float = np.inf,
) -> ArrayRecording:
    """Exchange the rest of two tracks, unmarked, at frames where they are in `max_body_lengths`."""
    distances = _compute_pair_distances(recording)
    candidates = np.argwhere(
        distances.transpose(2, 0, 1) < max_body_lengths * recording.body_length
    )
    swap_count = min(rng.poisson(swaps_per_min * recording.duration_s / 60), len(candidates))
    samples, track_of = recording.samples.copy(), np.arange(len(distances))
    for frame, *pair in candidates[np.sort(rng.choice(len(candidates), swap_count, replace=False))]:
        track_of[pair] = track_of[pair[::-1]]
        samples[track_of[pair], frame:] = recording.samples[pair, frame:]
    return replace(recording, samples=samples)


def scale_jitter(
    recording: ArrayRecording, rng: np.random.Generator, ratio: float | np.ndarray
) -> ArrayRecording:
    """Multiply the jitter's SD by `ratio`, which is at least 1 and broadcasts to the samples."""
    added_sd = recording.jitter_sd * np.sqrt(np.square(ratio) - 1)
    jitter = added_sd * draw_jitter(recording.samples.shape, rng)
    return replace(recording, samples=recording.samples + jitter)


def scale_jitter_by_well(
    recording: ArrayRecording, rng: np.random.Generator, ratio: float
) -> ArrayRecording:
    """Multiply each animal's jitter by a log-uniform factor from 1 to `ratio`."""
    return scale_jitter(recording, rng, ratio ** rng.random((len(recording.animals), 1)))


def scale_jitter_in_dark(
    recording: ArrayRecording, rng: np.random.Generator, ratio: float
) -> ArrayRecording:
    """Multiply the jitter by `ratio` while the light is off."""
    edges_s = np.ravel(find_dark_periods(list(recording.events), recording.duration_s))
    is_dark = np.searchsorted(edges_s, recording.time_s, "right") % 2 == 1
    return scale_jitter(recording, rng, np.where(is_dark, ratio, 1.0))


def round_coordinates(recording: ArrayRecording, rng: np.random.Generator) -> ArrayRecording:
    """Round the positions to whole pixels."""
    pixels = np.round(recording.samples / recording.pixel_size)
    return replace(recording, samples=pixels * recording.pixel_size)


def smooth_coordinates(
    recording: ArrayRecording, rng: np.random.Generator, frame_count: int
) -> ArrayRecording:
    """Replace each position by the mean of the valid ones in a window of `frame_count`."""
    is_valid = ~np.isnan(recording.samples)
    average = partial(uniform_filter1d, size=frame_count, axis=1, mode="nearest")
    weights = np.where(is_valid, average(is_valid.astype(float)), np.nan)
    with np.errstate(invalid="ignore"):
        return replace(recording, samples=average(np.nan_to_num(recording.samples)) / weights)


def scale_interval(
    recording: ArrayRecording, rng: np.random.Generator, ratio: float
) -> ArrayRecording:
    """Multiply the frame interval or bin width by `ratio`. A fraction needs a simulation."""
    if ratio != (stride := int(ratio)):
        return recording.resample_truth(recording.interval_s * ratio, recording.duration_s, rng)
    animal_count, sample_count = recording.samples.shape
    blocks = recording.samples[:, : sample_count // stride * stride].reshape(
        animal_count, -1, stride
    )
    samples = blocks[:, :, 0] if recording.has_tracks else blocks.sum(axis=2)
    return replace(recording, samples=samples, interval_s=recording.interval_s * stride)


def truncate_recording(
    recording: ArrayRecording, rng: np.random.Generator, fraction: float
) -> ArrayRecording:
    """Keep the first `fraction` of the samples. The events sheet still lists every event."""
    sample_count = round(fraction * recording.samples.shape[1])
    return replace(recording, samples=recording.samples[:, :sample_count])


def delay_start(
    recording: ArrayRecording, rng: np.random.Generator, bin_fraction: float
) -> ArrayRecording:
    """Start the recording `bin_fraction` of a bin later, so that its events fall inside bins."""
    delay_s, sample_truth = bin_fraction * recording.interval_s, recording.sample_truth
    assert sample_truth is not None
    return replace(
        recording,
        events=tuple(structs.replace(e, time_s=e.time_s - delay_s) for e in recording.events),
        sample_truth=lambda time_s: sample_truth(time_s + delay_s),
    ).resample_truth(recording.interval_s, recording.duration_s, rng)


def exclude_wells(
    recording: ArrayRecording, rng: np.random.Generator, reason: str, jitter_ratio: float
) -> ArrayRecording:
    """Exclude an eighth of the wells for `reason`, and replace their data by noise.

    The tracker follows a static speck with `jitter_ratio` times the animals' jitter. Activity is 0.
    """
    samples, animal_count = recording.samples.copy(), len(recording.animals)
    wells = rng.choice(animal_count, max(animal_count // 8, 1), replace=False)
    if recording.has_tracks:
        jitter = jitter_ratio * recording.jitter_sd * draw_jitter(samples[wells].shape, rng)
        samples[wells] = np.nanmean(samples[wells], axis=1, keepdims=True) + jitter
    else:
        samples[wells] = 0
    excluded = dict.fromkeys((recording.animals[well] for well in wells), reason)
    return replace(recording, samples=samples, excluded={**recording.excluded, **excluded})


def add_deaths(
    recording: ArrayRecording, rng: np.random.Generator, from_fraction: float, to_fraction: float
) -> ArrayRecording:
    """End the activity of a quarter of the animals, at uniform fractions of the duration."""
    animal_count = len(recording.animals)
    death_s = rng.uniform(from_fraction, to_fraction, animal_count) * recording.duration_s
    death_s[rng.random(animal_count) >= 0.25] = np.inf
    return replace(recording, samples=recording.samples * (recording.time_s < death_s[:, None]))


def replace_arena_by_frame(recording: ArrayRecording, rng: np.random.Generator) -> ArrayRecording:
    """Store the frame as the tank's arena, as tracking does when it has no outline."""
    (tank,) = recording.arenas
    width, height = 2 * tank.x, 2 * tank.y
    corners = (0.0, 0.0), (width, 0.0), (width, height), (0.0, height)
    frame = Arena(tank.name, "polygon", tank.x, tank.y, max(tank.x, tank.y), corners)
    return replace(recording, arenas=(frame,))


def _has_tracks(recording: ArrayRecording) -> bool:
    return recording.has_tracks


def _has_bins(recording: ArrayRecording) -> bool:
    return not recording.has_tracks


def _is_any(recording: ArrayRecording) -> bool:
    return True


def _is_plate(recording: ArrayRecording) -> bool:
    return recording.arena != "tank"


def _is_shoal(recording: ArrayRecording) -> bool:
    return recording.arena == "tank" and len(recording.animals) > 1


def _has_simulated_tracks(recording: ArrayRecording) -> bool:
    return recording.has_tracks and recording.sample_truth is not None


def _has_simulated_events(recording: ArrayRecording) -> bool:
    return bool(recording.events) and recording.sample_truth is not None


def _has_dark_tracks(recording: ArrayRecording) -> bool:
    stimuli = {event.stimulus for event in recording.events}
    return recording.has_tracks and "light_off" in stimuli


def _has_second_bins(recording: ArrayRecording) -> bool:
    return not recording.has_tracks and recording.interval_s <= 1


def _has_hours_of_bins(recording: ArrayRecording) -> bool:
    return not recording.has_tracks and recording.duration_s >= 12 * 3600


def _list_missing_artefacts() -> dict[str, Artefact]:
    artefacts = {}
    patterns = {"single": 1, "runs": 10}
    for condition in _CONDITIONS:
        applies = _is_shoal if condition == "at_crossings" else _is_any
        for pattern, run_length in patterns.items():
            for percent in (1, 10, 20) if condition == "at_random" else (10, 20):
                artefacts[f"missing_{percent}_{pattern}_{condition}"] = Artefact(
                    "missing" if condition == "at_random" else "selective_loss",
                    partial(
                        drop_samples,
                        fraction=percent / 100,
                        run_length=run_length,
                        condition=condition,
                    ),
                    applies,
                    is_per_animal=True,
                    is_mild=percent <= 10,
                )
    drop_long_runs = partial(drop_samples, fraction=0.1, run_length=100)
    return artefacts | {
        "missing_10_long_runs": Artefact("missing", drop_long_runs, _has_tracks, is_per_animal=True)
    }


def _create_jitter_artefact(
    function: Callable[..., ArrayRecording], ratio: float, applies: Predicate = _has_tracks
) -> Artefact:
    is_per_animal = function is scale_jitter_by_well
    return Artefact("jitter", partial(function, ratio=ratio), applies, is_per_animal, ratio <= 2)


def _create_interval_artefact(kind: str, ratio: float, applies: Predicate) -> Artefact:
    is_mild = kind == "frame_rate" and ratio <= 2
    return Artefact(kind, partial(scale_interval, ratio=ratio), applies, is_mild=is_mild)


def _create_death_artefact(from_fraction: float, to_fraction: float) -> Artefact:
    apply = partial(add_deaths, from_fraction=from_fraction, to_fraction=to_fraction)
    return Artefact("death", apply, _has_hours_of_bins, is_per_animal=True)


ARTEFACTS: dict[str, Artefact] = _list_missing_artefacts() | {
    "jitter_2x": _create_jitter_artefact(scale_jitter, 2),
    "jitter_4x": _create_jitter_artefact(scale_jitter, 4),
    "jitter_by_well_2x": _create_jitter_artefact(scale_jitter_by_well, 2),
    "jitter_by_well_4x": _create_jitter_artefact(scale_jitter_by_well, 4),
    "jitter_in_dark_2x": _create_jitter_artefact(scale_jitter_in_dark, 2, _has_dark_tracks),
    "jitter_in_dark_4x": _create_jitter_artefact(scale_jitter_in_dark, 4, _has_dark_tracks),
    "rounded": Artefact("coordinates", round_coordinates, _has_tracks, is_mild=False),
    "smoothed": Artefact(
        "coordinates", partial(smooth_coordinates, frame_count=5), _has_tracks, is_mild=False
    ),
    "frame_rate_double": _create_interval_artefact("frame_rate", 0.5, _has_simulated_tracks),
    "frame_rate_five_sixths": _create_interval_artefact("frame_rate", 1.2, _has_simulated_tracks),
    "frame_rate_half": _create_interval_artefact("frame_rate", 2, _has_tracks),
    "frame_rate_fifth": _create_interval_artefact("frame_rate", 5, _has_tracks),
    "bin_width_2x": _create_interval_artefact("bin_width", 2, _has_second_bins),
    "bin_width_60x": _create_interval_artefact("bin_width", 60, _has_second_bins),
    "length_half": Artefact("length", partial(truncate_recording, fraction=0.5), _is_any),
    "length_four_fifths": Artefact("length", partial(truncate_recording, fraction=0.8), _is_any),
    "events_inside_bins": Artefact(
        "timing", partial(delay_start, bin_fraction=0.5), _has_simulated_events
    ),
    "excluded_wells": Artefact(
        "well", partial(exclude_wells, reason="bubble", jitter_ratio=10), _is_plate
    ),
    "empty_wells": Artefact(
        "well", partial(exclude_wells, reason=EMPTY_WELL_REASON, jitter_ratio=0), _is_plate
    ),
    "deaths_early": _create_death_artefact(0.0, 0.3),
    "deaths_midway": _create_death_artefact(0.3, 0.7),
    "deaths_late": _create_death_artefact(0.7, 1.0),
    "swaps_at_crossings": Artefact(
        "identity", partial(swap_identities, swaps_per_min=6, max_body_lengths=1), _is_shoal
    ),
    "swaps_anywhere": Artefact("identity", partial(swap_identities, swaps_per_min=2), _is_shoal),
    "uncertain_crossings": Artefact("identity", mark_crossings_uncertain, _is_shoal),
    "arena_smaller_than_frame": Artefact(
        "arena", replace_arena_by_frame, lambda recording: len(recording.arenas) == 1
    ),
}
