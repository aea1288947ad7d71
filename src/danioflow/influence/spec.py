"""The registry's entry for `influence`."""

from danioflow.influence.settings import InfluenceSettings
from danioflow.study.analysis_spec import AnalysisSpec, ProvidedEndpoint

SPEC = AnalysisSpec(
    InfluenceSettings,
    "Analyses of who leads whom.",
    provided_endpoints=(
        ProvidedEndpoint("influence_in", "influence received"),
        ProvidedEndpoint("influence_out", "influence on others"),
        ProvidedEndpoint("leadership", "leadership"),
    ),
)
