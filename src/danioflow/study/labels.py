"""Sorting and matching of the labels in a sheet, and recognition of those that name a control."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from danioflow.core.errors import InputError, format_list
from danioflow.core.label_words import split_words
from danioflow.core.number_parsing import parse_number

# In order of precedence.
_CONTROL_WORDS = (
    *("wt", "wildtype", "+/+", "control", "controls", "ctrl", "ctl", "scr", "scrambled"),
    *("vehicle", "veh", "solvent", "dmso", "untreated", "uninjected", "sham", "mock"),
    *("sibling", "siblings", "sib", "sibs", "baseline", "before", "pre"),
)
_WILD_TYPE_WORDS = {"wt", "wildtype", "+/+"}
_MUTANT_WORDS = {"het", "hom", "ko", "mut", "mutant", "+/-", "-/+", "-/-"}
_NEGATING_WORDS = {"pos", "positive", "non", "not", "no"}


class Control(NamedTuple):
    """A label that names a control. The smallest one is the default reference."""

    is_qualified: bool  # it has other words too, as WT_SCN1LAB does
    is_numbered: bool  # it has digits, as WT 17 and 0.1% DMSO do
    precedence: int
    label_index: int
    label: str


def parse_numeric_label(label: str) -> float | None:
    """Return the number in `label`, or None if it is not a number."""
    try:
        return parse_number(label)
    except InputError:
        return None


def sort_labels(labels: Iterable[str]) -> list[str]:
    """Return the distinct `labels` in natural order, numbers first: 2, 10, day2, day10."""

    def get_sort_key(label: str) -> tuple[bool, float, list[str], str]:
        number = parse_numeric_label(label)
        parts = [
            part.zfill(20) if part.isdigit() else part
            for part in re.split(r"(\d+)", label.casefold())
        ]
        return number is None, number or 0.0, parts, label

    return sorted(set(labels), key=get_sort_key)


def match_label(text: str, labels: Collection[str]) -> list[str]:
    """Return `text` if it is in `labels`, or else those that equal it after normalization."""
    if text in labels:
        return [text]
    return [label for label in labels if normalize_label(label) == normalize_label(text)]


def normalize_label(label: str) -> str | float:
    """Return a key for `label` that ignores letter case, spacing and the format of a number."""
    number = parse_numeric_label(label)
    text = " ".join(unicodedata.normalize("NFKC", label).split()).rstrip(".")
    return normalize_stimulus(text).casefold() if number is None else number


def describe_spelling_variants(labels: Iterable[str], column: str) -> str:
    """Return a clause on `labels` of `column` that differ only in case or spacing, or ""."""
    spellings = defaultdict(list)
    for label in sort_labels(labels):
        key = normalize_label(label)
        spellings[re.sub(r"[ _]", "", key) if isinstance(key, str) else key].append(f"'{label}'")
    variants = next((group for group in spellings.values() if len(group) > 1), None)
    if not variants:
        return ""
    return f"the {column} labels {format_list(variants)} look like one group typed two ways"


def normalize_stimulus(text: str) -> str:
    """Return light_on or light_off if `text` is a variant such as `Lights off`, or else `text`."""
    light = re.fullmatch(r"lights?[ _-]?(on|off)", text.casefold())
    return f"light_{light[1]}" if light else text


def list_controls(labels: Sequence[str]) -> list[Control]:
    """Return those of `labels` that name a control or a vehicle, the clearest first."""
    controls = []
    for index, label in enumerate(labels):
        words = split_words(label)
        matches = words.intersection(_CONTROL_WORDS)
        if words & _MUTANT_WORDS:  # wt/mut is a heterozygote
            matches -= _WILD_TYPE_WORDS
        if matches and not words & _NEGATING_WORDS:
            precedence = min(map(_CONTROL_WORDS.index, matches))
            is_numbered = any(map(str.isdigit, label))
            controls.append(Control(bool(words - matches), is_numbered, precedence, index, label))
    return sorted(controls)


def find_control_label(labels: Sequence[str]) -> str:
    """Return the default reference among `labels`: a control, or else the first label."""
    return choose_reference(labels)[0]


def choose_reference(labels: Sequence[str]) -> tuple[str, str]:
    """Return the default reference among the sorted `labels`, and a note if it is ambiguous."""
    hint = "Set `reference` to confirm or change it."
    controls = list_controls(labels)
    candidates = [each.label for each in controls if each.is_qualified == controls[0].is_qualified]
    if len(candidates) > 1:
        return candidates[0], (
            f"Several labels name a control ({format_list(candidates)}), and {candidates[0]} is "
            f"taken as the reference. {hint}"
        )
    if candidates:
        return candidates[0], ""
    if len(labels) == 1 or all(parse_numeric_label(label) is not None for label in labels):
        return labels[0], ""
    return (
        labels[0],
        f"No label names a control, so the first, {labels[0]}, is the reference. {hint}",
    )
