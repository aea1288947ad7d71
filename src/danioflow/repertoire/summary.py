"""The schema of summary.json: the window parameters that later stages and the report need."""

from danioflow.study.summary import SelectionSummary


class RepertoireSummary(SelectionSummary, frozen=True):
    unit: str  # of length
    radius: float  # of the median well
    window_s: float
    step_s: float
    jitter: float
    windows: dict[str, int]  # the count in each of STATES
    threshold_radius: float | None = None  # as in Repertoire
