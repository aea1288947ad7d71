"""Parsing the labels of a sheet as doses."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from danioflow.core.errors import InputError, format_list, format_suggestion
from danioflow.core.number_parsing import is_number, parse_number
from danioflow.dose.settings import DoseSettings
from danioflow.endpoints.definitions import validate_endpoint_names
from danioflow.study.labels import list_controls, match_label, sort_labels
from danioflow.study.model import Animal, Selection

_AMOUNT = re.compile(r"([\d.,]+(?:\s\d{3})*(?:[eE][+-]?\d+)?)\s*([^\d\s].*)?")
# Units are matched in lower case and without spaces. A bare `m` must be typed as M.
_METRIC_UNIT = re.compile(r"([fpnuμm]?)(m|mol|g)(/[uμm]?l|/k?g)?")
_OTHER_UNIT = re.compile(
    r"[%‰](\(?[vw]/[vw]\)?)?|pp[mbtq]|[x×]|[mc]?gy|psu"
    r"|([fpnuμm]?(g|mol|l)|[mk]?i?u|cfu)(/([uμm]?l|k?g|larva|embryo|fish|well))?"
)
_COMPOUND_COLUMN = re.compile(
    r"(compound|cmpd|cpd|drug|chem(ical)?|substance|molecule|agent|toxi(n|cant)|treatment)s?"
    r"([._-]?(id|name))?"
)
_PREFIXES = {"f": 1e-15, "p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1.0}


class Doses(NamedTuple):
    """The doses of a series, in `unit`, with `notes` for the report."""

    values: dict[str, float]  # by label, ascending from the control; omits labels with no dose
    control: str
    unit: str
    notes: list[str]


def validate_series(
    selection: Selection, settings: DoseSettings, provider_sections: Collection[str]
) -> Selection:
    """Return `selection` with the control as its reference.

    Raise InputError, before any tracking, for unknown endpoints or labels that are no doses.
    """
    validate_endpoint_names(settings.endpoints, provider_sections)
    if not (column := selection.columns.get("group")):
        raise InputError("name the column of doses in `compare`")
    filters = [item for item in selection.where.items() if item[0] not in selection.event_columns]
    rows = []
    for recording in selection.recordings:
        for name, animal in {"": Animal(), **recording.animals}.items():
            cells = recording.factors | animal.factors | {"animal": name, "role": animal.role}
            if not animal.exclude and all(cells.get(key) in values for key, values in filters):
                rows.append(cells)
    if not (ordered := sort_labels(row[column] for row in rows if column in row)):
        return selection
    doses = parse_doses(ordered, selection.reference or "", settings)
    treated = [row for row in rows if doses.values.get(row.get(column, ""))]
    for name in list_compound_columns(treated, column):
        if name not in selection.columns.values() and name not in selection.where:
            raise InputError(
                f"the doses are of several compounds (column '{name}': "
                f"{format_list(sort_labels(row[name] for row in treated if name in row))}), which "
                f"one series would pool; add `second_factor: {name}`, or choose with `where`"
            )
    return replace(selection, reference=doses.control)


def list_compound_columns(treated: Sequence[Mapping[str, str]], dose_column: str) -> list[str]:
    """Return the columns of the `treated` animals' cells that name several compounds."""
    columns = []
    for name in sorted(filter(_COMPOUND_COLUMN.fullmatch, {key for row in treated for key in row})):
        pairs = {(row[name], row[dose_column]) for row in treated if name in row}
        # A `treatment` with one label for each dose, such as low and high, only restates the doses.
        label_count, dose_count = (len({pair[index] for pair in pairs}) for index in (0, 1))
        is_restated = name.startswith("treatment") and label_count == dose_count == len(pairs)
        if label_count > 1 and not is_restated:
            columns.append(name)
    return columns


