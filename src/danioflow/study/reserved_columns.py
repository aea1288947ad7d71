"""Detection of the columns that resemble a reserved one, and would otherwise be factors."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from danioflow.core.errors import format_list

CLUTCH_COLUMN = "clutch"

# Words that leave a column's meaning unchanged, as in `Clutch ID` and `Reason for exclusion`.
_FILLER_WORDS = (
    "id identifier no nr num number name label code s sec seconds ms min minutes h hours"
)
_REASON_WORDS = "reason reasons criteria criterion why note notes comment"
_COLUMN_FILLER_WORDS = {
    "exclude": f"{_REASON_WORDS} flag status for of is to be from in analysis fish animal well",
    CLUTCH_COLUMN: "date egg",
    "plate_map": "file path",
}
_SYNONYMS = {
    "exclude": r"excl(u\w*)?|incl(u\w*)?|omit\w*|discard\w*|censor\w*|(remov|ignor)(e|ed|al)"
    r"|drop(ped)?|keep|dead",
    "individual": r"indiv|ind",
    "fps": r"framerate|framesper(second)?",
    "animals": r"(n|of)(animals|fish)|(animal|fish)count",
    "px_per_mm": r"scale|(per)?(px|pixels?)(per)?mm|mm(per)?(px|pixel)",
    "bin_s": r"bin(size|width|length)",
    "plate_map": r"(plate)?(map|layout)",
}
# The columns of the animals sheet that would have no effect in another sheet.
_ANIMAL_COLUMNS = ("exclude", "individual")
_MIN_SIMILARITY = 0.85
_MIN_SIMILARITY_IF_REQUIRED = 0.6  # the sheet is invalid anyway, so this affects the hint only


def find_clutch_column(header: Sequence[str]) -> str | None:
    """Return the column of `header` that holds the clutch, such as `clutch_id`, if only one may."""
    if CLUTCH_COLUMN in header:
        return CLUTCH_COLUMN
    variants = [column for column in header if is_variant(column, CLUTCH_COLUMN)]
    return variants[0] if len(variants) == 1 else None


def is_variant(column: str, reserved: str) -> bool:
    """Whether `column` is `reserved`, its plural or a synonym, apart from filler words."""
    stem = reserved.removesuffix("_s").replace("_", "")
    fillers = f"{_FILLER_WORDS} {_COLUMN_FILLER_WORDS.get(reserved, '')}".split()
    key = "".join(word for word in _split_words(column) if word not in fillers)
    pattern = _SYNONYMS.get(reserved, "(?!)")
    return bool(re.fullmatch(rf"{stem}(e?s|id|no|number|name)?|{pattern}", key))


def iter_column_errors(
    header: Sequence[str],
    fields: Collection[str],
    required: Collection[str],
    known_factors: Collection[str] = (),
) -> Iterator[str]:
    """Yield an error for each column of `required` that `header` lacks, and for each near miss.

    `fields` are the reserved columns of the sheet. `known_factors` are the columns that the config
    names, which are therefore factors by intent.
    """
    clutch_column = find_clutch_column(header)
    factors = [key for key in header if key and key not in (*fields, *known_factors, clutch_column)]
    for name in (*fields, *(() if clutch_column else [CLUTCH_COLUMN])):
        if name in header:
            continue
        variants = [key for key in factors if is_variant(key, name)]
        cutoff = _MIN_SIMILARITY_IF_REQUIRED if name in required else _MIN_SIMILARITY
        if similar := variants or get_close_matches(name, factors, n=1, cutoff=cutoff):
            yield f"column '{similar[0]}' is not known; did you mean '{name}'?" + (
                "" if name in required else f" {_format_hint(name)}"
            )
        elif name in required:
            yield f"add a column '{name}' (the columns are {format_list(header)})"
    for key in factors if "exclude" in fields and "exclude" in header else ():
        if is_variant(key, "exclude") and set(_REASON_WORDS.split()).isdisjoint(_split_words(key)):
            yield f"column '{key}' excludes no animal; move its cells to 'exclude', or rename it"
    for name in (name for name in _ANIMAL_COLUMNS if name not in fields):
        for key in (key for key in factors if is_variant(key, name)):
            yield (
                f"column '{key}' has no effect in this sheet; use '{name}' in the animals sheet, "
                "select rows with `where`, or give the column another name"
            )


def _split_words(column: str) -> list[str]:
    return re.findall(r"[^\W_]+", column)


def _format_hint(name: str) -> str:
    meaning = " and fill in only the animals to exclude" * (name == "exclude")
    return f"Rename it{meaning}, or give it a distinct name if it is a factor"
