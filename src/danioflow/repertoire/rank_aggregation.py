"""One ranking from seven: the weighted Spearman footrule of Pihur, Datta and Datta (2007)."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from danioflow.repertoire.constants import LARGER_IS_BETTER, MEASURES, format_candidate
from danioflow.repertoire.serialization import Repertoire

_TOP_COUNT = 3
_MIN_RANKED_K = 3  # the paper ranks no candidate with two clusters
_PAPER_SOLVER = "cross-entropy"
# The defaults of R's RankAggreg.
_ELITE_FRACTION, _SMOOTHING, _MAX_STALLED_ITERATIONS, _MAX_ITERATIONS = 0.1, 0.25, 7, 1000


class Footrule[T: Hashable]:
    """The mean weighted distance from a ranking of `length` items to the heads of `rankings`.

    `values` holds the measure's value for each item of each ranking, best first. The distance is a
    constant plus a cost for each item at its position.
    """

    def __init__(
        self, rankings: Sequence[Sequence[T]], values: Sequence[Sequence[float]], length: int
    ) -> None:
        self.items = list(dict.fromkeys(item for ranking in rankings for item in ranking[:length]))
        self.costs, self.constant = np.zeros((len(self.items), length)), 0.0
        positions = np.arange(length)
        for ranking, ranking_values in zip(rankings, values, strict=True):
            weights = _compute_weights(np.array(ranking_values[:length], float))
            unmatched_costs = (length - positions) * weights  # of an item in only one ranking
            costs = np.tile(unmatched_costs, (len(self.items), 1))
            for j, item in enumerate(ranking[:length]):
                shift_costs = np.abs(positions - j) * np.abs(weights - weights[j])
                costs[self.items.index(item)] = shift_costs - unmatched_costs[j]
            self.costs += costs / len(rankings)
            self.constant += unmatched_costs.sum() / len(rankings)

    def evaluate(self, ranking: Sequence[T]) -> float:
        """Return the distance of `ranking`."""
        indices = [self.items.index(item) for item in ranking]
        return float(self.constant + self.costs[indices, np.arange(len(indices))].sum())

    def solve_exactly(self) -> list[T]:
        """Return the ranking with the minimum distance, as a linear assignment."""
        return [self.items[index] for index in linear_sum_assignment(self.costs.T)[1]]

    def solve_by_cross_entropy(self, rng: np.random.Generator) -> list[T]:
        """Return the best ranking of the paper's cross-entropy search, which no library has.

        Each iteration samples rankings, and shifts the probabilities towards the best tenth.
        """
        count, length = self.costs.shape
        probabilities = np.full((count, length), 1 / count)
        best, min_cost, stalled_count = np.arange(length), np.inf, 0
        for _ in range(_MAX_ITERATIONS):
            rankings = _sample_rankings(probabilities, max(10 * count * length, 500), rng)
            costs = self.costs[rankings, np.arange(length)].sum(axis=1)
            elite = rankings[np.argsort(costs, kind="stable")[: int(_ELITE_FRACTION * len(costs))]]
            probabilities += _SMOOTHING * (np.eye(count)[elite].mean(axis=0).T - probabilities)
            stalled_count += 1
            if costs.min() < min_cost - 1e-12:
                best, min_cost, stalled_count = elite[0], costs.min(), 0
            # With tied optima, the probabilities never concentrate on one ranking.
            is_concentrated = probabilities.max(axis=0).min() > 0.5
            if stalled_count >= _MAX_STALLED_ITERATIONS * (1 if is_concentrated else 5):
                break
        return [self.items[index] for index in best]


def _sample_rankings(probabilities: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` rankings without repeated items, from item-by-position `probabilities`."""
    item_count, length = probabilities.shape
    rankings, is_available = np.empty((count, length), int), np.ones((count, item_count))
    for position in range(length):
        totals = (is_available * (probabilities[:, position] + 1e-12)).cumsum(axis=1)
        rankings[:, position] = (totals > rng.random((count, 1)) * totals[:, -1:]).argmax(axis=1)
        is_available[np.arange(count), rankings[:, position]] = 0
    return rankings


def _compute_weights(values: np.ndarray) -> np.ndarray:
    """Rescale sorted `values` linearly, from 1 for the first to 0 for the last."""
    if np.isinf(values).any():  # the Dunn index of clusters with diameter 0
        values = np.isinf(values).astype(float)
    value_range = values[0] - values[-1]
    return (values - values[-1]) / value_range if value_range else np.zeros(len(values))


def _rank_by_measure(validation: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return each measure's rows of `validation` that have a value, best first."""
    return {
        measure: validation[validation["measure"] == measure]
        .dropna(subset="value")
        .sort_values("value", ascending=measure not in LARGER_IS_BETTER, kind="stable")
        for measure in MEASURES
    }


def aggregate_ranks(validation: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return the top three candidates of the `validation` table, by each of the two solvers."""
    by_measure = _rank_by_measure(validation[validation["k"] >= _MIN_RANKED_K])
    rows = []
    if tables := [table for table in by_measure.values() if len(table)]:
        footrule = Footrule(
            [list(zip(table["algorithm"], table["k"], strict=True)) for table in tables],
            [table["value"].tolist() for table in tables],
            min(_TOP_COUNT, *map(len, tables)),
        )
        rows = [
            (solver, rank, *candidate, footrule.evaluate(ranking))
            for solver, ranking in (
                (_PAPER_SOLVER, footrule.solve_by_cross_entropy(rng)),
                ("exact", footrule.solve_exactly()),
            )
            for rank, candidate in enumerate(ranking, 1)
        ]
    return pd.DataFrame(rows, columns=["solver", "rank", "algorithm", "k", "footrule"])


def build_ranking_table(aggregation: pd.DataFrame, repertoire: Repertoire) -> pd.DataFrame:
    """Return the candidate of `repertoire` (`none` if it has one cluster), then the paper's."""
    rows = [
        ("default", 1, repertoire.algorithm or "none", repertoire.k or 1, len(repertoire.clusters))
    ]
    paper = aggregation[aggregation["solver"] == _PAPER_SOLVER]
    rows += [("paper", row.rank, row.algorithm, row.k, row.k) for row in paper.itertuples()]
    return pd.DataFrame(rows, columns=["method", "rank", "algorithm", "k", "clusters"])


def build_top_ranked_table(validation: pd.DataFrame) -> pd.DataFrame:
    """Return the paper's Table I: the top three candidates of `validation` by each measure."""
    columns = [f"rank_{rank}" for rank in range(1, _TOP_COUNT + 1)]
    rows = [
        {"measure": MEASURES[measure]}
        | {
            column: format_candidate(row.algorithm, row.k)
            for column, row in zip(columns, table.itertuples(), strict=False)
        }
        for measure, table in _rank_by_measure(validation).items()
    ]
    return pd.DataFrame(rows, columns=["measure", *columns])
