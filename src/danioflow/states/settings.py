"""The settings of a states analysis."""

from typing import Annotated, Literal

from msgspec import Meta

from danioflow.core.settings import NonNegative, Positive
from danioflow.motion.swap_settings import TrustIdentities
from danioflow.stats.settings import AnalysisSettings

DEFAULT_FLOOR_FRACTION = 0.05  # of the mean speed
DEFAULT_START_COUNT = 10
MIN_CLUSTER_COUNT = 5  # of shoals or animals, for cluster-robust intervals


class StatesSettings(AnalysisSettings, frozen=True):
    """One entry of the config's `states` section."""

    step_s: Annotated[
        NonNegative,
        Meta(description="Seconds between the positions that give a speed. 0 is every frame."),
    ] = 1.0
    check_steps_s: Annotated[
        tuple[Positive, ...],
        Meta(max_length=6, description="Other steps at which the models are fitted, as a check."),
    ] = (0.5, 2.0)
    bridge_s: Annotated[
        NonNegative | None,
        Meta(
            description="The longest tracking gap that is filled for the fit. By default half a "
            "step."
        ),
    ] = None
    neighbours: Annotated[
        bool,
        Meta(description="Whether the fish of a tank can see each other. False drops model 3."),
    ] = True
    trust_identities: TrustIdentities = False
    lag_steps: Annotated[
        int,
        Meta(ge=0, le=100, description="How many steps earlier the neighbour's speed is taken."),
    ] = 0
    floor: Annotated[
        Positive | None,
        Meta(
            description="The social state's minimum mean, in the tracks' unit per second. By "
            f"default {DEFAULT_FLOOR_FRACTION:.0%} of the mean speed."
        ),
    ] = None
    model: Annotated[
        Literal[2, 3] | None,
        Meta(
            description="The model whose states are reported. By default the one with the lowest "
            "AIC, among those whose added state is supported by a test."
        ),
    ] = None
    starts: Annotated[
        int, Meta(ge=1, le=1000, description="Starting points from which each model is fitted.")
    ] = DEFAULT_START_COUNT
    permutations: Annotated[
        int, Meta(ge=20, le=100_000, description="Refits in each test of the social state.")
    ] = 100
    refits: Annotated[
        int,
        Meta(ge=1, le=100_000, description="Refits without 30% of the speeds, as a check."),
    ] = 100

    @property
    def max_gap_s(self) -> float:
        """`bridge_s`, or its default."""
        return self.step_s / 2 if self.bridge_s is None else self.bridge_s
