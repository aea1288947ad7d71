"""Each method's false-positive rate and power, in simulated trials and in real fish.

python benchmarks/influence_calibration.py [TRIALS]
"""

import sys
from collections import defaultdict
from itertools import islice, permutations, product

import numpy as np
import pandas as pd
from peers import DATA, report_skipped

from danioflow import read_tracks
from danioflow.influence.gaussian import estimate_gaussian
from danioflow.influence.group_tests import run_group_tests
from danioflow.influence.links import iterate_links
from danioflow.influence.nonlinear import estimate_binned
from danioflow.influence.reference_method import estimate_paper_link
from danioflow.influence.replica import fit_replica
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.simulate import (
    add_tracking_noise,
    simulate_fish_path,
    simulate_missing_frames,
    simulate_replica_path,
)
from danioflow.influence.summary import Scale, Trial
from danioflow.motion.sampling import SampledPositions
from danioflow.stats.fdr import ALPHA, adjust_p_values

FPS, FRAME_COUNT, SURROGATE_COUNT, TRIALS_PER_STUDY = 15, 4500, 199, 10
SCALE, DEFAULTS = Scale("position", "y", 2.0, 7), InfluenceSettings()


def measure_links(frames, names, rng, settings=DEFAULTS, binned=False, fit=None, max_links=None):
    """Return the bits and p-value of the first `max_links` links among `names`, by method."""
    replicas = {"replica": fit} if fit else {}
    trial = Trial("", frames.animals, dict.fromkeys(names, "focal"), {}, replicas=replicas)
    scale = Scale(settings.variable, settings.axis or "y", SCALE.interval_s, SCALE.bins)
    results = {}
    for link, transitions in islice(
        iterate_links(trial, frames, settings.step_s, settings), max_links
    ):
        estimate = estimate_gaussian(transitions, SURROGATE_COUNT if len(names) == 2 else 999, rng)
        results[link] = {"default": (estimate.effective_bits, estimate.p)}
        paper = estimate_paper_link(frames, *link, scale, SURROGATE_COUNT, rng)
        results[link]["paper"] = (paper["te_bits"], paper["p"]) if paper else (np.nan, 1)
        if binned:
            estimate = estimate_binned(transitions, 99, rng)
            results[link]["nonlinear"] = estimate.effective_bits, estimate.p
    return results


def drop_frames(tracks, is_missing):
    """Return `tracks` without the positions that `is_missing` marks."""
    lost_s = np.cumsum(is_missing | np.roll(is_missing, 1, axis=0), axis=0) * tracks.step_s
    x, y, lost_s = (np.where(is_missing, np.nan, array) for array in (tracks.x, tracks.y, lost_s))
    return tracks._replace(x=x, y=y, cumulative_gap_s=lost_s)


class RejectionRates(defaultdict):
    """Whether each test was significant, by scenario and method."""

    def __init__(self):
        super().__init__(lambda: defaultdict(list))

    def add(self, scenario, results):
        for method, (_, p) in results.items():
            self[scenario][method].append(p <= ALPHA)

    def show(self):
        for scenario, methods in self.items():
            cells = (
                f"{name} {np.mean(hits):6.1%} of {len(hits)}" for name, hits in methods.items()
            )
            print(f"{scenario:50}", *cells, sep="   ", flush=True)


def detect_leader(pairs):
    """Return, as a p-value of 0 or 1, whether each method names a leader in the trials `pairs`."""
    rows = [
        (method, str(index), "fish", "all", "replica", forward[method][0], reverse[method][0])
        for method in ("default", "paper")
        for index, (forward, reverse) in enumerate(pairs)
    ]
    keys = ["method", "recording", "animal", "group", "partner"]
    directions = pd.DataFrame(rows, columns=[*keys, "from_partner_bits", "to_partner_bits"])
    focal = directions[keys[1:4]].drop_duplicates().astype({"group": "category"})
    focal = focal.assign(individual=focal["recording"], plate=focal["recording"], vessel="tank")
    tests = run_group_tests(directions, focal, pd.DataFrame(columns=["group", "te_bits"]))
    tests = tests[tests["test"] == "direction"]
    return {row.method: (0, 0 if row.leader else 1) for row in tests.itertuples()}


