"""Which endpoints are compared, and how."""

from typing import Annotated, Literal

from msgspec import Meta, field

from danioflow.core.settings import Positive
from danioflow.endpoints.definitions import list_endpoint_names
from danioflow.endpoints.measure_settings import MeasureSettings
from danioflow.stats.settings import AnalysisSettings

MAX_GROUPS_IN_ALL_PAIRS = 4
SHEET_SUFFIX = "_in_sheet"  # distinguishes a column of the sheets from an endpoint of that name


class EndpointSettings(AnalysisSettings, frozen=True):
    endpoints: Annotated[
        tuple[str, ...],
        Meta(
            description="The endpoints to compare, such as `sleep`, columns, such as "
            "`sleep_dark`, or numeric columns of the animals sheet. Default: all that are "
            "measured, and none from another analysis."
        ),
    ] = ()
    phases: Annotated[
        tuple[str, ...],
        Meta(description="The phases to compare: all, light, dark, dark_1 ... Default: each."),
    ] = ()
    pairs: Annotated[
        Literal["all", "reference"] | None,
        Meta(
            description="Every pair of groups, or each group against the reference. Default: "
            f"every pair of up to {MAX_GROUPS_IN_ALL_PAIRS} groups, and beyond that the "
            "reference."
        ),
    ] = None
    normalise: Annotated[
        Literal["percent_of_control", "z_score"] | None,
        Meta(description="Expresses each value relative to the reference animals of its plate."),
    ] = None
    transform: Annotated[
        Literal["log", "log1p"] | None,
        Meta(description="Compares natural logarithms: of the value, or of 1 plus the value."),
    ] = None
    differences: Annotated[
        dict[str, Positive],
        Meta(
            description="Differences to plan the next experiment for, each in its endpoint's "
            "unit, as `{sleep_dark: 5}`. 10, 20 and 50% of the reference's mean are always planned."
        ),
    ] = {}
    power: Annotated[
        Annotated[float, Meta(ge=0.5, le=0.99)],
        Meta(description="The chance of a finding that the next experiment is planned for."),
    ] = 0.8
    measure: Annotated[MeasureSettings, Meta(description="How endpoints are measured.")] = field(
        default_factory=MeasureSettings
    )

    @property
    def value_columns(self) -> tuple[str, ...]:
        """The names in `endpoints` that may be columns of the sheets."""
        measured = list_endpoint_names()
        return tuple(
            name.removesuffix(SHEET_SUFFIX) for name in self.endpoints if name not in measured
        )
