"""The trials and parameters of an influence analysis, as summary.json and scale.json store them."""

from collections.abc import Iterable

from msgspec import Struct, field

from danioflow.core.recording import RecordingInfo
from danioflow.motion.resolution import Resolution
from danioflow.study.common_terms import CommonTerms
from danioflow.study.summary import SelectionSummary

FOCAL, REPLICA = "focal", "replica"
ROLE_LABELS = {FOCAL: "fish", "stimulus": "stimulus", REPLICA: "replica"}
OTHER_FISH = "other fish"  # the label of a focal fish's partners in a trial without a stimulus


class Replica(Struct, frozen=True):
    """A replica's fitted path. Along `axis`: centre + amplitude sin(2 pi t / period_s + phase)."""

    axis: str
    period_s: float
    amplitude: float
    phase: float
    centre: float
    explained: float  # the fraction of the variance along `axis`
    cross_axis_coefficients: tuple[float, ...] = field(name="along")  # of a Fourier series
    extrapolated: bool = False  # the fitted path replaces the track


class Scale(Struct, frozen=True):
    """The variable that the paper's method bins, with its sampling interval and bin count."""

    variable: str
    axis: str
    interval_s: float
    bins: int


class Trial(Struct, frozen=True):
    """One recording's animals and events."""

    recording: str
    tracks: tuple[str, ...]  # every track in its file
    roles: dict[str, str]  # of the animals whose links are measured
    groups: dict[str, str]  # of the focal animals
    # Conditioned on, but neither source nor target.
    unselected_animals: tuple[str, ...] = field(default=(), name="bystanders")
    replicas: dict[str, Replica] = {}
    events: tuple[tuple[float, str], ...] = ()  # times in seconds, and stimuli
    info: RecordingInfo = RecordingInfo("", (), 0.0)
    terms: CommonTerms = CommonTerms(Resolution())  # the same in all trials of an analysis
    swaps: tuple[tuple[int, float, float], ...] = ()  # an index into `tracks`, from_s and to_s

    @property
    def animals(self) -> tuple[str, ...]:
        """Every animal in the tank."""
        return (*self.roles, *self.unselected_animals)

    @property
    def stimuli(self) -> list[str]:
        """The stimulus animals and replicas."""
        return [name for name, role in self.roles.items() if role != FOCAL]

    def list_mates(self, animal: str, names: Iterable[str]) -> list[str]:
        """Return the other `names` that are in the tank of `animal`."""
        tank = self.info.tanks.get(animal)
        return [name for name in names if name != animal and self.info.tanks.get(name) == tank]

    def list_links(self) -> list[tuple[str, str]]:
        """Return each source with each target in its tank."""
        return [(name, mate) for name in self.roles for mate in self.list_mates(name, self.roles)]

    def list_pairs(self) -> list[tuple[str, str]]:
        """Return the paper's (stimulus, fish) pairs, or without a stimulus the first two fish."""
        pairs = [
            (name, fish) for name in self.stimuli for fish in self.list_mates(name, self.groups)
        ]
        return pairs or self.list_links()[:1]


class InfluenceSummary(SelectionSummary, frozen=True):
    variable: str
    axis: str  # of the paper's method
    step_s: float  # of the default method
    length_unit: str
    freezing_distance: float
    trials: tuple[Trial, ...]
    swap_fraction: float = 0.0  # of the tracked time, in a suspected swap or the delays after it

    @property
    def quantity(self) -> str:
        """The label of the variable that the paper's method measures."""
        return f"position along {self.axis}" if self.variable == "position" else self.variable
