import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import average
from scipy.stats import multivariate_normal

from danioflow import InputError, validate_clusterings
from danioflow.repertoire.candidates import CandidateFitter
from danioflow.repertoire.clusterers.upgma import fit_upgma
from danioflow.repertoire.constants import ALGORITHMS, CLUSTER_COUNTS, INTERNAL_MEASURES, MEASURES
from danioflow.repertoire.distances import compute_centroids, compute_distance_matrix
from danioflow.repertoire.measures import compute_internal_measures
from danioflow.repertoire.rank_aggregation import Footrule, aggregate_ranks

ORACLE = Path(__file__).parents[1] / "oracle"
R_METHODS = {"upgma": "hierarchical", "mog": "model"}
MATRIX = pd.read_csv(ORACLE / "cluster/features.csv").to_numpy()
LABELS = pd.read_csv(ORACLE / "cluster/labels.csv") - 1
DETAILS = json.loads((ORACLE / "cluster/details.json").read_text())
R_MEASURES = pd.read_csv(ORACLE / "cluster/measures.csv").rename(columns=str.lower)


def get_r_measures(algorithm):
    rows = R_MEASURES[R_MEASURES["method"] == R_METHODS.get(algorithm, algorithm)]
    return rows.set_index("k")[list(MEASURES)]


def compute_sum_of_squares(labels):
    return ((MATRIX - compute_centroids(MATRIX, labels, labels.max() + 1)[labels]) ** 2).sum()


@pytest.mark.parametrize("algorithm", ["kmeans", "upgma", "diana", "pam", "sota"])
def test_partitions_and_all_measures_are_those_of_r(algorithm):
    partitions = CandidateFitter(MATRIX, CLUSTER_COUNTS, 1).fit([algorithm])
    for k in CLUSTER_COUNTS:
        labels, expected = (
            partitions[algorithm, k],
            LABELS[f"{R_METHODS.get(algorithm, algorithm)}_{k}"],
        )
        np.testing.assert_array_equal(pd.factorize(labels)[0], pd.factorize(expected)[0])
    table = validate_clusterings(MATRIX, algorithms=[algorithm], ks=CLUSTER_COUNTS)
    values = table.pivot(index="k", columns="measure", values="value")[list(MEASURES)]
    np.testing.assert_allclose(values, get_r_measures(algorithm), rtol=0, atol=1e-8)


@pytest.mark.parametrize("algorithm", ["som", "kmeans", "mog"])
def test_internal_measures_of_the_r_partitions_are_those_of_r(algorithm):
    name = R_METHODS.get(algorithm, algorithm)
    partitions = {(algorithm, k): LABELS[f"{name}_{k}"].to_numpy() for k in CLUSTER_COUNTS}
    measures = compute_internal_measures(compute_distance_matrix(MATRIX), partitions)
    for k in CLUSTER_COUNTS:
        expected = dict(get_r_measures(algorithm).loc[k, list(INTERNAL_MEASURES)])
        assert measures[algorithm, k] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("k", CLUSTER_COUNTS)
def test_kmeans_has_the_sum_of_squares_of_r(k):
    labels = CandidateFitter(MATRIX, [k], 1).fit(["kmeans"])["kmeans", k]
    expected = DETAILS[f"kmeans_{k}"]["tot_withinss"]
    assert compute_sum_of_squares(labels) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("k", CLUSTER_COUNTS)
def test_the_som_sum_of_squares_is_within_2_percent_of_that_of_r(k):
    labels = CandidateFitter(MATRIX, [k], 1).fit(["som"])["som", k]
    expected = compute_sum_of_squares(LABELS[f"som_{k}"].to_numpy())
    assert compute_sum_of_squares(labels) == pytest.approx(expected, rel=0.02)


def test_a_mixture_of_distant_clusters_has_the_bic_of_their_separate_normal_fits():
    rng = np.random.default_rng(0)
    clusters = [rng.normal(size=(400, 3)) @ rng.normal(size=(3, 3)) + 100 * i for i in range(3)]
    loglik = sum(
        multivariate_normal(rows.mean(0), np.cov(rows.T, ddof=0)).logpdf(rows).sum()
        for rows in clusters
    )
    fit = CandidateFitter(np.vstack(clusters), [3], 1).mixtures[3]
    assert fit.form == "VVV"
    assert fit.bic == pytest.approx(2 * (loglik - 1200 * np.log(3)) - 29 * np.log(1200))


