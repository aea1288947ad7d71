"""`danioflow.compare_groups`: the workflow's comparison of groups, for a user's own table."""

import numpy as np
import pandas as pd

from danioflow.core.errors import InputError, format_list, format_suggestion
from danioflow.core.plates import STANDARD_PLATES
from danioflow.core.well_labels import parse_wells
from danioflow.stats import groups
from danioflow.stats.design import DESIGN_COLUMNS
from danioflow.study.animals import EXCLUSION_LABEL, parse_exclusion
from danioflow.study.labels import (
    describe_spelling_variants,
    find_control_label,
    match_label,
    sort_labels,
)
from danioflow.study.reserved_columns import is_variant
from danioflow.study.selection import MAX_GROUPS

_RESERVED_COLUMNS = (
    *("recording", "plate", "tank", "well", "animal", "clutch", "individual", "exclude"),
)


def compare_groups(
    table: pd.DataFrame,
    *,
    value: str,
    compare: str,
    reference: object = None,
    second_factor: str | None = None,
) -> pd.DataFrame:
    """Compare the groups of the column `compare` of `table` in its numeric column `value`.

    Return a row for each pair of groups, as in comparisons.csv: the estimate is `a` minus `b`, and
    `b` is `reference` where the pair has it. By default that is a usual name of a control, or else
    the first label. `second_factor` adds the pairs within its levels, and their differences.

    The design is read from whichever of the columns `recording`, `plate`, `well` (or `animal`),
    `clutch` and `individual` the table has. Rows with one `individual`, or else with one plate and
    well, are one animal. `plate` defaults to `recording`, and `tank` is a plate of one shoal. A
    row without a value, or with a reason under `exclude` or `left_out`, is not used.
    """
    factors = {"group": compare} | ({"second": second_factor} if second_factor else {})
    for parameter, name in (
        ("value", value),
        ("compare", compare),
        ("second_factor", second_factor),
    ):
        if name is not None and list(table.columns).count(name) != 1:
            hint = format_suggestion(str(name), list(map(str, table.columns)))
            raise InputError(f"{parameter}: the table needs one column '{name}'; {hint}")
    table = _add_reserved_columns(table, {value, *factors.values()})
    is_excluded = _find_excluded_rows(table, compare)
    table = table[~is_excluded]
    values = pd.to_numeric(table[value], errors="coerce")
    if (is_text := (values.isna() & table[value].notna()) | values.isin([np.inf, -np.inf])).any():
        row = is_text.to_numpy().argmax()
        raise InputError(
            f"value: '{table[value].iloc[row]}' in row {table.index[row]} of the column '{value}' "
            "is not a finite number; correct it, or set it to NaN"
        )
    animals = _build_design_table(table).assign(value=values.to_numpy(float, na_value=np.nan))
    for role, name in factors.items():
        labels = _read_labels(table, name, is_required=True)
        levels = sort_labels(labels)
        if not 1 + (role == "group") <= len(levels) <= MAX_GROUPS:
            raise InputError(
                f"the column '{name}' has {len(levels)} groups, but a comparison needs 2 to "
                f"{MAX_GROUPS}"
            )
        if variants := describe_spelling_variants(levels, name):
            raise InputError(f"{variants}; spell them identically")
        first = _find_reference(levels, reference if role == "group" else None, name)
        animals[role] = pd.Categorical(labels, list(dict.fromkeys([first, *levels])))
    _validate_animal_names(table, animals)
    tests = groups.compare_groups(animals, ["value"]).assign(endpoint=value)
    if is_excluded.any():
        tests["note"] = (tests["note"] + f" Excluded rows: {is_excluded.sum()}.").str.strip()
    return tests


