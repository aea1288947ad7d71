"""The bias that an artefact leaves in each endpoint, and whether it is acceptable."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from danioflow.simulate.artefacts import Artefact
from danioflow.simulate.invariance.pipeline import GROUPS, get_withheld_reason, import_study
from danioflow.simulate.invariance.pool import Pool, is_sleep_endpoint
from danioflow.simulate.recording import ArrayRecording

MAX_BIAS_SD = 0.2
# With the sleep endpoints, these stay tested under a mild artefact.
_REQUIRED_ENDPOINTS = ("activity", "time_active", "distance", "speed", "freezing")
# By kind of artefact, what the reason for withholding a comparison must mention.
_REASON_PATTERNS = {
    "missing": "missing|gap|lost",
    "selective_loss": "missing|gap|lost",
    "jitter": "jitter|noise",
    "coordinates": "round|smooth|jitter|noise",
    "frame_rate": "frame rate|fps|frames per",
    "bin_width": "bin",
    "length": "length|duration|span",
    "timing": "bin",
    "well": "well",
    "death": "dead|death|immobil",
    "identity": "identit|swap",
    "arena": "wall|arena",
}


def is_required_endpoint(name: str) -> bool:
    """Whether `name` is a distance, activity, rest or sleep endpoint."""
    return name in _REQUIRED_ENDPOINTS or is_sleep_endpoint(name)


def list_clean_endpoints(recording: ArrayRecording) -> list[str]:
    """Return the endpoints that `recording` gives in a study of its own."""
    groups = [GROUPS[0]] * len(recording.animals)
    with import_study({"clean": recording}, {"clean": groups}) as study:
        columns = study.measure_endpoints().columns
    return list(dict.fromkeys(column.endpoint for column in columns if not column.withheld))


def assess_bias(pool: Pool, artefact: Artefact, clean_endpoints: Collection[str]) -> pd.DataFrame:
    """Return a row for each column: endpoint, control, treated, bias, se, withheld and failure.

    `control` and `treated` are means. `bias` is their difference in SDs between control animals,
    and `se` its standard error. `failure` is empty if the result is acceptable. `clean_endpoints`
    are the endpoints that the same recordings give without the artefact.
    """
    names = [column.name for column in pool.columns]
    table = compute_bias(pool.trials, names).assign(
        endpoint=[column.endpoint for column in pool.columns],
        withheld=[column.withheld for column in pool.columns],
    )
    if pool.windows is not None:
        response = compute_bias(pool.windows, ["moved", "activity"]).add_prefix("response.", axis=0)
        reason = get_withheld_reason(pool.windows)
        table = pd.concat([table, response.assign(endpoint="response", withheld=reason)])
    for name in clean_endpoints:
        is_expected = artefact.kind != "death" or is_sleep_endpoint(name)
        if is_expected and name not in table["endpoint"].array:
            table.loc[name, ["endpoint", "withheld"]] = name, ""
    # Unlike a gap in a track, a missing bin holds no evidence of what the animal did in it.
    is_unrecoverable = artefact.kind == "selective_loss" and not pool.has_tracks
    is_mild = artefact.is_mild and not is_unrecoverable
    failures = [_find_failure(row, artefact.kind, is_mild) for _, row in table.iterrows()]
    return table.assign(failure=failures).rename_axis("column")


def compute_bias(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Compare the groups' means of the columns `names`, each over the subjects with a value."""
    subjects = table.groupby(["group", "subject"], observed=True)[names].mean().astype(float)
    control, treated = (subjects.loc[group] for group in GROUPS)
    # Each subject's contribution to the error of a mean, which is 0 where it has no value.
    control_terms, treated_terms = (
        ((values - values.mean()) / values.count()).fillna(0) for values in (control, treated)
    )
    difference, sd = treated.mean() - control.mean(), control.std()
    return pd.DataFrame(
        {
            "control": control.mean(),
            "treated": treated.mean(),
            "bias": (difference / sd).mask(difference == 0, 0.0),
            "se": np.sqrt(((treated_terms - control_terms) ** 2).sum()) / sd,
        }
    )


def is_inconclusive(table: pd.DataFrame) -> bool:
    """Whether `table` of `assess_bias` exceeds MAX_BIAS_SD, but by under two standard errors."""
    biased = table[table["failure"] == "biased"]
    return len(biased) > 0 and bool((biased["bias"].abs() - 2 * biased["se"] < MAX_BIAS_SD).all())


def _find_failure(row: pd.Series, kind: str, is_mild: bool) -> str:
    if row["withheld"] or pd.isna(row["bias"]):
        if is_mild and is_required_endpoint(row["endpoint"]):
            return "must stay tested"
        if row["withheld"] and not re.search(_REASON_PATTERNS[kind], row["withheld"], re.I):
            return "the reason does not name the artefact"
        return ""
    return "biased" if abs(row["bias"]) >= MAX_BIAS_SD else ""
