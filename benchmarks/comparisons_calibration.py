"""False positives on each scale, and the power of sample sizes planned in a pilot's own design.

python benchmarks/comparisons_calibration.py [--studies 2000]
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd

from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.contrasts import build_comparisons, compare_endpoints
from danioflow.endpoints.group_statistics import describe_groups
from danioflow.endpoints.power_analysis import plan_sample_sizes
from danioflow.endpoints.settings import EndpointSettings
from danioflow.endpoints.simulate import build_layout
from danioflow.endpoints.units import Unit
from danioflow.stats.fdr import ALPHA
from danioflow.stats.simulate import build_plates, build_random_layout, join_values

type Design = Callable[[int], pd.DataFrame]  # the trials for a number of units in each group

SCALES = (
    {},
    {"normalise": "percent_of_control"},
    {"normalise": "z_score"},
    {"transform": "log"},
    {"transform": "log", "normalise": "z_score"},
)
SD_BY_COLUMN = {"plate": 1.0, "recording": 0.5, "individual": 1.0}


def estimate_error_rates(scale: dict[str, str], control_count: int, count: int) -> list[float]:
    """Return the percentage of null studies with a difference, and with disagreeing plates.

    Each has three plates, whose gains differ twofold, with log-normal values.
    """
    rng = np.random.default_rng(0)
    animals = build_plates(build_random_layout({"control": control_count, "treated": 24}, rng))
    gains = 2.0 ** pd.factorize(animals["plate"])[0][:, None]
    trials, names = join_values(animals, gains * rng.lognormal(0, 0.4, (len(animals), count)))
    columns = [EndpointColumn(name, name, Unit("mm"), "") for name in names]
    tests = build_comparisons(trials, columns, EndpointSettings(**scale))
    return [100 * (tests[name] < ALPHA).mean() for name in ("p", "heterogeneity_p")]


def build_shared_plates(animal_count: int) -> pd.DataFrame:
    trials = build_layout(-(-animal_count // 12), 24, True).head(2 * animal_count)
    return trials.assign(recording=trials["plate"])


def build_separate_tanks(tank_count: int) -> pd.DataFrame:
    trials = build_layout(2 * tank_count, 4, False, "tank")
    return trials.assign(recording=trials["plate"])


def build_paired_tanks(tank_count: int) -> pd.DataFrame:
    trials = build_layout(2 * tank_count, 4, False, "tank")
    tanks = trials["plate"] // 2
    fish = 4 * tanks + trials.index % 4
    return trials.assign(recording=trials["plate"], plate=tanks, individual=fish, well=fish)


def simulate_study(
    trials: pd.DataFrame, count: int, difference: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[str]]:
    values = rng.normal(size=(len(trials), count))
    for name, sd in SD_BY_COLUMN.items():
        values += rng.normal(0, sd, (trials[name].max() + 1, count))[trials[name]]
    return join_values(trials, values + difference * trials[["group"]].eq("treated").to_numpy())


def estimate_planned_power(
    design: Design, unit_count: int, difference: float, count: int
) -> tuple[float, float]:
    """Return the median `units_per_group` of `count` pilots, and the planned studies' power."""
    rng = np.random.default_rng(0)
    pilot, names = simulate_study(design(unit_count), count, 0, rng)
    # A mean of 0 leaves only the requested difference to be planned.
    groups = describe_groups(pilot, names).assign(value_unit="", transform="", normalise="", mean=0)
    settings = EndpointSettings(differences=dict.fromkeys(names, difference))
    plan = plan_sample_sizes(pilot, groups, compare_endpoints(pilot, names), settings)
    sizes = plan.query("basis == 'asked for' and tests == 1")["units_per_group"]
    significant_count = 0
    for size, study_count in sizes.value_counts().items():
        tests = compare_endpoints(*simulate_study(design(size), study_count, difference, rng))
        significant_count += (tests["p"] < ALPHA).sum()
    return sizes.median(), 100 * significant_count / count


PILOTS = {
    "24 and 24 larvae that share 2 plates": (build_shared_plates, 24, 0.8),
    "5 and 5 tanks of 4": (build_separate_tanks, 5, 1.2),
    "6 tanks of 4 in both conditions": (build_paired_tanks, 6, 0.8),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    study_count = parser.parse_args().studies
    for scale in SCALES:
        for control_count in (24, 6):
            rates = estimate_error_rates(scale, control_count, study_count)
            print(
                f"{scale}, {control_count} controls a plate: a difference in {rates[0]:.1f}%, "
                f"a disagreement in {rates[1]:.1f}%",
                flush=True,
            )
    for name, case in PILOTS.items():
        median, power = estimate_planned_power(*case, study_count)
        print(f"pilot of {name}: median plan {median:g}, power {power:.1f}%", flush=True)
