"""The findings of an analysis of endpoints, as sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from danioflow.core.errors import format_list
from danioflow.endpoints.columns import ALL_TIME, EndpointColumn
from danioflow.endpoints.duplicates import Finding, group_findings, sort_by_evidence
from danioflow.endpoints.replicates import COMPARISON_KEYS
from danioflow.endpoints.scales import is_log_ratio
from danioflow.report.model import (
    MAX_FINDINGS,
    describe_untested,
    format_number,
    format_p_value,
    limit_findings,
)
from danioflow.stats.design import UNIT_PLURALS
from danioflow.stats.fdr import ALPHA
from danioflow.study.summary import SelectionSummary

_MAX_DETAILED_ENDPOINTS = 5  # in one sentence
_MAX_NAMED_BLOCKS = 4  # of more, a sentence gives the two extremes


@dataclass(frozen=True)
class FindingWriter:
    """Writes sentences on the result `tables`. `columns` are by name, in the tables' units."""

    tables: Mapping[str, pd.DataFrame]
    columns: Mapping[str, EndpointColumn]
    summary: SelectionSummary

    def list_findings(self) -> list[str]:
        """Return the pairs that differ, disagreeing replicates, other pairs, then interactions.

        A significant interaction comes first, since an average over the levels then misleads.
        """
        tests = self.tables["comparisons"]
        if tests.empty:
            return limit_findings(self._describe_means(), "means")
        differences, others = [], []
        main_tests = tests[tests["within"] == ""]
        averaged = f", averaged over {self.summary.second_factor}" * (len(main_tests) < len(tests))
        for (a, b), rows in main_tests.groupby(["a", "b"], sort=False):
            a, b = map(self.summary.format_group, (a, b))
            significant, count = rows[rows["p_adjusted"] < ALPHA], int(rows["p"].count())
            if len(significant):
                differences.append(
                    f"Against {b}, {a} differs in {len(significant)} of {count} tests{averaged}: "
                    f"{self._describe_differences(significant)}"
                )
            elif count:
                others.append(
                    f"No difference is shown between {a} and {b} in {count} "
                    f"test{'s' * (count > 1)}{averaged}."
                )
            else:
                is_withheld = [bool(self.columns[name].withheld) for name in rows["endpoint"]]
                others.append(describe_untested(a, b, rows.iloc[np.argsort(is_withheld)]))
        overall = limit_findings(
            [*differences, *self._iter_disagreements(), *others], "comparisons"
        )
        crossed = limit_findings(list(self._iter_crossed_findings()), "comparisons")
        factorial = list(self._iter_factorial_findings())
        if ((tests["minus_within"] != "") & (tests["p_adjusted"] < ALPHA)).any():
            return [*crossed, *factorial, *overall]
        return [*overall, *factorial, *crossed]

    def _describe_differences(self, tests: pd.DataFrame) -> str:
        """Describe the significant `tests` of one contrast, with the clearest in detail.

        A pooled difference is no finding where the replicates disagree in direction.
        """
        tests = sort_by_evidence(tests, self.columns).assign(is_ratio=is_log_ratio(tests))
        is_opposite = np.array(
            [self._get_blocks(row)["opposite"].any() for row in tests.itertuples()]
        )
        clauses, remainder = list[str](), list[str]()
        for finding in group_findings(tests[~is_opposite], self.columns):
            row, qualifiers = finding.row, self._iter_qualifiers(finding)
            label = "the difference in " * bool(row.minus_within) + self.columns[row.endpoint].label
            direction = _format_direction(row)
            if len(clauses) < _MAX_DETAILED_ENDPOINTS:
                details = "; ".join([self._format_difference(row), *qualifiers])
                clauses.append(f"{label} is {direction} ({details})")
            else:
                remainder.append(f"{label} ({'; '.join([direction, *qualifiers])})")
        clauses += [f"and also {', '.join(remainder)}"] * bool(remainder)
        if len(opposite := tests[is_opposite]):
            labels = [self.columns[name].label for name in opposite["endpoint"]]
            factor = UNIT_PLURALS[opposite["heterogeneity_factor"].iloc[0]]
            clauses.append(
                f"for {format_list(labels, 4)}, the {factor} disagree in direction, so the pooled "
                "difference is no general effect"
            )
        caveats = (
            f" For {format_list((self.columns[name].label for name in names), 6)}: {caveat}"
            for caveat, names in tests.groupby("caveat", sort=False)["endpoint"]
            if caveat
        )
        return f"{'; '.join(clauses)}.{''.join(caveats)}"

    def _format_difference(self, row: Any) -> str:
        size = self._format_estimate(row.estimate, row, row.is_ratio)
        name = "ratio" if row.is_ratio else "difference"
        return f"{name} {size}, adjusted {format_p_value(row.p_adjusted)}"

    def _iter_qualifiers(self, finding: Finding) -> Iterator[str]:
        row = finding.row
        if len(blocks := self._get_blocks(row)):
            factor = UNIT_PLURALS[row.heterogeneity_factor]
            yield f"the {factor} disagree in size: {self._format_blocks(blocks)}"
        factorial = self.tables["factorial"]
        interactions = factorial[
            (factorial["test"] == "interaction") & (factorial["p_adjusted"] < ALPHA)
        ]
        if not row.within and row.endpoint in set(interactions["endpoint"]):
            yield f"depends on {self.summary.second_factor}"
        if row.caveat:
            yield "driven by terminal immobility"
        if finding.other_phases:
            yield "also " + " and ".join(each.phrase or "overall" for each in finding.other_phases)
        if finding.duplicates:
            yield "the same finding as " + " and ".join(
                f"{_format_direction(each)} {self.columns[each.endpoint].label}"
                for each in finding.duplicates
            )

    def _format_estimate(self, estimate: float, row: Any, is_ratio: bool = False) -> str:
        numbers = np.array([estimate, row.ci_low, row.ci_high], float)
        centre, low, high = map(format_number, (np.exp(numbers) if is_ratio else numbers).tolist())
        suffix = "" if is_ratio else self.columns[row.endpoint].unit.suffix
        return centre + suffix + f", 95% CI {low} to {high}" * bool(row.ci_low < row.ci_high)

    def _get_blocks(self, row: Any) -> pd.DataFrame:
        """Return the blocks' own estimates for the test `row`, if they disagree."""
        table = self.tables["replicates"]
        if row.minus_within:
            return table.iloc[:0]
        is_match = (table[COMPARISON_KEYS] == [getattr(row, key) for key in COMPARISON_KEYS]).all(
            axis=1
        )
        return table[is_match & (table["block"] != "")]

    def _format_blocks(self, blocks: pd.DataFrame) -> str:
        """Name each of `blocks` with its estimate, or the two extremes if there are many."""
        is_ratio = is_log_ratio(blocks).all()
        estimates = np.exp(blocks["estimate"]) if is_ratio else blocks["estimate"]
        texts = [
            (estimate, f"{format_number(estimate)} in {block}")
            for estimate, block in zip(estimates.tolist(), blocks["block"], strict=True)
        ]
        if len(texts) <= _MAX_NAMED_BLOCKS:
            return ", ".join(text for _, text in texts)
        return f"from {min(texts)[1]} to {max(texts)[1]}"

    def _iter_disagreements(self) -> Iterator[str]:
        """Yield a sentence for each contrast on which plates or clutches disagree."""
        table = self.tables["replicates"]
        # A disagreement over all levels of the second factor is not repeated for each level.
        is_overall = table["within"] == ""
        has_overall = is_overall.groupby([table[key] for key in ("a", "b", "endpoint")]).transform(
            "any"
        )
        contrasts = table[(table["block"] != "") & (is_overall | ~has_overall)].groupby(
            ["a", "b", "within", "heterogeneity_factor"], sort=False
        )
        for (a, b, level, factor), rows in contrasts:
            endpoints = [blocks for _, blocks in rows.groupby("endpoint", sort=False)]
            clauses = []
            for blocks in endpoints[:_MAX_DETAILED_ENDPOINTS]:
                first = blocks.iloc[0]
                column = self.columns[first["endpoint"]]
                measure = (
                    "ratio" if is_log_ratio(blocks).all() else f"difference{_format_unit(column)}"
                )
                kind = "opposite directions" if first["opposite"] else "different sizes"
                clauses.append(
                    f"{kind} for {column.label} ({measure}: {self._format_blocks(blocks)}; "
                    f"adjusted {format_p_value(first['heterogeneity_p_adjusted'])})"
                )
            if (remainder := len(endpoints) - len(clauses)) > 0:
                clauses.append(f"the table of replicates has {remainder} more")
            a, b = map(self.summary.format_group, (a, b))
            within = f" within {self.summary.second_factor} {level}" * bool(level)
            yield (
                f"The {UNIT_PLURALS[factor]} disagree beyond chance on how {a} differs from "
                f"{b}{within}: {'; '.join(clauses)}."
            )

    def _iter_factorial_findings(self) -> Iterator[str]:
        """Yield a sentence for each main effect and for the interaction."""
        for (test, term), rows in self.tables["factorial"].groupby(["test", "term"], sort=False):
            factors = f"{self.summary.compare} by {self.summary.second_factor}"
            subject = (
                f"{factors} interaction" if test == "interaction" else f"main effect of {term}"
            )
            significant = sort_by_evidence(rows[rows["p_adjusted"] < ALPHA], self.columns)
            if not (count := int(rows["p"].count())):
                yield f"The {subject} cannot be tested. {rows['note'].iloc[0]}"
            elif significant.empty:
                yield f"No {subject} is shown in {count} test{'s' * (count > 1)}."
            else:
                row = next(significant.itertuples())
                yield (
                    f"The {subject} is significant in {len(significant)} of {count} tests, most "
                    f"clearly for {self.columns[row.endpoint].label} "
                    f"(F({format_number(row.df_effect)}, {format_number(row.df)}) = "
                    f"{format_number(row.f)}, adjusted {format_p_value(row.p_adjusted)})."
                )

    def _iter_crossed_findings(self) -> Iterator[str]:
        """Yield the differences between, and then within, the levels of the second factor."""
        factor = self.summary.second_factor
        tests = self.tables["comparisons"]
        significant = tests[(tests["p_adjusted"] < ALPHA) & (tests["within"] != "")]
        significant = significant.iloc[np.argsort(significant["minus_within"] == "", kind="stable")]
        for (other, level, *pair), rows in significant.groupby(
            ["minus_within", "within", "a", "b"], sort=False
        ):
            a, b = map(self.summary.format_group, pair)
            subject = (
                f"How {a} differs from {b} depends on {factor} ({level} against {other})"
                if other
                else f"Within {factor} {level}, {a} differs from {b}"
            )
            yield f"{subject}: {self._describe_differences(rows)}"

    def _describe_means(self) -> list[str]:
        """Return the findings of an analysis with a single group."""
        groups = self.tables["groups"].dropna(subset="mean")
        if groups.empty:
            return ["No endpoint can be described."]
        if "second" not in groups:
            return [f"The means of {self._format_means(groups)}."]
        return [
            f"For {self.summary.second_factor} {level}, the means of {self._format_means(rows)}."
            for level, rows in groups.groupby("second", sort=False)
        ]

    def _format_means(self, groups: pd.DataFrame) -> str:
        overall = groups[groups["phase"] == ALL_TIME.name]
        rows = (overall if len(overall) else groups).drop_duplicates("endpoint")
        animal_count, unit, count = rows.loc[rows["animals"].idxmax(), ["animals", "unit", "units"]]
        sample = f"{animal_count} animal{'s' * int(animal_count > 1)}"
        if unit != "animal":
            sample += f" in {count} {UNIT_PLURALS[unit] if count > 1 else unit}"
        means = (
            f"{self.columns[row.endpoint].label} {self._format_estimate(row.mean, row)}"
            + f" (in {row.animals} of them)" * int(row.animals < animal_count)
            for row in rows.head(MAX_FINDINGS).itertuples()
        )
        return f"{sample}: {'; '.join(means)}"


def _format_direction(row: Any) -> str:
    return "higher" if row.estimate > 0 else "lower"


def _format_unit(column: EndpointColumn) -> str:
    return f" in{column.unit.suffix}" * bool(column.unit.suffix)
