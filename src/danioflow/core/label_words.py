"""The words of a label in a sheet, and recognition of the labels that name a vehicle."""

import re
import unicodedata

_VEHICLE_WORDS = {"vehicle", "veh", "solvent", "dmso", "untreated", "control", "ctrl"}
_NEUTRAL_WORDS = {"n", "v", "w", "neg", "negative", "only", "group"}  # WT (n = 17), 0.1% v/v DMSO
# A word may contain digits, as the gene wt1a does, but trailing digits are a count.
_WORD = re.compile(r"[+-]/[+-]|[^\W\d_](?:[^\W_]*[^\W\d_])?")


def is_vehicle(label: str) -> bool:
    """Whether `label` names only a vehicle, such as 0.1% DMSO, or is a dose of 0."""
    words = split_words(label)
    is_zero = re.fullmatch(r"0([.,]0+)?(\s*[^\d\s.,]+)?", label)
    return bool(is_zero or (words and words <= _VEHICLE_WORDS))


def split_words(label: str) -> set[str]:
    """Return the words of `label` in lower case, without numbers and `_NEUTRAL_WORDS`."""
    text = unicodedata.normalize("NFKC", label).replace("−", "-")
    text = re.sub(r"(?<=[a-z\d])(?=(WT|DMSO|Ctrl|Control)(?![^\W\d_]))", " ", text)  # atp1a3aWT
    text = re.sub(r"wild[ _-]?types?", "wildtype", text.casefold())
    return set(_WORD.findall(text)) - _NEUTRAL_WORDS
