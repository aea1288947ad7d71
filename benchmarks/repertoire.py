"""`validate_clusterings` against clValid and scikit-learn, on freshly simulated larvae.

Each time covers k = 2 to 8 with all seven measures, on one thread, without start-up or reading.
clValid would take hours on the paper's 6,847 rows, so that time is extrapolated, for each
algorithm, from its growth between 500 and 1,000 rows.
"""

import argparse
import os
import resource
import secrets
import subprocess
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from peers import find_peer
from scipy.cluster.hierarchy import average, fcluster
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits
from timing import Timing, time_call

from danioflow import validate_clusterings
from danioflow.core.plates import STANDARD_PLATES
from danioflow.repertoire.constants import ALGORITHMS, CLUSTER_COUNTS
from danioflow.repertoire.derived_features import standardize_features
from danioflow.repertoire.simulate import BEHAVIOURS, draw_plan, simulate_tracks
from danioflow.repertoire.simulated_study import prepare_plate

R_METHODS = {"upgma": "hierarchical", "mog": "model"}
SMALL_ROWS, LARGE_ROWS, PAPER_ROWS = 500, 1000, 6847


def simulate_matrix(rng: np.random.Generator) -> np.ndarray:
    """Return the standardised features of about 7,500 windows, in random order."""
    behaviours = [behaviour._replace(log_sd=0.5) for behaviour in BEHAVIOURS.values()]
    plans = {
        well: [behaviours[index] for index in draw_plan((4, 3, 2, 1), 320, rng)]
        for well in STANDARD_PLATES["plate24"].wells
    }
    return rng.permutation(standardize_features(prepare_plate(simulate_tracks(plans, rng)).moving))


def time_clvalid(rscript: Path, matrix: np.ndarray, algorithm: str) -> Timing:
    with tempfile.TemporaryDirectory() as directory:
        pd.DataFrame(matrix).to_csv(path := Path(directory) / "matrix.csv", index=False)
        script, method = Path(__file__).with_suffix(".R"), R_METHODS.get(algorithm, algorithm)
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        output = subprocess.check_output([rscript, script, path, method], env=one_thread)
    return Timing(*map(float, output.split()[-2:]))


def fit_with_libraries(matrix: np.ndarray, algorithm: str) -> list[np.ndarray]:
    """K-means starts from UPGMA's clusters, as in clValid. Mixtures have 4 forms here, not 14."""
    if algorithm == "mog":
        forms = ("full", "tied", "diag", "spherical")
        fits = (
            [GaussianMixture(k, covariance_type=f).fit(matrix) for f in forms]
            for k in CLUSTER_COUNTS
        )
        return [
            min(forms_of_k, key=lambda fit: fit.bic(matrix)).predict(matrix) for forms_of_k in fits
        ]
    tree = average(pdist(matrix))
    cuts = [fcluster(tree, k, "maxclust") for k in CLUSTER_COUNTS]
    if algorithm == "upgma":
        return cuts
    starts = ([matrix[cut == label].mean(axis=0) for label in set(cut)] for cut in cuts)
    return [KMeans(len(start), init=np.array(start)).fit_predict(matrix) for start in starts]


def validate_with_libraries(matrix: np.ndarray, algorithm: str) -> list[float]:
    """Repeat the fits without each column, and compute the only measure that scikit-learn has."""
    for column in range(matrix.shape[1]):
        fit_with_libraries(np.delete(matrix, column, axis=1), algorithm)
    fits, distances = fit_with_libraries(matrix, algorithm), squareform(pdist(matrix))
    return [silhouette_score(distances, labels, metric="precomputed") for labels in fits]


def compare_with_libraries(matrix: np.ndarray) -> None:
    print("\n| Rows | Algorithm | CPU s | Wall s | scikit-learn's CPU s | Its wall s | CPU ratio |")
    print("|---|---|---|---|---|---|---|")
    for rows, name in (*product((LARGE_ROWS, 3000), ("kmeans", "upgma")), (LARGE_ROWS, "mog")):
        timing = time_call(partial(validate_clusterings, matrix[:rows], algorithms=[name]), 1)
        with threadpool_limits(1):
            print_row(
                rows,
                ALGORITHMS[name],
                timing,
                time_call(partial(validate_with_libraries, matrix[:rows], name), 1),
            )


def print_row(rows: int, name: str, timing: Timing, peer: Timing | None) -> None:
    cells = [f"{rows:,}", name, f"{timing.cpu_s:.2f}", f"{timing.wall_s:.2f}"]
    if peer:
        cells += [f"{peer.cpu_s:.2f}", f"{peer.wall_s:.2f}", f"{peer.cpu_s / timing.cpu_s:.1f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main(rscript: Path | None, rng: np.random.Generator) -> None:
    matrix, peer = simulate_matrix(rng), {}
    validate_clusterings(matrix[:50], ks=[2])  # compiles
    print("| Rows | Algorithm | CPU s | Wall s | clValid's CPU s | Its wall s | CPU ratio |")
    print("|---|---|---|---|---|---|---|")
    for rows in (SMALL_ROWS, LARGE_ROWS):
        for name in ALGORITHMS:
            timing = time_call(partial(validate_clusterings, matrix[:rows], algorithms=[name]), 1)
            if rscript:
                peer[rows, name] = time_clvalid(rscript, matrix[:rows], name)
            print_row(rows, ALGORITHMS[name], timing, peer.get((rows, name)))
        total = Timing(*np.sum([peer[rows, n] for n in ALGORITHMS], 0)) if rscript else None
        print_row(rows, "all 49", time_call(partial(validate_clusterings, matrix[:rows]), 1), total)
    timing = time_call(partial(validate_clusterings, matrix[:PAPER_ROWS]), 1)
    print_row(PAPER_ROWS, "all 49", timing, None)
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB")
    if rscript:
        small, large = np.array(
            [[peer[r, n].cpu_s for n in ALGORITHMS] for r in (SMALL_ROWS, LARGE_ROWS)]
        )
        powers = np.log(large / small) / np.log(LARGE_ROWS / SMALL_ROWS)
        for assumption, exponents in (
            ("as measured", powers),
            ("at most quadratic", np.minimum(powers, 2)),
        ):
            cpu_s = large @ (PAPER_ROWS / LARGE_ROWS) ** exponents
            print(
                f"clValid at {PAPER_ROWS:,} rows, growth {assumption}: {cpu_s:,.0f} CPU s, "
                f"extrapolated; ratio {cpu_s / timing.cpu_s:.0f}"
            )
    compare_with_libraries(matrix)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}\n")
    main(find_peer("clvalid", "bin/Rscript"), np.random.default_rng(arguments.seed))
