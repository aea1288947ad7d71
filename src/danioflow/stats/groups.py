"""Pairwise comparisons of groups in any numeric columns of a table of animals."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations

import numpy as np
import pandas as pd

from danioflow.stats.cells import Cells, build_cells
from danioflow.stats.compare import Difference, estimate_contrast
from danioflow.stats.design import NOT_COMPARED, get_factor_column, infer_design
from danioflow.stats.effect_size import EFFECT_COLUMNS
from danioflow.stats.fdr import ALPHA
from danioflow.stats.outliers import Outlier, describe_outliers, replace_outliers
from danioflow.stats.results import Labels, TestResult, tabulate_results
from danioflow.stats.settings import COVARIATE_PREFIX

COLUMNS = (
    *("a", "b", "within", "minus_within", "endpoint", "estimate", "se", "ci_low", "ci_high"),
    *("p", "p_adjusted", "df", "unit", "n_a", "n_b", "design", "note", *EFFECT_COLUMNS),
    *("sd", "sd_df", "outliers", "heterogeneity_factor", "heterogeneity_p"),
    "heterogeneity_p_adjusted",
)
_NO_VALUE_NOTE = "No animal of one group has a value."
NO_COMMON_LEVEL_NOTE = "The groups are confounded with the second factor: no level of it has both."

type Pairs = Sequence[tuple[str, str]]  # each is (a, b), for a minus b


@dataclass(frozen=True)
class Comparison:
    """Differences between `cells` of `animals`, to be tested in any of its numeric columns.

    The contrast is the mean of the differences, or in an interaction the first minus the second.
    """

    labels: Labels
    animals: pd.DataFrame
    cells: Cells
    differences: Sequence[tuple[int, int]]  # each is the code of a cell and of the one subtracted

    @property
    def is_compared(self) -> np.ndarray:
        """The mask of the rows of `animals` that are in the contrast."""
        return np.isin(self.cells.codes, self.differences)

    def estimate_difference(self, columns: Sequence[str]) -> Difference | None:
        """Return the contrast in `columns`, among the rows in which all of them are finite.

        Return None if one of the groups has no such row.
        """
        values, codes = self.animals[list(columns)].to_numpy(float), self.cells.codes
        is_used = np.isfinite(values).all(axis=1) & self.is_compared
        if not (differences := self._find_complete_differences(is_used)):
            return None
        is_interaction = bool(self.labels.minus_within)
        is_used &= np.isin(codes, differences)
        sides = 1 + np.sign(self._build_contrast(differences)).astype(int)
        design = infer_design(
            self.animals, np.where(is_used, sides[codes], NOT_COMPARED), is_interaction
        )
        contrast = self._build_contrast(self._find_complete_differences(design.is_used))
        return estimate_contrast(
            values,
            self.animals,
            design,
            codes,
            contrast,
            get_covariates(self.animals),
            is_interaction=is_interaction,
        )

    def compute_tests(
        self, endpoints: Sequence[str], outliers: Sequence[Outlier] = ()
    ) -> list[TestResult]:
        """Return a t test for each column in `endpoints`, in that order.

        `outliers` are the values that were winsorised in `animals`, for the notes.
        """
        results = {}
        for _, names in group_by_finite_rows(self.animals, endpoints):
            difference = self.estimate_difference(names)
            for index, name in enumerate(names):
                labels = replace(self.labels, endpoint=name)
                results[name] = (
                    difference.compute_test(index, labels)
                    if difference
                    else TestResult(
                        labels, note=_NO_VALUE_NOTE if self.differences else NO_COMMON_LEVEL_NOTE
                    )
                )
                if difference:
                    results[name] = flag_outliers(results[name], outliers, difference.is_used)
        return [results[name] for name in endpoints]

    def _find_complete_differences(self, is_used: np.ndarray) -> list[tuple[int, int]]:
        """Return the differences whose cells both have a row in the mask `is_used`."""
        present = set(np.unique(self.cells.codes[is_used]).tolist())
        complete = [cells for cells in self.differences if present.issuperset(cells)]
        return [] if self.labels.minus_within and len(complete) < 2 else complete

    def _build_contrast(self, differences: Sequence[tuple[int, int]]) -> np.ndarray:
        """Return the coefficient of each cell in the contrast of `differences`."""
        contrast = np.zeros(len(self.cells.labels))
        for index, (first, second) in enumerate(differences):
            weight = (-1) ** index if self.labels.minus_within else 1 / len(differences)
            contrast[[first, second]] += weight, -weight
        return contrast


def flag_outliers(
    result: TestResult, outliers: Sequence[Outlier], is_used: np.ndarray
) -> TestResult:
    """Return `result` with a note on the `outliers` of its endpoint in the rows of `is_used`."""
    endpoint = result.labels.endpoint
    if not (names := [x.name for x in outliers if x.endpoint == endpoint and is_used[x.row]]):
        return result
    note = f"{result.note} {describe_outliers(names)}".strip()
    return replace(result, outliers=", ".join(names), note=note)


def compare_groups(
    animals: pd.DataFrame,
    endpoints: Sequence[str],
    reference_only: bool = False,
    pairs: Pairs | None = None,
) -> pd.DataFrame:
    """Return a minus b for every pair of groups and each column in `endpoints`, as one family.

    `animals` is a selection's table of trials with the endpoints joined on. An animal whose
    value is NaN is not in that test. With a second factor, rows with `within` follow: the pair
    within that level, or that difference minus the one within `minus_within`. `reference_only`
    keeps only the pairs that include the reference group, and `pairs` only those listed.
    """
    results = iter_group_tests(animals, endpoints, Labels(), reference_only, pairs)
    return tabulate_results(results, COLUMNS)


def iter_group_tests(
    animals: pd.DataFrame,
    endpoints: Sequence[str],
    labels: Labels,
    reference_only: bool = False,
    pairs: Pairs | None = None,
) -> Iterator[TestResult]:
    """Yield the results that `compare_groups` tabulates, with their labels added to `labels`."""
    animals, outliers = replace_outliers(animals, endpoints)
    pairs = list_pairs(animals["group"], reference_only) if pairs is None else pairs
    for comparison in _iter_comparisons(animals, labels, pairs):
        yield from comparison.compute_tests(endpoints, outliers)


def compare_within_blocks(
    animals: pd.DataFrame,
    endpoints: Sequence[str],
    factor: str,
    pairs: Pairs,
    exempt: Collection[str] = (),
) -> pd.DataFrame:
    """Return the rows of `compare_groups` for each level of `factor` alone, named in `block`.

    `factor` is plate, tank or clutch. A level has rows only for the pairs that it can estimate.
    Outliers are winsorised among all `animals`, except in the endpoints in `exempt`.
    """
    animals = replace_outliers(animals, endpoints, exempt)[0]
    blocks, results = [], []
    for block, rows in animals.groupby(get_factor_column(animals, factor), observed=True):
        for comparison in _iter_comparisons(rows, Labels(), pairs):
            tests = [x for x in comparison.compute_tests(endpoints) if np.isfinite(x.estimate)]
            blocks += [block] * len(tests)
            results += tests
    return tabulate_results(results, ("block", *COLUMNS)).assign(block=blocks)


def describe_designs(animals: pd.DataFrame) -> list[TestResult]:
    """Return the unit, counts and design of each group in `animals` against the reference.

    No endpoint is needed. A result has a note if the design allows no p-value.
    """
    animals, pairs = animals.assign(constant=0.0), list_pairs(animals["group"], True)
    return [
        replace(difference.base_result, labels=comparison.labels)
        if (difference := comparison.estimate_difference(["constant"]))
        else TestResult(comparison.labels, n_a=0, n_b=0, note=NO_COMMON_LEVEL_NOTE)
        for comparison in iter_main_comparisons(animals, Labels(), pairs)
    ]


def _iter_comparisons(animals: pd.DataFrame, labels: Labels, pairs: Pairs) -> Iterable[Comparison]:
    return chain(
        iter_main_comparisons(animals, labels, pairs),
        iter_crossed_comparisons(animals, labels, pairs),
    )


def iter_main_comparisons(
    animals: pd.DataFrame, labels: Labels, pairs: Pairs | None = None
) -> Iterator[Comparison]:
    """Yield `pairs` of groups, or all pairs, averaged over the levels of any second factor.

    The groups' names are added to `labels`.
    """
    cells = build_cells(animals)
    for a, b in list_pairs(animals["group"]) if pairs is None else pairs:
        differences = list(cells.find_differences(a, b).values())
        yield Comparison(replace(labels, a=a, b=b), animals, cells, differences)


def iter_crossed_comparisons(
    animals: pd.DataFrame, labels: Labels, pairs: Pairs | None = None
) -> Iterator[Comparison]:
    """Yield `pairs`, or all pairs, within each level of the second factor, then the interactions.

    The names of the groups and levels are added to `labels`. Without a second factor, yield none.
    """
    if "second" not in animals:
        return
    cells = build_cells(animals)
    for a, b in list_pairs(animals["group"]) if pairs is None else pairs:
        differences, pair_labels = cells.find_differences(a, b), replace(labels, a=a, b=b)
        for level, difference in differences.items():
            yield Comparison(replace(pair_labels, within=level), animals, cells, [difference])
        for other_level, level in combinations(differences, 2):
            yield Comparison(
                replace(pair_labels, within=level, minus_within=other_level),
                animals,
                cells,
                [differences[level], differences[other_level]],
            )


def split_by_second_factor(animals: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each level of the second factor with its rows of `animals`; without one, "" and all.

    A level that holds only the reference, such as a vehicle, joins each level that lacks it.
    """
    cells = build_cells(animals)
    for level, codes in cells.by_level.items():
        rows = animals[np.isin(cells.codes, list(codes.values()))]
        yield level, rows.drop(columns="second", errors="ignore")


