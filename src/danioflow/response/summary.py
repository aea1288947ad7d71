"""The metadata of a response analysis, for its figures and report section."""

from danioflow.study.summary import SelectionSummary


class ResponseSummary(SelectionSummary, frozen=True):
    activity_unit: str
    bin_s: float
    window_s: float
    baseline_s: float | None
    stimuli: tuple[str, ...]
    dark: bool  # whether it is dark throughout every window
    withheld: str = ""  # a sentence that names the recording artefact that prevents a test
