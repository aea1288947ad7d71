"""The base class of all settings, and the constrained number types of their fields.

A setting's type, range, default and description are written once, as an annotated field:

    window_s: Annotated[Positive | None, Meta(description="Seconds after the event.")] = None

Validation, the JSON schemas and the reference in config/README.md are derived from that field.
"""

import sys
from typing import Annotated

from msgspec import Meta, Struct

_MAX_FLOAT = sys.float_info.max  # a finite bound rejects NaN and infinity

Number = Annotated[float, Meta(ge=-_MAX_FLOAT, le=_MAX_FLOAT)]
Positive = Annotated[float, Meta(gt=0, le=_MAX_FLOAT)]
NonNegative = Annotated[float, Meta(ge=0, le=_MAX_FLOAT)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """Frozen settings, in which an unknown key is an error."""
