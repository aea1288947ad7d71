"""The settings of an influence analysis."""

from typing import Annotated, Literal

from msgspec import Meta

from danioflow.core.settings import Fraction, Positive
from danioflow.motion.swap_settings import TrustIdentities
from danioflow.stats.settings import AnalysisSettings


class InfluenceSettings(AnalysisSettings, frozen=True):
    variable: Annotated[
        Literal["position", "speed", "heading"],
        Meta(description="The variable on which transfer entropy is computed."),
    ] = "position"
    axis: Annotated[
        Literal["x", "y"] | None,
        Meta(
            description="The axis of position. Without it the default method uses both, and the "
            "paper's the one along which the stimuli, or else the fish, range further."
        ),
    ] = None
    step_s: Annotated[
        Positive,
        Meta(description="Seconds between the default method's samples, rounded to whole frames."),
    ] = 0.2
    max_delay_s: Annotated[
        Positive, Meta(description="The longest delay at which influence is tested.")
    ] = 3.0
    max_history_s: Annotated[
        Positive,
        Meta(description="The longest history of the target that is used. AIC chooses within it."),
    ] = 10.0
    surrogates: Annotated[
        Annotated[int, Meta(ge=99, le=100_000)],
        Meta(description="Surrogates for each test. Trials with many links get more."),
    ] = 999
    trust_identities: TrustIdentities = False
    max_freezing: Annotated[
        Fraction,
        Meta(description="A fish that is frozen for over this fraction of a trial is left out."),
    ] = 0.75
    freezing_distance: Annotated[
        Positive | None,
        Meta(
            description="A fish is frozen while it stays within this distance for 2 s, in the unit "
            "of the tracks. Default: 1% of the widest range that a fish of the analysis covers."
        ),
    ] = None
    replica_path: Annotated[
        Literal["auto", "tracked", "fitted"],
        Meta(
            description="A replica's path as tracked, or fitted on its first 10 s and extrapolated "
            "as in the paper. `auto` fits one that is tracked for less than half of its trial."
        ),
    ] = "auto"
    interval_s: Annotated[
        Positive, Meta(description="Seconds between the paper method's samples, in whole frames.")
    ] = 2.0
    bins: Annotated[
        Annotated[int, Meta(ge=2, le=255)], Meta(description="Bins of the paper's method.")
    ] = 7
    scale: Annotated[
        Literal["fixed", "expansion"],
        Meta(
            description="`expansion` takes the paper's interval and bins from expansion rates, by "
            "a reconstruction of its equations 7 and 8, in place of `interval_s` and `bins`."
        ),
    ] = "fixed"