def calibrate_simulated(trial_count):
    rates, studies = RejectionRates(), defaultdict(list)
    for seed in range(trial_count):
        rng = np.random.default_rng([6, seed])
        replica = simulate_replica_path(
            FRAME_COUNT, FPS, rng.uniform(5, 10), rng.uniform(0, 2 * np.pi)
        )
        a, b = simulate_fish_path(FRAME_COUNT, FPS, rng), simulate_fish_path(FRAME_COUNT, FPS, rng)
        paths = {"replica": replica, "a": a, "b": b}
        paths["follower"], paths["second"] = (
            simulate_fish_path(FRAME_COUNT, FPS, rng, leader) for leader in (replica, a)
        )
        frames, is_subsample = add_tracking_noise(paths, FPS, rng), seed % 10 == 0
        fit = fit_replica(frames, "replica", None)

        results = measure_links(frames, ["a", "b"], rng, binned=seed % 4 == 0, max_links=1)
        rates.add("Two fish ignore each other", results["a", "b"])
        results = measure_links(frames, ["a", "second"], rng, binned=is_subsample)
        rates.add("A fish follows a fish", results["a", "second"])
        rates.add("... the way back", results["second", "a"])
        for fish, verb in (("follower", "follows"), ("b", "ignores")):
            results = measure_links(frames, ["replica", fish], rng, binned=is_subsample, fit=fit)
            rates.add(f"A fish {verb} a replica", results["replica", fish])
            rates.add(f"... the impossible way back ({verb})", results[fish, "replica"])
            studies[verb].append((results["replica", fish], results[fish, "replica"]))
        if seed % 500 == 499:
            print(f"{seed + 1} of {trial_count} trials", file=sys.stderr)
        if is_subsample:
            add_difficult_cases(rates, paths, fit, rng)
    for verb, pairs in studies.items():
        for start in range(0, len(pairs) - TRIALS_PER_STUDY + 1, TRIALS_PER_STUDY):
            leaders = detect_leader(pairs[start : start + TRIALS_PER_STUDY])
            rates.add(f"Studies that name a leader (fish {verb})", leaders)
    rates.show()


def add_difficult_cases(rates, paths, fit, rng):
    a = paths["a"]
    # The fish is attracted to the leader's absolute distance from the centre.
    follower = simulate_fish_path(FRAME_COUNT, FPS, rng, np.abs(a) - np.abs(a).mean(axis=0), 3.0)
    results = measure_links(
        add_tracking_noise({"a": a, "b": follower}, FPS, rng), "ab", rng, binned=True, max_links=1
    )
    rates.add("A fish follows along a curve", results["a", "b"])

    close = {"replica": paths["replica"], "fish": 0.9 * np.roll(paths["replica"], 9, 0) + a / 8}
    results = measure_links(add_tracking_noise(close, FPS, rng, noise_mm=5), close, rng, fit=fit)
    rates.add("Close follower to a noisily tracked replica", results["fish", "replica"])

    b, c = (simulate_fish_path(FRAME_COUNT, FPS, rng, a, 1.2, delay_s) for delay_s in (0.4, 1.2))
    results = measure_links(add_tracking_noise({"a": a, "b": b, "c": c}, FPS, rng), "abc", rng)
    rates.add("Two fish follow a third: between the two", results["b", "c"])
    rates.add("Two fish follow a third: between the two", results["c", "b"])
    is_significant = (
        adjust_p_values(np.array([result["default"][1] for result in results.values()])) < ALPHA
    )
    is_true = np.array([source == "a" for source, _ in results])
    rates["... false discovery rate of the network"]["default"].append(
        np.sum(is_significant & ~is_true) / max(1, is_significant.sum())
    )


