"""The registry's entry for `repertoire`."""

from operator import attrgetter

from danioflow.repertoire.settings import RepertoireSettings
from danioflow.study.analysis_spec import AnalysisSpec, ProvidedEndpoint

SPEC = AnalysisSpec(
    RepertoireSettings,
    "Analyses of the kinds of swimming that larvae show.",
    provided_endpoints=(
        ProvidedEndpoint("share_still", "share of time still"),
        ProvidedEndpoint("share_outlier", "share of time in no cluster"),
        ProvidedEndpoint("share_{}", "share of time in cluster {}"),
    ),
    get_well_settings=attrgetter("wells"),
)
