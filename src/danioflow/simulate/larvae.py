"""Larvae in wells, which swim in bouts in continuous time, pause, sleep and respond to stimuli."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from danioflow.core.jit import kernel
from danioflow.core.plates import STANDARD_PLATES
from danioflow.motion.wells import WELL_RADIUS_MM
from danioflow.simulate.recording import ArrayRecording
from danioflow.study.model import Stimulus

_MIN_BOUT_S, _MIN_REST_S = 0.1, 0.15
_STIMULUS_CODES = {"light_on": 0, "light_off": 1}  # any other stimulus is a startle
_LIGHT_ON, _LIGHT_OFF, _STARTLE = range(3)
_OVERRUN_S = 60.0  # behaviour continues after the recording, which can thus start later


class Larva(NamedTuple):
    """The median behaviour of the larvae."""

    bouts_per_s: float = 0.5  # while awake in the light
    dark_rate_ratio: float = 1.5
    bout_s: float = 0.25
    bout_mm: float = 1.8
    pause_probability: float = 0.04  # after a bout; a pause lasts about 6 s
    light_sleeps_per_h: float = 0.0  # per hour awake
    dark_sleeps_per_h: float = 0.0
    sleep_s: float = 130.0
    startle_probability: float = 0.7
    habituation: float = 0.08  # the decay rate of that probability, per startle
    light_off_gain: float = 1.5  # the added relative bout rate, which decays in 20 s
    wall_preference: float = 0.2


# The SD between animals of the logarithm of each field.
_LOG_SD = Larva(0.35, 0.2, 0.15, 0.2, 0.5, 0.5, 0.35, 0.25, 0.2, 0.4, 0.4, 0.7)
DIURNAL_LARVA = Larva(dark_rate_ratio=0.4, light_sleeps_per_h=3.0, dark_sleeps_per_h=14.0)


def simulate_larva_tracks(
    rng: np.random.Generator,
    duration_s: float = 300.0,
    fps: float = 25.0,
    events: Sequence[Stimulus] = (),
    larva: Larva = Larva(),  # noqa: B008
    arena: str = "plate24",
    jitter_mm: float = 0.03,
) -> ArrayRecording:
    """Return the tracks of one plate, in mm. `events` are single events, in time order."""
    plate = STANDARD_PLATES[arena]
    traits, bouts = _simulate_plate(rng, duration_s, events, larva, len(plate.wells))
    radius = WELL_RADIUS_MM[len(plate.wells)] - 0.3
    rows, columns = np.divmod(np.arange(len(plate.wells)), plate.columns)
    centres = (plate.pitch_mm or 0.0) * (columns + 1j * rows + (1 + 1j))
    paths = [
        centre + _simulate_path(animal[:, 2], radius, float(trait.wall_preference), rng)
        for centre, animal, trait in zip(centres, bouts, traits, strict=True)
    ]
    curvatures = [rng.normal(0, 0.4, len(animal)) for animal in bouts]

    def sample_truth(time_s: np.ndarray) -> np.ndarray:
        animals = zip(bouts, paths, curvatures, strict=True)
        return np.array([_sample_path(*animal, time_s) for animal in animals])

    return ArrayRecording(
        animals=tuple(plate.wells),
        samples=np.empty((0, 0), complex),
        interval_s=1 / fps,
        arena=arena,
        events=tuple(events),
        jitter_sd=jitter_mm,
        pixel_size=0.18,
        body_length=4.0,
        sample_truth=sample_truth,
    ).resample_truth(1 / fps, duration_s, rng)


def simulate_larva_activity(
    rng: np.random.Generator,
    duration_s: float = 600.0,
    bin_s: float = 1.0,
    events: Sequence[Stimulus] = (),
    larva: Larva = Larva(),  # noqa: B008
    arena: str = "plate96",
) -> ArrayRecording:
    """Return the seconds of movement in each bin, for one plate. DIURNAL_LARVA sleeps."""
    wells = STANDARD_PLATES[arena].wells
    _, bouts = _simulate_plate(rng, duration_s, events, larva, len(wells))
    return ArrayRecording(
        animals=tuple(wells),
        samples=np.empty((0, 0)),
        interval_s=bin_s,
        arena=arena,
        unit="s of movement",
        events=tuple(events),
        sample_truth=lambda edges_s: np.array([_bin_bouts(animal, edges_s) for animal in bouts]),
    ).resample_truth(bin_s, duration_s, rng)


def _simulate_plate(
    rng: np.random.Generator,
    duration_s: float,
    events: Sequence[Stimulus],
    larva: Larva,
    animal_count: int,
) -> tuple[list[Larva], list[np.ndarray]]:
    """Return each animal's traits and bouts."""
    fields = [
        median * rng.lognormal(0, log_sd, animal_count)
        for median, log_sd in zip(larva, _LOG_SD, strict=True)
    ]
    traits = [Larva(*row) for row in np.transpose(fields).tolist()]
    event_s = np.array([*(event.time_s for event in events), np.inf])
    codes = np.array([_STIMULUS_CODES.get(event.stimulus, _STARTLE) for event in events], np.int64)
    end_s = duration_s + _OVERRUN_S
    return traits, [_simulate_bouts(trait, end_s, event_s, codes, rng) for trait in traits]


