"""The content of a study's sheets as serializable structs, of which a rule receives a subset."""

from typing import NamedTuple

from msgspec import Struct

from danioflow.core.recording import RecordingSource

EMPTY_WELL_REASON = "empty well"  # an exclusion reason
TRACK_ID_COLUMNS = ["recording", "animal"]  # the columns that identify a track


class Animal(Struct, frozen=True, omit_defaults=True):
    """An animal's merged rows of the animals sheet and the plate map."""

    factors: dict[str, str] = {}
    exclude: str = ""  # the exclusion reason, or empty
    role: str = "focal"
    individual: str = ""


class Stimulus(Struct, frozen=True, omit_defaults=True):
    """An event at `time_s`, which `every_s` and `times` can turn into a repeating schedule."""

    time_s: float
    stimulus: str
    factors: dict[str, str] = {}
    every_s: float | None = None
    times: int | None = None


class Recording(Struct, frozen=True, omit_defaults=True):
    """A recording's factors, animals and events, as the sheets give them."""

    name: str
    plate: str
    factors: dict[str, str] = {}
    animals: dict[str, Animal] = {}
    events: tuple[Stimulus, ...] | None = None  # None: use the detected light changes
    mapped: bool = False  # a plate map lists all of its animals
    vessel: str = "plate"  # or tank


class RecordingEntry(NamedTuple):
    """A recording with its source files, and the file and row that define it."""

    recording: Recording
    source: RecordingSource
    location: str
    notes: tuple[str, ...] = ()  # on how its plate map was read


class Selection(Struct, frozen=True, omit_defaults=True):
    """The sheet cells that one analysis uses, with its settings resolved to the sheets' labels."""

    name: str  # as in messages: response.lights_off
    recordings: tuple[Recording, ...]
    where: dict[str, tuple[str, ...]] = {}
    columns: dict[str, str] = {}  # group, second and covariate:name, each to its sheet column
    event_columns: tuple[str, ...] = ()
    order: dict[str, tuple[str, ...]] = {}  # of the labels in group and second
    reference: str | None = None
    palette: tuple[str, ...] = ()  # the study's labels of the compared column
    from_s: float | None = None
    to_s: float | None = None
    value_columns: dict[str, str] = {}  # each endpoint that a sheet holds, to its sheet column
