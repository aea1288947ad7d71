import json
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from danioflow import InputError, read_tracks
from danioflow.core.plates import STANDARD_PLATES
from danioflow.io.store import write_json
from danioflow.repertoire.derived_features import standardize_features
from danioflow.repertoire.labels import label_by_top_rank, label_windows, rename_clusters
from danioflow.repertoire.model_selection import select_repertoire
from danioflow.repertoire.report import classify_borderline
from danioflow.repertoire.sample import fit_candidates
from danioflow.repertoire.serialization import read_repertoire
from danioflow.repertoire.settings import RepertoireSettings
from danioflow.repertoire.simulate import (
    BEHAVIOURS,
    WINDOW_S,
    Behaviour,
    simulate_random_walks,
    simulate_tracks,
)
from danioflow.repertoire.simulated_study import prepare_plate, run_default_method
from danioflow.repertoire.time_budget import build_time_budget_tables

WELLS, BOUT_TYPES = STANDARD_PLATES["plate24"].wells, list(BEHAVIOURS.values())
FittedPlate = namedtuple("FittedPlate", "plan prepared truth labels repertoire")


def simulate_plate(plan, behaviours=BOUT_TYPES, seed=0, **options):
    """Return the windows, and each moving one's index in `behaviours`. `plan` is well by window."""
    plans = {
        well: [behaviours[index] for index in row] for well, row in zip(WELLS, plan, strict=False)
    }
    prepared = prepare_plate(simulate_tracks(plans, np.random.default_rng(seed), **options))
    wells = prepared.moving["animal"].astype(str).map(WELLS.index)
    return prepared, plan[wells, (prepared.moving["start_s"] / WINDOW_S).round().astype(int)]


@pytest.fixture(scope="module")
def fitted_plate():
    plan = np.random.default_rng(0).integers(-1, 4, size=(24, 20))
    prepared, truth = simulate_plate(plan, [*BOUT_TYPES, None])
    return FittedPlate(plan, prepared, truth, *run_default_method(prepared)[:2])


def test_four_simulated_behaviours_are_recovered_and_numbered_by_speed(fitted_plate):
    *_, truth, labels, repertoire = fitted_plate
    assert repertoire.labels == ["1", "2", "3", "4", "outlier"]
    assert adjusted_rand_score(truth, labels["cluster"].cat.codes.to_numpy()) > 0.9
    assert np.mean(labels["cluster"][truth == 3] == "4") > 0.95
    speeds = labels["total_distance"] / (WINDOW_S - labels["freeze_time_s"])
    assert speeds.groupby(labels["cluster"]).median()[["1", "2", "3", "4"]].is_monotonic_increasing


def test_time_budgets_are_within_one_window_of_those_simulated(fitted_plate):
    plan, prepared, _, labels, _ = fitted_plate
    clusters = labels["cluster"].array
    tables = build_time_budget_tables(prepared.windows, clusters, prepared.trials, WINDOW_S)
    wide = tables["shares"].pivot(index="animal", columns="state", values="share").loc[WELLS]
    np.testing.assert_allclose(wide.sum(axis=1), 1)
    np.testing.assert_allclose(wide["still"], (plan == -1).mean(axis=1), atol=0.051)
    np.testing.assert_allclose(wide["4"], (plan == 3).mean(axis=1), atol=0.051)
    runs = tables["ethogram"]
    assert (runs["end_s"] - runs["start_s"]).sum() == pytest.approx(plan.size * WINDOW_S)


