"""One row of the correction sheet."""

from typing import Annotated, Literal

from msgspec import Meta

from danioflow.core.settings import NonNegative, Number, Settings

FrameNumber = Annotated[int, Meta(ge=0)]


class Correction(Settings, frozen=True):
    """A correction of the tracks. Rows apply in order, each to the result of those above."""

    recording: Annotated[str, Meta(description="The recording to correct.")]
    action: Annotated[
        Literal["swap", "blank", "set"],
        Meta(description="Swap two identities, blank an interval, or set a position."),
    ]
    animal: Annotated[str, Meta(description="The animal to correct.")]
    other: Annotated[str | None, Meta(description="For swap: the second animal.")] = None
    from_s: Annotated[NonNegative | None, Meta(description="The start time. Blank: the start.")] = (
        None
    )
    to_s: Annotated[
        NonNegative | None,
        Meta(description="The end time. Blank: the end, or for set, the start time."),
    ] = None
    from_frame: Annotated[
        FrameNumber | None, Meta(description="The first frame, in place of from_s.")
    ] = None
    to_frame: Annotated[
        FrameNumber | None, Meta(description="The last frame, in place of to_s.")
    ] = None
    x: Annotated[Number | None, Meta(description="For set: x, in the unit of the tracks.")] = None
    y: Annotated[Number | None, Meta(description="For set: y, in the unit of the tracks.")] = None

    @property
    def animals(self) -> tuple[str, ...]:
        """The one or two animals that the row names."""
        return (self.animal,) if self.other is None else (self.animal, self.other)

    def __post_init__(self) -> None:
        if self.action == "swap" and self.other in (None, self.animal):
            raise ValueError("swap needs a second animal in the column 'other'")
        if self.action != "swap" and self.other is not None:
            raise ValueError(f"{self.action} takes one animal; clear 'other'")
        if self.action != "set" and (self.x, self.y) != (None, None):
            raise ValueError(f"{self.action} takes no position; clear x and y")
        if self.action == "set" and None in (self.x, self.y):
            raise ValueError("set needs both x and y")
        if self.action == "set" and (self.from_s, self.from_frame) == (None, None):
            raise ValueError("set needs a time in from_s or from_frame")
        if (self.from_s, self.to_s) != (None, None) != (self.from_frame, self.to_frame):
            raise ValueError("give seconds or frames, not both")
        for first, last in (self.from_s, self.to_s), (self.from_frame, self.to_frame):
            if first is not None and last is not None and last < first:
                raise ValueError(f"the interval ends at {last:g}, before it starts at {first:g}")