def parse_doses(labels: Sequence[str], reference: str, settings: DoseSettings) -> Doses:
    """Return the doses of `labels`. A control that is named by a word, such as DMSO, has dose 0.

    `reference` is `settings.reference` as the sheets spell it.
    """
    labels = sort_labels(labels)
    values = _match_declared_doses(labels, settings)
    parsed, unit = _parse_amounts([label for label in labels if label not in values], settings.unit)
    values |= parsed
    if not any(values.values()):
        raise InputError(
            f"the labels {format_list(labels)} are not doses; write them as numbers, bare or with "
            "a unit such as µM, or give each its dose under `doses`, as in {low: 1, high: 10}"
        )
    if not (settings.reference and reference):
        # With other words, a label such as `PTZ in DMSO` is a treatment.
        controls = list_controls(labels)
        reference = next((each.label for each in controls if not each.is_qualified), "")
    notes = []
    if reference and reference not in values:
        notes.append(f"{reference} is taken as the control, at dose 0.")
        values[reference] = 0.0
    ordered = sorted(values, key=lambda label: (values[label], label != reference))
    control = ordered[0]
    if settings.reference and control != reference:
        raise InputError(
            f"the reference {reference} is not the lowest dose; remove `reference`, or leave "
            f"{control} out with `where`"
        )
    if values[control]:
        notes.append(f"There is no dose of 0, so effects are counted from the lowest, {control}.")
    if others := [label for label in labels if label not in values]:
        notes.append(
            "Compared with the control, but in no trend or curve, since they have no dose: "
            f"{format_list(others)}. `doses` can give one, and `reference` can name the control."
        )
    return Doses({label: values[label] for label in ordered}, control, unit, notes)


def _match_declared_doses(labels: Sequence[str], settings: DoseSettings) -> dict[str, float]:
    """Return `settings.doses`, keyed by the `labels` that its keys match."""
    doses: dict[str, float] = {}
    for key, dose in settings.doses.items():
        if not (matching := match_label(key, labels)):
            raise InputError(
                f"`doses` names '{key}', which no animal has; {format_suggestion(key, labels)}"
            )
        doses |= dict.fromkeys(matching, dose)
    return doses


def _parse_amounts(labels: list[str], unit: str | None) -> tuple[dict[str, float], str]:
    """Return the `labels` that are amounts in `unit`, by default their commonest, and that unit."""
    amounts = {
        label: (parse_number(match[1]), match[2] or "")
        for label in labels
        if (match := _AMOUNT.fullmatch(label.strip()))
        and is_number(match[1])
        and (match[2] in (None, unit) or _is_dose_unit(match[2]))
    }
    units = [symbol for number, symbol in amounts.values() if number and symbol]
    unitless = [label for label, (number, symbol) in amounts.items() if number and not symbol]
    if unitless and not unit and len(set(map(_parse_unit, units))) > 1:
        raise InputError(
            f"the doses {format_list(unitless)} lack the unit that others have; add it"
        )
    unit = unit or max(units, key=units.count, default="")
    return {label: _convert_dose(label, *amount, unit) for label, amount in amounts.items()}, unit


def _normalize_unit(unit: str) -> str:
    """Return `unit` in lower case and without spaces, with `mg L-1` as mg/l."""
    text = re.sub(r"[ .·]([a-z]+)[-−]1$", r"/\1", unicodedata.normalize("NFKC", unit).casefold())
    return text.replace(" ", "")


def _is_dose_unit(unit: str) -> bool:
    text = _normalize_unit(unit)
    return unit != "m" and bool(_METRIC_UNIT.fullmatch(text) or _OTHER_UNIT.fullmatch(text))


def _parse_unit(unit: str) -> tuple[str, float]:
    """Return the base unit of `unit`, and the factor that converts to it."""
    if not (match := _METRIC_UNIT.fullmatch(text := _normalize_unit(unit))):
        return text, 1.0
    prefix, amount, per = match[1], match[2], match[3] or ""
    if per.endswith("l"):
        return "g/l" if amount == "g" else "m", _PREFIXES[prefix] / _PREFIXES[per[1:-1]]
    return amount + per, _PREFIXES[prefix]


def _convert_dose(label: str, number: float, from_unit: str, to_unit: str) -> float:
    if not number or not from_unit:
        return number
    (from_base, from_factor), (to_base, to_factor) = _parse_unit(from_unit), _parse_unit(to_unit)
    if from_base != to_base:
        raise InputError(
            f"the dose '{label}' cannot be converted to {to_unit}; write all doses in one unit, "
            "choose one chemical with `where`, or give its dose under `doses`"
        )
    return float(f"{number * from_factor / to_factor:.12g}")
