"""The report section of a states analysis."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from danioflow.io.store import read_json
from danioflow.motion.swap_settings import describe_swap_method, describe_swap_note
from danioflow.report.builders import build_figures, build_tables
from danioflow.report.model import (
    Section,
    describe_exclusions,
    describe_reference_and_unit,
    describe_untested,
    format_covariates,
    format_estimate,
    format_number,
    format_p_value,
    format_test_units,
    limit_findings,
    limit_notes,
    select_excluded,
)
from danioflow.report.pair_notes import describe_test_notes
from danioflow.states.outputs import FIGURES, TABLES
from danioflow.states.settings import MIN_CLUSTER_COUNT, StatesSettings
from danioflow.states.summary import STATE_NAMES, SelectedModel, StatesSummary
from danioflow.stats.fdr import ALPHA
from danioflow.tables import read_csv

_REFERENCE = (
    "Bode NWF, Seitz MJ (2018). Using hidden Markov models to characterise intermittent social "
    "behaviour in fish shoals. The Science of Nature 105:7. doi:10.1007/s00114-017-1534-9"
)


def build_section(directory: Path, settings: StatesSettings) -> Section:
    """Return the section for the results in `directory`, which were computed with `settings`."""
    summary = read_json(directory / "summary.json", StatesSummary)
    selected = read_json(directory / "choice.json", SelectedModel)
    tables = {spec.name: read_csv(directory / f"{spec.name}.csv") for spec in TABLES}
    models, contrasts = tables["models"], tables["contrasts"]
    findings = [
        _describe_states(tables["parameters"], models, selected, summary),
        *_describe_social_test(tables["tests"], models),
        *limit_findings(list(_describe_contrasts(contrasts, summary)), "contrasts"),
        *describe_reference_and_unit(summary, contrasts),
    ]
    notes = [
        describe_exclusions(tables["animals"]),
        *summary.notes,
        describe_swap_note(summary.swap_fraction),
        *models["note"],
        *tables["tests"]["note"],
        *(f"At {row.step_s:g} s: {row.note}" for row in tables["steps"].itertuples() if row.note),
        *_iter_warnings(directory, models, selected.model, settings),
        *contrasts.drop_duplicates(["a", "b"])["design"],
        *describe_test_notes(contrasts, contrasts["endpoint"]),
        *_describe_censored_dwells(read_csv(directory / "endpoints.csv")),
    ]
    is_empty = {"permutations": not summary.social, "occupancy": selected.model == 1}
    figures = [spec for spec in FIGURES if not is_empty.get(spec.name)]
    details = {"distributions": f"The states are those of model {selected.model}."}
    views = {name: table.loc[:, (table != "").any()] for name, table in tables.items()}
    views["models"] = models.assign(converged=models["converged"].map({True: "yes", False: "no"}))
    views["animals"] = select_excluded(tables["animals"])
    return Section(
        f"States: {directory.name}",
        findings,
        limit_notes(notes),
        build_figures(directory, figures, details),
        build_tables(directory, TABLES, tables, views),
        _describe_methods(settings, summary, selected, tables),
        [_REFERENCE],
    )


def _describe_states(
    parameters: pd.DataFrame, models: pd.DataFrame, selected: SelectedModel, summary: StatesSummary
) -> str:
    """Return the finding about the speeds of the fast and slow states."""
    if selected.model == 1:
        if not models["converged"].iloc[1]:
            return "No states can be reported, because their model did not converge."
        return (
            "One distribution describes the speeds: there is no evidence of fast and slow states."
        )
    estimates = parameters[parameters["model"] == selected.model].set_index("parameter")

    def describe_speed(state: int) -> str:
        if (zero_mass := selected.parameters.get(f"zero_{state}", 0)) > 0.9995:
            return "motionless"
        mean = format_estimate(*estimates.loc[f"mean_{state}", ["estimate", "ci_low", "ci_high"]])
        prefix = f"motionless in {zero_mass:.1%} of steps, else " if zero_mass >= 0.005 else ""
        return f"{prefix}mean speed in {summary.speed_unit}: {mean}"

    return (
        f"The animals switch between a fast state ({describe_speed(1)}) and a slow one "
        f"({describe_speed(2)})."
    )


def _describe_social_test(tests: pd.DataFrame, models: pd.DataFrame) -> Iterator[str]:
    """Yield the finding of the default permutation test, if there is one."""
    for test in tests[tests["method"] == "default"].itertuples():
        if pd.isna(test.p):
            yield "The social state cannot be tested, because a model did not converge."
        elif test.p < ALPHA and models["aic"].argmin() == 2:
            yield (
                "At times they match their nearest neighbour's speed: this social state lowers the "
                f"AIC by {format_number(test.delta_aic)}, more than it does with the neighbour "
                f"shifted in time ({format_p_value(test.p)})."
            )
        else:
            yield (
                f"There is no evidence of a social state (gain in AIC "
                f"{format_number(test.delta_aic)}; "
                f"{format_p_value(test.p)} against neighbours shifted in time)."
            )


def _describe_contrasts(contrasts: pd.DataFrame, summary: StatesSummary) -> Iterator[str]:
    """Yield the findings about pairs of groups, then those about significant interactions."""
    for pair, rows in contrasts[contrasts["within"] == ""].groupby(["a", "b"], sort=False):
        a, b = map(summary.format_group, pair)
        if rows["p"].isna().all():
            yield describe_untested(a, b, rows)
        elif len(significant := rows[rows["p_adjusted"] < ALPHA]):
            clauses = (_describe_difference(row) for _, row in significant.iterrows())
            yield f"Against {b}, {a} {'; '.join(clauses)}."
        elif pair[1] == summary.reference:
            yield f"{a} and {b} do not differ significantly in the time spent in any state."
    interactions = contrasts[(contrasts["minus_within"] != "") & (contrasts["p_adjusted"] < ALPHA)]
    for row in interactions.sort_values("p_adjusted").drop_duplicates(["a", "b"]).itertuples():
        yield (
            f"How {row.a} differs from {row.b} in {row.endpoint} depends on "
            f"{summary.second_factor} ({row.within} against {row.minus_within}; adjusted "
            f"{format_p_value(row.p_adjusted)})."
        )


def _describe_difference(row: pd.Series) -> str:
    """Return the predicate of a sentence about one `row` of the contrasts."""
    measure, state = row.endpoint.split("_")[:2]
    effect, unit = {
        "share": (f"spends {'more' if row.estimate > 0 else 'less'} of its time", ""),
        "dwell": (f"stays {'longer' if row.estimate > 0 else 'more briefly'}", " in seconds"),
    }[measure]
    return (
        f"{effect} in the {state} state (difference{unit} "
        f"{format_estimate(row.estimate, row.ci_low, row.ci_high)}, adjusted "
        f"{format_p_value(row.p_adjusted)})"
    )


def _describe_censored_dwells(endpoints: pd.DataFrame) -> Iterator[str]:
    """Yield a note for each state in which some animals of `endpoints` have no dwell time."""
    for name, count in endpoints.loc[endpoints["value"].isna(), "endpoint"].value_counts().items():
        yield (
            f"The dwell time in the {str(name).split('_')[1]} state has no value in {count} of the "
            "animals, which were not seen to leave it."
        )


def _iter_warnings(
    directory: Path, models: pd.DataFrame, model: int, settings: StatesSettings
) -> Iterator[str]:
    """Yield a note for each sign that the fit of the reported `model` is unreliable."""
    if model > 1 and models["starts_agreeing"].iloc[model - 1] < 2:
        yield (
            f"Only one of {settings.starts} starts reached model {model}'s best fit, so a better "
            "one may exist; raise `starts`."
        )
    if count := int((~read_csv(directory / "robustness.csv")["converged"]).sum()):
        yield f"{count} of {settings.refits} refits without 30% of the speeds did not converge."
    distributions = read_csv(directory / "distributions.csv").query("step_s == step_s.iloc[0]")
    for state in STATE_NAMES[model]:
        if state not in set(distributions["state"]):
            yield f"No step of the Viterbi path is in the {state} state."


def _describe_methods(
    settings: StatesSettings,
    summary: StatesSummary,
    selected: SelectedModel,
    tables: dict[str, pd.DataFrame],
) -> str:
    """Return the methods paragraph, with the settings that were used."""
    zeros = ", with a point mass at zero" * ("zero_1" in selected.parameters)
    text = (
        f"Speeds over steps of {summary.step_s:.3g} s (n = {summary.speeds:,}) were fitted by "
        f"maximum likelihood with gamma distributions{zeros} (after Bode and Seitz 2018): one for "
        "all speeds (model 1), and a hidden Markov model with a fast and a slow state (model 2), "
        f"from {settings.starts} starting points. Tracking gaps of up to {settings.max_gap_s:g} s "
        "were interpolated; the Markov chain restarted for each animal and after any "
        f"other gap. Confidence intervals are Wald intervals, and with {MIN_CLUSTER_COUNT} or "
        "more shoals or animals no narrower than the cluster-robust ones."
    )
    if summary.social or summary.swap_fraction:
        text += f" {describe_swap_method(settings.trust_identities, summary.swap_fraction)}"
    if summary.social:
        lag = f" {settings.lag_steps * summary.step_s:.3g} s earlier" * (settings.lag_steps > 0)
        text += (
            f" Model 3 added a state whose mean is the nearest neighbour's speed{lag}, and at "
            f"least {format_number(tables['models']['floor'].iloc[2])} {summary.speed_unit}. Its "
            f"gain in AIC was tested against {settings.permutations} refits with the animals' "
            "tracks "
            "shifted circularly in time within each trial, with p = (b + 1)/(B + 1)."
        )
    text += f" The states reported are those of model {selected.model}."
    if summary.jitter_speed:
        text += (
            f" In decoding, speeds of up to {format_number(summary.jitter_speed)} "
            f"{summary.speed_unit}, which jitter can cause, were treated as censored."
        )
    if units := format_test_units(tables["contrasts"]):
        text += (
            " Each animal's proportion of time and dwell time came from its state probabilities, "
            f"and groups were compared in pairs with the {units} as the "
            f"unit{format_covariates(settings.covariates)}. P-values are two-sided, and adjusted "
            "over all pairs and measures by the Benjamini-Hochberg procedure."
        )
    return text
