"""The units of endpoints. Planning imports this module, so it needs no numerical library."""

import math
from typing import NamedTuple

from msgspec import Struct

from danioflow.core.recording import RecordingInfo
from danioflow.motion.resolution import get_bin_amount


class Unit(Struct, frozen=True, omit_defaults=True):
    """A unit, with the range of the values in it, to which the interval of a mean is clipped.

    In a definition, `symbol` is a format string over the fields of `Context`.
    """

    symbol: str
    minimum: float | None = None
    maximum: float | None = None
    is_dimensionless: bool = False  # sentences then give the number alone
    is_difference: bool = False  # of signed values, so it can exceed the maximum of `symbol`

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of the values. A user's `activity_unit` has the maximum of its symbol."""
        default = None if self.is_difference else _MAXIMUM_BY_SYMBOL.get(self.symbol)
        maximum = default if self.maximum is None else self.maximum
        return (
            -math.inf if self.minimum is None else self.minimum,
            math.inf if maximum is None else maximum,
        )

    @property
    def suffix(self) -> str:
        """The text that follows a number in a sentence."""
        return "" if self.is_dimensionless or not self.symbol else f" {self.symbol}"


# An endpoint that can be negative needs a unit without `minimum`, such as Unit("{length_unit}").
ACTIVITY = Unit("{info.activity_unit}")
ACTIVITY_DIFFERENCE = Unit("{info.activity_unit}", is_difference=True)
LENGTH = Unit("{length_unit}", 0)
SPEED = Unit("{length_unit}/s", 0)
SECONDS = Unit("s", 0)
MINUTES = Unit("min", 0)
PER_MINUTE = Unit("per min", 0)
PER_HOUR = Unit("per h", 0)
MINUTES_PER_HOUR = Unit("min per h", 0, 60)
PERCENT_OF_TIME = Unit("% of time", 0, 100)
PERCENT_OF_BINS = Unit("% of bins", 0, 100)
PERCENT_OF_REPEATS = Unit("% of repeats", 0, 100)
PROPORTION = Unit("0 to 1", 0, 1, is_dimensionless=True)
_MAXIMUM_BY_SYMBOL = {
    unit.symbol: unit.maximum
    for unit in (MINUTES_PER_HOUR, PERCENT_OF_TIME, PERCENT_OF_BINS, PROPORTION)
}


class ActivityUnit(NamedTuple):
    """What the activity of a recording measures."""

    is_per_bin: bool  # an amount, such as `mm per 60 s`, which is smaller in a shorter bin
    is_time: bool  # time with movement: a fraction, or seconds per bin
    length_unit: str  # if it is a distance per bin, otherwise empty


def parse_activity_unit(info: RecordingInfo) -> ActivityUnit:
    """Interpret `info.activity_unit`, which comes as text from the export or the user."""
    amount = get_bin_amount(info)
    return ActivityUnit(
        is_per_bin=bool(amount),
        is_time=info.activity_unit.startswith("fraction of frames") or amount.startswith("s of "),
        length_unit=amount if amount in ("mm", "cm", "m", "px") else "",
    )
