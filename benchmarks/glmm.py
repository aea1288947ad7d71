"""`fit_glmm` against glmmTMB, glmer and gpboost, on freshly simulated studies.

Each time covers one fit with its standard errors, without start-up or reading, on one thread.
`scale` fits 100,000 larvae on 1,000 plates, and a tenth of that.
"""

import argparse
import os
import secrets
import subprocess
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from peers import find_peer
from scipy.special import expit
from timing import time_call

from danioflow.stats.glmm.api import fit_glmm

BENCHMARK_DIRECTORY = Path(__file__).parent
WELL, CROSSED = ("well",), ("well", "larva", "plate")


def simulate_study(
    rng: np.random.Generator, larva_count: int, well_count: int, is_crossed: bool
) -> pd.DataFrame:
    larva = np.repeat(np.arange(larva_count), 30)
    group = rng.integers(3, size=larva_count)[larva]
    t = np.tile((np.arange(1, 31) - 15.5) / 60, larva_count)
    data = pd.DataFrame(
        {"larva": larva, "plate": larva // well_count, "well": larva % well_count, "t": t}
    )
    level, slope, curvature = np.array([[-2.9, -1.6, -2.3], [-3, -3, -5], [10, 0, 3]])[:, group]
    log_odds = level + slope * t + curvature * t**2
    for name, sd in (("well", 0.35), ("larva", 1.0 * is_crossed), ("plate", 0.4 * is_crossed)):
        log_odds += rng.normal(0, sd, larva_count)[data[name]]
    moved = rng.random(len(data)) < expit(log_odds)
    return data.assign(group=np.array(["AB", "TL", "TLAB"])[group], y=moved.astype(int))


def build_formula(factors: tuple[str, ...]) -> str:
    return "y ~ group*(t + I(t^2))" + "".join(f" + (1|{name})" for name in factors)


def run_peer(
    peers: Path, peer: str, path: Path, factors: tuple[str, ...], repeats: int
) -> list[float]:
    if peer == "gpboost":
        command = [
            peers / "python",
            BENCHMARK_DIRECTORY / "glmm_gpboost.py",
            path,
            repeats,
            *factors,
        ]
    else:
        command = [
            peers / "Rscript",
            BENCHMARK_DIRECTORY / "glmm.R",
            path,
            build_formula(factors),
            peer,
            repeats,
        ]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output(list(map(str, command)), env=environment, text=True)
    return [float(token) for token in output.split()[-3:]]


def benchmark_peers(rng: np.random.Generator) -> None:
    peers = find_peer("glmm", "bin")
    print("| Rows | Random factors | Engine | CPU s | Wall s | CPU ratio | Log-likelihood |")
    print("|---|---|---|---|---|---|---|")
    for larva_count, factors in ((552, WELL), (552, CROSSED), (5520, WELL), (5520, CROSSED)):
        data = simulate_study(rng, larva_count, 96, factors == CROSSED)
        fit = partial(fit_glmm, build_formula(factors), data)
        results = {"fit_glmm": [*time_call(fit)[:2], fit().loglik]}
        is_small = larva_count < 1000
        with tempfile.TemporaryDirectory() as directory:
            data.to_csv(path := Path(directory) / "study.csv", index=False)
            for peer in ("gpboost", "glmmTMB", "glmer")[: 3 if is_small else 2] if peers else ():
                repeats = 3 if is_small and peer != "glmer" else 1
                results[peer] = run_peer(peers, peer, path, factors, repeats)
        for engine, (cpu_s, wall_s, loglik) in results.items():
            print(
                f"| {len(data):,} | {', '.join(factors)} | {engine} | {cpu_s:.3f} | {wall_s:.3f} "
                f"| {cpu_s / results['fit_glmm'][0]:.1f} | {loglik:.4f} |",
                flush=True,
            )


def benchmark_scaling(rng: np.random.Generator) -> None:
    print("| Larvae | Plates | Rows | CPU s | Wall s | Peak MB of the fit |")
    print("|---|---|---|---|---|---|")
    for larva_count in (10_000, 100_000):
        data = simulate_study(rng, larva_count, 100, is_crossed=True)
        fit = partial(fit_glmm, build_formula(CROSSED), data)
        timing = time_call(fit, repeats=1)
        tracemalloc.start()
        assert fit().converged
        peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(
            f"| {larva_count:,} | {larva_count // 100:,} | {len(data):,} | {timing.cpu_s:.1f} "
            f"| {timing.wall_s:.1f} | {peak_mb:.0f} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["peers", "scale"])
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}\n")
    for part in arguments.parts:
        {"peers": benchmark_peers, "scale": benchmark_scaling}[part](
            np.random.default_rng(arguments.seed)
        )