@kernel
def _simulate_bouts(
    larva: Larva, end_s: float, event_s: np.ndarray, codes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return a row of start (s), duration (s) and displacement (mm) for each bout."""
    time_s, bout_count, event, startle_count = -30.0, 0, 0, 0
    bouts = np.empty((int((end_s - time_s) / _MIN_BOUT_S / 2) + len(codes) + 1, 3))
    lights = codes[codes != _STARTLE]
    is_dark, light_off_s = len(lights) > 0 and lights[0] == _LIGHT_ON, -np.inf
    while time_s < end_s:
        rate = larva.bouts_per_s * (larva.dark_rate_ratio if is_dark else 1.0)
        if is_dark and time_s - light_off_s < 200:
            rate *= 1 + larva.light_off_gain * np.exp((light_off_s - time_s) / 20)
        rest_s, vigour = _MIN_REST_S + rng.standard_gamma(2.0) / (2 * rate), 1.0
        sleeps_per_h = larva.dark_sleeps_per_h if is_dark else larva.light_sleeps_per_h
        if rng.random() < larva.pause_probability:
            rest_s += rng.lognormal(np.log(5), 0.7)
        if rng.random() < sleeps_per_h / 3600 * rest_s:
            rest_s += rng.lognormal(math.log(larva.sleep_s), 0.7)
        start_s = time_s + rest_s
        while event_s[event] < start_s:
            code, stimulus_s = codes[event], event_s[event]
            event += 1
            if code == _STARTLE:
                probability = larva.startle_probability * np.exp(-larva.habituation * startle_count)
                latency_s = rng.lognormal(np.log(0.03), 0.4)
                startle_count += 1
            else:
                is_dark, light_off_s = code == _LIGHT_OFF, stimulus_s
                probability = larva.startle_probability * (1.0 if is_dark else 0.4)
                latency_s = rng.lognormal(np.log(0.35), 0.4)
            if rng.random() < probability:
                start_s, vigour = min(max(time_s, stimulus_s + latency_s), start_s), 2.0
        size = rng.lognormal(0, 0.3)
        duration_s = max(larva.bout_s * size * np.sqrt(vigour), _MIN_BOUT_S)
        bouts[bout_count, 0], bouts[bout_count, 1] = start_s, duration_s
        bouts[bout_count, 2] = larva.bout_mm * vigour * size * rng.lognormal(0, 0.3)
        time_s, bout_count = start_s + duration_s, bout_count + 1
    return bouts[:bout_count].copy()


@kernel
def _simulate_path(
    lengths: np.ndarray, radius: float, wall_preference: float, rng: np.random.Generator
) -> np.ndarray:
    """Return the position before each bout of `lengths`, and the last, within `radius` of 0."""
    path = np.empty(len(lengths) + 1, np.complex128)
    path[0] = radius * np.sqrt(rng.random()) * np.exp(2j * np.pi * rng.random())
    heading = 2 * np.pi * rng.random()
    for index in range(len(lengths)):
        position, length = path[index], min(lengths[index], radius)
        heading += np.tanh(wall_preference) * np.sin(np.angle(position) - heading)
        heading += rng.normal(0, 0.8)
        turn = 0.2 if np.sin(heading - np.angle(position)) > 0 else -0.2
        while abs(position + length * np.exp(1j * heading)) > radius:
            heading += turn
        path[index + 1] = position + length * np.exp(1j * heading)
    return path


@kernel
def _sample_path(
    bouts: np.ndarray, path: np.ndarray, curvatures: np.ndarray, time_s: np.ndarray
) -> np.ndarray:
    """Return the position at each of the ascending `time_s`. Speed peaks a third into a bout."""
    positions, bout = np.empty(len(time_s), np.complex128), 0
    for frame in range(len(time_s)):
        while bout + 1 < len(bouts) and bouts[bout + 1, 0] <= time_s[frame]:
            bout += 1
        phase = min(max((time_s[frame] - bouts[bout, 0]) / bouts[bout, 1], 0.0), 1.0)
        progress = phase**2 * (6 - 8 * phase + 3 * phase**2)
        offset = progress * (1 + 1j * curvatures[bout] * (1 - progress))
        positions[frame] = path[bout] * (1 - offset) + path[bout + 1] * offset
    return positions


@kernel
def _bin_bouts(bouts: np.ndarray, edges_s: np.ndarray) -> np.ndarray:
    """Return the seconds of `bouts` in each bin between the ascending `edges_s`."""
    activity, first = np.zeros(len(edges_s) - 1), 0
    for bout in range(len(bouts)):
        start_s, end_s = bouts[bout, 0], bouts[bout, 0] + bouts[bout, 1]
        while first < len(activity) and edges_s[first + 1] <= start_s:
            first += 1
        index = first
        while index < len(activity) and edges_s[index] < end_s:
            activity[index] += min(end_s, edges_s[index + 1]) - max(start_s, edges_s[index])
            index += 1
    return activity
