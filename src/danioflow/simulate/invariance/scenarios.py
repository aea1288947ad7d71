"""The simulated assays in which artefacts are tested. Together they measure every endpoint."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from danioflow.simulate.adults import Adult, simulate_adult_tracks
from danioflow.simulate.larvae import (
    DIURNAL_LARVA,
    Larva,
    simulate_larva_activity,
    simulate_larva_tracks,
)
from danioflow.simulate.recording import ArrayRecording
from danioflow.stats.seeds import create_rng
from danioflow.study.model import Stimulus

_HOUR_S = 3600.0


@dataclass(frozen=True)
class Scenario:
    """An assay. `simulate(rng)` returns one recording, and `simulate_mutant(rng)` a phenotype."""

    simulate: Callable[..., ArrayRecording]
    simulate_mutant: Callable[..., ArrayRecording]
    recording_count: int  # of a full pool
    response_stimulus: str = ""  # of the response analysis, if the assay has one


def _build_light_cycle(*times_s: float) -> tuple[Stimulus, ...]:
    """Return light_off and light_on in turn, at `times_s`."""
    return tuple(
        Stimulus(time_s, "light_on" if index % 2 else "light_off")
        for index, time_s in enumerate(times_s)
    )


def _create_larva_scenario(
    simulate: Callable[..., ArrayRecording], mutant: Larva, recording_count: int, stimulus: str = ""
) -> Scenario:
    return Scenario(simulate, partial(simulate, larva=mutant), recording_count, stimulus)


def _simulate_zebrabox(rng: np.random.Generator, larva: Larva = Larva()) -> ArrayRecording:  # noqa: B008
    """Return activity with ZebraBox's further measures, each in proportion to it."""
    recording = simulate_larva_activity(rng, events=_build_light_cycle(180.0), larva=larva)
    durations = {"burdur": ("s", 0.25), "middur": ("s", 0.75)}
    distances = {"small_distance": ("mm", 3.0), "large_distance": ("mm", 5.0)}
    return replace(recording, measures=durations | distances)


_TAPS = tuple(Stimulus(20.0 + 5 * repeat, "tap") for repeat in range(9))
_SLOW_LARVA = Larva(bouts_per_s=0.37)
_SLEEPY_LARVA = DIURNAL_LARVA._replace(light_sleeps_per_h=4.0, dark_sleeps_per_h=18.0)
_simulate_sleep = partial(simulate_larva_activity, larva=DIURNAL_LARVA)
_simulate_shoal = partial(simulate_adult_tracks, duration_s=180.0, fish_count=5)

SCENARIOS = {
    "larva_tracks": _create_larva_scenario(
        partial(simulate_larva_tracks, events=_TAPS + _build_light_cycle(110.0, 230.0)),
        _SLOW_LARVA,
        recording_count=4,
        stimulus="light_off",
    ),
    "larva_activity": _create_larva_scenario(
        partial(simulate_larva_activity, events=_TAPS + _build_light_cycle(180.0, 420.0)),
        _SLOW_LARVA,
        recording_count=2,
        stimulus="light_off",
    ),
    "zebrabox_measures": _create_larva_scenario(_simulate_zebrabox, _SLOW_LARVA, recording_count=1),
    "shoal_tracks": Scenario(
        _simulate_shoal, partial(_simulate_shoal, adult=Adult(speed_mm_s=43.0)), recording_count=10
    ),
    "sleep_minutes": _create_larva_scenario(
        partial(
            _simulate_sleep,
            duration_s=48 * _HOUR_S,
            bin_s=60.0,
            events=_build_light_cycle(14 * _HOUR_S, 24 * _HOUR_S, 38 * _HOUR_S),
        ),
        _SLEEPY_LARVA,
        recording_count=2,
    ),
    "sleep_seconds": _create_larva_scenario(
        partial(_simulate_sleep, duration_s=3 * _HOUR_S, events=_build_light_cycle(_HOUR_S)),
        _SLEEPY_LARVA,
        recording_count=1,
    ),
    "sleep_tracks": _create_larva_scenario(
        partial(
            simulate_larva_tracks,
            duration_s=2 * _HOUR_S,
            fps=10.0,
            events=_build_light_cycle(_HOUR_S / 3),
            larva=DIURNAL_LARVA,
        ),
        _SLEEPY_LARVA,
        recording_count=1,
    ),
}


def simulate_recordings(
    name: str, seed: int, recording_count: int | None = None, is_mutant: bool = False
) -> list[ArrayRecording]:
    """Return `recording_count` recordings of the scenario `name`, by default a full pool."""
    scenario = SCENARIOS[name]
    simulate = scenario.simulate_mutant if is_mutant else scenario.simulate
    count = recording_count or scenario.recording_count
    return [simulate(create_rng(seed, name, is_mutant, index)) for index in range(count)]
