"""`fit_speed_model` against hmmlearn and moveHMM, and the whole analysis at the guppy data's size.

    python benchmarks/states.py [peers] [analysis]

A fit is timed without start-up or reading, on one thread, and on freshly simulated speeds.
"""

import os
import secrets
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from hmmlearn.base import BaseHMM
from peers import DANIOFLOW, find_peer
from scipy import optimize, special, stats
from threadpoolctl import threadpool_limits
from timing import time_call, time_command

from danioflow import fit_speed_model
from danioflow.states.parameters import Parameters
from danioflow.states.simulate import (
    GUPPY,
    STICKLEBACK,
    build_shoal_tracks,
    simulate_shoal,
    simulate_speeds,
)
from danioflow.states.starting_points import build_starting_points

CASES = (  # species, model, thousands of speeds
    (STICKLEBACK, 2, 5),
    (GUPPY, 2, 50),
    (GUPPY, 2, 250),
    (STICKLEBACK, 3, 5),
    (STICKLEBACK, 3, 50),
)


class BaselineHMM(BaseHMM):
    """An unoptimized hmmlearn model, fitted by EM. `X` has the speed and the social mean."""

    def __init__(self, start):
        super().__init__(
            start.model, n_iter=1000, tol=1e-3, init_params="", implementation="scaling"
        )
        self.start, self.mean, self.sd = start, start.mean.copy(), start.sd.copy()
        self.startprob_ = start.stationary_distribution
        self.transmat_ = start.transition / start.transition.sum(axis=1, keepdims=True)

    @staticmethod
    def compute_log_density(speed, mean, sd):
        return stats.gamma.logpdf(speed, (mean / sd) ** 2, scale=sd**2 / mean)

    def _compute_log_likelihood(self, X):
        means = [*self.mean, X[:, 1]]
        return np.column_stack(
            [self.compute_log_density(X[:, 0], means[i], sd) for i, sd in enumerate(self.sd)]
        )

    def _get_n_fit_scalars_per_param(self):
        return dict.fromkeys(self.params, 0)

    def _initialize_sufficient_statistics(self):
        return super()._initialize_sufficient_statistics() | {"rows": []}

    def _accumulate_sufficient_statistics(
        self, statistics, X, lattice, posteriors, forward, backward
    ):
        super()._accumulate_sufficient_statistics(
            statistics, X, lattice, posteriors, forward, backward
        )
        statistics["rows"].append(np.column_stack([X, posteriors]))

    def _do_mstep(self, statistics):
        super()._do_mstep(statistics)
        speed, social, *weights = np.concatenate(statistics["rows"]).T
        for state in range(2):
            self.mean[state] = np.average(speed, weights=weights[state])
            log_mean_ratio = np.log(self.mean[state]) - np.average(
                np.log(speed), weights=weights[state]
            )
            shape = optimize.brentq(
                lambda k, log_mean_ratio: np.log(k) - special.digamma(k) - log_mean_ratio,
                1e-6,
                1e9,
                log_mean_ratio,
            )
            self.sd[state] = self.mean[state] / np.sqrt(shape)
        if self.n_components == 3:
            bracket = np.log(self.sd[2]) + np.array([0, 0.05])
            self.sd[2] = np.exp(
                optimize.minimize_scalar(
                    lambda log_sd: (
                        -weights[2] @ self.compute_log_density(speed, social, np.exp(log_sd))
                    ),
                    bracket,
                    tol=1e-4,
                ).x
            )


def fit_with_hmmlearn(series, starts):
    """Return the highest log-likelihood that EM reaches from `starts`."""
    rows, lengths = (
        np.column_stack([series.speed, series.social_mean]),
        np.diff(series.segment_edges),
    )
    return max(BaselineHMM(start).fit(rows, lengths).monitor_.history[-1] for start in starts)


