"""Tracking settings. Each omitted value is measured from the video."""

from typing import Annotated, Literal

from msgspec import Meta

from danioflow.core.settings import Number, Positive, Settings
from danioflow.tracking.tank.settings import TankSettings


class TrackingSettings(Settings, frozen=True):
    polarity: Annotated[
        Literal["dark", "pale"] | None,
        Meta(description="Whether the animals are darker or paler than the background."),
    ] = None
    threshold: Annotated[
        Annotated[float, Meta(gt=0, lt=255)] | None,
        Meta(description="Grey levels by which an animal must differ from the background."),
    ] = None
    body_length_px: Annotated[
        Positive | None, Meta(description="The length of an animal in pixels.")
    ] = None
    min_step_px: Annotated[
        Positive | None,
        Meta(description="How far a resting larva must shift, in pixels, to count as moving."),
    ] = None
    sensitivity: Annotated[
        Annotated[int, Meta(ge=1, lt=255)] | None,
        Meta(
            description="A pixel of a well has changed if its grey value differs from the previous "
            "frame's by more than this. Blank: 20."
        ),
    ] = None
    wells_px: Annotated[
        tuple[tuple[Number, Number], ...],
        Meta(
            description="The wells' centres as [x, y] in pixels: of every well along rows, or of "
            "three corners (A1, the end of row A, the start of the last row)."
        ),
    ] = ()
    well_radius_px: Annotated[
        Positive | None,
        Meta(description="The radius of a well in pixels, or half the side of a square one."),
    ] = None
    well_shape: Annotated[
        Literal["circle", "square"] | None, Meta(description="The shape of the wells.")
    ] = None
    tank: Annotated[TankSettings, Meta(description="Settings for tanks.")] = TankSettings()
