"""A dose series, from a table of endpoints to its potencies and curves."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import asdict, replace
from scipy import special

from danioflow.dose.doses import parse_doses
from danioflow.dose.effects import DoseEffects, estimate_dose_effects
from danioflow.dose.potency import (
    Benchmark,
    Potency,
    build_dose_grid,
    estimate_benchmark,
    fit_potency,
)
from danioflow.dose.settings import MIN_DOSE_COUNT, DoseSettings
from danioflow.dose.summary import DoseSummary
from danioflow.dose.trend import select_dosed_animals
from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.family import select_columns
from danioflow.endpoints.settings import EndpointSettings
from danioflow.stats.fdr import ALPHA
from danioflow.stats.groups import group_by_finite_rows, split_by_second_factor
from danioflow.stats.outliers import describe_outliers, replace_outliers
from danioflow.study.summary import SelectionSummary

POTENCY_COLUMNS = (
    *("endpoint", "within", "shape", "p_adjusted", "ec50", "ec50_low", "ec50_high", "bmc"),
    *("bmc_low", "bmc_high", "benchmark", "control", "effect", "slope", "peak_dose", "note"),
)
CURVE_COLUMNS = (
    *("endpoint", "within", "kind", "dose", "value", "ci_low", "ci_high", "recording", "animal"),
    *("winsorized", "unit", "units"),
)
POOR_FIT = "The curve misses some doses by more than chance: look at the figure."
NO_RESPONSE, NOT_TESTED, NO_CURVE = "no response", "not tested", "no curve"

type Fit = tuple[dict[str, Any], list[dict[str, Any]]]  # a row of potency.csv, blocks of curves.csv


def summarize_series(
    trials: pd.DataFrame,
    columns: Sequence[EndpointColumn],
    summary: SelectionSummary,
    settings: DoseSettings,
) -> DoseSummary:
    """Extend a selection's `summary` with its doses, and the `columns` that `settings` request.

    Single periods, such as dark_2, are included only on request: so many tests would cost power.
    """
    columns = [
        column
        for column in columns
        if settings.phases or not column.phase.pooled or column.name in settings.endpoints
    ]
    columns = select_columns(
        trials, columns, EndpointSettings(endpoints=settings.endpoints, phases=settings.phases)
    )
    doses = parse_doses(summary.order, summary.reference, settings)
    return DoseSummary(
        **asdict(replace(summary, reference=doses.control, notes=(*summary.notes, *doses.notes))),
        doses=doses.values,
        unit=doses.unit,
        units={column.name: column.unit.symbol for column in columns},
        labels={column.name: column.label for column in columns},
        withheld={column.name: column.withheld for column in columns if column.withheld},
    )


def add_doses(animals: pd.DataFrame, doses: Mapping[str, float]) -> pd.DataFrame:
    """Add the column `dose` from the `doses` of each group, and order the groups by it."""
    order = dict.fromkeys([*doses, *animals["group"].cat.categories])
    return animals.assign(
        dose=animals["group"].astype(object).map(doses).astype(float),
        group=animals["group"].cat.set_categories(list(order)),
    )


def fit_series(
    animals: pd.DataFrame, tests: pd.DataFrame, settings: DoseSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return potency.csv and curves.csv. Only endpoints that respond in `tests` get a curve."""
    tests = tests[tests["test"].isin(["trend", "dose"])]
    min_p = tests.groupby(["endpoint", "within"], sort=False)["p_adjusted"].min()
    trend_notes = tests[tests["test"] == "trend"].set_index(["endpoint", "within"])["note"]
    rows, points, animals = {}, {}, animals.reset_index(drop=True)
    winsorized, outliers = replace_outliers(animals, list(min_p.index.unique("endpoint")))
    for level, series in split_by_second_factor(winsorized):
        endpoints = [endpoint for endpoint, within in min_p.index if within == level]
        for has_value, names in group_by_finite_rows(series, endpoints):
            table, note = select_dosed_animals(series, has_value)
            identifiers = dict(table.filter(["dose", "recording", "animal"]).items())
            fits = None if note else _iter_fits(table, min_p[:, level][names], settings)
            for name in names:
                row, blocks = next(fits) if fits else ({"shape": NOT_TESTED, "note": note}, [])
                labels = {"endpoint": name, "within": level}
                if row["shape"] == NOT_TESTED and trend_notes[name, level]:
                    row["note"] = trend_notes[name, level]
                rows[name, level] = labels | row | {"p_adjusted": min_p[name, level]}
                flagged = [x for x in outliers if x.endpoint == name and x.row in table.index]
                if (sentence := describe_outliers([x.name for x in flagged])) not in row["note"]:
                    rows[name, level]["note"] = f"{row['note']} {sentence}".strip()
                values = {
                    "value": animals.loc[table.index, name],
                    "winsorized": table[name][[x.row for x in flagged]],
                }
                blocks = [identifiers | {"kind": "animal"} | values, *blocks]
                points[name, level] = [pd.DataFrame(block | labels) for block in blocks]
    potency = pd.DataFrame([rows[key] for key in min_p.index], columns=POTENCY_COLUMNS)
    curves = pd.concat(block for key in min_p.index for block in points[key])
    return potency, curves.reindex(columns=CURVE_COLUMNS)