def _add_reserved_columns(table: pd.DataFrame, used: set[str]) -> pd.DataFrame:
    """Return `table` with a column `clutch` for one such as `Clutch ID`, and so on.

    The columns in `used` are the value and the factors, whatever their names.
    """
    for name in _RESERVED_COLUMNS:
        variants = [c for c in table if c not in used and is_variant(str(c).casefold(), name)]
        if name not in table and len(variants) > 1:
            raise InputError(
                f"the columns {format_list(map(str, variants))} could each be '{name}'; rename the "
                "one that is"
            )
        if name not in table and variants:
            if name == "exclude" and str(variants[0]).casefold() != name:  # `keep` is its opposite
                raise InputError(
                    f"the column '{variants[0]}' excludes no row; give the reasons in a column "
                    "'exclude', or drop it"
                )
            table = table.assign(**{name: table[variants[0]]})
    if "tank" in table and "tank" not in used and "plate" not in table:
        table = table.assign(plate=table["tank"], vessel="tank")
    return table


def _find_excluded_rows(table: pd.DataFrame, compare: str) -> np.ndarray:
    """Return the mask of rows with an exclusion reason, or with a group such as `empty`."""
    columns = (_read_labels(table, name) for name in ("exclude", "left_out", compare))
    return np.array(
        [
            bool(parse_exclusion(reason) or left_out or EXCLUSION_LABEL.fullmatch(group))
            or group.casefold() == "empty"
            for reason, left_out, group in zip(*columns, strict=True)
        ],
        bool,
    )


def _validate_animal_names(table: pd.DataFrame, animals: pd.DataFrame) -> None:
    """Raise InputError if `animal` alone would pair groups whose animals may be numbered alike."""
    if {"recording", "plate", "well", "individual"}.isdisjoint(table.columns) and (
        animals.groupby("individual")["group"].nunique().max() > 1
    ):
        raise InputError(
            "the column 'animal' has the same names in several groups; rename it 'individual' if "
            "they are the same animals, or else give each animal its own name"
        )


def _find_reference(levels: list[str], reference: object, column: str) -> str:
    """Return the label among `levels` of `column` that `reference` names, or else the default."""
    if reference is None:
        return find_control_label(levels)
    if len(matches := match_label(str(reference), levels)) != 1:
        raise InputError(
            f"reference: no {column} is '{reference}'; {format_suggestion(str(reference), levels)}"
        )
    return matches[0]


def _read_labels(table: pd.DataFrame, name: str, is_required: bool = False) -> np.ndarray:
    """Return the column `name` of `table` as text, with "" for blanks unless it `is_required`."""
    if name not in table:
        return np.full(len(table), "", object)
    codes, labels = pd.factorize(table[name])
    text = np.array([*(str(label).strip() for label in labels), ""], object)[codes]
    if is_required and (is_blank := text == "").any():
        raise InputError(
            f"the column '{name}' is blank in rows {format_list(map(str, table.index[is_blank]))}; "
            "fill in or drop those rows"
        )
    return text


def _build_design_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return the `DESIGN_COLUMNS` for `table`, with the defaults that a study's sheets have."""
    columns = {
        name: _read_labels(table, name, is_required=name in ("recording", "plate"))
        for name in DESIGN_COLUMNS
    }
    recordings = columns["recording" if "recording" in table else "plate"]
    plates = columns["plate"] if "plate" in table else recordings
    names = _normalize_wells(columns["well"]) if "well" in table else _read_labels(table, "animal")
    names = np.where(names == "", [f"row {index + 1}" for index in range(len(table))], names)
    individuals = np.where(columns["individual"] == "", plates + "/" + names, columns["individual"])
    is_tank = (columns["vessel"] == "tank") | (columns["arena"] == "tank")
    return pd.DataFrame(
        columns
        | {"recording": recordings, "plate": plates, "well": names, "individual": individuals}
        | {"vessel": np.where(is_tank, "tank", "plate")}
    )


def _normalize_wells(names: np.ndarray) -> np.ndarray:
    """Return the wells `names` in the form A1, or unchanged if any of them is no well.

    Numbers count along the rows of the smallest standard plate that has them all.
    """
    codes, labels = pd.factorize(names)
    is_numbered = all(map(str.isdigit, labels))
    for plate in STANDARD_PLATES.values() if is_numbered else [STANDARD_PLATES["plate96"]]:
        wells = [well.name for well in parse_wells(list(labels), plate) if well and well.box == 1]
        if len(wells) == len(labels):
            return np.array(wells, object)[codes]
    return names
