"""Group means and intervals, adjusted by the model that compares the groups."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from danioflow.stats.design import NOT_COMPARED, Design, encode_levels, infer_design
from danioflow.stats.groups import get_covariates, group_by_finite_rows, split_by_second_factor
from danioflow.stats.model import build_model
from danioflow.stats.outliers import replace_outliers

_STATISTICS = ("mean", "se", "df", "unit", "units", "animals")


def estimate_group_means(
    animals: pd.DataFrame, endpoints: Sequence[str], exempt: Collection[str] = ()
) -> pd.DataFrame:
    """Return each group's mean in `endpoints` with its 95% interval, in each level of `second`.

    Means are adjusted for the blocks, covariates and positions of the tests, so that for two groups
    their difference is the test's estimate. `units` and `animals` count what the test uses. A group
    that shares no block with the others gets its unadjusted mean. Outliers are winsorised, except
    in the endpoints in `exempt`.
    """
    animals, rows = replace_outliers(animals, endpoints, exempt)[0], []
    for level, table in split_by_second_factor(animals):
        groups = table["group"].cat.remove_unused_categories().array
        means: dict[tuple[int, str], list] = {}
        for is_finite, names in group_by_finite_rows(table, endpoints):
            codes = np.where(is_finite, groups.codes, NOT_COMPARED)
            for code, columns in _iter_means(table, table[names].to_numpy(float), codes):
                means |= {(code, name): row for name, *row in zip(names, *columns, strict=True)}
        rows += [
            (group, level, name, *means.get((code, name), (np.nan, np.nan, np.nan, "", 0, 0)))
            for code, group in enumerate(groups.categories)
            for name in endpoints
        ]
    table = pd.DataFrame(rows, columns=["group", "second", "endpoint", *_STATISTICS])
    mean, se, df = table[["mean", "se", "df"]].to_numpy(float).T
    margin = special.stdtrit(df, 0.975) * se
    table.insert(5, "ci_low", mean - margin)
    table.insert(6, "ci_high", mean + margin)
    return table if "second" in animals else table.drop(columns="second")


def _iter_means(
    animals: pd.DataFrame, values: np.ndarray, groups: np.ndarray
) -> Iterator[tuple[int, list[Iterable]]]:
    """Yield each code in `groups` with its `_STATISTICS`, each for all columns of `values`."""
    codes = np.unique(groups[groups != NOT_COMPARED])
    if not len(codes):
        return
    design = (
        infer_design(animals, groups) if len(codes) > 1 else _infer_single_group(animals, groups)
    )
    used_codes, used_levels = np.unique(groups[design.is_used], return_inverse=True)
    levels, centred = np.zeros(len(groups), int), np.eye(len(used_codes)) - 1 / len(used_codes)
    levels[design.is_used] = used_levels
    model = build_model(animals, design, levels, centred, get_covariates(animals))
    regression = model.regression
    if not regression.is_estimable(centred):
        # The groups form sets that share no block, such as a line with controls of its own.
        gram = regression.level_transform / np.linalg.norm(regression.level_transform, axis=0)
        is_linked = np.abs(np.eye(len(gram)) - gram @ gram.T)[0] > 1e-6
        is_linked = is_linked if 1 < is_linked.sum() < len(gram) else np.arange(len(gram)) == 0
        in_first_set = np.isin(groups, used_codes[is_linked])
        for mask in (in_first_set, ~in_first_set):
            yield from _iter_means(animals, values, np.where(mask, groups, NOT_COMPARED))
        return

    fit, cell_count, width = model.fit(values), len(regression.first_rows), values.shape[1]
    fractions = np.bincount(used_levels[regression.first_rows]) / cell_count
    individuals = encode_levels(animals["individual"])[design.is_used]
    for level, code in enumerate(used_codes):
        weights = regression.compute_weights(np.eye(len(used_codes))[level] - fractions)
        mean, se, df, _ = fit.estimate(weights + 1 / cell_count)
        counts = [len(np.unique(x[used_levels == level])) for x in (design.units, individuals)]
        se = se if counts[0] > 1 else np.full(width, np.nan)
        yield code, [mean, se, df, *([x] * width for x in (design.unit, *counts))]
    yield from _iter_means(
        animals, values, np.where(np.isin(groups, used_codes), NOT_COMPARED, groups)
    )


def _infer_single_group(animals: pd.DataFrame, groups: np.ndarray) -> Design:
    """Return the design of the one group in `groups`. The fish of a tank are never independent."""
    design = infer_design(animals.drop(columns="clutch", errors="ignore"), groups)
    if design.unit == "tank":
        return design
    units = encode_levels(encode_levels(animals["individual"])[design.is_used])
    return replace(design, unit="animal", units=units, clusters=units)