def test_the_bic_of_two_components_is_within_0_2_percent_of_that_of_mclust():
    bic = CandidateFitter(MATRIX, [2], 1).mixtures[2].bic
    assert bic == pytest.approx(DETAILS["model_2"]["bic"], rel=0.002)


@pytest.mark.parametrize("k", range(3, 9))
def test_the_bic_of_three_to_eight_components_is_better_than_that_of_mclust(k):
    assert CandidateFitter(MATRIX, [k], 1).mixtures[k].bic > DETAILS[f"model_{k}"]["bic"]


@pytest.mark.parametrize("name", ["clvalid", "synthetic"])
def test_both_solvers_reach_the_optimum_of_rankaggreg(name):
    oracle = json.loads((ORACLE / f"rank/{name}.json").read_text())
    for length in (3, 4):
        footrule, brute = (
            Footrule(oracle["ranks"], oracle["weights"], length),
            oracle[f"brute_k{length}"],
        )
        probes = [footrule.evaluate(ranking) for ranking in brute["probe_lists"]]
        assert probes == pytest.approx(brute["probe_objectives"], abs=1e-10)
        assert footrule.solve_exactly() in brute["all_optimal_lists"]
        assert (
            footrule.solve_by_cross_entropy(np.random.default_rng(1)) in brute["all_optimal_lists"]
        )
    footrule = Footrule(oracle["ranks"], oracle["weights"], 10)
    assert footrule.evaluate(footrule.solve_exactly()) == pytest.approx(
        oracle["assignment_k10"]["objective"]
    )


def test_the_paper_ranks_only_candidates_with_three_clusters_or_more():
    table = validate_clusterings(MATRIX, algorithms=["upgma", "pam"], ks=CLUSTER_COUNTS)
    ranking = aggregate_ranks(table, np.random.default_rng(0))
    assert list(ranking["rank"]) == [1, 2, 3] * 2
    assert ranking["k"].min() == 3
    assert ranking["footrule"].max() == pytest.approx(ranking["footrule"].min())


def test_measures_are_identical_on_one_and_two_threads():
    one, two = (validate_clusterings(MATRIX[:60, :4], ks=[2, 3], threads=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


@given(st.integers(1, 9), st.integers(1, 3), st.integers(1, 4), st.integers(0, 1000))
def test_tiny_tied_or_constant_matrices_give_a_row_for_every_candidate_and_measure(
    rows, columns, values, seed
):
    matrix = np.random.default_rng(seed).integers(values, size=(rows, columns))
    table = validate_clusterings(matrix, ks=[2, 5])
    assert len(table) == len(ALGORITHMS) * 2 * len(MEASURES)
    assert table.loc[table["k"] > len(np.unique(matrix, axis=0)), "value"].isna().all()
    assert table.query("measure == 'silhouette'")["value"].dropna().between(-1, 1).all()


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (MATRIX, {"algorithms": ["kmean"]}, "did you mean 'kmeans'"),
        (MATRIX, {"ks": [1]}, "from 2 to"),
        ([[1, 2], [3, np.nan]], {}, "row 2, column 2"),
        ([["a", 1]], {}, "numbers only"),
        (np.zeros((20_000, 2)), {}, "take a sample"),
    ],
)
def test_bad_input_is_rejected(matrix, options, message):
    with pytest.raises(InputError, match=message):
        validate_clusterings(matrix, **options)


@pytest.mark.parametrize("rows", [2, 3, 40, 400])
@pytest.mark.parametrize("tied", [False, True])
def test_upgma_gives_scipys_tree_even_where_distances_tie(rows, tied):
    for seed in range(10):
        matrix = np.random.default_rng(seed).standard_normal((rows, 1 + seed % 4))
        matrix = matrix.round() if tied else matrix
        np.testing.assert_allclose(fit_upgma(matrix), average(matrix), rtol=1e-13)
