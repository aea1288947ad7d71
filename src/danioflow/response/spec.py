"""The registry's entry for `response`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from danioflow.core.recording import RecordingInfo
from danioflow.response.settings import ResponseSettings
from danioflow.study.analysis_spec import AnalysisSpec, ProvidedEndpoint
from danioflow.study.model import Selection

if TYPE_CHECKING:
    from danioflow.study.selection import SelectedAnimals


def _select_trials(
    selection: Selection, settings: ResponseSettings, infos: Mapping[str, RecordingInfo]
) -> SelectedAnimals | None:
    from danioflow.response.prepare import select_response_trials

    return select_response_trials(selection, settings, infos)


SPEC = AnalysisSpec(
    ResponseSettings,
    "Analyses of the response to a stimulus.",
    provided_endpoints=tuple(
        endpoint
        for level in ("", "_{}")  # events that are compared get an endpoint each
        for endpoint in (
            ProvidedEndpoint(f"moved{level}", "time moving in the response", maximum=100),
            ProvidedEndpoint(f"amount{level}", "activity in the response"),
            ProvidedEndpoint(f"change{level}", "change from baseline"),
        )
    ),
    select_trials=_select_trials,
)
