"""Assign every moving window to a cluster, by the default method and by the paper's."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from msgspec.structs import replace
from sklearn.metrics import pairwise_distances_argmin
from threadpoolctl import threadpool_limits

from danioflow.core.errors import InputError, format_list
from danioflow.io.store import TrackLoader
from danioflow.repertoire.candidates import renumber_by_size
from danioflow.repertoire.cluster_model import ClusterModel
from danioflow.repertoire.constants import WINDOW_KEYS
from danioflow.repertoire.derived_features import derive_features, standardize_features
from danioflow.repertoire.descriptions import build_clusters_table, compute_profiles
from danioflow.repertoire.examples import extract_example_tracks
from danioflow.repertoire.sample import Sample
from danioflow.repertoire.serialization import Repertoire


def build_label_tables(
    moving: pd.DataFrame,
    repertoire: Repertoire,
    sample: Sample,
    ranking: pd.DataFrame,
    wells: pd.DataFrame,
    read_tracks: TrackLoader,
) -> dict[str, pd.DataFrame]:
    """Label the `moving` windows by both methods, and return the resulting tables by name."""
    labels, paper = label_windows(moving, repertoire), label_by_top_rank(moving, sample, ranking)
    examples, paper_examples = extract_example_tracks(
        moving, [labels, paper], wells, read_tracks, repertoire.window_s
    )
    return {
        "labels": moving[WINDOW_KEYS].assign(cluster=labels, paper_cluster=paper),
        "clusters": build_clusters_table(moving, labels, repertoire),
        "profiles": compute_profiles(moving, labels),
        "examples": examples,
        "paper_clusters": paper.value_counts().rename_axis("cluster").reset_index(name="windows"),
        "paper_examples": paper_examples,
    }


def rename_clusters(repertoire: Repertoire, names: Mapping[str, str]) -> Repertoire:
    """Return `repertoire` with new cluster `names`, which are keyed by cluster number."""
    clusters = {str(number): cluster for number, cluster in enumerate(repertoire.clusters, 1)}
    if unknown := sorted(names.keys() - clusters.keys()):
        raise InputError(
            f"`names` has cluster {format_list(unknown)}, but {len(clusters)} were found; remove "
            "`names`, look at the clusters of this run, and name them again"
        )
    clusters |= {number: replace(clusters[number], name=name) for number, name in names.items()}
    if len({cluster.name for cluster in clusters.values()}) < len(clusters):
        raise InputError("`names` repeats a name that the saved repertoire has; choose another")
    return replace(repertoire, clusters=tuple(clusters.values()))


def label_windows(moving: pd.DataFrame, repertoire: Repertoire) -> pd.Categorical:
    """Return the name of each `moving` window's cluster in `repertoire`, or `outlier`."""
    names = repertoire.labels
    if moving.empty:
        return pd.Categorical([], names)
    components = [(c.weight, c.mean, c.covariance) for c in repertoire.clusters]
    model = ClusterModel(*map(np.array, zip(*components, strict=True)))
    labels = model.predict(derive_features(moving, repertoire.window_s, repertoire.step_s))
    return pd.Categorical.from_codes(labels % len(names), names)  # OUTLIER_LABEL is the last


def label_by_top_rank(
    moving: pd.DataFrame, sample: Sample, ranking: pd.DataFrame
) -> pd.Categorical:
    """Return each window's cluster in the paper's top candidate of `ranking`, the largest as 1.

    A window outside `sample` takes the label of its nearest neighbour within it. Labels are
    missing if the paper's method ranks no candidate.
    """
    labels, ranks = np.full(len(moving), -1), ranking[ranking["method"] == "paper"]
    if ranks.empty:
        return pd.Categorical.from_codes(labels, [])
    algorithm, k = ranks[["algorithm", "k"]].iloc[0]
    labels[sample.rows] = renumber_by_size(sample.partitions[algorithm, k])
    if (is_unsampled := labels < 0).any():
        with threadpool_limits(1):  # which of two tied neighbours is found depends on the threads
            z_scores = standardize_features(moving)[is_unsampled]
            neighbours = pairwise_distances_argmin(z_scores, sample.matrix)
        labels[is_unsampled] = labels[sample.rows[neighbours]]
    return pd.Categorical.from_codes(labels, [str(number) for number in range(1, k + 1)])
