"""Settings for the conversion of tracks to activity."""

from typing import Annotated, Literal

from msgspec import Meta

from danioflow.core.settings import NonNegative, Settings

MIN_PAUSE_S = 0.1  # a shorter rest is part of a bout, so that high frame rates split no bouts


class ActivitySettings(Settings, frozen=True):
    threshold: Annotated[
        NonNegative | None,
        Meta(
            description="A longer step from one frame to the next is movement, in the unit of the "
            "tracks. Blank: just above the jitter of resting animals, measured in each recording; "
            "shorter steps then count too where they add up to travel."
        ),
    ] = None
    signal: Annotated[
        Literal["movement", "changed_pixels"],
        Meta(
            description="What makes a frame of a video active: the animal's movement, or, for "
            "plates, the changed pixels in its well, as in ZebraBox."
        ),
    ] = "movement"
    pixel_threshold: Annotated[
        NonNegative,
        Meta(description="With `signal: changed_pixels`, a frame with more of them is active."),
    ] = 3
