"""The simulated assays in which influence, states and repertoire meet recording artefacts."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from danioflow.core.plates import STANDARD_PLATES
from danioflow.influence.simulate import simulate_fish_path
from danioflow.repertoire.simulate import BEHAVIOURS, draw_plan, simulate_tracks
from danioflow.simulate.adults import Adult, simulate_adult_tracks
from danioflow.simulate.invariance import social
from danioflow.simulate.larvae import Larva, simulate_larva_tracks
from danioflow.simulate.recording import ArrayRecording, draw_jitter

INDEPENDENT_ADULT = Adult(alignment=0.0, cohesion=0.0)


class SocialScenario(NamedTuple):
    """`measure` gives the animals' values. `mutant` holds the arguments of a phenotype."""

    measure: Callable[[social.MemoryStudy], social.AnimalValues]
    simulate: Callable[..., ArrayRecording]
    mutant: dict[str, object]
    recording_count: int  # of a full pool


def simulate_follower_pair(
    rng: np.random.Generator, coupling: float = 1.0, duration_s: float = 300.0
) -> ArrayRecording:
    """Return a leader and a fish that follows it with about `coupling`, at 15 fps."""
    fps, jitter_mm = 15, 0.3
    leader = simulate_fish_path(round(duration_s * fps), fps, rng)
    follower = simulate_fish_path(len(leader), fps, rng, leader, coupling * rng.uniform(0.6, 1.4))
    positions = np.array([leader, follower]) @ np.array([1, 1j])
    return ArrayRecording(
        animals=("leader", "follower"),
        samples=positions + jitter_mm * draw_jitter(positions.shape, rng),
        interval_s=1 / fps,
        arena="tank",
        jitter_sd=jitter_mm,
        pixel_size=1.0,
        body_length=30.0,
    )


def simulate_behaviour_plate(
    rng: np.random.Generator, still_weight: float = 4.0, window_count: int = 30
) -> ArrayRecording:
    """Return 24 larvae at 25 fps, each still or in one of four behaviours in each window.

    An animal's shares are a Dirichlet draw, with `still_weight` for stillness and 4 for the others.
    """
    fps, jitter_mm, wells = 25, 0.03, STANDARD_PLATES["plate24"].wells
    behaviours, plans = [None, *BEHAVIOURS.values()], {}
    for well in wells:
        shares = rng.dirichlet([still_weight, 4, 4, 4, 4]).tolist()
        plans[well] = [behaviours[index] for index in draw_plan(shares, window_count, rng)]
    tracks = simulate_tracks(plans, rng, fps=fps, jitter_mm=jitter_mm)
    return ArrayRecording(
        animals=tuple(wells),
        samples=(tracks["x"] + 1j * tracks["y"]).to_numpy().reshape(len(wells), -1),
        interval_s=1 / fps,
        arena="plate24",
        jitter_sd=jitter_mm,
        pixel_size=0.18,
        body_length=4.0,
    )


_simulate_adults = partial(simulate_adult_tracks, duration_s=180.0)
_simulate_larvae = partial(simulate_larva_tracks, duration_s=180.0)
_SLOW_LARVA: dict[str, object] = {"larva": Larva(bouts_per_s=0.37)}

SOCIAL_SCENARIOS = {
    "influence_followers": SocialScenario(
        social.measure_influence, simulate_follower_pair, {"coupling": 1.8}, 24
    ),
    "influence_adults": SocialScenario(
        social.measure_influence,
        partial(_simulate_adults, fish_count=2),
        {"adult": Adult(cohesion=2.5)},
        24,
    ),
    "states_adults": SocialScenario(
        social.measure_states,
        partial(_simulate_adults, fish_count=3),
        {"adult": Adult(freezes_per_min=2.0)},
        96,
    ),
    "states_larvae": SocialScenario(social.measure_states, _simulate_larvae, _SLOW_LARVA, 4),
    "repertoire_behaviours": SocialScenario(
        social.measure_repertoire, simulate_behaviour_plate, {"still_weight": 7.0}, 4
    ),
    "repertoire_larvae": SocialScenario(
        social.measure_repertoire, _simulate_larvae, _SLOW_LARVA, 4
    ),
}
