"""Tracking settings that apply only to tanks."""

from typing import Annotated, Literal

from msgspec import Meta, field

from danioflow.core.settings import Count, Number, Settings

Outline = Annotated[tuple[tuple[Number, Number], ...], Meta(min_length=2)]

_POINT_FORMAT = (
    "[x, y] in the video's pixels: a polygon's corners, or two opposite ones of a rectangle"
)


class Compartment(Settings, frozen=True):
    """A region of the frame that its fish never leave."""

    corners: Annotated[Outline, Meta(description=f"Its outline, as {_POINT_FORMAT}.")]
    animals: Annotated[
        Count | None, Meta(description="How many fish it holds. Blank: counted from the video.")
    ] = None


class TankOutline(Compartment, frozen=True):
    """The walls of one tank. From the side, the upper one is the water line."""

    shape: Annotated[
        Literal["polygon", "circle"],
        Meta(description="With `circle`, the corners are those of the square around it."),
    ] = "polygon"


class TankSettings(Settings, frozen=True):
    compartments: Annotated[
        dict[str, Compartment],
        Meta(
            description="Named parts of the tank whose fish are never swapped with another part's. "
            "Fish are numbered through them in this order, and the rest of the frame is ignored."
        ),
    ] = field(default_factory=dict)
    masks: Annotated[
        tuple[Outline, ...],
        Meta(
            description="Regions to ignore, such as a mirror or an air stone, each as "
            f"{_POINT_FORMAT}."
        ),
    ] = ()
    outlines: Annotated[
        dict[str, TankOutline],
        Meta(
            description="The walls of each tank in the frame, by name, with the water line as the "
            "top of a side view. Fish in different tanks are no shoal. Blank: found in the video."
        ),
    ] = field(default_factory=dict)
