"""Half a million moving windows through the whole workflow, from exported tracks to figures."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from peers import DANIOFLOW
from sklearn.metrics import adjusted_rand_score
from timing import time_command

from danioflow.core.plates import STANDARD_PLATES
from danioflow.repertoire.simulate import BEHAVIOURS, WINDOW_S, draw_plan, simulate_tracks

PLATE_COUNT, WINDOW_COUNT = 21, 1000
WELLS, BOUT_TYPES = STANDARD_PLATES["plate24"].wells, list(BEHAVIOURS.values())


def write_study(directory: Path, rng: np.random.Generator) -> np.ndarray:
    """Write plates with the same paths and independent jitter. Return the true behaviours."""
    plan = np.array([draw_plan((4, 3, 2, 1), WINDOW_COUNT, rng) for _ in WELLS])
    plans = {
        well: [BOUT_TYPES[index] for index in row] for well, row in zip(WELLS, plan, strict=True)
    }
    paths = simulate_tracks(plans, rng, jitter_mm=0)
    for plate in range(PLATE_COUNT):
        columns = {f"{axis}_mm": rng.normal(paths[axis], 0.01).round(3) for axis in "xy"}
        table = pa.table({"animal": paths["animal"], "frame": paths["frame"]} | columns)
        pyarrow.csv.write_csv(table, directory / f"{plate}.csv")
    rows = "".join(f"\nplate{plate},{plate}.csv,plate24,10" for plate in range(PLATE_COUNT))
    (directory / "recordings.csv").write_text("recording,path,arena,fps" + rows)
    (directory / "config").mkdir()
    (directory / "config/config.yaml").write_text(
        "recordings: recordings.csv\nrepertoire: {all: {}}"
    )
    return plan


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        plan = write_study(Path(name), np.random.default_rng())
        run = [DANIOFLOW, "run"]
        tracks = [f"results/tracks/plate{plate}.parquet" for plate in range(PLATE_COUNT)]
        for stage, targets in (("Importing", tracks), ("The repertoire", ["repertoire"])):
            cpu_s, wall_s, peak_mb = time_command([*run, *targets, "--cores", "1"], name)
            print(f"{stage}: {cpu_s:.0f} CPU s, {wall_s:.0f} s, peak {peak_mb:,.0f} MB", flush=True)
        labels = pd.read_csv(
            Path(name) / "results/repertoire/all/labels.csv", dtype={"cluster": str}
        )
    truth = plan[
        labels["animal"].map(WELLS.index), (labels["start_s"] / WINDOW_S).round().astype(int)
    ]
    agreement = adjusted_rand_score(truth, pd.factorize(labels["cluster"])[0])
    print(f"{len(labels):,} windows labelled, adjusted Rand index {agreement:.3f}")
