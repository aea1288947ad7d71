"""The analyses of a first config, chosen from the factors of the drafted sheets."""

import re
from collections.abc import Mapping, Sequence

from danioflow.core.errors import InputError
from danioflow.core.label_words import is_vehicle
from danioflow.dose.doses import list_compound_columns, parse_doses
from danioflow.dose.settings import MIN_DOSE_COUNT, DoseSettings
from danioflow.study.selection import MAX_GROUPS

_COMMON_FACTOR_PREFIXES = ("geno", "treat", "condition", "group", "strain", "dose", "conc")
_DOSE_COLUMN = re.compile(r"dose|dosage|conc")
_BLOCK_COLUMN = re.compile(r"clutch|plate|batch|date|rep(licate)?(\b|_)|(row|col(umn)?|sex)$")

type Rows = Sequence[Mapping[str, str]]  # the non-empty factor cells of each animal


def draft_analyses(rows: Rows, sections: Sequence[str]) -> dict[str, dict[str, object]]:
    """Return the settings of an analysis for each of `sections`, and for any dose series."""
    names = dict.fromkeys(key for row in rows for key in row)
    columns = [key for key in names if 1 < len(_list_labels(rows, key)) <= MAX_GROUPS]
    common = [
        key for prefix in _COMMON_FACTOR_PREFIXES for key in columns if key.startswith(prefix)
    ]
    compare = next(iter(common or columns), "")
    analyses: dict[str, dict[str, object]] = {
        section: {"compare": compare} if compare else {} for section in sections
    }
    for column in [*filter(_DOSE_COLUMN.search, columns), compare]:
        if not (doses := _parse_series(rows, column)):
            continue
        series: dict[str, object] = {"compare": column}
        treated = [row for row in rows if doses.get(row.get(column, ""))]
        others = [key for key in names if key != column]
        crossed = _list_crossed_columns(treated, column, others)
        if not crossed and 0 not in doses.values():
            # The vehicle is named in the column of compounds only.
            crossed = [key for key in others if any(map(is_vehicle, _list_labels(rows, key)))]
        if crossed:
            series["second_factor"] = crossed[0]
        if compare == column or compare in list_compound_columns(treated, column):
            analyses = dict.fromkeys(sections, series)
        return analyses | {"dose": series}
    return analyses


def _list_labels(rows: Rows, column: str) -> set[str]:
    return {row[column] for row in rows if column in row}


def _parse_series(rows: Rows, column: str) -> dict[str, float]:
    """Return the dose of each label of `column`, or nothing unless they are a series from 0."""
    try:
        doses = parse_doses(list(_list_labels(rows, column)), "", DoseSettings()).values
    except InputError:
        return {}
    has_control = 0 in doses.values() or any(
        is_vehicle(cell) for row in rows if column not in row for cell in row.values()
    )
    return doses if has_control and len({0, *doses.values()}) >= MIN_DOSE_COUNT else {}


def _list_crossed_columns(treated: Rows, dose_column: str, columns: Sequence[str]) -> list[str]:
    """Return the `columns` that divide the `treated` animals into series, compounds first."""
    crossed = list_compound_columns(treated, dose_column)
    for column in columns:
        if _BLOCK_COLUMN.match(column) or not all(column in row for row in treated):
            continue
        # A column that restates the dose, or holds comments, has no series within its levels.
        cell_count = len({(row[column], row[dose_column]) for row in treated})
        if 1 < len(_list_labels(treated, column)) <= cell_count / 2:
            crossed.append(column)
    return crossed
