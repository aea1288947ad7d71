"""How endpoints are measured."""

from typing import Annotated

from msgspec import Meta, Struct, field

from danioflow.core.settings import NonNegative, Positive, Settings
from danioflow.motion.well_settings import WellSettings


class MeasureSettings(Settings, frozen=True):
    sleep_s: Annotated[
        Positive, Meta(description="This long without movement, or longer, is sleep.")
    ] = 60.0
    freezing_s: Annotated[
        Positive, Meta(description="This long without movement, or longer, is freezing.")
    ] = 2.0
    still_activity: Annotated[
        NonNegative,
        Meta(description="A bin with this much activity, or less, counts as without movement."),
    ] = 0.0
    response_s: Annotated[
        Positive,
        Meta(description="The longest time after a stimulus that counts as the response to it."),
    ] = 30.0
    wells: Annotated[
        WellSettings, Meta(description="Where the walls are, if not where they are found.")
    ] = field(default_factory=WellSettings)


class Scope(Struct, frozen=True, omit_defaults=True):
    """The settings of an analysis that a recording's endpoints depend on, which excludes groups."""

    from_s: float | None = None
    to_s: float | None = None
    where: dict[str, tuple[str, ...]] = {}  # by columns of the events sheet
    settings: MeasureSettings = field(default_factory=MeasureSettings)
