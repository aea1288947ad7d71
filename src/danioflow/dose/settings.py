"""The settings of a dose series."""

from typing import Annotated

from msgspec import Meta, field

from danioflow.core.settings import NonNegative, Positive
from danioflow.endpoints.measure_settings import MeasureSettings
from danioflow.stats.settings import AnalysisSettings

MIN_DOSE_COUNT = 4  # for a curve, including the control


class DoseSettings(AnalysisSettings, frozen=True):
    compare: Annotated[
        str | None,
        Meta(description="The column of doses: numbers such as 0.3, or with a unit, as 300 nM."),
    ] = "dose"
    endpoints: Annotated[
        tuple[str, ...],
        Meta(
            description="The endpoints or columns to test and fit, such as `speed`. Default: all "
            "but those of other analyses."
        ),
    ] = ()
    phases: Annotated[
        tuple[str, ...],
        Meta(description="The phases: all, light, dark, dark_1 ... Default: no single periods."),
    ] = ()
    doses: Annotated[
        dict[str, NonNegative],
        Meta(description="The dose of each label that is no number, such as {low: 1, high: 10}."),
    ] = {}
    unit: Annotated[
        str | None, Meta(description="The unit of the doses. Default: the one in their labels.")
    ] = None
    benchmark_sd: Annotated[
        Positive,
        Meta(description="The benchmark response, in standard deviations of the control animals."),
    ] = 1.0
    benchmark_percent: Annotated[
        Positive | None,
        Meta(description="The benchmark response as a percentage of the control's mean instead."),
    ] = None
    measure: Annotated[MeasureSettings, Meta(description="How endpoints are measured.")] = field(
        default_factory=MeasureSettings
    )