def _iter_fits(table: pd.DataFrame, min_p: pd.Series, settings: DoseSettings) -> Iterator[Fit]:
    """Fit the endpoints in `min_p`, which the same animals have, so that they share a design."""
    names = list(min_p.index)
    effects = estimate_dose_effects(table[names].to_numpy(float), table)
    used = table[effects.design.is_used]
    controls = used[used["dose"] == effects.doses[0]].groupby("individual", observed=True)
    control_values, plates = controls[names].mean().to_numpy(float), controls["plate"].first()
    margins = _compute_margins(effects)
    for index, (p, values) in enumerate(zip(min_p, control_values.T, strict=True)):
        benchmark = estimate_benchmark(values, plates, settings)
        yield _fit_endpoint(
            effects.select_endpoint(index), values.mean(), margins[:, index], benchmark, p
        )


def _fit_endpoint(
    effects: DoseEffects, control_mean: float, margin: np.ndarray, benchmark: Benchmark, p: float
) -> Fit:
    means = control_mean + np.append(0, effects.differences[:, 0])
    blocks = [
        {
            "kind": "mean",
            "dose": effects.doses,
            "value": means,
            "ci_low": means - margin,
            "ci_high": means + margin,
            "unit": effects.design.unit,
            "units": effects.counts,
        }
    ]
    row = {"control": control_mean, "benchmark": benchmark.size}
    note = effects.note or "The values do not vary within doses." * (not effects.residuals.any())
    if np.isnan(p):
        return row | {"shape": NOT_TESTED, "note": note or "No dose could be tested."}, blocks
    if p >= ALPHA:
        return row | {"shape": NO_RESPONSE, "note": ""}, blocks
    if note or len(effects.doses) < MIN_DOSE_COUNT:
        note = note or f"A curve needs the control and {MIN_DOSE_COUNT - 1} doses."
        return row | {"shape": NO_CURVE, "note": note}, blocks
    if not (potency := fit_potency(effects, benchmark)):
        return row | {"shape": NO_CURVE, "note": "No curve fits better than a flat line."}, blocks

    doses = build_dose_grid(effects.doses, 100)
    residuals = means - np.append(0, potency.curve.predict(effects.doses)[0])
    intercept = np.average(residuals, weights=effects.counts)
    curve = intercept + np.append(0, potency.curve.predict(doses)[0])
    blocks.append({"kind": "curve", "dose": doses, "value": curve})
    return row | _describe_potency(potency, effects.doses[1], effects.doses[-1], benchmark), blocks


def _compute_margins(effects: DoseEffects) -> np.ndarray:
    """Return half the 95% interval of each difference from the control, by dose and endpoint."""
    margins = np.full((len(effects.doses), effects.differences.shape[1]), np.nan)
    for dose, contrast in enumerate(() if effects.note else np.eye(len(margins) - 1), 1):
        variances, df = effects.compute_variance(contrast)
        margins[dose] = special.stdtrit(df, 0.975) * np.sqrt(variances)
    return margins


def _describe_potency(
    potency: Potency, lowest: float, highest: float, benchmark: Benchmark
) -> dict[str, Any]:
    """Return the cells of potency.csv, for treated doses from `lowest` to `highest`.

    A potency far outside those doses is an extrapolation, so only its limits are given.
    """
    row: dict[str, Any] = {
        "shape": potency.shape,
        "effect": potency.effect,
        "slope": np.exp(potency.curve.shapes[0, 1]),
        "peak_dose": potency.peak_dose,
    }
    notes = ["The response does not clearly level off."] if np.isinf(potency.ec50.high) else []
    for name, subject, (value, low, high) in (
        ("ec50", "The EC50", potency.ec50),
        ("bmc", "The benchmark concentration", potency.bmc),
    ):
        low = highest if low == np.inf else low  # no curve in the confidence region reaches it
        if (low, high) == (0, np.inf):
            value = np.nan
            notes.append(f"{subject} cannot be estimated from these doses.")
        elif value > highest:
            value, verb = np.nan, "lies" if low >= highest else "may lie"
            notes.append(f"{subject} {verb} above the highest dose.")
        elif value < lowest:
            value = value if value >= lowest / 3 else np.nan
            verb = "lies" if high <= lowest else "may lie"
            notes.append(f"{subject} {verb} below the lowest dose.")
        row |= {name: value, f"{name}_low": low, f"{name}_high": high}
    if not benchmark.size:
        notes.append(
            "The controls give a benchmark response of 0, so there is no concentration for it."
        )
    return row | {"note": " ".join(notes + [POOR_FIT] * potency.is_poor_fit)}
