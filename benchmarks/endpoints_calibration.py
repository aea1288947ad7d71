"""Findings under shuffled labels in real recordings, and the power of planned sample sizes.

python benchmarks/endpoints_calibration.py [--data ../shared/data] [--shuffles 1000]
    [--only scn1lab] [endpoints] [response] [power]
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from peers import DATA, report_skipped

from danioflow import read_activity
from danioflow.core.recording import RecordingInfo
from danioflow.endpoints.contrasts import compare_endpoints
from danioflow.endpoints.family import select_columns
from danioflow.endpoints.group_statistics import describe_groups
from danioflow.endpoints.measure import measure_endpoints
from danioflow.endpoints.power_analysis import plan_sample_sizes
from danioflow.endpoints.settings import EndpointSettings
from danioflow.endpoints.simulate import build_layout, simulate_endpoints
from danioflow.endpoints.table import list_names
from danioflow.response.contrasts import compute_default_contrasts
from danioflow.response.model import build_model_layout, fit_model
from danioflow.response.scores import compute_animal_scores
from danioflow.response.settings import ResponseSettings
from danioflow.response.windows import cut_windows
from danioflow.stats.fdr import ALPHA
from danioflow.study.events import expand_events
from danioflow.study.model import Recording, Stimulus
from danioflow.study.stimulus_windows import StimulusWindow

DAY_S = 86400.0


class Study(NamedTuple):
    name: str
    trials: pd.DataFrame  # a row for each animal
    activity: pd.DataFrame  # whose `animal` is that of the trials
    unit: str
    events: tuple[Stimulus, ...]
    event_s: float  # of the response
    window_s: float


def _build_trials(groups: dict[str, str], plates: list[str] | None = None) -> pd.DataFrame:
    names = list(groups)
    identifiers = {"animal": names, "individual": names, "well": names, "plate": plates or "plate"}
    return pd.DataFrame(identifiers).assign(
        recording="all", vessel="plate", clutch="", group=pd.Categorical(list(groups.values()))
    )


def _read_genotypes(path: Path, name: Callable[[int], str]) -> dict[str, str]:
    lists = pd.read_csv(path, sep="\t", skiprows=1)
    return {name(int(well)): str(label) for label in lists for well in lists[label].dropna()}


def _reshape_activity(wide: pd.DataFrame, bin_s: float) -> pd.DataFrame:
    wide = wide.set_axis(bin_s * np.arange(len(wide))).rename_axis("start_s").reset_index()
    return wide.melt("start_s", None, "animal", "activity").assign(width_s=bin_s)


def iter_studies(data: Path) -> Iterator[Study]:
    directory = data / "f0knockout"
    for name, file, genotypes, dusk_s in (
        ("scn1lab F0, 43 and 43", "190813_07", "080819_07", 16762.0),
        ("scn1lab stable, 13, 31 and 24", "180528_0A", "180528_0A", 8474.0),
    ):
        activity = read_activity(directory / f"{file}_DATA.txt")
        wells = list(activity["animal"].unique())
        groups = _read_genotypes(directory / f"{genotypes}genotype.txt", [None, *wells].__getitem__)
        events = (
            Stimulus(dusk_s, "light_off", every_s=DAY_S),
            Stimulus(dusk_s + 36000, "light_on", every_s=DAY_S),
        )
        unit = "s of middur per 60 s"
        yield Study(name, _build_trials(groups), activity, unit, events, dusk_s + DAY_S, 1800)

    groups = _read_genotypes(directory / "070220_07genotype.txt", "{:02}".format)
    wide = pd.read_csv(directory / "070220_07_deltapxsqsec.csv", header=None, names=sorted(groups))
    events = (Stimulus(1281.0, "mustard_oil"),)
    yield Study(
        "trpa1b, 22 and 23",
        _build_trials(groups),
        _reshape_activity(wide, 1),
        "px/s",
        events,
        1281,
        30,
    )

    table = pd.read_csv(data / "srpAnalytics/test_behavioral.csv").dropna(subset="value")
    table["animal"] = table["plate.id"].astype(str) + table["well"]
    table["bin"] = table["variable"].str[1:].astype(int)
    animals = table.drop_duplicates("animal")
    trials = _build_trials(
        dict(animals[["animal", "conc"]].astype(str).to_numpy()), list(animals["plate.id"])
    )
    wide = table.pivot_table("value", "bin", "animal").rename_axis(columns=None)
    events = (Stimulus(180.0, "light_off", every_s=360), Stimulus(360.0, "light_on", every_s=360))
    yield Study(
        "8 doses on 3 plates", trials, _reshape_activity(wide, 6), "mm per 6 s", events, 180, 60
    )


def shuffle_groups(trials: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """Return the groups of `trials`, permuted within each plate, since they share plates."""
    order = trials.index.to_series().groupby(trials["plate"]).transform(rng.permutation)
    return trials["group"].loc[order].set_axis(trials.index)


def calibrate_endpoints(study: Study, shuffles: int) -> tuple[int, float]:
    activity = study.activity[study.activity["animal"].isin(study.trials["animal"])]
    end_s, bin_s = (activity["start_s"] + activity["width_s"]).max(), activity["width_s"].median()
    info = RecordingInfo(
        "", tuple(study.trials["animal"]), end_s, activity_unit=study.unit, bin_s=bin_s
    )
    chunk = pa.Table.from_pandas(activity.astype({"animal": str}))
    events = expand_events(Recording("", "", events=study.events), info)
    values, columns = measure_endpoints([chunk], list, info, events)
    trials, rng = study.trials.merge(values), np.random.default_rng(0)
    names = list_names(select_columns(trials, columns, EndpointSettings()))
    tables = (
        compare_endpoints(trials.assign(group=shuffle_groups(trials, rng)), names)
        for _ in range(shuffles)
    )
    return _summarize_findings(tables)


def calibrate_response(study: Study, shuffles: int) -> tuple[int, float]:
    settings, rng = ResponseSettings(window_s=study.window_s), np.random.default_rng(0)
    trials, bin_s = study.trials.assign(event_s=study.event_s), study.activity["width_s"].median()
    window = StimulusWindow("", study.event_s, max(study.window_s, bin_s), np.inf)
    activity, planned = study.activity.assign(is_filled=False), trials["recording"].unique()
    windows = cut_windows(
        trials, lambda _: activity, bin_s, dict.fromkeys(planned, (window,))
    ).table

    def compute_contrasts() -> pd.DataFrame:
        permuted = windows.assign(
            group=shuffle_groups(trials, rng).array[windows["trial"].to_numpy()]
        )
        layout = build_model_layout(permuted, settings, "default")
        scores = compute_animal_scores(permuted, fit_model(permuted, settings, "default"), layout)
        return compute_default_contrasts(scores, layout.terms)

    return _summarize_findings(compute_contrasts() for _ in range(shuffles))


def _summarize_findings(tables: Iterator[pd.DataFrame]) -> tuple[int, float]:
    counts = np.array([(each["p"].count(), (each["p_adjusted"] < ALPHA).any()) for each in tables])
    return int(np.median(counts[:, 0])), 100 * counts[:, 1].mean()


def estimate_planned_power(
    batch_count: int,
    size: int,
    is_shared: bool,
    sd_batches: float,
    difference: float,
    pilots: int = 2000,
) -> tuple[float, float]:
    """Return the median plan, and the percentage of simulated experiments that are significant."""
    rng = np.random.default_rng(0)
    pilot = simulate_endpoints(
        build_layout(batch_count, size, is_shared), pilots, 0.0, sd_batches, rng
    )
    columns = list(pilot.filter(regex=r"^e\d"))
    groups = describe_groups(pilot, columns).assign(
        value_unit="", transform="", normalise="", mean=10 * difference
    )
    tests = compare_endpoints(pilot, columns[:1])
    plan = plan_sample_sizes(pilot, groups, tests, EndpointSettings())
    plan = plan[plan["basis"] == "10% of the mean"]
    needed = plan["animals_per_group" if is_shared else "batches_per_group"]
    significant_count = 0
    for count, times in needed.value_counts().items():
        plates = -(-2 * count // size) if is_shared else 2 * count
        layout = build_layout(plates, size, is_shared).head(
            2 * count if is_shared else plates * size
        )
        trials = simulate_endpoints(layout, times, difference, sd_batches, rng)
        significant_count += (compare_endpoints(trials, columns[:times])["p"] < ALPHA).sum()
    return needed.median(), 100 * significant_count / pilots


PILOTS = {
    "1 plate of 24, shared": (1, 24, True, 0.5, 0.6),
    "4 plates of 96, shared": (4, 96, True, 0.5, 0.4),
    "4 plates of 24, one group each": (4, 24, False, 0.5, 0.8),
    "12 plates of 24, one group each": (12, 24, False, 0.5, 0.6),
    "9 tanks of 4, one group each": (9, 4, False, 1.0, 1.0),
    "6 plates of 24 that do not differ": (6, 24, False, 0.0, 0.3),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["endpoints", "response", "power"])
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--shuffles", type=int, default=1000)
    parser.add_argument("--only", default="", help="the recordings whose name holds this")
    options = parser.parse_args()
    families = {"endpoints": calibrate_endpoints, "response": calibrate_response}
    for family in (name for name in families if name in options.parts):
        if not options.data.is_dir():
            report_skipped(f"the shuffled {family} tests, as {options.data} is absent")
            continue
        for study in (each for each in iter_studies(options.data) if options.only in each.name):
            tests, percent = families[family](study, options.shuffles)
            print(f"{family}, {study.name}: {tests} tests, a finding in {percent:.1f}%", flush=True)
    for name, case in PILOTS.items() if "power" in options.parts else ():
        median, power = estimate_planned_power(*case)
        print(f"pilot of {name}: median plan {median:g}, power {power:.1f}%", flush=True)
