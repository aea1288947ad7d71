"""Coverage of the potencies' intervals, and false findings of the dose tests.

python benchmarks/dose_calibration.py [coverage] [shuffle] [--series 200] [--times 1000]
"""

import argparse
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from peers import DANIOFLOW, DATA, report_skipped

from danioflow.dose.series import NO_RESPONSE, add_doses, fit_series
from danioflow.dose.settings import DoseSettings
from danioflow.dose.simulate import Noise, TrueCurve, compute_true_potency, simulate_series
from danioflow.dose.summary import DoseSummary
from danioflow.dose.trend import run_dose_tests
from danioflow.io.store import read_json
from danioflow.stats.fdr import ALPHA
from danioflow.stats.seeds import create_rng

TUTORIAL = DATA / "srpAnalytics/test_behavioral.csv"
# The curve, the noise, the layout and the expected shape.
CASES = {
    "Falling": (TrueCurve(), Noise(), {}, "falling"),
    "Rising, one plate": (TrueCurve(8, 5, 2), Noise(), {"plate_count": 1}, "rising"),
    "Rise then fall": (TrueCurve(8, 0.7, 2, 25, -5), Noise(), {}, "rise then fall"),
    "Skewed, spread follows the mean": (
        TrueCurve(-8),
        Noise(4, 0.5, is_skewed=True),
        {},
        "falling",
    ),
    "Potency differs by plate": (
        TrueCurve(),
        Noise(log_potency=0.3),
        {"plate_count": 4},
        "falling",
    ),
    "Each dose on its own plates": (
        TrueCurve(),
        Noise(plate=0.6),
        {"layout": "separate"},
        "falling",
    ),
    "Not levelled off": (TrueCurve(-60, 1000, 1), Noise(), {}, "falling"),
    "No response": (TrueCurve(0), Noise(), {}, NO_RESPONSE),
}


def estimate_coverage(name: str, series_count: int, seed: int) -> dict[str, float]:
    """Return the percentages of correct shapes and of covering intervals for the case `name`."""
    curve, noise, layout, shape = CASES[name]
    rows = []
    for number in range(series_count):
        animals = simulate_series(curve, noise, create_rng(seed, name, number), **layout)
        rows.append(fit_series(animals, run_dose_tests(animals, ["value"]), DoseSettings())[0])
    table = pd.concat(rows)
    fractions = {"right shape": (table["shape"] == shape).mean()}
    fractions["any potency"] = table[["ec50", "bmc"]].notna().any(axis=1).mean()
    for key, value in compute_true_potency(curve, noise).items() if curve.effect else ():
        fractions[key] = ((table[f"{key}_low"] <= value) & (value <= table[f"{key}_high"])).mean()
    return {key: round(100 * float(fraction), 1) for key, fraction in fractions.items()}


def run_tutorial(directory: Path) -> Path:
    """Run the steps of docs/tutorial-dose.md. Return the directory of its dose analysis."""
    shutil.copy(TUTORIAL, directory)
    subprocess.run([DANIOFLOW, "init"], cwd=directory, check=True, capture_output=True)
    sheet = directory / "config/recordings.tsv"
    pd.read_csv(sheet, sep="\t", dtype=str).assign(bin_s=6).to_csv(sheet, sep="\t", index=False)
    events = {"time_s": [180, 360], "stimulus": ["light_off", "light_on"], "every_s": 360}
    pd.DataFrame(events).to_csv(directory / "config/events.tsv", sep="\t", index=False)
    subprocess.run([DANIOFLOW, "run", "dose"], cwd=directory, check=True, capture_output=True)
    return directory / "results/dose/main"


def count_false_positives(directory: Path, times: int, seed: int) -> None:
    """Permute the doses within each plate `times` times, and print how many give a finding."""
    summary = read_json(directory / "summary.json", DoseSummary)
    animals = add_doses(pd.read_parquet(directory / "trials.parquet"), summary.doses)
    plates, rng, findings = animals.groupby("plate").indices.values(), create_rng(seed), 0
    for _ in range(times):
        order = np.arange(len(animals))
        for rows in plates:
            order[rows] = rng.permutation(rows)
        permuted = animals.assign(**{key: animals[key].array[order] for key in ("group", "dose")})
        tests = run_dose_tests(permuted, list(summary.units))
        findings += (tests["p_adjusted"] < ALPHA).any()
    print(f"Shuffled doses, {tests['p'].count()} tests: a finding in {findings} of {times}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["coverage", "shuffle"])
    parser.add_argument("--series", type=int, default=200)
    parser.add_argument("--times", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for case in CASES if "coverage" in options.parts else ():
        print(case, estimate_coverage(case, options.series, options.seed), flush=True)
    if "shuffle" in options.parts and not TUTORIAL.exists():
        report_skipped(f"the shuffled doses, which need {TUTORIAL}")
    elif "shuffle" in options.parts:
        with TemporaryDirectory() as scratch:
            count_false_positives(run_tutorial(Path(scratch)), options.times, options.seed)
