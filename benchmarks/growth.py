"""Each analysis through the workflow, figures included, on a small study, a usual one, and ones
with ten times the recordings or ten times their length.

python benchmarks/growth.py [plates] [tracks] [pairs] [shoals]
"""

import argparse
import secrets
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from peers import DANIOFLOW
from timing import Timing, time_command

from danioflow.core.plates import STANDARD_PLATES
from danioflow.dose.simulate import DOSES
from danioflow.influence import simulate as influence
from danioflow.repertoire import simulate as repertoire
from danioflow.response.simulate import draw_activity
from danioflow.states import simulate as states

TYPICAL_DURATION_S, PHASE_S = 600, 60
SIZES = ("Small", "Usual", "Ten times as many", "Ten times as long")


def simulate_plate_activity(seconds: int, rng: np.random.Generator) -> pd.DataFrame:
    """Larvae are livelier in the dark, but less so the higher their dose."""
    wells, dark = STANDARD_PLATES["plate96"].wells, np.arange(seconds) // PHASE_S % 2
    awake = 1 / (1 + np.resize(DOSES, len(wells)) / 2)
    odds = rng.normal(-2, 0.5, (len(wells), 1)) + 2 * np.outer(awake, dark)
    table = {"animal": np.repeat(wells, seconds), "start_s": np.tile(range(seconds), len(wells))}
    return pd.DataFrame(table | {"activity": draw_activity(odds, rng).ravel()})


def simulate_plate_tracks(seconds: int, rng: np.random.Generator) -> pd.DataFrame:
    behaviours, windows = (
        [None, *repertoire.BEHAVIOURS.values()],
        round(seconds / repertoire.WINDOW_S),
    )
    plans = {
        well: [behaviours[index] for index in repertoire.draw_plan((4, 4, 3, 2, 1), windows, rng)]
        for well in STANDARD_PLATES["plate24"].wells
    }
    return repertoire.simulate_tracks(plans, rng).rename(columns={"x": "x_mm", "y": "y_mm"})


def simulate_pair_tracks(seconds: int, rng: np.random.Generator) -> pd.DataFrame:
    leader = influence.simulate_fish_path(15 * seconds, 15, rng)
    paths = {"A": leader, "B": influence.simulate_fish_path(15 * seconds, 15, rng, leader)}
    return influence.to_table(influence.add_tracking_noise(paths, 15, rng))


def simulate_shoal_tracks(seconds: int, rng: np.random.Generator) -> pd.DataFrame:
    return states.build_shoal_tracks(
        states.simulate_shoal(states.STICKLEBACK[3], seconds, 4, rng)[0], 15
    )


class StudyType(NamedTuple):
    simulate: Callable[[int, np.random.Generator], pd.DataFrame]
    arena: str
    recordings: int  # in the usual study
    analyses: dict[str, str]  # each target's settings


STUDY_TYPES = {
    "plates": StudyType(
        simulate_plate_activity,
        "plate96",
        4,
        {
            "response": "compare: line, where: {stimulus: light_off}",
            "endpoints": "compare: line",
            "dose": "compare: dose",
        },
    ),
    "tracks": StudyType(
        simulate_plate_tracks, "plate24", 4, {"repertoire": "", "endpoints": "compare: line"}
    ),
    "pairs": StudyType(simulate_pair_tracks, "tank", 8, {"influence": ""}),
    "shoals": StudyType(simulate_shoal_tracks, "tank", 6, {"states": ""}),
}


def write_study(
    directory: Path, study_type: StudyType, count: int, seconds: int, seed: int
) -> None:
    rng, names = np.random.default_rng(seed), [f"r{number}" for number in range(count)]
    for name in names:
        table = pa.Table.from_pandas(
            study_type.simulate(seconds, rng).round(3), preserve_index=False
        )
        pyarrow.csv.write_csv(table, directory / f"{name}.csv")
    sheet = pd.DataFrame({"recording": names, "path": [f"{name}.csv" for name in names]})
    config = ["recordings: recordings.csv"]
    config += [
        f"{target}: {{main: {{{settings}}}}}" for target, settings in study_type.analyses.items()
    ]
    if study_type.arena != "tank":
        wells = STANDARD_PLATES[study_type.arena].wells
        lines = rng.permutation(np.resize(["wt", "ko"], len(wells)))
        plate_map = {"well": wells, "line": lines, "dose": np.resize(DOSES, len(wells))}
        pd.DataFrame(plate_map).to_csv(directory / "map.csv", index=False)
        times_s = range(PHASE_S, seconds, PHASE_S)
        events = {"time_s": times_s, "stimulus": np.resize(["light_off", "light_on"], len(times_s))}
        pd.DataFrame(events).to_csv(directory / "events.csv", index=False)
        sheet["plate_map"] = "map.csv"
        config.append("events: events.csv")
    sheet.assign(arena=study_type.arena).to_csv(directory / "recordings.csv", index=False)
    (directory / "config").mkdir()
    (directory / "config/config.yaml").write_text("\n".join(config))


def time_stages(study_type: StudyType, count: int, seconds: int, seed: int) -> dict[str, Timing]:
    """Each in a run of its own, after those before it."""
    with TemporaryDirectory() as directory:
        write_study(Path(directory), study_type, count, seconds, seed)
        return {
            target: time_command([DANIOFLOW, "run", target, "--cores", "1"], directory)
            for target in ("activity", *study_type.analyses, "quality", "report")
        }


def print_timings(name: str, study_type: StudyType, seed: int) -> None:
    small, typical = (2, TYPICAL_DURATION_S // 4), (study_type.recordings, TYPICAL_DURATION_S)
    time_stages(study_type, *small, seed)  # compiles
    sizes = (
        small,
        typical,
        (10 * study_type.recordings, TYPICAL_DURATION_S),
        (study_type.recordings, 10 * TYPICAL_DURATION_S),
    )
    timings = [time_stages(study_type, *size, seed) for size in sizes]
    for target in timings[0]:
        cells = ("{:.1f} ({:.1f}), {:,.0f}".format(*each[target]) for each in timings)
        print(f"| {study_type.recordings} {name} | `{target}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=STUDY_TYPES)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"Seed {options.seed}. CPU s (wall s), peak MB\n| Study | Target | {' | '.join(SIZES)} |")
    for name in options.kinds:
        print_timings(name, STUDY_TYPES[name], options.seed)
