"""What an analysis declares about itself, in the `spec` module of its package."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from danioflow.core.recording import RecordingInfo
from danioflow.stats.settings import AnalysisSettings
from danioflow.study.model import Selection

if TYPE_CHECKING:
    from danioflow.motion.well_settings import WellSettings
    from danioflow.study.selection import SelectedAnimals


class ProvidedEndpoint(Struct, frozen=True):
    """An endpoint in an analysis's endpoints.csv, with its label for figures and sentences.

    `{}` in `name` stands for a level that depends on the data, such as a cluster. The level fills
    `{}` in `label`, or else follows it in parentheses. The first matching declaration applies.
    """

    name: str
    label: str
    maximum: float | None = None  # of its values, which also bounds the interval of a mean


@dataclass(frozen=True)
class AnalysisSpec:
    """An analysis, as the config, `danioflow check` and the workflow see it.

    Planning imports every spec, so a hook imports any numerical library inside its body. Each hook
    takes the settings of one named analysis, and raises InputError for what the user must fix.
    """

    settings_type: type[AnalysisSettings]
    description: str  # of its section in the config reference
    # The endpoints in results/SECTION/NAME/endpoints.csv, which the table of animals then joins.
    provided_endpoints: tuple[ProvidedEndpoint, ...] = ()
    # Runs when the study is loaded. Its last argument is the sections that provide endpoints.
    # It may return a selection that replaces the given one.
    validate_selection: Callable[[Selection, Any, Collection[str]], Selection | None] | None = None
    # For an analysis of events: its trials, from the recordings' metadata. Runs before any job.
    select_trials: (
        Callable[[Selection, Any, Mapping[str, RecordingInfo]], SelectedAnimals | None] | None
    ) = None
    # The positions of wells that the settings state, for `danioflow check` to describe.
    get_well_settings: Callable[[Any], WellSettings] | None = None

    @property
    def provides_endpoints(self) -> bool:
        return bool(self.provided_endpoints)
