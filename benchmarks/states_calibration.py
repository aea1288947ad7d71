"""Parameter recovery, interval coverage and error rates of the speed models.

python benchmarks/states_calibration.py [recovery] [coverage] [tests] [losses]

"""

import sys
from itertools import product

import numpy as np

from danioflow import fit_speed_model
from danioflow.influence.simulate import simulate_missing_frames
from danioflow.states.refits import run_permutation_tests
from danioflow.states.settings import StatesSettings
from danioflow.states.simulate import (
    GUPPY,
    STICKLEBACK,
    build_study,
    interpolate_frames,
    simulate_shoal,
    simulate_speeds,
)
from danioflow.states.speeds import measure_speeds
from danioflow.stats.fdr import ALPHA
from danioflow.stats.seeds import create_rng

SPECIES = {"guppy": (GUPPY, 446), "stickleback": (STICKLEBACK, 257)}  # thousands of speeds
# True model, tanks, fish, steps, SD of the tanks' log speed, final over initial speed, studies.
# The names also seed the simulations.
STUDIES = {
    "None; pairs of guppies, tanks differ in pace": (GUPPY[2], 6, 2, 120, 0.4, 1, 200),
    "Table S1; pairs of guppies, one pace": (GUPPY[3], 6, 2, 120, 0, 1, 50),
    "Table S1; pairs of guppies, tanks differ in pace": (GUPPY[3], 6, 2, 120, 0.4, 1, 50),
    "None; four sticklebacks, tanks differ in pace": (STICKLEBACK[2], 4, 4, 80, 0.4, 1, 400),
    "None; four sticklebacks that all slow to half": (STICKLEBACK[2], 4, 4, 80, 0, 0.5, 50),
}


def check_recovery():
    """Print the errors of fits at the size of the paper's data."""
    print("| Species | Model | Lowest AIC | Worst mean or SD | Worst probability |")
    print("|---|---|---|---|---|")
    for name, (species, thousands) in SPECIES.items():
        for model, truth in species.items():
            data = simulate_speeds(species, model, 1000, thousands, create_rng(1, name, model))
            fits = [fit_speed_model(**data, model=candidate) for candidate in species]
            fitted, true = fits[model - 1].parameters, truth.to_dict()
            speed_error = max(abs(fitted[key] / true[key] - 1) for key in true if key[0] != "p")
            probability_error = max(
                (abs(fitted[key] - true[key]) for key in true if key[0] == "p"), default=0
            )
            best = min(fits, key=lambda fit: fit.aic).model
            print(
                f"| {name} | {model} | {best} | {speed_error:.1%} | {probability_error:.4f} |",
                flush=True,
            )


def check_coverage(run_count=200):
    """Print the coverage of the 95% intervals."""
    print("| Species | Model | Covered | Minimum | Maximum |\n|---|---|---|---|---|")
    for name, (species, _) in SPECIES.items():
        for model, truth in species.items():
            true = {key: value for key, value in truth.to_dict().items() if value}
            coverage = dict.fromkeys(true, 0.0)
            for run in range(run_count):
                data = simulate_speeds(species, model, 400, 20, create_rng(run, name, model))
                fit = fit_speed_model(**data, model=model)
                for key, value in true.items():
                    coverage[key] += (
                        fit.intervals[key][0] <= value <= fit.intervals[key][1]
                    ) / run_count
            low, high = min(coverage, key=coverage.get), max(coverage, key=coverage.get)
            print(
                f"| {name} | {model} | {np.mean(list(coverage.values())):.1%} "
                f"| {coverage[low]:.1%} ({low}) | {coverage[high]:.1%} ({high}) |",
                flush=True,
            )


def check_permutation_tests():
    """Print the rates of p < 0.05, with the minimum number of permutations that allows it."""
    settings = StatesSettings(permutations=20, trust_identities=True)
    print("| Social state | Studies | Default: p < 0.05 | Paper: p < 0.05 |\n|---|---|---|---|")
    for name, (
        truth,
        tank_count,
        fish_count,
        step_count,
        log_speed_sd,
        final_speed_ratio,
        run_count,
    ) in STUDIES.items():
        positive_counts = np.zeros(2)
        for run in range(run_count):
            rng, shoals = create_rng(run, name), []
            for _ in range(tank_count):
                positions = simulate_shoal(truth, step_count, fish_count, rng)[0]
                speed_factor = (
                    np.exp(rng.normal(0, log_speed_sd))
                    * np.geomspace(1, final_speed_ratio, step_count + 1)[:, None]
                )
                displacements = np.diff(positions, axis=0, prepend=0)
                shoals.append(np.cumsum(speed_factor * displacements, axis=0))
            speeds = measure_speeds(*build_study(shoals), settings).table
            positive_counts += (
                run_permutation_tests(speeds, settings, run)[0]["p"].to_numpy() < ALPHA
            )
        default, paper = positive_counts / run_count
        print(f"| {name} | {run_count} | {default:.1%} | {paper:.1%} |", flush=True)


def check_lost_frames(run_count=50, fps=10):
    """Print error rates for pairs of guppies with missing frames.

    Without a social state, both fish are missing in the same frames, as when they overlap.
    """
    settings = StatesSettings(permutations=20, trust_identities=True)
    print("| Frames lost | Steps kept | Power | False-positive rate |\n|---|---|---|---|")
    for missing_fraction, (pattern, gap_frames) in product(
        (0.05, 0.2), (("singly", 1.25), ("in runs", 7))
    ):
        retained_sum, positive_counts = 0, {3: 0, 2: 0}
        for run, model in product(range(run_count), positive_counts):
            rng = create_rng(run, "losses", model)
            shoals = [simulate_shoal(GUPPY[model], 120, 2, rng)[0] for _ in range(6)]
            missing_masks = [
                simulate_missing_frames(
                    (120 * fps + 1, model - 1), missing_fraction, gap_frames, rng
                )
                for _ in shoals
            ]
            shoals = [
                np.where(gaps, np.nan, interpolate_frames(positions, fps))
                for positions, gaps in zip(shoals, missing_masks, strict=True)
            ]
            speeds = measure_speeds(*build_study(shoals, fps), settings)
            retained_sum += speeds.summary.speeds / (6 * 2 * 120) * (model == 3)
            positive_counts[model] += (
                run_permutation_tests(speeds.table, settings, run)[0]["p"][0] < ALPHA
            )
        cells = " | ".join(
            f"{count / run_count:.0%}" for count in (retained_sum, *positive_counts.values())
        )
        print(f"| {missing_fraction:.0%}, {pattern} | {cells} |", flush=True)


if __name__ == "__main__":
    checks = {
        "recovery": check_recovery,
        "coverage": check_coverage,
        "tests": check_permutation_tests,
        "losses": check_lost_frames,
    }
    for name, check in checks.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            check()
            print()