def calibrate_small_samples(trial_count):
    """Measure false positives with little data: short trials, and many fish to condition on."""
    rates = RejectionRates()
    for fish_count, seconds in ((2, 30), (2, 60), (5, 60), (5, 300)):
        for seed in range(trial_count):
            rng = np.random.default_rng([6, fish_count, seconds, seed])
            paths = {str(n): simulate_fish_path(seconds * FPS, FPS, rng) for n in range(fish_count)}
            results = measure_links(add_tracking_noise(paths, FPS, rng), "01", rng, max_links=1)
            rates.add(f"{fish_count} fish ignore each other for {seconds} s", results["0", "1"])
    rates.show()


def calibrate_missing_frames(trial_count):
    """Measure with missing frames. Unrelated fish lose the same frames, as when they cross."""
    rates = RejectionRates()
    for seed in range(trial_count):
        rng = np.random.default_rng([6, 1, seed])
        paths = {name: simulate_fish_path(FRAME_COUNT, FPS, rng) for name in "ab"}
        frames = add_tracking_noise(
            paths | {"c": simulate_fish_path(FRAME_COUNT, FPS, rng, paths["a"])}, FPS, rng
        )
        for fraction, (pattern, mean_gap_frames) in product(
            (0.05, 0.2), (("singly", 1.25), ("in runs", 10))
        ):
            is_missing, name = (
                simulate_missing_frames((FRAME_COUNT, 2), fraction, mean_gap_frames, rng),
                f"{fraction:.0%} lost {pattern}",
            )
            degraded = drop_frames(frames, is_missing[:, [0, 0, 1]])
            results = measure_links(degraded, "ac", rng) | measure_links(
                degraded, "ab", rng, max_links=1
            )
            for link, scenario in (
                ("ac", "follows"),
                ("ca", "the way back"),
                ("ab", "independent fish"),
            ):
                rates.add(f"{name}: {scenario}", results[tuple(link)])
    rates.show()


def calibrate_real_fish():
    """Measure every link between guppies, of different trials and of the same trial."""
    files = {"shoals": ("guppy_shoals_derived.csv", 2), "pairs": ("guppy_pairs_derived.csv", 30)}
    rates, rng = RejectionRates(), np.random.default_rng(6)
    for dataset, (file, fps) in files.items():
        path = DATA / "trackr" / file
        tracks = pd.concat(
            read_tracks(path, fps=fps, part=part).assign(trial=part)
            for part in pd.read_csv(path)["trial"].unique()
        )
        x, y = (tracks.pivot(index="frame", columns=["trial", "animal"], values=v) for v in "xy")
        time_s, lost_s = np.arange(len(x)) / fps, np.zeros(x.shape)
        frames = SampledPositions(
            tuple(x.columns), 1 / fps, time_s, x.to_numpy(), y.to_numpy(), lost_s
        )
        for variable, axis in (
            ("position", None),
            ("position", "x"),
            ("position", "y"),
            ("speed", None),
            ("heading", None),
        ):
            settings = InfluenceSettings(variable=variable, axis=axis)
            for pair in (pair for pair in permutations(frames.animals, 2) if pair[0] < pair[1]):
                relation = "one trial" if pair[0][0] == pair[1][0] else "different trials"
                binned = (variable, axis) == ("position", None)
                for results in measure_links(frames, pair, rng, settings, binned).values():
                    rates.add(f"Guppy {dataset}, {variable} {axis or ''}, {relation}", results)
    rates.show()


if __name__ == "__main__":
    if DATA.is_dir():
        calibrate_real_fish()
    else:
        report_skipped(f"the real fish, as {DATA} is absent")
    trial_count = int(sys.argv[1]) if sys.argv[1:] else 2000
    calibrate_simulated(trial_count)
    calibrate_small_samples(trial_count // 4)
    calibrate_missing_frames(trial_count // 10)
