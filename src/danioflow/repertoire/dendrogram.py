"""The top of the UPGMA tree, as the coordinates of a dendrogram."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import dendrogram

from danioflow.repertoire.candidates import renumber_by_size
from danioflow.repertoire.clusterers.upgma import cut_linkage

_MAX_BRANCHES = 60
_DEFAULT_K = 4  # the paper's result
_COLUMNS = ["left", "right", "left_height", "right_height", "height", "windows", "cluster"]


def build_dendrogram_table(linkage: np.ndarray, ranking: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each top merge of `linkage`, then one for each branch below those.

    A branch has its `windows` count and its `cluster`, at the k of the best UPGMA candidate in the
    paper's `ranking`, or at k = 4 if there is none.
    """
    if not len(linkage):
        return pd.DataFrame(columns=_COLUMNS)
    size = len(linkage) + 1
    ranked_ks = ranking.query("method == 'paper' and algorithm == 'upgma'")["k"]
    k = min(int(next(iter(ranked_ks), _DEFAULT_K)), size)
    labels = renumber_by_size(cut_linkage(linkage, [k])[k])
    layout = dendrogram(linkage, p=min(_MAX_BRANCHES, size), truncate_mode="lastp", no_plot=True)
    rows = [
        {"left": x[0], "right": x[3], "left_height": y[0], "right_height": y[3], "height": y[1]}
        for x, y in zip(layout["icoord"], layout["dcoord"], strict=True)
    ]
    for index, node in enumerate(layout["leaves"]):
        window_count = 1 if node < size else linkage[node - size, 3]
        while node >= size:  # descend to any window of the branch
            node = int(linkage[node - size, 0])
        edges = {"left": 10 * index, "right": 10 * index + 10}  # scipy's scale
        rows.append(edges | {"windows": window_count, "cluster": labels[node] + 1})
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"windows": "Int64", "cluster": "Int64"})
