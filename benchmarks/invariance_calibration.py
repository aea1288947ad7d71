"""The bias and the false findings that recording artefacts cause, and power without them.

python benchmarks/invariance_calibration.py [bias] [null] [power] [-s 'larva_*'] [-a 'jitter_*']

A pool of animals is measured once with and once without each artefact. The bias compares the two,
and the null studies are drawn from them, in equal numbers from each scenario that applies.
"""

import argparse
import math
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from functools import cache, lru_cache

import pandas as pd
from invariance import REAL_SCENARIOS
from peers import DATA, report_skipped

from danioflow.simulate.artefacts import ARTEFACTS
from danioflow.simulate.invariance.bias import assess_bias, is_inconclusive, list_clean_endpoints
from danioflow.simulate.invariance.pool import Pool, concatenate_pools, measure_artefact_pool
from danioflow.simulate.invariance.power import estimate_power
from danioflow.simulate.invariance.scenarios import SCENARIOS, simulate_recordings
from danioflow.simulate.invariance.studies import (
    count_findings,
    count_unpooled_findings,
    list_analyses,
)
from danioflow.simulate.recording import ArrayRecording
from danioflow.stats.seeds import create_rng

PARTS = ["bias", "null", "power"]
DOSE_ARTEFACTS = ("missing_10_runs_at_random", "jitter_2x", "length_half")
MAX_POOLED_RATE, RERUN_RATE, MAX_RERUN_RATE, RERUN_STUDY_COUNT = 0.065, 0.09, 0.07, 1000
UNPOOLED_COST_RATIO = 20  # so many times fewer studies are run where each is measured alone
ENLARGED_POOL_COUNT = 4  # a bias that is over the limit by less than its error is measured in these


@lru_cache(maxsize=3 * len(SCENARIOS))
def load_recordings(scenario: str, seed: int, count: int | None) -> list[ArrayRecording]:
    if scenario in SCENARIOS:
        return simulate_recordings(scenario, seed, count)
    return REAL_SCENARIOS[scenario][0]()


@cache
def list_scenario_endpoints(scenario: str, seed: int, count: int | None) -> list[str]:
    return list_clean_endpoints(load_recordings(scenario, seed, count)[0])


def get_stimulus(scenario: str) -> str:
    if scenario in SCENARIOS:
        return SCENARIOS[scenario].response_stimulus
    return REAL_SCENARIOS[scenario][1]


def measure_pools(name: str, scenarios: list[str], seed: int, count: int | None) -> dict[str, Pool]:
    """Return the pool of each of `scenarios` to which the artefact `name` applies."""
    artefact, pools = ARTEFACTS[name], {}
    for scenario in scenarios:
        if artefact.applies((recordings := load_recordings(scenario, seed, count))[0]):
            rng = create_rng(seed, scenario, name)
            pools[scenario] = measure_artefact_pool(
                recordings, artefact, rng, get_stimulus(scenario)
            )
    return pools


def format_bias(table: pd.DataFrame) -> str:
    """Return the largest bias in `table`, the withheld endpoints, and each failing endpoint."""
    tested = table.loc[table["withheld"] == "", "bias"].dropna()
    parts = [f"{len(tested)} tested, largest |bias| {max(tested.abs(), default=0):.2f}"]
    if withheld := table.loc[table["withheld"] != "", "endpoint"].unique().tolist():
        parts.append(f"withheld: {', '.join(withheld)}")
    failures = table[table["failure"] != ""].sort_values("bias", key=abs, ascending=False)
    descriptions = [
        f"{row.Index} {row.bias:+.2f}±{row.se:.2f}"
        if row.failure == "biased"
        else f"{row.Index} ({row.failure})"
        for row in failures.drop_duplicates("endpoint").itertuples()
    ]
    return "; ".join(parts + [f"FAILED: {', '.join(descriptions)}"] * bool(descriptions))


def report_bias(name: str, pools: Mapping[str, Pool], options: argparse.Namespace) -> int:
    """Print the bias of the artefact `name` in `pools`, and return how many of them fail."""
    failure_count = 0
    for scenario, pool in pools.items():
        endpoints = list_scenario_endpoints(scenario, options.seed, options.recordings)
        table = assess_bias(pool, ARTEFACTS[name], endpoints)
        if is_enlarged := is_inconclusive(table) and not options.no_rerun:
            seeds = range(options.seed + 1, options.seed + ENLARGED_POOL_COUNT)
            added = [measure_pools(name, [scenario], seed, options.recordings) for seed in seeds]
            pool = concatenate_pools([pool, *(each[scenario] for each in added)])
            table = assess_bias(pool, ARTEFACTS[name], endpoints)
        failure_count += (table["failure"] != "").any()
        print(f"{scenario} {name}{' (enlarged)' * is_enlarged}: {format_bias(table)}", flush=True)
        if options.verbose:
            print(table.drop(columns="endpoint").round(3).to_string())
    return failure_count


def run_null_studies(
    name: str, analysis: str, pools: Mapping[str, Pool], study_count: int, seed: int
) -> tuple[int, int]:
    """Print and return the numbers of findings and of studies, for the artefact `name`."""
    count = math.ceil(study_count / len(pools))
    findings = {
        scenario: count_findings(pool, analysis, count, create_rng(seed, scenario, name, analysis))
        for scenario, pool in pools.items()
    }
    finding_count, study_count = sum(findings.values()), count * len(pools)
    print(
        f"null {analysis} {name}, seed {seed}: {finding_count} of {study_count} "
        f"({finding_count / study_count:.1%}); {findings}",
        flush=True,
    )
    return finding_count, study_count


