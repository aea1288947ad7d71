"""The registry's entry for `states`."""

from danioflow.states.settings import StatesSettings
from danioflow.study.analysis_spec import AnalysisSpec, ProvidedEndpoint

SPEC = AnalysisSpec(
    StatesSettings,
    "Analyses of fast, slow and social swimming.",
    provided_endpoints=(
        ProvidedEndpoint("share_{}", "share of time in the {} state"),
        ProvidedEndpoint("dwell_{}_s", "length of a stay in the {} state"),
    ),
)
