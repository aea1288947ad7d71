"""The columns of the three sheets. Any further column is a factor."""

from typing import Annotated, Literal, get_args

from msgspec import Meta

from danioflow.core.settings import Count, Number, Positive, Settings

Role = Literal["focal", "stimulus", "replica"]
ROLES = get_args(Role)


class RecordingRow(Settings, frozen=True):
    """A row of the recordings sheet."""

    recording: Annotated[
        str, Meta(description="A name of your choice. Result files are named after it.")
    ]
    path: Annotated[
        str,
        Meta(
            description="The file, relative to the study directory. A directory or a glob gives "
            "several."
        ),
    ]
    arena: Annotated[
        str,
        Meta(
            description="One of plate6, plate12, plate24, plate48, plate96, rows by columns "
            "(4x4), or tank."
        ),
    ]
    format: Annotated[
        str | None, Meta(description="The export's format, if it is not detected from the file.")
    ] = None
    fps: Annotated[
        Positive | None, Meta(description="Frames per second, if the file lacks it.")
    ] = None
    px_per_mm: Annotated[
        Positive | None, Meta(description="The scale. A standard plate on video gives its own.")
    ] = None
    animals: Annotated[Count | None, Meta(description="How many fish a tank holds.")] = None
    plate: Annotated[
        str | None,
        Meta(description="Recordings of one plate hold the same larvae. Default: the recording."),
    ] = None
    plate_map: Annotated[
        str | None, Meta(description="A file with a grid, a genotype list or a table of wells.")
    ] = None
    part: Annotated[
        str | None, Meta(description="Which box, plate or trial of a file that has several.")
    ] = None
    bin_s: Annotated[
        Positive | None, Meta(description="Seconds per bin, for activity that has no times.")
    ] = None


class AnimalRow(Settings, frozen=True):
    """A row of the animals sheet."""

    animal: Annotated[str, Meta(description="A well (A1), or a track's name.")]
    recording: Annotated[str | None, Meta(description="Its recording. Or give `plate`.")] = None
    plate: Annotated[str | None, Meta(description="Its plate, for all recordings of it.")] = None
    exclude: Annotated[
        str | None, Meta(description="Why it is excluded. Blank, no, false and 0 keep it.")
    ] = None
    role: Annotated[
        Role | None,
        Meta(description="Only focal animals, the default, are subjects of an analysis."),
    ] = None
    individual: Annotated[
        str | None,
        Meta(description="Names an animal that changes plate or well. Default: plate and animal."),
    ] = None


class EventRow(Settings, frozen=True):
    """A row of the events sheet."""

    time_s: Annotated[
        Number, Meta(description="When it happens in the recording, in seconds or as h:mm:ss.")
    ]
    stimulus: Annotated[
        str,
        Meta(description="Its name. light_on and light_off also set the light and dark phases."),
    ]
    recording: Annotated[str | None, Meta(description="Its recording. Blank: all.")] = None
    every_s: Annotated[
        Annotated[float, Meta(ge=1)] | None,
        Meta(description="Repeats it this often: 24:00:00 for day and night."),
    ] = None
    times: Annotated[
        Count | None,
        Meta(description="How often it happens in all. Blank: until the recording ends."),
    ] = None