def share_reference(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the rows of a shared reference repeated in each level of `second`."""
    if "second" not in table:
        return table
    levels = [rows.assign(second=level) for level, rows in split_by_second_factor(table)]
    return pd.concat(levels, ignore_index=True)[table.columns]


def estimate_replicates(
    animals: pd.DataFrame, tests: pd.DataFrame, exempt: Collection[str] = ()
) -> pd.DataFrame:
    """Return each replicate's own estimate, for the rows of `tests` whose replicates disagree.

    The columns, and `exempt`, are those of `compare_within_blocks`. The factor is in
    `heterogeneity_factor`.
    """
    keys = list(tests.filter(["a", "b", "within", "minus_within", "endpoint"]))
    tables = [compare_within_blocks(animals[:0], [], "plate", pairs=[])]
    disagreeing = tests[tests["heterogeneity_p_adjusted"] < ALPHA]
    for (factor, a, b), rows in disagreeing.groupby(["heterogeneity_factor", "a", "b"], sort=False):
        table = compare_within_blocks(
            animals, list(rows["endpoint"].unique()), factor, [(a, b)], exempt
        )
        table = table if "within" in keys else table[table["within"] == ""]
        tables.append(rows[keys].merge(table).assign(heterogeneity_factor=factor))
    return pd.concat(tables[1:] or tables, ignore_index=True)


def group_by_finite_rows(
    table: pd.DataFrame, endpoints: Sequence[str]
) -> Iterator[tuple[np.ndarray, list[str]]]:
    """Yield each distinct mask of finite rows in `table`, with the `endpoints` that have it.

    Endpoints with the same mask share a design, which is then inferred only once.
    """
    names_by_mask = defaultdict(list)
    is_finite = np.isfinite(table[list(endpoints)].to_numpy(float))
    for endpoint, mask in zip(endpoints, is_finite.T, strict=True):
        names_by_mask[mask.tobytes()].append(endpoint)
    return ((np.frombuffer(key, bool), names) for key, names in names_by_mask.items())


def list_pairs(groups: pd.Series, reference_only: bool = False) -> list[tuple[str, str]]:
    """Return (a, b) for all pairs of categories that occur in `groups`.

    The first is the reference, and is always b. `reference_only` keeps only its pairs.
    """
    names = groups.cat.remove_unused_categories().cat.categories
    return [(a, b) for b, a in combinations(names, 2) if b == names[0] or not reference_only]


def get_covariates(table: pd.DataFrame, *extra_columns: str) -> pd.DataFrame:
    """Return the covariate columns of `table`, followed by those of `extra_columns` that it has."""
    names = [name for name in table if name.startswith(COVARIATE_PREFIX)]
    return table[names + [name for name in extra_columns if name in table]]
