"""The metadata of a dose series, for its figures and its section of the report."""

import pandas as pd

from danioflow.stats.fdr import ALPHA
from danioflow.study.summary import SelectionSummary


class DoseSummary(SelectionSummary, frozen=True):
    """The summary of a selection, with its doses and the endpoints that are analysed."""

    doses: dict[str, float]  # by label, for those that have one, the control first
    unit: str  # of the doses
    units: dict[str, str]  # by endpoint
    labels: dict[str, str]  # by endpoint
    withheld: dict[str, str] = {}  # by endpoint: the recording artefact that prevents its tests

    @property
    def axis_label(self) -> str:
        return f"{self.compare} ({self.unit})" if self.unit else str(self.compare)


def sort_by_response(potency: pd.DataFrame) -> pd.DataFrame:
    """Return the table `potency` grouped by endpoint, with the endpoints that respond first."""
    responds = (potency["p_adjusted"] < ALPHA).groupby(potency["endpoint"], sort=False).any()
    order = responds.sort_values(ascending=False, kind="stable").index
    return potency.sort_values(
        "endpoint", key=lambda names: names.map(order.get_loc), kind="stable"
    )
