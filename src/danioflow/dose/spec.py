"""The registry's entry for `dose`."""

from danioflow.dose.doses import validate_series
from danioflow.dose.settings import DoseSettings
from danioflow.study.analysis_spec import AnalysisSpec

SPEC = AnalysisSpec(DoseSettings, "Analyses of a dose series.", validate_selection=validate_series)
