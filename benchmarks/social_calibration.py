"""What recording artefacts do to influence, states and repertoire, and the cost of swaps.

python benchmarks/social_calibration.py [bias] [nulls] [coupling] [power] [real] [-s GLOB] [-a GLOB]

The studies are small, and the tests use their minimum numbers of surrogates.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import cache
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from peers import DATA, report_skipped

from danioflow.influence.settings import InfluenceSettings
from danioflow.motion.resolution import Resolution
from danioflow.motion.swaps import find_swaps
from danioflow.simulate.adults import simulate_adult_tracks
from danioflow.simulate.artefacts import ARTEFACTS
from danioflow.simulate.invariance import social
from danioflow.simulate.invariance.bias import MAX_BIAS_SD
from danioflow.simulate.invariance.social_scenarios import (
    INDEPENDENT_ADULT,
    SOCIAL_SCENARIOS,
    simulate_follower_pair,
)
from danioflow.simulate.recording import ArrayRecording
from danioflow.states.settings import StatesSettings
from danioflow.states.simulate import GUPPY, STICKLEBACK, interpolate_frames, simulate_shoal
from danioflow.stats.fdr import ALPHA
from danioflow.stats.seeds import create_rng
from danioflow.study.confounding import describe_confounding

STUDY_COUNT, MAX_POOLED_RATE = 200, 0.065
RERUN_RATE, RERUN_COUNT, MAX_RERUN_RATE = 0.09, 1000, 0.07
NULL_ARTEFACTS = {
    "influence_followers": ("missing_10_runs_at_crossings", "jitter_2x", "length_half"),
    "states_adults": ("missing_10_runs_at_rest", "jitter_2x", "swaps_anywhere"),
    "repertoire_behaviours": ("missing_10_runs_at_random", "jitter_2x", "frame_rate_half"),
}
COUPLING_ARTEFACTS = ("swaps_anywhere", "swaps_at_crossings", "missing_10_runs_at_crossings")


@cache
def simulate_pool(name: str, is_mutant: bool = False) -> list[ArrayRecording]:
    scenario = SOCIAL_SCENARIOS[name]
    return [
        scenario.simulate(
            create_rng(1, name, is_mutant, index), **scenario.mutant if is_mutant else {}
        )
        for index in range(scenario.recording_count)
    ]


def measure_both_ways(name: str, artefact: str) -> social.AnimalValues:
    controls, rng = simulate_pool(name), create_rng(1, name, artefact)
    treated = [ARTEFACTS[artefact].apply(recording, rng) for recording in controls]
    return SOCIAL_SCENARIOS[name].measure(social.build_memory_study(controls, treated))


def check_bias(scenarios: list[str], artefacts: list[str]) -> Iterator[bool]:
    """Print the largest bias in SDs between animals, and yield whether it is acceptable."""
    for name in scenarios:
        for artefact in (
            key for key in artefacts if ARTEFACTS[key].applies(simulate_pool(name)[0])
        ):
            values = measure_both_ways(name, artefact)
            worst = next(
                values.compute_bias().sort_values("bias", key=abs).dropna()[::-1].itertuples()
            )
            reason = describe_confounding(values.trials)
            is_acceptable = bool(reason) or abs(worst.bias) < MAX_BIAS_SD
            verdict = reason or "FAILED" * (not is_acceptable)
            print(f"{name} {artefact}: {worst.Index} {worst.bias:+.2f}±{worst.se:.2f} {verdict}")
            yield is_acceptable


def check_rates(title: str, count_findings, artefacts) -> Iterator[bool]:
    """Print the rate of `count_findings(artefact, seeds)`, and yield whether it is acceptable."""
    rates = []
    for artefact in artefacts:
        rates.append(count_findings(artefact, range(STUDY_COUNT)) / STUDY_COUNT)
        print(f"{title} {artefact}: {rates[-1]:.1%} of {STUDY_COUNT}")
        if rates[-1] > RERUN_RATE:
            seeds = range(STUDY_COUNT, STUDY_COUNT + RERUN_COUNT)
            rate = count_findings(artefact, seeds) / RERUN_COUNT
            print(f"{title} {artefact}, rerun: {rate:.1%} of {RERUN_COUNT}")
            yield rate < MAX_RERUN_RATE
    print(f"{title}, pooled: {np.mean(rates):.1%}")
    yield np.mean(rates) <= MAX_POOLED_RATE


def check_nulls(scenarios: list[str], _: list[str]) -> Iterator[bool]:
    """Compare groups that differ only in an artefact, in studies that are drawn from one pool."""
    for name in (name for name in NULL_ARTEFACTS if name in scenarios):
        yield from check_rates(
            name,
            lambda artefact, seeds, name=name: measure_both_ways(name, artefact).count_findings(
                len(seeds), create_rng(seeds.start, name, artefact)
            ),
            NULL_ARTEFACTS[name],
        )


def simulate_strangers(artefact: str, seed: int, tank_count: int) -> social.MemoryStudy:
    rng = create_rng(seed, artefact, tank_count)
    tanks = [simulate_adult_tracks(rng, 120, 15, 2, INDEPENDENT_ADULT) for _ in range(tank_count)]
    return social.build_memory_study([ARTEFACTS[artefact].apply(tank, rng) for tank in tanks])


def check_coupling(*_: list[str]) -> Iterator[bool]:
    """Test for a link and for a social state between independent fish that have an artefact."""

    def count_links(artefact: str, seeds: range) -> int:
        studies = ((simulate_strangers(artefact, seed, 1), seed) for seed in seeds)
        return sum(social.run_link_tests(*study)["p"].iloc[0] <= ALPHA for study in studies)

    def count_social_states(artefact: str, seeds: range) -> int:
        studies = ((simulate_strangers(artefact, seed, 3), seed) for seed in seeds)
        return sum(social.run_social_test(*study)["p"] < ALPHA for study in studies)

    yield from check_rates("link between strangers", count_links, COUPLING_ARTEFACTS)
    yield from check_rates("social state in strangers", count_social_states, COUPLING_ARTEFACTS)


def wrap_tank(positions: np.ndarray, fps: float) -> ArrayRecording:
    """Return the recording of `positions`, which have a column for each fish."""
    names = tuple(f"fish{index}" for index in range(positions.shape[1]))
    return ArrayRecording(animals=names, samples=positions.T, interval_s=1 / fps, arena="tank")


def check_power(scenarios: list[str], _: list[str]) -> Iterator[bool]:
    """Print the power on clean tracks, with the detector of swaps and with `trust_identities`."""
    for name in scenarios:
        study = social.build_memory_study(simulate_pool(name), simulate_pool(name, True))
        count = (
            SOCIAL_SCENARIOS[name].measure(study).count_findings(STUDY_COUNT, create_rng(1, name))
        )
        print(f"{name}, a phenotype: {count / STUDY_COUNT:.1%} of {STUDY_COUNT}")
    hits = Counter()
    for seed in range(STUDY_COUNT):
        rng = create_rng(seed, "power")
        pair = social.build_memory_study([simulate_follower_pair(rng, 0.6)])
        for trust in (False, True):
            links = social.run_link_tests(
                pair, seed, InfluenceSettings(surrogates=99, trust_identities=trust)
            )
            hits["a follower", trust] += (links["p"].iloc[0] <= ALPHA) / STUDY_COUNT
        if seed % 4:
            continue
        shoal = social.build_memory_study([simulate_adult_tracks(rng, 300, 15, 5)])
        for trust in (False, True) * (seed % 20 == 0):
            links = social.run_link_tests(
                shoal, seed, InfluenceSettings(surrogates=99, trust_identities=trust)
            )
            hits["links in shoals of five", trust] += (
                (links["p"] <= ALPHA).mean() * 20 / STUDY_COUNT
            )
        for species, truth, fish_count in (
            ("guppies", GUPPY[3], 2),
            ("sticklebacks", STICKLEBACK[3], 4),
        ):
            shoals = (
                simulate_shoal(truth, 120, fish_count, rng)[0] for _ in range(12 // fish_count)
            )
            study = social.build_memory_study(
                [wrap_tank(interpolate_frames(each, 10), 10) for each in shoals]
            )
            for trust in (False, True):
                settings = StatesSettings(starts=2, permutations=20, trust_identities=trust)
                is_found = social.run_social_test(study, seed, settings)["p"] < ALPHA
                hits[f"the social state of {species}", trust] += is_found * 4 / STUDY_COUNT
    for truth in dict.fromkeys(truth for truth, _ in hits):
        print(f"{truth}: {hits[truth, False]:.1%}, and trusting identities {hits[truth, True]:.1%}")
    yield from ()


def read_positions(table: pd.DataFrame, animal: str, x: str, y: str) -> np.ndarray:
    table = table.assign(position=table[x] + 1j * table[y])
    return table.pivot(index="frame", columns=animal, values="position").to_numpy(complex)


def list_reference_swaps(tracks: np.ndarray, reference: np.ndarray) -> list[tuple[int, int, int]]:
    """Return the column of `tracks` and the frames around each change in its `reference` animal.

    A track is on an animal while it stays within 6 px of it, for at least 15 frames.
    """
    swaps = []
    for column, track in enumerate(tracks.T):
        distances = np.nan_to_num(np.abs(track[:, None] - reference), nan=np.inf)
        frames = np.flatnonzero(distances.min(axis=1) < 6)
        labels = distances[frames].argmin(axis=1)
        runs = np.split(np.arange(len(frames)), np.flatnonzero(np.diff(labels)) + 1)
        for before, after in pairwise(run for run in runs if len(run) >= 15):
            if labels[before[0]] != labels[after[0]]:
                swaps.append((column, frames[before[-1]], frames[after[0]]))
    return swaps


def check_real(*_: list[str]) -> Iterator[bool]:
    """Print the real swaps that are detected, and the real coupling that is lost."""
    if not DATA.is_dir():
        report_skipped(f"the real fish, as {DATA} is absent")
        return
    fps, directory = 60, DATA / "tracktor"
    table = pd.read_csv(directory / "zebrafish_video_tracked.csv")
    tracktor = read_positions(table, "id", "pos_x", "pos_y")
    table = pd.read_csv(directory / "zebrafish_video_idtracked.txt", sep="\t", index_col=False)
    idtracker = table.filter(like="X").to_numpy() + 1j * table.filter(like="Y").to_numpy()
    tracktor, idtracker = tracktor[:14900], idtracker[2:14902]  # Tracktor starts at frame 3
    recording = wrap_tank(tracktor, fps)
    swaps = find_swaps(
        [recording.build_table()], recording.build_info(), Resolution(), recording.animals
    )
    hits = [
        (
            (swaps.animal == column)
            & (swaps.from_s < last / fps + 0.1)
            & (swaps.to_s > first / fps - 0.1)
        ).any()
        for column, first, last in list_reference_swaps(tracktor, idtracker)
    ]
    print(
        f"Tracktor against idTracker: {sum(hits)} of {len(hits)} changes of identity are suspected"
    )
    datasets = {
        "zebrafish, Tracktor": [recording],
        "zebrafish, idTracker": [wrap_tank(idtracker, fps)],
    }
    for name, fps in (("pairs", 30), ("shoals", 2)):
        trials = pd.read_csv(DATA / "trackr" / f"guppy_{name}_derived.csv").groupby("trial")
        datasets[f"guppy {name}"] = [
            wrap_tank(read_positions(rows, "animal", "X", "Y"), fps) for _, rows in trials
        ]
    shoals = np.array([recording.samples for recording in datasets["guppy shoals"]])
    strangers = [
        wrap_tank(pair.T, 2)
        for first, second in combinations(shoals, 2)
        for shift in (0, 1)
        for pair in np.stack([first, np.roll(second, shift, axis=0)], axis=1)
    ]
    links = social.run_link_tests(social.build_memory_study(strangers))["p"].dropna()
    print(f"guppies of different trials: {(links <= ALPHA).mean():.1%} of {len(links)} links")
    for name, recordings in datasets.items():
        study = social.build_memory_study(recordings)
        for trust in (False, True):
            links = social.run_link_tests(study, 1, InfluenceSettings(trust_identities=trust))
            test = social.run_social_test(
                study, 1, StatesSettings(permutations=40, trust_identities=trust)
            )
            print(
                f"{name}{', trusting identities' * trust}: {(links['p'] <= ALPHA).sum()} of "
                f"{len(links)} links (median "
                f"{links['transitions'].median()} transitions); social state from "
                f"{test['speeds']} speeds: gain in AIC {test['delta_aic']:.0f}, p = {test['p']:.3f}"
            )
    yield from ()


if __name__ == "__main__":
    checks = {
        "bias": check_bias,
        "nulls": check_nulls,
        "coupling": check_coupling,
        "power": check_power,
        "real": check_real,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=checks)
    parser.add_argument("-s", "--scenarios", default="*", help="a glob")
    parser.add_argument("-a", "--artefacts", default="*", help="a glob, for `bias`")
    options = parser.parse_args()
    scenarios = [name for name in SOCIAL_SCENARIOS if fnmatch(name, options.scenarios)]
    artefacts = [name for name in ARTEFACTS if fnmatch(name, options.artefacts)]
    results = [
        is_acceptable
        for part in options.parts or checks
        for is_acceptable in checks[part](scenarios, artefacts)
    ]
    raise SystemExit(not all(results))
