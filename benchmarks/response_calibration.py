"""False positives, power and coverage of the response tests, on simulated studies.

python benchmarks/response_calibration.py [--studies 1000] [errors] [coverage] [harder]
"""

import argparse

import numpy as np
import pandas as pd

from danioflow import fit_glmm
from danioflow.core.plates import STANDARD_PLATES, Plate
from danioflow.response.contrasts import compute_default_contrasts, compute_paper_contrasts
from danioflow.response.model import TERMS, build_model_layout, fit_model
from danioflow.response.scores import compute_animal_scores
from danioflow.response.settings import ResponseSettings
from danioflow.response.simulate import (
    AGES,
    LIGHTS,
    STRAINS,
    Variation,
    assign_larvae,
    simulate_windows,
)

SETTINGS = ResponseSettings()
BASE_CURVE = STRAINS["TL"]
LARVA_VARIATION = Variation(well=0, larva=1)
REALISTIC = Variation(
    well=0, larva=1, plate=0.5, larva_slope=2, plate_slope=1, repeat_probability=0.4
)
PLATE24 = STANDARD_PLATES["plate24"]

# Each case is the variation, the design, the number of plates, the plate, and the curve.
MAIN_CASES = {
    "Larvae differ": (LARVA_VARIATION, "shared", 6, PLATE24, BASE_CURVE),
    "Plates and slopes too, movement in runs": (REALISTIC, "shared", 6, PLATE24, BASE_CURVE),
    "The same, each group on its own plates": (REALISTIC, "nested", 6, PLATE24, BASE_CURVE),
}
PAPER_CASES = {
    "Table 1": (STRAINS, "nested", 6),
    "Table 3": (LIGHTS, "repeated", 2),
    "Table 4": (AGES, "repeated", 2),
}
HARDER_CASES = {
    "The same larvae in both groups": (REALISTIC, "repeated", 2, PLATE24, BASE_CURVE),
    "One layout on all plates, wells differ": (
        Variation(0.5, 1),
        "columns",
        6,
        PLATE24,
        BASE_CURVE,
    ),
    "16 larvae in all": (REALISTIC, "shared", 1, Plate(4, 4), BASE_CURVE),
    "Rare movement": (REALISTIC, "shared", 2, PLATE24, (-4.5, -3.0, 5.0)),
}


def compute_contrasts(windows: pd.DataFrame) -> pd.DataFrame:
    layout = build_model_layout(windows, SETTINGS, "default")
    scores = compute_animal_scores(windows, fit_model(windows, SETTINGS, "default"), layout)
    paper = compute_paper_contrasts(
        fit_model(windows, SETTINGS, "paper"), build_model_layout(windows, SETTINGS, "paper")
    )
    return pd.concat([compute_default_contrasts(scores, layout.terms), paper])


def measure_rejection_rates(
    case: tuple, effect: tuple[float, float, float], study_count: int
) -> pd.Series:
    """Return the percentage of studies with p < 0.05, by method and term, for a true `effect`."""
    variation, design, plate_count, plate, curve = case
    curves = {"wt": curve, "mutant": tuple(np.add(curve, effect))}
    tables = []
    for seed in range(study_count):
        larvae = assign_larvae(list(curves), plate_count, plate, design, seed)
        tables.append(compute_contrasts(simulate_windows(larvae, curves, variation, seed)))
    table = pd.concat(tables)
    return 100 * (table["p"] < 0.05).groupby([table["method"], table["term"]], sort=False).mean()


def measure_coverage(curves: dict, design: str, plate_count: int, study_count: int) -> pd.Series:
    """Return the coverage in percent of the contrasts' 95% intervals, by method."""
    tables = []
    for seed in range(study_count):
        larvae = assign_larvae(list(curves), plate_count, STANDARD_PLATES["plate96"], design, seed)
        tables.append(compute_contrasts(simulate_windows(larvae, curves, Variation(), seed)))
    table = pd.concat(tables).query("term in @TERMS")
    truth = [
        curves[row.a][TERMS.index(row.term)] - curves[row.b][TERMS.index(row.term)]
        for row in table.itertuples()
    ]
    covered = (table["ci_low"] <= truth) & (table["ci_high"] >= truth)
    by_contrast = 100 * covered.groupby([table[key] for key in ("method", "a", "b", "term")]).mean()
    return by_contrast.groupby("method").agg(["mean", "min", "max"]).stack()


def measure_glmm_coverage(
    curves: dict, design: str, plate_count: int, study_count: int
) -> pd.Series:
    """Return the coverage in percent of `fit_glmm`'s intervals, over the paper's coefficients."""
    base, *others = np.array(list(curves.values()))
    differences = np.array(others) - base
    truth = np.r_[base[0], differences[:, 0], base[1:], differences[:, 1], differences[:, 2]]
    covered = []
    for seed in range(study_count):
        larvae = assign_larvae(list(curves), plate_count, STANDARD_PLATES["plate96"], design, seed)
        data = simulate_windows(larvae, curves, Variation(), seed).astype({"moved": int})
        fit = fit_glmm("moved ~ group*(t + I(t**2)) + (1|well)", data)
        covered.append(abs(fit.coefficients - truth) < 1.96 * fit.standard_errors)
    return pd.concat({"fit_glmm": (100 * pd.DataFrame(covered).mean()).agg(["mean", "min", "max"])})


def print_table(title: str, rows: dict[str, pd.Series]) -> None:
    print(f"\n{title}\n{pd.DataFrame(rows).T.round(1).to_string()}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["errors", "coverage", "harder"])
    parser.add_argument("--studies", type=int, default=1000)
    options = parser.parse_args()
    studies, reduced_count = options.studies, options.studies // 5
    if "errors" in options.parts:
        null = {
            name: measure_rejection_rates(case, (0, 0, 0), studies)
            for name, case in MAIN_CASES.items()
        }
        print_table(f"Significant at 5% with no effect, of {studies} studies (%)", null)
        power = {
            name: measure_rejection_rates(case, (0.6, 2, 0), reduced_count)
            for name, case in MAIN_CASES.items()
        }
        print_table(f"Power for 0.6 in level and 2 in slope, of {reduced_count} studies (%)", power)
    if "coverage" in options.parts:
        tables = {
            name: pd.concat(
                [
                    measure_coverage(*case, reduced_count),
                    measure_glmm_coverage(*case, reduced_count),
                ]
            )
            for name, case in PAPER_CASES.items()
        }
        print_table(
            f"Coverage of 95% intervals over all contrasts, of {reduced_count} studies (%)", tables
        )
    if "harder" in options.parts:
        null = {
            name: measure_rejection_rates(case, (0, 0, 0), studies)
            for name, case in HARDER_CASES.items()
        }
        print_table(f"Significant at 5% with no effect, of {studies} studies (%)", null)
