"""Each animal's response as endpoints, which depend on neither its group nor the model."""

import pandas as pd

from danioflow.response.summary import ResponseSummary
from danioflow.study.model import Selection


def compute_response_endpoints(
    windows: pd.DataFrame, selection: Selection, summary: ResponseSummary
) -> pd.DataFrame:
    """Return a row for each animal of `windows` and endpoint, with its unit and definition.

    If `selection` compares events, each level of those gets separate endpoints.
    """
    roles = [r for r in ("group", "second") if selection.columns.get(r) in selection.event_columns]
    measures = {
        "moved": (100.0 * windows["moved"], "% of bins", "Bins with movement"),
        "amount": (windows["activity"], summary.activity_unit, "Mean activity"),
    }
    if summary.baseline_s:
        measures["change"] = (
            windows["activity"] - windows["baseline"],
            summary.activity_unit,
            f"Mean activity, less that of the {summary.baseline_s:g} s before,",
        )
    keys = [windows[key] for key in ("recording", "animal", *roles)]
    tables = []
    for name, (values, unit, description) in measures.items():
        means = values.groupby(keys, observed=True).mean().dropna().reset_index(name="value")
        labels = [[str(label) for label in row] for row in means[roles].to_numpy()]
        window = f"{description} in the {summary.window_s:g} s"
        after = f"after {' or '.join(summary.stimuli)}" if summary.stimuli else "window"
        tables.append(
            means.assign(
                endpoint=["_".join([name, *event_labels]) for event_labels in labels],
                unit=unit,
                definition=[
                    f"{window} after each event of {', '.join(event_labels)}."
                    if event_labels
                    else f"{window} {after}."
                    for event_labels in labels
                ],
            )
        )
    return pd.concat(tables)[["recording", "animal", "endpoint", "value", "unit", "definition"]]
