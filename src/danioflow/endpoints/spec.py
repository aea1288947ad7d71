"""The registry's entry for `endpoints`."""

from collections.abc import Collection
from operator import attrgetter

from danioflow.endpoints.definitions import validate_endpoint_names
from danioflow.endpoints.settings import SHEET_SUFFIX, EndpointSettings
from danioflow.endpoints.sheet_values import parse_sheet_values
from danioflow.study.analysis_spec import AnalysisSpec
from danioflow.study.model import Selection


def _validate_selection(
    selection: Selection, settings: EndpointSettings, provider_sections: Collection[str]
) -> None:
    """Raise InputError for a name that is no endpoint and no numeric column of the sheets."""
    names = (*settings.endpoints, *settings.differences)
    validate_endpoint_names(
        (name for name in names if name.removesuffix(SHEET_SUFFIX) not in selection.value_columns),
        provider_sections,
    )
    for column in selection.value_columns.values():
        parse_sheet_values(selection, column)


SPEC = AnalysisSpec(
    EndpointSettings,
    "Comparisons of groups in every endpoint.",
    validate_selection=_validate_selection,
    get_well_settings=attrgetter("measure.wells"),
)
