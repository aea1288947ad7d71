"""From an analysis's figure and table specs to the elements of its report section."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from danioflow.report.model import ReportFigure, ReportTable
from danioflow.report.specs import FigureSpec, TableSpec

_HEADINGS = {"ci_low": "95% from", "ci_high": "to", "p_adjusted": "adjusted p"}


def build_figures(
    directory: Path, specs: Iterable[FigureSpec], details: Mapping[str, str] | None = None
) -> list[ReportFigure]:
    """Return the figures of `specs` in `directory`. `details` extend captions, by figure name."""
    return [
        ReportFigure(
            directory / spec.name, f"{spec.caption} {(details or {}).get(spec.name, '')}".strip()
        )
        for spec in specs
    ]


def build_tables(
    directory: Path,
    specs: Iterable[TableSpec],
    tables: Mapping[str, pd.DataFrame],
    views: Mapping[str, pd.DataFrame] | None = None,
    details: Mapping[str, str] | None = None,
) -> list[ReportTable]:
    """Return the tables of `specs` in `directory`, without those that have no rows.

    `tables` holds the content of each CSV file. Where the report shows only some rows, or derived
    columns, `views` holds that instead. `details` extend captions. All are keyed by table name.
    """
    elements = []
    for spec in (spec for spec in specs if len(tables[spec.name])):
        view = (views or {}).get(spec.name, tables[spec.name])
        headings = {name: name.replace("_", " ") for name in view} | _HEADINGS | dict(spec.headings)
        view = (view.filter(spec.columns) if spec.columns else view).rename(columns=headings)
        caption = f"{spec.caption} {(details or {}).get(spec.name, '')}".strip()
        path, is_collapsed = directory / f"{spec.name}.csv", len(view) > spec.max_open_rows
        elements.append(ReportTable(path, caption, tables[spec.name], view, is_collapsed))
    return elements
