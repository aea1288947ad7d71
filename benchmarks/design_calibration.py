"""False positives and power of the design model, in the designs of docs/design.md.

Usage: python benchmarks/design_calibration.py [STUDIES]

Each study is one simulated endpoint. The script exits with status 1 if a rate misses its limit.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from danioflow.dose.series import add_doses
from danioflow.dose.trend import run_dose_tests
from danioflow.stats.factorial import run_factorial_tests
from danioflow.stats.fdr import ALPHA
from danioflow.stats.groups import compare_groups
from danioflow.stats.seeds import create_rng
from danioflow.stats.simulate import (
    Layout,
    Sampler,
    build_plates,
    build_random_layout,
    join_values,
    repeat_recordings,
    sample_responders,
    sample_with_outlier,
    simulate_values,
)

POSITION_SDS, EDGE_EFFECT = {"row": 0.3, "column": 0.3}, 0.5
LAYOUT_COUNT = 20  # for each design, so that a randomised one is not judged by a single layout

type Test = Callable[[pd.DataFrame, list[str]], pd.Series]


def test_pair(animals: pd.DataFrame, names: list[str], column: str = "p") -> pd.Series:
    return compare_groups(animals, names, pairs=[("b", "a")])[column][: len(names)]


def test_term(animals: pd.DataFrame, names: list[str], term: str = "group:second") -> pd.Series:
    return run_factorial_tests(animals, names).query("term == @term")["p"]


def test_trend(animals: pd.DataFrame, names: list[str]) -> pd.Series:
    doses = {group: float(dose) for dose, group in enumerate(animals["group"].cat.categories)}
    return run_dose_tests(add_doses(animals, doses), names).query("test == 'trend'")["p"]


@dataclass(frozen=True)
class Case:
    """A design with its random effects, and the effect that is added to measure power."""

    name: str
    build: Callable[[np.random.Generator], pd.DataFrame]
    effect: float
    sds: Mapping[str, float] = field(default_factory=dict)
    has_position_effects: bool = False  # in the null studies; power is measured without them
    sampler: Sampler = np.random.Generator.standard_normal
    target: str = "group == 'b'"  # an expression for the multiple of `effect` that a row gets
    is_ratio: bool = False  # the effect multiplies the values
    sd_ratio: float = 1  # of group b to the others
    test: Test = test_pair
    limit: float = 7


def create_layout_case(
    name: str, layout: Layout, effect: float, plate_count=3, arena="plate96", **options
) -> Case:
    return Case(
        name,
        lambda _: build_plates(layout, plate_count, arena),
        effect,
        has_position_effects=True,
        **options,
    )


def build_random(rng: np.random.Generator, plate_count: int = 1, **counts: int) -> pd.DataFrame:
    return build_plates(build_random_layout(counts, rng), plate_count)


def build_paired(
    rng: np.random.Generator, plate_count: int, size: int, vessel: str
) -> pd.DataFrame:
    animals = build_random(rng, plate_count, a=size).assign(vessel=vessel)
    return repeat_recordings(animals, "group", "ab")


def build_factorial(rng: np.random.Generator, **counts: int) -> pd.DataFrame:
    animals = build_random(rng, 2, **counts)
    group, second = (animals["group"].str[index].astype("category") for index in (0, 1))
    return animals.assign(group=group, second=second)


def build_shoal_time_course(rng: np.random.Generator) -> pd.DataFrame:
    shoals = build_plates(lambda plate, row, column: "ab"[plate % 2], 8, "plate6")
    return repeat_recordings(shoals.assign(vessel="tank"), "second", "tuvwxy")


def sample_lognormal(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.lognormal(0, 1, shape)


def sample_random_walk(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Return values for 6 recordings in turn, whose correlation decays with time."""
    return rng.standard_normal(shape).reshape(6, -1, shape[1]).cumsum(axis=0).reshape(shape)