@pytest.mark.parametrize(
    ("behaviour", "wells", "animal_log_sd"),
    [
        (Behaviour(1.5, 0.25, 0.8, 30, log_sd=0.8), 24, 0.1),
        (Behaviour(2.5, 0.2, 3.0, 40, log_sd=0.1), 24, 0.02),  # one burst in a window, or two
        (Behaviour(1.5, 0.3, 0.3, 30, log_sd=0.1), 8, 0.6),  # speed differs between larvae
    ],
)
def test_one_behaviour_gives_one_cluster(behaviour, wells, animal_log_sd):
    prepared, _ = simulate_plate(
        np.zeros((wells, 480 // wells), int), [behaviour], animal_log_sd=animal_log_sd
    )
    labels, repertoire, _ = run_default_method(prepared)
    assert (repertoire.algorithm, len(repertoire.clusters)) == (None, 1)
    assert (labels["cluster"] == "1").mean() > 0.98


def test_real_larvae_have_one_cluster_at_each_of_eight_dither_seeds(shared):
    tracks = read_tracks(shared / "data/drtracker/tidy_derived.csv", fps=25)
    tracks[["x", "y"]] /= 5.4
    prepared = prepare_plate(tracks.astype({"animal": str}))
    for seed in range(8):
        moving = prepared.moving.drop(prepared.moving.index[5 * seed])
        sample, _ = fit_candidates(moving, 7000, seed)
        repertoire, candidates = select_repertoire(moving, sample, prepared.summary, seed)
        assert candidates["apart"].max() == 1
        assert not classify_borderline(repertoire, candidates)


def test_borderline_results_occur_between_identical_and_distant_behaviours():
    rng, results = np.random.default_rng(0), []
    plan = rng.integers(2, size=(24, 15))
    for ratio in (1, *np.geomspace(1.25, 1.6, 8), 4):
        behaviours = [Behaviour(length, 0.25, 0.5, 30) for length in (1.5, 1.5 * ratio)]
        prepared, _ = simulate_plate(plan, behaviours, animal_log_sd=0)
        sample, _ = fit_candidates(prepared.moving, 7000, 1)
        repertoire, candidates = select_repertoire(prepared.moving, sample, prepared.summary, 1)
        results.append((len(repertoire.clusters), classify_borderline(repertoire, candidates)))
    assert (results[0], results[-1]) == ((1, ""), (2, ""))
    assert {(1, "more"), (2, "fewer")} & set(results)


def test_collisions_with_the_wall_form_no_cluster():
    speed, turn, probability = (np.full((24, 25), value) for value in (1.5, 3.0, 1.0))
    tracks = simulate_random_walks(speed, turn, probability, np.random.default_rng(0))
    assert len(run_default_method(prepare_plate(tracks))[1].clusters) == 1


@pytest.mark.parametrize("count", [1, 2])
def test_a_behaviour_of_only_one_larva_is_labelled_outlier(count):
    plan = np.random.default_rng(0).integers(count, size=(24, 20))
    plan[5] = 2
    prepared, truth = simulate_plate(plan, [BOUT_TYPES[0], BOUT_TYPES[1], BOUT_TYPES[3]])
    labels, repertoire, _ = run_default_method(prepared)
    assert len(repertoire.clusters) == count
    assert (labels["cluster"][truth == 2] == "outlier").all()
    assert (labels["cluster"][truth != 2] == "outlier").mean() < 0.02


def test_a_few_jumps_of_the_tracker_are_outliers():
    plans = {well: [BOUT_TYPES[0]] * 20 for well in WELLS}
    tracks = simulate_tracks(plans, np.random.default_rng(0))
    tracks.loc[(tracks["frame"] == 130) & tracks["animal"].isin(WELLS[:3]), "x"] += 60
    labels, repertoire, _ = run_default_method(prepare_plate(tracks))
    assert len(repertoire.clusters) == 1
    outliers = labels[labels["cluster"] == "outlier"]
    assert list(outliers["animal"][outliers["start_s"] == 10.4]) == WELLS[:3]


def test_a_sample_is_fitted_and_every_window_is_labelled(fitted_plate):
    prepared, truth = fitted_plate.prepared, fitted_plate.truth
    sample, _ = fit_candidates(prepared.moving, 200, seed=1)
    repertoire, _ = select_repertoire(prepared.moving, sample, prepared.summary, seed=1)
    assert repertoire.fitted_windows == 200 < len(truth)
    assert adjusted_rand_score(truth, label_windows(prepared.moving, repertoire).codes) > 0.9
    ranking = pd.DataFrame({"method": ["paper"], "algorithm": "pam", "k": 4})
    paper = label_by_top_rank(prepared.moving, sample, ranking).codes
    assert adjusted_rand_score(paper[sample.rows], sample.partitions["pam", 4]) == 1
    assert adjusted_rand_score(paper, truth) > 0.8
    neighbours = cdist(standardize_features(prepared.moving), sample.matrix).argmin(axis=1)
    np.testing.assert_array_equal(paper, paper[sample.rows[neighbours]])


def test_a_saved_repertoire_labels_another_study_at_another_frame_rate(fitted_plate, tmp_path):
    names = {"1": "scoot", "4": "=burst"}
    write_json(tmp_path / "saved.json", rename_clusters(fitted_plate.repertoire, names))
    other, truth = simulate_plate(np.tile([0, 3], (4, 10)), seed=9, fps=25)
    labels = label_windows(other.moving, read_repertoire(tmp_path / "saved.json"))
    assert np.mean(labels == np.where(truth == 0, "scoot", "=burst")) > 0.95


def test_a_damaged_repertoire_is_rejected(fitted_plate, tmp_path):
    write_json(path := tmp_path / "saved.json", fitted_plate.repertoire)
    valid = json.loads(path.read_text())
    indefinite = valid | {"clusters": [valid["clusters"][0] | {"covariance": [[-1.0] * 5] * 5}]}
    for text in ("a,b\n1,2", json.dumps(valid | {"clusters": []}), json.dumps(indefinite)):
        path.write_text(text)
        with pytest.raises(InputError, match="not a saved repertoire"):
            read_repertoire(path)


def test_names_must_be_unique_unreserved_and_of_existing_clusters(fitted_plate):
    with pytest.raises(InputError, match="cluster 7, but 4 were found"):
        rename_clusters(fitted_plate.repertoire, {"7": "ghost"})
    for names in ({"1": "Outlier"}, {"1": "a", "2": "a"}, {"1": "2"}):
        with pytest.raises(ValueError, match="cannot be named"):
            replace(RepertoireSettings(), names=names)