def fit_with_movehmm(rscript, speed, segment, start):
    """Return the CPU seconds, wall seconds and log-likelihood of one fit in R."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "speeds.csv"
        pd.DataFrame({"speed": speed, "segment": segment}).to_csv(path, index=False)
        command = [rscript, Path(__file__).with_suffix(".R"), path, *start.mean, *start.sd]
        output = subprocess.check_output(list(map(str, command)), text=True)
    return [float(field) for field in output.split()[-3:]]


def time_fit(function, repeats):
    """Return the CPU seconds, the wall seconds and the result of `function`."""
    results = []
    return *time_call(lambda: results.append(function()), repeats)[:2], results[0]


def benchmark_peers(rng):
    rscript = find_peer("movehmm", "bin/Rscript")
    print("| Model | Speeds | Engine | Starts | CPU s | Wall s | CPU ratio | Log-likelihood |")
    print("|---|---|---|---|---|---|---|---|")
    for species, model, thousands in CASES:
        data = simulate_speeds(species, model, 1000, thousands, rng)
        speed = data["speed"] = data["speed"].clip(1e-30)  # the peers get no point mass at zero
        fit_model = partial(fit_speed_model, **data, model=model)
        two_state = fit_model(model=2)
        starts = build_starting_points(
            two_state.series,
            model,
            10,
            1,
            Parameters.from_dict(two_state.parameters) if model == 3 else None,
        )
        results = {("danioflow", 10): time_fit(lambda fit_model=fit_model: fit_model().loglik, 3)}
        results["hmmlearn", 10] = time_fit(partial(fit_with_hmmlearn, two_state.series, starts), 1)
        if rscript and model == 2 and thousands <= 50:
            results["moveHMM", 1] = fit_with_movehmm(rscript, speed, data["segment"], starts[0])
        for (engine, count), (cpu_s, wall_s, loglik) in results.items():
            print(
                f"| {model} | {len(speed):,} | {engine} | {count} | {cpu_s:.3f} | {wall_s:.3f} "
                f"| {cpu_s / results['danioflow', 10][0]:.0f} | {loglik:.2f} |",
                flush=True,
            )
    tracemalloc.start()
    fit_model()
    print(f"\nThe last fit's peak memory is {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB.\n")
    tracemalloc.stop()


def benchmark_analysis(rng, tank_count=6, fish_count=8, step_count=9300):
    """Time every rule of `states`, including the figures but not the import of the tracks."""
    with tempfile.TemporaryDirectory() as directory:
        study, names = Path(directory), [f"tank{tank}" for tank in range(tank_count)]
        for name in names:
            tracks = build_shoal_tracks(
                simulate_shoal(GUPPY[3], step_count, fish_count, rng)[0], fps=2
            )
            tracks.round(3).to_csv(study / f"{name}.csv", index=False)
        sheet = pd.DataFrame({"recording": names, "path": [f"{name}.csv" for name in names]})
        sheet.assign(arena="tank").to_csv(study / "recordings.csv", index=False)
        (study / "config").mkdir()
        (study / "config/config.yaml").write_text("recordings: recordings.csv\nstates: {all: {}}")
        command = [DANIOFLOW, "run"]
        time_command([*command, *(f"results/tracks/{name}.parquet" for name in names)], directory)
        timing = time_command([*command, "states"], directory)
    print(
        f"The analysis of {tank_count * fish_count * step_count:,} speeds: "
        f"{timing.cpu_s:.0f} CPU s, "
        f"{timing.wall_s:.0f} s on {os.cpu_count()} cores, peak {timing.peak_mb:.0f} MB."
    )


if __name__ == "__main__":
    print(f"seed {(seed := secrets.randbelow(10**6))}\n")
    with threadpool_limits(1):
        for name, benchmark in {"peers": benchmark_peers, "analysis": benchmark_analysis}.items():
            if name in sys.argv[1:] or not sys.argv[1:]:
                benchmark(np.random.default_rng(seed))