REPEATED = {"individual": 1.0, "recording": 0.3}
AFTER = "(group == 'b') & (second == 'y')"
CASES = (
    Case(
        "Randomised, 48 against 48 on 3 plates",
        partial(build_random, plate_count=3, a=48, b=48),
        0.33,
        has_position_effects=True,
    ),
    Case(
        "Randomised, 48 against 24",
        partial(build_random, a=48, b=24),
        0.7,
        has_position_effects=True,
    ),
    Case(
        "One group to a plate, 3 against 3",
        lambda _: build_plates(lambda p, r, c: "ab"[p % 2], 6, "plate24"),
        1.1,
        {"plate": 0.3},
    ),
    Case(
        "6 shoals of 8, each in both conditions",
        partial(build_paired, plate_count=6, size=8, vessel="tank"),
        2.1,
        {"recording": 1.0},
    ),
    Case(
        "4 plates, before and after",
        partial(build_paired, plate_count=4, size=96, vessel="plate"),
        0.95,
        REPEATED,
    ),
    Case(
        "One plate before and after, against controls on it",
        lambda rng: repeat_recordings(build_random(rng, a=48, b=48), "second", "xy"),
        0.8,
        REPEATED,
        target=AFTER,
        test=test_term,
    ),
    Case(
        "The same, in 4 rows against 4",
        lambda _: repeat_recordings(build_plates(lambda p, r, c: "ab"[r // 4], 1), "second", "xy"),
        1.6,
        REPEATED | {"recording:row": 0.3},
        target=AFTER,
        test=test_term,
    ),
    create_layout_case("4 rows against 4", lambda p, r, c: "ab"[r // 4], 0.33),
    Case(
        "4 rows against 4, where only rows differ",
        lambda _: build_plates(lambda p, r, c: "ab"[r // 4]),
        0.9,
        {"row": 0.3},
    ),
    create_layout_case("4 rows against 4, on one plate", lambda p, r, c: "ab"[r // 4], 0.58, 1),
    create_layout_case("Alternate columns", lambda p, r, c: "ab"[c % 2], 0.33),
    create_layout_case("4 groups of 2 rows", lambda p, r, c: "abcd"[r // 2], 0.47),
    create_layout_case(
        "3 columns against 3, on 24 wells", lambda p, r, c: "ab"[c // 3], 0.67, 3, "plate24"
    ),
    Case(
        "8 groups in rows that rotate over 4 plates",
        lambda _: build_plates(lambda p, r, c: "abcdefgh"[(r + 3 * p) % 8], 4),
        0.9,
        {"row": 0.3, "plate:row": 0.3},
    ),
    Case(
        "4 groups of 2 rows, moved on one of 3 plates",
        lambda _: build_plates(lambda p, r, c: "abcd"[(r // 2 + 2 * (p == 2)) % 4]),
        1.1,
        {"row": 0.3, "plate:row": 0.3},
    ),
    create_layout_case(
        "One inner row against another, of 8 groups", lambda p, r, c: "cdabefgh"[r], 0.67, limit=12
    ),
    create_layout_case(
        "The same, with the other rows empty", lambda p, r, c: "  ab    "[r].strip(), 0.67, limit=12
    ),
    create_layout_case(
        "An edge row against an inner row, of 8 groups",
        lambda p, r, c: "acdbefgh"[r],
        0.67,
        limit=12,
    ),
    create_layout_case(
        "The same, with the other rows empty", lambda p, r, c: "a  b    "[r].strip(), 0.67, limit=12
    ),
    create_layout_case(
        "A dose in each column: one dose", lambda p, r, c: "acdefbghijkl"[c], 0.83, limit=12
    ),
    create_layout_case(
        "A dose in each column: the trend",
        lambda p, r, c: "abcdefghijkl"[c],
        0.048,
        limit=12,
        target="group.cat.codes",
        test=test_trend,
    ),
    Case(
        "30% respond, 84 against 12",
        partial(build_random, a=84, b=12),
        0.6,
        sampler=sample_responders,
    ),
    Case(
        "Log-normal, 84 against 12, tripled",
        partial(build_random, a=84, b=12),
        2,
        sampler=sample_lognormal,
        is_ratio=True,
    ),
    Case(
        "Log-normal, 84 against 12, cut to a quarter",
        partial(build_random, a=84, b=12),
        -0.75,
        sampler=sample_lognormal,
        is_ratio=True,
    ),
    Case("Log-normal, 20 against 4", partial(build_random, a=20, b=4), 4, sampler=sample_lognormal),
    Case("Log-normal, 6 against 6", partial(build_random, a=6, b=6), 3, sampler=sample_lognormal),
    Case("12 against 6 with four times the SD", partial(build_random, a=12, b=6), 5, sd_ratio=4),
    Case("Normal, 3 against 3", partial(build_random, a=3, b=3), 3),
    Case(
        "One outlier, 12 against 12",
        partial(build_random, a=12, b=12),
        1.5,
        sampler=sample_with_outlier,
    ),
    Case(
        "3 by 2 factorial, unbalanced: interaction",
        partial(build_factorial, ax=12, ay=12, bx=24, by=24, cx=6, cy=12),
        1,
        {"plate": 0.5},
        target=AFTER,
        test=test_term,
    ),
    Case(
        "The same, log-normal: main effect",
        partial(build_factorial, ax=12, ay=12, bx=24, by=24, cx=6, cy=12),
        1,
        {"plate": 0.5},
        sampler=sample_lognormal,
        test=partial(test_term, term="group"),
    ),
    Case(
        "Group by time, 6 correlated times",
        lambda rng: repeat_recordings(build_random(rng, a=12, b=12), "second", "tuvwxy"),
        2,
        REPEATED,
        sampler=sample_random_walk,
        target=AFTER,
        test=test_term,
    ),
    Case(
        "The same, with 4 shoals in each group",
        build_shoal_time_course,
        3,
        REPEATED,
        sampler=sample_random_walk,
        target=AFTER,
        test=test_term,
    ),
    Case(
        "3 plates on 3 days: the main effect of day",
        lambda rng: repeat_recordings(build_random(rng, 3, a=24, b=24), "second", "xyz"),
        1.4,
        REPEATED,
        target="second == 'y'",
        test=partial(test_term, term="second"),
    ),
    Case(
        "Heterogeneity between 3 plates",
        partial(build_random, plate_count=3, a=48, b=24),
        1,
        {"plate": 0.5},
        target="(group == 'b') & (plate == 'p0')",
        test=partial(test_pair, column="heterogeneity_p"),
    ),
)


def measure_rates(case: Case, study_count: int, has_effect: bool) -> np.ndarray:
    """Return the percentage of significant studies by the design model and by Student's t test."""
    rng, p_values = create_rng(1, case.name, int(has_effect)), []
    has_position_effects = case.has_position_effects and not has_effect
    sds = {**case.sds, **(POSITION_SDS if has_position_effects else {})}
    for _ in range(LAYOUT_COUNT):
        animals = case.build(rng)
        values = simulate_values(
            animals,
            study_count // LAYOUT_COUNT,
            rng,
            sds,
            EDGE_EFFECT * has_position_effects,
            case.sampler,
        )
        values *= np.where(animals["group"] == "b", case.sd_ratio, 1)[:, None]
        change = has_effect * case.effect * animals.eval(case.target).to_numpy(float)[:, None]
        values = values + change * (values if case.is_ratio else 1)
        samples = [values[animals["group"] == group] for group in "ab"]
        moments = [(x.mean(axis=0), x.std(axis=0, ddof=1), len(x)) for x in samples]
        naive = stats.ttest_ind_from_stats(*moments[0], *moments[1]).pvalue
        naive = naive if case.test is test_pair else np.nan * naive
        p_values.append([case.test(*join_values(animals, values)), naive])
    table = np.hstack(p_values)
    assert np.isfinite(table[0]).all(), case.name
    return np.where(np.isnan(table).all(axis=1), np.nan, 100 * (table < ALPHA).mean(axis=1))


def main() -> None:
    study_count, failures = int(sys.argv[1]) if len(sys.argv) > 1 else 2000, []
    print(f"Percent of {study_count:,} studies with p < {ALPHA}.\n")
    print("| Design | False positives | t test | Power | t test |\n|---|---|---|---|---|")
    for case in CASES:
        null, power = (measure_rates(case, study_count, has_effect) for has_effect in (False, True))
        cells = [f"{rate:.1f}".replace("nan", "") for rate in (*null, *power)]
        print(f"| {case.name} | {' | '.join(cells)} |", flush=True)
        min_ratio = {"4 rows against 4": 2 / 3, CASES[0].name: 0.98}.get(case.name, 0)
        if null[0] > case.limit or power[0] < min_ratio * power[1]:
            failures.append(case.name)
    if failures:
        sys.exit(f"Outside the limits: {'; '.join(failures)}")


if __name__ == "__main__":
    main()
