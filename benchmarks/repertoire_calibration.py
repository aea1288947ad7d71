"""How often the repertoire recovers simulated behaviours, and how often it reports false ones.

Each study is a 24-well plate of simulated tracks, taken through features, clusterers and the
default method. The first study of each scenario also gets the paper's validation and ranking.
"""

import argparse
import secrets
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from danioflow.core.plates import STANDARD_PLATES
from danioflow.repertoire.constants import format_candidate
from danioflow.repertoire.rank_aggregation import aggregate_ranks
from danioflow.repertoire.simulate import (
    BEHAVIOURS,
    WINDOW_S,
    Behaviour,
    draw_plan,
    simulate_random_walks,
    simulate_tracks,
)
from danioflow.repertoire.simulated_study import prepare_plate, run_default_method
from danioflow.repertoire.validation import build_validation_table

WELLS, WINDOW_COUNT = STANDARD_PLATES["plate24"].wells, 40
SHAPE, BOUT_TYPES = (len(WELLS), WINDOW_COUNT), list(BEHAVIOURS.values())
Study = tuple[pd.DataFrame, np.ndarray]  # tracks, and each well's behaviour in each window


def simulate_bouts(
    rng: np.random.Generator, plan: np.ndarray, behaviours: list = BOUT_TYPES, **options
) -> Study:
    plans = {
        well: [behaviours[index] for index in row] for well, row in zip(WELLS, plan, strict=False)
    }
    return simulate_tracks(plans, rng, **options), plan


def draw_plate_plan(rng: np.random.Generator, weights: tuple = (1, 1, 1, 1)) -> np.ndarray:
    return np.array([draw_plan(weights, WINDOW_COUNT, rng) for _ in WELLS])


def simulate_gaps(rng: np.random.Generator) -> Study:
    tracks, plan = simulate_bouts(rng, draw_plate_plan(rng), fps=25, jitter_mm=0.04)
    return tracks[rng.random(len(tracks)) > 0.02], plan


def simulate_similar(rng: np.random.Generator, scale: float, jitter_mm: float) -> Study:
    """Simulate the four behaviours at `scale` times their default distances, in log space."""
    logs = np.log([behaviour[:4] for behaviour in BOUT_TYPES])
    behaviours = [Behaviour(*row) for row in np.exp(scale * logs + (1 - scale) * logs.mean(axis=0))]
    return simulate_bouts(rng, draw_plate_plan(rng), behaviours, jitter_mm=jitter_mm)


def simulate_four_walks(rng: np.random.Generator) -> Study:
    plan = draw_plate_plan(rng)
    parameters = np.array([[1.5, 6, 5, 16], [8, 10, 45, 15], [0.9, 0.25, 0.9, 0.7]])
    speed, turn, probability = parameters[:, plan]
    return simulate_random_walks(
        speed * rng.lognormal(0, 0.15, SHAPE), turn, probability, rng
    ), plan


def simulate_one_behaviour(
    rng: np.random.Generator, log_sd: float, animal_log_sd: float, wells: int = 24
) -> Study:
    """Simulate one random behaviour, between rare darts and continuous swimming."""
    behaviour = Behaviour(
        *np.exp(rng.uniform(np.log([0.7, 0.12, 0.2, 5]), np.log([5, 0.8, 5, 90]))), log_sd
    )
    return simulate_bouts(
        rng,
        np.zeros((wells, WINDOW_COUNT * 24 // wells), int),
        [behaviour],
        animal_log_sd=animal_log_sd,
    )


def simulate_one_walk(rng: np.random.Generator) -> Study:
    speed = rng.uniform(1, 6) * rng.lognormal(0, rng.uniform(0.2, 0.9), SHAPE)
    turn = rng.uniform(3, 40) * rng.lognormal(0, 0.4, SHAPE)
    probability = np.full(SHAPE, rng.choice([0.05, 0.3, 1, 1]))
    return simulate_random_walks(speed, turn, probability, rng), np.zeros(SHAPE, int)


SCENARIOS: dict[str, Callable[[np.random.Generator], Study]] = {
    "Four bout types": lambda rng: simulate_bouts(rng, draw_plate_plan(rng)),
    "Four, in proportions of 60, 25, 10 and 5%": lambda rng: simulate_bouts(
        rng, draw_plate_plan(rng, (25, 60, 10, 5))
    ),
    "Four, one for each larva": lambda rng: simulate_bouts(rng, np.indices(SHAPE)[0] % 4),
    "Four, at 25 fps with jitter and missing frames": simulate_gaps,
    "Four random walks": simulate_four_walks,
    "Four, 60% as far apart, jitter 0.1 mm": lambda rng: simulate_similar(rng, 0.6, 0.1),
    "Four, 45% as far apart": lambda rng: simulate_similar(rng, 0.45, 0.01),
    "Four, 45% as far apart, jitter 0.1 mm": lambda rng: simulate_similar(rng, 0.45, 0.1),
    "One bout type, skewed": lambda rng: simulate_one_behaviour(rng, 0.7, 0.1),
    "One bout type, stereotyped": lambda rng: simulate_one_behaviour(rng, 0.1, 0.05),
    "One bout type, in 8 larvae that differ in speed": lambda rng: simulate_one_behaviour(
        rng, 0.15, 0.5, 8
    ),
    "One random walk, skewed": simulate_one_walk,
}


def run_scenario(name: str, repeats: int, rng: np.random.Generator) -> str:
    """Return the Markdown table row of `repeats` studies of the scenario `name`."""
    correct_count, agreements, outliers, paper = 0, [], [], ""
    for _ in range(repeats):
        tracks, plan = SCENARIOS[name](rng)
        labels, repertoire, sample = run_default_method(prepare_plate(tracks))
        wells = labels["animal"].astype(str).map(WELLS.index)
        truth = plan[wells, (labels["start_s"] / WINDOW_S).round().astype(int)]
        correct_count += len(repertoire.clusters) == plan.max() + 1
        agreements.append(adjusted_rand_score(truth, labels["cluster"].cat.codes.to_numpy()))
        outliers.append((labels["cluster"] == "outlier").mean())
        if not paper:
            validation = build_validation_table(sample.matrix, sample.partitions, seed=1)
            key = tuple(aggregate_ranks(validation, rng).loc[0, ["algorithm", "k"]])
            paper = format_candidate(*key)
            paper += f", {adjusted_rand_score(truth, sample.partitions[key]):.2f}" * int(plan.any())
    rand = f"{np.mean(agreements):.2f} ({min(agreements):.2f})" if plan.any() else "–"
    return f"| {name} | {correct_count} of {repeats} | {rand} | {np.mean(outliers):.1%} | {paper} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}\n")
    print("| Simulated | Correct cluster count | Adjusted Rand (worst) | Outliers | The paper's |")
    print("|---|---|---|---|---|")
    generator = np.random.default_rng(arguments.seed)
    for study in SCENARIOS:
        print(run_scenario(study, arguments.repeats, generator), flush=True)
