"""The notes of a table of tests, each with the pairs and the endpoint that it holds for."""

from collections.abc import Iterator

import pandas as pd

from danioflow.report.model import group_pair_notes


def describe_test_notes(tests: pd.DataFrame, labels: pd.Series) -> Iterator[str]:
    """Yield the notes of `tests`. One that not all endpoints share is preceded by its `labels`."""
    comparisons = tests.groupby(["a", "b", "within", "minus_within"], dropna=False)
    is_shared = comparisons["note"].transform("nunique") == 1
    yield from group_pair_notes(tests.assign(note=tests["note"].where(is_shared, "")))
    for label, rows in tests.assign(note=tests["note"].mask(is_shared, "")).groupby(labels):
        yield from (f"For {label}: {note}" for note in group_pair_notes(rows))
