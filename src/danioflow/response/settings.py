"""The settings of a response analysis."""

from typing import Annotated, Literal

from msgspec import Meta

from danioflow.core.settings import Positive
from danioflow.stats.settings import AnalysisSettings

PAPER_WINDOW_S = 30.0


class ResponseSettings(AnalysisSettings, frozen=True):
    window_s: Annotated[
        Positive | None,
        Meta(
            description=f"Seconds analysed after each event: {PAPER_WINDOW_S:g} as in the paper, "
            "or less if another stimulus follows sooner, or up to `to_s` where there are no events."
        ),
    ] = None
    baseline_s: Annotated[
        Positive | None,
        Meta(
            description="Takes each animal's mean over this long before the event off its amount."
        ),
    ] = None
    time: Annotated[
        Literal["quadratic", "spline"],
        Meta(description="The default method's curve in time. A spline follows a sharp peak."),
    ] = "quadratic"
    spline_df: Annotated[
        int, Meta(ge=3, le=20, description="Degrees of freedom of the spline, besides its level.")
    ] = 4
    engine: Annotated[
        Literal["default", "lme4"],
        Meta(description="What fits the model. `lme4` needs `danioflow run --sdm conda`."),
    ] = "default"
