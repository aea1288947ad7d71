"""Result tables as CSV, in which labels stay text."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

# Text that a spreadsheet would evaluate, except genotypes such as +/- and signed numbers.
_FORMULA = re.compile(r"(?![+\-/ ]+$)(?![+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$)[=+\-@\t\r]")
_LABEL_COLUMNS = (
    *("recording", "animal", "individual", "plate", "vessel", "well", "clutch", "group", "second"),
    *("a", "b", "within", "minus_within", "method", "term", "unit", "design", "note", "left_out"),
    *("endpoint", "definition", "source", "target", "block", "heterogeneity_factor", "outliers"),
)


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write `table` to `path`, with an apostrophe before each label that looks like a formula."""
    text = table.select_dtypes(exclude=["number", "bool"])
    escaped = table.assign(**{name: _map_labels(text[name], _escape_formula) for name in text})
    escaped.rename(columns=_escape_formula).to_csv(path, index=False, lineterminator="\n")


def write_tables(tables: Mapping[str, pd.DataFrame], paths: Mapping[str, str | Path]) -> None:
    """Write each of `tables` to the entry of `paths` with the same key."""
    for name, table in tables.items():
        write_csv(table, paths[name])


def read_csv(path: str | Path, labels: Iterable[str] = ()) -> pd.DataFrame:
    """Return the result table at `path`, with the apostrophes of `write_csv` removed.

    The standard label columns and those in `labels` are read as text, so NA and 0.10 are preserved.
    """
    names = {*_LABEL_COLUMNS, *labels}
    table = pd.read_csv(path, dtype=dict.fromkeys(names, str), keep_default_na=False, na_values="")
    label_columns = [name for name in table if name in names]
    table = table.assign(
        **{name: _map_labels(table[name].fillna(""), _unescape_formula) for name in label_columns}
    )
    return table.rename(columns=_unescape_formula)


def is_formula(label: str) -> bool:
    """Whether a spreadsheet would evaluate `label` as a formula."""
    return bool(_FORMULA.match(label))


def _map_labels(column: pd.Series, function: object) -> pd.Series:
    """Apply `function` once to each distinct value of `column`."""
    return column.astype("category").map(function, na_action="ignore").astype(object)


def _escape_formula(label: object) -> object:
    return f"'{label}" if isinstance(label, str) and is_formula(label) else label


def _unescape_formula(label: str) -> str:
    return label[1:] if label.startswith("'") and is_formula(label[1:]) else label
