"""The settings of a repertoire analysis."""

from typing import Annotated

from msgspec import Meta, field

from danioflow.core.settings import NonNegative
from danioflow.motion.well_settings import WellSettings
from danioflow.repertoire.constants import RESERVED_NAMES
from danioflow.stats.settings import AnalysisSettings


class RepertoireSettings(AnalysisSettings, frozen=True):
    window_s: Annotated[
        float, Meta(ge=0.5, le=600, description="The length of the windows that are clustered.")
    ] = 5.2
    wells: Annotated[
        WellSettings, Meta(description="Corrects the wells that `danioflow check` shows.")
    ] = field(default_factory=WellSettings)
    jitter: Annotated[
        NonNegative | None,
        Meta(
            description="How far a resting animal may seem to move in 0.1 s, in the unit of the "
            "tracks. Blank: the movement threshold that all groups share."
        ),
    ] = None
    least_tracked: Annotated[
        float,
        Meta(gt=0, le=1, description="A window with a smaller share of its steps is `untracked`."),
    ] = 0.7
    sample_windows: Annotated[
        int,
        Meta(
            ge=100,
            le=15_000,
            description="Clusters are fitted on at most this many windows, and then label all. "
            "Time and memory grow with its square.",
        ),
    ] = 7000
    names: Annotated[
        dict[str, str], Meta(description="Your names for the clusters, as in `{1: slow scoot}`.")
    ] = {}
    saved: Annotated[
        str | None,
        Meta(
            description="The `repertoire.json` of another analysis, whose clusters label this one."
        ),
    ] = None

    def __post_init__(self) -> None:
        used_names = set(RESERVED_NAMES)
        for cluster, name in self.names.items():
            if not cluster.isdecimal():
                raise ValueError(f"`names` takes a cluster's number, as in `1: {name}`")
            if not name.strip() or name.casefold() in used_names or name.isdecimal():
                raise ValueError(f"cluster {cluster} cannot be named '{name}'; choose another name")
            used_names.add(name.casefold())

    def select_fields(self, *names: str) -> RepertoireSettings:
        """Return a copy with only the fields `names` set, so that others do not rerun a rule."""
        return RepertoireSettings(**{name: getattr(self, name) for name in names})

    @property
    def input_files(self) -> tuple[str, ...]:
        return (self.saved,) if self.saved else ()