def iter_null_cells(
    name: str, pools: Mapping[str, Pool], options: argparse.Namespace
) -> Iterator[dict]:
    """Yield the counts of each analysis for the artefact `name`, and the rate of any rerun."""
    for analysis in options.analyses:
        used = {key: pool for key, pool in pools.items() if analysis in list_analyses(pool)}
        if not used or (analysis == "dose" and name not in DOSE_ARTEFACTS):
            continue
        study_count = options.studies // 2 if analysis == "dose" else options.studies
        findings, studies = run_null_studies(name, analysis, used, study_count, options.seed)
        rerun_rate = math.nan
        if findings / studies > RERUN_RATE and not options.no_rerun:
            seed = options.seed + 1
            used = measure_pools(name, list(used), seed, options.recordings)
            rerun_findings, rerun_studies = run_null_studies(
                name, analysis, used, RERUN_STUDY_COUNT, seed
            )
            rerun_rate = rerun_findings / rerun_studies
        yield {"analysis": analysis, "findings": findings, "studies": studies, "rerun": rerun_rate}


def iter_unpooled_cells(
    name: str, pools: Mapping[str, Pool], options: argparse.Namespace
) -> Iterator[dict]:
    """Yield the counts of studies that are measured singly, for bins that are lost selectively."""
    artefact, studies = ARTEFACTS[name], math.ceil(options.studies / UNPOOLED_COST_RATIO)
    for scenario, pool in pools.items():
        if artefact.kind == "selective_loss" and not pool.has_tracks:
            recordings = load_recordings(scenario, options.seed, options.recordings)
            rng = create_rng(options.seed, scenario, name, "unpooled")
            findings = count_unpooled_findings(recordings, artefact, studies, rng)
            print(f"null unpooled {scenario} {name}: {findings} of {studies}", flush=True)
            yield {"analysis": "unpooled", "findings": findings, "studies": studies}


def report_null_rates(cells: list[dict]) -> int:
    """Print the pooled rates of `cells`, and return the number of limits that they exceed."""
    table = pd.DataFrame(cells, columns=["analysis", "findings", "studies", "rerun"])
    pooled = table.groupby("analysis")[["findings", "studies"]].sum()
    pooled["rate"] = pooled["findings"] / pooled["studies"]
    failed_count = (table["rerun"] >= MAX_RERUN_RATE).sum()
    print(f"\n{pooled.round(4).to_string()}")
    print(f"Reruns: {table['rerun'].count()}, of which {failed_count} FAILED\n")
    return failed_count + (pooled["rate"] > MAX_POOLED_RATE).sum()


def check_artefacts(scenarios: list[str], options: argparse.Namespace) -> int:
    """Run the parts bias and null on `scenarios`, and return the number of failures."""
    failure_count, cells = 0, []
    for name in options.artefacts:
        pools = measure_pools(name, scenarios, options.seed, options.recordings)
        if "bias" in options.parts:
            failure_count += report_bias(name, pools, options)
        if "null" in options.parts:
            cells += iter_null_cells(name, pools, options)
        if "null" in options.parts and "unpooled" in options.analyses:
            cells += iter_unpooled_cells(name, pools, options)
    return failure_count + (report_null_rates(cells) if cells else 0)


def filter_names(names: list[str], patterns: list[str]) -> list[str]:
    if unknown := [each for each in patterns if not any(fnmatch(name, each) for name in names)]:
        raise SystemExit(f"nothing matches '{unknown[0]}'; choose from {', '.join(names)}")
    return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]


def parse_options() -> argparse.Namespace:
    analyses = ["endpoints", "response", "dose", "unpooled"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument("-s", "--scenarios", nargs="+", default=["*"], help="names or globs")
    parser.add_argument("-a", "--artefacts", nargs="+", default=["*"], help="names or globs")
    parser.add_argument("-r", "--recordings", type=int, help="simulated recordings in a pool")
    parser.add_argument("-v", "--verbose", action="store_true", help="print every column's bias")
    parser.add_argument("--analyses", nargs="+", choices=analyses, default=analyses)
    parser.add_argument("--studies", type=int, default=400, help="per artefact and analysis")
    parser.add_argument("--no-rerun", action="store_true", help="of inconclusive cells")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    options.parts = options.parts or PARTS
    options.artefacts = filter_names(list(ARTEFACTS), options.artefacts)
    options.scenarios = filter_names([*SCENARIOS, *REAL_SCENARIOS], options.scenarios)
    return options


if __name__ == "__main__":
    options = parse_options()
    simulated = [name for name in options.scenarios if name in SCENARIOS]
    real = [name for name in options.scenarios if name in REAL_SCENARIOS]
    if real and not DATA.exists():
        report_skipped(f"the real recordings, which need {DATA}")
        real = []
    failure_count = 0
    if options.parts != ["power"]:
        failure_count = sum(check_artefacts(scenarios, options) for scenarios in (simulated, real))
    for scenario in simulated if "power" in options.parts else ():
        print(f"power {scenario}: {estimate_power(scenario, options.studies, options.seed)}")
    raise SystemExit(bool(failure_count))
