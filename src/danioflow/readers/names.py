"""The names of the formats. This module imports no numerical library, so planning can use it."""

import re
from pathlib import Path
from pkgutil import iter_modules

from danioflow.core.errors import InputError, format_suggestion

FORMATS = tuple(module.name for module in iter_modules([str(Path(__file__).with_name("formats"))]))

_FORMAT_BY_ALIAS = {name.replace("_", ""): name for name in FORMATS} | {
    "daniovision": "ethovision",
    "dlc": "deeplabcut",
    "zebralab": "zebrabox",
    "zebraboxquantization": "zebrabox",
    "zebraboxtracking": "zebrabox",
}


def normalize_format_name(raw_text: str) -> str:
    """Return the canonical name of the format `raw_text`: idtrackerai for `idtracker.ai`.

    The InputError for an unknown format has no source location, so the caller must add one.
    """
    if name := _FORMAT_BY_ALIAS.get(re.sub(r"[\s._-]", "", raw_text.casefold())):
        return name
    raise InputError(f"'{raw_text}' is not a format; {format_suggestion(raw_text, FORMATS)}")
