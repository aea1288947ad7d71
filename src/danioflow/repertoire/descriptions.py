"""Descriptive tables: feature histograms, cluster profiles and a text summary of each cluster."""

import numpy as np
import pandas as pd

from danioflow.repertoire.constants import FEATURES, OUTLIER
from danioflow.repertoire.derived_features import standardize_features
from danioflow.repertoire.serialization import Repertoire

_BIN_COUNT = 30
_NOTABLE_RATIO = 1.4  # of a cluster's median to that of all moving windows, or the inverse


def compute_distributions(moving: pd.DataFrame) -> pd.DataFrame:
    """Return each feature's histogram over the `moving` windows, raw and binomially smoothed."""
    tables = []
    for feature in FEATURES:
        counts, edges = np.histogram(moving[feature].to_numpy(float).round(6), _BIN_COUNT)
        smoothed = np.convolve(np.pad(counts, 2, "symmetric"), [1, 4, 6, 4, 1], "valid") / 16
        columns = {"from": edges[:-1], "to": edges[1:], "windows": counts, "smoothed": smoothed}
        tables.append(pd.DataFrame({"feature": feature} | columns))
    return pd.concat(tables, ignore_index=True)


def compute_profiles(moving: pd.DataFrame, labels: pd.Categorical) -> pd.DataFrame:
    """Return the quartiles, mean and mean z-score of each feature in each cluster of `labels`."""
    rows, features, z_scores = [], moving[list(FEATURES)].to_numpy(), standardize_features(moving)
    for cluster in labels.remove_unused_categories().categories:
        mask = labels == cluster
        quartiles = np.quantile(features[mask], [0.5, 0.25, 0.75], axis=0)
        columns = FEATURES, *quartiles, features[mask].mean(axis=0), z_scores[mask].mean(axis=0)
        rows += [(cluster, *values) for values in zip(*columns, strict=True)]
    names = ["cluster", "feature", "median", "q25", "q75", "mean", "mean_z"]
    return pd.DataFrame(rows, columns=names)


def build_clusters_table(
    moving: pd.DataFrame, labels: pd.Categorical, repertoire: Repertoire
) -> pd.DataFrame:
    """Return the size, recovery and description of each cluster of `labels`, and of outliers."""
    moving_s = (repertoire.window_s - moving["freeze_time_s"]).clip(repertoire.step_s)
    metrics = moving[["moves", "total_turn_deg", "meander"]].assign(
        speed=moving["total_distance"] / moving_s,
        moving_fraction=moving_s / repertoire.window_s,
        inner_fraction=moving["inner_time_s"] / repertoire.window_s,
        has_burst=moving["burst_distance"] > 0,
    )
    recoveries = {cluster.name: cluster.recovery for cluster in repertoire.clusters}
    rows, overall_medians = [], metrics.median()
    for number, name in enumerate(labels.categories, 1):
        mask = labels == name
        rows.append(
            {
                "cluster": name,
                "number": None if name == OUTLIER else number,
                "windows": mask.sum(),
                "share_of_moving": mask.sum() / max(len(mask), 1),
                "animals": moving.loc[mask, "individual"].nunique(),
                "recovery": recoveries.get(name),
                "description": _describe_cluster(
                    name, metrics[mask], overall_medians, repertoire.unit
                ),
            }
        )
    return pd.DataFrame(rows).astype({"number": "Int64"})


def _describe_cluster(
    name: str, metrics: pd.DataFrame, overall_medians: pd.Series, unit: str
) -> str:
    if name == OUTLIER:
        return "Windows far from every cluster: rare behaviour, or faults of tracking."
    if metrics.empty:
        return "Not seen here."
    medians, inner = metrics.median(), metrics["inner_fraction"].mean()

    def select_phrase(metric: str, low: str, high: str) -> str:
        if medians[metric] > _NOTABLE_RATIO * overall_medians[metric]:
            return high
        return low if medians[metric] * _NOTABLE_RATIO < overall_medians[metric] else ""

    moves = medians["moves"]
    if medians["moving_fraction"] > 0.85:
        pattern = "continuous swimming"
    else:
        pattern = "moves between long stops" if moves <= 2 else "repeated moves"
    pattern = (select_phrase("speed", "slow ", "fast ") + pattern).capitalize()
    path = select_phrase("meander", ", on a straight course", ", with much turning")
    zone = ", near the wall" if inner < 0.25 else ", away from the wall" if inner > 0.75 else ""
    return (
        f"{pattern}{path}{zone}. Typically {moves:.0f} move{'s' * (round(moves) != 1)} at "
        f"{medians['speed']:.3g} {unit}/s, for {medians['moving_fraction']:.0%} of the window, "
        f"turning {medians['total_turn_deg']:,.0f}° in all. "
        f"There is a burst in {metrics['has_burst'].mean():.0%} of these windows."
    )
