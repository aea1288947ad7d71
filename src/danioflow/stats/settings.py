"""The settings that every analysis has: which animals and times, and what to compare."""

from typing import Annotated

from msgspec import Meta

from danioflow.core.settings import Number, Settings

DEFAULT_SEED = 1  # the default of a study and of the Python functions
COVARIATE_PREFIX = (
    "covariate:"  # the prefix of a covariate's column, which prevents name collisions
)


class AnalysisSettings(Settings, frozen=True):
    compare: Annotated[
        str | None,
        Meta(description="The column whose groups are compared. Without it, one is described."),
    ] = None
    reference: Annotated[
        str | None,
        Meta(
            description="The group that the others are set against. By default a usual name of "
            "a control (wt, control, scr, dmso ...), or else the first group.",
            extra={"label": True},
        ),
    ] = None
    order: Annotated[
        tuple[str, ...], Meta(description="Groups in the order that figures show them.")
    ] = ()
    second_factor: Annotated[
        str | None,
        Meta(description="A column crossed with `compare`. Adds the interaction of the two."),
    ] = None
    covariates: Annotated[
        tuple[str, ...],
        Meta(description="Columns to adjust for: as a line if all are numbers, else as groups."),
    ] = ()
    where: Annotated[
        dict[str, tuple[str, ...]],
        Meta(description="Keeps what has this value, or one of these, in a column of any sheet."),
    ] = {}
    from_s: Annotated[
        Number | None, Meta(description="Leaves out what comes before this time of the recording.")
    ] = None
    to_s: Annotated[
        Number | None, Meta(description="Leaves out what comes after this time of the recording.")
    ] = None

    @property
    def factors(self) -> tuple[str, ...]:
        """The columns that enter the model."""
        return tuple(name for name in (self.compare, self.second_factor, *self.covariates) if name)

    @property
    def input_files(self) -> tuple[str, ...]:
        """The paths of any files that these settings name, which an archive includes."""
        return ()
