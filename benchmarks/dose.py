"""CPU time of a dose series, beside R's drc and multcomp."""

import subprocess
import tempfile
from pathlib import Path

from peers import find_peer
from timing import time_call

from danioflow.dose.series import fit_series
from danioflow.dose.settings import DoseSettings
from danioflow.dose.simulate import Noise, TrueCurve, simulate_series
from danioflow.dose.trend import run_dose_tests
from danioflow.stats.seeds import create_rng

ENDPOINT_COUNT = 10


def time_r(rscript, animals, names) -> str:
    """Return a description of R's CPU time for the endpoints `names` of `animals`."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{name}.csv") for name in names]
        for name, path in zip(names, paths, strict=True):
            animals[["dose", "plate"]].assign(value=animals[name]).to_csv(path)
        script = Path(__file__).with_suffix(".R")
        output = subprocess.check_output([rscript, script, *paths], text=True)
    curve, total = output.split()[-2:]
    return f"; R: {total} s, of which {curve} s for one Hill curve with Wald's interval"


def benchmark_series(plate_count: int, rscript: Path | None) -> None:
    rng = create_rng(7, plate_count)
    animals = simulate_series(TrueCurve(), Noise(), rng, plate_count=plate_count)
    names = [f"endpoint_{number}" for number in range(ENDPOINT_COUNT)]
    dose = animals["dose"].to_numpy()
    for number, name in enumerate(names):
        animals[name] = rng.normal(10 + TrueCurve(ec50=1 + number).predict(dose), 2)
    timing = time_call(
        lambda: fit_series(animals, run_dose_tests(animals, names), DoseSettings()), 2
    )
    r_timing = time_r(rscript, animals, names) if rscript else ""
    print(f"{len(animals)} larvae: {timing.cpu_s:.2f} s ({timing.wall_s:.2f} wall){r_timing}")


if __name__ == "__main__":
    print(f"CPU seconds for {ENDPOINT_COUNT} responding endpoints at 8 doses")
    rscript = find_peer("drc", "bin/Rscript")
    for plate_count in (1, 3, 50):
        benchmark_series(plate_count, rscript)
