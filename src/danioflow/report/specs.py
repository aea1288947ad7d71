"""The figures and tables that an analysis declares, in the `outputs` module of its package.

The rules, the report and the workbook all take an output's name and caption from here. Planning
imports this module, so it needs no numerical library.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

MAX_OPEN_ROWS = 15  # the `TableSpec.max_open_rows` of the analyses' main tables


@dataclass(frozen=True)
class FigureSpec:
    """A figure, saved as NAME.pdf, NAME.svg and NAME.png, with its data in NAME.csv."""

    name: str
    caption: str  # true of every study; a report section can append details


@dataclass(frozen=True)
class TableSpec:
    """A table, saved as NAME.csv. The workbook has all of it, and the report shows `columns`."""

    name: str
    caption: str
    columns: tuple[str, ...] = ()  # empty for all
    headings: Mapping[str, str] = field(default_factory=dict)  # display headings, by column
    max_open_rows: int = 0  # the report collapses a longer table


ACTIVITY_TRACE = FigureSpec(
    "trace", "Mean activity over the whole recordings, with dark periods shaded."
)
