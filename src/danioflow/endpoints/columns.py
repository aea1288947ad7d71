"""The typed description of each column of endpoints, from which its name and labels follow."""

from msgspec import Struct
from msgspec.structs import replace

from danioflow.endpoints.units import Unit


class Phase(Struct, frozen=True, omit_defaults=True):
    """A part of a recording in which endpoints are measured."""

    name: str  # in column names and the config: dark_1
    phrase: str = ""  # in sentences: in dark period 1
    is_dark: bool = False
    pooled: Phase | None = None  # for a single period, the phase that pools all such periods

    @property
    def label(self) -> str:
        return format_name(self.name)


ALL_TIME = Phase("all")
# The report lists the note that starts with this among the findings.
IMMOBILITY_NOTE_PREFIX = "Terminal immobility (death, paralysis or sedation)"


class EndpointColumn(Struct, frozen=True, omit_defaults=True):
    """One endpoint in one phase, or for one stimulus."""

    endpoint: str  # the name of its definition
    endpoint_label: str
    unit: Unit
    description: str
    phase: Phase = ALL_TIME
    stimulus: str = ""
    analysis: str = ""  # SECTION.NAME, if another analysis provides it
    rate_endpoint: str = ""  # as in its definition
    undefined_if: str = ""  # as in its definition
    variant: str = ""  # distinguishes columns that recordings measure in different ways
    withheld: str = ""  # a sentence that names the recording artefact that prevents a test

    @property
    def phase_name(self) -> str:
        """The value of `phase` in result tables and the config, which may be a stimulus."""
        return self.stimulus or self.phase.name

    @property
    def name(self) -> str:
        phase = "" if self.phase_name == ALL_TIME.name else self.phase_name
        return "_".join(filter(None, (self.endpoint, phase, self.variant)))

    @property
    def label(self) -> str:
        """The name in figures and sentences, such as "time near the wall in the dark"."""
        return append_qualifiers(f"{self.endpoint_label} {self.phase.phrase}".strip(), self.variant)

    @property
    def label_without_phase(self) -> str:
        return replace(self, phase=ALL_TIME).label

    @property
    def definition(self) -> str:
        """The description, followed by a sentence that names the phase."""
        phrase = self.phase.phrase
        return self.description + (f" {phrase[0].upper()}{phrase[1:]}." if phrase else "")


def format_name(name: str) -> str:
    """Return `name` with spaces in place of underscores."""
    return name.replace("_", " ").strip()


def append_qualifiers(label: str, *qualifiers: str) -> str:
    """Return `label`, followed by the non-empty `qualifiers` in parentheses."""
    text = ", ".join(filter(None, map(format_name, qualifiers)))
    return f"{label} ({text})" if text else label
