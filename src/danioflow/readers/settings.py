"""How exports are read."""

from typing import Annotated, Literal

from msgspec import Meta

from danioflow.core.settings import Fraction, Settings


class Columns(Settings, frozen=True):
    """A plain table's own names for the columns that danioflow needs."""

    animal: Annotated[str | None, Meta(description="The well or the track's name.")] = None
    frame: Annotated[str | None, Meta(description="The frame's number.")] = None
    time_s: Annotated[str | None, Meta(description="The frame's time in seconds.")] = None
    x: Annotated[str | None, Meta(description="The x coordinate.")] = None
    y: Annotated[str | None, Meta(description="The y coordinate.")] = None
    start_s: Annotated[str | None, Meta(description="When the bin starts, in seconds.")] = None
    width_s: Annotated[str | None, Meta(description="How long the bin lasts, in seconds.")] = None
    bin: Annotated[
        str | None, Meta(description="The bin's number, such as 3 or t3. Needs `bin_s`.")
    ] = None
    activity: Annotated[str | None, Meta(description="The activity in the bin.")] = None
    part: Annotated[
        str | None, Meta(description="The plate or trial, which a recording's `part` chooses.")
    ] = None


class ImportSettings(Settings, frozen=True):
    """How exports of other programs are read."""

    columns: Annotated[
        Columns, Meta(description="Column names of plain tables, if they differ from the defaults.")
    ] = Columns()
    well_numbering: Annotated[
        Literal["rows", "columns"],
        Meta(description="Whether well numbers run along rows (2 is A2) or down columns (B1)."),
    ] = "rows"
    matrix_wells: Annotated[
        tuple[str, ...],
        Meta(
            description="The well of each column of a matrix with no header. Default: all wells. "
            "`plate_map` stands for the wells that the map fills, in ascending order."
        ),
    ] = ()
    zebrabox_measure: Annotated[
        Literal["middur+burdur", "burdur"],
        Meta(description="The activity of a ZebraBox quantization export."),
    ] = "middur+burdur"
    ethovision_measure: Annotated[
        Literal["position", "activity"] | None,
        Meta(
            description="What to read from EthoVision's raw data: X and Y, or the Activity column. "
            "Default: positions, if the file has them."
        ),
    ] = None
    body_part: Annotated[
        str | None,
        Meta(description="The point to follow. Default: one named as the centre, or the first."),
    ] = None
    heading_parts: Annotated[
        tuple[str, str] | None,
        Meta(
            description="The rear and the front point of the heading, as in `[bladder, snout]`. "
            "Default: those named as the centre (or tail) and as the head."
        ),
    ] = None
    min_likelihood: Annotated[
        Fraction | None,
        Meta(description="Less likely points are gaps. Default: 0.6 for DeepLabCut, 0 for SLEAP."),
    ] = None
    length_unit: Annotated[
        Literal["mm", "cm", "m", "px"] | None,
        Meta(description="The unit of positions, for files that do not state it."),
    ] = None
    y_direction: Annotated[
        Literal["down", "up"] | None,
        Meta(description="The direction in which y increases, as filmed. Default: the format's."),
    ] = None
    activity_unit: Annotated[
        str | None, Meta(description="The unit of activity, for files that do not state it.")
    ] = None
