"""Settings that override the estimated centres and radius of the wells."""

from typing import Annotated

from msgspec import Meta

from danioflow.core.settings import Number, Positive, Settings


class WellSettings(Settings, frozen=True):
    radius: Annotated[
        Positive | None,
        Meta(
            description="The radius of every well or tank, in the unit of the tracks. Blank: from "
            "the video, or from the plate type and the positions."
        ),
    ] = None
    centres: Annotated[
        dict[str, tuple[Number, Number]],
        Meta(
            description="Centres as `A1: [x, y]`, or `plate1/A1: [x, y]` for one recording, in the "
            "unit of the tracks. For a tank, write `tank`. Other wells stay as they were found."
        ),
    ] = {}
